#include "sim/api/context.h"

#include "sim/api/device.h"
#include "sim/api/graph.h"
#include "sim/api/queue.h"
#include "sim/api/regions.h"

enum {
    MAX_STACK_DEPTH = 1024
};

List contexts;
static Context *primaries[DEVICE_COUNT];
static uint64_t last_id;

static _Thread_local struct {
    CUcontext items[MAX_STACK_DEPTH];
    int depth;
} stack;

static CUcontext handle_of(const Context *context)
{
    return (CUcontext)context->object.handle;
}

static CUcontext top_of_stack(void)
{
    return stack.depth ? stack.items[stack.depth - 1] : NULL;
}

Context *context_find(CUcontext handle)
{
    Context *context = object_find(OBJECT_CONTEXT, (Handle)handle);
    return context && context->users ? context : NULL;
}

static CUresult current_even_if_faulted(Context **context)
{
    *context = context_find(top_of_stack());
    if (*context)
        return CUDA_SUCCESS;
    return stack.depth ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult context_current(Context **context)
{
    TRY(current_even_if_faulted(context));
    return context_status(*context);
}

CUresult context_status(const Context *context)
{
    return context->fault ? fail(context->fault, "%s", context->fault_text) : CUDA_SUCCESS;
}

void context_fault(Context *context, CUresult status, const char *text)
{
    if (context->fault)
        return;
    context->fault = status;
    snprintf(context->fault_text, sizeof context->fault_text, "%s", text);
}

/* The index of an id among the context's peers, or -1. Unused places hold 0. */
static int find_peer(const Context *context, uint64_t id)
{
    for (int i = 0; i < (int)LENGTH_OF(context->peers); i++) {
        if (context->peers[i] == id)
            return i;
    }
    return -1;
}

bool context_can_reach(const Context *context, const Context *owner)
{
    return context == owner || find_peer(context, owner->id) >= 0;
}

static void deactivate(Context *context)
{
    queue_finish_all(); /* other contexts may be copying from this one */
    objects_destroy_in(context);
    regions_destroy_in(context);
    list_free_items(&context->streams);
    for (size_t i = contexts.count; i-- > 0;) {
        Context *other = contexts.items[i];
        int peer = find_peer(other, context->id);
        if (peer >= 0)
            other->peers[peer] = 0;
        if (other == context)
            list_remove(&contexts, i);
    }
    *context = (Context){context->object, context->device, .primary = context->primary};
}

static CUresult activate(Context *context)
{
    context->id = ++last_id;
    context->limits[CU_LIMIT_STACK_SIZE] = 1024;
    context->limits[CU_LIMIT_PRINTF_FIFO_SIZE] = 1 << 20;
    context->limits[CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20;
    context->legacy_stream = stream_new(context, true);
    context->per_thread_stream = stream_new(context, true);
    if (!context->legacy_stream || !context->per_thread_stream ||
        !list_append(&contexts, context)) {
        deactivate(context);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    context->users = 1;
    return CUDA_SUCCESS;
}

static Context *new_context(CUdevice device, bool primary)
{
    Context *context = object_new(OBJECT_CONTEXT, sizeof *context, NULL, NULL);
    if (context) {
        context->device = device;
        context->primary = primary;
    }
    return context;
}

CUresult sim_DevicePrimaryCtxRetain(CUcontext *handle, CUdevice device)
{
    TRY(device_check(device));
    if (!primaries[device] && !(primaries[device] = new_context(device, true)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    Context *context = primaries[device];
    if (context->users)
        context->users++;
    else
        TRY(activate(context));
    *handle = handle_of(context);
    return CUDA_SUCCESS;
}

CUresult sim_DevicePrimaryCtxRelease(CUdevice device)
{
    TRY(device_check(device));
    Context *context = primaries[device];
    if (!context || !context->users)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--context->users == 0)
        deactivate(context);
    return CUDA_SUCCESS;
}

CUresult sim_DevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    TRY(device_check(device));
    *flags = 0;
    *active = primaries[device] && primaries[device]->users;
    return CUDA_SUCCESS;
}

CUresult sim_CtxCreate(CUcontext *handle, unsigned flags, CUdevice device)
{
    TRY(device_check(device));
    if (flags > 0xFF)
        return CUDA_ERROR_INVALID_VALUE;
    Context *context = stack.depth < MAX_STACK_DEPTH ? new_context(device, false) : NULL;
    if (!context)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (activate(context)) {
        object_destroy(&context->object);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *handle = handle_of(context);
    return sim_CtxPushCurrent(*handle);
}

CUresult sim_CtxDestroy(CUcontext handle)
{
    Context *context = context_find(handle);
    if (!context || context->primary)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (top_of_stack() == handle)
        stack.depth--;
    deactivate(context);
    object_destroy(&context->object);
    return CUDA_SUCCESS;
}

CUresult sim_CtxPushCurrent(CUcontext handle)
{
    if (!object_find(OBJECT_CONTEXT, (Handle)handle))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (stack.depth == MAX_STACK_DEPTH)
        return fail(CUDA_ERROR_OUT_OF_MEMORY, "the simulator's context stack holds %d contexts",
                    MAX_STACK_DEPTH);
    stack.items[stack.depth++] = handle;
    return CUDA_SUCCESS;
}

CUresult sim_CtxPopCurrent(CUcontext *handle)
{
    if (!stack.depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (handle)
        *handle = top_of_stack();
    stack.depth--;
    return CUDA_SUCCESS;
}

CUresult sim_CtxSetCurrent(CUcontext handle)
{
    if (handle && !object_find(OBJECT_CONTEXT, (Handle)handle))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (stack.depth)
        stack.depth--;
    return handle ? sim_CtxPushCurrent(handle) : CUDA_SUCCESS;
}

CUresult sim_CtxGetCurrent(CUcontext *handle)
{
    *handle = top_of_stack();
    return CUDA_SUCCESS;
}

CUresult sim_CtxGetDevice(CUdevice *device)
{
    Context *context;
    TRY(current_even_if_faulted(&context));
    *device = context->device;
    return CUDA_SUCCESS;
}

static CUresult named_or_current(CUcontext handle, Context **context)
{
    if (!handle)
        return current_even_if_faulted(context);
    *context = context_find(handle);
    return *context ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult sim_CtxGetId(CUcontext handle, unsigned long long *id)
{
    Context *context;
    TRY(named_or_current(handle, &context));
    *id = context->id;
    return CUDA_SUCCESS;
}

CUresult sim_CtxGetApiVersion(CUcontext handle, unsigned *version)
{
    Context *context;
    TRY(named_or_current(handle, &context));
    *version = 3020;
    return CUDA_SUCCESS;
}

CUresult sim_CtxSynchronize(void)
{
    Context *context;
    TRY(context_current(&context));
    for (size_t i = 0; i < context->streams.count; i++)
        TRY(capture_forbid(context->streams.items[i]));
    queue_finish_context(context);
    return context_status(context);
}

CUresult sim_CtxSetLimit(CUlimit limit, size_t value)
{
    Context *context;
    TRY(context_current(&context));
    if ((unsigned)limit >= CU_LIMIT_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    context->limits[limit] = value;
    return CUDA_SUCCESS;
}

CUresult sim_CtxGetLimit(size_t *value, CUlimit limit)
{
    Context *context;
    TRY(context_current(&context));
    if ((unsigned)limit >= CU_LIMIT_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    *value = context->limits[limit];
    return CUDA_SUCCESS;
}

CUresult sim_CtxGetCacheConfig(CUfunc_cache *config)
{
    Context *context;
    TRY(context_current(&context));
    *config = context->cache_config;
    return CUDA_SUCCESS;
}

CUresult sim_CtxSetCacheConfig(CUfunc_cache config)
{
    Context *context;
    TRY(context_current(&context));
    if ((unsigned)config > CU_FUNC_CACHE_PREFER_EQUAL)
        return CUDA_ERROR_INVALID_VALUE;
    context->cache_config = config;
    return CUDA_SUCCESS;
}

/* Banks are four bytes wide whatever is asked, as on every GPU since Maxwell. */
CUresult sim_CtxGetSharedMemConfig(CUsharedconfig *config)
{
    Context *context;
    TRY(context_current(&context));
    *config = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE;
    return CUDA_SUCCESS;
}

CUresult sim_CtxSetSharedMemConfig(CUsharedconfig config)
{
    Context *context;
    TRY(context_current(&context));
    bool known = (unsigned)config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE;
    return known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_CtxEnablePeerAccess(CUcontext handle, unsigned flags)
{
    Context *context;
    TRY(context_current(&context));
    Context *peer = context_find(handle);
    if (!peer)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    if (peer->device == context->device)
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    if (find_peer(context, peer->id) >= 0)
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    int unused = find_peer(context, 0);
    if (unused < 0)
        return CUDA_ERROR_TOO_MANY_PEERS;
    context->peers[unused] = peer->id;
    return CUDA_SUCCESS;
}

CUresult sim_CtxDisablePeerAccess(CUcontext handle)
{
    Context *context;
    TRY(context_current(&context));
    Context *peer = context_find(handle);
    if (!peer)
        return CUDA_ERROR_INVALID_CONTEXT;
    int index = find_peer(context, peer->id);
    if (index < 0)
        return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    queue_finish_context(context);
    context->peers[index] = 0;
    return CUDA_SUCCESS;
}
