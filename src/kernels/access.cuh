// How an elementwise loop reaches each operand. The outputs are numbered first, then the inputs.
#pragma once

#include "layout.cuh"
#include "vectors.cuh"

namespace pycudac
{

// The same as in plan.h.
enum Access {
    ACCESS_VECTOR,
    ACCESS_BROADCAST,
    ACCESS_ELEMENTS,
    ACCESS_STAGED, // shifted into place by the flat loop; through shared memory in the tiled one
};

// `Accesses` has two bits for each operand.
template <uint64 Accesses, int Operand>
constexpr Access access_of = Access(Accesses >> 2 * Operand & 3);

template <class Map> constexpr int operand_count = Map::Outputs::count + Map::Inputs::count;

// `stride` is the distance between lanes.
template <Access How, class T, int Lanes, class Stride>
__device__ void load(Vector<T, Lanes> &vector, const char *address, Stride stride)
{
    if constexpr (How == ACCESS_VECTOR)
        load_vector(vector, address);
    else
        gather(vector, address, How == ACCESS_BROADCAST ? 0 : stride);
}

// An output that is not whole vectors has one lane.
template <Access How, class T, int Lanes>
__device__ void store(char *address, const Vector<T, Lanes> &vector)
{
    if constexpr (How == ACCESS_VECTOR)
        store_vector(address, vector);
    else
        scatter(address, sizeof(T), vector);
}

} // namespace pycudac
