// The loop for inputs that lie across the outputs, as in `a + b.T`. The outputs run along x (axis
// 0) and the staged inputs along y (axis 1). A block reads a square of each staged input into
// shared memory along y and takes it out along x, so that all of global memory is reached in runs.
//
// Where the first output's rows start inside sectors, two blocks would each store part of a sector,
// which is slow. A skew moves each row of a square back to the start of its sector, by fewer than
// Skew elements, and the tiles hold Skew more values of x for that. A skewed loop has one lane.
#pragma once

#include "access.cuh"
#include "layout.cuh"

namespace pycudac
{

// Row x holds its vector v at v ^ (x / Lanes), which spreads a column over the banks.
template <class One, int Lanes, int Side, int Skew, bool = One::access == ACCESS_STAGED>
struct Tile {
    Run<typename One::Element, Lanes> rows[Skew + Side][Side / Lanes];
};

template <class One, int Lanes, int Side, int Skew> struct Tile<One, Lanes, Side, Skew, false> {
};

template <class Outputs, class Inputs, int Lanes, int Unroll, int Threads, class Index, int Rank,
          int Side, int Skew>
struct TiledLoop;

// The layout counts tiles along axes 0 and 1. The width and the height are multiples of Lanes.
// Reads beyond them are moved inside, so that no branch parts the loads.
template <class... Out, class... In, int Lanes, int Unroll, int Threads, class Index, int Rank,
          int Side, int Skew>
struct TiledLoop<Types<Out...>, Types<In...>, Lanes, Unroll, Threads, Index, Rank, Side, Skew> {
    static constexpr int count = sizeof...(Out) + sizeof...(In);
    static constexpr int row_threads = Side / Lanes;
    static constexpr int pass_rows = Threads / row_threads;
    static constexpr int sector_bytes = 32;
    using Offset = typename Layout<Index, Rank, count>::Offset;
    struct Tiles : Tile<In, Lanes, Side, Skew>... {
    };

    int64 width;
    int64 height;
    char *start[count];
    Layout<Index, Rank, count> layout;

    // One block's square.
    struct Square {
        char *corners[count];
        Offset x_strides[count];
        Offset y_strides[count];
        int width;
        int height;
        int left; // the lowest x; with a skew it may be negative, and so may the width
    };

    // The nearest x that the arrays have. Without a skew, the callers see to that.
    __device__ static int inside(const Square &square, int x)
    {
        if constexpr (Skew > 0)
            x = x < square.left ? square.left : x < square.width ? x : square.width - 1;
        return x;
    }

    // The x that a thread has in row y.
    __device__ static int skewed(const Square &square, int x, int y)
    {
        if constexpr (Skew > 0) {
            uint32 row = uint32(reinterpret_cast<uint64>(square.corners[0])) +
                         uint32(y) * uint32(square.y_strides[0]);
            x -= int(row % sector_bytes * Skew / sector_bytes);
        }
        return x;
    }

    template <class One>
    __device__ static void stage(Tile<One, Lanes, Side, Skew> &tile, const Square &square)
    {
        if constexpr (One::access == ACCESS_STAGED) {
            using Raw = typename Run<typename One::Element, Lanes>::Raw;
            int vector = threadIdx.x % row_threads;
            int y = vector * Lanes < square.height ? vector * Lanes : 0;
            const char *column = square.corners[One::number] + y * square.y_strides[One::number];
#pragma unroll
            for (int pass = 0; pass < (Skew + Side) / pass_rows; pass++) {
                unsigned x = threadIdx.x / row_threads + pass * pass_rows;
                Offset stride = square.x_strides[One::number];
                Offset offset = int(x) < square.width ? int(x) * stride : 0;
                if constexpr (Skew > 0)
                    offset = inside(square, int(x) - Skew) * stride;
                tile.rows[x][vector ^ ((Skew ? x % Side : x) / Lanes)].raw =
                    *reinterpret_cast<const Raw *>(column + offset);
            }
        }
    }

    template <class One, class T>
    __device__ static void read(Run<T, Lanes> &run, const Tile<One, Lanes, Side, Skew> &tile,
                                const Square &square, unsigned x, unsigned y)
    {
        constexpr int k = One::number;
        if constexpr (One::access == ACCESS_STAGED && Skew > 0) {
            run = tile.rows[x + Skew][y ^ ((x + Skew) % Side)];
        } else if constexpr (One::access == ACCESS_STAGED) {
#pragma unroll
            for (int lane = 0; lane < Lanes; lane++)
                run.lanes[lane] = tile.rows[x + lane][(y / Lanes) ^ (x / Lanes)].lanes[y % Lanes];
        } else {
            Offset offset =
                inside(square, int(x)) * square.x_strides[k] + int(y) * square.y_strides[k];
            load<One::access>(run, square.corners[k] + offset, square.x_strides[k]);
        }
    }

    template <bool Inner, class Map>
    __device__ __forceinline__ static void compute(const Map &map, Tiles &tiles,
                                                   const Square &square)
    {
        (stage<In>(tiles, square), ...);
        __syncthreads();

        int x = threadIdx.x % row_threads * Lanes;
        if (Skew == 0 && x >= square.width)
            return;
#pragma unroll 1
        for (int first = threadIdx.x / row_threads; first < square.height;
             first += Unroll * pass_rows) {
            Registers<Out..., In...> registers;
#pragma unroll
            for (int step = 0; step < Unroll; step++) {
                int y = first + step * pass_rows;
                y = y < square.height ? y : first;
                (read<In>(registers.In::steps[step], tiles, square, skewed(square, x, y), y), ...);
            }
#pragma unroll
            for (int step = 0; step < Unroll; step++) {
                int y = first + step * pass_rows;
                if (y >= square.height)
                    break;
                int at = skewed(square, x, y);
                if (!Inner && at != inside(square, at))
                    continue;
#pragma unroll
                for (int lane = 0; lane < Lanes; lane++)
                    map.compute(0, static_cast<Out &>(registers).steps[step].lanes[lane]...,
                                static_cast<In &>(registers).steps[step].lanes[lane]...);
                (store<Out::access>(
                     square.corners[Out::number] +
                         (at * square.x_strides[Out::number] + y * square.y_strides[Out::number]),
                     registers.Out::steps[step]),
                 ...);
            }
        }
    }

    template <class Map> __device__ void run(const Map &map) const
    {
        Square square;
        Offset offsets[count];
        layout.find(blockIdx.x, offsets);
#pragma unroll
        for (int k = 0; k < count; k++) {
            square.corners[k] = start[k] + offsets[k];
            square.x_strides[k] = layout.strides[0][k] / Side;
            square.y_strides[k] = layout.strides[1][k] / Side;
        }
        Index row = layout.extents[0].quotient(blockIdx.x);
        Index batch = Rank > 2 ? layout.extents[1].quotient(row) : 0;
        Index right = Index(width) - (blockIdx.x - row * layout.extents[0].divisor) * Side;
        Index below = Index(height) - (row - batch * layout.extents[1].divisor) * Side;
        square.width = right < Side ? int(right) : Side;
        if constexpr (Skew > 0) {
            // The last square may start past the width, where `right` wraps.
            square.width = Offset(right) < Side ? int(right) : Side;
            square.left = right == Index(width) ? 0 : -Skew;
        }
        square.height = below < Side ? int(below) : Side;

        __shared__ Tiles tiles;
        // A skew's bounds checks make the loop slower than memory. Away from the edges they fold.
        if constexpr (Skew > 0) {
            if (square.width == Side && square.height == Side && square.left < 0) {
                square.width = square.height = Side;
                square.left = -Skew;
                compute<true>(map, tiles, square);
                return;
            }
        }
        compute<false>(map, tiles, square);
    }
};

} // namespace pycudac
