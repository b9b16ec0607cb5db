/* The setup function of each group of types. Each adds its names to the module. */
#pragma once

#include "binding/python.h"

int driver_setup(PyObject *module);
int modules_setup(PyObject *module);
int textures_setup(PyObject *module);
int array_setup(PyObject *module);
int elementwise_setup(PyObject *module);
int reductions_setup(PyObject *module);
int numerics_setup(PyObject *module);
