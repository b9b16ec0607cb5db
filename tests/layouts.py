"""Hypothesis strategies for arrays in every layout, each as a NumPy array and its GPU twin."""

import math

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from pycudac import gpuarray

NUMERIC = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16".split()  # noqa: SIM905
RECORD = np.dtype([("id", "i4"), ("position", "f4", (2,))])


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def counting(shape, dtype="i4"):
    """An array whose neighbouring elements differ."""
    dtype, count = np.dtype(dtype), math.prod(shape)
    if dtype.kind in "VS":
        return (np.arange(count * dtype.itemsize) % 61).astype("u1").view(dtype).reshape(shape)
    values = np.arange(count) % (3 if dtype.kind == "b" else 2039)
    return (values * (1 - 2j if dtype.kind == "c" else 1)).astype(dtype).reshape(shape)


def shapes(max_dims=4, min_side=0):
    return st.lists(st.integers(min_side, 4), max_size=max_dims).map(tuple)


@st.composite
def arrangements(draw, shape):
    """A larger shape, and a function that cuts a view of `shape` out of such an array."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2, -2])) for _ in shape]
    margins = [draw(st.sampled_from([0, 0, 1])) for _ in shape]
    outer = [shape[axis] * abs(steps[axis]) + margins[axis] for axis in order]
    inner = tuple(slice(margin, None) for margin in margins)
    stepped = tuple(slice(None, None, step) for step in steps)
    back = np.argsort(order).tolist()
    return tuple(outer), lambda array: array.transpose(back)[(*inner, ...)][(*stepped, ...)]


@st.composite
def host_arrays(draw, shape, dtype="i4"):
    outer, cut = draw(arrangements(shape))
    return cut(counting(outer, dtype))


@st.composite
def twins(draw, shape=None, dtype="i4"):
    """A NumPy array and a GPUArray with the same values and strides."""
    outer, cut = draw(arrangements(draw(shapes()) if shape is None else shape))
    whole = counting(outer, dtype)
    return cut(whole), cut(gpuarray.to_gpu(whole))


def assert_same(device, host):
    assert isinstance(device, gpuarray.GPUArray)
    np.testing.assert_array_equal(device.get(), host, strict=True)


def assert_same_layout(device, host):
    """Strides are compared where they matter: along the axes that have several elements."""
    assert device.shape == host.shape
    assert device.flags.c_contiguous == host.flags.c_contiguous
    assert device.flags.f_contiguous == host.flags.f_contiguous
    long_axes = [axis for axis, length in enumerate(host.shape) if length > 1 and host.size]
    assert [device.strides[i] for i in long_axes] == [host.strides[i] for i in long_axes]
