/* The exception classes, and the one place that turns a driver status into an exception. */
#pragma once

#include "binding/python.h"
#include "cuda/driver_api.h"

extern PyObject *CudaError; /* the base class, pycudac.driver.Error */
extern PyObject *CudaLogicError;
extern PyObject *CudaLaunchError;
extern PyObject *CudaMemoryError;
extern PyObject *CudaRuntimeError;
extern PyObject *DtypeMismatchWarning;
extern PyObject *LayoutWarning;
extern PyObject *SanitizerWarning;

/* Raises for a failed `call`, such as "cuMemAlloc", and returns -1. */
int cuda_raise(CUresult status, const char *call);
/* The same, with a sentence of the caller's (or NULL) after the driver's words. */
int cuda_raise_with(CUresult status, const char *call, const char *detail);

static inline int cuda_check(CUresult status, const char *call)
{
    return status == CUDA_SUCCESS ? 0 : cuda_raise(status, call);
}

/* Calls the driver and gives 0, or -1 with an exception: `CU_CALL(MemAlloc, &address, size)`. */
#define CU_CALL(name, ...) cuda_check(cu.name(__VA_ARGS__), "cu" #name)

/* Whether a status means that a kernel faulted, after which the context is unusable. */
bool status_is_fatal(CUresult status);

/* Whether such a status has been raised yet. */
bool fault_was_raised(void);

/* From now on, a fault's message says that this kernel may have run out of stack. */
void fault_suspect_stack(const char *kernel);

int errors_setup(PyObject *module);
