#include "array/data/views.h"

#include "array/core/kinds.h"
#include "array/core/layout.h"
#include "array/data/convert.h"
#include "array/data/store.h"
#include "array/run/copies.h"
#include "binding/arguments.h"
#include "binding/objects.h"

static void copy_layout(const GPUArray *array, Layout *layout)
{
    layout->descr = array->descr;
    shape_set(&layout->shape, array->ndim, array->shape);
    memcpy(layout->strides, array->strides, (size_t)array->ndim * sizeof *array->strides);
}

static GPUArray *view_with(GPUArray *array, const Layout *layout, Py_ssize_t offset)
{
    return array_view(array, layout->descr, layout->shape.ndim, layout->shape.dims, layout->strides,
                      offset);
}

/* Whether a view of it may be unaligned: see array_is_misaligned. */
static bool may_be_packed(const GPUArray *array)
{
    return array->dtype == DTYPE_OPAQUE;
}

/* For a layout that comes from the user, or whose dtype needs an alignment of its own. */
static GPUArray *checked_view(GPUArray *array, const Layout *layout, Py_ssize_t offset)
{
    CUdeviceptr address = array->address + (CUdeviceptr)offset;
    if (layout_check_bounds(layout, array->memory, address) < 0 ||
        (!may_be_packed(array) && layout_check_alignment(layout, address) < 0))
        return NULL;
    return view_with(array, layout, offset);
}

GPUArray *array_part(GPUArray *array, int axis, Py_ssize_t start, Py_ssize_t length)
{
    Layout layout;
    copy_layout(array, &layout);
    layout.shape.dims[axis] = length;
    return view_with(array, &layout, start * array->strides[axis]);
}

/* With NULL, reverses the axes. */
static PyObject *permute(GPUArray *array, const int *axes)
{
    Py_ssize_t shape[MAX_DIMS], strides[MAX_DIMS];
    for (int i = 0; i < array->ndim; i++) {
        int axis = axes ? axes[i] : array->ndim - 1 - i;
        shape[i] = array->shape[axis];
        strides[i] = array->strides[axis];
    }
    return (PyObject *)array_view(array, array->descr, array->ndim, shape, strides, 0);
}

static PyObject *get_transposed(GPUArray *self, void *Py_UNUSED(closure))
{
    return array_check(self) < 0 ? NULL : permute(self, NULL);
}

static PyObject *transpose_to(GPUArray *array, PyObject *order)
{
    Shape given;
    if (parse_integers(order, "axes", &given) < 0 || array_check(array) < 0)
        return NULL;
    if (given.ndim != array->ndim) {
        PyErr_SetString(PyExc_ValueError, "axes don't match array");
        return NULL;
    }
    int axes[MAX_DIMS];
    uint32_t seen = 0;
    for (int i = 0; i < given.ndim; i++) {
        if (resolve_axis(given.dims[i], array->ndim, &axes[i]) < 0)
            return NULL;
        if (seen & (1u << axes[i])) {
            PyErr_SetString(PyExc_ValueError, "repeated axis in transpose");
            return NULL;
        }
        seen |= 1u << axes[i];
    }
    return permute(array, axes);
}

static PyObject *transpose(GPUArray *self, PyObject *args, PyObject *kwargs)
{
    static char *names[] = {"axes", NULL};
    PyObject *axes = args;
    if (PyTuple_GET_SIZE(args) < 2 || (kwargs && PyDict_GET_SIZE(kwargs))) {
        axes = NULL;
        if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|O:transpose", names, &axes))
            return NULL;
    }
    return is_given(axes) ? transpose_to(self, axes) : get_transposed(self, NULL);
}

static PyObject *swap_axes(GPUArray *array, Py_ssize_t one, Py_ssize_t other)
{
    int first, second, axes[MAX_DIMS];
    if (array_check(array) < 0 || resolve_axis(one, array->ndim, &first) < 0 ||
        resolve_axis(other, array->ndim, &second) < 0)
        return NULL;
    for (int axis = 0; axis < array->ndim; axis++)
        axes[axis] = axis;
    axes[first] = second;
    axes[second] = first;
    return permute(array, axes);
}

static PyObject *swapaxes(GPUArray *self, PyObject *args, PyObject *kwargs)
{
    static char *names[] = {"axis1", "axis2", NULL};
    Py_ssize_t one, other;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "nn:swapaxes", names, &one, &other))
        return NULL;
    return swap_axes(self, one, other);
}

static PyObject *get_matrix_transposed(GPUArray *self, void *Py_UNUSED(closure))
{
    return swap_axes(self, -1, -2);
}

static PyObject *squeeze(GPUArray *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames)
{
    static Parameters parameters = {.function = "squeeze", .names = {"axis"}};
    PyObject *axis_argument;
    uint32_t chosen;
    if (parse_arguments(&parameters, args, nargs, kwnames, &axis_argument) < 0 ||
        array_check(self) < 0 || parse_axes(axis_argument, self->ndim, &chosen) < 0)
        return NULL;
    Py_ssize_t shape[MAX_DIMS], strides[MAX_DIMS];
    int ndim = 0;
    for (int axis = 0; axis < self->ndim; axis++) {
        bool is_chosen = chosen & (1u << axis);
        if (is_chosen && self->shape[axis] == 1)
            continue;
        if (is_chosen && is_given(axis_argument)) {
            PyErr_SetString(PyExc_ValueError,
                            "cannot select an axis to squeeze out which has size not equal to one");
            return NULL;
        }
        shape[ndim] = self->shape[axis];
        strides[ndim++] = self->strides[axis];
    }
    return (PyObject *)array_view(self, self->descr, ndim, shape, strides, 0);
}

/* The axis along which items are split or joined: the last, as in NumPy, or else the one without
 * gaps, as in PyCUDA. */
static int contiguous_axis(const GPUArray *array)
{
    int last = array->ndim - 1;
    if (last >= 0 && (array->shape[last] == 1 || array->size == 0))
        return last;
    for (int axis = last; axis >= 0; axis--) {
        if (array->strides[axis] == array->itemsize && array->shape[axis] > 1)
            return axis;
    }
    PyErr_SetString(PyExc_ValueError, "to change to a dtype of a different size, the array must "
                                      "have a contiguous axis");
    return -1;
}

static GPUArray *reinterpret(GPUArray *array, PyArray_Descr *descr)
{
    Layout layout;
    copy_layout(array, &layout);
    layout.descr = descr;
    Py_ssize_t itemsize = PyDataType_ELSIZE(descr);
    if (itemsize != array->itemsize) {
        int axis = contiguous_axis(array);
        if (axis < 0)
            return NULL;
        Py_ssize_t bytes = array->shape[axis] * array->itemsize;
        if (bytes % itemsize != 0) {
            PyErr_Format(PyExc_ValueError, "the %zd bytes along axis %d are no whole number of %S",
                         bytes, axis, descr);
            return NULL;
        }
        layout.shape.dims[axis] = bytes / itemsize;
        layout.strides[axis] = itemsize;
    }
    /* These are the same bytes, so they are in bounds. */
    if (!may_be_packed(array) && layout_check_alignment(&layout, array->address) < 0)
        return NULL;
    return view_with(array, &layout, 0);
}

PyObject *array_viewed_as(GPUArray *self, PyObject *dtype)
{
    PyArray_Descr *given = NULL;
    if (dtype && !PyArray_DescrConverter2(dtype, &given))
        return NULL;
    if (!given)
        return array_check(self) < 0 ? NULL : (PyObject *)reinterpret(self, self->descr);

    PyArray_Descr *descr = descr_as_it_lies(given);
    GPUArray *result = descr && array_check(self) == 0 ? reinterpret(self, descr) : NULL;
    Py_XDECREF(descr);
    Py_DECREF(given);
    return (PyObject *)result;
}

static PyObject *view(GPUArray *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames)
{
    static Parameters parameters = {.function = "view", .names = {"dtype"}};
    PyObject *dtype;
    if (parse_arguments(&parameters, args, nargs, kwnames, &dtype) < 0)
        return NULL;
    return array_viewed_as(self, dtype);
}

/* A field with a shape of its own adds axes. */
static int append_subarray(Layout *layout)
{
    PyArray_ArrayDescr *subarray = PyDataType_SUBARRAY(layout->descr);
    Shape inner;
    int outer = layout->shape.ndim;
    if (parse_shape(subarray->shape, &inner) < 0 || check_ndim(outer + inner.ndim) < 0)
        return -1;
    layout->descr = subarray->base;
    layout->shape.ndim += inner.ndim;
    memcpy(layout->shape.dims + outer, inner.dims, (size_t)inner.ndim * sizeof *inner.dims);
    strides_in_order(inner.ndim, inner.dims, PyDataType_ELSIZE(subarray->base), 'C',
                     layout->strides + outer);
    return 0;
}

GPUArray *array_field(GPUArray *array, PyObject *name)
{
    PyObject *exact = PyUnicode_FromObject(name);
    PyObject *field = exact ? PyDict_GetItem(PyDataType_FIELDS(array->descr), exact) : NULL;
    if (exact && !field)
        PyErr_Format(PyExc_ValueError, "no field of name %U", exact);
    Py_XDECREF(exact);
    if (!field)
        return NULL;

    Layout layout;
    copy_layout(array, &layout);
    layout.descr = (PyArray_Descr *)PyTuple_GET_ITEM(field, 0);
    while (PyDataType_HASSUBARRAY(layout.descr)) {
        if (append_subarray(&layout) < 0)
            return NULL;
    }
    layout.descr = descr_for_device(layout.descr);
    if (!layout.descr)
        return NULL;
    GPUArray *result = checked_view(array, &layout, PyLong_AsSsize_t(PyTuple_GET_ITEM(field, 1)));
    Py_DECREF(layout.descr);
    return result;
}

/* Of a complex array. */
static GPUArray *component_view(GPUArray *array, bool imaginary)
{
    Py_ssize_t half = array->itemsize / 2;
    return array_view(array, dtype_descr(dtype_from_kind(KIND_FLOAT, (size_t)half)), array->ndim,
                      array->shape, array->strides, imaginary ? half : 0);
}

static bool is_complex(const GPUArray *array)
{
    return dtype_kind(dtype_of(array->descr)) == KIND_COMPLEX; /* be it misaligned */
}

static PyObject *get_component(GPUArray *array, bool imaginary)
{
    if (array_check(array) < 0)
        return NULL;
    if (!is_complex(array) && !imaginary)
        return Py_NewRef(array);
    if (!is_complex(array)) {
        GPUArray *zeros = (GPUArray *)call_python(PY_ZEROS_LIKE, "(O)", array);
        if (zeros && is_array((PyObject *)zeros) && !array_has_pycuda_habits(array))
            zeros->flags |= ARRAY_READ_ONLY;
        return (PyObject *)zeros;
    }
    GPUArray *component = component_view(array, imaginary);
    if (component && array_has_pycuda_habits(array))
        Py_SETREF(component, array_copy_on(component, component->descr, 'K', NULL));
    return (PyObject *)component;
}

static int set_component(GPUArray *array, bool imaginary, PyObject *value)
{
    if (array_check_writable(array) < 0)
        return -1;
    if (!value || (imaginary && !is_complex(array))) {
        PyErr_SetString(PyExc_TypeError, value ? "array does not have imaginary part to set"
                                               : "cannot delete a part of an array");
        return -1;
    }
    GPUArray *target =
        is_complex(array) ? component_view(array, imaginary) : (GPUArray *)Py_NewRef(array);
    int result = target ? array_store_on(target, value, NULL) : -1;
    Py_XDECREF(target);
    return result;
}

static PyObject *get_real(GPUArray *self, void *Py_UNUSED(closure))
{
    return get_component(self, false);
}

static int set_real(GPUArray *self, PyObject *value, void *Py_UNUSED(closure))
{
    return set_component(self, false, value);
}

static PyObject *get_imag(GPUArray *self, void *Py_UNUSED(closure))
{
    return get_component(self, true);
}

static int set_imag(GPUArray *self, PyObject *value, void *Py_UNUSED(closure))
{
    return set_component(self, true, value);
}

static PyObject *broadcast(GPUArray *array, Layout *layout)
{
    const Shape *shape = &layout->shape;
    if (shape->ndim < array->ndim) {
        shape_error(PyExc_ValueError, "cannot broadcast shape %R to the fewer axes of %R",
                    array->ndim, array->shape, shape->ndim, shape->dims);
        return NULL;
    }
    layout->descr = array->descr;
    if (array_broadcast_strides(array, shape->ndim, shape->dims, layout->strides) < 0)
        return NULL;
    GPUArray *result = checked_view(array, layout, 0);
    if (result)
        result->flags |= ARRAY_READ_ONLY;
    return (PyObject *)result;
}

static PyObject *broadcast_to(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs,
                              PyObject *kwnames)
{
    static Parameters parameters = {
        .function = "broadcast_to", .required = 2, .names = {"array", "shape"}};
    PyObject *values[2];
    Layout layout;
    if (parse_arguments(&parameters, args, nargs, kwnames, values) < 0 ||
        parse_shape(values[1], &layout.shape) < 0)
        return NULL;
    GPUArray *array = array_from_object_on(values[0], NULL);
    PyObject *result = array ? broadcast(array, &layout) : NULL;
    Py_XDECREF(array);
    return result;
}

static PyObject *strided_view(PyObject *Py_UNUSED(module), PyObject *args)
{
    GPUArray *array;
    PyObject *shape, *strides;
    if (!PyArg_ParseTuple(args, "O!OO:_strided_view", GPUArray_Type, &array, &shape, &strides) ||
        array_check(array) < 0)
        return NULL;
    Layout layout;
    layout.descr = (PyArray_Descr *)Py_NewRef(array->descr);
    GPUArray *result =
        parse_layout(shape, strides, 'C', &layout) < 0 ? NULL : checked_view(array, &layout, 0);
    Py_DECREF(layout.descr);
    return (PyObject *)result;
}

static PyMethodDef methods[] = {
    {"transpose", AS_METHOD(transpose), METH_VARARGS | METH_KEYWORDS,
     "transpose($self, /, *order, axes=None)\n--\n\n"
     "A view with the axes in this order, given one by one or as a sequence; by default reversed."},
    {"swapaxes", AS_METHOD(swapaxes), METH_VARARGS | METH_KEYWORDS,
     "swapaxes($self, /, axis1, axis2)\n--\n\nA view with two axes exchanged."},
    {"squeeze", AS_METHOD(squeeze), METH_FAST_KEYWORDS,
     "squeeze($self, /, axis=None)\n--\n\nA view without the axes of length 1, or the given ones."},
    {"view", AS_METHOD(view), METH_FAST_KEYWORDS,
     "view($self, /, dtype=None)\n--\n\nA view of the same bytes, read as another dtype."},
    {0},
};

static PyGetSetDef properties[] = {
    {"T", (getter)get_transposed, NULL, "A view with the axes reversed.", NULL},
    {"mT", (getter)get_matrix_transposed, NULL, "A view with the last two axes exchanged.", NULL},
    {"real", (getter)get_real, (setter)set_real, "A view of the real parts.", NULL},
    {"imag", (getter)get_imag, (setter)set_imag,
     "A view of the imaginary parts; zeros for a real array.", NULL},
    {0},
};

static PyMethodDef functions[] = {
    {"broadcast_to", AS_METHOD(broadcast_to), METH_FAST_KEYWORDS,
     "broadcast_to($module, /, array, shape)\n--\n\n"
     "A read-only view that repeats the array to fill a shape."},
    {"_strided_view", strided_view, METH_VARARGS,
     "_strided_view($module, array, shape, strides, /)\n--\n\n"
     "A view from the array's first element with any layout that stays inside its allocation."},
    {0},
};

int views_setup(PyObject *module)
{
    if (type_add_methods(GPUArray_Type, methods) < 0 || array_add_properties(properties) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
