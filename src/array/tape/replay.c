#include "array/tape/replay.h"

#include "array/tape/cutter.h"
#include "array/tape/placement.h"
#include "array/tape/walker.h"

enum {
    LAUNCH_NS = 2500,
    BYTES_PER_NS_AND_MULTIPROCESSOR = 12,
    PATIENT_RETREATS = 4, /* after these a group is halved, so that planning stays cheap */
};

/* After a stop it goes on without launching, to order the other kernels that will be needed. Then
 * they compile side by side. */
typedef struct {
    Replay *replay;
    Context *context;
    int at;
    bool analysed;
    bool stopped;
} Cursor;

static Launch launches[MAX_GROUP_KERNELS];

static void send(Cursor *cursor, const Launch *launch)
{
    Replay *replay = cursor->replay;
    if (cursor->stopped || replay->status != CUDA_SUCCESS)
        return;
    replay->status = launch_send(launch, replay->queue, replay->stream);
    if (replay->status != CUDA_SUCCESS)
        PyOS_snprintf(replay->name, sizeof replay->name, "%s", launch_name(launch));
}

static void bring_home(Cursor *cursor)
{
    static Launch copy;
    while (placement_next_return(&copy))
        send(cursor, &copy);
}

static void advance(Cursor *cursor, int to)
{
    cursor->at = to;
    if (!cursor->stopped)
        cursor->replay->done = to;
}

/* Whether the launch has to wait for its kernel, or is worth waiting for. */
static bool awaits(Cursor *cursor, const Launch *launch)
{
    Replay *replay = cursor->replay;
    Kernel *kernel = launch->kernel;
    if (launch_is_ready(launch) || !kernel || !kernel->wanted ||
        (kernel->forgone && !replay->may_load))
        return false;
    bring_home(cursor);
    cursor->stopped = true;
    int place = 0;
    while (place < replay->awaited_count && replay->awaited[place] != kernel)
        place++;
    if (place == replay->awaited_count && place < MAX_AWAITED)
        replay->awaited[replay->awaited_count++] = kernel;
    return true;
}

static int plan_alone(const Cursor *cursor)
{
    static Task task;
    const Step *step = step_at(cursor->at);
    /* A loop over rows meets dot products of every length and alignment. One walker serves all. */
    if (step->kind == TASK_REDUCE && step->walk.words && step->view_count > 2)
        return walker_plan_one(cursor->context, cursor->at, launches);
    step_to_task(step, &task);
    return task_plan(cursor->context, &task, launches);
}

static int run_one_by_one(Cursor *cursor, int end)
{
    bring_home(cursor);
    for (int start = cursor->at; cursor->at < end; advance(cursor, cursor->at + 1)) {
        if (plan_alone(cursor) < 0)
            return -1;
        bool first_stop = !cursor->stopped;
        if (!awaits(cursor, launches))
            send(cursor, launches);
        else if (first_stop && (cursor->at > start || cursor->replay->plain))
            cursor->replay->plain = end;
    }
    return 0;
}

static int run_small_steps(Cursor *cursor)
{
    int count = walker_plan(cursor->context, cursor->at, cursor->replay->forced, launches);
    if (count < 0)
        return -1;
    if (!awaits(cursor, launches) && !launch_is_ready(launches))
        return run_one_by_one(cursor, cursor->at + count);
    bring_home(cursor);
    send(cursor, launches);
    advance(cursor, cursor->at + count);
    return 0;
}

static int64_t estimate_saving(const Cursor *cursor, const Group *group)
{
    int64_t bytes = 0;
    for (int index = group->start; index < group->cut - 1; index++)
        bytes += step_at(index)->size * dtype_size(view_dtype(step_at(index), 0)) * 2;
    int speed = BYTES_PER_NS_AND_MULTIPROCESSOR * cursor->context->limits.multiprocessors;
    return bytes / speed + (int64_t)(group->cut - group->start - group->part_count) * LAUNCH_NS;
}

/* Gives the group's end. One of a single step is left unbuilt. */
static int find_group(int start, Group *group)
{
    int cut = cutter_choose(start);
    for (int retreats = 0; cut > start + 1; retreats++) {
        if (group_build(group, start, cut) && placement_find(group))
            break;
        int limit = retreats < PATIENT_RETREATS ? cut - 1 : (start + cut) / 2;
        cut = cutter_retreat(start, Py_MIN(group->culprit, limit));
    }
    return cut;
}

/* They trade places with steps that are done, and so become the first of the next group. */
static int postpone(const Group *group)
{
    int cut = group->cut;
    for (int k = group->postponed_count - 1; k >= 0; k--)
        steps_swap(group->postponed[k], --cut);
    if (cut < group->cut)
        analyse(cut);
    return cut;
}

static int run_group(Cursor *cursor)
{
    if (!cursor->analysed) {
        placement_unlist();
        analyse(cursor->at);
    }
    cursor->analysed = true;
    Group group;
    int cut = find_group(cursor->at, &group);
    if (cut <= cursor->at + 1 || group.part_count == cut - cursor->at)
        return run_one_by_one(cursor, cut);

    int64_t saving =
        cursor->replay->forced ? KERNEL_FORCED : Py_MAX(estimate_saving(cursor, &group), 1);
    bool ready = true;
    bool awaited = false;
    for (int k = 0; k < group.part_count; k++) {
        if (fusion_plan(cursor->context, &group.parts[k]->fusion, saving, &launches[k]) < 0)
            return -1;
        ready &= launch_is_ready(&launches[k]);
    }
    for (int k = 0; k < group.part_count; k++)
        awaited |= awaits(cursor, &launches[k]);
    if (!ready && !awaited)
        return run_one_by_one(cursor, cut);
    if (!cursor->stopped) {
        for (int k = 0; k < group.part_count; k++)
            send(cursor, &launches[k]);
        placement_commit(&group);
        cut = postpone(&group);
    }
    advance(cursor, cut);
    return 0;
}

static int run_next(Cursor *cursor)
{
    int at = cursor->at;
    if (at < cursor->replay->plain)
        return run_one_by_one(cursor, cursor->replay->plain);
    if (at + 1 == steps_pending)
        return run_one_by_one(cursor, at + 1);
    if (step_at(at)->walk.words && step_at(at + 1)->walk.words)
        return run_small_steps(cursor);
    return is_dead_end(step_at(at)) ? run_one_by_one(cursor, at + 1) : run_group(cursor);
}

int replay_run(Replay *replay)
{
    Cursor cursor = {replay, replay->queue->context, 0, false, false};
    replay->done = replay->awaited_count = 0;
    replay->status = CUDA_SUCCESS;
    int result = 0;
    while (result == 0 && cursor.at < replay->stop && replay->status == CUDA_SUCCESS)
        result = run_next(&cursor);
    /* The next replay can take up what is displaced, if there is to be one. A value that no step
     * moves would only stand in the way of its block's next owners. */
    if (result < 0 || replay->status != CUDA_SUCCESS || replay->done == steps_pending ||
        !replay->is_partial || placement_lingers())
        bring_home(&cursor);
    replay->plain = Py_MAX(replay->plain - replay->done, 0);
    return result;
}
