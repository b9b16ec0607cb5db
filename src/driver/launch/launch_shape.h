/* A launch's block, grid and shared memory: parsing them, and naming the limit that they break. */
#pragma once

#include "driver/launch/function_state.h"

/* An integer, or a sequence of one to three. An absent value leaves `extents` as they are. */
int parse_extents(PyObject *value, const char *what, unsigned extents[3]);

/* Also opts the kernel in to large shared memory. Its context must be current. */
int launch_shape_check(Function *function, const LaunchShape *shape);
