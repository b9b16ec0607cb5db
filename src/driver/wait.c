#include "driver/wait.h"

#include "cuda/heap.h"
#include "cuda/os.h"
#include "driver/capture.h"
#include "driver/keep.h"
#include "driver/pool.h"
#include "driver/queue.h"

/* A short wait spins for the least latency. By the time we nap, a nap is about 1% of the wait. */
enum {
    YIELD_AFTER_NS = 100 * 1000,
    NAP_AFTER_NS = 10 * 1000 * 1000,
    NAP_NS = 40 * 1000,
    SIGNAL_INTERVAL_NS = 50 * 1000 * 1000,
};

static bool interrupted;

bool wait_was_interrupted(void)
{
    return interrupted;
}

static CUresult poll_for_a_while(CUresult (*poll)(void *), void *subject, int64_t start)
{
    int64_t deadline = os_now_ns() + SIGNAL_INTERVAL_NS;
    for (;;) {
        CUresult status = poll(subject);
        if (status != CUDA_ERROR_NOT_READY)
            return status;
        int64_t now = os_now_ns();
        if (now > deadline)
            return status;
        if (now - start > NAP_AFTER_NS)
            os_sleep_ns(NAP_NS);
        else if (now - start > YIELD_AFTER_NS)
            os_yield();
    }
}

int wait_until(CUresult (*poll)(void *subject), void *subject, const char *call)
{
    int64_t start = os_now_ns();
    for (;;) {
        PyThreadState *thread = PyEval_SaveThread();
        CUresult status = poll_for_a_while(poll, subject, start);
        os_flush_stdout();
        PyEval_RestoreThread(thread);
        interrupted = status == CUDA_ERROR_NOT_READY && PyErr_CheckSignals() < 0;
        if (interrupted)
            return -1;
        if (status != CUDA_ERROR_NOT_READY)
            return cuda_check(status, call);
    }
}

static CUresult poll_stream(void *stream)
{
    return cu.StreamQuery(stream) == CUDA_ERROR_NOT_READY ? CUDA_ERROR_NOT_READY
                                                          : cu.StreamSynchronize(stream);
}

int wait_for_stream(CUstream stream)
{
    return wait_until(poll_stream, stream, "cuStreamSynchronize");
}

static CUresult poll_event(void *event)
{
    return cu.EventQuery(event) == CUDA_ERROR_NOT_READY ? CUDA_ERROR_NOT_READY
                                                        : cu.EventSynchronize(event);
}

int wait_for_event(CUevent event)
{
    return wait_until(poll_event, event, "cuEventSynchronize");
}

/* A fence at the present end of each queue, since other threads go on submitting. */
typedef struct {
    Fence *fences;
    size_t count;
    size_t idle;
    bool whole_context;
} ContextWait;

static CUresult poll_context(void *subject)
{
    ContextWait *wait = subject;
    for (; wait->idle < wait->count; wait->idle++) {
        CUresult status = cu.StreamQuery(wait->fences[wait->idle].queue->stream);
        if (status != CUDA_SUCCESS)
            return status;
    }
    return CUDA_SUCCESS;
}

static int fence_all_queues(Context *context, ContextWait *wait)
{
    size_t count = 0;
    for (Queue *queue = context->queues; queue; queue = queue->next)
        count++;
    wait->fences = heap_alloc(count * sizeof(Fence));
    if (!wait->fences) {
        PyErr_NoMemory();
        return -1;
    }
    for (Queue *queue = context->queues; queue; queue = queue->next) {
        if (!queue->capture)
            wait->fences[wait->count++] = (Fence){queue_retain(queue), queue->clock};
    }
    return 0;
}

static CUresult poll_then_synchronize(void *subject)
{
    ContextWait *wait = subject;
    CUresult status = poll_context(wait);
    return status == CUDA_SUCCESS && wait->whole_context ? cu.CtxSynchronize() : status;
}

int context_wait(Context *context)
{
    if (capture_on_this_thread())
        return capture_refuse("Waiting for the device");
    ContextScope scope;
    if (context_enter(&scope, context) < 0)
        return -1;
    /* Synchronising the context would spoil another thread's capture: our streams must do. */
    ContextWait wait = {.whole_context = context->captures == 0};
    uint64_t pool_tick = pool_clock(context->pool);
    int result = fence_all_queues(context, &wait);
    if (result == 0) {
        context->synchronizers += wait.whole_context;
        result = wait_until(poll_then_synchronize, &wait, "cuCtxSynchronize");
        context->synchronizers -= wait.whole_context;
    }
    for (size_t i = 0; i < wait.count; i++) {
        if (result == 0)
            queue_note_done(wait.fences[i].queue, wait.fences[i].tick);
        fence_clear(&wait.fences[i]);
    }
    heap_free(wait.fences);
    if (result == 0) {
        pool_note_idle(context->pool, wait.whole_context ? pool_tick : 0);
        keep_release_done(context);
    }
    context_leave(&scope);
    return result;
}
