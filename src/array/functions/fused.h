/* The callable that `pycudac.fuse` gives. */
#pragma once

#include "binding/python.h"

int fused_setup(PyObject *module);
