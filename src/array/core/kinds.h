/* The two array types of our own: GPUArray, and its subtype pycudac.numpy.ndarray. They have one
 * struct, and differ only in a few methods. */
#pragma once

#include "array/core/array.h"

extern PyTypeObject *NDArray_Type;

/* A GPUArray or an ndarray, but no user's subclass of either. */
static inline bool is_plain_type(const PyTypeObject *type)
{
    return type == GPUArray_Type || type == NDArray_Type;
}

static inline bool is_plain_array(PyObject *object)
{
    return is_plain_type(Py_TYPE(object));
}

/* Which of the two an array's views and results are. */
static inline PyTypeObject *array_plain_type(const GPUArray *array)
{
    PyTypeObject *type = Py_TYPE(array);
    if (is_plain_type(type))
        return type;
    return PyType_IsSubtype(type, NDArray_Type) ? NDArray_Type : GPUArray_Type;
}

/* Makes a plain array, which nothing else sees yet, the other of the two. It may be NULL. */
static inline GPUArray *array_retyped(GPUArray *array, PyTypeObject *type)
{
    if (array && !Py_IS_TYPE(array, type)) {
        Py_DECREF(Py_TYPE(array));
        Py_SET_TYPE(array, (PyTypeObject *)Py_NewRef(type));
    }
    return array;
}

/* Whether the object stands for one of NumPy's scalars: an element, or a result with no axes. A
 * true 0-d ndarray is always a view. */
static inline bool is_device_scalar(PyObject *object)
{
    const GPUArray *array = (GPUArray *)object;
    return Py_IS_TYPE(object, NDArray_Type) && array->flags & ARRAY_CHECKED && array->ndim == 0 &&
           !array->base;
}

/* See pycuda_habits. An ndarray follows NumPy all the same. */
static inline bool array_has_pycuda_habits(const GPUArray *array)
{
    return pycuda_habits && array_plain_type(array) == GPUArray_Type;
}
