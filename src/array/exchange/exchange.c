/* Turning any object into a GPUArray, and handing arrays to the driver layer. */
#include "array/exchange/exchange.h"

#include "array/parts.h"
#include "binding/arguments.h"
#include "binding/objects.h"
#include "driver/device.h"
#include "driver/memory/pointer.h"

Context *context_for_device(CUdevice device)
{
    CUcontext handle = NULL;
    CUdevice checked;
    PyObject *ordinal = PyLong_FromLong(device);
    int result = ordinal && driver_start() == 0 ? device_from_object(ordinal, &checked) : -1;
    Py_XDECREF(ordinal);
    if (result < 0 || CU_CALL(CtxGetCurrent, &handle) < 0)
        return NULL;
    Context *current = handle ? context_from_handle(handle) : NULL;
    if (handle && (!current || current->device == device))
        return current;
    return context_primary(device);
}

Context *context_of_address(CUdeviceptr address)
{
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        CU_POINTER_ATTRIBUTE_CONTEXT,
                                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned memory_type = 0;
    CUcontext handle = NULL;
    int ordinal = 0;
    void *answers[] = {&memory_type, &handle, &ordinal};
    if (driver_start() < 0 ||
        CU_CALL(PointerGetAttributes, Py_ARRAY_LENGTH(answers), attributes, answers, address) < 0)
        return NULL;
    if (memory_type == 0) {
        PyErr_Format(PyExc_ValueError, "the address %p is not memory that a GPU can reach",
                     (void *)(uintptr_t)address);
        return NULL;
    }
    /* Memory from a stream-ordered pool or a virtual mapping belongs to no context. */
    return handle ? context_from_handle(handle) : context_for_device(ordinal);
}

GPUArray *array_from_foreign(Context *context, const ForeignArray *foreign)
{
    Span span;
    if (layout_span(&foreign->layout, &span) < 0)
        return NULL;
    Allocation *memory = allocation_borrow(context, foreign->address + (CUdeviceptr)span.low,
                                           (size_t)(span.high - span.low), foreign->owner);
    GPUArray *array = memory ? array_over(&foreign->layout, memory, foreign->address) : NULL;
    Py_XDECREF(memory);
    if (array && foreign->read_only)
        array->flags |= ARRAY_READ_ONLY;
    return array;
}

int array_publish(GPUArray *array, CUstream consumer)
{
    /* Touching puts the default stream among the memory's users, for writers we cannot see. */
    Work work;
    if (array_work_begin(&work, &array, 1, NULL) < 0)
        return -1;
    /* Inside a capture nothing has run that the consumer could wait for. */
    bool failed =
        (!work_is_captured(&work) &&
         (allocation_order(array->memory, consumer == CU_STREAM_LEGACY ? NULL : consumer) < 0 ||
          (!work.queue && stream_order(consumer, work.stream) < 0))) ||
        allocation_expose(array->memory, true) < 0;
    work_end(&work);
    return failed ? -1 : 0;
}

int parse_protocol_stream(PyObject *value, CUstream *stream)
{
    size_t handle;
    if (parse_size(value, "stream", &handle) < 0)
        return -1;
    *stream = (CUstream)handle;
    if (*stream == CU_STREAM_LEGACY || *stream == CU_STREAM_PER_THREAD || handle >= LOWEST_ADDRESS)
        return 0;
    PyErr_Format(PyExc_ValueError,
                 "stream must be a stream's handle, 1 for the legacy default stream or 2 for the "
                 "per-thread one, not %zu",
                 handle);
    return -1;
}

static bool is_on_host(PyObject *object)
{
    return PyArray_Check(object) || PyArray_IsAnyScalar(object) || PyList_CheckExact(object) ||
           PyTuple_CheckExact(object) || PyType_Check(object);
}

static PyObject *import_by_interface(PyObject *object, Work *work)
{
    PyObject *interface;
    int found = optional_attribute(object, "__cuda_array_interface__", &interface);
    if (found <= 0)
        return found < 0 ? NULL : Py_NewRef(Py_NotImplemented);
    PyObject *array = interface_import(object, interface, work);
    Py_DECREF(interface);
    return array;
}

/* DLPack has no structured types. Any other refusal stands: PyTorch's of a lazily conjugated
 * tensor, for one, keeps wrong values out. */
static PyObject *import_after_refusal(PyObject *object, Work *work)
{
    if (!PyErr_ExceptionMatches(PyExc_Exception))
        return NULL;
    SavedError refusal = error_save();
    PyObject *array = import_by_interface(object, work);
    bool structured = array && is_array(array) && ((GPUArray *)array)->dtype == DTYPE_OPAQUE;
    if (!structured)
        Py_CLEAR(array);
    error_restore(refusal);
    if (structured)
        PyErr_Clear();
    return array;
}

/* DLPack comes first, because PyTorch's interface is of version 2 and names no stream. */
PyObject *array_import(PyObject *object, Work *work)
{
    if (is_array(object))
        return Py_NewRef(object);
    if (is_on_host(object))
        Py_RETURN_NOTIMPLEMENTED;
    PyObject *method;
    int found = optional_attribute(object, "__dlpack_device__", &method);
    if (found <= 0)
        return found < 0 ? NULL : import_by_interface(object, work);
    Py_DECREF(method);
    PyObject *array = dlpack_import(object, work);
    return array ? array : import_after_refusal(object, work);
}

static PyObject *import_on(PyObject *object, PyObject *stream)
{
    if (!is_given(stream) || is_array(object) || is_on_host(object))
        return array_import(object, NULL);
    Work work;
    if (work_begin(&work, NULL, stream) < 0)
        return NULL;
    PyObject *array = array_import(object, &work);
    if (array && is_array(array) && array_touch(&work, (GPUArray *)array) < 0)
        Py_CLEAR(array);
    work_end(&work);
    return array;
}

PyObject *array_or_ndarray(PyObject *object, PyObject *stream)
{
    if (PyArray_CheckExact(object))
        return Py_NewRef(object);
    PyObject *array = import_on(object, stream);
    if (array == Py_NotImplemented)
        Py_SETREF(array, PyArray_FromAny(object, NULL, 0, 0, NPY_ARRAY_ENSUREARRAY, NULL));
    else if (array && array_check((GPUArray *)array) < 0)
        Py_CLEAR(array);
    return array;
}

/* `descr` may be NULL. NumPy converts Python's values, since it checks their range. */
static GPUArray *upload_object(Work *work, PyObject *object, PyArray_Descr *descr, char order)
{
    int requirements = NPY_ARRAY_FORCECAST | NPY_ARRAY_ENSUREARRAY |
                       (order == 'C' ? NPY_ARRAY_C_CONTIGUOUS : 0) |
                       (order == 'F' ? NPY_ARRAY_F_CONTIGUOUS : 0);
    PyObject *host =
        PyArray_FromAny(object, (PyArray_Descr *)Py_XNewRef(descr), 0, 0, requirements, NULL);
    GPUArray *array = host ? array_from_host(work, (PyArrayObject *)host, NULL, false) : NULL;
    Py_XDECREF(host);
    return array;
}

GPUArray *array_from_object(Work *work, PyObject *object, PyArray_Descr *descr)
{
    GPUArray *array = (GPUArray *)array_import(object, work);
    if ((PyObject *)array == Py_NotImplemented)
        Py_SETREF(array, upload_object(work, object, descr, 'K'));
    else if (array && array_touch(work, array) < 0)
        Py_CLEAR(array);
    else if (array && !array_suits(array, descr, 'K'))
        Py_SETREF(array, array_copy(work, array, descr, 'K'));
    return array;
}

typedef struct {
    PyArray_Descr *descr; /* NULL for any */
    char order;
    bool must_copy;
    bool must_share;
    PyObject *stream;
} Conversion;

static GPUArray *refuse_copy(void)
{
    PyErr_SetString(PyExc_ValueError, "unable to avoid a copy while making the array as requested");
    return NULL;
}

static GPUArray *convert_from_host(PyObject *object, const Conversion *conversion)
{
    Work work;
    if (conversion->must_share)
        return refuse_copy();
    if (work_begin(&work, NULL, conversion->stream) < 0)
        return NULL;
    GPUArray *array = upload_object(&work, object, conversion->descr, conversion->order);
    work_end(&work);
    return array;
}

static GPUArray *convert_on_device(GPUArray *array, const Conversion *conversion)
{
    if (array_check(array) < 0)
        return NULL;
    if (!conversion->must_copy && array_suits(array, conversion->descr, conversion->order))
        return (GPUArray *)Py_NewRef(array);
    if (conversion->must_share)
        return refuse_copy();
    return array_copy_on(array, conversion->descr, conversion->order, conversion->stream);
}

static GPUArray *convert(PyObject *object, const Conversion *conversion)
{
    PyObject *imported = import_on(object, conversion->stream);
    if (!imported)
        return NULL;
    GPUArray *array = imported == Py_NotImplemented
                          ? convert_from_host(object, conversion)
                          : convert_on_device((GPUArray *)imported, conversion);
    Py_DECREF(imported);
    return array;
}

GPUArray *array_from_object_on(PyObject *object, PyObject *stream)
{
    return convert(object, &(Conversion){.order = 'K', .stream = stream});
}

static int parse_copy(PyObject *value, Conversion *conversion)
{
    if (parse_flag(value, &conversion->must_copy) < 0)
        return -1;
    conversion->must_share = is_given(value) && !conversion->must_copy;
    return 0;
}

static PyObject *asarray(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs,
                         PyObject *kwnames)
{
    static Parameters parameters = {
        .function = "asarray", .required = 1, .names = {"a", "dtype", "order", "copy", "stream"}};
    PyObject *values[5];
    if (parse_arguments(&parameters, args, nargs, kwnames, values) < 0)
        return NULL;
    Conversion conversion = {.order = 'K', .stream = values[4]};
    if (parse_order(values[2], "CFAK", &conversion.order) < 0 ||
        parse_copy(values[3], &conversion) < 0 ||
        (is_given(values[1]) && !(conversion.descr = parse_descr(values[1], NULL))))
        return NULL;
    GPUArray *array = convert(values[0], &conversion);
    Py_XDECREF(conversion.descr);
    return (PyObject *)array;
}

static int check_producer(PyObject *object)
{
    PyObject *method;
    int found = optional_attribute(object, "__dlpack__", &method);
    Py_XDECREF(method);
    if (found == 0)
        PyErr_Format(PyExc_TypeError, "%s has no __dlpack__ method; try asarray()",
                     Py_TYPE(object)->tp_name);
    return found > 0 ? 0 : -1;
}

/* A host array's capsule is read by NumPy. */
static GPUArray *convert_from_dlpack(PyObject *object, const Conversion *conversion)
{
    if (!PyCapsule_CheckExact(object) && check_producer(object) < 0)
        return NULL;
    PyObject *source = PyCapsule_CheckExact(object) ? dlpack_import_capsule(object)
                                                    : import_on(object, conversion->stream);
    if (source == Py_NotImplemented && conversion->must_share) {
        PyErr_SetString(PyExc_BufferError, "the array is not on a CUDA device, so it needs a copy");
        Py_CLEAR(source);
    } else if (source == Py_NotImplemented) {
        Py_SETREF(source, call_python("numpy", "from_dlpack", "(O)", object));
    }
    GPUArray *array = source ? convert(source, conversion) : NULL;
    Py_XDECREF(source);
    return array;
}

static PyObject *from_dlpack(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs,
                             PyObject *kwnames)
{
    static Parameters parameters = {
        .function = "from_dlpack", .required = 1, .names = {"x", "copy", "stream"}};
    PyObject *values[3];
    if (parse_arguments(&parameters, args, nargs, kwnames, values) < 0)
        return NULL;
    Conversion conversion = {.order = 'K', .stream = values[2]};
    if (parse_copy(values[1], &conversion) < 0)
        return NULL;
    return (PyObject *)convert_from_dlpack(values[0], &conversion);
}

/* The driver layer's view of an array */

static int describe(PyObject *object, DevicePointer *pointer)
{
    GPUArray *array = (GPUArray *)object;
    if (array_check(array) < 0)
        return -1;
    bool dense = array_is_contiguous(array);
    *pointer = (DevicePointer){
        .address = array->address,
        .extent = dense ? array_nbytes(array) : (size_t)array_span(array).high,
        .memory = (Allocation *)Py_NewRef(array->memory),
        .element = {dtype_kind(array->dtype), (uint32_t)array->itemsize},
        .scattered = !dense,
        .read_only = array->flags & ARRAY_READ_ONLY,
    };
    return 0;
}

static Context *context_of(PyObject *object)
{
    GPUArray *array = (GPUArray *)object;
    if (array_check(array) == 0)
        return array_context(array);
    PyErr_Clear(); /* describe raises it again */
    return NULL;
}

static PyMethodDef functions[] = {
    {"asarray", AS_METHOD(asarray), METH_FAST_KEYWORDS,
     "asarray($module, /, a, dtype=None, order=None, copy=None, stream=None)\n--\n\n"
     "`a` as a GPUArray. Device memory, of any library that offers DLPack or the CUDA Array\n"
     "Interface, is shared unless `dtype`, `order` or `copy` call for a copy; host data is\n"
     "uploaded. The values are ready for work on `stream`."},
    {"from_dlpack", AS_METHOD(from_dlpack), METH_FAST_KEYWORDS,
     "from_dlpack($module, /, x, copy=None, stream=None)\n--\n\n"
     "A GPUArray that shares the memory of a DLPack producer or capsule; a producer on the host\n"
     "is uploaded. A producer's values are ready for work on `stream`."},
    {0},
};

int exchange_setup(PyObject *module)
{
    static ArrayProtocol protocol = {
        .describe = describe, .context_of = context_of, .import = array_import};
    protocol.type = GPUArray_Type;
    pointer_register_arrays(&protocol);
    if (dlpack_setup() < 0 || interface_setup() < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
