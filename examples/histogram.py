"""A histogram in shared memory, written as a PyCUDA program would be: only the imports differ."""

import numpy as np

import pycudac.autoinit  # noqa: F401
import pycudac.driver as cuda
from pycudac.compiler import SourceModule

histogram = SourceModule("""
__global__ void histogram(const unsigned char *values, int n, unsigned *counts)
{
    // Atomics on shared memory are cheap, so each block counts alone and then reports once.
    __shared__ unsigned own[256];
    own[threadIdx.x] = 0;
    __syncthreads();

    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&own[values[i]], 1);
    __syncthreads();

    atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}
""").get_function("histogram")

values = np.random.default_rng(0).binomial(255, 0.3, 1_000_000).astype(np.uint8)
values_gpu = cuda.mem_alloc(values.nbytes)
cuda.memcpy_htod(values_gpu, values)

counts = np.zeros(256, np.uint32)
histogram(values_gpu, np.int32(values.size), cuda.InOut(counts), block=(256, 1, 1), grid=(64, 1))

np.testing.assert_array_equal(counts, np.bincount(values, minlength=256))
print(f"the commonest of {values.size} bytes is {counts.argmax()}, {counts.max()} times")
