/* Launches the kernels that pycudac.reduction and pycudac.scan build from a user's expressions. */
#pragma once

#include "binding/python.h"

int custom_setup(PyObject *module);
