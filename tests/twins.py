"""A NumPy array and a GPUArray with the same values and layout, for reductions and indexing."""

import numpy as np
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

import pycudac.gpuarray as ga

DTYPES = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16".split()  # noqa: SIM905
SPECIALS = [np.nan, np.inf, -np.inf, 0.0, -0.0]


def examples(count):
    """Seeded, and with no shrinking, since each new layout may compile a kernel."""
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def values(shape, dtype, seed=0, specials=False):
    """Integers over their whole range; floats near 1 in size, so that products stay finite."""
    rng = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        return np.asarray(rng.integers(info.min, info.max, shape, dtype, endpoint=True))
    array = np.empty(shape, dtype)
    for part in (array.real, array.imag) if dtype.kind == "c" else (array,):
        part[...] = rng.uniform(0.6, 1.4, shape) * rng.choice([1, 1, -1], shape)
        if specials and array.size:
            part.flat[rng.integers(0, array.size, 2)] = rng.choice(SPECIALS, 2)
    return array


def twin(host, view=lambda array: array):
    return view(host), view(ga.to_gpu(host))


@st.composite
def twins(draw, dtypes, specials=False, max_dims=3, lengths=(0, 1, 2, 3, 4, 8, 13, 40)):
    """Sliced, reversed and transposed views of a larger array."""
    shape = draw(st.lists(st.sampled_from(lengths), max_size=max_dims))
    steps = [draw(st.sampled_from([1, 1, 1, 2, -1])) for _ in shape]
    margins = [draw(st.sampled_from([0, 0, 1])) for _ in shape]
    order = draw(st.permutations(range(len(shape))))
    whole = [n * abs(step) + margin for n, step, margin in zip(shape, steps, margins, strict=True)]
    host = values(
        whole,
        draw(st.sampled_from(dtypes)),
        draw(st.integers(0, 999)),
        specials and draw(st.booleans()),
    )
    trimmed = (*(slice(margin, None) for margin in margins), ...)
    stepped = (*(slice(None, None, step) for step in steps), ...)
    return twin(host, lambda array: array[trimmed][stepped].transpose(order))


def assert_same(result, expected):
    expected = np.asarray(expected)
    assert isinstance(result, ga.GPUArray)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(result.get(), expected)


def assert_close(result, expected, scale=1.0):
    """Floats may differ by a few roundings of the result, or of a number the size of `scale`."""
    expected = np.asarray(expected)
    if expected.dtype.kind not in "fc":
        return assert_same(result, expected)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    tolerance = 16 * float(np.finfo(expected.dtype).eps)
    margin = tolerance * scale
    if expected.dtype.kind == "c":
        # Part by part, since one may be infinite. Either may be off by a rounding of the other.
        margin += tolerance * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(result.get()), part(expected), tolerance, margin)
