/* `_core._random`, which pycudac.curandom.Generator draws its arrays with. */
#pragma once

#include "binding/python.h"

int random_setup(PyObject *module);
