#include "driver/module/loader.h"

#include "binding/arguments.h"
#include "binding/objects.h"
#include "compile/list.h"
#include "cuda/heap.h"
#include "driver/wait.h"

/* Modules that could not be waited for when they were dropped. */
typedef struct {
    CUmodule *handles;
    int count;
} Postponed;

static void forget_postponed(void *data)
{
    Postponed *postponed = data;
    heap_free(postponed->handles);
    *postponed = (Postponed){0};
}

static ContextLocal postponed_local = {.size = sizeof(Postponed), .clear = forget_postponed};

static void add_option(JitOptions *options, CUjit_option key, uintptr_t value)
{
    options->keys[options->count] = key;
    options->values[options->count++] = (void *)value; /* NOLINT(performance-no-int-to-ptr) */
}

/* The others take addresses, which the driver would read or write unchecked. */
static bool takes_a_number(int key)
{
    switch (key) {
    case CU_JIT_MAX_REGISTERS:
    case CU_JIT_THREADS_PER_BLOCK:
    case CU_JIT_WALL_TIME:
    case CU_JIT_OPTIMIZATION_LEVEL:
    case CU_JIT_TARGET_FROM_CUCONTEXT:
    case CU_JIT_TARGET:
    case CU_JIT_FALLBACK_STRATEGY:
    case CU_JIT_GENERATE_DEBUG_INFO:
    case CU_JIT_LOG_VERBOSE:
    case CU_JIT_GENERATE_LINE_INFO:
    case CU_JIT_CACHE_MODE:
        return true;
    default:
        return false;
    }
}

static int add_pair(JitOptions *options, PyObject *pair)
{
    int key = 0;
    unsigned value = 0;
    PyObject *number = NULL;
    if (!PyArg_Parse(pair, "(iO);options must be a list of (jit_option, value) pairs", &key,
                     &number))
        return -1;
    if (!takes_a_number(key)) {
        PyErr_Format(PyExc_ValueError,
                     "jit_option %d cannot be set from Python; message_handler gets the logs", key);
        return -1;
    }
    if (options->count == MAX_JIT_OPTIONS) {
        PyErr_SetString(PyExc_ValueError, "options has more pairs than there are options");
        return -1;
    }
    if (parse_unsigned(number, "a jit_option's value", &value) < 0)
        return -1;
    add_option(options, (CUjit_option)key, value);
    return 0;
}

static int add_pairs(JitOptions *options, PyObject *pairs)
{
    PyObject *items = PySequence_Tuple(pairs);
    int status = items ? 0 : -1;
    for (Py_ssize_t i = 0; status == 0 && i < PyTuple_GET_SIZE(items); i++) {
        PyObject *pair = PySequence_Tuple(PyTuple_GET_ITEM(items, i));
        status = pair ? add_pair(options, pair) : -1;
        Py_XDECREF(pair);
    }
    Py_XDECREF(items);
    return status;
}

JitOptions *jit_options_new(PyObject *pairs, bool verbose)
{
    JitOptions *options = heap_zeroed(1, sizeof *options);
    if (!options) {
        PyErr_NoMemory();
        return NULL;
    }
    add_option(options, CU_JIT_INFO_LOG_BUFFER, (uintptr_t)options->info_log);
    add_option(options, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, JIT_LOG_SIZE - 1);
    add_option(options, CU_JIT_ERROR_LOG_BUFFER, (uintptr_t)options->error_log);
    add_option(options, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, JIT_LOG_SIZE - 1);
    if (verbose)
        add_option(options, CU_JIT_LOG_VERBOSE, 1);
    if (is_given(pairs) && add_pairs(options, pairs) < 0) {
        heap_free(options);
        return NULL;
    }
    return options;
}

int jit_report(const JitOptions *options, PyObject *handler, CUresult status, const char *call)
{
    if (is_given(handler)) {
        PyObject *info = PyUnicode_FromFormat("%s", options->info_log);
        PyObject *errors = info ? PyUnicode_FromFormat("%s", options->error_log) : NULL;
        PyObject *success = status == CUDA_SUCCESS ? Py_True : Py_False;
        PyObject *answer =
            errors ? PyObject_CallFunctionObjArgs(handler, success, info, errors, NULL) : NULL;
        Py_XDECREF(info);
        Py_XDECREF(errors);
        if (!answer)
            return -1;
        Py_DECREF(answer);
    }
    if (status == CUDA_SUCCESS)
        return 0;
    return cuda_raise_with(status, call, *options->error_log ? options->error_log : NULL);
}

int loader_load(const char *image, const JitRequest *jit, CUmodule *handle)
{
    CUresult status = CUDA_SUCCESS;
    JitOptions *options = jit ? jit->options : NULL;
    Py_BEGIN_ALLOW_THREADS;
    status =
        options ? cu.ModuleLoadDataEx(handle, image, options->count, options->keys, options->values)
                : cu.ModuleLoadData(handle, image);
    Py_END_ALLOW_THREADS;
    int outcome = options ? jit_report(options, jit->message_handler, status, "cuModuleLoadDataEx")
                          : cuda_check(status, "cuModuleLoadData");
    if (outcome < 0 && status == CUDA_SUCCESS)
        cu.ModuleUnload(*handle);
    if (outcome < 0)
        *handle = NULL;
    return outcome;
}

/* With no memory for the note, the module stays until its context goes. */
static void postpone(Postponed *postponed, CUmodule handle)
{
    CUmodule *handles =
        postponed ? list_grow(postponed->handles, postponed->count, sizeof(CUmodule)) : NULL;
    if (handles) {
        postponed->handles = handles;
        handles[postponed->count++] = handle;
    }
}

static void unload_now(CUmodule handle, Postponed earlier, bool wait)
{
    Py_BEGIN_ALLOW_THREADS;
    if (wait || earlier.count > 0)
        cu.CtxSynchronize();
    cu.ModuleUnload(handle);
    for (int i = 0; i < earlier.count; i++)
        cu.ModuleUnload(earlier.handles[i]);
    Py_END_ALLOW_THREADS;
    heap_free(earlier.handles);
}

void loader_unload(Context *context, CUmodule handle, bool may_be_running)
{
    ContextScope scope;
    if (!context_enter_to_free(&scope, context))
        return;
    SavedError saved = error_save();
    Postponed *postponed = context_local(context, &postponed_local);
    error_restore(saved);
    /* A wait would end a capture, and after Ctrl-C it would wait for the very kernel again. */
    if (context->captures > 0 || wait_was_interrupted()) {
        postpone(postponed, handle);
    } else {
        Postponed earlier = postponed ? *postponed : (Postponed){0};
        if (postponed)
            *postponed = (Postponed){0};
        unload_now(handle, earlier, may_be_running);
    }
    context_leave(&scope);
}
