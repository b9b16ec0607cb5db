#include "driver/launch/kernel_arguments.h"

#include "base/heap.h"
#include "base/text.h"
#include "binding/arguments.h"
#include "binding/objects.h"
#include "driver/launch/handlers.h"
#include "driver/launch/named_types.h"
#include "driver/launch/pointer_checks.h"
#include "driver/memory/host_buffer.h"
#include "driver/memory/host_memory.h"
#include "driver/runtime/debug.h"

enum {
    MAX_ARGUMENT_BYTES = 32764
}; /* the driver's limit for one launch */

static Parameter unknown_parameter = {.label = "an argument of the kernel",
                                      .layout_is_accepted = true};

static bool is_view(const char *name)
{
    return name &&
           (starts_with(name, "pycudac::view<") ||
            (starts_with(name, "cuda::std::") && strstr(name, "span<"))) &&
           name[strlen(name) - 1] == '>';
}

Parameter parameter_describe(const KernelParameter *declared)
{
    Parameter parameter = {.type = declared->type,
                           .pointee = declared->pointee,
                           .pointee_const = declared->pointee_const,
                           .is_view = is_view(declared->type_name),
                           .type_name = declared->type_name,
                           .name = declared->name};
    NamedType named = named_type(declared->type_name);
    ValueType pointee = declared->pointee;
    if (declared->type.kind != KIND_POINTER) {
        bool is_pair =
            named.lanes == 2 && named.element.kind == KIND_FLOAT && named.element.size > 2;
        if (is_pair)
            parameter.as_number = (ValueType){KIND_COMPLEX, declared->type.size};
        else if (named.lanes == 1 && named.element.size <= 2 &&
                 !value_kind_is_integer(named.element.kind))
            parameter.as_number = named.element;
    } else if (pointee.kind != KIND_POINTER && named.lanes > 0) {
        parameter.pointee = named.element;
        parameter.lanes = named.lanes;
        parameter.misalignment = named.alignment - 1;
    } else if (pointee.kind != KIND_STRUCT && pointee.size > 0) {
        parameter.misalignment =
            (pointee.kind == KIND_COMPLEX ? pointee.size / 2 : pointee.size) - 1;
    }
    return parameter;
}

static int check_reachable(const Allocation *memory, const Work *work, const char *label)
{
    const Context *home = memory->context;
    if (home == work->context || memory->host_visible || work->context->has_peers)
        return 0;
    /* Whether another context on this device is reachable is for the driver to say. */
    if (home->device == work->context->device)
        return 0;
    PyErr_Format(
        CudaLogicError,
        "%s lives in %R, but the kernel was loaded in %R. Load the module where the memory "
        "is, or move the array with to_device()",
        label, home, work->context);
    return -1;
}

/* Gives a new reference to the memory that the kernel is to get. */
static PyObject *run_handler(Arguments *arguments, PyObject *handler, PyObject *stream)
{
    PyObject *done = PyObject_CallMethod(handler, "pre_call", "(O)", stream);
    if (!done)
        return NULL;
    Py_DECREF(done);
    PyObject *post_call = NULL;
    int result = optional_attribute(handler, "post_call", &post_call);
    if (result > 0) {
        if (!arguments->handlers)
            arguments->handlers = PyList_New(0);
        result = arguments->handlers ? PyList_Append(arguments->handlers, post_call) : -1;
        Py_DECREF(post_call);
    }
    return result < 0 ? NULL : PyObject_CallMethod(handler, "get_device_alloc", NULL);
}

/* `host` is the array that a handler copied the memory from, or NULL. */
static int pack_memory(const Call *call, Parameter *parameter, PyObject *object, PyObject *host,
                       Slot *slot)
{
    TensorPeek fresh;
    bool is_seen = object == call->seen->object;
    const TensorPeek *tensor = is_seen ? &call->seen->peek : &fresh;
    int found = is_seen ? 1 : pointer_peek_tensor(object, call->work->context, &fresh);
    if (found > 0 && tensor->stream == call->work->unflushed_stream) {
        slot->value.integer = tensor->pointer.address;
        return check_pointer(call, parameter, &tensor->pointer);
    }
    DevicePointer pointer;
    if (found < 0 || pointer_touch(call->work, object, parameter->label, &pointer) < 0)
        return -1;
    slot->value.integer = pointer.address;
    if (pointer.memory && check_reachable(pointer.memory, call->work, parameter->label) < 0)
        return -1;
    if (pointer.memory && !parameter->pointee_const) {
        debug_note_write(pointer.memory);
        allocation_note_written(pointer.memory, (ValueType){0});
        if (PyObject_TypeCheck(object, Allocation_Type))
            allocation_note_written((Allocation *)object, parameter_writes(parameter));
    }
    if (host && PyArray_Check(host)) {
        pointer.dtype = PyArray_DESCR((PyArrayObject *)host);
        pointer.out_of_order = !PyArray_IS_C_CONTIGUOUS((PyArrayObject *)host);
    }
    return check_pointer(call, parameter, &pointer);
}

/* Ruling out the common case first is quicker than walking its bases. */
static bool is_handler(PyObject *object)
{
    return !pointer_is_memory(object) && PyObject_TypeCheck(object, ArgumentHandler_Type);
}

static int pack_pointer(Arguments *arguments, const Call *call, Parameter *parameter,
                        PyObject *object, Slot *slot)
{
    if (object == Py_None)
        return 0;
    if (!is_handler(object))
        return pack_memory(call, parameter, object, NULL, slot);
    PyObject *memory = run_handler(arguments, object, call->stream);
    PyObject *host = NULL;
    int result = memory && optional_attribute(object, "array", &host) >= 0
                     ? pack_memory(call, parameter, memory, host, slot)
                     : -1;
    Py_XDECREF(host);
    Py_XDECREF(memory);
    return result;
}

static int store_bytes(const HostBuffer *bytes, const Parameter *parameter, Slot *slot)
{
    size_t size = parameter->type.size;
    if (size ? bytes->size != size : bytes->size > MAX_ARGUMENT_BYTES) {
        PyErr_Format(PyExc_TypeError,
                     "%s takes %s%zu bytes, but the value has %zu. Match its dtype to the kernel's "
                     "type, padding included (np.dtype(..., align=True))",
                     parameter->label, size ? "" : "at most ",
                     size ? size : (size_t)MAX_ARGUMENT_BYTES, bytes->size);
        return -1;
    }
    if (bytes->size > sizeof slot->value) {
        slot->large_value = heap_zeroed(1, size ? size : MAX_ARGUMENT_BYTES);
        if (!slot->large_value) {
            PyErr_NoMemory();
            return -1;
        }
    }
    memcpy(slot->large_value ? slot->large_value : &slot->value, bytes->data, bytes->size);
    return 0;
}

static const char *advice_for(const Parameter *parameter)
{
    if (parameter->is_view)
        return "Pass an array, which has a shape";
    return parameter->type.kind == KIND_STRUCT
               ? "Pass a dict, a dataclass, a structured NumPy value, a gpuarray.vec value or a "
                 "ctypes struct"
               : "The kernel's types are unknown, so pass a sized value such as np.int32(5), or "
                 "call prepare()";
}

static int pack_bytes(const Parameter *parameter, PyObject *object, Slot *slot)
{
    if (!PyObject_CheckBuffer(object)) {
        PyErr_Format(PyExc_TypeError, "%s cannot be a %s. %s", parameter->label,
                     Py_TYPE(object)->tp_name, advice_for(parameter));
        return -1;
    }
    HostBuffer bytes;
    if (host_buffer_acquire(object, false, parameter->label, &bytes) < 0)
        return -1;
    int result = store_bytes(&bytes, parameter, slot);
    host_buffer_release(&bytes);
    return result;
}

/* Whether an argument for a parameter that is not declared as a pointer is one all the same: an
 * address kept in a 64-bit integer or a struct of one pointer, or any parameter of unknown type. */
static bool stands_for_pointer(const Parameter *parameter, PyObject *object)
{
    ValueType type = parameter->type;
    if (type.kind == KIND_FLOAT || type.kind == KIND_COMPLEX ||
        (type.size != 8 && type.size != 0) || PyLong_CheckExact(object) ||
        PyArray_IsScalar(object, Generic))
        return false;
    if (PyObject_TypeCheck(object, ArgumentHandler_Type))
        return true;
    /* A GPUArray for a `long n` is far likelier a mistake than an address. */
    if (type.kind == KIND_INT)
        return PyObject_TypeCheck(object, Allocation_Type);
    if (type.kind != KIND_UNKNOWN)
        return pointer_is_memory(object);
    CUdeviceptr address = 0;
    return PyArray_Check(object) ? host_memory_behind((PyArrayObject *)object, &address) != NULL
                                 : !PyObject_CheckBuffer(object) && !PyFloat_Check(object);
}

/* What struct.pack gives. For a pointer, bytes are likelier the data than its address. */
static bool is_packed_value(PyObject *object, ValueKind kind)
{
    return kind != KIND_POINTER && (PyBytes_CheckExact(object) || PyByteArray_CheckExact(object) ||
                                    PyMemoryView_Check(object));
}

/* The commonest scalar by far, which needs no range check. */
static bool pack_plain_int(PyObject *object, Slot *slot)
{
    unsigned number = 0;
    if (Py_IS_TYPE(object, &PyIntArrType_Type))
        number = (unsigned)PyArrayScalar_VAL(object, Int);
    else if (!read_small_count(object, &number))
        return false;
    slot->value.integer = number;
    return true;
}

static int pack_one(Arguments *arguments, const Call *call, Parameter *parameter, PyObject *object,
                    Slot *slot);

/* Converts one member as an argument of its type would be, into the struct's bytes. */
static int pack_piece(Arguments *arguments, const Call *call, Parameter *whole, PyObject *piece,
                      char *bytes) // NOLINT(misc-no-recursion)
{
    unsigned offset = 0;
    PyObject *value = NULL;
    char *label = NULL;
    int kinds[2] = {0};
    int constant = 0;
    PyObject *checked = NULL;
    KernelParameter declared = {0};
    if (!PyArg_ParseTuple(piece, "IOsCICIpzO", &offset, &value, &label, &kinds[0],
                          &declared.type.size, &kinds[1], &declared.pointee.size, &constant,
                          &declared.type_name, &checked))
        return -1;
    if (offset > whole->type.size || declared.type.size > whole->type.size - offset) {
        PyErr_Format(PyExc_TypeError, "%s lies outside its struct", label);
        return -1;
    }
    declared.type.kind = (ValueKind)kinds[0];
    declared.pointee.kind = (ValueKind)kinds[1];
    declared.pointee_const = constant;
    Parameter member = parameter_describe(&declared);
    member.label = label;
    member.layout_is_accepted = whole->layout_is_accepted;
    member.lanes_are_accepted = whole->lanes_are_accepted;
    member.checked = PyDict_Check(checked) ? Py_NewRef(checked) : NULL;
    Slot slot = {.value.doubles = {0, 0}};
    int result = pack_one(arguments, call, &member, value, &slot);
    if (result == 0)
        memcpy(bytes + offset, slot.large_value ? slot.large_value : &slot.value,
               slot.large_value ? member.type.size : Py_MIN(member.type.size, sizeof slot.value));
    heap_free(slot.large_value);
    Py_XDECREF(member.checked);
    whole->layout_is_accepted = member.layout_is_accepted;
    whole->lanes_are_accepted = member.lanes_are_accepted;
    return result;
}

/* From a dict, a dataclass, or an array for a view. Gives 1 for any other value. */
static int pack_members(Arguments *arguments, const Call *call, Parameter *parameter,
                        PyObject *object, Slot *slot) // NOLINT(misc-no-recursion)
{
    PyObject *pieces = call_python(PY_STRUCT_PIECES, "OsIsO", call->function, parameter->type_name,
                                   parameter->type.size, parameter->label, object);
    int result = !pieces ? -1 : PyList_Check(pieces) ? 0 : 1;
    if (result == 0 && !(slot->large_value = heap_zeroed(1, parameter->type.size))) {
        PyErr_NoMemory();
        result = -1;
    }
    for (Py_ssize_t i = 0; result == 0 && i < PyList_GET_SIZE(pieces); i++)
        result =
            pack_piece(arguments, call, parameter, PyList_GET_ITEM(pieces, i), slot->large_value);
    Py_XDECREF(pieces);
    return result;
}

static bool may_have_members(const Parameter *parameter, PyObject *object)
{
    if (parameter->type.kind != KIND_STRUCT || !parameter->type_name)
        return false;
    if (parameter->is_view && PyArray_Check(object))
        return !PyDataType_HASFIELDS(PyArray_DESCR((PyArrayObject *)object));
    return parameter->is_view ? !PyArray_IsScalar(object, Generic)
                              : !PyObject_CheckBuffer(object) && !pointer_is_memory(object);
}

static int pack_struct(const Call *call, Parameter *parameter, PyObject *object, Slot *slot)
{
    if (pack_bytes(parameter, object, slot) < 0)
        return -1;
    if (parameter->type.kind != KIND_STRUCT)
        return 0;
    bool is_numpy = PyArray_Check(object) || PyArray_IsScalar(object, Generic);
    PyObject *described =
        is_numpy ? PyObject_GetAttrString(object, "dtype") : Py_NewRef(Py_TYPE(object));
    int result = described ? check_struct(call, parameter, described) : -1;
    Py_XDECREF(described);
    return result;
}

/* A sized integer for a small float is its bits. */
static bool is_number_for(ValueType type, PyObject *object)
{
    if (type.kind == KIND_COMPLEX)
        return PyComplex_Check(object) || PyArray_IsScalar(object, ComplexFloating);
    return type.size > 0 && (PyFloat_Check(object) || PyLong_CheckExact(object) ||
                             PyArray_IsScalar(object, Floating) || is_small_float(object));
}

// NOLINTNEXTLINE(misc-no-recursion)
static int pack_one(Arguments *arguments, const Call *call, Parameter *parameter, PyObject *object,
                    Slot *slot)
{
    ValueKind kind = parameter->type.kind;
    if (kind == KIND_INT && parameter->type.size == sizeof(int) && pack_plain_int(object, slot))
        return 0;
    if (is_packed_value(object, kind))
        return pack_bytes(parameter, object, slot);
    if (is_number_for(parameter->as_number, object))
        return scalar_convert(object, parameter->as_number, parameter->label, &slot->value);
    if (may_have_members(parameter, object)) {
        int result = pack_members(arguments, call, parameter, object, slot);
        if (result <= 0)
            return result;
    }
    if (kind == KIND_POINTER || stands_for_pointer(parameter, object))
        return pack_pointer(arguments, call, parameter, object, slot);
    if (kind == KIND_UNKNOWN && PyArray_IsScalar(object, Generic)) {
        int result = scalar_resize(object, parameter->type.size, parameter->label, &slot->value);
        if (result <= 0)
            return result;
    }
    if (kind == KIND_STRUCT || kind == KIND_UNKNOWN ||
        (kind == KIND_COMPLEX && PyArray_IsScalar(object, Void)))
        return pack_struct(call, parameter, object, slot);
    /* It may be a texture or surface object, whose handle the graph will go on using. */
    if (kind == KIND_UINT && work_is_captured(call->work) && work_keep(call->work, object) < 0)
        return -1;
    return scalar_convert(object, parameter->type, parameter->label, &slot->value);
}

/* With no signature, the driver may read more and larger arguments than we were given. Whatever
 * it reads must be ours. */
static int reserve(Arguments *arguments, const Call *call)
{
    static char zeros[MAX_ARGUMENT_BYTES];
    size_t count = (size_t)call->count;
    size_t pointers = call->parameters ? count : Py_MAX(count, MAX_ARGUMENT_BYTES);
    size_t slots = call->parameters ? count : count + MAX_ARGUMENT_BYTES / sizeof(Slot) + 1;
    arguments->pointers = heap_alloc(pointers * sizeof(void *));
    arguments->slots = heap_zeroed(slots, sizeof(Slot));
    if (!arguments->pointers || !arguments->slots) {
        PyErr_NoMemory();
        return -1;
    }
    for (size_t i = count; i < pointers; i++)
        arguments->pointers[i] = zeros;
    return 0;
}

int arguments_pack(Arguments *arguments, const Call *call)
{
    arguments->pointers = arguments->inline_pointers;
    arguments->slots = arguments->inline_slots;
    arguments->filled = 0;
    arguments->handlers = NULL;
    if ((call->count > INLINE_ARGUMENTS || !call->parameters) && reserve(arguments, call) < 0)
        return -1;
    for (Py_ssize_t i = 0; i < call->count; i++) {
        Parameter *parameter = call->parameters ? &call->parameters[i] : &unknown_parameter;
        Slot *slot = &arguments->slots[arguments->filled++];
        *slot = (Slot){.value.doubles = {0, 0}};
        if (pack_one(arguments, call, parameter, call->values[i], slot) < 0)
            return -1;
        arguments->pointers[i] = slot->large_value ? slot->large_value : &slot->value;
    }
    return 0;
}

int arguments_finish(const Arguments *arguments, PyObject *stream)
{
    for (Py_ssize_t i = 0; arguments->handlers && i < PyList_GET_SIZE(arguments->handlers); i++) {
        PyObject *done = PyObject_CallOneArg(PyList_GET_ITEM(arguments->handlers, i), stream);
        if (!done)
            return -1;
        Py_DECREF(done);
    }
    return 0;
}

void arguments_release(Arguments *arguments)
{
    for (Py_ssize_t i = 0; i < arguments->filled; i++) {
        Slot *slot = &arguments->slots[i];
        if (slot->large_value)
            heap_free(slot->large_value);
    }
    Py_XDECREF(arguments->handlers);
    if (arguments->slots != arguments->inline_slots) {
        heap_free(arguments->pointers);
        heap_free(arguments->slots);
    }
}
