/* One run of NVRTC. The caller has entered its table (nvrtc_api_enter). */
#pragma once

#include "compile/cache.h"
#include "compile/options.h"

typedef enum {
    COMPILED,
    COMPILE_FAILED,    /* the log says why */
    COMPILER_UNUSABLE, /* likewise */
    COMPILE_NO_MEMORY,
} CompileStatus;

typedef struct {
    const char *name;
    Text source;
    Strings header_names;
    Strings header_texts;
    Strings expressions;
    const Strings *options;
    bool wants_cubin;
    bool wants_ptx;
} NvrtcInput;

/* Appends to the binary's code, to the log, and to `lowered` a symbol for each expression. */
CompileStatus nvrtc_run(const NvrtcInput *input, Binary *binary, Strings *lowered, Text *log);
void nvrtc_input_free(NvrtcInput *input);

/* The newest architecture that this NVRTC knows, up to `capability`; 0 when there is none. */
int nvrtc_newest_architecture(int capability);
