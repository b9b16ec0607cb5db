"""Work that is spelled the same way in pycudac and PyCUDA, given either one's modules."""

import numpy as np
from operands import ADD_KERNEL, BLOCK

THREADS = (BLOCK, 1, 1)


def operands(compiler):
    return {
        "kernel": lambda: compiler.SourceModule(ADD_KERNEL).get_function("add"),
        "prepared": lambda kernel: kernel.prepare("PPPi").prepared_call,
        "grid": lambda blocks: (blocks, 1),
        "a_memory": lambda a: a.gpudata,
        "b_memory": lambda b: b.gpudata,
        "out_memory": lambda out: out.gpudata,
    }


def work(compiler, gpuarray):
    def load(source):
        return compiler.SourceModule(source).get_function("trivial")

    def launch(kernel, a, b, out, count, grid, repeats):
        for _ in range(repeats):
            kernel(a, b, out, count, block=THREADS, grid=grid)

    def launch_prepared(prepared, a_memory, b_memory, out_memory, n, grid, repeats):
        for _ in range(repeats):
            prepared(grid, THREADS, a_memory, b_memory, out_memory, n)

    return {
        "launch": launch,
        "prepared": launch_prepared,
        "compile": lambda new_sources: load(next(new_sources)),
        "cached": lambda old_source: load(old_source),
        "empty": lambda n: gpuarray.empty(n, np.float32),
        "copy": lambda a: a.copy(),
        "maximum": lambda a, b: gpuarray.maximum(a, b),
        "dot": lambda a, b: gpuarray.dot(a, b),
        "take": lambda a, indices: gpuarray.take(a, indices),
    }
