#include "driver/module/compiler.h"

#include "base/heap.h"
#include "base/os.h"
#include "binding/log.h"
#include "binding/objects.h"
#include "cuda/nvrtc_api.h"

#define DEFAULT_CACHE_LIMIT ((int64_t)1 << 30)

enum {
    OLDEST_PTX_ARCHITECTURE = 75, /* that every NVRTC from 12.0 knows */
    NS_PER_MS = 1000000,
};

struct BuiltinCompile {
    CompileRequest request;
    Options options;
    Strings texts; /* the label and the source */
    Text cache_folder;
    CompileResult result;
    CompileStatus status;
    int64_t time;
};

static Toolchain toolchain;
static Strings toolchain_paths;
static bool toolchain_suits_driver;

static int capability_of(const Context *context)
{
    return context ? context->limits.major * 10 + context->limits.minor : 0;
}

/* `found` is what _toolkit.toolchain gives: four strings, then the include folders. */
static int remember_toolchain(PyObject *found)
{
    Strings paths = {0};
    Strings folders = {0};
    for (Py_ssize_t i = 0; PyTuple_Check(found) && i < PyTuple_GET_SIZE(found); i++) {
        const char *path = PyBytes_AsString(PyTuple_GET_ITEM(found, i));
        if (!path)
            break;
        strings_add(i < 4 ? &paths : &folders, path);
    }
    if (PyErr_Occurred() || paths.count < 4 || paths.failed || folders.failed) {
        strings_free(&paths);
        strings_free(&folders);
        if (!PyErr_Occurred())
            PyErr_NoMemory();
        return -1;
    }
    toolchain_paths = paths;
    char **items = toolchain_paths.items;
    toolchain = (Toolchain){items[0], *items[1] ? items[1] : NULL, items[2], items[3],
                            folders,  recipe_decode_file};
    return 0;
}

/* With no context, `capability` is that of the code asked for. */
static int find_toolchain(const Context *context, int capability)
{
    if (toolchain.library && (toolchain_suits_driver || !context))
        return 0;
    int driver_version = 0;
    if (context && CU_CALL(DriverGetVersion, &driver_version) < 0)
        return -1;
    PyObject *found = call_python(PY_TOOLCHAIN, "ii", driver_version,
                                  context ? capability_of(context) : capability);
    int status = !found ? -1 : toolchain.library ? 0 : remember_toolchain(found);
    toolchain_suits_driver |= status == 0 && context;
    Py_XDECREF(found);
    return status;
}

static const char *setting(const char *ours, const char *pycudas)
{
    const char *value = os_environment(ours);
    return value ? value : os_environment(pycudas);
}

static int read_cache_limit(int64_t *limit)
{
    const char *text = os_environment("PYCUDAC_CACHE_LIMIT");
    *limit = DEFAULT_CACHE_LIMIT;
    if (!text)
        return 0;
    static const char units[] = "KMG";
    char *end = NULL;
    long long number = strtoll(text, &end, 10);
    const char *unit = *end ? strchr(units, Py_TOUPPER(*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (end == text || end[unit != NULL] || number < 0 || number > INT64_MAX >> shift) {
        PyErr_Format(PyExc_ValueError,
                     "PYCUDAC_CACHE_LIMIT must be a size such as 500M or 2G, not '%s'", text);
        return -1;
    }
    *limit = (int64_t)number << shift;
    return 0;
}

/* Leaves the folder empty when there is to be no cache. The environment is read at each compile,
 * and with the GIL, since Python may be changing it. */
static void find_cache_folder(const Recipe *recipe, Text *folder)
{
    if (setting("PYCUDAC_DISABLE_CACHE", "PYCUDA_DISABLE_CACHE") || (recipe && recipe->uncached))
        return;
    const char *named = setting("PYCUDAC_CACHE_DIR", "PYCUDA_CACHE_DIR");
    if (recipe && recipe->cache_folder.length > 0)
        text_append(folder, recipe->cache_folder.data);
    else if (named)
        text_append(folder, named);
    else
        os_cache_folder("kernels", folder);
}

static PyObject *decode(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

static int raise_compile_error(const char *message, const Strings *command, const char *log)
{
    PyObject *words = strings_as_list(command);
    PyObject *diagnostics = words ? decode(log) : NULL;
    PyObject *error = NULL;
    if (diagnostics)
        error = call_python(PY_COMPILE_ERROR, "sOsO", message, words, "", diagnostics);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_XDECREF(diagnostics);
    Py_XDECREF(words);
    return -1;
}

static int raise_failure(CompileStatus status, const CompileRequest *request, CompileResult *result)
{
    if (status == COMPILE_NO_MEMORY) {
        PyErr_NoMemory();
        return -1;
    }
    const char *log = text_string(&result->log);
    if (status == COMPILER_UNUSABLE) {
        PyErr_Format(CudaRuntimeError, "%s\n`python -m pycudac info` says what is installed.", log);
        return -1;
    }
    if (strstr(log, "open source file")) {
        PyObject *advice = call_python(PY_HEADER_ADVICE, "N", decode(log));
        const char *text = advice ? PyUnicode_AsUTF8(advice) : NULL;
        if (text)
            text_append(&result->log, text);
        Py_XDECREF(advice);
        if (!text)
            return -1;
    }
    if (!request->options->relocatable &&
        (strstr(log, "device-side kernel launch") || strstr(log, "__cudaCDP")))
        text_append(&result->log, "Kernels that launch kernels need a DynamicSourceModule.\n");
    const char *message = "The CUDA source did not compile:";
    if (request->is_builtin)
        message = "One of pycudac's own kernels did not compile:";
    else if (request->instance)
        message = "The template kernel could not be instantiated:";
    return raise_compile_error(message, &result->command, text_string(&result->log));
}

static void log_compile(const CompileRequest *request, const CompileResult *result,
                        CompileStatus status, int64_t time)
{
    if (!log_enabled())
        return;
    char architecture[ARCHITECTURE_NAME_SIZE];
    char milliseconds[32];
    char runs[32] = "";
    architecture_name(request->architecture, architecture);
    PyOS_snprintf(milliseconds, sizeof milliseconds, "%.1f", (double)time / NS_PER_MS);
    if (result->runs > 1)
        PyOS_snprintf(runs, sizeof runs, ", in %d runs of NVRTC", result->runs);
    const char *verb = result->from_cache ? "cache hit: read" : "compiled";
    log_debug("%s %s for %s in %s ms%s%s", status == COMPILED ? verb : "could not compile",
              request->label, architecture, milliseconds, runs,
              result->reused_headers ? ", with precompiled headers" : "");
}

/* Debuggers need the source as a file even when nothing is cached. */
static int find_source_store(const CompileRequest *request, Text *folder)
{
    if (!request->options->line_info)
        return 0;
    PyObject *path = call_python(PY_SOURCE_FOLDER, "(y)", request->cache.folder);
    const char *text = path ? PyBytes_AsString(path) : NULL;
    if (text)
        text_append(folder, text);
    Py_XDECREF(path);
    return text ? 0 : -1;
}

/* Fills in what the machine and the environment decide. The request points into the folder. */
static int complete_request(const Recipe *recipe, const Context *context, CompileRequest *request,
                            Text *cache_folder)
{
    if (find_toolchain(context, request->architecture.number) < 0 ||
        read_cache_limit(&request->cache.limit) < 0)
        return -1;
    find_cache_folder(recipe, cache_folder);
    request->toolchain = &toolchain;
    request->for_gpu |= context != NULL;
    request->cache.folder = cache_folder->failed ? NULL : cache_folder->data;
    return 0;
}

static int run(const Recipe *recipe, const Context *context, CompileRequest *request,
               CompileResult *result)
{
    Text cache_folder = {0};
    Text source_folder = {0};
    if (complete_request(recipe, context, request, &cache_folder) < 0)
        return -1;
    int outcome = find_source_store(request, &source_folder);
    if (outcome == 0) {
        request->source_store = (Cache){source_folder.data, request->cache.limit};
        CompileStatus status = COMPILED;
        int64_t start = os_now_ns();
        Py_BEGIN_ALLOW_THREADS;
        status = compile(request, result);
        Py_END_ALLOW_THREADS;
        log_compile(request, result, status, os_now_ns() - start);
        if (status != COMPILED)
            outcome = raise_failure(status, request, result);
    }
    text_free(&cache_folder);
    text_free(&source_folder);
    return outcome;
}

BuiltinCompile *compiler_prepare(const Context *context, const char *label, const char *source,
                                 const EmbeddedFile *headers, const char *const *options)
{
    BuiltinCompile *job = heap_zeroed(1, sizeof *job);
    if (!job) {
        PyErr_NoMemory();
        return NULL;
    }
    for (; options && *options; options++)
        strings_add(&job->options.nvrtc, *options);
    job->request = (CompileRequest){
        .label = strings_add(&job->texts, label),
        .source = strings_add(&job->texts, source),
        .source_size = strlen(source),
        .headers = headers,
        .options = &job->options,
        .architecture.number = capability_of(context),
        .is_builtin = true,
    };
    if (job->texts.failed || job->options.nvrtc.failed)
        PyErr_NoMemory();
    else if (complete_request(NULL, context, &job->request, &job->cache_folder) == 0)
        return job;
    compiler_discard(job);
    return NULL;
}

bool compiler_execute(BuiltinCompile *job, bool only_cached)
{
    int64_t start = os_now_ns();
    compile_result_free(&job->result);
    job->request.only_cached = only_cached;
    job->status = compile(&job->request, &job->result);
    job->time = os_now_ns() - start;
    return job->status != COMPILE_NOT_CACHED;
}

const Text *compiler_conclude(BuiltinCompile *job)
{
    log_compile(&job->request, &job->result, job->status, job->time);
    if (job->status == COMPILED)
        return binary_image(&job->result.binary);
    raise_failure(job->status, &job->request, &job->result);
    return NULL;
}

void compiler_discard(BuiltinCompile *job)
{
    if (!job)
        return;
    compile_result_free(&job->result);
    options_free(&job->options);
    strings_free(&job->texts);
    text_free(&job->cache_folder);
    heap_free(job);
}

/* compile() needs no GPU, but builds for the one in use when it is not told an architecture. */
static int capability_if_any(void)
{
    Context *context = context_current();
    if (context || !PyErr_ExceptionMatches(CudaError))
        return context ? capability_of(context) : -1;
    PyErr_Clear();
    return 0;
}

/* Old programs name the GPU that they were written on, and code for that would not load. */
static int choose_architecture(const Recipe *recipe, const CompileTarget *target,
                               CompileRequest *request)
{
    Architecture named = recipe->architecture;
    int capability =
        target->context || named.number ? capability_of(target->context) : capability_if_any();
    if (capability < 0)
        return -1;
    bool usable = named.number > 0;
    if (usable && target->context) {
        usable = architecture_runs_on(named, capability) &&
                 (!named.is_virtual || named.number >= OLDEST_PTX_ARCHITECTURE);
    }
    request->architecture = usable ? named : options_architecture(request->options, capability);
    request->architecture.is_virtual |= target->as_ptx;
    request->for_gpu = capability > 0;
    if (target->context && named.number > capability && !target->instance) {
        return PyErr_WarnFormat(PyExc_UserWarning, 1,
                                "arch asks for compute capability %d.%d, which is higher than this "
                                "GPU's, so the source is compiled for sm_%d",
                                named.number / 10, named.number % 10, capability);
    }
    return 0;
}

static int report(const Recipe *recipe, const CompileResult *result)
{
    if (recipe->keep) {
        const Binary *binary = &result->binary;
        PyObject *done = call_python(PY_KEEP_FILES, "y#y#y#", recipe->source.data,
                                     (Py_ssize_t)recipe->source.length, binary->ptx.data,
                                     (Py_ssize_t)binary->ptx.length, binary->cubin.data,
                                     (Py_ssize_t)binary->cubin.length);
        if (!done)
            return -1;
        Py_DECREF(done);
    }
    const char *log = text_string(&result->log);
    if (log[strspn(log, " \n")] == '\0')
        return 0;
    return PyErr_WarnFormat(PyExc_UserWarning, 1,
                            "The CUDA compiler succeeded, but said the following:\n%s", log);
}

int compiler_run_recipe(const Recipe *recipe, const CompileTarget *target, CompileResult *result)
{
    *result = (CompileResult){0};
    Options options;
    int header_count = recipe->headers.count / 2;
    EmbeddedFile *headers = heap_zeroed((size_t)header_count + 1, sizeof *headers);
    for (size_t i = 0; headers && i < (size_t)header_count; i++)
        headers[i] = (EmbeddedFile){recipe->headers.items[2 * i], recipe->headers.items[2 * i + 1]};
    CompileRequest request = {
        .label = target->instance ? target->instance : "a source",
        .source = text_string(&recipe->source),
        .source_size = recipe->source.length,
        .headers = headers,
        .options = &options,
        .extern_c = recipe->extern_c,
        .instance = target->instance,
    };
    bool translated = options_translate(&recipe->options, &options);
    /* The linker takes only relocatable code, and the loader only finished code. */
    if (target->context)
        options.relocatable = target->is_linked;
    options.optimizes_at_link &= target->is_linked;
    if (os_environment("PYCUDAC_UNDER_SANITIZER") && !options.line_info) {
        options.line_info = true;
        strings_add(&options.nvrtc, "--generate-line-info");
    }
    int status = -1;
    if (!translated || !headers)
        PyErr_NoMemory();
    else if (options.problem.length > 0)
        raise_compile_error("The options are wrong:", &recipe->options, options.problem.data);
    else if (choose_architecture(recipe, target, &request) == 0)
        status = run(recipe, target->context, &request, result);
    options_free(&options);
    heap_free(headers);
    return status < 0 || target->instance ? status : report(recipe, result);
}

static PyObject *compile_to(PyObject *args, PyObject *keywords, bool as_ptx)
{
    Recipe recipe;
    CompileResult result = {0};
    PyObject *image = NULL;
    if (recipe_parse(&recipe, "compile", args, keywords) == 0 &&
        compiler_run_recipe(&recipe, &(CompileTarget){.as_ptx = as_ptx}, &result) == 0) {
        const Text *code = binary_image(&result.binary);
        image = PyBytes_FromStringAndSize(code->data, (Py_ssize_t)code->length);
    }
    compile_result_free(&result);
    recipe_free(&recipe);
    return image;
}

static PyObject *compile_cubin(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords)
{
    return compile_to(args, keywords, false);
}

static PyObject *compile_ptx(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords)
{
    return compile_to(args, keywords, true);
}

static PyObject *cache_settings(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    int64_t limit = 0;
    if (read_cache_limit(&limit) < 0)
        return NULL;
    Text folder = {0};
    find_cache_folder(NULL, &folder);
    PyObject *settings =
        folder.failed ? PyErr_NoMemory() : Py_BuildValue("yL", folder.data, (long long)limit);
    text_free(&folder);
    return settings;
}

static PyMethodDef functions[] = {
    {"_compile_cubin", AS_METHOD(compile_cubin), METH_VARARGS | METH_KEYWORDS,
     "_compile_cubin($module, /, *args, **kwargs)\n--\n\nCompile, with SourceModule's arguments."},
    {"_compile_ptx", AS_METHOD(compile_ptx), METH_VARARGS | METH_KEYWORDS,
     "_compile_ptx($module, /, *args, **kwargs)\n--\n\nCompile, with SourceModule's arguments."},
    {"_cache_settings", cache_settings, METH_NOARGS,
     "_cache_settings($module, /)\n--\n\nThe cache's folder as bytes, or None, and its limit."},
    {0},
};

int compiler_setup(PyObject *module)
{
    Py_AtExit(nvrtc_api_close);
    return PyModule_AddFunctions(module, functions);
}
