/* Device memory shared between processes: mem_get_ipc_handle and IPCMemoryHandle. */
#pragma once

#include "binding/python.h"

int ipc_memory_setup(PyObject *module);
