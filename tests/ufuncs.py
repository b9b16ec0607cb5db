"""The ufuncs that gpuarray shares with NumPy, awkward values for them, and how results compare."""

import numpy as np
import pytest

from pycudac import gpuarray as ga

_SHARED = {getattr(np, name, None) for name in ga._math.__all__ if name != "clip"}
_UFUNCS = [ufunc for ufunc in _SHARED if isinstance(ufunc, np.ufunc)]
UNARY = sorted(ufunc.__name__ for ufunc in _UFUNCS if ufunc.nin == 1)
BINARY = sorted(ufunc.__name__ for ufunc in _UFUNCS if ufunc.nin == 2)

numpy_2 = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="the oracle is NumPy 2.1 or later"
)


def awkward(dtype):
    """Zeros, extremes, infinities and NaN, beside some ordinary values."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = [limits.min, limits.min + 1, -100, -7, -2, -1, 0, 1, 2, 3, 7, 12, 100]
        values += [limits.bits - 1, limits.bits, limits.max - 1, limits.max]
        return np.array([value for value in values if value >= limits.min], dtype)
    limits = np.finfo(dtype)
    if dtype.kind == "c":
        parts = np.array([0, 1e-3, 0.6, 1, 2.5, 30, np.inf], limits.dtype)
        parts = np.array([*parts, *-parts, np.nan], limits.dtype)
        return np.stack(np.meshgrid(parts, parts), axis=-1).view(dtype).ravel()
    values = [0, limits.smallest_subnormal, limits.tiny, 1e-3, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7.25]
    values = np.array([*values, 100, limits.max, np.inf], dtype)
    return np.array([*values, *-values, np.nan], dtype)


def every_pair(left, right):
    return [np.ravel(grid) for grid in np.meshgrid(left, right, indexing="ij")]


def assert_near(result, expected, ulps=0, label="", signed_zeros=True, scale=0):
    """Floats may differ by some units in the last place of the larger part, or of `scale`."""
    result, expected = result.get(), np.asarray(expected)
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.kind not in "fc":
        np.testing.assert_array_equal(result, expected, err_msg=label)
        return
    limits = np.finfo(expected.dtype)
    parts = [np.abs(np.where(np.isfinite(x), x, 0)) for x in (expected.real, expected.imag)]
    size = np.maximum(np.maximum(*parts).astype("f8"), scale)
    tolerance = ulps * (size * float(limits.eps) + float(limits.smallest_subnormal))
    for ours, theirs in ((result.real, expected.real), (result.imag, expected.imag)):
        with np.errstate(all="ignore"):
            right = (ours == theirs) | (np.abs(ours.astype("f8") - theirs) <= tolerance)
        if signed_zeros:
            right &= (ours != 0) | (theirs != 0) | (np.signbit(ours) == np.signbit(theirs))
        wrong = np.flatnonzero(~(right | np.isnan(ours) & np.isnan(theirs)))[:8]
        assert not wrong.size, f"{label} at {wrong}: {result.flat[wrong]} != {expected.flat[wrong]}"
