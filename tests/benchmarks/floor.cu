// Plain kernels that reach the memory's bandwidth: a float4 for each thread, and no tail.

template <class Operation>
__device__ void apply(const float4 *a, const float4 *b, float4 *out, Operation operation)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 x = a[i], y = b[i];
    out[i] = make_float4(operation(x.x, y.x), operation(x.y, y.y), operation(x.z, y.z),
                         operation(x.w, y.w));
}

extern "C" __global__ void add4(const float4 *a, const float4 *b, float4 *out)
{
    apply(a, b, out, [](float x, float y) { return x + y; });
}

extern "C" __global__ void maximum4(const float4 *a, const float4 *b, float4 *out)
{
    apply(a, b, out, [](float x, float y) { return fmaxf(x, y); });
}

__device__ float chain(float a, float b, float c)
{
    return expf(-a * a) * b + 2 * c - 1;
}

extern "C" __global__ void chain4(const float4 *a, const float4 *b, const float4 *c, float4 *out)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 x = a[i], y = b[i], z = c[i];
    out[i] = make_float4(chain(x.x, y.x, z.x), chain(x.y, y.y, z.y), chain(x.z, y.z, z.z),
                         chain(x.w, y.w, z.w));
}
