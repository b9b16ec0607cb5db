"""Compiles a kernel, launches it, and does the same sum with arrays."""

import numpy as np

import pycudac

module = pycudac.SourceModule("""
__global__ void saxpy(float a, const float *x, const float *y, float *out, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = a * x[i] + y[i];
}
""")
saxpy = module.get_function("saxpy")

n = 100_000
x, y = np.random.default_rng(0).random((2, n), dtype=np.float32)
x_gpu, y_gpu = pycudac.to_gpu(x), pycudac.to_gpu(y)
out = pycudac.gpuarray.empty_like(x_gpu)

# Each argument is checked against the kernel's signature, so plain Python numbers are safe.
saxpy(2.5, x_gpu, y_gpu, out, n, block=256, grid=(n + 255) // 256)
np.testing.assert_allclose(out.get(), 2.5 * x + y, rtol=1e-6)

total = float((2.5 * x_gpu + y_gpu).sum())
np.testing.assert_allclose(total, out.get().sum(), rtol=1e-5)

print(f"saxpy on {pycudac.driver.Device(0).name()}: {n} values agree with NumPy, sum {total:.1f}")
