/* take, put and nonzero as Python sees them. */
#pragma once

#include "array/array.h"

/* An index as a touched array of integers or bools, or IndexError. */
GPUArray *index_array_from(Work *work, PyObject *object);

int take_setup(PyObject *module);
