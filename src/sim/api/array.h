/* CUDA arrays, stored row by row. They can be copied to and from; kernels cannot read them. */
#pragma once

#include "sim/api/regions.h"

typedef struct {
    Object object;
    size_t row_bytes;
    size_t rows; /* of one slice */
    Region *storage;
} Array;
