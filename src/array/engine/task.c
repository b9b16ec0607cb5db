#include "array/engine/task.h"

#include "array/engine/fusion.h"

static bool are_aligned_runs(const Axes *axes, const uint8_t *sizes)
{
    for (int k = 0; k < axes->operand_count; k++) {
        bool dense = axes->strides[0][k] == sizes[k] || axes->extents[0] == 1;
        if (axes->rank > 1 || !dense || axes->addresses[k] % VECTOR_BYTES)
            return false;
    }
    return true;
}

/* The driver has kernels for one aligned run of memory, and they need no compiling. */
static bool plan_for_driver(const Task *task, int unit, Launch *launch)
{
    const Axes *axes = &task->axes;
    launch->target = axes->addresses[0];
    launch->size = axes->extents[0] * unit;
    if (axes->operand_count == 2) {
        launch->kind = LAUNCH_COPY;
        launch->source = axes->addresses[1];
        return true;
    }
    const char *item = task->scalars;
    bool of_bytes = memcmp(item, item + 1, unit - 1) == 0;
    if (!of_bytes && (launch->size % 4 || (unit > 4 && memcmp(item, item + 4, unit - 4) != 0)))
        return false;
    uint32_t word = 0;
    memcpy(&word, item, Py_MIN(unit, 4));
    word |= unit == 2 ? word << 16 : 0;
    launch->kind = of_bytes ? LAUNCH_FILL_BYTES : LAUNCH_FILL_WORDS;
    launch->source = word;
    return true;
}

/* The task as a group of one. */
static int plan_as_fusion(Context *context, const Task *task, Launch *launch)
{
    static Fusion fusion; /* too large for the stack, and guarded by the GIL */
    const Axes *axes = &task->axes;
    bool reduces = task->kind == TASK_REDUCE;
    fusion_init(&fusion, axes->rank, axes->extents, 1, reduces ? &task->folding : NULL);
    int inputs[MAX_ARRAYS];
    int64_t strides[MAX_AXES];
    for (int k = 0; k < axes->operand_count; k++) {
        for (int axis = 0; axis < axes->rank; axis++)
            strides[axis] = axes->strides[axis][k];
        if (k == 0)
            fusion_place(&fusion, 0, axes->addresses[0], strides);
        else
            inputs[k - 1] =
                fusion_load(&fusion, task->expression->input_dtypes[k - 1], axes->addresses[k],
                            strides, task->kind == TASK_ROLL ? task->along : NULL);
    }
    int value = expression_splice(&fusion.expression, task->expression, task->scalars, inputs);
    if (reduces)
        value = fusion_reduce(&fusion, value, &task->folding, 0);
    fusion.stores[0] = (Store){value, reduces};
    if (value < 0 || !fusion_close(&fusion)) {
        PyErr_SetString(PyExc_ValueError, "the expression is too long for one kernel: split it");
        return -1;
    }
    return fusion_plan(context, &fusion, KERNEL_NEEDED, launch);
}

int task_plan(Context *context, Task *task, Launch *launch)
{
    const Expression *expression = task->expression;
    if (task->kind == TASK_REDUCE &&
        (expression_is_identity(expression) || task->folding.subset_rank))
        return folding_plan(context, &task->folding, expression, task->scalars, &task->axes,
                            task->along, launch);
    if (task->kind != TASK_MAP && task->kind != TASK_BYTES)
        return plan_as_fusion(context, task, launch);

    uint8_t sizes[MAX_ARRAYS] = {0};
    sizes[0] = dtype_size(expression->output_dtypes[0]);
    for (int k = 1; k < task->axes.operand_count; k++)
        sizes[k] = dtype_size(operand_dtype(expression, k));
    launch_describe(launch, &task->axes, sizes);
    axes_merge(&task->axes);
    if (!are_aligned_runs(&task->axes, sizes))
        return launch_loop(context, expression, task->scalars, &task->axes, KERNEL_NEEDED, launch);
    if (task->kind == TASK_BYTES && plan_for_driver(task, sizes[0], launch))
        return 0;
    return launch_aligned_runs(context, expression, task->scalars, &task->axes, launch);
}
