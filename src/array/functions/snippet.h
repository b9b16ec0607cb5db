/* The warm path of ElementwiseKernel. pycudac/elementwise.py writes and compiles its kernels. */
#pragma once

#include "binding/python.h"

int snippet_setup(PyObject *module);
