// What a kernel can use of <cuda.h>.
#pragma once

#include <nvcc/stdint.h>

#ifndef CUDA_VERSION
#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
#endif

typedef unsigned long long CUdeviceptr, CUtexObject, CUsurfObject;
