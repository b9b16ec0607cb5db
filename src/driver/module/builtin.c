#include "driver/module/builtin.h"

#include "driver/module/compiler.h"
#include "driver/module/loader.h"

extern const EmbeddedFile kernel_files[];

static int load_kernels(Context *context, const Text *image, const char *const *kernel_names,
                        int count, CUfunction *functions)
{
    ContextScope scope;
    if (context_enter(&scope, context) < 0)
        return -1;
    CUmodule handle = NULL;
    int status = loader_load(image->data, NULL, &handle);
    for (int i = 0; status == 0 && i < count; i++) {
        CUresult found = cu.ModuleGetFunction(&functions[i], handle, kernel_names[i]);
        if (found != CUDA_SUCCESS) {
            status = cuda_raise_with(found, "cuModuleGetFunction", kernel_names[i]);
            cu.ModuleUnload(handle);
            memset(functions, 0, (size_t)count * sizeof(CUfunction));
        }
    }
    context_leave(&scope);
    return status;
}

int builtin_load(Context *context, const BuiltinProgram *program, const char *const *kernel_names,
                 int count, CUfunction *functions)
{
    Options options = {0};
    for (const char *const *option = program->options; option && *option; option++)
        strings_add(&options.nvrtc, *option);
    if (options.nvrtc.failed) {
        options_free(&options);
        PyErr_NoMemory();
        return -1;
    }
    CompileRequest request = {
        .label = count > 0 ? kernel_names[0] : "",
        .source = program->source,
        .source_size = strlen(program->source),
        .headers = program->headers,
        .options = &options,
        .is_builtin = true,
    };
    CompileResult result;
    int status = compiler_run_builtin(context, &request, &result);
    if (status == 0)
        status =
            load_kernels(context, binary_image(&result.binary), kernel_names, count, functions);
    compile_result_free(&result);
    options_free(&options);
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
