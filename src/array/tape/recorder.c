#include "array/tape/recorder.h"

#include "array/tape/replay.h"
#include "array/tape/walker.h"
#include "array/tape/watch.h"
#include "base/os.h"
#include "binding/log.h"
#include "binding/objects.h"
#include "driver/runtime/debug.h"
#include "kernels/tape/walk_list.h"

enum {
    /* A full tape replays this many steps or a few more. The rest stay, so that they show which
     * values have died. The simulator's backlog allows for a step to wait through three. */
    REPLAY_STEPS = 160,
    MAX_STEP_WORDS = 2 + STEP_OPERANDS + STEP_SCALAR_BYTES / sizeof(WalkWord),
    /* After a dead end the GPU may as well start: on one long step, or a few shorter ones. */
    LONG_STEP_SIZE = 1 << 22,
    FEW_STEPS = 24,
    FORCED_PATIENCE_MS = 100, /* so that a slow machine does not change the groups */
};

/* What the simulator is told, since it follows the life of the pool's blocks. */
typedef enum {
    BACKLOG_CLOSED,
    BACKLOG_OPENED,
    BACKLOG_MOVED
} Backlog;

typedef enum {
    MODE_EAGER,
    MODE_DEFERRED,
    MODE_FORCED
} Mode;

static const char *const mode_names[] = {"0", "1", "force"};
static Mode mode;
static uint64_t retired;
static int walk_words; /* of the pending steps; negative if any is not small */
static int plain_steps;
/* What tape.failed stands for: an exception, or else a launch's status. */
static SavedError failure;
static CUresult failed_status;
static char failed_name[KERNEL_NAME_SIZE];

/* Sending */

static void retire(int count)
{
    steps_retire(count);
    retired += count;
    atomic_store_explicit(&watch.replays, (unsigned)retired, memory_order_relaxed);
    atomic_store_explicit(&watch.stale, false, memory_order_relaxed);
    if (steps_pending || !tape.queue)
        return;
    Queue *queue = tape.queue;
    tape.queue = NULL;
    plain_steps = 0;
    atomic_store_explicit(&watch.pending, false, memory_order_relaxed);
    cu.PycudacMarkBacklog(BACKLOG_CLOSED);
    queue_release(queue);
}

static void keep_exception(void)
{
    if (tape.failed)
        PyErr_Clear();
    else
        failure = error_save();
    tape.failed = true;
}

static int raise_failure(void)
{
    SavedError error = failure;
    failure = (SavedError){0};
    tape.failed = false;
    if (!error.type)
        return launch_raise(failed_name, failed_status);
    error_restore(error);
    return -1;
}

static int load_awaited(const Replay *replay, Context *context, bool patient)
{
    for (int k = 0; k < replay->awaited_count; k++)
        replay->awaited[k]->waiters++;
    int status = 0;
    for (int k = 0; k < replay->awaited_count; k++) {
        if (status == 0)
            status = (patient ? kernel_await : kernel_load_here)(context, replay->awaited[k]);
        replay->awaited[k]->waiters--;
    }
    return status;
}

/* The default stream must be left alone while another library captures a blocking stream. Any
 * other blocking stream may still be used, and it too comes after the default one's work. */
static CUstream open_detour(const Queue *queue)
{
    CUstreamCaptureStatus capturing;
    CUstream detour = NULL;
    if (!queue->stream &&
        cu.StreamIsCapturing(NULL, &capturing) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        cu.StreamCreateWithPriority(&detour, CU_STREAM_DEFAULT, 0);
    return detour;
}

static void close_detour(CUstream detour)
{
    cu.StreamSynchronize(detour);
    cu.StreamDestroy(detour);
}

/* Replays once, and then loads what that stopped for. */
static int replay_some(Queue *queue, int stop, bool patient, bool is_partial)
{
    Replay replay;
    CUstream detour = open_detour(queue);
    replay.queue = queue;
    replay.stream = detour ? detour : queue->stream;
    replay.stop = stop;
    replay.forced = mode == MODE_FORCED;
    replay.is_partial = is_partial;
    replay.may_load = patient && !detour;
    replay.plain = plain_steps;
    int status = replay_run(&replay);
    plain_steps = replay.plain;
    if (detour)
        close_detour(detour);
    if (replay.status != CUDA_SUCCESS && !tape.failed) {
        tape.failed = true;
        failed_status = replay.status;
        memcpy(failed_name, replay.name, sizeof failed_name);
    }
    retire(replay.status == CUDA_SUCCESS ? replay.done : steps_pending);
    return status < 0 ? -1 : load_awaited(&replay, queue->context, patient);
}

/* An error that may not come again, so that the steps can wait for the next flush. */
static bool is_passing_error(void)
{
    return !PyErr_ExceptionMatches(PyExc_Exception) || PyErr_ExceptionMatches(PyExc_MemoryError) ||
           PyErr_ExceptionMatches(CudaMemoryError);
}

/* Sends at least `count` steps. Unless `patient`, it keeps the GIL. Another thread may send them
 * meanwhile, and record more. */
static int send_steps(int count, bool patient)
{
    Queue *queue = queue_retain(tape.queue);
    Context *context = queue->context;
    /* No ContextScope, since the context may be on its way to destruction. */
    CUcontext current = NULL;
    cu.CtxGetCurrent(&current);
    bool pushed = current != context->handle && cu.CtxPushCurrent(context->handle) == CUDA_SUCCESS;
    /* Another library may be capturing, in a mode that forbids our calls. */
    CUstreamCaptureMode capture_mode = capture_mode_relax();
    if (patient)
        context_hold(context);
    watch.senders++;
    int status = 0;
    bool interrupted = false;
    bool is_partial = count < steps_pending;
    for (uint64_t goal = retired + count; status == 0 && retired < goal;) {
        interrupted = patient && (status = queue_make_room(queue)) < 0;
        if (status == 0 && retired < goal)
            status = replay_some(queue, Py_MIN((int)(goal - retired), REPLAY_STEPS), patient,
                                 is_partial);
    }
    bool are_lost =
        status < 0 && tape.queue == queue &&
        !(patient && (is_passing_error() || (interrupted && !PyErr_ExceptionMatches(CudaError))));
    /* Brings displaced values home. Another thread's partial replay may have left ours so. */
    if (are_lost || (!is_partial && tape.queue == queue))
        replay_some(queue, 0, false, false);
    if (are_lost)
        retire(steps_pending);
    watch.senders--;
    capture_mode_restore(capture_mode);
    builds_resume();
    if (pushed)
        cu.CtxPopCurrent(&current);
    queue_release(queue);
    if (patient)
        context_unhold(context);
    return status;
}

static int flush_steps(int count)
{
    if (tape.queue && send_steps(count, true) < 0)
        return -1;
    return tape.failed ? raise_failure() : 0;
}

static int flush(void)
{
    return flush_steps(steps_pending);
}

static void send(void)
{
    SavedError saved = error_save();
    if (send_steps(steps_pending, false) < 0)
        keep_exception();
    error_restore(saved);
}

static void flush_for_watch(void)
{
    if (tape.queue && send_steps(steps_pending, true) < 0)
        keep_exception();
}

/* Recording */

bool tape_takes(const Work *work)
{
    return mode != MODE_EAGER && !debug_mode && queue_is_ours_alone(work->queue) && !log_enabled();
}

static bool is_hidden(const Work *work, Allocation *root)
{
    return tape_can_hide(root) && root->context == work->context;
}

static int run_now(Work *work, Task *task)
{
    Launch launch;
    if (kernels_prepare(work->context) < 0 || task_plan(work->context, task, &launch) < 0)
        return -1;
    return launch_now(work, &launch);
}

/* Gives 1 when the tape is this queue's and has room, and 0 if it cannot be. */
static int open_tape(Work *work)
{
    while (tape.queue != work->queue || steps_pending == MAX_STEPS_PENDING || tape.failed) {
        if (tape_flush() < 0 || kernels_prepare(work->context) < 0 ||
            walker_prepare(work->context) < 0)
            return -1;
        if (tape.queue)
            continue;
        watch.pending = true;
        if (!watch_start(flush_for_watch))
            return 0;
        tape.queue = queue_retain(work->queue);
        walk_words = 0;
        cu.PycudacMarkBacklog(BACKLOG_OPENED);
    }
    return 1;
}

int tape_submit(Work *work, Task *task, Allocation *const *memories)
{
    if (!tape_takes(work) || !step_can_hold(task))
        return run_now(work, task);
    Allocation *roots[STEP_OPERANDS];
    bool hidden = true;
    for (int k = 0; k < task->axes.operand_count; k++) {
        roots[k] = allocation_root(memories[k]);
        hidden &= is_hidden(work, roots[k]);
    }
    /* A step on memory that others can see may end a group, but waits for no more. */
    bool is_open = tape.queue == work->queue && steps_pending < MAX_STEPS_PENDING && !tape.failed;
    if (!is_open) {
        int opened = hidden ? open_tape(work) : 0;
        if (opened <= 0)
            return opened < 0 ? -1 : run_now(work, task);
        for (int k = 0; k < task->axes.operand_count; k++)
            hidden &= is_hidden(work, roots[k]) && queue_is_ours_alone(work->queue);
    }

    Step *step = steps_append(task, roots);
    walker_measure(work->context, step);
    walk_words = step->walk.words && walk_words >= 0 ? walk_words + step->walk.words : -1;
    atomic_store_explicit(&watch.recorded, (unsigned)retired + steps_pending, memory_order_relaxed);
    if (!hidden || walk_words > WALK_WORDS - MAX_STEP_WORDS ||
        atomic_load_explicit(&watch.stale, memory_order_relaxed))
        return flush();
    if (!step->walk.words && steps_pending > (step->size >= LONG_STEP_SIZE ? 1 : FEW_STEPS) &&
        is_dead_end(step_at(steps_pending - 2)))
        return flush_steps(steps_pending - 1);
    if (steps_pending < MAX_STEPS_PENDING)
        return 0;
    cu.PycudacMarkBacklog(BACKLOG_MOVED);
    return flush_steps(REPLAY_STEPS);
}

/* Python */

static int set_mode(const char *name)
{
    for (Mode named = MODE_EAGER; named <= MODE_FORCED; named++) {
        if (strcmp(name ? name : mode_names[MODE_DEFERRED], mode_names[named]) == 0) {
            mode = named;
            watch.patience = mode == MODE_FORCED ? FORCED_PATIENCE_MS : 1;
            return 0;
        }
    }
    PyErr_Format(PyExc_ValueError, "PYCUDAC_DEFER must be 0, 1 or force, not '%s'", name);
    return -1;
}

static PyObject *set_deferral(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *name;
    const char *old = mode == MODE_DEFERRED ? NULL : mode_names[mode];
    if (!PyArg_ParseTuple(args, "z", &name) || tape_flush() < 0 || set_mode(name) < 0)
        return NULL;
    return Py_BuildValue("z", old);
}

static PyObject *flush_function(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    return none_unless_failed(tape_flush());
}

/* Leaves no thread of ours running. An error waits for the next flush. */
static PyObject *settle(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    /* Without the driver there are none. A child may then use CUDA, so it must not catch another
     * thread in here, with the watcher held back or the builds locked. */
    if (!driver_api_loaded() || driver_api_forked())
        Py_RETURN_NONE;
    flush_for_watch();
    watch_stop();
    tape_send();
    builds_finish();
    Py_RETURN_NONE;
}

/* Another thread can record, and start ours again, between `settle` and the fork. A child has
 * neither those threads nor the GPU. */
static void disown_in_child(void)
{
    tape.queue = NULL;
    tape.failed = false;
}

static PyObject *finish(PyObject *module, PyObject *ignored)
{
    mode = MODE_EAGER;
    builds_stop_optional();
    return settle(module, ignored);
}

static PyMethodDef functions[] = {
    {"flush", flush_function, METH_NOARGS,
     "flush($module, /)\n--\n\nSend the pending array operations to the GPU. It does not wait."},
    {"_set_deferral", set_deferral, METH_VARARGS,
     "_set_deferral($module, mode, /)\n--\n\nDo as PYCUDAC_DEFER does, and give the old mode."},
    {"_settle", settle, METH_NOARGS,
     "_settle($module, /)\n--\n\nFlush, and wait for the threads that watch and compile."},
    {0},
};

int recorder_setup(PyObject *module)
{
    tape.flush = flush;
    tape.send = send;
    os_on_fork_child(disown_in_child);
    if (set_mode(os_environment("PYCUDAC_DEFER")) < 0)
        return -1;
    static PyMethodDef at_exit = {"finish", finish, METH_NOARGS, NULL};
    PyObject *done = call_python(PY_AT_EXIT, "(N)", PyCFunction_New(&at_exit, NULL));
    Py_XDECREF(done);
    return done ? PyModule_AddFunctions(module, functions) : -1;
}
