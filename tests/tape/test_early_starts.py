"""A step's kernel may start before the one ahead of it has ended, and must then wait for it."""

import contextlib

import numpy as np
import pytest
from deferral import FORCED, deferral
from stream_kernels import CYCLES, DELAY

from pycudac import SourceModule, driver
from pycudac import gpuarray as ga

LATE_WRITER = """
__global__ void late_increment(int *values, int count, long long cycles) {
    cudaTriggerProgrammaticLaunchCompletion();
    delay(cycles);
    for (int i = threadIdx.x; i < count; i += blockDim.x) values[i] += 1;
}
"""
SMALL, LARGE = 16, 128


def overwritten(xp, a):
    a[:, ::2] = 7
    return a


@pytest.mark.parametrize("on_stream", [False, True])
@pytest.mark.parametrize(
    ("side", "program"),
    [
        pytest.param(LARGE, lambda xp, a: a + a, id="flat"),
        pytest.param(LARGE, lambda xp, a: a + a[0], id="strided"),
        pytest.param(LARGE, lambda xp, a: a + a.T, id="tiled"),
        pytest.param(LARGE, overwritten, id="fill"),
        pytest.param(LARGE, lambda xp, a: a.sum(), id="reduction"),
        pytest.param(LARGE, lambda xp, a: xp.roll(a, 1, 0) * 2 + a, id="stencil"),
        pytest.param(LARGE, lambda xp, a: (a * a).sum(1), id="fused-rows"),
        pytest.param(SMALL, lambda xp, a: a * 2 + a.sum(), id="small-steps"),
    ],
)
def test_it_waits_for_a_kernel_that_lets_it_start_early(side, program, on_stream):
    late_increment = SourceModule(DELAY + LATE_WRITER).get_function("late_increment")
    stream = driver.Stream() if on_stream else None
    host = np.arange(side * side, dtype=np.int32).reshape(side, side) % 100
    # The first turn loads kernels, which waits for the writer.
    for _ in range(2):
        with deferral(FORCED), stream or contextlib.nullcontext():
            a = ga.to_gpu(host)
            late_increment(a, a.size, CYCLES // 20, block=64)
            np.testing.assert_array_equal(program(ga, a).get(), program(np, host + 1))
