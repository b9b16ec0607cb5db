// How an elementwise loop reaches its operands.
//
// Each function that a kernel instantiates adds about 1% to its compile time, however small it is.
// So the loops expand packs of operands in place, and call few helpers.
#pragma once

#include "vectors.cuh"

namespace pycudac
{

#include "shared.h"

// A step's kernel may start before the one ahead of it has ended, so it calls this first.
__device__ inline void await_earlier_work()
{
#if __CUDA_ARCH__ >= 900 && !defined(__PYCUDAC_SIMULATOR__)
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Neighbouring elements, and the words that they travel as.
template <class T, int Lanes> union Run {
    using Raw = Words<sizeof(T) * Lanes>;
    Raw raw;
    T lanes[Lanes];
};

// An array, and a thread's share of it. The outputs are numbered first, then the inputs.
template <int Number, class T, Access How, int Lanes, int Unroll> struct Operand {
    using Element = T;
    static constexpr int number = Number;
    static constexpr Access access = How;

    Run<T, Lanes> steps[Unroll];
};

template <class... Operands> struct Types {
};

// `registers.One::steps` is the share of the operand One.
template <class... Operands> struct Registers : Operands... {
};

// Sixteen bytes from any address, cut from the two aligned vectors that hold them.
template <int ElementSize> __device__ void load_shifted(Words<16> &raw, const char *address)
{
    uint32 offset = uint32(reinterpret_cast<uint64>(address) % 16);
    Words<32> both = *reinterpret_cast<const Words<32> *>(address - offset);
    uint32 *words = both.words;
    // Constant subscripts alone keep the words in registers.
#pragma unroll
    for (int k = 0; k < 6; k++)
        words[k] = offset & 8 ? words[k + 2] : words[k];
#pragma unroll
    for (int k = 0; k < 5; k++)
        words[k] = offset & 4 ? words[k + 1] : words[k];
#pragma unroll
    for (int k = 0; k < 4; k++)
        raw.words[k] =
            ElementSize < 4 ? __funnelshift_r(words[k], words[k + 1], 8 * offset) : words[k];
}

// `stride` is the distance between lanes.
template <Access How, class T, int Lanes, class Stride>
__device__ void load(Run<T, Lanes> &run, const char *address, Stride stride)
{
    if constexpr (How == ACCESS_VECTOR) {
        run.raw = *reinterpret_cast<const typename Run<T, Lanes>::Raw *>(address);
    } else if constexpr (How == ACCESS_STAGED) {
        load_shifted<sizeof(T)>(run.raw, address);
    } else {
#pragma unroll
        for (int lane = 0; lane < Lanes; lane++)
            run.lanes[lane] = *reinterpret_cast<const T *>(
                address + (How == ACCESS_BROADCAST ? 0 : lane * stride));
    }
}

// An output that is not whole vectors has one lane.
template <Access How, class T, int Lanes>
__device__ void store(char *address, const Run<T, Lanes> &run)
{
    if constexpr (How == ACCESS_VECTOR)
        *reinterpret_cast<typename Run<T, Lanes>::Raw *>(address) = run.raw;
    else
        *reinterpret_cast<T *>(address) = run.lanes[0];
}

} // namespace pycudac
