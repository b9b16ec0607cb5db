#include "driver/transfer.h"

#include "cuda/os.h"
#include "driver/capture.h"
#include "driver/host_memory.h"
#include "driver/staging.h"

/* The driver sends a smaller copy inside the command stream, without waiting for kernels. */
static const size_t largest_inline_copy = 64 << 10;

static int submit(Work *work, const Transfer *transfer)
{
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status =
        transfer->to_device
            ? cu.MemcpyHtoDAsync(transfer->device, transfer->host, transfer->size, work->stream)
            : cu.MemcpyDtoHAsync(transfer->host, transfer->device, transfer->size, work->stream);
    PyEval_RestoreThread(thread);
    return cuda_check(status, transfer->to_device ? "cuMemcpyHtoDAsync" : "cuMemcpyDtoHAsync");
}

static int copy_on_default_stream(const Transfer *transfer)
{
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status = transfer->to_device
                          ? cu.MemcpyHtoD(transfer->device, transfer->host, transfer->size)
                          : cu.MemcpyDtoH(transfer->host, transfer->device, transfer->size);
    os_flush_stdout();
    PyEval_RestoreThread(thread);
    return cuda_check(status, transfer->to_device ? "cuMemcpyHtoD" : "cuMemcpyDtoH");
}

static int copy_and_wait(Work *work, const Transfer *transfer)
{
    if (work_refuse_capture(work, "A blocking copy") < 0)
        return -1;
    if (transfer->size == 0)
        return 0;
    int staged = staging_pays(transfer) ? staging_copy(work, transfer) : 1;
    if (staged <= 0)
        return staged;
    bool blocks = !transfer->to_device || transfer->size > largest_inline_copy || work->stream;
    if (blocks && work_wait_for_kernels(work) < 0)
        return -1;
    if (!work->stream)
        return copy_on_default_stream(transfer);
    if (submit(work, transfer) < 0)
        return -1;
    /* Not interruptible: the caller may drop the host buffer as soon as we return. */
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status = cu.StreamSynchronize(work->stream);
    PyEval_RestoreThread(thread);
    return cuda_check(status, "cuStreamSynchronize");
}

static int copy_async(Work *work, const Transfer *transfer, PyObject *owner)
{
    CUdeviceptr mapped = 0;
    if (transfer->size == 0)
        return 0;
    if (work_is_captured(work)) {
        if (!host_memory_is_mapped(transfer->host, &mapped))
            return capture_refuse("A copy of pageable host memory");
    } else if (staging_pays(transfer)) {
        /* The driver blocks for a pageable copy of this size too. */
        int staged = staging_copy(work, transfer);
        if (staged <= 0)
            return staged;
    }
    return submit(work, transfer) < 0 ? -1 : work_keep(work, owner);
}

int transfer_to_device(Work *work, CUdeviceptr device, const void *host, size_t size)
{
    return copy_and_wait(work, &(Transfer){(char *)host, device, size, .to_device = true});
}

int transfer_to_host(Work *work, void *host, CUdeviceptr device, size_t size)
{
    return copy_and_wait(work, &(Transfer){host, device, size, .to_device = false});
}

int transfer_to_device_async(Work *work, CUdeviceptr device, const void *host, size_t size,
                             PyObject *owner)
{
    return copy_async(work, &(Transfer){(char *)host, device, size, .to_device = true}, owner);
}

int transfer_to_host_async(Work *work, void *host, CUdeviceptr device, size_t size, PyObject *owner)
{
    return copy_async(work, &(Transfer){host, device, size, .to_device = false}, owner);
}
