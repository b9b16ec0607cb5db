// The loop for any strides, broadcasting included.
#pragma once

#include "access.cuh"

namespace pycudac
{

template <class Outputs, class Inputs, int Lanes, int Unroll, int Threads, class Index, int Rank>
struct StridedLoop;

// The layout counts vectors along axis 0.
template <class... Out, class... In, int Lanes, int Unroll, int Threads, class Index, int Rank>
struct StridedLoop<Types<Out...>, Types<In...>, Lanes, Unroll, Threads, Index, Rank> {
    static constexpr int count = sizeof...(Out) + sizeof...(In);
    using Offset = typename Layout<Index, Rank, count>::Offset;

    int64 vectors;
    char *start[count];
    Layout<Index, Rank, count> layout;

    template <class Map> __device__ void run(const Map &map) const
    {
        Index first = Index(blockIdx.x) * (Threads * Unroll) + threadIdx.x;
        if (first >= Index(vectors))
            return;

        // A step past the end reads the first again, so that no branch parts the loads.
        Registers<Out..., In...> registers;
        Offset offsets[Unroll][count];
#pragma unroll
        for (int step = 0; step < Unroll; step++) {
            Index index = first + step * Threads;
            layout.find(index < Index(vectors) ? index : first, offsets[step]);
            (load<In::access>(registers.In::steps[step],
                              start[In::number] + offsets[step][In::number],
                              layout.strides[0][In::number] / Lanes),
             ...);
        }
#pragma unroll
        for (int step = 0; step < Unroll; step++) {
            Index index = first + step * Threads;
            if (index >= Index(vectors))
                break;
#pragma unroll
            for (int lane = 0; lane < Lanes; lane++)
                map.compute(int64(index) * Lanes + lane, registers.Out::steps[step].lanes[lane]...,
                            registers.In::steps[step].lanes[lane]...);
            (store<Out::access>(start[Out::number] + offsets[step][Out::number],
                                registers.Out::steps[step]),
             ...);
        }
    }
};

} // namespace pycudac
