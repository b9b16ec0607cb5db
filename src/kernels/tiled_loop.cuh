// The loop for inputs that lie across the outputs, as in `a + b.T`. The outputs run along x (axis
// 0) and the staged inputs along y (axis 1). A block reads a square of each staged input into
// shared memory along y and takes it out along x, so that all of global memory is reached in runs.
#pragma once

#include "access.cuh"

namespace pycudac
{

// Row x holds its vectors in an order that depends on x, which spreads a column over the banks.
template <int Operand, class T, int Lanes, int Side>
__device__ Vector<T, Lanes> &tile_vector(int x, int y)
{
    __shared__ Words<sizeof(T) * Lanes> tile[Side][Side / Lanes];
    return reinterpret_cast<Vector<T, Lanes> &>(tile[x][(y / Lanes) ^ (x / Lanes)]);
}

// The layout counts tiles along axes 0 and 1. The width and the height are multiples of Lanes.
template <class Map, int Lanes, int Unroll, int Threads, uint64 Accesses, class Index, int Rank,
          int Side>
struct TiledLoop {
    static constexpr int outputs = Map::Outputs::count;
    static constexpr int count = operand_count<Map>;
    static constexpr int row_threads = Side / Lanes;
    static constexpr int rows_per_pass = Threads / row_threads;
    static constexpr int passes = Side / rows_per_pass;
    using Offset = typename Layout<Index, Rank, count>::Offset;

    int64 width;
    int64 height;
    Addresses<count> start;
    Layout<Index, Rank, count> layout;

    struct Tile {
        Offset offsets[count];
        int width;
        int height;
    };

    __device__ Tile find_tile() const
    {
        Tile tile;
        layout.find(blockIdx.x, tile.offsets);
        Index row = layout.extents[0].quotient(blockIdx.x);
        Index x = blockIdx.x - row * layout.extents[0].divisor;
        Index y = row - layout.extents[1].quotient(row) * layout.extents[1].divisor;
        tile.width = int(min(Index(width) - x * Side, Index(Side)));
        tile.height = int(min(Index(height) - y * Side, Index(Side)));
        return tile;
    }

    __device__ Offset stride(int axis, int operand) const
    {
        return layout.strides[axis][operand] / Side;
    }

    __device__ char *address(const Tile &tile, int operand, int x, int y) const
    {
        return start.of[operand] +
               (tile.offsets[operand] + x * stride(0, operand) + y * stride(1, operand));
    }

    template <int K, class T> __device__ void stage(const Tile &tile, Vector<T, Lanes>) const
    {
        int y = threadIdx.x % row_threads * Lanes;
        int first = threadIdx.x / row_threads;
        Vector<T, Lanes> vectors[passes];
#pragma unroll
        for (int pass = 0; pass < passes; pass++) {
            int x = first + pass * rows_per_pass;
            if (x < tile.width && y < tile.height)
                load_vector(vectors[pass], address(tile, K, x, y));
            else
                vectors[pass] = {};
        }
#pragma unroll
        for (int pass = 0; pass < passes; pass++)
            store_vector(&tile_vector<K, T, Lanes, Side>(first + pass * rows_per_pass, y),
                         vectors[pass]);
    }

    template <int K, class T>
    __device__ void read(const Tile &tile, Vector<T, Lanes> &vector, int x, int y) const
    {
        if constexpr (access_of<Accesses, K> == ACCESS_STAGED) {
            // The lanes' rows share one order, so the element is at the same place in each.
            const T *column = &tile_vector<K, T, Lanes, Side>(x, y).lanes[0] + y % Lanes;
            gather(vector, reinterpret_cast<const char *>(column), int(Side * sizeof(T)));
        } else {
            load<access_of<Accesses, K>>(vector, address(tile, K, x, y), stride(0, K));
        }
    }

    __device__ void run(const Map &map) const
    {
        Tile tile = find_tile();
        Bundle<Lanes, typename Map::Inputs> in[Unroll] = {};
        for_each(in[0], [&](auto input, auto &vector) {
            constexpr int k = outputs + decltype(input)::value;
            if constexpr (access_of<Accesses, k> == ACCESS_STAGED)
                stage<k>(tile, vector);
        });
        __syncthreads();

        int x = threadIdx.x % row_threads * Lanes;
        if (x >= tile.width)
            return;
#pragma unroll 1
        for (int first = threadIdx.x / row_threads; first < tile.height;
             first += Unroll * rows_per_pass) {
#pragma unroll
            for (int step = 0; step < Unroll; step++) {
                int y = first + step * rows_per_pass;
                if (y < tile.height)
                    for_each(in[step], [&](auto input, auto &vector) {
                        read<outputs + decltype(input)::value>(tile, vector, x, y);
                    });
            }
#pragma unroll
            for (int step = 0; step < Unroll; step++) {
                int y = first + step * rows_per_pass;
                if (y >= tile.height)
                    continue;
                auto out = evaluate(map, in[step]);
                for_each(out, [&](auto output, auto &vector) {
                    constexpr int k = decltype(output)::value;
                    store<access_of<Accesses, k>>(address(tile, k, x, y), vector);
                });
            }
        }
    }
};

} // namespace pycudac
