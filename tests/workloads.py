"""Small programs that together cover the API. Each checks its own result and keeps nothing.

They raise nothing but what pycudac raises, so that failures can be planted anywhere in them.
"""

import pickle
from functools import cache

import numpy as np

import pycudac
import pycudac.driver as drv
from pycudac import compiler, cumath, curandom, gpuarray, pool, tools
from pycudac.elementwise import ElementwiseKernel
from pycudac.reduction import ReductionKernel
from pycudac.scan import InclusiveScanKernel

HOST = np.arange(12, dtype=np.float32)
GRID = HOST.reshape(3, 4)
LARGE = np.arange(1 << 20, dtype=np.float32)
INDICES = np.array([5, 0, 11])
VALUES = HOST.tolist()
DOUBLED = (2 * HOST).tolist()
SOURCE = """
__constant__ float factor = 2;
template <class T> __global__ void scale_as(T *out, const T *in) {
    out[threadIdx.x] = factor * in[threadIdx.x];
}
__global__ void scale(float *out, const float *in, int n) {
    if (threadIdx.x < n) out[threadIdx.x] = factor * in[threadIdx.x];
}
"""

# Objects that outlive every workload, whose reference counts must come back.
SHARED = (HOST, GRID, LARGE, INDICES, SOURCE, HOST.dtype, INDICES.dtype, gpuarray.GPUArray)
WORKLOADS = {}


def workload(function):
    WORKLOADS[function.__name__] = function
    return function


def fetch(memory):
    return drv.from_device_like(memory, HOST).tolist()


@workload
def devices():
    device = drv.Device(1)
    assert device.name() and device.total_memory() and device.compute_capability()
    assert drv.Device(device.pci_bus_id()) == device
    assert device.max_threads_per_block == 1024
    assert drv.Context.get_device().can_access_peer(device)
    assert drv.mem_get_info()[0] and drv.Context.get_limit(drv.limit.STACK_SIZE)


@workload
def contexts():
    context = drv.Device(1).make_context()
    try:
        memory = drv.to_device(HOST)
    finally:
        drv.Context.pop()
    assert fetch(memory) == VALUES
    context.detach()


@workload
def copies():
    source, target = drv.to_device(HOST), drv.mem_alloc(HOST.nbytes)
    drv.memset_d32(target, 0, HOST.size)
    drv.memcpy_dtod(target, source, HOST.nbytes)
    source.free()
    assert fetch(target) == VALUES


@workload
def large_copies():
    assert drv.from_device_like(drv.to_device(LARGE), LARGE).data[-1] == len(LARGE) - 1


@workload
def streams():
    first, second = drv.Stream(), drv.Stream()
    pinned, memory = drv.pagelocked_zeros(12, np.float32), drv.mem_alloc(HOST.nbytes)
    start = drv.Event().record(first)
    drv.memcpy_htod_async(memory, HOST, first)
    end = drv.Event().record(first)
    second.wait_for_event(end)
    drv.memcpy_dtoh_async(pinned, memory, second)
    second.synchronize()
    assert pinned.tolist() == VALUES and end.time_since(start) >= 0


@workload
def host_memory():
    registered = drv.register_host_memory(drv.aligned_empty(12, np.float32))
    managed = drv.managed_zeros(12, np.float32, mem_flags=drv.mem_attach_flags.GLOBAL)
    drv.memcpy_dtoh(registered, drv.to_device(HOST))
    drv.memcpy_htod(managed, registered)
    assert managed.tolist() == VALUES


@workload
def pools():
    device_pool, host_pool = tools.DeviceMemoryPool(), tools.PageLockedMemoryPool()
    block, pinned = device_pool.allocate(HOST.nbytes), host_pool.allocate((12,), np.float32)
    drv.memcpy_htod(block, HOST)
    drv.memcpy_dtoh(pinned, block)
    assert pinned.tolist() == VALUES
    block.free()
    pool.trim()


@workload
def regions():
    memory, pitch = drv.mem_alloc_pitch(16, 3, 4)
    array, out = drv.matrix_to_array(GRID, "C"), np.empty(12, np.float32)
    texture = drv.TextureObject(array)
    copy = drv.Memcpy2D()
    copy.set_src_array(array)
    copy.set_dst_device(memory)
    copy.width_in_bytes, copy.height, copy.dst_pitch = 16, 3, pitch
    copy(aligned=True)
    copy.set_src_device(memory)
    copy.set_dst_host(out)
    copy.src_pitch, copy.dst_pitch = pitch, 16
    copy(aligned=True)
    assert out.tolist() == VALUES and texture.handle


@workload
def launches():
    module, out = compiler.SourceModule(SOURCE), np.empty(12, np.float32)
    scale = module.get_function("scale")
    scale(drv.Out(out), drv.In(HOST), 12, block=12, shared=60000, time_kernel=True)
    assert out.tolist() == DOUBLED
    drv.memcpy_htod(module.get_global("factor")[0], HOST[1:2])
    source, target = drv.to_device(HOST), drv.mem_alloc(HOST.nbytes)
    scale.prepare("PPi").prepared_async_call((1, 1), (12, 1, 1), drv.Stream(), target, source, 12)
    assert fetch(target) == VALUES


@workload
def templates():
    array = gpuarray.to_gpu(HOST)
    compiler.SourceModule(SOURCE).get_function("scale_as<float>")(array, array, block=12)
    assert array.tolist() == DOUBLED


@workload
def images():
    out = np.empty(12, np.float32)
    module = drv.module_from_buffer(compiler.compile(SOURCE))
    module.get_function("scale")(drv.Out(out), drv.In(HOST), np.int32(12), block=12)
    assert out.tolist() == DOUBLED


@workload
def graphs():
    array = gpuarray.to_gpu(HOST)
    with pycudac.capture() as graph:
        array += array.copy()
    graph.launch()
    assert array.tolist() == DOUBLED


@workload
def views():
    array = gpuarray.zeros((4, 3), np.float32)
    array.T.set(GRID)
    array[::2] = array[::2].copy()
    assert array.T.reshape(-1).tolist() == VALUES
    # An iterator, because CPython 3.12 leaks a list that it fails to copy.
    assert gpuarray.concatenate(iter([array, array])).shape == (8, 3)


@workload
def expressions():
    array = gpuarray.to_gpu(GRID)
    total = cumath.fabs(array - array[:, :1]) + 1.5
    assert total.astype(np.int32).tolist() == [[1, 2, 3, 4]] * 3


@workload
def arrays_on_streams():
    array = gpuarray.to_gpu(HOST)
    first, second = drv.Stream(), drv.Stream()
    with first:
        twice = array + array
    del array
    second.wait_for_event(drv.Event().record(first))
    with second:
        assert twice.copy().tolist() == DOUBLED


@workload
def reductions():
    array = gpuarray.to_gpu(GRID)
    assert array.sum().item() == 66 and array.max(axis=0).tolist() == [8, 9, 10, 11]
    assert gpuarray.cumsum(array[0]).tolist() == [0, 1, 3, 6]


@workload
def indexing():
    array = gpuarray.to_gpu(HOST)
    assert array[gpuarray.to_gpu(INDICES)].tolist() == [5, 0, 11]
    assert array[array > 9].tolist() == [10, 11]


@cache
def make_custom_kernels():
    return (
        ElementwiseKernel("float *a, float k", "a[i] *= k"),
        ReductionKernel(np.float32, "0", "a + b", "x[i]", "float *x"),
        InclusiveScanKernel(np.float32, "a + b"),
    )


@workload
def custom_kernels():
    scale, total, running_total = make_custom_kernels()
    array = gpuarray.to_gpu(HOST)
    scale(array, 2)
    assert total(array).item() == 132 and running_total(array).tolist()[-1] == 132


@workload
def fusion():
    assert pycudac.fuse(lambda a: 3 * a - a)(gpuarray.to_gpu(HOST)).tolist() == DOUBLED


@workload
def exchange():
    array = gpuarray.from_dlpack(gpuarray.to_gpu(HOST))
    assert array.__cuda_array_interface__["shape"] == (12,)
    assert pickle.loads(pickle.dumps(array)).tolist() == VALUES


@workload
def numerics():
    array = gpuarray.to_gpu(GRID)
    assert (array @ array.T).tolist()[0] == [14, 38, 62]
    assert 0 <= curandom.default_rng(1).random(4).tolist()[0] < 1
