#include "driver/runtime/wait.h"

#include "base/os.h"
#include "driver/runtime/capture.h"
#include "driver/runtime/debug.h"
#include "driver/runtime/disposal.h"
#include "driver/runtime/entered.h"
#include "driver/runtime/pool.h"
#include "driver/runtime/progress.h"
#include "driver/runtime/tape.h"

/* A short wait spins for the least latency. By the time we nap, a nap is about 1% of the wait.
 * A blocking wait sleeps from the start, for half as long as it has waited. */
enum {
    YIELD_AFTER_NS = 100 * 1000,
    NAP_AFTER_NS = 10 * 1000 * 1000,
    NAP_NS = 40 * 1000,
    SHORTEST_SLEEP_NS = 100 * 1000,
    LONGEST_SLEEP_NS = 1000 * 1000,
    SIGNAL_INTERVAL_NS = 50 * 1000 * 1000,
    POLLS_BEFORE_MARK = 200,
};

static bool interrupted;

bool wait_was_interrupted(void)
{
    return interrupted;
}

typedef struct {
    CUresult (*poll)(void *subject);
    void *subject;
    bool blocking;
    bool context_asked;
    int64_t start;
} Wait;

static bool context_is_blocking(void)
{
    unsigned flags = 0;
    cu.CtxGetFlags(&flags);
    return (flags & CU_CTX_SCHED_MASK) == CU_CTX_SCHED_BLOCKING_SYNC;
}

static void rest(Wait *wait, int64_t waited)
{
    if (waited > YIELD_AFTER_NS && !wait->context_asked) {
        wait->context_asked = true;
        wait->blocking |= context_is_blocking();
    }
    if (wait->blocking)
        os_sleep_ns(Py_MIN(Py_MAX(waited / 2, SHORTEST_SLEEP_NS), LONGEST_SLEEP_NS));
    else if (waited > NAP_AFTER_NS)
        os_sleep_ns(NAP_NS);
    else if (waited > YIELD_AFTER_NS)
        os_yield();
}

static CUresult poll_for_a_while(Wait *wait)
{
    int64_t deadline = 0;
    for (;;) {
        CUresult status = wait->poll(wait->subject);
        if (status != CUDA_ERROR_NOT_READY)
            return status;
        int64_t now = os_now_ns();
        if (!wait->start)
            wait->start = now;
        if (!deadline)
            deadline = now + SIGNAL_INTERVAL_NS;
        if (now > deadline)
            return status;
        rest(wait, now - wait->start);
    }
}

static int warn_of_kernel_bugs(void)
{
    const char *text = NULL;
    if (cu.PycudacTakeWarning(&text) != CUDA_SUCCESS || !text)
        return 0;
    return PyErr_WarnFormat(SanitizerWarning, 1, "%s", text);
}

static int run_wait(Wait *wait, const char *call)
{
    for (;;) {
        PyThreadState *thread = PyEval_SaveThread();
        CUstreamCaptureMode mode = capture_mode_relax();
        CUresult status = poll_for_a_while(wait);
        capture_mode_restore(mode);
        os_flush_stdout();
        PyEval_RestoreThread(thread);
        interrupted = status == CUDA_ERROR_NOT_READY && PyErr_CheckSignals() < 0;
        if (interrupted)
            return -1;
        if (status != CUDA_ERROR_NOT_READY)
            return warn_of_kernel_bugs() < 0 ? -1 : cuda_check(status, call);
    }
}

int wait_until(CUresult (*poll)(void *subject), void *subject, const char *call)
{
    return run_wait(&(Wait){.poll = poll, .subject = subject}, call);
}

static CUresult poll_event(void *event)
{
    CUresult status = cu.EventQuery(event);
    return status == CUDA_SUCCESS ? cu.EventSynchronize(event) : status;
}

int wait_for_event(CUevent event, bool blocking)
{
    return run_wait(&(Wait){.poll = poll_event, .subject = event, .blocking = blocking},
                    "cuEventSynchronize");
}

/* A stream that other threads keep busy is never idle, so a long wait is for a mark in it. */
typedef struct {
    CUstream stream;
    int polls;
    CUevent mark;
} StreamWait;

static CUresult poll_stream(void *subject)
{
    StreamWait *wait = subject;
    if (wait->mark)
        return poll_event(wait->mark);
    CUresult status = cu.StreamQuery(wait->stream);
    if (status == CUDA_SUCCESS)
        return cu.StreamSynchronize(wait->stream);
    if (status != CUDA_ERROR_NOT_READY || ++wait->polls < POLLS_BEFORE_MARK)
        return status;
    status = cu.EventCreate(&wait->mark, CU_EVENT_DISABLE_TIMING);
    if (status == CUDA_SUCCESS)
        status = cu.EventRecord(wait->mark, wait->stream);
    return status == CUDA_SUCCESS ? CUDA_ERROR_NOT_READY : status;
}

int wait_for_stream(CUstream stream)
{
    StreamWait wait = {.stream = stream};
    int result = wait_until(poll_stream, &wait, "cuStreamSynchronize");
    if (wait.mark)
        cu.EventDestroy(wait.mark);
    return result;
}

static CUresult synchronize_context(void *Py_UNUSED(subject))
{
    return cu.CtxSynchronize();
}

/* Our streams come first, since Ctrl-C can interrupt that. In a capture they must do. */
static int wait_for_whole(Context *context)
{
    uint64_t pool_tick = pool_clock(context->pool);
    if (queues_wait(context) < 0)
        return -1;
    if (context->captures > 0) {
        pool_tick = 0;
    } else {
        context->synchronizers++;
        int result = wait_until(synchronize_context, NULL, "cuCtxSynchronize");
        context->synchronizers--;
        if (result < 0)
            return -1;
    }
    if (debug_mode)
        debug_host_follows_all();
    pool_note_idle(context->pool, pool_tick);
    return 0;
}

int context_wait(Context *context)
{
    if (capture_on_this_thread())
        return capture_refuse("Waiting for the device");
    ContextScope scope;
    if (tape_flush() < 0 || context_enter(&scope, context) < 0)
        return -1;
    entered_release_abandoned();
    int result = wait_for_whole(context);
    if (result == 0) {
        contexts_release_kept();
        destroy_postponed(context);
    }
    context_leave(&scope);
    return result;
}

void context_drain(Context *context)
{
    tape_send();
    context->synchronizers++;
    PyThreadState *thread = PyEval_SaveThread();
    cu.CtxSynchronize();
    PyEval_RestoreThread(thread);
    context->synchronizers--;
}

bool context_may_drain(const Context *context)
{
    for (const Queue *queue = context->queues; queue; queue = queue->next) {
        if (!queue->borrowed && queue->users > 0 && !queue_is_reachable(queue))
            return false;
    }
    return context->captures == 0 && !interrupted;
}
