/* What a source written for nvcc needs before NVRTC takes it. */
#pragma once

#include "compile/declarations.h"
#include "compile/platform.h"

typedef struct {
    Text prelude;      /* #include lines */
    Text gnu_names;    /* the same, for when the compiler misses one of them */
    Text pre_includes; /* and for -include */
    Scan macros;       /* those of the command line */
    Platform platform;
    bool is_cpp; /* it has something that cannot stand inside extern "C" */
    bool has_textures;
    bool has_int64;
    bool has_int128;
    bool has_designators;
    bool needs_gnu_names;
} Dialect;

/* Adds the prelude and the pre-included headers to the sources. Compile time matters, so most of
 * the prelude comes only when the source has a word that calls for it. */
void dialect_read(Dialect *dialect, Sources *sources);

/* The steps that only a real compile needs: finds the macros that stand for annotations, and makes
 * the repairs that need no error to call for them. */
void dialect_prepare(const Dialect *dialect, Sources *sources, Annotations *annotations);
/* After a failure: adds GCC's names to the prelude, if the log misses one. */
bool dialect_add_gnu_names(Dialect *dialect, const char *log);
/* Writes what comes before the source. */
void dialect_write(const Dialect *dialect, Text *source);
void dialect_free(Dialect *dialect);
