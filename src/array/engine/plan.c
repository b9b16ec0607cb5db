/* A thread handles a few vectors of `lanes` elements. The widest operand's vector is 16 bytes, so
 * that every operand's accesses are contiguous across a warp. Outputs are always stored as whole
 * vectors, because partial stores each travel to L2; where they cannot be, the lanes shrink. An
 * input that does not fit is read in smaller pieces, which L1 absorbs. */
#include "array/engine/plan.h"

#include "base/builtins.h"
#include "array/engine/generate.h"

enum {
    BYTES_IN_FLIGHT = 32, /* of loads for each thread, to cover the memory's latency */
    MAX_UNROLL = 4,
    /* A long expression is not bound by memory, so copies of it only cost compile time. */
    MAX_UNROLLED_NODES = 256,
    MAX_VECTOR_NODES = 1024,
    MAX_GATHERED_LANES = 4, /* more spreads a warp's accesses over too many cache lines */
    MIN_TILED_EXTENT = 16,
    ROW_PIECE = 128,
    MAX_TILE_BYTES = 48 * 1024,
    SECTOR_BYTES = 32,
    MIN_SKEWED_WIDTH = 512, /* a skew can add a tile to each row of tiles */
};

typedef struct {
    Axes *axes;
    const Expression *expression;
    int outputs;
    int count;
    uint8_t sizes[MAX_ARRAYS];
} Operands;

/* `part` is a power of two. */
static int64_t count_parts(int64_t count, int part)
{
    return (count + part - 1) >> trailing_zeros(part);
}

static Access access_of(const Loop *loop, int operand)
{
    return loop->accesses >> 2 * operand & 3;
}

static void set_access(Loop *loop, int operand, Access access)
{
    loop->accesses |= (uint64_t)access << 2 * operand;
}

/* An input that has one value along a whole row. */
static bool is_repeated(const Operands *operands, int k)
{
    return k >= operands->outputs && operands->axes->strides[0][k] == 0;
}

static int widest_size(const Operands *operands)
{
    int widest = 1;
    for (int k = 0; k < operands->count; k++)
        if (operands->sizes[k] > widest && !is_repeated(operands, k))
            widest = operands->sizes[k];
    return widest;
}

static int most_lanes(const Operands *operands)
{
    int lanes = VECTOR_BYTES >> trailing_zeros(widest_size(operands));
    while (lanes > 1 && lanes * operands->expression->node_count > MAX_VECTOR_NODES)
        lanes /= 2;
    return lanes;
}

static int choose_unroll(const Operands *operands, int lanes)
{
    int loaded = 0;
    for (int k = operands->outputs; k < operands->count; k++)
        if (!is_repeated(operands, k))
            loaded += lanes * operands->sizes[k];
    int nodes = lanes * operands->expression->node_count;
    int unroll = 1;
    while (unroll < MAX_UNROLL && unroll * loaded < BYTES_IN_FLIGHT &&
           2 * unroll * nodes <= MAX_UNROLLED_NODES)
        unroll *= 2;
    return unroll;
}

/* The flat loop */

static bool is_flat(const Operands *operands)
{
    if (operands->axes->rank > 1)
        return false;
    for (int k = 0; k < operands->count; k++)
        if (operands->axes->strides[0][k] != operands->sizes[k] && !is_repeated(operands, k))
            return false;
    return true;
}

static bool is_aligned_after(const Operands *operands, int k, int64_t head, int lanes)
{
    int64_t size = operands->sizes[k];
    return ((operands->axes->addresses[k] + head * size) & (lanes * size - 1)) == 0;
}

/* How many elements come before the outputs' first whole vector; -1 if they disagree. */
static int64_t find_head(const Operands *operands, int lanes)
{
    CUdeviceptr address = operands->axes->addresses[0];
    int64_t head = (int64_t)(-address >> trailing_zeros(operands->sizes[0])) & (lanes - 1);
    for (int k = 0; k < operands->outputs; k++)
        if (!is_aligned_after(operands, k, head, lanes))
            return -1;
    return head;
}

/* Parts the elements into a head, whole vectors and a tail. */
static void pack_flat(Plan *plan, const Axes *axes, int64_t head, int margin)
{
    const Loop *loop = &plan->loop;
    int64_t size = axes->extents[0];
    head = Py_MIN(head + margin, size);
    int64_t vectors = Py_MAX(size - head - margin, 0) >> trailing_zeros(loop->lanes);
    int32_t edges[2] = {(int32_t)head, (int32_t)(size - head - vectors * loop->lanes)};
    plan->blocks = Py_MAX(count_parts(vectors, BLOCK_THREADS * loop->unroll), 1);
    plan->argument[0] = vectors;
    memcpy(&plan->argument[1], edges, sizeof edges);
    for (int k = 0; k < axes->operand_count; k++)
        plan->argument[2 + k] = axes->addresses[k] + head * axes->strides[0][k];
    plan->argument_size = (2 + axes->operand_count) * sizeof(uint64_t);
}

void plan_aligned_runs(Plan *plan, const Axes *axes, const Loop *loop)
{
    plan->loop = *loop;
    pack_flat(plan, axes, 0, 0);
}

static void plan_flat(Plan *plan, const Operands *operands)
{
    int lanes = most_lanes(operands);
    int64_t head = find_head(operands, lanes);
    if (head < 0) {
        lanes = 1;
        head = 0;
    }
    Loop loop = {.kind = LOOP_FLAT, .lanes = lanes, .unroll = choose_unroll(operands, lanes)};
    int margin = 0; /* a shifted load reaches into the vector on either side */
    for (int k = 0; k < operands->count; k++) {
        if (is_repeated(operands, k)) {
            set_access(&loop, k, ACCESS_BROADCAST);
        } else if (!is_aligned_after(operands, k, head, lanes)) {
            bool shifts = lanes >= 4 && lanes * operands->sizes[k] == VECTOR_BYTES;
            set_access(&loop, k, shifts ? ACCESS_STAGED : ACCESS_ELEMENTS);
            margin = shifts ? lanes : margin;
        }
    }

    plan->loop = loop;
    pack_flat(plan, operands->axes, head, margin);
}

/* The loops with a layout */

static bool has_vectors(const Operands *operands, int k, int axis, int lanes)
{
    const Axes *axes = operands->axes;
    int size = operands->sizes[k];
    if (lanes == 1)
        return axes_alignment(axes, k, -1) >= size;
    return axes->strides[axis][k] == size && axes_alignment(axes, k, axis) >= lanes * size;
}

/* Whether the outputs have whole vectors along axis 0, and the staged inputs along axis 1. */
static bool lanes_fit(const Operands *operands, const Loop *loop, int lanes)
{
    for (int k = 0; k < operands->count; k++) {
        int axis = access_of(loop, k) == ACCESS_STAGED;
        if ((k < operands->outputs || axis == 1) &&
            (operands->axes->extents[axis] % lanes || !has_vectors(operands, k, axis, lanes)))
            return false;
    }
    return true;
}

static int choose_lanes(const Operands *operands, const Loop *loop)
{
    int lanes = most_lanes(operands);
    while (lanes > 1 && !lanes_fit(operands, loop, lanes))
        lanes /= 2;
    return lanes;
}

static void choose_accesses(const Operands *operands, Loop *loop)
{
    for (int k = 0; k < operands->count; k++)
        if (access_of(loop, k) != ACCESS_STAGED && !has_vectors(operands, k, 0, loop->lanes))
            set_access(loop, k, is_repeated(operands, k) ? ACCESS_BROADCAST : ACCESS_ELEMENTS);
}

/* Makes an axis count groups of elements. */
static void group_axis(Axes *axes, int axis, int group)
{
    axes->extents[axis] = count_parts(axes->extents[axis], group);
    for (int k = 0; k < axes->operand_count; k++)
        axes->strides[axis][k] *= group;
}

/* Adds the addresses and the layout to the counts that the argument starts with. */
static void pack_layout(Plan *plan, const Axes *axes, int counts)
{
    plan->loop.rank = axes->rank;
    plan->loop.wide = axes_are_wide(axes);
    uint64_t *cursor = plan->argument + counts;
    for (int k = 0; k < axes->operand_count; k++)
        *cursor++ = axes->addresses[k];
    plan->argument_size = (cursor - plan->argument) * sizeof *cursor +
                          axes_pack(axes, 0, plan->loop.wide, (PackedLayout *)cursor);
}

/* Whether an operand is one aligned run of memory, in the loop's order. */
static bool is_dense(const Operands *operands, int k, int lanes)
{
    const Axes *axes = operands->axes;
    int64_t stride = operands->sizes[k];
    for (int axis = 0; axis < axes->rank; stride *= axes->extents[axis++])
        if (axes->strides[axis][k] != stride)
            return false;
    return is_aligned_after(operands, k, 0, lanes);
}

/* Single bytes cannot keep the memory busy. Where rows are not whole vectors but the outputs have
 * no gaps, vectors run on from row to row, and the inputs that have gaps are staged. */
static bool choose_ragged(const Operands *operands, Loop *loop)
{
    Loop ragged = {.kind = LOOP_STRIDED, .lanes = MAX_GATHERED_LANES};
    if (loop->lanes > 1 || most_lanes(operands) < VECTOR_BYTES ||
        axes_size(operands->axes) % ragged.lanes)
        return false;
    for (int k = 0; k < operands->count; k++) {
        if (is_dense(operands, k, ragged.lanes))
            continue;
        if (k < operands->outputs)
            return false;
        set_access(&ragged, k, ACCESS_STAGED);
    }
    if (ragged.accesses)
        *loop = ragged;
    return ragged.accesses;
}

static void plan_strided(Plan *plan, const Operands *operands)
{
    Loop loop = {.kind = LOOP_STRIDED};
    loop.lanes = choose_lanes(operands, &loop);
    for (int k = operands->outputs; k < operands->count; k++)
        if (!is_repeated(operands, k) && !has_vectors(operands, k, 0, loop.lanes))
            loop.lanes = Py_MIN(loop.lanes, MAX_GATHERED_LANES);
    int64_t size = axes_size(operands->axes);
    if (!choose_ragged(operands, &loop)) {
        choose_accesses(operands, &loop);
        group_axis(operands->axes, 0, loop.lanes);
    }
    loop.unroll = choose_unroll(operands, loop.lanes);

    int64_t vectors = count_parts(size, loop.lanes);
    plan->loop = loop;
    plan->blocks = count_parts(vectors, BLOCK_THREADS * loop.unroll);
    plan->argument[0] = vectors;
    pack_layout(plan, operands->axes, 1);
}

/* Whether an input's elements are closer together along this axis than along axis 0. */
static bool lies_across(const Operands *operands, int k, int axis)
{
    const Axes *axes = operands->axes;
    int64_t stride = llabs(axes->strides[axis][k]);
    return stride && stride <= 2 * (int64_t)operands->sizes[k] &&
           stride < llabs(axes->strides[0][k]) && has_vectors(operands, k, axis, 1);
}

/* The longest axis that an input lies along, rather than along a long axis 0; or 0. */
static int find_cross_axis(const Operands *operands)
{
    const Axes *axes = operands->axes;
    if (operands->expression->uses_position || axes->extents[0] < MIN_TILED_EXTENT)
        return 0;
    int found = 0;
    for (int k = operands->outputs; k < operands->count; k++)
        for (int axis = 1; axis < axes->rank; axis++)
            if (lies_across(operands, k, axis) &&
                (!found || axes->extents[axis] > axes->extents[found]))
                found = axis;
    return found;
}

/* For an axis 1 that is too short for tiles, as when an image's channels are parted. Whole rows
 * would each read all of the input, so a piece of every row is done before the next piece. */
static void interleave_rows(Axes *axes)
{
    if (axes->extents[0] <= ROW_PIECE)
        return;
    if (axes->extents[0] % ROW_PIECE || axes->rank == MAX_AXES) {
        axes_swap(axes, 0, 1);
        return;
    }
    int pieces = axes->rank++;
    axes->extents[pieces] = axes->extents[0];
    memcpy(axes->strides[pieces], axes->strides[0], axes->operand_count * sizeof(int64_t));
    group_axis(axes, pieces, ROW_PIECE);
    axes->extents[0] = ROW_PIECE;
    axes_swap(axes, 2, pieces);
}

/* The elements in a sector, if the first output's rows start inside sectors; or 0. The gain is
 * measured for four-byte elements only. */
static int choose_skew(const Operands *operands, const Loop *loop, int staged_size)
{
    const Axes *axes = operands->axes;
    int size = 4;
    int skew = SECTOR_BYTES / size;
    bool helps = loop->lanes == 1 && operands->sizes[0] == size && axes->strides[0][0] == size &&
                 axes->extents[0] >= MIN_SKEWED_WIDTH && axes_alignment(axes, 0, 0) < VECTOR_BYTES;
    bool fits = widest_size(operands) == size &&
                staged_size * (loop->side + skew) * loop->side <= MAX_TILE_BYTES;
    return helps && fits ? skew : 0;
}

static void plan_tiled(Plan *plan, const Operands *operands)
{
    Axes *axes = operands->axes;
    int widest = widest_size(operands);
    int side = widest <= 4 ? 64 : 32;

    /* Inputs that find no room in shared memory are read directly. */
    Loop loop = {.kind = LOOP_TILED};
    int staged_size = 0;
    for (int k = operands->outputs; k < operands->count; k++) {
        int total = staged_size + operands->sizes[k];
        if (lies_across(operands, k, 1) && total * side * side <= MAX_TILE_BYTES) {
            set_access(&loop, k, ACCESS_STAGED);
            staged_size = total;
        }
    }
    loop.lanes = choose_lanes(operands, &loop);
    if (loop.lanes == VECTOR_BYTES && 4 * staged_size * side * side <= MAX_TILE_BYTES)
        side *= 2;
    loop.side = side;
    loop.skew = choose_skew(operands, &loop, staged_size);
    loop.unroll = loop.lanes == 1 ? choose_unroll(operands, 1) : 1;
    choose_accesses(operands, &loop);

    plan->loop = loop;
    plan->argument[0] = axes->extents[0];
    plan->argument[1] = axes->extents[1];
    if (loop.skew)
        axes->extents[0] += loop.skew - 1;
    group_axis(axes, 0, side);
    group_axis(axes, 1, side);
    plan->blocks = axes_size(axes);
    pack_layout(plan, axes, 2);
}

static void describe_operands(Operands *operands, Axes *axes, const Expression *expression)
{
    *operands = (Operands){axes, expression, expression->output_count, axes->operand_count, {0}};
    for (int k = 0; k < operands->count; k++) {
        operands->sizes[k] = dtype_size(operand_dtype(expression, k));
        /* A single element can use the kernel of contiguous arrays. */
        if (axes->extents[0] == 1)
            axes->strides[0][k] = operands->sizes[k];
    }
}

bool plan_suits_group(Axes *axes, const Expression *expression)
{
    Operands operands;
    describe_operands(&operands, axes, expression);
    if (!is_flat(&operands)) {
        int cross_axis = find_cross_axis(&operands);
        return cross_axis && axes->extents[cross_axis] >= MIN_TILED_EXTENT;
    }
    for (int k = 0; k < operands.count; k++)
        if (!is_repeated(&operands, k) && axes->addresses[k] % VECTOR_BYTES)
            return false;
    return true;
}

void plan_loop(Plan *plan, Axes *axes, const Expression *expression)
{
    Operands operands;
    describe_operands(&operands, axes, expression);
    if (is_flat(&operands)) {
        plan_flat(plan, &operands);
        return;
    }
    int cross_axis = find_cross_axis(&operands);
    if (cross_axis) {
        axes_swap(axes, 1, cross_axis);
        if (axes->extents[1] >= MIN_TILED_EXTENT) {
            plan_tiled(plan, &operands);
            return;
        }
        interleave_rows(axes);
    }
    plan_strided(plan, &operands);
}

static void write_operands(Text *source, const Loop *loop, const DType *dtypes, int first,
                           int count)
{
    static const char *const accesses[] = {"VECTOR", "BROADCAST", "ELEMENTS", "STAGED"};
    text_append(source, "    Types<");
    for (int k = 0; k < count; k++)
        text_format(source, "%sOperand<%d, %s, ACCESS_%s, %d, %d>", k ? ", " : "", first + k,
                    first ? stored_type(dtypes[k]) : device_type(dtypes[k]),
                    accesses[access_of(loop, first + k)], loop->lanes, loop->unroll);
    text_append(source, ">,\n");
}

void loop_write(Text *source, const Loop *loop, const Expression *expression, const char *name)
{
    static const char *const headers[] = {"flat_loop.cuh", "strided_loop.cuh", "tiled_loop.cuh"};
    static const char *const types[] = {"FlatLoop", "StridedLoop", "TiledLoop"};
    int outputs = expression->output_count;
    text_format(source, "#include \"%s\"\nusing Loop = %s<\n", headers[loop->kind],
                types[loop->kind]);
    write_operands(source, loop, expression->output_dtypes, 0, outputs);
    write_operands(source, loop, expression->input_dtypes, outputs, expression->input_count);
    text_format(source, "    %d, %d, %d", loop->lanes, loop->unroll, BLOCK_THREADS);
    if (loop->kind != LOOP_FLAT)
        text_format(source, ", %s, %d", loop->wide ? "uint64" : "uint32", loop->rank);
    if (loop->kind == LOOP_TILED)
        text_format(source, ", %d, %d", loop->side, loop->skew);
    text_format(source,
                ">;\n"
                "extern \"C\" __global__ void __launch_bounds__(%d) %s(Loop loop, Map map)\n"
                "{\n"
                "    await_earlier_work();\n"
                "    loop.run(map);\n"
                "}\n",
                BLOCK_THREADS, name);
}
