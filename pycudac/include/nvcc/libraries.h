// What a kernel can use of the headers of cuFFT, cuBLAS and other host libraries.
#pragma once

#include <cuComplex.h>
#include <nvcc/stdint.h>

typedef float cufftReal;
typedef double cufftDoubleReal;
typedef cuComplex cufftComplex;
typedef cuDoubleComplex cufftDoubleComplex;
