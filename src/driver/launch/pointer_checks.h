/* What may be wrong with the memory behind a kernel's pointer: its place, layout and type. */
#pragma once

#include "driver/launch/kernel_arguments.h"

/* Raises for what is sure to fault, and warns of what may be meant. */
int check_pointer(const Call *call, Parameter *parameter, const DevicePointer *pointer);
/* Warns, once for each dtype, ctypes type or address modulo 16, if it does not suit the parameter's
 * struct. */
int check_struct(const Call *call, Parameter *parameter, PyObject *described);
