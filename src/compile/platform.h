/* Under nvcc, a source's #if lines see the host's compiler and system. Under NVRTC they see
 * neither, and quietly take the branch for another machine: no packing, 32-bit pointers, big-endian
 * bytes. So the source gets nvcc's answers, from nvcc/platform.h. */
#pragma once

#include "compile/sources.h"

/* What a source asks about. The first two are spelled as numbers in nvcc/platform.h. */
enum {
    PLATFORM_GCC = 1,
    PLATFORM_SYSTEM = 2,
    PLATFORM_DATA_MODEL = 4,
};

typedef struct {
    unsigned asked;
    unsigned denied;
    bool settled;
} Platform;

/* Notes what the sources ask about, and adds what answers them to the prelude. */
void platform_read(Platform *platform, Sources *sources, Text *prelude);
/* Gives the user's tests private names. Defining the real ones would mislead the toolkit. */
void platform_rename_tests(Sources *sources);

/* GCC's or the system's branch may not compile, so after a failure this denies one, the other,
 * both, and last of all neither, for the errors that nvcc would give. False once that is done. */
bool platform_try_next(Platform *platform);
/* What must come before the prelude. */
void platform_write(const Platform *platform, Text *source);
/* Warns that a source which compiled did not take nvcc's branches. */
void platform_explain(const Platform *platform, Text *log);
