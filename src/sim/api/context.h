#pragma once

#include "sim/api/objects.h"

typedef struct Stream Stream;

struct Context {
    Object object;
    CUdevice device;
    bool primary;
    int users;   /* 0 for a released primary context, which keeps its handle */
    uint64_t id; /* changes when a primary context is revived */
    List streams;
    Stream *legacy_stream;
    Stream *per_thread_stream;
    uint64_t peers[8]; /* ids of the contexts whose memory this one may use */
    size_t limits[CU_LIMIT_MAX];
    size_t heap_bytes;
    CUfunc_cache cache_config;
    CUresult fault;
    char fault_text[DETAIL_CAPACITY];
};

/* Every context in use. */
extern List contexts;

/* The thread's context; fails if there is none, or if it has faulted. */
CUresult context_current(Context **context);
/* NULL unless the handle is of a context in use. */
Context *context_find(CUcontext handle);
/* The context's fault, if it has one. */
CUresult context_status(const Context *context);
/* Loses the context, as a fault does on hardware. Only the first fault is kept. */
void context_fault(Context *context, CUresult status, const char *text);
bool context_can_reach(const Context *context, const Context *owner);
