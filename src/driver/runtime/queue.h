/* A stream, with a clock that tells which of its work is known to be done. It is no Python
 * object, so that the pool can refer to it without keeping its context alive.
 *
 * A queue outlives its stream. Ours is destroyed with its last user, and another library's may go
 * at any time after the Work that named it. From then on, events tell how far the work has got. */
#pragma once

#include "driver/runtime/context.h"

typedef struct Capture Capture;
typedef struct Counters Counters;
typedef struct Seen Seen;

/* How much had been sent to a queue at some time. */
typedef struct {
    uint64_t tick; /* of its clock */
    uint64_t load; /* see queue_count */
} Moment;

struct Queue {
    CUstream stream; /* NULL for the default stream, and once ours is destroyed */
    Context *context;
    uint64_t clock;
    uint64_t load;
    uint64_t next_check; /* the load at which queue_make_room looks at the stream again */
    Moment done;
    uint64_t observed;      /* the latest tick that a wait, a poll or a mark has stood for */
    uint64_t doubt;         /* uses noted before this tick may have been submitted as late as it */
    uint64_t barrier;       /* see allocation_expose */
    uint64_t launches_seen; /* the context's count of launches at our last wait */
    bool exposed;  /* its handle has left, so others may put work behind ours at any time */
    bool blocking; /* it takes turns with the default stream */
    bool borrowed; /* the stream is another library's */
    bool external; /* it is theirs too, but a Stream stands for it and keeps it alive */
    bool behind;   /* another queue has a barrier that this one has not waited for */
    Py_ssize_t users;
    Py_ssize_t references;
    Capture *capture;
    Mark *oldest_mark;
    Mark *newest_mark;
    Counters *counters; /* see work_counters */
    Seen *seen;         /* see debug.h */
    unsigned long long stream_id;
    uint64_t number; /* counts the context's queues from 1 */
    Queue *next;
};

/* These three count the caller as a user. The first takes over the stream if it succeeds. */
Queue *queue_new(Context *context, CUstream stream);
/* Makes a stream in the current context, which must be `context`. */
Queue *queue_create(Context *context, unsigned flags, int priority);
/* For another library's stream. With a capture, the queue serves this one user. */
Queue *queue_borrow(Context *context, CUstream stream, Capture *capture);

/* A user keeps the stream; a reference keeps only this record. */
void queue_close(Queue *queue);
static inline void queue_leave(Queue *queue)
{
    if (queue->users > 1)
        queue->users--;
    else
        queue_close(queue);
}

void queue_delete(Queue *queue);
static inline Queue *queue_retain(Queue *queue)
{
    queue->references++;
    return queue;
}

static inline void queue_release(Queue *queue)
{
    if (--queue->references == 0)
        queue_delete(queue);
}

/* Takes a queue with no users and no work left off its context's list. */
void queue_finish(Queue *queue);
/* For a context that has been destroyed. */
void queues_delete(Context *context);

static inline bool queue_is_ours_alone(const Queue *queue)
{
    return !queue->exposed && !queue->capture;
}

/* Whether the stream may be asked about, waited for and recorded on: it is ours, it still exists,
 * and doing so would spoil no capture. */
bool queue_is_reachable(const Queue *queue);

/* The driver blocks a launch into a full stream, with the GIL held and deaf to Ctrl-C. So whoever
 * submits a launch, copy or memset calls queue_make_room before, and queue_count after. */
int queue_throttle(Queue *queue);

/* Leaves room for 256 more submissions. It may release the GIL and raise, and leaves the tape be.
 * The context must be current. */
static inline int queue_make_room(Queue *queue)
{
    return queue->load < queue->next_check ? 0 : queue_throttle(queue);
}

/* Never blocks or raises. `argument_bytes` is the size of a kernel's arguments; below 1 KB, 0 will
 * do. */
static inline void queue_count(Queue *queue, size_t argument_bytes)
{
    queue->load += 1 + argument_bytes / 1024;
}

/* Lets another stream have the counters once this one's work is done. */
void counters_retire(Counters *counters, CUstream stream);

/* A point in a queue, which holds a reference to it. A NULL queue is a fence already passed. */
typedef struct {
    Queue *queue;
    uint64_t tick;
} Fence;

/* Behind all that the queue has been given. */
static inline Fence fence_at_end(Queue *queue)
{
    return (Fence){queue_retain(queue), ++queue->clock};
}

static inline bool fence_passed(Fence fence)
{
    return !fence.queue || fence.queue->done.tick >= fence.tick;
}

static inline void fence_clear(Fence *fence)
{
    if (fence->queue)
        queue_release(fence->queue);
    *fence = (Fence){0};
}

/* Enough for a pipeline with a stream each to upload, to compute and to download. */
enum {
    TRACKED_QUEUES = 4
};

/* The streams that have used some memory. */
typedef struct {
    Fence uses[TRACKED_QUEUES]; /* from the first on; each tick is the latest Work's */
    bool untracked;             /* other streams of its context have used it too */
    bool abroad;                /* so have streams of other contexts */
} Usage;

/* What a use is over by. It borrows the use's reference. */
static inline Fence fence_after_use(Fence use)
{
    return (Fence){use.queue, Py_MAX(use.tick, use.queue->doubt)};
}

static inline void usage_clear(Usage *usage)
{
    for (int i = 0; i < TRACKED_QUEUES && usage->uses[i].queue; i++)
        fence_clear(&usage->uses[i]);
    usage->untracked = false;
    usage->abroad = false;
}
