// The loop for any strides, broadcasting included. Its layout counts vectors along axis 0.
#pragma once

#include "access.cuh"

namespace pycudac
{

template <class Map, int Lanes, int Unroll, int Threads, uint64 Accesses, class Index, int Rank>
struct StridedLoop {
    static constexpr int outputs = Map::Outputs::count;
    static constexpr int count = operand_count<Map>;
    using Offset = typename Layout<Index, Rank, count>::Offset;

    int64 vectors;
    Addresses<count> start;
    Layout<Index, Rank, count> layout;

    __device__ void run(const Map &map) const
    {
        Index first = Index(blockIdx.x) * (Threads * Unroll) + threadIdx.x;
        if (first >= Index(vectors))
            return;

        // A step past the end reads the first again, so that no branch parts the loads.
        Bundle<Lanes, typename Map::Inputs> in[Unroll];
        Offset offsets[Unroll][count];
#pragma unroll
        for (int step = 0; step < Unroll; step++) {
            Index index = first + step * Threads;
            layout.find(index < Index(vectors) ? index : first, offsets[step]);
            for_each(in[step], [&](auto input, auto &vector) {
                constexpr int k = outputs + decltype(input)::value;
                load<access_of<Accesses, k>>(vector, start.of[k] + offsets[step][k],
                                             layout.strides[0][k] / Lanes);
            });
        }
#pragma unroll
        for (int step = 0; step < Unroll; step++) {
            if (first + step * Threads >= Index(vectors))
                return;
            auto out = evaluate(map, in[step], int64(first + step * Threads) * Lanes);
            for_each(out, [&](auto output, auto &vector) {
                constexpr int k = decltype(output)::value;
                store<access_of<Accesses, k>>(start.of[k] + offsets[step][k], vector);
            });
        }
    }
};

} // namespace pycudac
