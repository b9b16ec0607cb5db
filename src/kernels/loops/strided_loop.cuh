// The loop for any strides, broadcasting included.
#pragma once

#include "access.cuh"
#include "layout.cuh"

namespace pycudac
{

template <class Outputs, class Inputs, int Lanes, int Unroll, int Threads, class Index, int Rank>
struct StridedLoop;

// The layout counts vectors along axis 0. With a staged input it counts elements: a vector may then
// run on into the next row, so each lane of that input is found by itself.
template <class... Out, class... In, int Lanes, int Unroll, int Threads, class Index, int Rank>
struct StridedLoop<Types<Out...>, Types<In...>, Lanes, Unroll, Threads, Index, Rank> {
    static constexpr int count = sizeof...(Out) + sizeof...(In);
    static constexpr bool ragged = ((In::access == ACCESS_STAGED) || ...);
    using Offset = typename Layout<Index, Rank, count>::Offset;

    int64 vectors;
    char *start[count];
    Layout<Index, Rank, count> layout;

    template <class One, class T>
    __device__ void read_lanes(Run<T, Lanes> &run, Index element) const
    {
#pragma unroll
        for (int lane = 0; lane < Lanes; lane++) {
            Offset offsets[count];
            layout.find(element + lane, offsets);
            run.lanes[lane] =
                *reinterpret_cast<const T *>(start[One::number] + offsets[One::number]);
        }
    }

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
            Index index = first + step * Threads < Index(vectors) ? first + step * Threads : first;
            layout.find(ragged ? index * Lanes : index, offsets[step]);
            if constexpr (ragged)
                ((In::access == ACCESS_STAGED
                      ? read_lanes<In>(registers.In::steps[step], index * Lanes)
                      : load<ACCESS_VECTOR>(registers.In::steps[step],
                                            start[In::number] + offsets[step][In::number], 0)),
                 ...);
            else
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
                map.compute(int64(index) * Lanes + lane,
                            static_cast<Out &>(registers).steps[step].lanes[lane]...,
                            static_cast<In &>(registers).steps[step].lanes[lane]...);
            (store<Out::access>(start[Out::number] + offsets[step][Out::number],
                                registers.Out::steps[step]),
             ...);
        }
    }
};

} // namespace pycudac
