/* Everything that is sent to a stream goes through a Work, which makes the context current,
 * resolves `stream=`, and tells the pool and any graph capture what the work uses:
 *
 *     Work work;
 *     if (work_begin(&work, context, stream_argument) < 0)
 *         return NULL;
 *     if (work_touch(&work, memory) == 0)
 *         result = work_launch(&work, function, name, &shape, arguments);
 *     work_end(&work);
 */
#pragma once

#include "driver/runtime/queue.h"
#include "driver/runtime/tape.h"

/* A smaller number is no address or handle, but a count passed by mistake. */
enum {
    LOWEST_ADDRESS = 65536
};

enum {
    INLINE_PINS = 8
};

typedef struct {
    Context *context;
    CUstream unflushed_stream; /* see work_stream */
    Queue *queue;
    uint64_t tick;    /* of the queue's clock, at work_begin */
    bool uses_memory; /* some has been noted as used at that tick */
    bool is_foreign;  /* it is a launch on another library's arrays alone */
    ContextScope scope;
    PyObject *touched; /* a list of the allocations that need attention after the work, or NULL */
    /* Touched memory is pinned: until the work is submitted, an argument's __index__ or another
     * thread could free it. */
    size_t pin_count;
    Allocation *pins[INLINE_PINS];
    Allocation **further_pins;
} Work;

/* `stream` is NULL or None for the default (see `with stream:`), a Stream, an object with
 * __cuda_stream__, or a raw handle. A NULL context means the stream's, or else the current one. */
int work_begin(Work *work, Context *context, PyObject *stream);
/* The same for work that may go on the tape, so this leaves the pending steps there. */
int work_begin_deferrable(Work *work, Context *context, PyObject *stream);
void work_end(Work *work);

/* The stream, with everything that came before this call in it. Needs the GIL. */
static inline CUstream work_stream(const Work *work)
{
    tape_send();
    return work->unflushed_stream;
}

/* Call before submitting anything that reads or writes the memory. Raises if it is freed. */
int work_touch(Work *work, Allocation *memory);
Allocation **work_pin_at(Work *work, size_t index);
/* work_touch, outside a capture, for a root allocation that a pin keeps valid. */
int work_note_use(Work *work, Allocation *memory);
/* Holds a root allocation until work_end. */
int work_hold(Work *work, Allocation *memory);
/* Call after submitting: keeps an object alive until the work submitted so far is done. */
int work_keep(Work *work, PyObject *object);

/* Call after touching, and before a copy or memset. It waits if the stream is full. */
int work_prepare(Work *work, const char *name);

typedef struct {
    unsigned grid[3];
    unsigned block[3];
    unsigned shared;
    unsigned cluster[3]; /* zeros for none */
    bool cooperative;
    bool programmatic; /* it may start before the stream's previous kernel has ended */
} LaunchShape;

/* `name` is for errors and the log. `arguments` points to each argument's value. */
int work_launch(Work *work, CUfunction function, const char *name, const LaunchShape *shape,
                void **arguments);

/* The driver's call alone. */
CUresult launch_with_attributes(const Context *context, CUstream stream, CUfunction function,
                                const LaunchShape *shape, void **arguments);

/* A launch without a Work, for a caller that runs no Python and keeps the GIL between these two.
 * The first gives NULL if anything needs a Work's care, and the second false. Neither raises. */
Queue *work_plain_queue(Context *context, PyObject *stream);
bool work_launch_plainly(Queue *queue, CUfunction function, const LaunchShape *shape,
                         void **arguments);

/* What work_launch does after the driver's call; for kernels that a library such as cuBLAS ran. */
int work_submitted(Work *work, const char *name);
/* The part of that which logs the launch, and checks it in debug mode. */
int work_report(Work *work, const char *name);

enum {
    WORK_COUNTER_BYTES = 16384,
    /* On a stream of ours these follow the counters. Any kernel may leave anything there. */
    WORK_SPARE_BYTES = 128 << 10
};
/* Device memory that is all zero when the work's next kernel starts, and that the kernel must
 * leave so. It lets the last block of a kernel know that it is last, with no memset. */
int work_counters(Work *work, CUdeviceptr *address);

/* Waits for the stream. Releases the GIL, and Ctrl-C interrupts it. Raises in a capture. */
int work_wait(Work *work);

/* Before a driver call that blocks on the stream: waits for kernels where Ctrl-C still works. */
int work_wait_for_kernels(Work *work);

/* Before a blocking read of touched memory: waits for the other streams that have used it. */
int work_wait_for_users(Work *work, Allocation *memory);

/* Whether it is being recorded, by capture() or by another library. */
static inline bool work_is_captured(const Work *work)
{
    return work->queue->capture != NULL;
}

/* Whether capture() records it, which takes every stream's work as one chain. */
bool work_is_in_our_capture(const Work *work);
/* Raises in a capture, saying that `what` cannot be captured. */
int work_refuse_capture(const Work *work, const char *what);

/* For work_touch, on a stream that another library knows. */
int work_follow_deferred(Work *work, const Allocation *memory);

/* For work_begin: see allocation_expose. */
int work_pass_barriers(Work *work);

/* Makes later work on `waiter` wait for what `producer` holds now. Does not block the host. */
int stream_order(CUstream waiter, CUstream producer);
