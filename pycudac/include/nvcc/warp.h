// The warp functions from before CUDA 9, which act on whichever threads reach them.
#pragma once

#define __shfl(...) __shfl_sync(__activemask(), __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(__activemask(), __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(__activemask(), __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(__activemask(), __VA_ARGS__)

// These are renamed rather than wrapped, because CCCL has classes with the same names.
#define __any __pycudac_any
#define __all __pycudac_all
#define __ballot __pycudac_ballot

__device__ __forceinline__ int __any(int __vote)
{
    return __any_sync(__activemask(), __vote);
}

__device__ __forceinline__ int __all(int __vote)
{
    return __all_sync(__activemask(), __vote);
}

__device__ __forceinline__ unsigned int __ballot(int __vote)
{
    return __ballot_sync(__activemask(), __vote);
}
