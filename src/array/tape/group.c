#include "array/tape/group.h"

#include "array/tape/cutter.h"
#include "array/tape/inliner.h"

enum {
    MAX_POSTPONED_WEIGHT = 4
};

static Part parts[MAX_GROUP_KERNELS];

static bool is_written_in(const Group *group, const Slot *slot, int except)
{
    for (int index = group->start; index < group->cut; index++)
        if (index != except && step_at(index)->views[0].slot == slot)
            return true;
    return false;
}

/* Whether a temporary can be made later as well as now, and from hardly more than it holds, as the
 * difference of two broadcast arrays can. */
static bool can_postpone(const Group *group, int index)
{
    const Step *step = step_at(index);
    const Fact *fact = &facts[index];
    if (fact->unread || fact->needed_until == FOR_GOOD || !fact->whole || step->walk.words ||
        step->expression->weight > MAX_POSTPONED_WEIGHT ||
        group->postponed_count == MAX_POSTPONED || step->views[0].slot->displacement ||
        is_written_in(group, step->views[0].slot, index))
        return false;
    int64_t bytes = 0;
    for (int k = 1; k < step->view_count; k++) {
        const Slot *slot = step->views[k].slot;
        if (!slot_lasts(slot, group->cut) || is_written_in(group, slot, NO_STEP))
            return false;
        bytes += view_bytes(step, k);
    }
    return bytes <= fact->bytes + fact->bytes / 8;
}

static Part *add_part(Group *group, const Step *model)
{
    if (group->part_count == MAX_GROUP_KERNELS)
        return NULL;
    Part *part = &parts[group->part_count];
    part->model = model;
    part->store_count = 0;
    /* Larger parts go first: a small value is often updated after it has been broadcast. */
    int place = group->part_count++;
    for (; place > 0 && group->parts[place - 1]->model->size < model->size; place--)
        group->parts[place] = group->parts[place - 1];
    return group->parts[place] = part;
}

static bool add_store(Group *group, int index, const Step *reduction)
{
    const Step *model = facts[index].level ? reduction : step_at(index);
    Part *part = NULL;
    for (int k = 0; !part && k < group->part_count; k++)
        if (have_extents(group->parts[k]->model, model->rank, model->extents))
            part = group->parts[k];
    if ((!part && !(part = add_part(group, model))) || part->store_count == MAX_ARRAYS / 2)
        return false;
    if (facts[index].level)
        part->model = reduction;
    part->stored[part->store_count++] = index;
    return true;
}

bool group_build(Group *group, int start, int cut)
{
    *group = (Group){.start = start, .cut = cut, .culprit = cut - 1};
    const Step *reduction = step_at(start); /* the last one, once there is any */
    for (int index = start; index < cut; index++) {
        if (step_at(index)->kind == TASK_REDUCE)
            reduction = step_at(index);
        if (!is_stored_at(index, cut))
            continue;
        if (index < cut - 1 && can_postpone(group, index)) {
            group->postponed[group->postponed_count++] = index;
        } else if (!add_store(group, index, reduction)) {
            group->culprit = index;
            return false;
        }
    }
    for (int k = 0; k < group->part_count; k++)
        if (!inline_part(group->parts[k], &group->culprit))
            return false;
    return group->part_count > 0;
}

bool group_add_copy(Group *group, const Step *step, CUdeviceptr source, const int64_t *strides)
{
    if (group->part_count == MAX_GROUP_KERNELS)
        return false;
    Part *part = group->parts[group->part_count] = &parts[group->part_count];
    group->part_count++;
    group->has_copy = true;
    part->store_count = 0; /* that need placing */
    Fusion *fusion = &part->fusion;
    fusion_init(fusion, step->rank, step->extents, 1, NULL);
    fusion_place(fusion, 0, step->views[0].address, step->views[0].strides);
    int node = fusion_load(fusion, view_dtype(step, 0), source, strides, NULL);
    fusion->stores[0] = (Store){node, false};
    return fusion_close(fusion);
}
