/* The Function type: a kernel that checks its arguments and launches. */
#pragma once

#include "compile/signature.h"
#include "driver/context.h"

typedef struct Function Function;

extern PyTypeObject *Function_Type;

/* `module` keeps the handle and the signature alive, and answers `.ptx` and `get_function`, by
 * which a function is pickled. `name` is a str. The signature is NULL when nothing is known; a
 * parameter of KIND_UNKNOWN is checked for its size alone. */
PyObject *function_new(PyObject *module, Context *context, CUfunction handle, PyObject *name,
                       const KernelSignature *signature);

int function_setup(PyObject *module);
