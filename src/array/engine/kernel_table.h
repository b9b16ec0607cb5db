/* Each context's built-in kernels, found by a key and compiled several at a time.
 *
 * A needed kernel is compiled at first sight, and stays. An optional one only saves time: it is
 * compiled once it would have saved enough, nobody waits for it, and it may be unloaded again. */
#pragma once

#include "base/text.h"
#include "driver/module/builtin.h"

/* A kind of kernel. Define each as a static constant: its address is part of the key. */
typedef struct {
    const char *name; /* of the one extern "C" kernel in the source */
    /* Writes the source, which can include any file of src/kernels. It may depend only on what is
     * in the key. `details` is the caller's. */
    void (*write)(Text *source, const void *details);
} KernelFamily;

typedef struct {
    const KernelFamily *family;
    uint64_t expression; /* an Expression's id, or 0 */
    uint64_t variant[2]; /* whatever else tells the family's kernels apart */
} KernelKey;

/* A needed kernel, at once. NULL with an exception on failure. A first use releases the GIL.
 * Products and sums are never contracted, so that a result does not depend on what it was fused
 * with: call fma() for that. */
CUfunction kernel_find(Context *context, const KernelKey *key, const void *details);

/* The rest is for kernels that are ordered now and launched later. */

enum {
    KERNEL_NAME_SIZE = 64
};

typedef struct Kernel {
    CUfunction function; /* NULL until it is loaded */
    char name[KERNEL_NAME_SIZE];
    Text operations;
    bool optional;
    bool wanted; /* somebody should call kernel_await for it */
    bool loading;
    bool failed;
    bool used;
    int waiters;      /* it is not unloaded while there are any */
    int64_t forgone;  /* the nanoseconds that it would have saved so far */
    int64_t next_try; /* the value of `forgone` at which to try to load it again */
    uint64_t last_use;
    Text source;
    Build *build;
    CUmodule module;
    struct Kernel *next;
    uint64_t hash;
    size_t key_size;
    char key[];
} Kernel;

/* In place of a saving. */
enum {
    KERNEL_NEEDED = 0,
    KERNEL_FORCED = -1 /* optional, but waited for */
};

typedef struct {
    const void *key; /* words, of which the first is an address that tells the kind */
    size_t key_size;
    int64_t saving; /* of this launch, in nanoseconds */
    /* Lists the operations, each after a space. The kernel is named after them. */
    void (*describe)(Text *operations, const void *details);
    void (*write)(Text *source, const char *name, const void *details);
    const void *details;
} KernelOrder;

/* Call once before the context's first kernel_order. */
int kernels_prepare(Context *context);
/* Never waits, and runs no Python unless it fails. `*kernel` is NULL while an optional kernel is
 * not worth compiling. */
int kernel_order(Context *context, const KernelOrder *order, Kernel **kernel);

/* Loads a kernel, for which it waits without the GIL. One that nobody needs may stay unloaded,
 * and is then not `wanted` for a while. The context is current, and held. */
int kernel_await(Context *context, Kernel *kernel);
/* Loads a kernel, and keeps the GIL. */
int kernel_load_here(Context *context, Kernel *kernel);
