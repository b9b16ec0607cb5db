/* Stacks that can be switched between, on one operating-system thread at a time. */
#pragma once

#include "sim/system.h"

/* swapcontext makes a system call, which costs many times the switch itself. */
#if defined(__x86_64__) && !defined(PYCUDAC_PORTABLE_FIBERS)
#define FIBER_OWN_SWITCH 1
#else
#include <ucontext.h>
#endif

enum {
    FIBER_STACK_BYTES = 640 << 10, /* a GPU thread may have 512 KB of local memory */
    FIBER_GUARD_BYTES = 640 << 10,
};

/* A zeroed Fiber stands for the caller's own stack. */
typedef struct {
    char *stack;
#ifdef FIBER_OWN_SWITCH
    void *saved;
#else
    ucontext_t saved;
#endif
} Fiber;

/* Makes the next switch to the fiber call `run`, which must not return. False when out of memory.
 */
bool fiber_reset(Fiber *fiber, void (*run)(void));
void fiber_switch(Fiber *from, Fiber *to);
