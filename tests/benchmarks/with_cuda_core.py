"""NVIDIA's cuda.core. It has no arrays, so it only compiles, and launches on raw addresses."""

import cuda.core
import numpy as np
from cuda.bindings import driver
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch
from operands import ADD_KERNEL, BLOCK

VERSION = cuda.core.__version__

device = Device()
device.set_current()
stream = device.default_stream
synchronize = release = device.sync


class Array:
    def __init__(self, host):
        self.shape, self.dtype = host.shape, host.dtype
        self.buffer = device.allocate(host.nbytes, stream=stream)
        self.address = int(self.buffer.handle)
        device.sync()


def require_success(status):
    if status != (driver.CUresult.CUDA_SUCCESS,):
        raise RuntimeError(status)


def to_device(host):
    array = Array(host)
    require_success(driver.cuMemcpyHtoD(array.address, host.ctypes.data, host.nbytes))
    return array


def to_host(array):
    host = np.empty(array.shape, array.dtype)
    require_success(driver.cuMemcpyDtoH(host.ctypes.data, array.address, host.nbytes))
    return host


def load(source, name):
    program = Program(source, "c++", ProgramOptions(arch=f"sm_{device.arch}"))
    return program.compile("cubin").get_kernel(name)


def launch_repeatedly(config, kernel, arguments, repeats):
    for _ in range(repeats):
        launch(stream, config, kernel, *arguments)


OPERANDS = {
    "kernel": lambda: load(ADD_KERNEL, "add"),
    "config": lambda blocks: LaunchConfig(grid=blocks, block=BLOCK),
    "arguments": lambda a, b, out, count: (a.address, b.address, out.address, count),
}
WORK = {
    "launch": launch_repeatedly,
    "compile": lambda new_sources: load(next(new_sources), "trivial"),
}
