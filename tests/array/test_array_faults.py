"""Each driver call and host allocation behind the array type fails in turn, and nothing leaks."""

import copy
import gc
import re
import sys
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import simulator
from deferral import EAGER, deferral
from layouts import RECORD, counting
from processes import run_script

from pycudac import _core, curandom, driver, gpuarray, pool

HOST = counting((2, 3))
GENERATOR = curandom.Generator(0)


class Subclass(gpuarray.GPUArray):
    pass


class Lender:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Described:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


def reassigned(array):
    result = gpuarray.empty(1, "f8")
    result.gpudata = None
    result.shape, result.dtype, result.gpudata = (1, 1, 1, 2, 3), "i4", array.ptr
    return result.copy()


def refilled(array):
    result = Subclass((2, 3), "i4", order="F")
    result.set(HOST.astype(">i4"))
    result[:, 1] = [7]
    result[0] = array[1]
    return result.copy()


OPERATIONS = {
    "create": lambda a: gpuarray.full_like(a.T, 3),
    "allocator": lambda a: gpuarray.to_gpu(HOST[:, ::2], driver.mem_alloc),
    "views": lambda a: gpuarray.broadcast_to(a[None, ..., ::2].T.squeeze().view("u4"), (1, 2, 2)),
    "fields": lambda a: gpuarray.zeros(2, RECORD)["position"],
    "reshape": lambda a: a.T.reshape(2, -1).ravel("K"),
    # CPython 3.12 leaks a sequence that it has no memory to copy, but not an iterator.
    "concatenate": lambda a: gpuarray.concatenate(iter((a, HOST)), axis=None),
    "attributes": reassigned,
    "assignment": refilled,
    "dlpack": lambda a: gpuarray.from_dlpack(Lender(a.T)),
    "interface": lambda a: gpuarray.asarray(Described(a), copy=True),
    "to_device": lambda a: a[:, ::2].to_device(driver.Device.count() - 1),
    "duplicates": lambda a: copy.copy(a),
    "matmul": lambda a: gpuarray.matmul(a, a.T, gpuarray.empty((2, 2), "i8")),
    "random": lambda a: GENERATOR.integers(5, 6, 3),
}


def bytes_in_use():
    gc.collect(0)
    driver.Context.synchronize()
    return pool.statistics().in_use


@contextmanager
def warmed_up(name):
    """A warmed-up call, its result, and a check that it has left nothing behind."""
    array = gpuarray.to_gpu(HOST)

    def run():
        return OPERATIONS[name](array).get()

    with deferral(EAGER):  # the default compiles in the background, so no run repeats
        _core._settle()
        expected = run()
        gc.collect()
        before = bytes_in_use(), sys.getrefcount(array)
        yield run, expected
        assert np.array_equal(run(), expected)
        gc.collect()
        assert (bytes_in_use(), sys.getrefcount(array)) == before


@pytest.fixture(params=OPERATIONS)
def operation(request):
    with warmed_up(request.param) as call_and_result:
        yield call_and_result


def calls_made_by(run):
    """The name and the ordinal of each driver call. A pop of our own push cannot fail."""
    table = (Path(__file__).parents[2] / "src/cuda/driver_api.h").read_text()
    names = {f"cu{name}" for name in re.findall(r"X\((\w+), \d", table)} - {"cuCtxPopCurrent"}
    before = {name: simulator.call_count(name) for name in sorted(names)}
    run()
    made = {name: simulator.call_count(name) - count for name, count in before.items()}
    return [(n + 1, name) for name, count in made.items() for n in range(count)]


@pytest.mark.simulator
def test_each_driver_call_fails(operation):
    run, expected = operation
    errors = []
    for n, name in calls_made_by(run):
        with simulator.failing_call(n, name):
            try:
                assert np.array_equal(run(), expected)
            except driver.Error as error:
                errors.append(str(error))
    assert errors and all("unknown error" in error for error in errors)


def fail_each_allocation(testcapi, run, expected):
    failures = 0
    for n in range(400):
        result = expected
        testcapi.set_nomemory(n, n + 1)
        try:
            result = run()
        except MemoryError:
            failures += 1
        finally:
            testcapi.remove_mem_hooks()
        assert np.array_equal(result, expected)
    assert failures > 0


# In a process of its own, since the failures strike any thread, pytest-xdist's too.
@pytest.mark.parametrize("name", OPERATIONS)
def test_each_host_allocation_fails(name):
    pytest.importorskip("_testcapi")
    script = """
    import _testcapi, runpy, sys
    tests = runpy.run_path(sys.argv[1])
    with tests["warmed_up"](sys.argv[2]) as (run, expected):
        tests["fail_each_allocation"](_testcapi, run, expected)
    """
    run_script(script, __file__, name)


def test_repetition_leaves_host_memory_flat(operation):
    run, _ = operation
    tracemalloc.start()
    try:
        sizes = []
        for _ in range(2):
            for _ in range(300):
                run()
            bytes_in_use()
            sys._clear_type_cache()  # it holds on to the names of attributes
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[1] - sizes[0] < 300 * 16
