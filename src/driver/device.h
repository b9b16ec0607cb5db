/* Starting the driver, and the Device type. */
#pragma once

#include "binding/errors.h"

typedef struct {
    PyObject_HEAD
    CUdevice handle; /* the ordinal; -1 until __init__ has run */
} Device;

extern PyTypeObject *Device_Type;

/* Each does nothing the second time. Starting loads too. */
int driver_load(void);
int driver_start(void);

PyObject *device_new(CUdevice handle);
/* Starts the driver, and raises if there is no such device. */
int device_by_ordinal(long ordinal, CUdevice *handle);
/* Takes a Device or an ordinal. */
int device_from_object(PyObject *object, CUdevice *handle);
/* CUDA_DEVICE, else 0. */
int device_default(CUdevice *handle);

int device_setup(PyObject *module);
