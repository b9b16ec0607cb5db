"""ElementwiseKernel."""

import pickle

import numpy as np
import pytest
from layouts import assert_same, counting

from pycudac import driver
from pycudac import gpuarray as ga
from pycudac.elementwise import ElementwiseKernel, get_elwise_kernel

LARGE = (1 << 18) + 77  # enough for the unrolled loop, and not a whole number of its blocks

combine = ElementwiseKernel("float a, const float *x, float *y, float *z", "z[i] = a*x[i] + y[i]")
number = ElementwiseKernel("long long *z", "z[i] += i + 1", "number")


def pair(size, dtype="f4"):
    host = counting((size,), dtype)
    return host, ga.to_gpu(host)


@pytest.mark.parametrize("size", [0, 1, 1000, LARGE])
def test_any_size_alignment_and_aliasing(size):
    (x, a), (_, b), (_, c) = pair(size), pair(size), pair(size)
    combine(2, a, b, c)
    assert_same(c, 3 * x)
    combine(3, a[1:], b[1:], c[1:])
    assert_same(c, 4 * x)
    combine(2, c, b, c)
    assert_same(c, 9 * x)


def test_branches_and_other_indices():
    kernel = ElementwiseKernel(
        "int *z, int *x",
        "if (i % 3 == 0) continue; // skips\n z[i] = twice(x[n - 1 - i])",
        preamble="__device__ int twice(int v) { return 2 * v; }",
    )
    (x, a), z = pair(LARGE, "i4"), ga.zeros(LARGE, "i4")
    kernel(z, a)
    assert_same(z, np.where(np.arange(LARGE) % 3, 2 * x[::-1], 0))


def test_writes_that_are_not_plain_assignments():
    kernel = ElementwiseKernel(
        "int *x, int2 *pairs, char *odd", "pairs[i].y = x[i]++; x[i] % 2 && ++odd[i]"
    )
    (x, a), pairs, odd = pair(LARGE, "i4"), ga.zeros(LARGE, ga.vec.int2), ga.zeros(LARGE, "i1")
    kernel(a, pairs, odd)
    assert_same(a, x + 1)
    assert_same(pairs["y"], x)
    assert_same(odd, (x % 2 == 0).astype("i1"))


def test_addresses_of_elements_are_in_the_array():
    kernel = ElementwiseKernel("int *x, long long *z", "z[i] = (long long)&x[i]")
    a, z = ga.zeros(LARGE, "i4"), ga.zeros(LARGE, "i8")
    kernel(a, z)
    assert_same(z, a.ptr + 4 * np.arange(LARGE))


def test_code_around_the_loop_runs_once_in_each_thread():
    kernel = ElementwiseKernel(
        "int *x, int *total",
        "mine += x[i]",
        loop_prep="int mine = 0",
        after_loop="atomicAdd(total, mine)",
    )
    (x, a), total = pair(LARGE, "i4"), ga.zeros(1, "i4")
    kernel(a, total)
    assert total.get()[0] == x.sum()


@pytest.mark.parametrize(
    "key", [np.s_[5:900], np.s_[5:2000:17], np.s_[300:5:-1], np.s_[100:-1], np.s_[::-7], np.s_[9:2]]
)
def test_slice_and_range(key):
    expected = np.zeros(1000, "i8")
    expected[key] = np.arange(1, 1001)[key]
    indices = key.indices(1000)
    for option in ({"slice": key}, {"range": slice(*indices)}, {"range": range(*indices)}):
        z = ga.zeros(1000, "i8")
        number(z, **option)
        assert_same(z, expected)


def test_stream_and_raw_memory():
    z, stream = ga.zeros(4, "i8"), driver.Stream()
    number(z.gpudata, range=slice(3), stream=stream)
    stream.synchronize()
    assert z.get().tolist() == [1, 2, 3, 0]


def test_complex_and_vector_arguments():
    kernel = ElementwiseKernel(
        "pycuda::complex<float> c, float2 v, pycuda::complex<float> *z", "z[i] = z[i] * c + v.y"
    )
    x, z = pair(5, "c8")
    kernel(2j, ga.vec.make_float2(0, 3), z)
    assert_same(z, x * np.complex64(2j) + 3)


def test_dtype_mismatch_warns():
    with pytest.warns(driver.DtypeMismatchWarning):
        ElementwiseKernel("int *a", "a[i] += 1")(ga.zeros(4, "i8"))


def test_mixed_orders_warn():
    a = ga.zeros((3, 3), "f4")
    with pytest.warns(RuntimeWarning, match="differ in order"):
        combine(1, a, a.T, ga.empty_like(a))


def test_mistakes():
    a, z = ga.zeros(8, "f4"), ga.zeros(8, "i8")
    with pytest.raises(IndexError, match="argument 3 has 4 elements"):
        combine(1, a, a[:4], a)
    with pytest.raises(IndexError, match="from 0 to 8"):
        number(z, range=slice(9))
    with pytest.raises(RuntimeError, match="non-contiguous"):
        number(z[::2])
    with pytest.raises(TypeError, match="takes 4 arguments, but 2"):
        combine(a, a)
    with pytest.raises(TypeError, match="both range and slice"):
        number(z, range=slice(1), slice=slice(1))
    with pytest.raises(TypeError, match="invalid keyword"):
        number(z, block=1)
    with pytest.raises(ValueError, match="step"):
        number(z, range=slice(0, 4, 0))
    with pytest.raises(TypeError, match="range="):
        number(z.gpudata)
    with pytest.raises(TypeError, match="at least one pointer"):
        ElementwiseKernel("int n", "")
    with pytest.raises(TypeError, match="__init__"):
        ElementwiseKernel.__new__(ElementwiseKernel)(z)
    with pytest.raises(driver.CompileError, match=r"operation\(2\).*missing"):
        ElementwiseKernel("float *a", "a[i] = 1;\na[i] = missing")(a)


def test_pickle():
    z = ga.zeros(3, "i8")
    pickle.loads(pickle.dumps(number))(z)
    assert z.get().tolist() == [1, 2, 3]


@pytest.mark.simulator
def test_runs_where_its_arrays_are():
    z = ga.zeros(3, "i8").to_device(1)
    number(z)
    assert z.get().tolist() == [1, 2, 3]


def test_its_own_kernel_can_be_launched():
    _, function, arguments = number.generate_stride_kernel_and_types(use_range=False)
    assert [argument.name for argument in arguments] == ["z", "n"]
    z = ga.zeros(3, "i8")
    function.prepared_call((1, 1), (2, 1, 1), z.gpudata, 3)
    assert z.get().tolist() == [1, 2, 3]


def test_prepared_kernel_on_any_grid():
    z = ga.zeros(100, "i4")
    get_elwise_kernel("int *z", "z[i] = i").prepared_call((2, 1), (8, 1, 1), z.gpudata, 100)
    assert_same(z, np.arange(100, dtype="i4"))
