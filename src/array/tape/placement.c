#include "array/tape/placement.h"

#include "array/tape/cutter.h"

enum {
    MAX_CLAIMS =
        MAX_GROUP_KERNELS * (MAX_ARRAYS / 2) + MAX_POSTPONED + 2 * MAX_DISPLACED + MAX_FEEDS + 1
};

/* Oldest first, since a later one's home may be where an earlier one lies. */
static Slot *displaced[MAX_DISPLACED];
static int displaced_count;
static int lingering_count; /* the first ones, which were there at the last placement_lingers */

/* The memory that holds something after the group. */
typedef struct {
    int count;
    struct {
        CUdeviceptr address;
        size_t size;
    } ranges[MAX_CLAIMS];
} Claims;

static Region range_region(CUdeviceptr address, size_t size)
{
    return (Region){address, (Py_ssize_t)size, 0, NULL, NULL};
}

static Region operand_region(const Fusion *fusion, int operand, int64_t *strides)
{
    const Axes *axes = &fusion->axes;
    for (int axis = 0; axis < axes->rank; axis++)
        strides[axis] = axes->strides[axis][operand];
    return (Region){axes->addresses[operand], dtype_size(fusion->dtypes[operand]), axes->rank,
                    axes->extents, strides};
}

/* Whether one thread loads each item and then stores it. */
static bool coincide(const Fusion *fusion, int store, int load)
{
    const Axes *axes = &fusion->axes;
    for (int axis = 0; axis < axes->rank; axis++)
        if (axes->strides[axis][store] != axes->strides[axis][load] || fusion->shifts[axis][load])
            return false;
    return axes->addresses[store] == axes->addresses[load] &&
           dtype_size(fusion->dtypes[store]) == dtype_size(fusion->dtypes[load]);
}

/* Whether a part from `first` on loads any of a region. If that is a store of the first, `store`
 * is its number, and else -1. */
static bool is_loaded(const Group *group, int first, int store, const Region *region)
{
    for (int k = first; k < group->part_count; k++) {
        const Fusion *fusion = &group->parts[k]->fusion;
        for (int load = fusion->store_count; load < fusion->axes.operand_count; load++) {
            int64_t strides[STEP_AXES];
            Region loaded = operand_region(fusion, load, strides);
            if (!(k == first && store >= 0 && coincide(fusion, store, load)) &&
                regions_overlap(region, &loaded))
                return true;
        }
    }
    return false;
}

/* Whether another allocation's value, which is needed after the group, is displaced to a region. */
static bool is_held(const Group *group, const Region *region, const Slot *own)
{
    for (int k = 0; k < displaced_count; k++) {
        const Slot *slot = displaced[k];
        Region held = range_region(slot->address + slot->displacement, slot->size);
        if (slot != own && slot_lasts(slot, group->cut) && regions_overlap(region, &held))
            return true;
    }
    return false;
}

static bool store_is_safe(const Group *group, int part, int store, const Slot *own)
{
    int64_t strides[STEP_AXES];
    Region region = operand_region(&group->parts[part]->fusion, store, strides);
    return !is_held(group, &region, own) && !is_loaded(group, part, store, &region);
}

static void claim(Claims *claims, CUdeviceptr address, size_t size)
{
    claims->ranges[claims->count].address = address;
    claims->ranges[claims->count++].size = size;
}

static void claim_homes(const Group *group, Claims *claims)
{
    claims->count = 0;
    for (int index = group->start; index < group->cut; index++) {
        const Slot *slot = step_at(index)->views[0].slot;
        if (is_stored_at(index, group->cut))
            claim(claims, slot->address, slot->size);
    }
    for (int k = 0; k < displaced_count; k++)
        if (slot_lasts(displaced[k], group->cut))
            claim(claims, displaced[k]->address + displaced[k]->displacement, displaced[k]->size);
}

static bool try_claim(const Group *group, Claims *claims, CUdeviceptr address, size_t size)
{
    for (int k = 0; k < claims->count; k++)
        if (address - claims->ranges[k].address < claims->ranges[k].size ||
            claims->ranges[k].address - address < size)
            return false;
    Region region = range_region(address, size);
    if (is_loaded(group, 0, -1, &region))
        return false;
    claim(claims, address, size);
    return true;
}

/* Memory that the group's steps would have overwritten, and that nobody needs. 0 if there is none.
 */
static CUdeviceptr find_spare(const Group *group, Claims *claims, size_t size)
{
    if (claims->count < 0)
        claim_homes(group, claims);
    for (int index = group->cut - 1; index >= group->start; index--) {
        const Step *step = step_at(index);
        const Slot *slot = step->views[0].slot;
        if (step->kind == TASK_REDUCE && step->folding.scratch_size >= size &&
            try_claim(group, claims, step->folding.plan.partials, size))
            return step->folding.plan.partials;
        if (facts[index].whole && !slot_lasts(slot, group->cut) && slot->size >= size &&
            try_claim(group, claims, slot->address, size))
            return slot->address;
    }
    return 0;
}

static bool place_store(const Group *group, int part, int store, Claims *claims, int *room)
{
    int index = group->parts[part]->stored[store];
    const View *view = &step_at(index)->views[0];
    const Slot *slot = view->slot;
    CUdeviceptr *address = &group->parts[part]->fusion.axes.addresses[store];
    bool whole = facts[index].whole;
    /* Once the array is dead, the block that it was displaced to may be another's. */
    int64_t displacement = slot_lasts(slot, group->cut) ? slot->displacement : 0;
    if ((whole || !displacement) && store_is_safe(group, part, store, slot))
        return true;
    *address = view->address + displacement;
    if (displacement && store_is_safe(group, part, store, slot))
        return true;
    return whole && (*room)-- > 0 && (*address = find_spare(group, claims, slot->size));
}

/* A cut before an update of part of an array would store a temporary as large, and the update would
 * then read both. Storing the result there leaves only a copy. */
static bool is_worth_staging(const Group *group, int index)
{
    const Step *step = step_at(index);
    Region home = view_region(step, 0);
    if (step->kind != TASK_MAP || step->views[0].slot->displacement || is_held(group, &home, NULL))
        return false;
    int cut = cutter_retreat(group->start, index);
    int64_t spared = 0;
    for (int earlier = group->start; earlier < cut; earlier++)
        if (is_stored_at(earlier, cut) && !is_stored_at(earlier, group->cut))
            spared += facts[earlier].bytes;
    return spared >= facts[index].bytes;
}

/* Sends a store to a spare block, and adds the part that copies it home. */
static bool stage_store(Group *group, Part *part, int store, Claims *claims)
{
    int index = part->stored[store];
    const Step *step = step_at(index);
    if (group->has_copy || part->fusion.folding || !is_worth_staging(group, index))
        return false;
    CUdeviceptr spare = find_spare(group, claims, facts[index].bytes);
    int64_t strides[STEP_AXES] = {dtype_size(view_dtype(step, 0))};
    for (int axis = 1; axis < step->rank; axis++)
        strides[axis] = strides[axis - 1] * step->extents[axis - 1];
    fusion_place(&part->fusion, store, spare, strides);
    return spare && group_add_copy(group, step, spare, strides);
}

/* A reduction's own scratch may lie on a dead input too. */
static bool place_partials(const Group *group, Part *part, int feed, Claims *claims)
{
    const Folding *folding = &step_at(part->reduced[feed])->folding;
    const size_t share = WORK_SPARE_BYTES / MAX_FEEDS;
    CUdeviceptr address = folding->plan.arrivals + WORK_COUNTER_BYTES + feed * share;
    if (folding->scratch_size > share)
        address = find_spare(group, claims, folding->scratch_size);
    part->fusion.feeds[feed].plan.partials = address;
    return address != 0;
}

bool placement_find(Group *group)
{
    Claims claims;
    claims.count = -1; /* until they are needed */
    int room = MAX_DISPLACED - displaced_count;
    for (int k = 0; k < group->part_count; k++) {
        Part *part = group->parts[k];
        for (int store = 0; store < part->store_count; store++) {
            group->culprit = part->stored[store];
            part->displacements[store] = 0;
            if (place_store(group, k, store, &claims, &room))
                part->displacements[store] = (int64_t)(part->fusion.axes.addresses[store] -
                                                       step_at(group->culprit)->views[0].address);
            else if (!stage_store(group, part, store, &claims))
                return false;
        }
        for (int feed = 0; feed < part->fusion.feed_count; feed++) {
            group->culprit = part->reduced[feed];
            if (!place_partials(group, part, feed, &claims))
                return false;
        }
    }
    return true;
}

static void forget(int place)
{
    displaced[place]->displacement = 0;
    slot_leave(displaced[place]);
    displaced_count--;
    lingering_count -= place < lingering_count;
    memmove(displaced + place, displaced + place + 1, (displaced_count - place) * sizeof(Slot *));
}

static void move(Slot *slot, int64_t displacement)
{
    for (int place = 0; slot->displacement && place < displaced_count; place++)
        if (displaced[place] == slot)
            forget(place);
    slot->displacement = displacement;
    if (displacement) {
        displaced[displaced_count++] = slot;
        slot->uses++;
    }
}

void placement_commit(const Group *group)
{
    for (int k = 0; k < group->part_count; k++) {
        const Part *part = group->parts[k];
        for (int store = 0; store < part->store_count; store++) {
            const View *view = &step_at(part->stored[store])->views[0];
            if (part->displacements[store] != view->slot->displacement)
                move(view->slot, part->displacements[store]);
        }
    }
    for (int place = displaced_count - 1; place >= 0; place--)
        if (!slot_lasts(displaced[place], group->cut))
            forget(place);
}

void placement_unlist(void)
{
    for (int k = 0; k < displaced_count; k++)
        displaced[k]->last_access = NO_STEP;
}

bool placement_lingers(void)
{
    bool lingers = lingering_count > 0;
    lingering_count = displaced_count;
    return lingers;
}

bool placement_next_return(Launch *launch)
{
    if (displaced_count == 0)
        return false;
    const Slot *slot = displaced[0];
    launch->kind = LAUNCH_COPY;
    launch->target = slot->address;
    launch->source = slot->address + slot->displacement;
    launch->size = slot->size;
    launch->rank = 0;
    launch->bytes = 2 * (int64_t)slot->size;
    forget(0);
    return true;
}
