/* Compiling the package's own kernels on other threads, and loading them. */
#pragma once

#include "driver/runtime/context.h"

typedef struct Build Build;

/* Queues the compile of a program as C++17 for the context's GPU, through the disk cache. It can
 * include any file of src/kernels. There is no prelude and no toolkit header, so not even uint32_t
 * or INFINITY is defined. Fast-math, flush-to-zero and the contraction of products and sums are
 * off.
 *
 * `worth` is 0 if somebody will wait for it, and all such start once any is waited for. Others wait
 * for builds_resume, and take a share of the CPUs, the worthiest first.
 * Once builtin_prepare has succeeded, this runs no Python unless it fails. */
Build *build_start(const Context *context, const char *name, const char *source, int64_t worth);
void builds_resume(void);
bool build_is_done(const Build *build);
void build_release(Build *build);

/* Waits for the build without the GIL, and loads its `extern "C"` kernel in the current context. */
int build_load(Build *build, const char *name, CUmodule *module, CUfunction *function);
/* Compiles and loads on this thread, which keeps the GIL. */
int builtin_load(const Context *context, const char *name, const char *source, CUmodule *module,
                 CUfunction *function);

/* Finds the compiler. */
int builtin_prepare(const Context *context);
/* Waits, without the GIL, for the builds under way. The rest wait for builds_resume. */
void builds_finish(void);
/* For the exit, after which nobody would wait for an optional build. */
void builds_stop_optional(void);

/* For source with a user's code in it, use SourceModule(source, _headers=...), which has the
 * prelude. `_headers` maps names to text, and `_core._kernel_headers()` gives src/kernels so. */

int builtin_setup(PyObject *module);
