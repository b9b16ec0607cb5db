#include "driver/launch/pointer_checks.h"

#include "binding/objects.h"
#include "driver/memory/host_buffer.h"

static int check_alignment(const Parameter *parameter, CUdeviceptr address)
{
    if (!(address & parameter->misalignment))
        return 0;
    PyErr_Format(PyExc_ValueError,
                 "%s is misaligned: the type needs a multiple of %u bytes, and the address is %u "
                 "past one. Start the slice at such a multiple, or pass a copy()",
                 parameter->label, parameter->misalignment + 1,
                 (unsigned)(address & parameter->misalignment));
    return -1;
}

/* A warning that the program has made an error is given every time. */
static int check_layout(Parameter *parameter, const DevicePointer *pointer)
{
    if (!pointer->out_of_order || parameter->layout_is_accepted)
        return 0;
    int result = PyErr_WarnFormat(LayoutWarning, 1,
                                  "%s is not C-contiguous (%s), and the kernel gets only its first "
                                  "address. Pass a contiguous copy, or declare a pycudac::view. If "
                                  "the kernel expects this layout, wrap it in driver.AnyLayout()",
                                  parameter->label,
                                  pointer->scattered ? "it has gaps, repeats or permuted strides"
                                                     : "its axes are in Fortran order");
    parameter->layout_is_accepted = result == 0;
    return result;
}

static int check_table_of_pointers(const Parameter *parameter, ValueType element)
{
    static const char advice[] = "%s needs a table of addresses, but holds numbers. A 2-D array is "
                                 "one flat block: declare a "
                                 "plain pointer and index it by row * width + column, or pass "
                                 "to_gpu(np.array([row.ptr for row in a], np.uintp))";
    bool is_integer = element.kind == KIND_INT || element.kind == KIND_UINT;
    if (is_integer && element.size != 1 && element.size != sizeof(CUdeviceptr))
        return PyErr_WarnFormat(DtypeMismatchWarning, 1, advice, parameter->label);
    if (is_integer || !value_kind_is_numeric(element.kind))
        return 0;
    PyErr_Format(PyExc_TypeError, advice, parameter->label);
    return -1;
}

/* Wide vectors are also how kernels move other data: anything as int4, and halves as float4. */
static bool is_vector_pun(ValueType element, ValueType lane, unsigned lanes)
{
    bool lane_is_integer = lane.kind == KIND_INT || lane.kind == KIND_UINT;
    bool element_is_integer = element.kind == KIND_INT || element.kind == KIND_UINT;
    return element.size == 1 || (element.size == 2 && lane.size > 2) ||
           (lane_is_integer && lanes * lane.size >= 8 && !element_is_integer) ||
           (lane_is_integer && element.size == lanes * lane.size);
}

/* A dtype of gpuarray.vec holds what its field x does. */
static ValueType lane_type(const PyArray_Descr *dtype, ValueType element)
{
    PyObject *field = dtype && PyDataType_HASFIELDS(dtype)
                          ? PyDict_GetItemString(PyDataType_FIELDS(dtype), "x")
                          : NULL;
    return field ? value_type_of_dtype((PyArray_Descr *)PyTuple_GET_ITEM(field, 0)) : element;
}

static int check_vector(Parameter *parameter, ValueType element)
{
    if (parameter->lanes_are_accepted ||
        is_vector_pun(element, parameter->pointee, parameter->lanes) ||
        value_types_are_alike(element, parameter->pointee))
        return 0;
    ValueType wanted = parameter->pointee;
    if (element.kind == KIND_COMPLEX && wanted.kind == KIND_FLOAT && wanted.size > 2)
        wanted = (ValueType){KIND_COMPLEX, 2 * wanted.size};
    int result = check_pointee(element, wanted, parameter->label);
    parameter->lanes_are_accepted = result == 0;
    return result;
}

int check_struct(const Call *call, Parameter *parameter, PyObject *described)
{
    if (!described || !parameter->type_name)
        return 0;
    if (!parameter->checked && !(parameter->checked = PyDict_New()))
        return -1;
    int known = PyDict_Contains(parameter->checked, described);
    if (known != 0)
        return known < 0 ? -1 : 0;
    PyObject *done = call_python(PY_CHECK_STRUCT, "OssO", call->function, parameter->type_name,
                                 parameter->label, described);
    Py_XDECREF(done);
    return done ? PyDict_SetItem(parameter->checked, described, Py_None) : -1;
}

/* Only the compiler knows a struct's alignment, and most addresses suit any. */
static int check_struct_alignment(const Call *call, Parameter *parameter, CUdeviceptr address)
{
    if (parameter->pointee.kind != KIND_STRUCT || address % 16 == 0)
        return 0;
    PyObject *excess = PyLong_FromLong((long)(address % 16));
    int result = excess ? check_struct(call, parameter, excess) : -1;
    Py_XDECREF(excess);
    return result;
}

int check_pointer(const Call *call, Parameter *parameter, const DevicePointer *pointer)
{
    ValueType element =
        parameter->lanes > 1 ? lane_type(pointer->dtype, pointer->element) : pointer->element;
    ValueType pointee = parameter->pointee;
    /* First, since a warning runs Python, which could drop the dtype. */
    PyObject *dtype = pointee.kind == KIND_STRUCT ? Py_XNewRef((PyObject *)pointer->dtype) : NULL;
    int result = check_alignment(parameter, pointer->address) < 0 ||
                         check_struct_alignment(call, parameter, pointer->address) < 0 ||
                         check_layout(parameter, pointer) < 0 ||
                         check_struct(call, parameter, dtype) < 0
                     ? -1
                     : 0;
    Py_XDECREF(dtype);
    if (result < 0 || (element.kind == pointee.kind && element.size == pointee.size))
        return result;
    if (pointee.kind == KIND_POINTER && element.kind != KIND_SWAPPED)
        return check_table_of_pointers(parameter, element);
    return parameter->lanes > 1 ? check_vector(parameter, element)
                                : check_pointee(element, pointee, parameter->label);
}
