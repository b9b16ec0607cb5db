// The loop for operands that are each one run of memory, or one element.
#pragma once

#include "access.cuh"

namespace pycudac
{

// Sixteen bytes from any address, cut from the two aligned vectors that hold them.
template <class T, int Lanes>
__device__ void load_shifted(Vector<T, Lanes> &vector, const char *address)
{
    uint32 offset = uint32(reinterpret_cast<uint64>(address) % 16);
    Vector<uint32, 4> low, high;
    load_vector(low, address - offset);
    load_vector(high, address - offset + 16);

    // Constant subscripts alone keep the words in registers.
    uint32 words[8];
#pragma unroll
    for (int k = 0; k < 4; k++) {
        words[k] = low.lanes[k];
        words[k + 4] = high.lanes[k];
    }
#pragma unroll
    for (int k = 0; k < 6; k++)
        words[k] = offset & 8 ? words[k + 2] : words[k];
#pragma unroll
    for (int k = 0; k < 5; k++)
        words[k] = offset & 4 ? words[k + 1] : words[k];
#pragma unroll
    for (int k = 0; k < 4; k++)
        low.lanes[k] =
            sizeof(T) < 4 ? __funnelshift_r(words[k], words[k + 1], 8 * offset) : words[k];
    vector = bit_cast<Vector<T, Lanes>>(low);
}

// The body is whole vectors, aligned in the outputs. The few elements before and after it go one
// at a time; the planner leaves enough of them that a shifted load stays inside its array.
template <class Map, int Lanes, int Unroll, int Threads, uint64 Accesses> struct FlatLoop {
    static constexpr int outputs = Map::Outputs::count;

    int64 vectors;
    int32 head;
    int32 tail;
    Addresses<operand_count<Map>> body;

    // From an element's number, counted from the start of the body.
    template <int Operand, class T> __device__ char *address(int64 element) const
    {
        constexpr bool fixed = access_of<Accesses, Operand> == ACCESS_BROADCAST;
        return body.of[Operand] + (fixed ? 0 : element * int64(sizeof(T)));
    }

    template <int K, int Count, class T>
    __device__ void read(Vector<T, Count> &vector, int64 element) const
    {
        constexpr Access how = Count == Lanes ? access_of<Accesses, outputs + K> : ACCESS_ELEMENTS;
        if constexpr (how == ACCESS_STAGED)
            load_shifted(vector, address<outputs + K, T>(element));
        else
            load<how>(vector, address<outputs + K, T>(element), sizeof(T));
    }

    template <int K, int Count, class T>
    __device__ void write(const Vector<T, Count> &vector, int64 element) const
    {
        store<access_of<Accesses, K>>(address<K, T>(element), vector);
    }

    template <int Count>
    __device__ void read_all(Bundle<Count, typename Map::Inputs> &in, int64 element) const
    {
        for_each(in, [&](auto k, auto &vector) { read<decltype(k)::value>(vector, element); });
    }

    template <int Count>
    __device__ void finish(const Map &map, const Bundle<Count, typename Map::Inputs> &in,
                           int64 element) const
    {
        auto out = evaluate(map, in, head + element);
        for_each(out, [&](auto k, auto &vector) { write<decltype(k)::value>(vector, element); });
    }

    __device__ void run(const Map &map) const
    {
        int64 first = int64(blockIdx.x) * (Threads * Unroll) + threadIdx.x;
        if (first < vectors) {
            // A step past the end reads the first again, so that no branch parts the loads.
            Bundle<Lanes, typename Map::Inputs> in[Unroll];
#pragma unroll
            for (int step = 0; step < Unroll; step++) {
                int64 index = first + step * Threads;
                read_all(in[step], (index < vectors ? index : first) * Lanes);
            }
#pragma unroll
            for (int step = 0; step < Unroll; step++)
                if (first + step * Threads < vectors)
                    finish(map, in[step], (first + step * Threads) * Lanes);
        }
        if (Lanes > 1 && first < head + tail) {
            int64 element = first - head + (first < head ? 0 : vectors * Lanes);
            Bundle<1, typename Map::Inputs> one;
            read_all(one, element);
            finish(map, one, element);
        }
    }
};

} // namespace pycudac
