#include "array/core/layout.h"

#include "array/core/kinds.h"
#include "binding/objects.h"

PyTypeObject *GPUArray_Type;
bool pycuda_habits;

/* Plain arrays that have been dropped. Every operation and every view takes one. */
static GPUArray *spare_arrays[16];
static size_t spare_count;

GPUArray *array_blank(PyTypeObject *type)
{
    GPUArray *array = NULL;
    if (spare_count > 0 && is_plain_type(type)) {
        array = spare_arrays[--spare_count];
        memset(array, 0, offsetof(GPUArray, inline_layout));
        PyObject_GC_Track(PyObject_Init((PyObject *)array, type));
    } else if (!(array = (GPUArray *)PyType_GenericAlloc(type, 0))) {
        return NULL;
    }
    array->shape = array->inline_layout;
    array->strides = array->inline_layout + INLINE_DIMS;
    return array;
}

void array_free(GPUArray *array)
{
    if (spare_count == Py_ARRAY_LENGTH(spare_arrays) || !is_plain_array((PyObject *)array)) {
        object_free((PyObject *)array);
        return;
    }
    spare_arrays[spare_count++] = array;
    Py_DECREF(Py_TYPE(array));
}

int array_add_properties(PyGetSetDef *definitions)
{
    for (PyGetSetDef *definition = definitions; definition->name; definition++) {
        PyObject *property = PyDescr_NewGetSet(GPUArray_Type, definition);
        if (!property)
            return -1;
        int result = PyObject_SetAttrString((PyObject *)GPUArray_Type, definition->name, property);
        Py_DECREF(property);
        if (result < 0)
            return -1;
    }
    return 0;
}

static int refuse_context(const Context *expected, const Context *found)
{
    if (expected->device != found->device) {
        PyErr_Format(PyExc_ValueError,
                     "an operation on device %d was given an array on device %d; move it with "
                     "to_device(%d)",
                     expected->device, found->device, expected->device);
    } else {
        PyErr_Format(PyExc_ValueError,
                     "an operation in one context of device %d was given an array of another; "
                     "move it with to_device(context), or make both in the same context",
                     expected->device);
    }
    return -1;
}

int array_touch(Work *work, GPUArray *array)
{
    if (array_check(array) < 0 || (!array->memory->address && array_check_memory(array) < 0))
        return -1;
    if (array_context(array) != work->context)
        return refuse_context(work->context, array_context(array));
    return work_touch(work, array->memory);
}

int array_work_begin(Work *work, GPUArray *const *arrays, int count, PyObject *stream)
{
    int first = 0;
    while (first < count && !arrays[first])
        first++;
    if (first < count && array_check(arrays[first]) < 0)
        return -1;
    if (work_begin_deferrable(work, first < count ? array_context(arrays[first]) : NULL, stream) <
        0)
        return -1;
    for (int i = first; i < count; i++) {
        if (arrays[i] && array_touch(work, arrays[i]) < 0) {
            work_end(work);
            return -1;
        }
    }
    return 0;
}
