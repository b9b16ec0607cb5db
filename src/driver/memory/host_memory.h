/* The HostPointer type: host memory that the GPU can reach. */
#pragma once

#include "driver/memory/allocation.h"

/* The device's view of the memory behind a NumPy array (borrowed), or NULL if it is not ours. */
Allocation *host_memory_behind(PyArrayObject *array, CUdeviceptr *address);

/* Whether the driver knows this host address as page-locked or managed, and its device address. */
bool host_memory_is_mapped(const void *host, CUdeviceptr *address);

int host_memory_setup(PyObject *module);
