#include "array/engine/launch.h"

#include "array/engine/generate.h"
#include "driver/runtime/history.h"

enum {
    ALIGNED_LOOPS = 256
};

int launch_init(Launch *launch, int64_t blocks, size_t argument_size)
{
    LaunchShape shape;
    if (shape_of_blocks(blocks, &shape) < 0)
        return -1;
    if (argument_size > MAX_ARGUMENT_BYTES) {
        PyErr_SetString(PyExc_ValueError, "the arrays and their axes that cannot be merged are too "
                                          "many for one kernel: make some contiguous");
        return -1;
    }
    launch->kind = LAUNCH_KERNEL;
    launch->grid[0] = shape.grid[0];
    launch->grid[1] = 1;
    launch->threads = BLOCK_THREADS;
    launch->argument_size = argument_size;
    return 0;
}

void launch_describe(Launch *launch, const Axes *axes, const uint8_t *sizes)
{
    launch->operations = NULL;
    launch->rank = 0;
    launch->bytes = 0;
    if (!history_readers)
        return;
    launch->rank = axes->rank;
    memcpy(launch->extents, axes->extents, axes->rank * sizeof(int64_t));
    for (int k = 0; k < axes->operand_count; k++) {
        int64_t bytes = sizes[k];
        for (int axis = 0; axis < axes->rank; axis++)
            bytes *= axes->strides[axis][k] ? axes->extents[axis] : 1;
        launch->bytes += bytes;
    }
}

typedef struct {
    const Expression *expression;
    const Loop *loop;
} LoopDetails;

static void describe_loop(Text *operations, const void *details)
{
    generate_names(operations, ((const LoopDetails *)details)->expression);
}

static void write_loop(Text *source, const char *name, const void *details)
{
    const LoopDetails *own = details;
    generate_map(source, own->expression);
    loop_write(source, own->loop, own->expression, name);
}

static int take_plan(Launch *launch, const Expression *expression, const void *scalars)
{
    Plan *plan = &launch->plan;
    if (launch_init(launch, plan->blocks, plan->argument_size + expression->scalar_size) < 0)
        return -1;
    launch->arguments[0] = plan->argument;
    launch->arguments[1] = memcpy(launch->scalars, scalars, expression->scalar_size);
    return 0;
}

int launch_loop(Context *context, const Expression *expression, const void *scalars, Axes *axes,
                int64_t saving, Launch *launch)
{
    Plan *plan = &launch->plan;
    plan_loop(plan, axes, expression);
    if (take_plan(launch, expression, scalars) < 0)
        return -1;

    /* A group has no id, so that the table alone decides how long it is remembered. */
    static struct {
        void (*family)(Text *, const char *, const void *);
        Loop loop;
        uint64_t id;
        Node nodes[MAX_NODES];
    } key = {.family = write_loop};
    key.loop = plan->loop;
    key.id = expression->id;
    int nodes = expression->id ? 0 : expression->node_count;
    memcpy(key.nodes, expression->nodes, nodes * sizeof(Node));
    KernelOrder order = {&key,       (char *)(key.nodes + nodes) - (char *)&key,
                         saving,     describe_loop,
                         write_loop, &(LoopDetails){expression, &plan->loop}};
    return kernel_order(context, &order, &launch->kernel);
}

typedef struct {
    const Expression *expression;
    Loop loop;
    Kernel *kernel; /* a needed one, so it lasts as long as the context */
} AlignedLoop;

static ContextLocal aligned_loops = {.size = sizeof(AlignedLoop[ALIGNED_LOOPS])};

int launch_aligned_runs(Context *context, const Expression *expression, const void *scalars,
                        Axes *axes, Launch *launch)
{
    AlignedLoop *known = context_local(context, &aligned_loops);
    if (!known)
        return -1;
    known += expression->id % ALIGNED_LOOPS;
    if (known->expression == expression && known->kernel->function) {
        launch->kernel = known->kernel;
        plan_aligned_runs(&launch->plan, axes, &known->loop);
        return take_plan(launch, expression, scalars);
    }
    if (launch_loop(context, expression, scalars, axes, KERNEL_NEEDED, launch) < 0)
        return -1;
    *known = (AlignedLoop){expression, launch->plan.loop, launch->kernel};
    return 0;
}

const char *launch_name(const Launch *launch)
{
    if (launch->kind == LAUNCH_KERNEL)
        return launch->kernel->name;
    return launch->kind == LAUNCH_COPY ? "cuMemcpyDtoD" : "cuMemset";
}

static void add_to_history(const Launch *launch, Queue *queue)
{
    const char *operations = launch->kind == LAUNCH_COPY ? "copy" : "fill";
    if (launch->kind == LAUNCH_KERNEL)
        operations = launch->operations ? launch->operations : launch->kernel->operations.data;
    history_add(&(KernelRecord){launch_name(launch), operations, launch->rank, launch->extents,
                                launch->bytes, queue});
}

/* Each kernel begins with await_earlier_work, so it may start early, which costs the driver and the
 * GPU less. Not where it may be captured, which older drivers refuse. */
static CUresult submit_kernel(const Launch *launch, const Queue *queue, CUstream stream)
{
    LaunchShape shape = {.grid = {launch->grid[0], launch->grid[1], 1},
                         .block = {launch->threads, 1, 1},
                         .programmatic = queue_is_ours_alone(queue)};
    return launch_with_attributes(queue->context, stream, launch->kernel->function, &shape,
                                  (void **)launch->arguments);
}

static CUresult submit(const Launch *launch, const Queue *queue, CUstream stream)
{
    switch (launch->kind) {
    case LAUNCH_COPY:
        return cu.MemcpyDtoDAsync(launch->target, launch->source, launch->size, stream);
    case LAUNCH_FILL_BYTES:
        return cu.MemsetD8Async(launch->target, (uint8_t)launch->source, launch->size, stream);
    case LAUNCH_FILL_WORDS:
        return cu.MemsetD32Async(launch->target, (uint32_t)launch->source, launch->size / 4,
                                 stream);
    default:
        return submit_kernel(launch, queue, stream);
    }
}

CUresult launch_send(const Launch *launch, Queue *queue, CUstream stream)
{
    if (history_readers && stream == queue->stream) /* on a detour, its own must be left alone */
        history_begin(queue);
    CUresult status = submit(launch, queue, stream);
    if (status != CUDA_SUCCESS)
        return status;
    bool is_kernel = launch->kind == LAUNCH_KERNEL;
    queue_count(queue, is_kernel ? launch->argument_size : 0);
    queue->context->launches += is_kernel;
    if (history_readers)
        add_to_history(launch, queue);
    return CUDA_SUCCESS;
}

int launch_raise(const char *name, CUresult status)
{
    if (starts_with(name, "cu"))
        return cuda_check(status, name);
    char detail[KERNEL_NAME_SIZE + 32];
    PyOS_snprintf(detail, sizeof detail, "While launching '%s'", name);
    return cuda_raise_with(status, "cuLaunchKernel", detail);
}

int launch_now(Work *work, const Launch *launch)
{
    bool is_kernel = launch->kind == LAUNCH_KERNEL;
    const char *name = launch_name(launch);
    /* The pending steps' kernels compile beside this one. */
    if (tape_flush() < 0 || (is_kernel && kernel_await(work->context, launch->kernel) < 0) ||
        work_prepare(work, name) < 0)
        return -1;
    CUresult status = launch_send(launch, work->queue, work_stream(work));
    if (status != CUDA_SUCCESS)
        return launch_raise(name, status);
    return is_kernel ? work_report(work, name) : 0;
}
