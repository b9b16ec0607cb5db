/* tools.DeviceMemoryPool: PyCUDA's counts, over blocks of the context's own pool. */
#pragma once

#include "binding/python.h"

int user_pool_setup(PyObject *module);
