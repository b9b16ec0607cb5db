/* A kernel with its arguments, or a copy or fill for the driver, ready for a stream. */
#pragma once

#include "array/engine/kernel_table.h"
#include "array/engine/plan.h"

enum {
    MAX_ARGUMENT_BYTES = 4096 - 16 /* the driver's limit, less the arguments' padding */
};

typedef enum {
    LAUNCH_KERNEL,
    LAUNCH_COPY,
    LAUNCH_FILL_BYTES,
    LAUNCH_FILL_WORDS
} LaunchKind;

typedef struct {
    LaunchKind kind;
    Kernel *kernel; /* NULL if it is optional, and not worth compiling yet */
    unsigned grid[2];
    unsigned threads;
    size_t argument_size;
    void *arguments[5]; /* they point into `scalars` and `plan` */

    /* For the driver. A fill's source is its value. */
    CUdeviceptr target;
    uint64_t source;
    size_t size;

    /* For the history, and only set while one is kept. */
    int rank;
    int64_t extents[MAX_AXES];
    int64_t bytes;
    const char *operations; /* NULL for the kernel's own */

    _Alignas(8) char scalars[MAX_SCALAR_BYTES];
    Plan plan;
} Launch;

/* Starts the launch of a kernel with blocks of BLOCK_THREADS. Raises if they are too many. */
int launch_init(Launch *launch, int64_t blocks, size_t argument_size);
/* Notes the shape, and the bytes of the operands, whose item sizes are given. */
void launch_describe(Launch *launch, const Axes *axes, const uint8_t *sizes);

/* Plans an elementwise kernel in one of plan.h's loops, and orders it. The axes are merged. */
int launch_loop(Context *context, const Expression *expression, const void *scalars, Axes *axes,
                int64_t saving, Launch *launch);
/* The same for a kept expression whose operands are each one aligned run. Its loop is then always
 * the same, and is remembered. */
int launch_aligned_runs(Context *context, const Expression *expression, const void *scalars,
                        Axes *axes, Launch *launch);

static inline bool launch_is_ready(const Launch *launch)
{
    return launch->kind != LAUNCH_KERNEL || (launch->kernel && launch->kernel->function);
}

/* Puts a ready launch on the queue's stream, or on one that stands in for it. Runs no Python. */
CUresult launch_send(const Launch *launch, Queue *queue, CUstream stream);
/* Raises the failure of launch_send. */
int launch_raise(const char *name, CUresult status);
const char *launch_name(const Launch *launch);

/* Waits for the kernel, and sends the launch after the pending steps. */
int launch_now(Work *work, const Launch *launch);
