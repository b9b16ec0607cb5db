/* Reads and writes through a mask, and `nonzero`. A result's size depends on the mask's values, so
 * these wait for the GPU, except to write values that are the same for every selected place. */
#pragma once

#include "array/index/indexed_copy.h"

enum {
    MAX_SELECTED_BYTES = 256 /* beyond this for one element of a mask, use its coordinates */
};

/* `mask_strides` are the indexed array's, for the axes that the mask covers. */
GPUArray *select_read(Work *work, const Remainder *remainder, GPUArray *mask,
                      const Py_ssize_t *mask_strides);
/* `values` came from values_to_assign, and the mask does not overlap the array. */
int select_write(Work *work, const Remainder *remainder, GPUArray *mask,
                 const Py_ssize_t *mask_strides, GPUArray *values);

/* A tuple of int64 arrays, one for each axis. The array is numeric, and has at least one axis. */
PyObject *select_coordinates(Work *work, GPUArray *array);
