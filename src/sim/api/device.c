#include "sim/api/device.h"

/* A feature that is not listed reads 0: absent. */
static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = MAX_BLOCK_THREADS,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = MAX_BLOCK_THREADS,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = MAX_BLOCK_THREADS,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = MAX_BLOCK_DEPTH,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = MAX_GRID_HEIGHT,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = MAX_GRID_HEIGHT,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = DEFAULT_SHARED_BYTES,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = MAX_SHARED_BYTES,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] =
        MAX_SHARED_BYTES + RESERVED_SHARED_BYTES,
    [CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK] = RESERVED_SHARED_BYTES,
    [CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY] = 65536,
    [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
    [CU_DEVICE_ATTRIBUTE_MAX_PITCH] = INT32_MAX,
    [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = REGISTER_FILE_SIZE,
    [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = REGISTER_FILE_SIZE,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = MAX_RESIDENT_THREADS,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = MAX_RESIDENT_BLOCKS,
    [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 2,
    [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = DEVICE_ARCHITECTURE / 10,
    [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = DEVICE_ARCHITECTURE % 10,
    [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1000000,
    [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 1000000,
    [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 64,
    [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 1 << 20,
    [CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT] = TEXTURE_ALIGNMENT,
    [CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT] = TEXTURE_ALIGNMENT,
    [CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT] = 32,
    [CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH] = 131072,
    [CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH] = 1 << 28,
    [CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH] = 131072,
    [CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT] = 65536,
    [CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH] = 16384,
    [CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT] = 16384,
    [CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH] = 16384,
    [CU_DEVICE_ATTRIBUTE_GPU_OVERLAP] = 1,
    [CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT] = 1,
    [CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS] = 1,
    [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
    [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = 1,
    [CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM] = 1,
    [CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO] = 2,
};

CUresult device_check(CUdevice device)
{
    return device >= 0 && device < DEVICE_COUNT ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult sim_DeviceGet(CUdevice *device, int ordinal)
{
    TRY(device_check(ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult sim_DeviceGetCount(int *count)
{
    *count = DEVICE_COUNT;
    return CUDA_SUCCESS;
}

CUresult sim_DeviceGetName(char *name, int capacity, CUdevice device)
{
    TRY(device_check(device));
    snprintf(name, capacity, "pycudac CPU simulator");
    return CUDA_SUCCESS;
}

CUresult sim_DeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    TRY(device_check(device));
    if (attribute < 1 || attribute >= CU_DEVICE_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    *value = attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? device + 1 : attributes[attribute];
    return CUDA_SUCCESS;
}

CUresult sim_DeviceTotalMem(size_t *bytes, CUdevice device)
{
    TRY(device_check(device));
    *bytes = DEVICE_MEMORY_BYTES;
    return CUDA_SUCCESS;
}

CUresult sim_DeviceGetPCIBusId(char *text, int capacity, CUdevice device)
{
    TRY(device_check(device));
    snprintf(text, capacity, "0000:%02X:00.0", device + 1);
    return CUDA_SUCCESS;
}

CUresult sim_DeviceGetByPCIBusId(CUdevice *device, const char *text)
{
    const char *colon = strchr(text, ':');
    if (!colon)
        return CUDA_ERROR_INVALID_VALUE;
    bool has_domain = strchr(colon + 1, ':');
    return sim_DeviceGet(device, (int)(strtoul(has_domain ? colon + 1 : text, NULL, 16) - 1));
}

CUresult sim_DeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    TRY(device_check(device));
    TRY(device_check(peer));
    *can = device != peer;
    return CUDA_SUCCESS;
}

/* There is no profiler to start or stop. */
CUresult sim_ProfilerStart(void)
{
    return CUDA_SUCCESS;
}

CUresult sim_ProfilerStop(void)
{
    return CUDA_SUCCESS;
}

CUresult sim_DriverGetVersion(int *version)
{
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}
