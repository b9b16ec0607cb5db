// A reduction, built in or a user's, in one launch. folding.c chooses the numbers.
//
// The kept axes make rows and the reduced axes make steps. A team of threads shares a row's steps,
// and the blocks along the grid's y share them further: each leaves a partial result, and the last
// to arrive combines those. Who adds what, and in which order, follows from the plan alone, so the
// bits of the result never depend on timing. row_loop.cuh and walker.cuh keep the same order.
//
// An Accumulator starts empty and has
//     void add(value, int64 position);   one element, with its number in C order
//     void settle();                     the end of a batch of a few elements
//     State state();
//     State combine(State, State), which must be commutative and associative
//     Result finish(State, float64 divisor);
#pragma once

#include "access.cuh"
#include "layout.cuh"
#include "arithmetic.cuh"
#include "block.cuh"

namespace pycudac
{

#include "reduce_plans.h"

template <int VectorLanes, bool IsAcross, int RowCount, int StepCount> struct Tiling {
    enum {
        lanes = VectorLanes,
        across = IsAcross,          // neighbours in memory belong to different results
        rows = RowCount,            // of one thread
        steps = StepCount,          // whose loads are in flight together
        width = across ? lanes : 1, // results in a row
        results = rows * width,
    };
};

// Adds `Steps` steps to each of a thread's rows. Every load comes before the first use.
template <class Tile, int Lanes, int Steps, class Value, class... Inputs, class Accumulator,
          class Map, int Count>
__device__ void add_batch(Accumulator *accumulators, const Map &map, const Addresses<Count> *rows,
                          const int64 (*offsets)[Count], int64 lane_stride)
{
    [[maybe_unused]] Registers<Inputs...> in;
#pragma unroll
    for (int k = 0; k < Tile::rows * Steps; k++)
        (load < Lanes == 1
             ? ACCESS_BROADCAST
             : Inputs::access >
                   (in.Inputs::steps[k],
                    rows[k / Steps].of[Inputs::number] + offsets[k % Steps][Inputs::number], 0),
         ...);
#pragma unroll
    for (int item = 0; item < Tile::rows * Steps * Lanes; item++) {
        const int k = item / Lanes;
        const int lane = item % Lanes;
        const int64 position =
            offsets[k % Steps][Count - 1] + (Tile::across ? 0 : lane * lane_stride);
        Value value;
        map.compute(position, value, static_cast<Inputs &>(in).steps[k].lanes[lane]...);
        accumulators[k / Steps * Tile::width + lane % Tile::width].add(value, position);
    }
#pragma unroll
    for (int k = 0; k < Tile::results; k++)
        accumulators[k].settle();
}

template <class Accumulator, int Count> struct States {
    typename Accumulator::State of[Count];

    __device__ void absorb(const Accumulator &rule, const States &other)
    {
#pragma unroll
        for (int k = 0; k < Count; k++)
            of[k] = rule.combine(of[k], other.of[k]);
    }
};

// Leaves each team's result with its first member. Members are `spacing` threads apart.
// `exchange` is shared memory with a place for each thread.
template <class Accumulator, class Held>
__device__ void combine_team(const Accumulator &rule, Held &held, Held *exchange, int member,
                             int team, int spacing)
{
#pragma unroll 1
    for (int half = team / 2; half > 0; half /= 2) {
        const int distance = half * spacing;
        Held other = held;
        if (distance < warp_threads) {
            other = from_thread(held, threadIdx.x + distance);
        } else {
            // Each round writes other slots than the one before, so one barrier is enough.
            if (member >= half && member < 2 * half)
                exchange[threadIdx.x] = held;
            __syncthreads();
            if (member < half)
                other = exchange[threadIdx.x + distance];
        }
        if (member < half)
            held.absorb(rule, other);
    }
}

// Whether every other block with this x has published its partial results.
__device__ inline bool arrive_last(uint32 *arrivals)
{
    __shared__ bool last;
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        // atomicInc wraps to zero at the last arrival, ready for the next launch.
        last = atomicInc(arrivals + blockIdx.x, gridDim.y - 1) == gridDim.y - 1;
        __threadfence();
    }
    __syncthreads();
    return last;
}

// The Map computes a Value from the Inputs, which are Operands of access.cuh numbered from 0.
// The last operand is the result in `addresses` and `kept`, and the position in `reduced`.
template <class Tile, class Value, class Result, class... Inputs, class Accumulator, class Map,
          int Count, class Kept, class Reduced>
__device__ void reduce(const Accumulator &empty, const Map &map, const Addresses<Count> &addresses,
                       const Kept &kept, const Reduced &reduced, const ReducePlan &plan)
{
    const int team = 1 << plan.team_bits;
    const int teams = block_threads >> plan.team_bits;
    const int member =
        Tile::across ? threadIdx.x >> (block_bits - plan.team_bits) : threadIdx.x & (team - 1);
    const int seat = Tile::across ? threadIdx.x & (teams - 1) : threadIdx.x >> plan.team_bits;
    const int64 first_row = int64(blockIdx.x) * teams * Tile::rows + seat;

    Addresses<Count> rows[Tile::rows];
    int64 offsets[Tile::steps][Count];
#pragma unroll
    for (int row = 0; row < Tile::rows; row++) {
        kept.find(smaller(first_row + row * teams, plan.rows - 1), offsets[0]);
#pragma unroll
        for (int k = 0; k < Count; k++)
            rows[row].of[k] = addresses.of[k] + offsets[0][k];
    }

    Accumulator accumulators[Tile::results];
#pragma unroll
    for (int k = 0; k < Tile::results; k++)
        accumulators[k] = empty;
    const int jump = gridDim.y * team;
    int64 step = first_row < plan.rows ? blockIdx.y * team + member : plan.steps + 1;
    if constexpr (Tile::steps > 1) {
#pragma unroll 1
        for (; step + (Tile::steps - 1) * jump < plan.steps; step += Tile::steps * jump) {
#pragma unroll
            for (int k = 0; k < Tile::steps; k++)
                reduced.find(step + k * jump, offsets[k]);
            add_batch<Tile, Tile::lanes, Tile::steps, Value, Inputs...>(accumulators, map, rows,
                                                                        offsets, plan.lane_stride);
        }
    }
#pragma unroll 1
    for (; step < plan.steps; step += jump) {
        reduced.find(step, offsets[0]);
        add_batch<Tile, Tile::lanes, 1, Value, Inputs...>(accumulators, map, rows, offsets,
                                                          plan.lane_stride);
    }
    if constexpr (Tile::lanes > 1 && !Tile::across && Tile::rows == 1) {
        // Only a row of one axis has a tail. It falls to the thread whose next step it would be.
#pragma unroll 1
        for (int lane = 0; step == plan.steps && lane < plan.tail; lane++) {
#pragma unroll
            for (int k = 0; k < Count; k++)
                offsets[0][k] = (step * Tile::lanes + lane) * (reduced.strides[0][k] / Tile::lanes);
            add_batch<Tile, 1, 1, Value, Inputs...>(accumulators, map, rows, offsets, 0);
        }
    }

    using Held = States<Accumulator, Tile::results>;
    __shared__ Held exchange[block_threads];
    Held held;
#pragma unroll
    for (int k = 0; k < Tile::results; k++)
        held.of[k] = accumulators[k].state();

#pragma unroll 1
    for (bool whole = Tile::rows > 1 || gridDim.y == 1;; whole = true) {
        combine_team(empty, held, exchange, member, team, Tile::across ? teams : 1);
        if (whole)
            break;
        Held *partials =
            reinterpret_cast<Held *>(plan.partials) + blockIdx.x * gridDim.y * teams + seat;
        if (member == 0)
            partials[blockIdx.y * teams] = held;
        if (!arrive_last(reinterpret_cast<uint32 *>(plan.arrivals)))
            return;
#pragma unroll
        for (int k = 0; k < Tile::results; k++)
            held.of[k] = empty.state();
#pragma unroll 1
        for (int block = member; block < int(gridDim.y); block += team)
            held.absorb(empty, partials[block * teams]);
    }

#pragma unroll
    for (int k = 0; k < Tile::results; k++) {
        const int row = k / Tile::width;
        char *result = rows[row].of[Count - 1] + k % Tile::width * plan.lane_stride;
        if (member == 0 && first_row + row * teams < plan.rows)
            *reinterpret_cast<Result *>(result) =
                with_plain_nan(cast<Result>(empty.finish(held.of[k], plan.divisor)));
    }
}

} // namespace pycudac
