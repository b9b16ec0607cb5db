/* An expression built from Python's operands, by one function call or by the tracer of `fuse`, and
 * run with NumPy's rules for broadcasting and `out=`. Each function gives 0, or -1. */
#pragma once

#include "array/engine/expression.h"
#include "array/functions/operand.h"

/* A node, or a scalar. A scalar becomes a node at each use, in the dtype that the use asks for. */
typedef struct {
    OperandType type;
    int node;         /* -1 for a scalar */
    PyObject *scalar; /* borrowed */
    int variable;     /* the number of a scalar that differs from run to run, or -1 */
} Term;

/* Where a variable's value goes in the scalars. */
typedef struct {
    int variable;
    int offset;
    DType dtype;
    bool is_exponent; /* of an integer, so it may not be negative */
} Binding;

typedef struct {
    /* Where the scalars hold the address at which the kernel reports a negative exponent, or -1. */
    int flag_offset;
    int flag_node;
    int binding_count;
    Binding *bindings; /* room for each use of a variable; NULL when there are none */
    Expression expression;
} Formula;

void formula_init(Formula *formula);

static inline Term scalar_term(PyObject *scalar, OperandType type)
{
    return (Term){type, -1, scalar, -1};
}

int formula_array(Formula *formula, DType dtype, Term *term);
/* `dtype` is a ufunc's argument of that name, or DTYPE_OPAQUE. */
int formula_apply(Formula *formula, Operation operation, const Term *arguments, DType dtype,
                  Term *result);
/* NumPy's unsafe cast. The term becomes a node. */
int formula_cast(Formula *formula, Term *term, DType dtype);
/* The same, but raises if `function` could not write the term to an array of that dtype. */
int formula_cast_result(Formula *formula, Term *term, DType dtype, const char *function);

int bindings_write(const Binding *bindings, int count, PyObject *const *variables, char *scalars);
/* Writes the variables' values into a copy of the scalars. */
int formula_bind(const Formula *formula, PyObject *const *variables, char *scalars);
