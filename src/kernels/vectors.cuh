// Runs of elements that move in one access, and bundles that hold one run for each operand.
#pragma once

#include "types.cuh"

namespace pycudac
{

template <class T, int Lanes> struct Vector {
    using Element = T;
    T lanes[Lanes];
};

// What a Vector travels as. A plain copy of narrow lanes would be split into narrow accesses.
template <int Size> struct alignas(Size < 16 ? Size : 16) Words {
    using Word = Choose<Size == 1, uint8, Choose<Size == 2, uint16, uint32>>;
    Word words[Size / sizeof(Word)];
};

template <class To, class From> __device__ To bit_cast(const From &from)
{
    To to;
    memcpy(&to, &from, sizeof(To));
    return to;
}

// The address is a multiple of the vector's size, or of 16.
template <class T, int Lanes>
__device__ void load_vector(Vector<T, Lanes> &vector, const void *address)
{
    auto words = *static_cast<const Words<sizeof(T) * Lanes> *>(address);
    vector = bit_cast<Vector<T, Lanes>>(words);
}

template <class T, int Lanes>
__device__ void store_vector(void *address, const Vector<T, Lanes> &vector)
{
    using Raw = Words<sizeof(T) * Lanes>;
    *static_cast<Raw *>(address) = bit_cast<Raw>(vector);
}

// Element by element, `stride` bytes apart. A stride of 0 broadcasts.
template <class T, int Lanes, class Stride>
__device__ void gather(Vector<T, Lanes> &vector, const char *address, Stride stride)
{
#pragma unroll
    for (int lane = 0; lane < Lanes; lane++)
        vector.lanes[lane] = *reinterpret_cast<const T *>(address + lane * stride);
}

template <class... T> struct Types {
    static constexpr int count = sizeof...(T);
};

template <int Lanes, class List> struct Bundle {
    static constexpr int count = 0;
};

template <int Lanes, class First, class... Rest> struct Bundle<Lanes, Types<First, Rest...>> {
    static constexpr int count = 1 + sizeof...(Rest);
    Vector<First, Lanes> first;
    Bundle<Lanes, Types<Rest...>> rest;
};

// A bundle's K-th vector.
template <int K, class AnyBundle> __device__ auto &get(AnyBundle &bundle)
{
    if constexpr (K == 0)
        return bundle.first;
    else
        return get<K - 1>(bundle.rest);
}

template <int K> struct Constant {
    static constexpr int value = K;
};

// Calls visit(Constant<K>{}, vector) for each vector of a bundle.
template <int K = 0, class AnyBundle, class Visit>
__device__ void for_each(AnyBundle &bundle, const Visit &visit)
{
    if constexpr (AnyBundle::count > 0) {
        visit(Constant<K>{}, bundle.first);
        for_each<K + 1>(bundle.rest, visit);
    }
}

// A Map's outputs for every lane. `position` is that of lane 0.
template <class Map, int Lanes>
__device__ Bundle<Lanes, typename Map::Outputs>
evaluate(const Map &map, const Bundle<Lanes, typename Map::Inputs> &in, int64 position = 0)
{
    Bundle<Lanes, typename Map::Outputs> out;
#pragma unroll
    for (int lane = 0; lane < Lanes; lane++)
        map(in, out, lane, position + lane);
    return out;
}

} // namespace pycudac
