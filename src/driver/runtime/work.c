#include "driver/runtime/work.h"

#include "binding/arguments.h"
#include "binding/log.h"
#include "driver/runtime/capture.h"
#include "driver/runtime/debug.h"
#include "driver/runtime/history.h"
#include "driver/runtime/keep.h"
#include "driver/runtime/progress.h"
#include "driver/runtime/stream_choice.h"
#include "driver/runtime/wait.h"

enum {
    LAUNCHES_IN_A_CALL = 4
};

Tape tape;

static Queue *entered(Queue *queue)
{
    queue->users++;
    return queue;
}

/* A capture takes this thread's work on any of our streams: running it in the order of the calls
 * is one of the schedules that the streams allow. */
static Queue *enter_our_capture(const Capture *capture, const Context *context, const Queue *chosen)
{
    if (!chosen)
        capture_refuse("Work on another library's stream");
    else if (capture->context != context)
        capture_refuse("Work in another context");
    else
        return entered(capture->queue);
    return NULL;
}

/* `chosen` is NULL for another library's stream. */
static Queue *enter_shared_stream(Work *work, Queue *chosen, CUstream stream)
{
    Capture *capture = NULL;
    if (foreign_capture_of(work->context, stream, &capture) < 0)
        return NULL;
    if (capture)
        context_scope_relax(&work->scope);
    return chosen && !capture ? entered(chosen) : queue_borrow(work->context, stream, capture);
}

static Queue *enter_queue(Work *work, const StreamChoice *choice)
{
    Queue *chosen = NULL;
    if (stream_resolve(choice, work->context, &chosen) < 0)
        return NULL;
    const Capture *capture = capture_on_this_thread();
    if (capture)
        return enter_our_capture(capture, work->context, chosen);
    if (chosen && !chosen->exposed)
        return entered(chosen);
    return enter_shared_stream(work, chosen, chosen ? chosen->stream : choice->handle);
}

int work_begin(Work *work, Context *context, PyObject *stream)
{
    return tape_flush() < 0 ? -1 : work_begin_deferrable(work, context, stream);
}

int work_begin_deferrable(Work *work, Context *context, PyObject *stream)
{
    StreamChoice choice = {0};
    if (is_given(stream) &&
        (stream_parse(stream, &choice) < 0 || (!context && stream_context(&choice, &context) < 0)))
        return -1;
    if (context_enter(&work->scope, context) < 0)
        return -1;
    work->context = work->scope.context;
    Queue *queue = enter_queue(work, &choice);
    if (!queue) {
        context_leave(&work->scope);
        return -1;
    }
    work->queue = queue;
    work->unflushed_stream = queue->stream;
    work->tick = ++queue->clock;
    work->uses_memory = false;
    work->is_foreign = false;
    work->touched = NULL;
    work->pin_count = 0;
    work->further_pins = NULL;
    if (queue->behind && !queue->capture && work_pass_barriers(work) < 0) {
        work_end(work);
        return -1;
    }
    return 0;
}

Allocation **work_pin_at(Work *work, size_t index)
{
    return index < INLINE_PINS ? &work->pins[index] : &work->further_pins[index - INLINE_PINS];
}

static int pin_until_end(Work *work, Allocation *memory)
{
    size_t count = work->pin_count;
    bool full = count >= INLINE_PINS && (count & (count - 1)) == 0; /* at each power of two */
    if (full) {
        Allocation **grown = PyMem_Realloc(work->further_pins, 2 * count * sizeof(Allocation *));
        if (!grown) {
            PyErr_NoMemory();
            return -1;
        }
        work->further_pins = grown;
    }
    allocation_pin(memory);
    *work_pin_at(work, work->pin_count++) = memory;
    return 0;
}

static void keep_touched(Work *work)
{
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(work->touched); i++) {
        Allocation *memory = (Allocation *)PyList_GET_ITEM(work->touched, i);
        if (memory->context != work->context)
            work_keep(work, (PyObject *)memory);
        else if (memory->owner)
            work_keep(work, memory->owner);
        memory->to_be_written = false;
    }
    Py_CLEAR(work->touched);
}

/* A mark adds about a sixth to a launch. Whatever is kept for the work has moved the clock.
 * During a capture, marks are all that a wait for the device can go by. */
static bool needs_mark(const Work *work)
{
    const Queue *queue = work->queue;
    return !work->is_foreign || queue->clock != work->tick || work->context->captures > 0 ||
           work->context->has_textures || !queue_has_recent_mark(queue);
}

void work_end(Work *work)
{
    Queue *queue = work->queue;
    /* A wait or a mark since work_begin may have come before some of this work. */
    if (queue->observed >= work->tick && work->uses_memory)
        queue->doubt = ++queue->clock;
    if (work->touched)
        keep_touched(work);
    while (work->pin_count)
        allocation_unpin(*work_pin_at(work, --work->pin_count));
    if (work->further_pins)
        PyMem_Free(work->further_pins);
    if (queue->borrowed && !queue->capture && needs_mark(work))
        queue_seal(queue);
    queue_leave(queue);
    context_leave(&work->scope);
}

int work_hold(Work *work, Allocation *memory)
{
    if (!work->touched)
        work->touched = PyList_New(0);
    return work->touched ? PyList_Append(work->touched, (PyObject *)memory) : -1;
}

/* The queue's place among the uses: its own, one whose use is over, or a new one. */
static Fence *place_of(Allocation *memory, const Queue *queue)
{
    Fence *uses = memory->usage.uses;
    Fence *over = NULL;
    for (Fence *use = uses; use < uses + TRACKED_QUEUES; use++) {
        if (use->queue == queue)
            return use;
        if (!use->queue)
            return over ? over : use;
        /* Another pin than ours may be that of a Work which has yet to submit. */
        if (!over && memory->pins <= 1 && fence_passed(fence_after_use(*use)))
            over = use;
    }
    return over;
}

static int wait_for_previous_user(Work *work, const Allocation *memory)
{
    Fence fence = pool_block_fence(memory->block);
    if (fence.queue == work->queue || fence_passed(fence))
        return 0;
    if (memory->context != work->context)
        return context_wait(memory->context);
    /* The default stream cannot be made to wait while a blocking one is being captured. */
    if (!work->queue->stream && !queue_is_reachable(work->queue))
        return fence_wait(fence);
    return queue_order(work_stream(work), fence.queue);
}

static int note_use(Work *work, Allocation *memory)
{
    if ((memory->temporary_of && capture_keep_temporary(memory) < 0) ||
        (memory->guarded && work_hold(work, memory) < 0))
        return -1;
    Fence *use = place_of(memory, work->queue);
    bool known = use && use->queue == work->queue;
    if (!known && memory->block && wait_for_previous_user(work, memory) < 0)
        return -1;
    if (memory->context != work->context) {
        /* No wait in the memory's own context covers this work, so the work holds the memory. */
        memory->usage.abroad = true;
        return work_hold(work, memory);
    }
    if (!use) {
        memory->usage.untracked = true;
        return memory->owner ? work_hold(work, memory) : 0;
    }
    queue_retain(work->queue);
    fence_clear(use);
    *use = (Fence){work->queue, work->queue->clock};
    work->uses_memory = true;
    return 0;
}

int work_note_use(Work *work, Allocation *memory)
{
    if (work->queue->exposed && work_follow_deferred(work, memory) < 0)
        return -1;
    return note_use(work, memory);
}

int work_touch(Work *work, Allocation *memory)
{
    if (allocation_check(memory) < 0)
        return -1;
    memory = allocation_root(memory);
    if (pin_until_end(work, memory) < 0)
        return -1;
    Queue *queue = work->queue;
    if (queue->exposed && work_follow_deferred(work, memory) < 0)
        return -1;
    Fence *first = &memory->usage.uses[0];
    if (first->queue != queue || memory->guarded)
        return queue->capture ? capture_add_memory(queue->capture, memory) : note_use(work, memory);
    first->tick = queue->clock;
    work->uses_memory = true;
    return 0;
}

int work_keep(Work *work, PyObject *object)
{
    if (work_is_captured(work))
        return capture_add_object(work->queue->capture, object);
    keep_until_done(work->queue, object);
    return 0;
}

static int make_ready(Work *work, const char *name)
{
    if (debug_mode && !work_is_captured(work) && debug_check_order(work, name) < 0)
        return -1;
    return queue_make_room(work->queue) < 0 ? -1 : tape_flush();
}

int work_prepare(Work *work, const char *name)
{
    queue_count(work->queue, 0);
    return make_ready(work, name);
}

CUresult launch_with_attributes(const Context *context, CUstream stream, CUfunction function,
                                const LaunchShape *shape, void **arguments)
{
    CUlaunchAttribute attributes[3] = {0};
    unsigned count = 0;
    if (shape->cooperative) {
        attributes[count].id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
        attributes[count++].value.cooperative = 1;
    }
    if (shape->programmatic && context->limits.major >= 9) {
        attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        attributes[count++].value.programmaticStreamSerializationAllowed = 1;
    }
    if (shape->cluster[0]) {
        attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        attributes[count].value.clusterDim.x = shape->cluster[0];
        attributes[count].value.clusterDim.y = shape->cluster[1];
        attributes[count++].value.clusterDim.z = shape->cluster[2];
    }
    CUlaunchConfig config = {
        .gridDimX = shape->grid[0],
        .gridDimY = shape->grid[1],
        .gridDimZ = shape->grid[2],
        .blockDimX = shape->block[0],
        .blockDimY = shape->block[1],
        .blockDimZ = shape->block[2],
        .sharedMemBytes = shape->shared,
        .hStream = stream,
        .attrs = attributes,
        .numAttrs = count,
    };
    return cu.LaunchKernelEx(&config, function, arguments, NULL);
}

int work_report(Work *work, const char *name)
{
    bool captured = work_is_captured(work);
    if (log_enabled()) {
        log_debug("%s %s on device %d", captured ? "captured" : "launched", name,
                  work->context->device);
    }
    return debug_mode && !captured ? debug_after_launch(work, name) : 0;
}

static int note_launch(Work *work, const char *name)
{
    work->context->launches++;
    queue_count(work->queue, 0);
    history_add_work(work, name, "", 0);
    return work_report(work, name);
}

int work_launch(Work *work, CUfunction function, const char *name, const LaunchShape *shape,
                void **arguments)
{
    if (make_ready(work, name) < 0)
        return -1;
    history_begin_work(work);
    const unsigned *grid = shape->grid;
    const unsigned *block = shape->block;
    CUresult status =
        shape->cooperative || shape->programmatic || shape->cluster[0]
            ? launch_with_attributes(work->context, work_stream(work), function, shape, arguments)
            : cu.LaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                              shape->shared, work_stream(work), arguments, NULL);
    if (status != CUDA_SUCCESS) {
        char detail[256];
        PyOS_snprintf(detail, sizeof detail, "While launching '%.200s'", name);
        return cuda_raise_with(status, "cuLaunchKernel", detail);
    }
    return note_launch(work, name);
}

Queue *work_plain_queue(Context *context, PyObject *stream)
{
    if (log_enabled() || debug_mode || history_readers || tape.queue || tape.failed ||
        capture_on_this_thread() || !context_is_current(context))
        return NULL;
    Queue *queue = NULL;
    if (stream == Py_None)
        queue = stream_default(context);
    else if (Py_IS_TYPE(stream, Stream_Type) && ((Stream *)stream)->context == context)
        queue = ((Stream *)stream)->queue;
    if (!queue || queue->exposed || queue->behind || queue->load >= queue->next_check)
        return NULL;
    return queue;
}

bool work_launch_plainly(Queue *queue, CUfunction function, const LaunchShape *shape,
                         void **arguments)
{
    const unsigned *grid = shape->grid;
    const unsigned *block = shape->block;
    if (cu.LaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                        shape->shared, queue->stream, arguments, NULL) != CUDA_SUCCESS)
        return false;
    queue->clock++;
    queue->context->launches++;
    queue_count(queue, 0);
    return true;
}

/* A library's call may be several launches, and it makes no room for the next. */
int work_submitted(Work *work, const char *name)
{
    work->queue->load += LAUNCHES_IN_A_CALL - 1;
    return note_launch(work, name) < 0 ? -1 : make_ready(work, name);
}

int work_wait(Work *work)
{
    if (work_refuse_capture(work, "Waiting for a result") < 0 || tape_flush() < 0)
        return -1;
    Moment now = queue_now(work->queue);
    uint64_t launches = work->context->launches;
    if (wait_for_stream(work_stream(work)) < 0)
        return -1;
    queue_note_done(work->queue, now);
    work->queue->launches_seen = launches;
    if (debug_mode)
        debug_host_follows_stream(work->queue);
    keep_release_done(work->context);
    return 0;
}

int work_wait_for_kernels(Work *work)
{
    if (tape_flush() < 0)
        return -1;
    bool none_since =
        !work->queue->borrowed && work->queue->launches_seen == work->context->launches;
    return none_since ? 0 : work_wait(work);
}

bool work_is_in_our_capture(const Work *work)
{
    return work_is_captured(work) && !work->queue->capture->foreign;
}

int work_refuse_capture(const Work *work, const char *what)
{
    return work_is_captured(work) ? capture_refuse(what) : 0;
}
