/* The base of TextureObject and SurfaceObject: it owns the driver's handle, and keeps what the
 * handle reads from being freed. The Python classes work out the descriptions. */
#pragma once

#include "binding/python.h"

int texture_setup(PyObject *module);
