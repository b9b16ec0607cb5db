/* Every Python name that C uses. Each module is imported on first need. */
#pragma once

#include "binding/python.h"

/* clang-format off */
#define PYTHON_NAME_TABLE(X) \
    X(AT_EXIT, "atexit", "register") \
    X(VOID_POINTER, "ctypes", "c_void_p") \
    X(GET_LOGGER, "logging", "getLogger") \
    X(NUMPY_NAMES, "numpy", "__dict__") \
    X(NUMPY_FROM_DLPACK, "numpy", "from_dlpack") \
    X(AXIS_ERROR, "numpy.exceptions", "AxisError") \
    X(COMPLEX_WARNING, "numpy.exceptions", "ComplexWarning") \
    X(ZEROS_LIKE, "pycudac._core", "zeros_like") \
    X(ATTRIBUTE_BY_NAME, "pycudac._driver._attributes", "by_name") \
    X(DEVICE_ATTRIBUTES, "pycudac._driver._attributes", "of_device") \
    X(CALL_BY_NAME, "pycudac._driver._calls", "call_by_name") \
    X(TEMPLATE_NAMED, "pycudac._driver._calls", "template_named") \
    X(VARIABLE_TYPE, "pycudac._driver._declarations", "variable_type") \
    X(INSPECT_PTX, "pycudac._driver._ptx", "inspect") \
    X(CHECK_STRUCT, "pycudac._driver._structs", "check_struct") \
    X(STRUCT_LEAVES, "pycudac._driver._structs", "leaves") \
    X(STRUCT_PIECES, "pycudac._driver._structs", "pieces_of") \
    X(ARRAY_DESCRIPTOR, "pycudac._driver._cuda_arrays", "ArrayDescriptor") \
    X(ARRAY_DESCRIPTOR_3D, "pycudac._driver._cuda_arrays", "ArrayDescriptor3D") \
    X(DESCRIPTOR_FIELDS, "pycudac._driver._cuda_arrays", "descriptor_fields") \
    X(COMPUTE_MODE, "pycudac._driver._enums", "compute_mode") \
    X(FUNC_CACHE, "pycudac._driver._enums", "func_cache") \
    X(SHARED_CONFIG, "pycudac._driver._enums", "shared_config") \
    X(COMPILE_ERROR, "pycudac._driver._errors", "CompileError") \
    X(REDUCE_MODULE, "pycudac._driver._modules", "_reduce") \
    X(PARSE_TYPES, "pycudac._driver._prepared", "parse_types") \
    X(TIMER, "pycudac._driver._prepared", "timer") \
    X(BIND_TO_TEXREF, "pycudac._driver._texture_references", "bind_to_texref") \
    X(BIND_TO_TEXREF_EXT, "pycudac._driver._texture_references", "bind_to_texref_ext") \
    X(GET_SURFREF, "pycudac._driver._texture_references", "get_surfref") \
    X(GET_TEXREF, "pycudac._driver._texture_references", "get_texref") \
    X(EXTRA_DTYPE, "pycudac._kernels._dtype_registry", "extra_dtype") \
    X(REDUCE_FUSED, "pycudac._kernels._fuse", "reduce_fused") \
    X(FUNCTION_NAMED, "pycudac._kernels._tracer", "function_named") \
    X(INLINE, "pycudac._kernels._tracer", "inline") \
    X(ASSIGNS_BACK, "pycudac._kernels._lookahead", "assigns_back") \
    X(TRACE, "pycudac._kernels._tracer", "trace") \
    X(KERNEL_REPORT, "pycudac._kernels._report", "make_report") \
    X(DRIVER_LIBRARY, "pycudac._machine._backend", "driver_library") \
    X(CUBLAS_LIBRARY, "pycudac._machine._toolkit", "cublas_library") \
    X(FINISH_PTX, "pycudac._machine._jit_link", "finish_ptx") \
    X(HEADER_ADVICE, "pycudac._machine._toolkit", "header_advice") \
    X(SOURCE_FOLDER, "pycudac._machine._toolkit", "source_folder") \
    X(TOOLCHAIN, "pycudac._machine._toolkit", "toolchain") \
    X(DEFAULT_NVCC_FLAGS, "pycudac.compiler", "DEFAULT_NVCC_FLAGS") \
    X(KEEP_FILES, "pycudac.compiler", "_keep") \
    X(PAGELOCKED_EMPTY, "pycudac.driver", "pagelocked_empty") \
    X(ARRAY_UFUNC, "pycudac.gpuarray._math", "_array_ufunc") \
    X(CLIP, "pycudac.gpuarray._math", "clip") \
    X(MUL_ADD, "pycudac.gpuarray._math", "_mul_add") \
    X(NUMPY_UFUNCS, "pycudac.gpuarray._math", "_numpy_ufuncs") \
    X(ROUND, "pycudac.gpuarray._math", "round") \
    X(ARRAY_FLAGS, "pycudac.gpuarray._protocols", "ArrayFlags") \
    X(COMPARE_STORED, "pycudac.gpuarray._protocols", "compare_stored") \
    X(CONTAINS, "pycudac.gpuarray._protocols", "contains") \
    X(DUPLICATE, "pycudac.gpuarray._protocols", "duplicate") \
    X(EXPORT_TO_HOST, "pycudac.gpuarray._protocols", "export_to_host") \
    X(ITEM, "pycudac.gpuarray._protocols", "item") \
    X(REDUCE_ARRAY, "pycudac.gpuarray._protocols", "reduce") \
    X(STRUCTURED_DTYPE, "pycudac.gpuarray._protocols", "structured_dtype") \
    X(TO_FORMATTED, "pycudac.gpuarray._protocols", "to_formatted") \
    X(TO_NUMPY, "pycudac.gpuarray._protocols", "to_numpy") \
    X(TO_REPR, "pycudac.gpuarray._protocols", "to_repr") \
    X(TO_STR, "pycudac.gpuarray._protocols", "to_str") \
    X(ARRAY_FUNCTION, "pycudac.numpy._dispatch", "array_function") \
    X(ARRAY_NAMESPACE, "pycudac.numpy._standard", "array_namespace")
/* clang-format on */

#define PYTHON_NAME_ENUMERATOR(id, ...) PY_##id,
typedef enum {
    PYTHON_NAME_TABLE(PYTHON_NAME_ENUMERATOR)
} PythonName;

/* A new reference. */
PyObject *python_object(PythonName name);
/* `format` is Py_BuildValue's. */
PyObject *call_python(PythonName name, const char *format, ...);
/* Calls the function with `self` as its first argument. */
PyObject *call_as_method(PythonName name, PyObject *self, PyObject *args, PyObject *kwargs);
