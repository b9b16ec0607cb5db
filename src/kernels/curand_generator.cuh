/* The kernels of one of PyCUDA's cuRAND generator classes. The includer defines STATE as cuRAND's
 * state type, MAX_RATE, and whichever of SOBOL_BITS, SCRAMBLED and SUBSEQUENCES apply. With SKIPS
 * defined, it gets the kernels that skip ahead in place of the others.
 *
 * There are `count` generators, one for each thread, and generator g makes elements g, g + count,
 * and so on. */
#pragma once

#include <curand_kernel.h>

using State = STATE;
using Index = unsigned long long;
#if defined(SOBOL_BITS) && SOBOL_BITS == 32
using Word = unsigned;
#else
using Word = unsigned long long;
#endif

__device__ inline Index thread_index()
{
    return (Index)blockIdx.x * blockDim.x + threadIdx.x;
}

#ifdef SKIPS

/* Each generator skips counts[g] if there is such an array, and otherwise `all`. */
#define SKIP_KERNEL(name, function)                                                                \
    extern "C" __global__ void name(State *states, Index count, const Index *counts, Index all)    \
    {                                                                                              \
        Index generator = thread_index();                                                          \
        if (generator < count)                                                                     \
            function((Word)(counts ? counts[generator] : all), &states[generator]);                \
    }

SKIP_KERNEL(skip_ahead, skipahead)

#ifndef SOBOL_BITS
SKIP_KERNEL(skip_ahead_sequence, skipahead_sequence)
#endif
#ifdef SUBSEQUENCES
SKIP_KERNEL(skip_ahead_subsequence, skipahead_subsequence)
#endif

#else

/* Works on a copy of the state, which can then stay in registers. */
template <class Draw> __device__ void for_each(State *states, Index count, Index size, Draw draw)
{
    Index generator = thread_index();
    if (generator >= count || generator >= size)
        return;
    State state = states[generator];
    for (Index i = generator; i < size; i += count)
        draw(&state, i);
    states[generator] = state;
}

#define FILL_KERNEL(name, T, value, ...)                                                           \
    extern "C" __global__ void name(State *states, Index count, T *out, Index size, ##__VA_ARGS__) \
    {                                                                                              \
        for_each(states, count, size, [=](State *state, Index i) { out[i] = value; });             \
    }

/* Box and Muller's transform gives two values at once. */
#define PAIR_KERNEL(name, T, value, ...)                                                           \
    extern "C" __global__ void name(State *states, Index count, T *out, Index size, ##__VA_ARGS__) \
    {                                                                                              \
        for_each(states, count, size / 2, [=](State *state, Index i) {                             \
            auto pair = value;                                                                     \
            out[2 * i] = pair.x;                                                                   \
            out[2 * i + 1] = pair.y;                                                               \
        });                                                                                        \
    }

/* The host reads the size of a state from this. */
extern "C" {
__device__ State state_sample;
}

/* Of a 64-bit Sobol value it is the high half that varies. */
FILL_KERNEL(uniform_uint32, unsigned, (unsigned)(curand(state) >> (8 * sizeof(curand(state)) - 32)))
FILL_KERNEL(uniform_float32, float, curand_uniform(state))
FILL_KERNEL(uniform_float64, double, curand_uniform_double(state))
FILL_KERNEL(normal_float32, float, curand_normal(state))
FILL_KERNEL(normal_float64, double, curand_normal_double(state))
FILL_KERNEL(log_normal_float32, float, curand_log_normal(state, mean, stddev), float mean,
            float stddev)
FILL_KERNEL(log_normal_float64, double, curand_log_normal_double(state, mean, stddev), double mean,
            double stddev)

/* The rate of each element is `rate`, or if that is negative the element's own value. One kernel
 * serves the three dtypes because curand_poisson is slow to compile. */
extern "C" __global__ void poisson(State *states, Index count, void *out, Index size, double rate,
                                   char type)
{
    for_each(states, count, size, [=](State *state, Index i) {
        double own = rate >= 0     ? rate
                     : type == 'f' ? (double)((float *)out)[i]
                     : type == 'd' ? ((double *)out)[i]
                                   : (double)((unsigned *)out)[i];
        /* curand_poisson never returns when given NaN, and its result has 32 bits. */
        bool valid = own >= 0 && own <= MAX_RATE;
        unsigned drawn = valid ? curand_poisson(state, own) : ~0u;
        if (type == 'f')
            ((float *)out)[i] = valid ? (float)drawn : nanf("");
        else if (type == 'd')
            ((double *)out)[i] = valid ? (double)drawn : nan("");
        else
            ((unsigned *)out)[i] = drawn;
    });
}

#ifdef SOBOL_BITS

FILL_KERNEL(uniform_uint64, Index, curand(state))

extern "C" __global__ void prepare(State *states, Index count, Word *vectors, const Word *scramble,
                                   Word offset)
{
    Index generator = thread_index();
    if (generator >= count)
        return;
    Word *own = vectors + generator * SOBOL_BITS;
#ifdef SCRAMBLED
    curand_init(own, scramble[generator], offset, &states[generator]);
#else
    curand_init(own, offset, &states[generator]);
#endif
}

#else

PAIR_KERNEL(normal_float32_pairs, float, curand_normal2(state))
PAIR_KERNEL(normal_float64_pairs, double, curand_normal2_double(state))
PAIR_KERNEL(log_normal_float32_pairs, float, curand_log_normal2(state, mean, stddev), float mean,
            float stddev)
PAIR_KERNEL(log_normal_float64_pairs, double, curand_log_normal2_double(state, mean, stddev),
            double mean, double stddev)

extern "C" __global__ void prepare(State *states, Index count, const unsigned *seeds, Index offset)
{
    Index generator = thread_index();
    if (generator < count)
        curand_init(seeds[generator], generator, offset, &states[generator]);
}

#endif /* SOBOL_BITS */
#endif /* SKIPS */
