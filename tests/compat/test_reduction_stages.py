"""Subclasses of ReductionKernel that launch PyCUDA's two stages themselves."""

from processes import run_script

SCRIPT = """
import numpy as np
import pycudac.compat
import pycuda.gpuarray as ga
from pycuda.reduction import ReductionKernel

class TwoLaunches(ReductionKernel):
    def __call__(self, a, b):
        blocks = -(-a.size // (4 * self.block_size))
        partials = ga.empty(blocks, self.dtype_out)
        result = ga.empty((), self.dtype_out)
        block = (self.block_size, 1, 1)
        shared = self.block_size * self.dtype_out.itemsize
        arrays = (a.gpudata, b.gpudata)
        self.stage1_func(
            (blocks, 1), block, None, partials.gpudata, *arrays, 4, a.size, shared_size=shared
        )
        self.stage2_func(
            (1, 1), block, None, result.gpudata, partials.gpudata, *arrays, 4, blocks
        )
        return result

kernel = TwoLaunches(np.int64, "0", "a + b", "a[i] * b[i]", "int *a, int *b")
assert (kernel.stage1_arg_types, kernel.stage2_arg_types) == (["P", "P"], ["P", "P", "P"])
array = ga.to_gpu(np.arange(5000, dtype="i4"))
print(int(kernel(array, array)))
"""


def test_subclass_launches_both_stages():
    assert int(run_script(SCRIPT).stdout) == sum(k * k for k in range(5000))
