// How a fused kernel reaches its operands: through a point of one index space. Whatever the host
// knows of an operand's strides is in its type, so that the compiler can share and hoist the rest.
#pragma once

#include "access.cuh"
#include "layout.cuh"
#include "block.cuh"

namespace pycudac
{

// An array in memory. Operands with the same strides and shifts have the same Pace. Moves and Wraps
// have a bit for each axis with a stride and with a shift. An output is stored in its Pass.
template <int Number, class T, int Pace, uint64 Moves, uint64 Wraps, bool Unit, bool IsVector,
          int Pass, int Lanes, int Steps>
struct Place {
    using Element = T;
    static constexpr bool in_memory = true;
    static constexpr int number = Number;
    static constexpr int pace = Pace;
    static constexpr uint64 moves = Moves;
    static constexpr uint64 wraps = Wraps;
    static constexpr bool unit = Unit; // its elements are neighbours along axis 0
    static constexpr bool vector = IsVector;
    static constexpr int pass = Pass;

    Run<T, Lanes> steps[Steps];
};

// Axis 0 is the innermost, and lanes run along it. If they can run past its end, Ragged is the
// number of axes that they carry into.
template <class IndexType, int Rank, int Count, int Paces, bool Shifted, int Ragged> struct Grid {
    using Index = IndexType;
    using Offset = typename Layout<Index, Rank, Paces>::Offset;
    static constexpr int rank = Rank;

    struct Point {
        Index at[Rank];
    };

    char *start[Count];
    Layout<Index, Rank, Paces> layout;
    // A shift, and the same less the extent. Added without sign, the right one gives the less.
    Index shifts[Shifted ? Rank * Paces : 1][2];

    // Sets the coordinates along some axes from an element's number among them.
    template <int First, int End> __device__ void locate(Point &point, Index index) const
    {
#pragma unroll
        for (int axis = First; axis < End; axis++) {
            Index outer = axis + 1 < End ? layout.extents[axis].quotient(index) : 0;
            point.at[axis] = index - outer * layout.extents[axis].divisor;
            index = outer;
        }
    }

    __device__ void advance(Point &point) const
    {
        point.at[0]++;
#pragma unroll
        for (int axis = 0; axis < Ragged; axis++) {
            const bool carries = point.at[axis] == layout.extents[axis].divisor;
            point.at[axis] = carries ? 0 : point.at[axis];
            point.at[axis + 1] += carries;
        }
    }

    template <class One> __device__ Offset stride(int axis) const
    {
        if (axis == 0 && One::unit)
            return sizeof(typename One::Element);
        return One::moves >> axis & 1 ? layout.strides[axis][One::pace] : 0;
    }

    template <class One> __device__ char *address(const Point &point) const
    {
        Offset offset = 0;
#pragma unroll
        for (int axis = Rank - 1; axis >= 0; axis--) {
            Index at = point.at[axis];
            if (One::wraps >> axis & 1) {
                const auto &shift = shifts[Shifted ? axis * Paces + One::pace : 0];
                at = smaller<Index>(at + shift[0], at + shift[1]);
            }
            offset += Offset(at) * stride<One>(axis);
        }
        return start[One::number] + offset;
    }

    template <bool Stores, class One, int Lanes, class Share>
    __device__ void move(Share &run, Point point) const
    {
        char *first = address<One>(point);
        if constexpr (One::vector && Lanes > 1) {
            auto &raw = *reinterpret_cast<typename Share::Raw *>(first);
            if constexpr (Stores)
                raw = run.raw;
            else
                run.raw = raw;
        } else {
#pragma unroll
            for (int lane = 0; lane < Lanes; lane++) {
                char *own = Ragged || One::wraps & 1 ? address<One>(point)
                                                     : first + int64(lane) * stride<One>(0);
                auto &element = *reinterpret_cast<typename One::Element *>(own);
                if constexpr (Stores)
                    element = run.lanes[lane];
                else
                    run.lanes[lane] = element;
                advance(point);
            }
        }
    }
};

} // namespace pycudac
