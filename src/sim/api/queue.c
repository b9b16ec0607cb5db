#include "sim/api/queue.h"

#include "sim/api/graph.h"

enum {
    MAX_PENDING = 1024,       /* the driver's queue fills up too, and then the caller waits */
    POLL_SLICE_NS = 50000000, /* between slices, the caller can see Ctrl-C */
};

#define NO_DEADLINE INT64_MAX

static uint64_t clock_time;
static size_t pending;
/* When the backlog's latest periods began, oldest first; 0 when there is none. A step can wait
 * through three, its dead block can hold a displaced value for one more, and one has just begun. */
static uint64_t backlog[5];
/* The stream whose first work stopped at a deadline. Nothing else runs until that is done. */
static Stream *interrupted;

uint64_t queue_time(void)
{
    return clock_time;
}

static Stream *stream_with_oldest_work(void)
{
    Stream *oldest = NULL;
    for (size_t i = 0; pending && i < contexts.count; i++) {
        const Context *context = contexts.items[i];
        for (size_t j = 0; j < context->streams.count; j++) {
            Stream *stream = context->streams.items[j];
            if (stream->first && (!oldest || stream->first->time < oldest->first->time))
                oldest = stream;
        }
    }
    return oldest;
}

uint64_t queue_oldest_pending(void)
{
    const Stream *stream = stream_with_oldest_work();
    if (stream)
        return stream->first->since;
    return backlog[0] ? backlog[0] : clock_time + 1;
}

bool queue_has_backlog(void)
{
    return backlog[0];
}

/* 1 opens it, 2 starts a new period and 0 closes it. */
CUresult sim_PycudacMarkBacklog(int state)
{
    uint64_t start = state ? ++clock_time : 0;
    for (size_t i = 0; i < LENGTH_OF(backlog); i++)
        backlog[i] = state && backlog[i] && i + 1 < LENGTH_OF(backlog) ? backlog[i + 1] : start;
    return CUDA_SUCCESS;
}

static bool has_work(const Stream *stream, uint64_t time)
{
    return stream->first && stream->first->time <= time;
}

/* A stream with work that comes before whatever `stream` is given at `time`, by the legacy rule. */
static Stream *implicit_dependency(const Stream *stream, uint64_t time)
{
    const Context *context = stream->object.context;
    if (!stream_is_legacy(stream))
        return stream->blocking && has_work(context->legacy_stream, time) ? context->legacy_stream
                                                                          : NULL;
    for (size_t i = 0; i < context->streams.count; i++) {
        Stream *other = context->streams.items[i];
        if (other != stream && other->blocking && has_work(other, time))
            return other;
    }
    return NULL;
}

/* The stream whose first work must run next for `stream` to get on. Each step leads to older
 * work, so the search ends. */
static Stream *follow_dependencies(Stream *stream)
{
    for (;;) {
        const Work *work = stream->first;
        Stream *earlier = implicit_dependency(stream, work->time);
        if (!earlier && work->awaited_stream) {
            earlier = object_find(OBJECT_STREAM, work->awaited_stream);
            if (earlier && !has_work(earlier, work->awaited_time))
                earlier = NULL;
        }
        if (!earlier)
            return stream;
        stream = earlier;
    }
}

static bool run_first(Stream *stream, int64_t deadline)
{
    Work *work = stream->first;
    Context *context = stream->object.context;
    if (work->run && !context->fault && !work->run(work, context, deadline)) {
        interrupted = stream;
        return false;
    }
    interrupted = NULL;
    stream->first = work->next;
    if (!stream->first)
        stream->last = NULL;
    pending--;
    free(work);
    return true;
}

/* A stream with work that a wait for `stream` up to `time` waits for, or NULL. */
static Stream *next_awaited(Stream *stream, uint64_t time)
{
    if (has_work(stream, time))
        return stream;
    return stream_is_legacy(stream) ? implicit_dependency(stream, time) : NULL;
}

static bool run_until(Stream *stream, uint64_t time, int64_t deadline)
{
    for (Stream *next; (next = next_awaited(stream, time));) {
        if (!run_first(interrupted ? interrupted : follow_dependencies(next), deadline))
            return false;
    }
    return true;
}

void queue_finish(Stream *stream, uint64_t time)
{
    run_until(stream, time, NO_DEADLINE);
}

void queue_finish_context(Context *context)
{
    /* Newest stream first: the order that a program with a missing wait least expects. */
    for (size_t i = context->streams.count; i-- > 0;)
        queue_finish(context->streams.items[i], clock_time);
    queue_collect(context);
}

void queue_finish_all(void)
{
    for (size_t i = 0; pending && i < contexts.count; i++)
        queue_finish_context(contexts.items[i]);
}

bool queue_poll(Stream *stream, uint64_t time)
{
    const Stream *awaited = next_awaited(stream, time);
    if (!awaited)
        return true;
    if (awaited->first->time > stream->polled_time) {
        stream->polled_time = time;
        return false;
    }
    return run_until(stream, time, os_now_ns() + POLL_SLICE_NS);
}

void queue_collect(Context *context)
{
    for (size_t i = context->streams.count; i-- > 0;) {
        Stream *stream = context->streams.items[i];
        if (stream->destroyed && !stream->first)
            object_destroy(&stream->object);
    }
}

void *work_new(size_t size, bool (*run)(Work *, Context *, int64_t))
{
    Work *work = calloc(1, size);
    if (work)
        *work = (Work){.size = size, .run = run};
    return work;
}

CUresult queue_submit(Stream *stream, Work *work)
{
    CUresult status = work ? capture_check_legacy(stream) : CUDA_ERROR_OUT_OF_MEMORY;
    if (status) {
        free(work);
        return status;
    }
    if (stream->capture)
        return capture_add(stream, work);
    if (pending >= MAX_PENDING) {
        Stream *oldest = stream_with_oldest_work();
        queue_finish(oldest, oldest->first->time);
    }
    work->time = ++clock_time;
    work->since = backlog[0] ? backlog[0] : work->time;
    work->next = NULL;
    *(stream->last ? &stream->last->next : &stream->first) = work;
    stream->last = work;
    pending++;
    return CUDA_SUCCESS;
}
