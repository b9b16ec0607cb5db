/* Checks every load and store of a kernel. The host's compiler inserts the calls. */
#pragma once

#include "sim/run/grid.h"

/* The current thread's stack, which it may use freely. */
extern uintptr_t access_stack;

/* Forgets which memory was found usable. */
void access_forget(void);
void access_poison_shared(void);
