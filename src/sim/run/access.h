/* Checks every load and store of a kernel. The host's compiler inserts the calls. */
#pragma once

#include "sim/run/grid.h"

/* A thread that makes this many loads without waiting may be spinning, and yields. */
enum {
    ACCESS_PATIENCE = 1 << 18
};

typedef struct {
    uintptr_t stack; /* of the current thread */
    int patience;
} Checker;

extern Checker checker;

/* Forgets which memory was found usable. */
void access_forget(void);
void access_poison_shared(void);
