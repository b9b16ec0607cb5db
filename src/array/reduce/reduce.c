#include "array/reduce/reduce.h"

#include "array/core/kinds.h"
#include "array/core/promotion.h"
#include "array/core/result.h"
#include "array/data/inputs.h"
#include "array/run/elementwise.h"
#include "array/index/gather.h"
#include "array/tape/recorder.h"

enum {
    /* So few elements are combined one after another, by an elementwise expression. That is
     * faster, and it can be fused with whatever comes next. */
    MAX_SHORT_COUNT = 4
};

/* One reduction on its way to a launch. */
typedef struct {
    Reduction asked;
    Expression *expression;
    GPUArray *const *inputs;
    int input_count;
    bool as_it_lies; /* the elements are those of the one input */
    Shape shape;
    /* Of the elements. Computed ones lie as they would in a temporary array. */
    Py_ssize_t strides[MAX_DIMS];
    Task task;
} Job;

bool reduction_named(const char *name, ReductionKind *kind)
{
    for (int i = 0; i < REDUCTION_KIND_COUNT; i++) {
        if (strcmp(name, reduction_names[i]) == 0) {
            *kind = (ReductionKind)i;
            return true;
        }
    }
    return false;
}

DType accumulating_dtype(DType dtype)
{
    if (dtype_is_inexact(dtype))
        return dtype;
    return dtype_kind(dtype) == KIND_UINT ? DTYPE_UINT64 : DTYPE_INT64;
}

static DType default_dtype(ReductionKind kind, DType element)
{
    switch (kind) {
    case REDUCE_SUM:
    case REDUCE_PROD:
        return accumulating_dtype(element);
    case REDUCE_MEAN:
        return dtype_is_inexact(element) ? element : DTYPE_FLOAT64;
    case REDUCE_VAR:
    case REDUCE_STD:
        return dtype_is_inexact(element) ? real_dtype(element) : DTYPE_FLOAT64;
    case REDUCE_ANY:
    case REDUCE_ALL:
        return DTYPE_BOOL;
    case REDUCE_ARGMIN:
    case REDUCE_ARGMAX:
        return DTYPE_INT64;
    default:
        return element;
    }
}

static int choose_dtypes(Job *job)
{
    const Reduction *asked = &job->asked;
    ReductionKind kind = asked->kind;
    GPUArray *out = asked->out;
    if (out && require_numeric(out, reduction_names[kind]) < 0)
        return -1;

    DType computed = asked->widens ? dtype_computed(asked->dtype) : asked->dtype;
    if (computed == DTYPE_OPAQUE) {
        computed = default_dtype(kind, job->expression->output_dtypes[0]);
        if (out && computed != DTYPE_BOOL && !finds_position(kind))
            computed = promote_types(computed, out->dtype);
    }
    if ((kind == REDUCE_VAR || kind == REDUCE_STD) && !dtype_is_inexact(computed)) {
        PyErr_Format(PyExc_TypeError, "%s() needs a floating-point dtype, not %s",
                     reduction_names[kind], dtype_name(computed));
        return -1;
    }
    if (out && finds_position(kind) &&
        (dtype_is_inexact(out->dtype) || out->dtype == DTYPE_UINT64)) {
        PyErr_Format(PyExc_TypeError, "the out of %s() must have a dtype that int64 holds, not %s",
                     reduction_names[kind], dtype_name(out->dtype));
        return -1;
    }
    job->task.folding.fold.kind = kind;
    job->task.folding.fold.computed = computed;
    job->task.folding.fold.result = out ? out->dtype : asked->widens ? asked->dtype : computed;
    return 0;
}

static bool is_reduced(const Job *job, int axis)
{
    return job->asked.axes >> axis & 1;
}

/* What NumPy says when there are too few elements. */
static int check_count(const Job *job)
{
    int64_t count = job->task.folding.count;
    ReductionKind kind = job->asked.kind;
    if (count == 0 && (kind == REDUCE_MIN || kind == REDUCE_MAX)) {
        PyErr_Format(PyExc_ValueError,
                     "zero-size array to reduction operation %simum which has no identity",
                     reduction_names[kind]);
        return -1;
    }
    if (count == 0 && finds_position(kind)) {
        PyErr_Format(PyExc_ValueError, "attempt to get %s of an empty sequence",
                     reduction_names[kind]);
        return -1;
    }
    if (count == 0 && kind == REDUCE_MEAN)
        return PyErr_WarnEx(PyExc_RuntimeWarning, "Mean of empty slice", 1);
    if ((kind == REDUCE_VAR || kind == REDUCE_STD) && job->asked.ddof >= (double)count)
        return PyErr_WarnEx(PyExc_RuntimeWarning, "Degrees of freedom <= 0 for slice", 1);
    return 0;
}

static int find_elements(Job *job)
{
    Shape *shape = &job->shape;
    shape->ndim = 0;
    for (int k = 0; k < job->input_count; k++)
        if (shape_broadcast(shape, job->inputs[k]->ndim, job->inputs[k]->shape) < 0)
            return -1;
    Py_ssize_t item_size = dtype_size(job->expression->output_dtypes[0]);
    Py_ssize_t size;
    if (job->input_count > 1 && shape_count(shape->ndim, shape->dims, item_size, &size) < 0)
        return -1;

    const GPUArray *model = elementwise_model(job->inputs, job->input_count, shape);
    if (job->as_it_lies)
        memcpy(job->strides, job->inputs[0]->strides, shape->ndim * sizeof(Py_ssize_t));
    else if (model && !finds_position(job->asked.kind))
        strides_like(shape->ndim, shape->dims, item_size, model->strides, job->strides);
    else
        strides_in_order(shape->ndim, shape->dims, item_size, 'C', job->strides);

    job->task.folding.count = 1;
    for (int axis = 0; axis < shape->ndim; axis++)
        job->task.folding.count *= is_reduced(job, axis) ? shape->dims[axis] : 1;
    return 0;
}

/* `out` if the kernel can write there, or else a new array whose axes lie as the elements' do. */
static GPUArray *make_result(Work *work, const Job *job)
{
    const Reduction *asked = &job->asked;
    DType dtype = job->task.folding.fold.result;
    Layout layout;
    layout.descr = dtype_descr(dtype);
    Shape *shape = &layout.shape;
    Py_ssize_t model[MAX_DIMS];
    int kept = 0;
    shape->ndim = 0;
    for (int axis = 0; axis < job->shape.ndim; axis++) {
        bool reduced = is_reduced(job, axis);
        kept += !reduced;
        if (reduced && !asked->keepdims)
            continue;
        model[shape->ndim] = reduced ? 0 : job->strides[axis];
        shape->dims[shape->ndim++] = reduced ? 1 : job->shape.dims[axis];
    }

    if (asked->out) {
        if (require_out_shape(asked->out, shape->ndim, shape->dims) < 0)
            return NULL;
        bool overlaps = false;
        for (int k = 0; k < job->input_count; k++)
            overlaps |= arrays_overlap(asked->out, job->inputs[k]);
        if (!overlaps)
            return (GPUArray *)Py_NewRef(asked->out);
    }
    if (kept > 1 && elementwise_model(job->inputs, job->input_count, &job->shape))
        strides_like(shape->ndim, shape->dims, dtype_size(dtype), model, layout.strides);
    else
        strides_in_order(shape->ndim, shape->dims, dtype_size(dtype), 'C', layout.strides);
    if (asked->allocator)
        return array_retyped(array_new_from(work, asked->allocator, &layout),
                             array_plain_type(job->inputs[0]));
    return array_new_result(work, job->inputs[0], &layout);
}

/* Lists the axes that count, with those whose elements lie closest first. */
static int order_axes(const Job *job, bool in_c_order, int *order)
{
    int rank = 0;
    for (int axis = job->shape.ndim - 1; axis >= 0; axis--) {
        if (job->shape.dims[axis] < 2 || (is_reduced(job, axis) && !job->task.folding.count))
            continue;
        int place = rank++;
        for (; !in_c_order && place > 0 &&
               stride_magnitude(job->strides[order[place - 1]]) >
                   stride_magnitude(job->strides[axis]);
             place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
    return rank;
}

/* Fills in the task's axes, whose operands are the result and then the inputs. */
static void describe_axes(Job *job, const GPUArray *result, bool in_c_order)
{
    const Shape *shape = &job->shape;
    Py_ssize_t result_strides[MAX_DIMS];
    int64_t positions[MAX_DIMS];
    int64_t count = finds_position(job->asked.kind);
    for (int axis = shape->ndim - 1, own = result->ndim; axis >= 0; axis--) {
        bool reduced = is_reduced(job, axis);
        own -= !reduced || job->asked.keepdims;
        result_strides[axis] = reduced ? 0 : result->strides[own];
        positions[axis] = reduced ? count : 0;
        count *= reduced ? shape->dims[axis] : 1;
    }

    Task *task = &job->task;
    Axes *axes = &task->axes;
    int order[MAX_DIMS];
    axes->rank = order_axes(job, in_c_order, order);
    axes->operand_count = 1 + job->input_count;
    axes->addresses[0] = result->address;
    for (int k = 0; k < job->input_count; k++)
        axes->addresses[1 + k] = job->inputs[k]->address;
    for (int place = 0; place < axes->rank; place++) {
        int axis = order[place];
        int64_t *strides = axes->strides[place];
        axes->extents[place] = shape->dims[axis];
        task->along[place] = positions[axis];
        task->folding.reduced |= (uint32_t)is_reduced(job, axis) << place;
        strides[0] = result_strides[axis];
        for (int k = 0; k < job->input_count; k++) {
            const GPUArray *input = job->inputs[k];
            int own = axis - (shape->ndim - input->ndim);
            strides[1 + k] = own >= 0 && input->shape[own] > 1 ? input->strides[own] : 0;
        }
        if (job->strides[axis] < 0 && is_reduced(job, axis) && !positions[axis] && !in_c_order) {
            axes->addresses[1] += (axes->extents[place] - 1) * strides[1];
            strides[1] = -strides[1];
        }
    }
}

static void choose_tiling(Job *job)
{
    Task *task = &job->task;
    const Axes *axes = &task->axes;
    int item_size = (int)job->inputs[0]->itemsize;
    Axes elements;
    if (!job->as_it_lies) {
        int64_t stride = item_size = dtype_size(job->expression->output_dtypes[0]);
        elements.rank = axes->rank;
        elements.addresses[0] = elements.addresses[1] = 0;
        for (int axis = 0; axis < axes->rank; stride *= axes->extents[axis++]) {
            elements.extents[axis] = axes->extents[axis];
            elements.strides[axis][0] = axes->strides[axis][0];
            elements.strides[axis][1] = stride;
        }
        axes = &elements;
    }
    Axes kept;
    Axes reduced;
    folding_split(&task->folding, axes, task->along, &kept, &reduced);
    folding_tile(&task->folding, &kept, &reduced, item_size);
}

static int submit_long(Work *work, Job *job, const GPUArray *result)
{
    Folding *folding = &job->task.folding;
    Allocation *memories[MAX_ARRAYS] = {result->memory};
    for (int k = 0; k < job->input_count; k++)
        memories[1 + k] = job->inputs[k]->memory;
    describe_axes(job, result, false);
    folding->plan.divisor = Py_MAX((double)folding->count - job->asked.ddof, 0);
    choose_tiling(job);
    Allocation *scratch;
    if (folding_divide(work, folding, MAX_STATE_BYTES, &scratch) < 0)
        return -1;
    job->task.kind = TASK_REDUCE;
    job->task.expression = job->expression->kept;
    int status = tape_submit(work, &job->task, memories);
    Py_XDECREF(scratch);
    return status;
}

static bool is_short(const Job *job)
{
    const Folding *folding = &job->task.folding;
    ReductionKind kind = job->asked.kind;
    DType computed = folding->fold.computed;
    bool is_complex = dtype_kind(computed) == KIND_COMPLEX;
    if (folding->count == 0 || folding->count > MAX_SHORT_COUNT || folding->subset_rank ||
        job->asked.avoids_short)
        return false;
    if (kind == REDUCE_MEAN)
        return dtype_kind(computed) == KIND_FLOAT;
    return kind != REDUCE_VAR && kind != REDUCE_STD && !finds_position(kind) &&
           !(kind == REDUCE_PROD && is_complex);
}

static int express_short(const Job *job, Expression *all)
{
    static const Operation operations[] = {
        [REDUCE_SUM] = OP_ADD,     [REDUCE_PROD] = OP_MULTIPLY, [REDUCE_MIN] = OP_MINIMUM,
        [REDUCE_MAX] = OP_MAXIMUM, [REDUCE_MEAN] = OP_ADD,      [REDUCE_ANY] = OP_ADD,
        [REDUCE_ALL] = OP_MULTIPLY};
    const Folding *folding = &job->task.folding;
    const Expression *one = job->expression;
    Operation operation = operations[job->asked.kind];
    DType computed = folding->fold.computed;
    DType wide = dtype_computed(computed);
    expression_init(all);
    /* As in a longer sum, which starts at zero, zeros of any sign add up to a positive one. */
    int total = operation == OP_ADD ? expression_scalar(all, wide, (double[2]){0}) : -1;
    for (int element = 0; element < folding->count; element++) {
        int inputs[MAX_ARRAYS];
        for (int k = 0; k < one->input_count; k++)
            inputs[k] = expression_array(all, one->input_dtypes[k]);
        int value = expression_splice(all, one, job->task.scalars, inputs);
        value = expression_cast(all, expression_cast(all, value, computed), wide);
        total = total < 0 ? value : expression_binary(all, operation, total, value);
    }
    if (job->asked.kind == REDUCE_MEAN) {
        int count = expression_scalar(all, DTYPE_FLOAT32, &(float){(float)folding->count});
        total = expression_binary(all, OP_DIVIDE, total, count);
    }
    total = expression_cast(all, expression_cast(all, total, computed), folding->fold.result);
    return expression_output(all, total) < 0 ? -1 : expression_identify(all);
}

/* Each input becomes one for each element. */
static int submit_short(Work *work, Job *job, const GPUArray *result)
{
    Expression all;
    if (express_short(job, &all) < 0)
        return -1;
    describe_axes(job, result, true);
    Task *task = &job->task;
    Axes *axes = &task->axes;
    Allocation *memories[MAX_ARRAYS] = {result->memory};
    axes->operand_count = 1 + all.input_count;
    for (int input = all.input_count - 1; input >= 0; input--) {
        int first = 1 + input % job->input_count;
        int64_t element = input / job->input_count;
        memories[1 + input] = job->inputs[first - 1]->memory;
        axes->addresses[1 + input] = axes->addresses[first];
        for (int axis = 0; axis < axes->rank; axis++) {
            axes->strides[axis][1 + input] = axes->strides[axis][first];
            if (task->folding.reduced >> axis & 1) {
                axes->addresses[1 + input] +=
                    element % axes->extents[axis] * axes->strides[axis][first];
                element /= axes->extents[axis];
            }
        }
    }
    for (int axis = 0; axis < axes->rank; axis++)
        if (task->folding.reduced >> axis & 1)
            axes->extents[axis] = 1;
    axes_order(axes);
    task->kind = TASK_GATHER;
    task->expression = all.kept;
    task->scalars = all.scalars;
    return tape_submit(work, task, memories);
}

/* Whether the elements must be stored first: there are none, or copies of their expression would
 * be too much for one kernel. */
static bool needs_temporary(const Job *job)
{
    const Expression *expression = job->expression;
    int64_t copies = is_short(job) ? job->task.folding.count : 1;
    bool fits = copies * expression->input_count < MAX_ARRAYS &&
                copies * (expression->node_count + 8) < MAX_NODES &&
                copies * (expression->scalar_size + 32) < MAX_SCALAR_BYTES;
    return !job->as_it_lies && (job->task.folding.count == 0 || !fits);
}

static int submit(Work *work, Job *job, const GPUArray *result)
{
    return (is_short(job) ? submit_short : submit_long)(work, job, result);
}

static int submit_through_temporary(Work *work, Job *job, const GPUArray *result)
{
    DType dtype = job->expression->output_dtypes[0];
    GPUArray *elements = array_new_ordered(work, NULL, dtype_descr(dtype), job->shape.ndim,
                                           job->shape.dims, job->strides);
    if (!elements)
        return -1;
    Expression identity;
    expression_init(&identity);
    expression_output(&identity, expression_array(&identity, dtype));
    int status =
        elementwise_run_apart(work, job->expression, job->task.scalars, job->inputs, &elements);
    Job plain = *job;
    plain.expression = &identity;
    plain.inputs = &elements;
    plain.input_count = 1;
    plain.as_it_lies = true;
    if (status == 0)
        status = expression_identify(&identity) < 0 ? -1 : submit(work, &plain, result);
    Py_DECREF(elements);
    return status;
}

static GPUArray *run(Work *work, Job *job)
{
    if (job->input_count >= MAX_ARRAYS) {
        PyErr_Format(PyExc_ValueError, "a reduction takes at most %d arrays", MAX_ARRAYS - 1);
        return NULL;
    }
    if (expression_identify(job->expression) < 0 || choose_dtypes(job) < 0 ||
        find_elements(job) < 0 || check_count(job) < 0)
        return NULL;
    GPUArray *result = make_result(work, job);
    int status = 0;
    if (result && job->task.folding.count == 0 && job->asked.kind == REDUCE_SUM)
        status = elementwise_fill(work, result, (double[2]){0});
    else if (result && result->size > 0)
        status = (needs_temporary(job) ? submit_through_temporary : submit)(work, job, result);
    if (status < 0)
        Py_CLEAR(result);
    return deliver(work, result, job->asked.out);
}

/* Most of a job is room for axes, which is left as it is. */
static void job_init(Job *job, const Reduction *reduction, Expression *expression,
                     const void *scalars, GPUArray *const *inputs)
{
    job->asked = *reduction;
    job->expression = expression;
    job->inputs = inputs;
    job->input_count = expression->input_count;
    job->as_it_lies = expression_is_identity(expression);
    job->task.scalars = scalars;
    job->task.folding = (Folding){0};
}

GPUArray *reduce_expression(Work *work, const Reduction *reduction, Expression *expression,
                            const void *scalars, GPUArray *const *inputs)
{
    Job job;
    job_init(&job, reduction, expression, scalars, inputs);
    return run(work, &job);
}

GPUArray *reduce_subset(Work *work, const Reduction *reduction, Expression *expression,
                        GPUArray *const *inputs, GPUArray *indices)
{
    /* The kernel's SubsetMap. */
    struct {
        SubsetArrays arrays;
        PackedLayout layout;
    } map = {.arrays.size = inputs[0]->size};

    Axes axes;
    if (axes_init(&axes, inputs[0]->ndim, inputs[0]->shape, inputs, expression->input_count) < 0 ||
        check_indices(work, indices, map.arrays.size) < 0)
        return NULL;
    if (map.arrays.size == 0)
        axes.rank = 0;
    axes_merge(&axes);
    axes_pack(&axes, 0, true, &map.layout);
    for (int k = 0; k < expression->input_count; k++)
        map.arrays.addresses[k] = axes.addresses[k];

    Job job;
    job_init(&job, reduction, expression, &map, &indices);
    job.input_count = 1;
    job.as_it_lies = true;
    job.task.folding.subset_rank = axes.rank;
    job.task.folding.subset_dtype = indices->dtype;
    job.asked.axes = UINT32_MAX;
    if (!job.asked.allocator)
        job.asked.allocator = inputs[0]->allocator;
    return run(work, &job);
}
