/* Allocating, registering and describing memory. */
#include "sim/api/device.h"
#include "sim/api/queue.h"
#include "sim/api/regions.h"

static CUresult allocate(RegionKind kind, size_t size, CUdeviceptr *address)
{
    Context *context;
    TRY(context_current(&context));
    if (!size)
        return CUDA_ERROR_INVALID_VALUE;
    Region *region = region_allocate(kind, context, size);
    if (!region)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = region->span.start;
    return CUDA_SUCCESS;
}

/* Waits for the device first, as the driver does. */
static CUresult release(Region *region)
{
    queue_finish_all();
    TRY(context_status(region->context));
    region_destroy(region);
    return CUDA_SUCCESS;
}

static Region *region_starting_at(uintptr_t address, RegionKind kind)
{
    Region *region = region_at(address);
    return region && region->span.start == address && region->kind == kind ? region : NULL;
}

CUresult sim_MemGetInfo(size_t *available, size_t *total)
{
    Context *context;
    TRY(context_current(&context));
    *available = DEVICE_MEMORY_BYTES - regions_device_bytes(context->device);
    *total = DEVICE_MEMORY_BYTES;
    return CUDA_SUCCESS;
}

CUresult sim_MemAlloc(CUdeviceptr *address, size_t size)
{
    return allocate(REGION_DEVICE, size, address);
}

CUresult sim_MemAllocPitch(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                           unsigned element_size)
{
    if (element_size != 4 && element_size != 8 && element_size != 16)
        return CUDA_ERROR_INVALID_VALUE;
    if (width > DEVICE_MEMORY_BYTES || height > DEVICE_MEMORY_BYTES / TEXTURE_ALIGNMENT)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *pitch = round_up(width, TEXTURE_ALIGNMENT);
    return allocate(REGION_DEVICE, *pitch * height, address);
}

CUresult sim_MemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST)
        return CUDA_ERROR_INVALID_VALUE;
    return allocate(REGION_MANAGED, size, address);
}

CUresult sim_MemFree(CUdeviceptr address)
{
    if (!address)
        return CUDA_SUCCESS;
    Region *region = region_starting_at(address, REGION_DEVICE);
    if (!region && !(region = region_starting_at(address, REGION_MANAGED)))
        return fail(CUDA_ERROR_INVALID_VALUE, "no allocation starts at %#llx", address);
    return release(region);
}

CUresult sim_MemGetAddressRange(CUdeviceptr *start, size_t *size, CUdeviceptr address)
{
    Context *context;
    TRY(context_current(&context));
    const Region *region = region_at(address);
    if (!region)
        return CUDA_ERROR_NOT_FOUND;
    if (start)
        *start = region->span.start;
    if (size)
        *size = region->span.size;
    return CUDA_SUCCESS;
}

CUresult sim_MemHostAlloc(void **memory, size_t size, unsigned flags)
{
    if (flags &
        ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED))
        return CUDA_ERROR_INVALID_VALUE;
    CUdeviceptr address = 0;
    if (size) /* with unified addressing, all pinned memory is mapped */
        TRY(allocate(REGION_PINNED, size, &address));
    *memory = (void *)address;
    return CUDA_SUCCESS;
}

CUresult sim_MemFreeHost(void *memory)
{
    if (!memory)
        return CUDA_SUCCESS;
    Region *region = region_starting_at((uintptr_t)memory, REGION_PINNED);
    return region ? release(region) : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_MemHostGetDevicePointer(CUdeviceptr *address, void *memory, unsigned flags)
{
    Context *context;
    TRY(context_current(&context));
    const Region *region = region_at((uintptr_t)memory);
    if (flags || !region || !(region_is_host(region) || region->kind == REGION_MANAGED))
        return CUDA_ERROR_INVALID_VALUE;
    *address = (uintptr_t)memory;
    return CUDA_SUCCESS;
}

CUresult sim_MemHostRegister(void *memory, size_t size, unsigned flags)
{
    Context *context;
    TRY(context_current(&context));
    Span span = {(uintptr_t)memory, size};
    if (!memory || !size || span.start + size < size || flags > 0xF)
        return CUDA_ERROR_INVALID_VALUE;
    if (regions_overlap(span))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    Region *region = region_adopt(REGION_REGISTERED, context, span);
    if (!region)
        return CUDA_ERROR_OUT_OF_MEMORY;
    return CUDA_SUCCESS;
}

CUresult sim_MemHostUnregister(void *memory)
{
    Region *region = region_starting_at((uintptr_t)memory, REGION_REGISTERED);
    return region ? release(region) : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
}

/* Memory that the driver does not know has no region, and is described by zeros. */
static CUresult describe(const Region *region, CUdeviceptr address, CUpointer_attribute attribute,
                         void *value)
{
    bool managed = region && region->kind == REGION_MANAGED;
    bool host = region && region_is_host(region);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)value = region ? (CUcontext)region->context->object.handle : NULL;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)value = !region ? 0 : host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(CUdeviceptr *)value = region ? address : 0;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        *(void **)value = !region || host || managed ? (void *)address : NULL;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)value = managed;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)value = region ? region->context->device : CU_DEVICE_INVALID;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *(CUdeviceptr *)value = region ? region->span.start : 0;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        *(size_t *)value = region ? region->span.size : 0;
        return CUDA_SUCCESS;
    default:
        return refuse("this pointer attribute");
    }
}

CUresult sim_PointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                  CUdeviceptr address)
{
    const Region *region = region_at(address);
    for (unsigned i = 0; i < count; i++)
        TRY(describe(region, address, attributes[i], values[i]));
    return CUDA_SUCCESS;
}

/* Managed memory is ordinary host memory here, so attaching it changes nothing. */
CUresult sim_StreamAttachMemAsync(CUstream handle, CUdeviceptr address, size_t size, unsigned flags)
{
    Stream *stream;
    TRY(stream_resolve(handle, &stream));
    const Region *region = region_starting_at(address, REGION_MANAGED);
    bool valid_flags = flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST ||
                       (flags == CU_MEM_ATTACH_SINGLE && !stream_is_legacy(stream));
    if (!region || (size && size != region->span.size) || !valid_flags)
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult sim_IpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    (void)handle;
    (void)address;
    return refuse("sharing memory between processes (IPC)");
}
