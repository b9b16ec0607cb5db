/* In, Out and InOut: kernel arguments that copy a host buffer around the launch. */
#pragma once

#include "binding/python.h"

extern PyTypeObject *ArgumentHandler_Type;

int handlers_setup(PyObject *module);
