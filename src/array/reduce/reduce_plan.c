#include "array/reduce/reduce_plan.h"

#include "array/engine/block.h"

enum {
    MAX_LANES_ACROSS = 4, /* each lane has an accumulator of its own */
    SHORT_ROW_STEPS = 32,
    SHORT_ROWS_PER_THREAD = 4,
    BLOCKS_PER_MULTIPROCESSOR = 4, /* as in the kernel's __launch_bounds__ */
    BATCHES_PER_BLOCK = 2,         /* fewer do not pay for a partial result */
};

static bool is_aligned(const Axes *axes, int operand, int first_axis, int64_t size)
{
    int64_t bits = 0;
    for (int axis = first_axis; axis < axes->rank; axis++)
        bits |= axes->extents[axis] > 1 ? axes->strides[axis][operand] : 0;
    return (bits & (size - 1)) == 0;
}

/* Whether every input is either constant along the first of `inner` or loads as aligned vectors. */
static bool can_vectorise(const Axes *inner, const Axes *outer, const CUdeviceptr *addresses,
                          const Py_ssize_t *item_sizes, int lanes)
{
    for (int k = 0; k < inner->operand_count - 1; k++) {
        int64_t stride = inner->strides[0][k];
        int64_t size = lanes * item_sizes[k];
        if (stride != 0 && (stride != item_sizes[k] || (addresses[k] & (size - 1)) ||
                            !is_aligned(inner, k, 1, size) || !is_aligned(outer, k, 0, size)))
            return false;
    }
    return true;
}

static bool runs_across(const Axes *kept, const Axes *reduced, int lead)
{
    if (kept->extents[0] == 1)
        return false;
    return reduced->extents[0] == 1 ||
           llabs(kept->strides[0][lead]) < llabs(reduced->strides[0][lead]);
}

void reduce_tile(Axes *kept, Axes *reduced, const Py_ssize_t *item_sizes, int lead, Tiling *tiling,
                 ReducePlan *plan)
{
    int input_count = kept->operand_count - 1;
    bool across = runs_across(kept, reduced, lead);
    Axes *inner = across ? kept : reduced;
    Axes *outer = across ? reduced : kept;

    int lanes = across ? MAX_LANES_ACROSS : VECTOR_BYTES;
    for (int k = 0; k < input_count; k++) {
        while (lanes > 1 && lanes * item_sizes[k] > VECTOR_BYTES)
            lanes /= 2;
    }
    int64_t extent = inner->extents[0];
    bool allows_tail = !across && reduced->rank == 1 && extent >= lanes;
    while (lanes > 1 && !((allows_tail || (extent & (lanes - 1)) == 0) &&
                          can_vectorise(inner, outer, reduced->addresses, item_sizes, lanes)))
        lanes /= 2;

    *tiling = (Tiling){.lanes = lanes, .across = across, .rows = 1};
    plan->tail = (int)(extent & (lanes - 1));
    plan->lane_stride = inner->strides[0][input_count];
    inner->extents[0] = extent / lanes;
    for (int k = 0; k <= input_count; k++) {
        if (lanes > 1 && k < input_count && inner->strides[0][k] == 0)
            tiling->repeated |= 1u << k;
        inner->strides[0][k] *= lanes;
    }
    plan->rows = axes_size(kept);
    plan->steps = axes_size(reduced);

    /* Enough loads in flight to fill the memory system, and few enough to compile quickly. */
    int loads = lanes * item_sizes[lead] < VECTOR_BYTES && lanes <= 2 ? 8 : 4;
    loads = lanes == VECTOR_BYTES ? 2 : loads;
    tiling->steps = Py_MAX(loads / Py_MAX(input_count, 1), 1);
    if (!across && plan->steps < SHORT_ROW_STEPS && plan->rows > BLOCK_THREADS && !plan->tail &&
        input_count <= 2) {
        tiling->rows = SHORT_ROWS_PER_THREAD;
        tiling->steps = 1;
    }
}

/* A team of neighbouring threads reads each row. */
static int team_along(const Tiling *tiling, const ReducePlan *plan, int64_t blocks)
{
    int bits = 0;
    if (tiling->rows > 1) {
        int64_t steps_each = tiling->lanes == 1 ? 4 : 1;
        while (bits < 3 && steps_each << (bits + 1) <= plan->steps)
            bits++;
        return bits;
    }
    /* A warp needs no barrier, so a team grows beyond one only while each member keeps a few
     * batches, or to give the GPU enough blocks. */
    while (bits < WARP_BITS && (int64_t)tiling->steps << bits < plan->steps)
        bits++;
    while (bits < BLOCK_BITS && (int64_t)1 << bits < plan->steps &&
           (plan->steps >> (bits + 1) >= (int64_t)BATCHES_PER_BLOCK * tiling->steps ||
            plan->rows >> (BLOCK_BITS - bits) < blocks))
        bits++;
    return bits;
}

/* Neighbouring threads take neighbouring rows, and the rest of the block shares their steps. */
static int team_across(const Tiling *tiling, const ReducePlan *plan, int64_t blocks)
{
    int bits = 0;
    while (bits < BLOCK_BITS && BLOCK_THREADS >> (bits + 1) >= plan->rows)
        bits++;
    while (bits < WARP_BITS && (int64_t)tiling->steps << bits < plan->steps) {
        int64_t tiles = plan->rows >> (BLOCK_BITS - bits);
        /* Past a warp's width, narrow the tile only to leave the last block less to add up. */
        if (tiles >= (bits < BLOCK_BITS - WARP_BITS ? 4 * blocks : blocks >> (bits + 1)))
            break;
        bits++;
    }
    return bits;
}

int reduce_divide(Work *work, const Tiling *tiling, size_t state_size, ReducePlan *plan,
                  LaunchShape *shape, Allocation **scratch)
{
    *scratch = NULL;
    int64_t blocks = Py_MIN(work->context->limits.multiprocessors * BLOCKS_PER_MULTIPROCESSOR,
                            WORK_COUNTER_BYTES / (int)sizeof(uint32_t));
    plan->team_bits =
        tiling->across ? team_across(tiling, plan, blocks) : team_along(tiling, plan, blocks);
    int64_t teams = BLOCK_THREADS >> plan->team_bits;
    int64_t tiles = divide_up(plan->rows, teams * tiling->rows);
    if (shape_of_blocks(tiles, shape) < 0)
        return -1;

    /* All blocks run at once, so none is left for a second wave. Each gets whole batches, since
     * the steps that are left over wait for memory one by one. */
    int64_t batches = (plan->steps >> plan->team_bits) / tiling->steps;
    if (tiles > blocks / 2 || batches < (int64_t)2 * BATCHES_PER_BLOCK || tiling->rows > 1)
        return 0;
    int64_t sharers = batches / Py_MAX(divide_up(batches, blocks / tiles), BATCHES_PER_BLOCK);
    sharers = Py_MAX(sharers, 2);
    shape->grid[1] = (unsigned)sharers;
    int64_t states = tiles * sharers * teams * (tiling->across ? tiling->lanes : 1);
    *scratch = allocation_from_pool(work, (size_t)states * state_size);
    if (!*scratch || work_counters(work, &plan->arrivals) < 0) {
        Py_CLEAR(*scratch);
        return -1;
    }
    plan->partials = (*scratch)->address;
    return 0;
}
