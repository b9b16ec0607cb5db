"""New arrays, and joining them."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from layouts import NUMERIC, RECORD, assert_same, assert_same_layout, counting, seeded, twins

from pycudac import driver, gpuarray, history
from pycudac.gpuarray import GPUArray, vec


@pytest.mark.parametrize(
    "shape",
    [5, np.int32(5), np.array(5), (), [2, 3], np.array([2, 3]), (0, 3), (1,) * 32],
    ids=repr,
)
@pytest.mark.parametrize("order", "CF")
def test_shapes(shape, order):
    host, device = np.empty(shape, "f4", order), gpuarray.empty(shape, np.float32, order=order)
    assert_same_layout(device, host)
    for name in ("dtype", "ndim", "size", "nbytes", "itemsize"):
        assert getattr(device, name) == getattr(host, name)
    assert (device.gpudata is None) == (host.size == 0)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"shape": -1}, ValueError, "negative"),
        ({"shape": 2.0}, TypeError, "integers"),
        ({"shape": None}, TypeError, "integers"),
        ({"shape": 2**70}, ValueError, "64 bits"),
        ({"shape": (2**32, 2**32)}, ValueError, "too big"),
        ({"shape": (0, 2**62, 2**62)}, ValueError, "too big"),
        ({"shape": range(10**12)}, ValueError, "at most 32"),
        ({"shape": 2**50}, MemoryError, "Asked for"),
        ({"shape": 2, "dtype": object}, TypeError, "Python objects"),
        ({"shape": 2, "dtype": "S"}, TypeError, "no size"),
        ({"shape": 2, "dtype": "3f4"}, TypeError, "shape"),
        ({"shape": 2, "order": "K"}, ValueError, "order"),
        ({"shape": 2, "allocator": "F"}, TypeError, "allocator"),
        ({"shape": 2, "strides": (8, 8)}, ValueError, "differ in length"),
        ({"shape": 2, "strides": (3,)}, ValueError, "misaligned"),
        ({"shape": 9, "strides": (2**62,)}, ValueError, "too big"),
    ],
)
@pytest.mark.parametrize("make", [GPUArray, gpuarray.empty])
def test_impossible_arrays(make, arguments, error, message):
    with pytest.raises(error, match=message):
        make(**arguments)


def test_given_strides_get_all_the_memory_that_they_reach():
    host = counting((3, 2))
    for strides in [(32, 4), (-8, 4), (-4, -16)]:
        device = GPUArray((3, 2), "i4", strides=strides)
        device.set(host)
        assert device.strides == strides
        assert_same(device, host)


def check_filled(dtype):
    assert_same(gpuarray.zeros((2, 3), dtype), np.zeros((2, 3), dtype))
    assert_same(gpuarray.ones(5, dtype), np.ones(5, dtype))
    assert_same(gpuarray.full((), 7, dtype), np.full((), 7, dtype))


@pytest.mark.parametrize("dtype", [None, "?", "f2", "c16", vec.float3, RECORD], ids=str)
def test_filled(dtype):
    check_filled(dtype)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", NUMERIC)
def test_every_dtype(dtype):
    check_filled(dtype)
    assert_same(gpuarray.eye(3, dtype=dtype), np.eye(3, dtype=dtype))
    if dtype != "?":
        assert_same(gpuarray.arange(3, 100, 7, dtype), np.arange(3, 100, 7, dtype))
        assert_same(gpuarray.linspace(1, 90, 12, dtype=dtype), np.linspace(1, 90, 12, dtype=dtype))


def test_full_takes_its_dtype_and_shape_from_the_value():
    assert_same(gpuarray.full(3, 2.5), np.full(3, 2.5))
    assert_same(gpuarray.full(3, True), np.full(3, True))
    row = counting((3,))
    assert_same(gpuarray.full((2, 3), row), np.full((2, 3), row))
    assert_same(gpuarray.full((2, 3), gpuarray.to_gpu(row)), np.full((2, 3), row))


@seeded(100)
@given(twins(), st.sampled_from("CFAK"), st.sampled_from([None, "f8"]), st.booleans())
def test_like(arrays, order, dtype, from_host):
    host, device = arrays
    model = host if from_host else device
    assert_same_layout(gpuarray.empty_like(model, dtype, order), np.empty_like(host, dtype, order))
    assert_same(gpuarray.zeros_like(model, dtype, order), np.zeros_like(host, dtype))
    assert_same(gpuarray.ones_like(model, dtype, order), np.ones_like(host, dtype))
    assert_same(
        gpuarray.full_like(model, 3, dtype, shape=(2, 1)), np.full((2, 1), 3, dtype or "i4")
    )


def test_vector_types():
    device = GPUArray(5, vec.float3).fill(vec.make_float3(1, 2, z=3))
    assert device.get().dtype == vec.float3 and device.get().tolist() == [(1, 2, 3)] * 5
    assert vec.__dict__["uchar4"].itemsize == 4
    with pytest.raises(TypeError, match="x, y, z"):
        vec.make_float3(1, 2)


@pytest.mark.parametrize(
    ("arguments", "dtype"),
    [
        ((7,), None),
        ((5, 2), "i4"),
        ((10, -7, -3), None),
        ((2**60, 2**60 + 5), None),
        ((9, 0, -2), "u1"),
        ((0.5, 5, 1.5), "i4"),
        ((0.1, 77.7, 0.3), None),
        ((0.1, 77.7, 0.3), "f4"),
        ((1e-9, 5000.0, 333.3), "f4"),
        ((np.float32(2.5),), None),
        ((0, 1, np.inf), None),
    ],
)
def test_arange(arguments, dtype):
    assert_same(gpuarray.arange(*arguments, dtype=dtype), np.arange(*arguments, dtype=dtype))


def test_arange_arguments():
    assert_same(gpuarray.arange(4, np.dtype("f4")), np.arange(4, dtype="f4"))
    assert_same(gpuarray.arange(stop=6, step=2), np.arange(0, 6, 2))
    with pytest.raises(ZeroDivisionError):
        gpuarray.arange(0, 5, 0)
    with pytest.raises(ValueError, match="length"):
        gpuarray.arange(np.nan)
    with pytest.raises(TypeError):
        gpuarray.arange()


@pytest.mark.parametrize(
    "arguments",
    [
        {"start": 0, "stop": 1},
        {"start": 0.3, "stop": -7.1, "num": 77, "endpoint": False},
        {"start": np.float32(1), "stop": np.float32(2), "num": 7},
        {"start": -5, "stop": 5, "num": 8, "dtype": "i4"},
        {"start": 3, "stop": 4, "num": 1},
        {"start": 3, "stop": 4, "num": 0},
    ],
)
def test_linspace(arguments):
    values, step = gpuarray.linspace(**arguments, retstep=True)
    expected, expected_step = np.linspace(**arguments, retstep=True)
    assert_same(values, expected)
    np.testing.assert_equal(step, expected_step)


@pytest.mark.parametrize(
    "ends",
    [
        (0, 1),
        (-1, 1),
        (0.3, -7.1),
        (-0.0, -3),
        (2**24, 2**24 + 1e5),
        (1e-9, 1e15),
        (0, 1e-40),
        (5, 5),
    ],
)
def test_a_long_float32_linspace_has_numpys_bits(ends):
    values = gpuarray.linspace(*ends, 100_001, dtype="f4")
    assert values.get().tobytes() == np.linspace(*ends, 100_001, dtype="f4").tobytes()


@pytest.mark.gpu(reason="too slow to simulate")
def test_linspace_past_the_positions_that_float32_holds():
    values = gpuarray.linspace(-np.e, np.pi, 2**25 + 3, dtype="f4")
    assert values.get().tobytes() == np.linspace(-np.e, np.pi, 2**25 + 3, dtype="f4").tobytes()


@pytest.mark.parametrize("arguments", [(3,), (2, 4, 1), (4, 2, -1), (2, 2, 5), (0,)])
@pytest.mark.parametrize("order", "CF")
def test_eye(arguments, order):
    assert_same(gpuarray.eye(*arguments, dtype="i4", order=order), np.eye(*arguments, dtype="i4"))


def test_contiguous_forms_copy_only_if_they_must():
    device = gpuarray.to_gpu(counting((2, 3)))
    assert gpuarray.ascontiguousarray(device) is gpuarray.asarray(device) is device
    assert_same_layout(gpuarray.ascontiguousarray(device.T), counting((3, 2)))
    assert_same_layout(gpuarray.asfortranarray(device), counting((3, 2)).T)
    assert gpuarray.ascontiguousarray(device[0, 0]).shape == (1,)
    assert gpuarray.array(device).ptr != device.ptr


JOINS = {
    "concatenate": lambda a, b: np.concatenate([a, b, a[:0]]),
    "last axis": lambda a, b: np.concatenate((a, b[:, ::2]), -1),
    "flat": lambda a, b: np.concatenate([a, b.T], axis=None),
    "promoted": lambda a, b: np.concatenate([a, np.full((1, 3), 0.5)]),
    "stack": lambda a, b: np.stack([a, b], -1),
    "stack 0-d": lambda a, b: np.stack([a[0, 0, ...], b[0, 1, ...]]),
    "hstack": lambda a, b: np.hstack([a[0], b[1]]),
    "vstack": lambda a, b: np.vstack([a, b[0]]),
    "dstack": lambda a, b: np.dstack([a, b]),
    "column_stack": lambda a, b: np.column_stack([a, b[:, 0]]),
    "split": lambda a, b: np.split(b, 3, axis=1)[2],
    "array_split": lambda a, b: np.array_split(a, [1, 5], 1)[1],
    "tile": lambda a, b: np.tile(b, (2, 1, 2)),
    "repeat": lambda a, b: np.repeat(b, 2, 0),
    "repeat flat": lambda a, b: np.repeat(b, 2),
    "roll": lambda a, b: np.roll(b, (1, -4), (0, 1)),
    "roll flat": lambda a, b: np.roll(b, 2),
}


@pytest.mark.parametrize("name", JOINS)
def test_joins(name):
    a, b = counting((2, 3)), np.asfortranarray(counting((2, 3)) + 10)
    assert_same(JOINS[name](gpuarray.to_gpu(a), gpuarray.to_gpu(b)), JOINS[name](a, b))


def test_concatenate_into_one_of_its_own_inputs():
    device = gpuarray.to_gpu(counting((6,)))
    assert gpuarray.concatenate([device[4:], device[:4]], out=device) is device
    assert device.get().tolist() == [4, 5, 0, 1, 2, 3]


@pytest.mark.parametrize(
    ("join", "error"),
    [
        (lambda a: gpuarray.concatenate([]), ValueError),
        (lambda a: gpuarray.concatenate([a, a.T]), ValueError),
        (lambda a: gpuarray.concatenate([a, a[0]]), ValueError),
        (lambda a: gpuarray.concatenate([a[0, 0]]), ValueError),
        (lambda a: gpuarray.concatenate([a], 2), np.exceptions.AxisError),
        (lambda a: gpuarray.concatenate([a, a], out=a), ValueError),
        (lambda a: gpuarray.concatenate([a], dtype="?"), TypeError),
        (lambda a: gpuarray.stack([a, a.T]), ValueError),
        (lambda a: gpuarray.stack([]), ValueError),
        (lambda a: gpuarray.split(a, 2, 1), ValueError),
    ],
)
def test_impossible_joins(join, error):
    with pytest.raises(error):
        join(gpuarray.zeros((2, 3), "i4"))


def test_an_allocator_serves_the_array_and_its_results():
    sizes = []

    def allocator(size):
        sizes.append(size)
        return driver.mem_alloc(size)

    device = gpuarray.to_gpu(counting((6,)), allocator)
    results = [device[:4].copy(), gpuarray.zeros_like(device), gpuarray.stack([device] * 2)]
    assert sizes == [24, 16, 24, 48]
    assert all(result.allocator is allocator for result in results)
    with pytest.raises(ValueError, match="outruns"):
        gpuarray.empty(100, "f4", lambda size: driver.mem_alloc(8))


def test_the_default_allocator_can_be_called_and_passed_back():
    allocator = gpuarray.empty(1).allocator
    device = GPUArray(4, "i4", allocator, gpudata=allocator(16)).fill(3)
    assert device.get().tolist() == [3] * 4 and device.allocator is allocator


def test_concatenated_dtype_does_not_depend_on_the_order():
    for dtypes in itertools.permutations(("i2", "u2", "f4")):
        pieces = [gpuarray.ones(2, dtype) for dtype in dtypes]
        assert gpuarray.concatenate(pieces).dtype == gpuarray.stack(pieces).dtype == "f4"


@pytest.mark.parametrize("dtype", ["f2", "i2", "f4"])
@pytest.mark.parametrize("length", [1000, 1001])
def test_a_fill_of_whole_words_needs_no_kernel(dtype, length):
    a = gpuarray.zeros(length + 1, dtype)
    with history() as runs:
        a[:length] = 3
    assert a.get().tolist() == [3] * length + [0]
    assert (runs[0].name == "cuMemset") == (length * a.itemsize % 4 == 0)
