"""Result dtypes and refusals. Empty arrays need no kernel, so every combination is tried."""

import itertools

import numpy as np
import pytest
from layouts import NUMERIC, RECORD
from ufuncs import BINARY, UNARY, numpy_2

from pycudac import gpuarray as ga

pytestmark = numpy_2

SCALARS = [True, 1, 1.5, 1j]
SCALARS += [np.True_, np.int8(1), np.uint64(1), np.float32(1), np.float64(1), np.array(1, "i2")]


def outcome(function, *operands, **options):
    try:
        result = function(*operands, **options)
    except TypeError:
        return TypeError
    return [part.dtype for part in (result if isinstance(result, tuple) else (result,))]


def assert_agrees(name, *operands, **options):
    """A string stands for an empty array of that dtype."""
    host = [np.empty(0, x) if isinstance(x, str) else x for x in operands]
    device = [ga.empty(0, x) if isinstance(x, str) else x for x in operands]
    expected = outcome(getattr(np, name), *host, **options)
    assert outcome(getattr(ga, name), *device, **options) == expected, (name, operands, options)


@pytest.mark.parametrize("name", UNARY)
def test_one_operand(name):
    for dtype in NUMERIC:
        assert_agrees(name, dtype)


@pytest.mark.parametrize("name", BINARY)
def test_two_operands(name):
    for left, right in itertools.product(NUMERIC, repeat=2):
        assert_agrees(name, left, right)
    for dtype, scalar in itertools.product(NUMERIC, SCALARS):
        assert_agrees(name, dtype, scalar)
        if name != "ldexp":  # NumPy takes a Python number there for a float16
            assert_agrees(name, scalar, dtype)


def test_three_operands():
    for left, right in itertools.product([*NUMERIC, *SCALARS], repeat=2):
        assert_agrees("where", "i4", left, right)
        for dtype in NUMERIC:
            assert_agrees("clip", dtype, left, right)


@pytest.mark.parametrize("name", ["add", "divide", "less", "logical_or", "hypot", "bitwise_and"])
def test_dtype_argument(name):
    for left, right, dtype in itertools.product(NUMERIC, ["u1", "f4", 1, 1.5], NUMERIC):
        assert_agrees(name, left, right, dtype=dtype)


def test_out_takes_the_same_kind_or_higher():
    for dtype, out in itertools.product(NUMERIC, repeat=2):
        result = outcome(ga.maximum, ga.empty(0, dtype), ga.empty(0, dtype), ga.empty(0, out))
        assert (result is not TypeError) == np.can_cast(dtype, out, "same_kind")


@pytest.mark.parametrize("dtype", NUMERIC[1:9])
def test_python_integers_must_fit(dtype):
    array, limits = ga.empty(0, dtype), np.iinfo(dtype)
    for value in (limits.min, limits.max):
        assert (array + value).dtype == dtype
    for value in (limits.min - 1, limits.max + 1, 2**200):
        with pytest.raises(OverflowError, match=f"out of bounds for {array.dtype}"):
            array + value
        assert (array / value).dtype == np.float64


def test_refusals_name_the_mend():
    flags, floats = ga.empty(0, bool), ga.empty(0, "f4")
    with pytest.raises(TypeError, match="logical_xor"):
        flags - flags
    with pytest.raises(TypeError, match="bitwise_and is not defined for float32 and int64"):
        floats & 1
    with pytest.raises(TypeError, match="numeric dtype"):
        ga.empty(0, RECORD) + 1
    with pytest.raises(TypeError, match="from float32 to bool"):
        flags += floats
