#include "driver/module/builtin.h"

#include <stdatomic.h>

#include "base/heap.h"
#include "base/os.h"
#include "driver/module/compiler.h"

extern const EmbeddedFile kernel_files[];

enum {
    MAX_WORKERS = 16,
    CPUS_PER_OPTIONAL_BUILD = 4
};

typedef enum {
    BUILD_WAITING,
    BUILD_RUNNING,
    BUILD_DONE
} BuildState;

struct Build {
    BuiltinCompile *job;
    int64_t worth;
    _Atomic BuildState state;
    atomic_int references; /* the owner's, and a running thread's */
    Build *_Atomic next;
};

/* Nothing is allocated under this lock, since tracemalloc would then wait for the GIL. */
static OsMonitor lock = OS_MONITOR_INIT;
static Build *_Atomic waiting;
static int workers;
static int running;
static int optional_running;
static int pauses;
static int cpus;
static atomic_bool optional_stopped;

static BuiltinCompile *prepare(const Context *context, const char *name, const char *source)
{
    static const char *const options[] = {"--fmad=false", NULL};
    return compiler_prepare(context, name, source, kernel_files, options);
}

int builtin_prepare(const Context *context)
{
    BuiltinCompile *job = prepare(context, "", "");
    compiler_discard(job);
    cpus = Py_MIN(os_usable_cpus(), MAX_WORKERS);
    return job ? 0 : -1;
}

static void unlink_build(Build *build)
{
    Build *_Atomic *link = &waiting;
    while (*link && *link != build)
        link = &(*link)->next;
    if (*link)
        *link = build->next;
}

static void drop_reference(Build *build)
{
    if (--build->references > 0)
        return;
    compiler_discard(build->job);
    heap_free(build);
}

/* Called and left with the lock held. */
static void run(Build *build)
{
    unlink_build(build);
    build->state = BUILD_RUNNING;
    running++;
    build->references++;
    os_unlock(&lock);
    compiler_execute(build->job, false);
    build->state = BUILD_DONE;
    drop_reference(build);
    os_lock(&lock);
    running--;
    os_wake_all(&lock);
}

static int optional_share(void)
{
    return Py_MAX(cpus / CPUS_PER_OPTIONAL_BUILD, 1);
}

/* Compiles slow each other down, so optional ones let those that are waited for finish. */
static bool may_run(const Build *build)
{
    bool has_room = optional_running < optional_share() && running == optional_running;
    return !pauses && (!build->worth || (has_room && !optional_stopped));
}

static void *work_through_builds(void *Py_UNUSED(unused))
{
    os_lock(&lock);
    while (waiting && may_run(waiting)) {
        bool optional = waiting->worth;
        optional_running += optional;
        run(waiting);
        optional_running -= optional;
    }
    workers--;
    os_wake_all(&lock);
    os_unlock(&lock);
    return NULL;
}

/* Called with the lock held. */
static void add_worker(void)
{
    if (waiting && workers < cpus && may_run(waiting) && os_thread_start(work_through_builds, NULL))
        workers++;
}

/* Called with the lock held. A lone build gets no worker, since each new thread that compiles has
 * to fault in a heap of its own. */
static void start_needed_besides(const Build *own)
{
    for (const Build *build = waiting; build && !build->worth; build = build->next)
        if (build != own)
            add_worker();
}

static bool goes_before(const Build *one, const Build *other)
{
    return !one->worth || (other->worth && one->worth >= other->worth);
}

Build *build_start(const Context *context, const char *name, const char *source, int64_t worth)
{
    Build *build = heap_zeroed(1, sizeof *build);
    if (!build)
        return (Build *)PyErr_NoMemory();
    if (!(build->job = prepare(context, name, source))) {
        heap_free(build);
        return NULL;
    }
    build->worth = worth;
    build->references = 1;
    os_lock(&lock);
    Build *_Atomic *link = &waiting;
    while (*link && goes_before(*link, build))
        link = &(*link)->next;
    build->next = *link;
    *link = build;
    os_unlock(&lock);
    return build;
}

bool build_is_done(const Build *build)
{
    return build->state == BUILD_DONE;
}

void builds_resume(void)
{
    if (!waiting)
        return;
    os_lock(&lock);
    for (int started = 0; started < optional_share(); started++)
        add_worker();
    os_unlock(&lock);
}

void build_release(Build *build)
{
    if (!build)
        return;
    os_lock(&lock);
    unlink_build(build);
    os_unlock(&lock);
    drop_reference(build);
}

void builds_finish(void)
{
    PyThreadState *thread = PyEval_SaveThread();
    os_lock(&lock);
    pauses++;
    while (workers > 0)
        os_wait(&lock);
    pauses--;
    os_unlock(&lock);
    PyEval_RestoreThread(thread);
}

void builds_stop_optional(void)
{
    optional_stopped = true;
}

static int load(BuiltinCompile *job, const char *name, bool keeps_gil, CUmodule *module,
                CUfunction *function)
{
    const Text *image = compiler_conclude(job);
    if (!image)
        return -1;
    /* Loading waits for running kernels. */
    PyThreadState *thread = keeps_gil ? NULL : PyEval_SaveThread();
    CUmodule loaded = NULL;
    CUfunction found = NULL;
    CUresult status = cu.ModuleLoadData(&loaded, image->data);
    const char *call = status == CUDA_SUCCESS ? "cuModuleGetFunction" : "cuModuleLoadData";
    if (status == CUDA_SUCCESS &&
        (status = cu.ModuleGetFunction(&found, loaded, name)) != CUDA_SUCCESS)
        cu.ModuleUnload(loaded);
    if (thread)
        PyEval_RestoreThread(thread);
    if (status != CUDA_SUCCESS)
        return cuda_raise_with(status, call, name);
    *module = loaded;
    *function = found;
    return 0;
}

int build_load(Build *build, const char *name, CUmodule *module, CUfunction *function)
{
    PyThreadState *thread = PyEval_SaveThread();
    os_lock(&lock);
    start_needed_besides(build);
    if (build->state == BUILD_WAITING)
        run(build);
    while (build->state != BUILD_DONE)
        os_wait(&lock);
    os_unlock(&lock);
    PyEval_RestoreThread(thread);
    return load(build->job, name, false, module, function);
}

int builtin_load(const Context *context, const char *name, const char *source, CUmodule *module,
                 CUfunction *function)
{
    BuiltinCompile *job = prepare(context, name, source);
    if (!job)
        return -1;
    os_lock(&lock);
    start_needed_besides(NULL); /* they reach the disk cache, for the loads that follow */
    os_unlock(&lock);
    compiler_execute(job, false);
    int status = load(job, name, true, module, function);
    compiler_discard(job);
    return status;
}

static PyObject *kernel_headers(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    PyObject *headers = PyDict_New();
    for (const EmbeddedFile *file = kernel_files; headers && file->name; file++) {
        PyObject *text = PyUnicode_FromString(file->text);
        if (!text || PyDict_SetItemString(headers, file->name, text) < 0)
            Py_CLEAR(headers);
        Py_XDECREF(text);
    }
    return headers;
}

static PyMethodDef module_functions[] = {
    {"_kernel_headers", kernel_headers, METH_NOARGS,
     "_kernel_headers($module, /)\n--\n\nThe device code of the built-in operations, by file "
     "name."},
    {0},
};

int builtin_setup(PyObject *module)
{
    return PyModule_AddFunctions(module, module_functions);
}
