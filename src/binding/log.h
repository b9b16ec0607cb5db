/* The `pycudac` logger. */
#pragma once

#include "binding/python.h"

/* Cheap enough for every launch: it runs no Python code unless a level has changed. */
bool log_enabled(void);
/* Logs at DEBUG, if that is enabled. The format is PyUnicode_FromFormat's. Never raises. */
void log_debug(const char *format, ...);

int log_setup(PyObject *module);
