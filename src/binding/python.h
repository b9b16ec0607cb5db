/* Python's and NumPy's headers. Include this first. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#define PY_ARRAY_UNIQUE_SYMBOL pycudac_numpy_api
#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#define NPY_TARGET_VERSION NPY_1_23_API_VERSION
#ifndef IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

#include <stdbool.h>
#include <stdint.h>

/* For method tables, whose entries have several signatures. */
#define AS_METHOD(function) ((PyCFunction)(void (*)(void))(function))
#define METH_FAST_KEYWORDS (METH_FASTCALL | METH_KEYWORDS)
