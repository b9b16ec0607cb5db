#include "binding/errors.h"

PyObject *CudaError;
PyObject *CudaLogicError;
PyObject *CudaLaunchError;
PyObject *CudaMemoryError;
PyObject *CudaRuntimeError;
PyObject *DtypeMismatchWarning;
PyObject *LayoutWarning;
PyObject *SanitizerWarning;

static bool fault_raised;

bool fault_was_raised(void)
{
    return fault_raised;
}

static char stack_advice[512];

void fault_suspect_stack(const char *kernel)
{
    PyOS_snprintf(stack_advice, sizeof stack_advice,
                  " Kernel '%.200s' is recursive, and may have run out of stack: raise "
                  "Context.set_limit(limit.STACK_SIZE, bytes) before its launch.",
                  kernel);
}

bool status_is_fatal(CUresult status)
{
    switch (status) {
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
        return true;
    default:
        return false;
    }
}

/* PyCUDA's sorting of statuses, which programs rely on in `except` clauses. */
static PyObject *class_of(CUresult status)
{
    switch (status) {
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING:
        return CudaLaunchError;
    case CUDA_ERROR_OUT_OF_MEMORY:
        return CudaMemoryError;
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_FILE_NOT_FOUND:
    case CUDA_ERROR_NOT_READY:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
        return CudaRuntimeError;
    case CUDA_ERROR_UNKNOWN:
        return CudaError;
    default:
        return CudaLogicError;
    }
}

static const char *advice_for(CUresult status)
{
    if (status == CUDA_ERROR_LAUNCH_TIMEOUT) {
        return "This GPU drives a display, and the system's watchdog stopped a kernel that ran too "
               "long: 2 seconds, on Windows. The context is lost, so restart the process. Split "
               "the work into shorter launches, use another GPU, or raise the limit (on Windows, "
               "the registry's TdrDelay: see docs/windows.md).";
    }
    if (status_is_fatal(status)) {
        return "A kernel faulted, so the context and its memory are lost: restart the process. "
               "Kernels run asynchronously, so the cause may be an earlier launch; run with "
               "PYCUDAC_DEBUG=1 to find it.";
    }
    switch (status) {
    case CUDA_ERROR_NO_DEVICE:
        return "The NVIDIA driver sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES, or set "
               "PYCUDAC_DRIVER=sim to run on the CPU.";
    case CUDA_ERROR_STUB_LIBRARY:
        return "The libcuda that was found is the toolkit's stub. Take its stubs folder off "
               "LD_LIBRARY_PATH and install the NVIDIA driver.";
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        return "The driver's library and kernel module differ. Reboot after a driver update.";
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
        return "NVRTC is newer than the driver. `python -m pycudac info` says what to install.";
    default:
        return NULL;
    }
}

static void raise_no_entry(const char *call)
{
    int needed = driver_api_version_of(call);
    if (needed > OLDEST_DRIVER_VERSION) {
        PyErr_Format(CudaLogicError, "%s needs an NVIDIA driver for CUDA %d.%d or newer", call,
                     needed / 1000, needed % 1000 / 10);
    } else {
        PyErr_Format(CudaLogicError, "%s is not supported by the driver in use", call);
    }
}

int cuda_raise_with(CUresult status, const char *call, const char *detail)
{
    if (status == STATUS_FORKED) {
        PyErr_SetString(CudaLogicError,
                        "CUDA cannot be used in a process forked after CUDA was started. Start "
                        "workers with multiprocessing.get_context(\"spawn\") instead.");
        return -1;
    }
    if (status == STATUS_NO_ENTRY) {
        raise_no_entry(call);
        return -1;
    }
    fault_raised |= status_is_fatal(status);
    const char *words = NULL;
    if (cu.GetErrorString(status, &words) != CUDA_SUCCESS || !words)
        words = status == CUDA_ERROR_NOT_INITIALIZED ? "initialization error" : "unknown error";
    const char *advice = advice_for(status);
    PyErr_Format(class_of(status), "%s failed: %s%s%s%s%s%s", call, words, detail ? ". " : "",
                 detail ? detail : "", advice ? "\n" : "", advice ? advice : "",
                 status_is_fatal(status) ? stack_advice : "");
    return -1;
}

int cuda_raise(CUresult status, const char *call)
{
    return cuda_raise_with(status, call, NULL);
}

/* PyCUDA's classes, and our warnings. Making them here spares `import pycudac` a file. */
int errors_setup(PyObject *module)
{
    const struct {
        PyObject **slot;
        const char *name;
        PyObject **base;
        PyObject *second_base;
        const char *doc;
    } classes[] = {
        {&CudaError, "pycudac.driver.Error", &PyExc_Exception, NULL,
         "The base class of every CUDA error."},
        {&CudaLogicError, "pycudac.driver.LogicError", &CudaError, NULL,
         "The program asked for something invalid, or a kernel accessed memory illegally."},
        {&CudaLaunchError, "pycudac.driver.LaunchError", &CudaError, NULL,
         "A kernel could not be launched, or failed while it ran."},
        {&CudaMemoryError, "pycudac.driver.MemoryError", &CudaError, PyExc_MemoryError,
         "Device or page-locked memory ran out."},
        {&CudaRuntimeError, "pycudac.driver.RuntimeError", &CudaError, PyExc_RuntimeError,
         "The machine lacks something: a driver, a GPU or a library."},
        {&DtypeMismatchWarning, "pycudac.driver.DtypeMismatchWarning", &PyExc_UserWarning, NULL,
         "An array's dtype differs from the type that a kernel reads it as."},
        {&LayoutWarning, "pycudac.driver.LayoutWarning", &PyExc_UserWarning, NULL,
         "A kernel gets only the address of an array that is not in C order, or has gaps."},
        {&SanitizerWarning, "pycudac.driver.SanitizerWarning", &PyExc_UserWarning, NULL,
         "The simulator saw a data race, or a read of uninitialised memory, in a kernel."},
    };
    for (size_t i = 0; i < Py_ARRAY_LENGTH(classes); i++) {
        PyObject *second_base = classes[i].second_base;
        PyObject *bases = PyTuple_Pack(second_base ? 2 : 1, *classes[i].base, second_base);
        PyObject *made =
            bases ? PyErr_NewExceptionWithDoc(classes[i].name, classes[i].doc, bases, NULL) : NULL;
        Py_XDECREF(bases);
        if (!made || PyModule_AddType(module, (PyTypeObject *)made) < 0)
            return -1;
        *classes[i].slot = made;
    }
    return 0;
}
