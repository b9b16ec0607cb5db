/* The files that make up GPUArray, and what they need from each other. */
#pragma once

#include "array/layout.h"

/* Set by pycudac.compat, for the few places where PyCUDA promises what NumPy's rules do not. */
extern bool pycuda_habits;

/* Each ends with a zero entry. */
extern PyType_Slot subscript_slots[];
extern PyType_Slot protocol_slots[];

/* Like type_add_methods, for GPUArray's properties. */
int array_add_properties(PyGetSetDef *properties);

/* attributes.c */
int assigned_traverse(AssignedLayout *assigned, visitproc visit, void *arg);
void assigned_discard(GPUArray *array);

/* create.c */
int array_init(PyObject *self, PyObject *args, PyObject *kwargs);

/* convert.c: a checked GPUArray if the object is on a device, or else a NumPy array. Another
 * library's array is ordered before the `stream=` argument. */
PyObject *array_or_ndarray(PyObject *object, PyObject *stream);

/* views.c */
GPUArray *array_field(GPUArray *array, PyObject *name);
/* `length` elements along one axis, from `start`. */
GPUArray *array_part(GPUArray *array, int axis, Py_ssize_t start, Py_ssize_t length);

/* copies.c */

/* elementwise_assign, which raises for two dtypes that it cannot convert between. */
int array_assign(Work *work, GPUArray *target, GPUArray *source);
/* Whether the array has this dtype (NULL for any) and order, so that no copy is needed. */
bool array_suits(const GPUArray *array, PyArray_Descr *descr, char order);
int check_casting(PyArray_Descr *from, PyArray_Descr *to, NPY_CASTING casting);
/* target[...] = value, for a touched target and any value. */
int array_store(Work *work, GPUArray *target, PyObject *value);

/* These run in a Work of their own, on a `stream=` argument. */
int array_store_on(GPUArray *target, PyObject *value, PyObject *stream);
GPUArray *array_copy_on(GPUArray *array, PyArray_Descr *descr, char order, PyObject *stream);
GPUArray *array_from_object_on(PyObject *object, PyObject *stream);
/* A copy in another context. A NULL context passes its exception on. */
PyObject *array_to_device(GPUArray *array, Context *context, PyObject *stream);

/* host.c: the host array has the shape of the touched device array, and its dtype in either byte
 * order. */
int array_upload(Work *work, GPUArray *target, PyArrayObject *host, bool asynchronous);
GPUArray *array_from_host(Work *work, PyArrayObject *host, PyObject *allocator, bool asynchronous);
/* a.get() */
PyObject *array_get(GPUArray *array);

int attributes_setup(void);
int create_setup(PyObject *module);
int ramps_setup(PyObject *module);
int views_setup(PyObject *module);
int reshape_setup(void);
int array_copies_setup(void);
int concatenate_setup(PyObject *module);
int host_setup(PyObject *module);
int protocols_setup(void);
int exchange_setup(void);
int convert_setup(PyObject *module);
void as_pointer_setup(void);
