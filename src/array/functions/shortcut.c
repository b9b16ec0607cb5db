#include "array/functions/shortcut.h"

#include "array/engine/elementwise.h"
#include "array/functions/formula.h"

/* The shape and the addresses are copies, since another thread may assign an array's. */
typedef struct {
    OperandType types[MAX_ARITY];
    int array_count;
    GPUArray *arrays[MAX_ARITY];
    CUdeviceptr addresses[1 + MAX_ARITY]; /* the result's comes first */
    int32_t size;
    Shape shape;
} Call;

typedef struct {
    OperandType types[MAX_ARITY];
    DType result;
    int binding_count;
    Binding bindings[MAX_ARITY];
    AlignedKernel kernel;
} Shortcut;

static ContextLocal shortcuts = {.size = sizeof(Shortcut[OPERATION_COUNT])};

static bool add_array(Call *call, GPUArray *array)
{
    if (!(array->flags & ARRAY_CHECKED) || !array_is_c_contiguous(array) || array->allocator ||
        array->address % VECTOR_BYTES || array->size == 0 || array->size > INT32_MAX)
        return false;
    if (call->array_count == 0) {
        call->size = (int32_t)array->size;
        shape_set(&call->shape, array->ndim, array->shape);
    } else if (!shape_equal(array->ndim, array->shape, call->shape.ndim, call->shape.dims)) {
        return false;
    }
    call->arrays[call->array_count++] = array;
    call->addresses[call->array_count] = array->address;
    return true;
}

static bool describe(Call *call, Operation operation, PyObject *const *operands)
{
    const OperationInfo *info = &operation_table[operation];
    call->array_count = 0;
    for (int k = 0; k < info->arity; k++) {
        PyObject *operand = operands[k];
        if (Py_IS_TYPE(operand, GPUArray_Type) && add_array(call, (GPUArray *)operand))
            call->types[k] = (OperandType){((GPUArray *)operand)->dtype, false};
        else if (PyFloat_CheckExact(operand))
            call->types[k] = (OperandType){DTYPE_FLOAT64, true};
        else if (PyLong_CheckExact(operand) && info->rule != RULE_COMPARISON)
            call->types[k] = (OperandType){DTYPE_INT64, true};
        else
            return false;
    }
    return call->array_count > 0;
}

static bool suits(const Shortcut *shortcut, Operation operation, const Call *call)
{
    for (int k = 0; k < operation_table[operation].arity; k++) {
        OperandType kept = shortcut->types[k];
        if (kept.dtype != call->types[k].dtype || kept.weak != call->types[k].weak)
            return false;
    }
    return shortcut->kernel.function != NULL;
}

static int build(Shortcut *shortcut, Context *context, Operation operation, const Call *call,
                 PyObject *const *operands)
{
    Formula formula;
    formula_init(&formula);
    formula.bindings = shortcut->bindings;
    Term terms[MAX_ARITY] = {0};
    for (int k = 0; k < operation_table[operation].arity; k++) {
        shortcut->types[k] = call->types[k];
        terms[k] = (Term){call->types[k], -1, operands[k], k};
        if (!call->types[k].weak && formula_array(&formula, call->types[k].dtype, &terms[k]) < 0)
            return -1;
    }
    Term result;
    if (formula_apply(&formula, operation, terms, DTYPE_OPAQUE, &result) < 0 ||
        expression_output(&formula.expression, result.node) < 0)
        return -1;
    shortcut->result = result.type.dtype;
    shortcut->binding_count = formula.binding_count;
    return elementwise_find_aligned(context, &formula.expression, &shortcut->kernel);
}

/* Gives a copy, since compiling and allocating let other threads run. */
static int find(Shortcut *shortcut, Context *context, Operation operation, const Call *call,
                PyObject *const *operands)
{
    Shortcut *kept = context_local(context, &shortcuts);
    if (!kept)
        return -1;
    *shortcut = kept[operation];
    if (suits(shortcut, operation, call))
        return 0;
    if (build(shortcut, context, operation, call, operands) < 0)
        return -1;
    kept = context_existing_local(context, &shortcuts);
    if (kept)
        kept[operation] = *shortcut;
    return 0;
}

static GPUArray *run(Work *work, Operation operation, Call *call, PyObject *const *operands)
{
    Shortcut shortcut;
    ScalarValue scalars[MAX_ARITY];
    if (find(&shortcut, work->context, operation, call, operands) < 0 ||
        bindings_write(shortcut.bindings, shortcut.binding_count, operands, (char *)scalars) < 0)
        return NULL;
    GPUArray *result = array_new(work, NULL, dtype_descr(shortcut.result), call->shape.ndim,
                                 call->shape.dims, 'C');
    if (!result)
        return NULL;
    call->addresses[0] = result->address;
    if (elementwise_run_aligned(work, &shortcut.kernel, scalars, call->addresses, call->size) < 0)
        Py_CLEAR(result);
    return result;
}

bool shortcut_apply(Operation operation, PyObject *const *operands, PyObject *stream,
                    PyObject **result)
{
    Call call;
    Work work;
    *result = NULL;
    /* A power's kernel depends on the exponent's value, as does a comparison's with an int. */
    if (operation == OP_POWER || !describe(&call, operation, operands))
        return false;
    if (array_work_begin(&work, call.arrays, call.array_count, stream) < 0)
        return true;
    /* Python code may have run before the arrays' memory was pinned. */
    bool applies = describe(&call, operation, operands);
    if (applies)
        *result = (PyObject *)run(&work, operation, &call, operands);
    work_end(&work);
    return applies;
}
