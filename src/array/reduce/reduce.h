/* Reduces an expression over some axes of its inputs, in one launch. */
#pragma once

#include "array/core/array.h"
#include "array/engine/folding.h"

typedef struct {
    ReductionKind kind;
    uint32_t axes; /* as parse_axes gives them, for the inputs' broadcast shape */
    bool keepdims;
    DType dtype;         /* DTYPE_OPAQUE for NumPy's choice */
    double ddof;         /* of var and std */
    GPUArray *out;       /* touched and writable, or NULL */
    PyObject *allocator; /* of the result; NULL for that of the first input */
    bool widens;         /* computes in the dtype's compute type, and rounds only the result */
    bool avoids_short;   /* which needs a kernel for each count of elements: see MAX_SHORT_COUNT */
} Reduction;

/* The dtype that NumPy sums and multiplies these elements in. */
DType accumulating_dtype(DType dtype);

/* The kind that NumPy calls `name`, such as "argmax". False if there is none. */
bool reduction_named(const char *name, ReductionKind *kind);

/* The expression has one output, at least one input and no position. Its inputs have been touched,
 * and are broadcast together. Gives a new reference to the result, or NULL with an exception. */
GPUArray *reduce_expression(Work *work, const Reduction *reduction, Expression *expression,
                            const void *scalars, GPUArray *const *inputs);

/* The same over the elements that `indices` names, counted in C order. The one or two inputs have
 * the same shape, and the expression has no scalars. Raises IndexError, so it waits for the GPU. */
GPUArray *reduce_subset(Work *work, const Reduction *reduction, Expression *expression,
                        GPUArray *const *inputs, GPUArray *indices);

/* Sets `axes` from the `axis` argument, as NumPy reads it for the reduction's kind. */
int parse_reduced_axes(PyObject *value, int ndim, Reduction *reduction);

int reductions_setup(PyObject *module);
