/* Products as sums, which go on the tape: they fuse with their neighbours, and a loop over rows
 * runs many to a launch. With a vector they are near cuBLAS, and for a few long sums faster. */
#include "array/numerics/matmul.h"
#include "array/reduce/reduce.h"

enum {
    FEW_SUMS = 64,
    MANY_TERMS = 4096,
    /* Such operands are those of a loop's first rows. One kernel had better serve all the rows. */
    SMALL_OPERAND = 1024
};

bool sums_serve(const GPUArray *a, const GPUArray *b)
{
    if (a->ndim > 2 || b->ndim > 2)
        return false;
    return a->ndim == 1 || b->ndim == 1 ||
           (b->shape[0] >= MANY_TERMS && a->shape[0] <= FEW_SUMS / Py_MAX(b->shape[1], 1));
}

static int express_term(Expression *term, const GPUArray *a, const GPUArray *b, DType computed)
{
    expression_init(term);
    int left = expression_cast(term, expression_array(term, a->dtype), computed);
    int right = expression_cast(term, expression_array(term, b->dtype), computed);
    return expression_output(term, expression_binary(term, OP_MULTIPLY, left, right));
}

GPUArray *sums_multiply(Work *work, GPUArray *a, GPUArray *b, GPUArray *out, DType dtype)
{
    Expression term;
    if (express_term(&term, a, b, dtype_computed(dtype)) < 0)
        return NULL;
    Reduction sum = {.kind = REDUCE_SUM,
                     .axes = 1u << (a->ndim - 1),
                     .dtype = dtype,
                     .out = out,
                     .widens = dtype_is_widened(dtype),
                     .avoids_short = Py_MAX(a->size, b->size) <= SMALL_OPERAND};
    if (b->ndim == 1)
        return reduce_expression(work, &sum, &term, term.scalars, (GPUArray *[]){a, b});

    /* With one more axis, along which it meets the columns of b. */
    Py_ssize_t shape[3] = {1, 1, 1}, strides[3] = {0};
    memcpy(shape, a->shape, a->ndim * sizeof *shape);
    memcpy(strides, a->strides, a->ndim * sizeof *strides);
    GPUArray *left = array_view(a, a->descr, a->ndim + 1, shape, strides, 0);
    if (!left)
        return NULL;
    GPUArray *result = reduce_expression(work, &sum, &term, term.scalars, (GPUArray *[]){left, b});
    Py_DECREF(left);
    return result;
}
