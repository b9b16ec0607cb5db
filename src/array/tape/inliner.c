/* Where a step reads what an earlier one wrote, the earlier one's expression takes the place of the
 * load. The read may be through any view, so the indices at which it meets the written elements are
 * carried over to the earlier step's own inputs. */
#include "array/tape/inliner.h"

#include "array/tape/cutter.h"

enum {
    MAX_VALUES = 256
};

/* A view over the kernel's axes, and unset beyond them. Along each, index i stands for (i + shift)
 * modulo the extent. */
typedef struct {
    CUdeviceptr address;
    int64_t strides[STEP_AXES];
    int64_t shifts[STEP_AXES];
} Reach;

/* A step's indices as a function of the kernel's, over the step's axes merged. */
typedef struct {
    bool is_identity;
    int rank;
    int axes[STEP_AXES]; /* the step's innermost of each */
    int64_t extents[STEP_AXES];
    int64_t origin[STEP_AXES];
    int64_t moves[STEP_AXES][STEP_AXES]; /* for each of the kernel's axes */
} Mapping;

typedef struct {
    int step; /* NO_STEP for a load */
    int node;
    Reach reach;
} Value;

typedef struct {
    Part *part;
    int rank;
    const int64_t *extents;
    int culprit;
    int value_count;
    Value values[MAX_VALUES];
} Inliner;

static bool has_strides(const Inliner *inliner, const Reach *reach, const View *view)
{
    for (int axis = 0; axis < inliner->rank; axis++)
        if (reach->strides[axis] != view->strides[axis])
            return false;
    return reach->address == view->address;
}

static bool reach_alike(const Inliner *inliner, const Reach *one, const Reach *other)
{
    bool alike = one->address == other->address;
    for (int axis = 0; alike && axis < inliner->rank; axis++)
        alike =
            one->strides[axis] == other->strides[axis] && one->shifts[axis] == other->shifts[axis];
    return alike;
}

static int find_value(const Inliner *inliner, int step, DType dtype, const Reach *reach)
{
    for (int k = inliner->value_count - 1; k >= 0; k--) {
        const Value *value = &inliner->values[k];
        if (value->step == step && reach_alike(inliner, &value->reach, reach) &&
            expression_dtype(&inliner->part->fusion.expression, value->node) == dtype)
            return value->node;
    }
    return -1;
}

static int keep_value(Inliner *inliner, int step, const Reach *reach, int node)
{
    if (node < 0 || inliner->value_count == MAX_VALUES)
        return -1;
    inliner->values[inliner->value_count++] = (Value){step, node, *reach};
    return node;
}

/* The indices of the item that lies so many bytes into the step's output. */
static bool find_indices(const Step *step, const Mapping *mapping, int64_t offset, int64_t *indices)
{
    for (int axis = mapping->rank - 1; axis >= 0 && offset >= 0; axis--) {
        int64_t stride = step->views[0].strides[mapping->axes[axis]];
        indices[axis] = offset / stride;
        offset %= stride;
    }
    return offset == 0;
}

static void merge_axes(const Step *step, Mapping *mapping)
{
    mapping->rank = 0;
    for (int axis = 0; axis < step->rank; axis++) {
        int last = mapping->rank - 1;
        if (last >= 0 &&
            step_axis_continues(step, mapping->axes[last], mapping->extents[last], axis)) {
            mapping->extents[last] *= step->extents[axis];
        } else {
            mapping->axes[mapping->rank] = axis;
            mapping->extents[mapping->rank++] = step->extents[axis];
        }
    }
}

/* False unless the reach stays inside the step's output, and never runs from one row to the next.
 */
static bool find_mapping(const Inliner *inliner, const Step *step, const Reach *reach,
                         Mapping *mapping)
{
    mapping->is_identity = have_extents(step, inliner->rank, inliner->extents) &&
                           has_strides(inliner, reach, &step->views[0]);
    if (mapping->is_identity)
        return true;
    merge_axes(step, mapping);
    int64_t offset = (int64_t)(reach->address - step->views[0].address);
    if (!find_indices(step, mapping, offset, mapping->origin))
        return false;
    for (int own = 0; own < inliner->rank; own++)
        if (!find_indices(step, mapping, offset + reach->strides[own], mapping->moves[own]))
            return false;
    for (int axis = 0; axis < mapping->rank; axis++) {
        int64_t lowest = mapping->origin[axis];
        int64_t highest = lowest;
        for (int own = 0; own < inliner->rank; own++) {
            int64_t move = mapping->moves[own][axis] -= mapping->origin[axis];
            *(move < 0 ? &lowest : &highest) += move * (inliner->extents[own] - 1);
        }
        if (lowest < 0 || highest >= mapping->extents[axis])
            return false;
    }
    return true;
}

/* The kernel's axis that is this axis of a step and nothing else, or -1. */
static int find_same_axis(const Inliner *inliner, const Mapping *mapping, int step_axis)
{
    if (mapping->is_identity)
        return step_axis;
    int axis = 0;
    while (mapping->axes[axis] != step_axis)
        axis++;
    for (int own = 0; own < inliner->rank; own++) {
        bool same = inliner->extents[own] == mapping->extents[axis];
        for (int other = 0; other < mapping->rank; other++)
            same &= mapping->moves[own][other] == (other == axis);
        if (same)
            return own;
    }
    return -1;
}

/* The reach of a step's input, given that of its output. */
static bool follow(const Inliner *inliner, const Step *step, int view, const Mapping *mapping,
                   const Reach *output, Reach *input)
{
    const int64_t *strides = step->views[view].strides;
    input->address = step->views[view].address;
    for (int own = 0; own < inliner->rank; own++)
        input->strides[own] = mapping->is_identity ? strides[own] : 0;
    for (int axis = 0; !mapping->is_identity && axis < mapping->rank; axis++) {
        int64_t stride = strides[mapping->axes[axis]];
        input->address += mapping->origin[axis] * stride;
        for (int own = 0; own < inliner->rank; own++)
            input->strides[own] += mapping->moves[own][axis] * stride;
    }
    for (int own = 0; own < inliner->rank; own++)
        input->shifts[own] = input->strides[own] ? output->shifts[own] : 0;
    for (int axis = 0; step->kind == TASK_ROLL && axis < step->rank; axis++) {
        if (!step->along[axis] || !strides[axis])
            continue;
        int own = find_same_axis(inliner, mapping, axis);
        if (own < 0)
            return false;
        input->shifts[own] = (input->shifts[own] + step->along[axis]) % inliner->extents[own];
    }
    return true;
}

static int compute(Inliner *inliner, int index, const Reach *reach);

static int read_input(Inliner *inliner, int index, int view, Reach *reach)
{
    Fusion *fusion = &inliner->part->fusion;
    const Step *step = step_at(index);
    DType dtype = view_dtype(step, view);
    int source = facts[index].sources[view];
    if (source == NO_STEP) {
        /* Two allocations of one address cannot both hold a value from before the group. */
        reach->address += step->views[view].slot->displacement;
        int node = find_value(inliner, NO_STEP, dtype, reach);
        if (node >= 0)
            return node;
        node = fusion_load(fusion, dtype, reach->address, reach->strides, reach->shifts);
        return keep_value(inliner, NO_STEP, reach, node);
    }
    DType written = view_dtype(step_at(source), 0);
    int node = dtype_size(written) == dtype_size(dtype) ? compute(inliner, source, reach) : -1;
    if (node < 0 && inliner->culprit == NO_STEP)
        inliner->culprit = index;
    if (node < 0 || written == dtype)
        return node;
    return expression_add(&fusion->expression, (Node){NODE_BITS, dtype, {node}});
}

/* A reduction's result is known only in its own row. */
static bool is_own_row(const Inliner *inliner, const Step *step, const Reach *reach)
{
    for (int axis = 0; axis < inliner->rank; axis++)
        if (reach->shifts[axis])
            return false;
    return inliner->part->fusion.folding && have_extents(step, inliner->rank, inliner->extents) &&
           has_strides(inliner, reach, &step->views[0]);
}

/* The node of a step's value, at the items of its output that a reach names. */
static int compute(Inliner *inliner, int index, const Reach *reach)
{
    const Step *step = step_at(index);
    Fusion *fusion = &inliner->part->fusion;
    int node = find_value(inliner, index, view_dtype(step, 0), reach);
    if (node >= 0)
        return node;
    bool reduces = step->kind == TASK_REDUCE;
    Mapping mapping;
    mapping.is_identity = true;
    if (!(reduces ? is_own_row(inliner, step, reach)
                  : find_mapping(inliner, step, reach, &mapping)))
        return -1;

    int inputs[STEP_OPERANDS] = {0};
    for (int view = 1; view < step->view_count; view++) {
        Reach input;
        if (!follow(inliner, step, view, &mapping, reach, &input) ||
            (inputs[view - 1] = read_input(inliner, index, view, &input)) < 0)
            return -1;
    }
    node = expression_splice(&fusion->expression, step->expression, step->scalars, inputs);
    if (reduces &&
        (node = fusion_reduce(fusion, node, &step->folding, facts[index].level - 1)) >= 0)
        inliner->part->reduced[fusion->feed_count - 1] = index;
    return keep_value(inliner, index, reach, node);
}

static bool add_store(Inliner *inliner, int store)
{
    Part *part = inliner->part;
    int index = part->stored[store];
    const Step *step = step_at(index);
    bool spread = part->fusion.folding && has_row_shape(step, part->model);
    bool per_row = spread || step->kind == TASK_REDUCE;
    Reach reach = {.address = step->views[0].address};
    for (int axis = 0, own = 0; axis < inliner->rank; axis++)
        if (!spread || !(part->model->folding.reduced >> axis & 1))
            reach.strides[axis] = step->views[0].strides[own++];
    int node = compute(inliner, index, &reach);
    part->fusion.stores[store] = (Store){node, per_row};
    fusion_place(&part->fusion, store, reach.address, reach.strides);
    if (!per_row)
        part->fusion.passes = Py_MAX(part->fusion.passes, facts[index].level + 1);
    if (node < 0 && inliner->culprit == NO_STEP)
        inliner->culprit = index;
    return node >= 0;
}

bool inline_part(Part *part, int *culprit)
{
    static Inliner inliner;
    const Step *model = part->model;
    inliner.part = part;
    inliner.rank = model->rank;
    inliner.extents = model->extents;
    inliner.culprit = NO_STEP;
    inliner.value_count = 0;
    fusion_init(&part->fusion, model->rank, model->extents, part->store_count,
                model->kind == TASK_REDUCE ? &model->folding : NULL);
    for (int store = 0; store < part->store_count; store++) {
        if (!add_store(&inliner, store)) {
            *culprit = inliner.culprit;
            return false;
        }
    }
    return fusion_close(&part->fusion) && fusion_surely_fits(&part->fusion);
}
