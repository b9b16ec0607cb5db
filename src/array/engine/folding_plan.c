/* Chooses the numbers of a Folding. */
#include "base/builtins.h"
#include "array/engine/folding.h"

enum {
    MAX_LANES_ACROSS = 4, /* each lane has an accumulator of its own */
    MIN_RUN = 8,
    MAX_BRIEF_SHARE = 16,
    MAX_BRIEF_TEAM_BITS = 3,
    MAX_FEW_SQUARES = 512,
    SHORT_ROW_STEPS = 32,
    SHORT_ROW_VECTORS = 8, /* of four elements each */
    SHORT_ROWS_PER_THREAD = 4,
    BLOCKS_PER_MULTIPROCESSOR = 4, /* as in the kernel's __launch_bounds__ */
    BATCHES_PER_BLOCK = 2,         /* fewer do not pay for a partial result */
};

static bool is_aligned(const Axes *axes, int first_axis, int64_t size)
{
    int64_t bits = 0;
    for (int axis = first_axis; axis < axes->rank; axis++)
        bits |= axes->extents[axis] > 1 ? axes->strides[axis][0] : 0;
    return (bits & (size - 1)) == 0;
}

static bool runs_across(const Axes *kept, const Axes *reduced)
{
    if (kept->extents[0] == 1)
        return false;
    return reduced->extents[0] == 1 || llabs(kept->strides[0][0]) < llabs(reduced->strides[0][0]);
}

void folding_split(const Folding *folding, const Axes *axes, const int64_t *positions, Axes *kept,
                   Axes *reduced)
{
    kept->rank = reduced->rank = 0;
    kept->operand_count = reduced->operand_count = 2;
    reduced->addresses[0] = axes->addresses[1];
    reduced->addresses[1] = axes->addresses[0];
    for (int axis = 0; axis < axes->rank; axis++) {
        Axes *set = folding->reduced >> axis & 1 ? reduced : kept;
        set->extents[set->rank] = axes->extents[axis];
        set->strides[set->rank][0] = axes->strides[axis][1];
        set->strides[set->rank++][1] = set == kept ? axes->strides[axis][0] : positions[axis];
    }
    axes_merge(kept);
    axes_merge(reduced);
}

void folding_tile(Folding *folding, const Axes *kept, const Axes *reduced, int item_size)
{
    bool across = runs_across(kept, reduced);
    const Axes *inner = across ? kept : reduced;
    const Axes *outer = across ? reduced : kept;
    int64_t extent = inner->extents[0];
    int64_t stride = inner->strides[0][0];

    int lanes = Py_MIN(across ? MAX_LANES_ACROSS : VECTOR_BYTES, VECTOR_BYTES / item_size);
    bool allows_tail = !across && reduced->rank == 1 && extent >= lanes;
    for (; lanes > 1; lanes /= 2) {
        int64_t size = (int64_t)lanes * item_size;
        bool loads_vectors = stride == item_size && (reduced->addresses[0] & (size - 1)) == 0 &&
                             is_aligned(inner, 1, size) && is_aligned(outer, 0, size);
        if ((allows_tail || (extent & (lanes - 1)) == 0) && (stride == 0 || loads_vectors))
            break;
    }

    ReducePlan *plan = &folding->plan;
    int lane_bits = trailing_zeros(lanes);
    plan->tail = (int)(extent & (lanes - 1));
    plan->lane_stride = inner->strides[0][1];
    plan->rows = axes_size(kept) >> (across ? lane_bits : 0);
    plan->steps = folding->count ? axes_size(reduced) >> (across ? 0 : lane_bits) : 0;

    /* Enough loads in flight to fill the memory system, and few enough to compile quickly. */
    int loads = lanes * item_size < VECTOR_BYTES && lanes <= 2 ? 8 : 4;
    folding->tiling = (Tiling){lanes, across, 1, lanes == VECTOR_BYTES ? 2 : loads};
    int64_t short_steps = lanes == 4 ? SHORT_ROW_VECTORS : SHORT_ROW_STEPS;
    if (!across && plan->steps < short_steps && plan->rows > BLOCK_THREADS && !plan->tail)
        folding->tiling = (Tiling){lanes, across, SHORT_ROWS_PER_THREAD, 1};
    folding->run = extent >> lane_bits;

    Fold *fold = &folding->fold;
    if (finds_position(fold->kind) && folding->count > INT32_MAX)
        fold->form = FOLD_LONG_POSITIONS;
    if ((fold->kind == REDUCE_VAR || fold->kind == REDUCE_STD) &&
        dtype_table[fold->computed].real == DTYPE_FLOAT32 && folding->count <= MAX_FEW_SQUARES)
        fold->form = FOLD_FEW_SQUARES;
}

/* A team of neighbouring threads reads each row. */
static int team_along(const Tiling *tiling, const ReducePlan *plan, int64_t blocks)
{
    int bits = 0;
    if (tiling->rows > 1) {
        int64_t steps_each = tiling->lanes == 1 ? 4 : tiling->lanes == 4 ? 2 : 1;
        while (bits < 3 && steps_each << (bits + 1) <= plan->steps)
            bits++;
        return bits;
    }
    /* A warp needs no barrier, so a team grows beyond one only while each member keeps a few
     * batches, or to give the GPU enough blocks. */
    /* Two vectors fill a sector, and fewer members leave a variance less to combine. */
    int least_bits = tiling->lanes == 4 ? 1 : WARP_BITS;
    while (bits < least_bits && (int64_t)tiling->steps << bits < plan->steps)
        bits++;
    while (bits < BLOCK_BITS && (int64_t)1 << bits < plan->steps &&
           (plan->steps >> (bits + 1) >= (int64_t)BATCHES_PER_BLOCK * tiling->steps ||
            plan->rows >> (BLOCK_BITS - bits) < blocks))
        bits++;
    return bits;
}

/* Neighbouring threads take neighbouring rows, and the rest of the block shares their steps. */
static int team_across(const Tiling *tiling, const ReducePlan *plan, int64_t run, int64_t blocks)
{
    int bits = 0;
    while (bits < BLOCK_BITS && BLOCK_THREADS >> (bits + 1) >= plan->rows)
        bits++;
    /* Where only a few rows are neighbours, as in a sum over the middle of (n, n, 3), a warp finds
     * more of its data together by taking several steps. */
    while (run < MIN_RUN && BLOCK_THREADS >> (bits + 1) >= run &&
           (int64_t)tiling->steps << (bits + 1) <= plan->steps)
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

int folding_divide(Work *work, Folding *folding, size_t state_size, Allocation **scratch)
{
    const Tiling *tiling = &folding->tiling;
    ReducePlan *plan = &folding->plan;
    LaunchShape shape;
    *scratch = NULL;
    int64_t blocks = Py_MIN(work->context->limits.multiprocessors * BLOCKS_PER_MULTIPROCESSOR,
                            WORK_COUNTER_BYTES / (int)sizeof(uint32_t));
    plan->team_bits = tiling->across ? team_across(tiling, plan, folding->run, blocks)
                                     : team_along(tiling, plan, blocks);
    int64_t teams = BLOCK_THREADS >> plan->team_bits;
    int64_t tiles = (plan->rows + teams - 1) >> (BLOCK_BITS - plan->team_bits);
    if (shape_of_blocks(tiles, &shape) < 0)
        return -1;
    if (tiling->rows > 1)
        tiles = divide_up(tiles, tiling->rows);
    folding->grid[0] = (unsigned)tiles;
    folding->grid[1] = 1;
    Fold *fold = &folding->fold;
    if (fold->kind == REDUCE_SUM && fold->computed == DTYPE_FLOAT32 && plan->rows > BLOCK_THREADS &&
        plan->team_bits <= (folding->tiling.across ? MAX_BRIEF_TEAM_BITS : WARP_BITS) &&
        folding->count <= MAX_BRIEF_SHARE << plan->team_bits)
        fold->form = FOLD_BRIEF_SUM;

    /* All blocks run at once, so none is left for a second wave. Each gets whole batches, since
     * the steps that are left over wait for memory one by one. */
    int64_t batches = (plan->steps >> plan->team_bits) / tiling->steps;
    if (tiles > blocks / 2 || batches < (int64_t)2 * BATCHES_PER_BLOCK || tiling->rows > 1)
        return 0;
    int64_t sharers = batches / Py_MAX(divide_up(batches, blocks / tiles), BATCHES_PER_BLOCK);
    /* With blocks to spare each takes one batch, which fused kernels gain by. Beyond half the
     * blocks, combining their results costs more than that. */
    if (!tiling->across && batches <= blocks / 2 / tiles)
        sharers = batches;
    sharers = Py_MAX(sharers, 2);
    folding->grid[1] = (unsigned)sharers;
    int64_t states = tiles * sharers * teams * (tiling->across ? tiling->lanes : 1);
    folding->scratch_size = (size_t)states * state_size;
    *scratch = allocation_from_pool(work, folding->scratch_size);
    if (!*scratch || work_counters(work, &plan->arrivals) < 0) {
        Py_CLEAR(*scratch);
        return -1;
    }
    plan->partials = (*scratch)->address;
    return 0;
}
