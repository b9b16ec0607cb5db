/* The floor: plain loops over the driver and NVRTC, with no Python inside them.
 *
 * with_floor.py builds this as a library and calls it. Each function returns the first status
 * that was not success, the driver's or NVRTC's. */
#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    THREADS = 256
};

#define DRIVER_CALLS(X)                                                                            \
    X(Init, 2000)                                                                                  \
    X(DriverGetVersion, 2020)                                                                      \
    X(DeviceGet, 2000)                                                                             \
    X(DeviceGetName, 2000)                                                                         \
    X(DeviceGetAttribute, 2000)                                                                    \
    X(DevicePrimaryCtxRetain, 7000)                                                                \
    X(CtxSetCurrent, 4000)                                                                         \
    X(CtxSynchronize, 2000)                                                                        \
    X(MemAlloc, 3020)                                                                              \
    X(MemFree, 3020)                                                                               \
    X(MemHostAlloc, 2020)                                                                          \
    X(MemAllocAsync, 11020)                                                                        \
    X(MemFreeAsync, 11020)                                                                         \
    X(MemcpyHtoD, 3020)                                                                            \
    X(MemcpyDtoH, 3020)                                                                            \
    X(MemcpyDtoDAsync, 3020)                                                                       \
    X(ModuleLoadData, 2000)                                                                        \
    X(ModuleUnload, 2000)                                                                          \
    X(ModuleGetFunction, 2000)                                                                     \
    X(LaunchKernel, 4000)                                                                          \
    X(StreamCreateWithPriority, 5050)                                                              \
    X(StreamDestroy, 4000)                                                                         \
    X(StreamBeginCapture, 10010)                                                                   \
    X(StreamEndCapture, 10000)                                                                     \
    X(GraphInstantiateWithFlags, 11040)                                                            \
    X(GraphDestroy, 10000)                                                                         \
    X(GraphLaunch, 10000)

#define NVRTC_CALLS(X)                                                                             \
    X(CreateProgram) X(CompileProgram) X(GetCUBINSize) X(GetCUBIN) X(DestroyProgram)

#define RETURN_ON_FAILURE(call)                                                                    \
    do {                                                                                           \
        int failure = (int)(call);                                                                 \
        if (failure)                                                                               \
            return failure;                                                                        \
    } while (0)

#define DRIVER_FIELD(name, version) PFN_cu##name##_v##version name;
#define NVRTC_FIELD(name) __typeof__(nvrtc##name) *(name);
static struct {
    DRIVER_CALLS(DRIVER_FIELD)
} driver;
static struct {
    NVRTC_CALLS(NVRTC_FIELD)
} nvrtc;

static CUdevice device;
static char architecture_option[48];

static int find_calls(void *driver_library, void *nvrtc_library)
{
    PFN_cuGetProcAddress_v12000 find = dlsym(driver_library, "cuGetProcAddress_v2");
    if (!find)
        return CUDA_ERROR_NOT_FOUND;
#define FIND_IN_DRIVER(name, version)                                                              \
    find("cu" #name, (void **)&driver.name, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
#define FIND_IN_NVRTC(name) nvrtc.name = dlsym(nvrtc_library, "nvrtc" #name);
    DRIVER_CALLS(FIND_IN_DRIVER)
    NVRTC_CALLS(FIND_IN_NVRTC)
    return CUDA_SUCCESS;
}

int floor_open(void *driver_library, void *nvrtc_library)
{
    CUcontext context;
    int major, minor;
    RETURN_ON_FAILURE(find_calls(driver_library, nvrtc_library));
    RETURN_ON_FAILURE(driver.Init(0));
    RETURN_ON_FAILURE(driver.DeviceGet(&device, 0));
    RETURN_ON_FAILURE(driver.DevicePrimaryCtxRetain(&context, device));
    RETURN_ON_FAILURE(driver.CtxSetCurrent(context));
    RETURN_ON_FAILURE(
        driver.DeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    RETURN_ON_FAILURE(
        driver.DeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    snprintf(architecture_option, sizeof architecture_option, "-arch=sm_%d%d", major, minor);
    return CUDA_SUCCESS;
}

int floor_describe(char *name, size_t capacity, int *version)
{
    RETURN_ON_FAILURE(driver.DeviceGetName(name, (int)capacity, device));
    return driver.DriverGetVersion(version);
}

int floor_has_async_allocation(void)
{
    return driver.MemAllocAsync && driver.MemFreeAsync;
}

int floor_synchronize(void)
{
    return driver.CtxSynchronize();
}

int floor_allocate(CUdeviceptr *address, size_t size)
{
    return driver.MemAlloc(address, size);
}

int floor_free(CUdeviceptr address)
{
    return driver.MemFree(address);
}

int floor_allocate_pinned(void **address, size_t size)
{
    return driver.MemHostAlloc(address, size, 0);
}

int floor_allocate_and_free(size_t size, size_t repeats)
{
    while (repeats--) {
        CUdeviceptr address;
        RETURN_ON_FAILURE(driver.MemAllocAsync(&address, size, NULL));
        RETURN_ON_FAILURE(driver.MemFreeAsync(address, NULL));
    }
    return CUDA_SUCCESS;
}

int floor_upload(CUdeviceptr destination, const void *source, size_t size, size_t repeats)
{
    while (repeats--)
        RETURN_ON_FAILURE(driver.MemcpyHtoD(destination, source, size));
    return CUDA_SUCCESS;
}

int floor_download(void *destination, CUdeviceptr source, size_t size, size_t repeats)
{
    while (repeats--)
        RETURN_ON_FAILURE(driver.MemcpyDtoH(destination, source, size));
    return CUDA_SUCCESS;
}

int floor_copy(CUdeviceptr destination, CUdeviceptr source, size_t size, size_t repeats)
{
    while (repeats--)
        RETURN_ON_FAILURE(driver.MemcpyDtoDAsync(destination, source, size, NULL));
    return CUDA_SUCCESS;
}

static int compile_and_load(nvrtcProgram program, CUmodule *module)
{
    const char *options[] = {architecture_option};
    size_t size;
    RETURN_ON_FAILURE(nvrtc.CompileProgram(program, 1, options));
    RETURN_ON_FAILURE(nvrtc.GetCUBINSize(program, &size));
    char *cubin = malloc(size);
    if (!cubin)
        return CUDA_ERROR_OUT_OF_MEMORY;
    int status = nvrtc.GetCUBIN(program, cubin);
    if (!status)
        status = driver.ModuleLoadData(module, cubin);
    free(cubin);
    return status;
}

int floor_load(const char *source, CUmodule *module)
{
    nvrtcProgram program;
    RETURN_ON_FAILURE(nvrtc.CreateProgram(&program, source, "floor.cu", 0, NULL, NULL));
    int status = compile_and_load(program, module);
    nvrtc.DestroyProgram(&program);
    return status;
}

int floor_find(CUmodule module, const char *name, CUfunction *function)
{
    return driver.ModuleGetFunction(function, module, name);
}

int floor_unload(CUmodule module)
{
    return driver.ModuleUnload(module);
}

int floor_launch(CUfunction function, size_t blocks, void **arguments, CUstream stream,
                 size_t repeats)
{
    while (repeats--) {
        RETURN_ON_FAILURE(
            driver.LaunchKernel(function, blocks, 1, 1, THREADS, 1, 1, 0, stream, arguments, NULL));
    }
    return CUDA_SUCCESS;
}

int floor_record(CUfunction function, size_t blocks, void **arguments, size_t launches,
                 CUgraphExec *executable)
{
    CUstream stream;
    CUgraph graph;
    RETURN_ON_FAILURE(driver.StreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0));
    RETURN_ON_FAILURE(driver.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    RETURN_ON_FAILURE(floor_launch(function, blocks, arguments, stream, launches));
    RETURN_ON_FAILURE(driver.StreamEndCapture(stream, &graph));
    RETURN_ON_FAILURE(driver.GraphInstantiateWithFlags(executable, graph, 0));
    RETURN_ON_FAILURE(driver.GraphDestroy(graph));
    return driver.StreamDestroy(stream);
}

int floor_replay(CUgraphExec executable, size_t repeats)
{
    while (repeats--)
        RETURN_ON_FAILURE(driver.GraphLaunch(executable, NULL));
    return CUDA_SUCCESS;
}
