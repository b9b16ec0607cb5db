// A whole CUDA file, as written for nvcc to build a DLL from. whole_cu_file.py runs it unchanged.
#include "cuda_runtime.h"
#include "device_launch_parameters.h"

#include <iostream>

using namespace std;

__global__ void addKernel(int *c, const int *a, const int *b, int size)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < size)
        c[i] = a[i] + b[i];
}

extern "C" _declspec(dllexport) void Add(int *c, const int *a, const int *b, int size)
{
    int *dev_a, *dev_b, *dev_c;
    size_t bytes = size * sizeof(int);
    cudaMalloc((void **)&dev_a, bytes);
    cudaMalloc((void **)&dev_b, bytes);
    cudaMalloc((void **)&dev_c, bytes);
    cudaMemcpy(dev_a, a, bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(dev_b, b, bytes, cudaMemcpyHostToDevice);

    addKernel<<<(size + 255) / 256, 256>>>(dev_c, dev_a, dev_b, size);

    cudaError_t status = cudaMemcpy(c, dev_c, bytes, cudaMemcpyDeviceToHost);
    if (status != cudaSuccess)
        cout << "Add failed: " << cudaGetErrorString(status) << endl;
    cudaFree(dev_a);
    cudaFree(dev_b);
    cudaFree(dev_c);
}
