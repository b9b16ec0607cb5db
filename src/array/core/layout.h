/* Giving an array its layout. For the files that make arrays; operations need only array.h. */
#pragma once

#include "array/core/array.h"

/* A layout that has yet to be checked. The descriptor is borrowed. */
typedef struct {
    PyArray_Descr *descr;
    Shape shape;
    Py_ssize_t strides[MAX_DIMS];
} Layout;

/* Fills in a layout whose descriptor is set. Absent strides follow `order`. */
int parse_layout(PyObject *shape, PyObject *strides, char order, Layout *layout);

/* The bytes that the layout reaches. Raises if they, or its elements, are too many to count. */
int layout_span(const Layout *layout, Span *span);
/* Raises unless the layout, starting at `address`, stays inside the memory. */
int layout_check_bounds(const Layout *layout, const Allocation *memory, CUdeviceptr address);
int layout_check_alignment(const Layout *layout, CUdeviceptr address);
/* Both. */
int layout_check(const Layout *layout, const Allocation *memory, CUdeviceptr address);

/* Sets the dtype, shape, strides and what follows from them, and marks the array as checked. The
 * caller vouches for the values. On failure the array is unchanged. */
int array_set_layout(GPUArray *array, PyArray_Descr *descr, int ndim, const Py_ssize_t *shape,
                     const Py_ssize_t *strides);

/* A blank instance, with no layout or memory. */
GPUArray *array_blank(PyTypeObject *type);
/* Ends an instance that has been cleared. */
void array_free(GPUArray *array);
/* An array over memory that exists, with the layout checked. The memory is borrowed. */
GPUArray *array_over(const Layout *layout, Allocation *memory, CUdeviceptr address);

/* A numeric field of a packed structure may lie where the GPU cannot load it. Such a view counts as
 * DTYPE_OPAQUE, whatever its descriptor: its bytes can be moved, and a copy can be computed on. */
static inline bool array_is_misaligned(const GPUArray *array)
{
    return array->dtype == DTYPE_OPAQUE && array->descr && dtype_of(array->descr) != DTYPE_OPAQUE;
}

/* An array may be built on a null address, and get its memory later. This raises until then. */
int array_check_memory(const GPUArray *array);

static inline Span array_span(const GPUArray *array)
{
    Span span;
    strides_span(array->ndim, array->shape, array->strides, array->itemsize, &span);
    return span;
}

static inline bool array_is_dense(const GPUArray *array)
{
    return array_is_contiguous(array) ||
           strides_are_dense(array->ndim, array->shape, array->strides, array->itemsize);
}

/* A NumPy array's contiguity, as a GPUArray's flags. */
static inline unsigned host_contiguity(PyArrayObject *host)
{
    return (PyArray_IS_C_CONTIGUOUS(host) ? ARRAY_C_CONTIGUOUS : 0) |
           (PyArray_IS_F_CONTIGUOUS(host) ? ARRAY_F_CONTIGUOUS : 0);
}

/* Fills in the strides of a new array that takes after one with `model_strides` and these
 * contiguity flags, in NumPy's order 'C', 'F', 'A' or 'K'. */
void layout_follow(Layout *layout, char order, const Py_ssize_t *model_strides, unsigned flags);
