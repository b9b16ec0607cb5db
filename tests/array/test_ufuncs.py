"""The values of every ufunc. Many share one fused kernel, which keeps the compiles few."""

import decimal
import itertools
import math
from decimal import Decimal

import numpy as np
import pytest
from layouts import NUMERIC
from ufuncs import BINARY, UNARY, assert_near, awkward, every_pair, numpy_2

import pycudac
from pycudac import gpuarray as ga

pytestmark = [numpy_2, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

ROUNDED_ONCE = {
    *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "divmod", "fmod"),
    *("square", "reciprocal", "sqrt", "absolute", "sign", "ldexp", "deg2rad", "rad2deg"),
}
EXACT = {
    *("negative", "positive", "fabs", "conjugate", "copysign", "nextafter", "heaviside"),
    *("floor", "ceil", "trunc", "rint", "modf", "frexp", "maximum", "minimum", "fmax", "fmin"),
}
# Which zero NumPy picks depends on the processor.
EITHER_ZERO = {"maximum", "minimum", "fmax", "fmin", "nextafter"}
FUNCTIONS_PER_KERNEL = 26


def comparable(name, operands, expected):
    """Where NumPy's answer is defined and does not depend on its C library or processor."""
    first, last = operands[0], operands[-1]
    if name == "reciprocal" and expected.dtype.kind in "iu":
        return first != 0
    if name in ("power", "float_power") and expected.dtype.kind == "c":
        moderate = [np.abs(operand.astype("c16")) < 4 for operand in operands]
        return moderate[0] & moderate[1]
    if name in ("expm1", "log1p") and expected.dtype.kind == "c":
        return np.isfinite(last) & (np.abs(last) > 0.5)  # NumPy's lose digits near zero
    if name in ("sin", "sinh") and expected.dtype.kind == "c":
        return np.isfinite(last.real) | np.isfinite(last.imag)  # else C leaves a sign open
    return np.ones(expected.shape, bool)


def tolerance(name, dtype):
    if name in EXACT or (name in ROUNDED_ONCE and dtype.kind != "c"):
        return 0
    if dtype.kind == "c":
        return 64 if name in ("power", "float_power", "exp2") else 8
    return 1 if dtype == np.float16 else 6


def cancelled(name, operands):
    """The size of a term that may cancel, leaving its rounding errors in a smaller result."""
    if name not in ("logaddexp", "logaddexp2"):
        return 0
    larger = np.maximum(*operands).astype("f8")
    return np.where((larger > -1) & (larger < 0), -larger, 0)


def compare(name, operands, result, expected):
    kept = comparable(name, operands, expected)
    dtype = np.result_type(expected, *operands) if name == "absolute" else expected.dtype
    assert_near(
        ga.to_gpu(np.where(kept, result.get(), expected.astype(result.dtype))),
        expected,
        tolerance(name, dtype),
        f"{name} of {[operand.dtype.name for operand in operands]}",
        signed_zeros=name not in EITHER_ZERO and expected.dtype.kind != "c",
        scale=cancelled(name, operands),
    )


def check(names, *operands):
    """Compares those of the functions that NumPy defines for these operands."""
    expected = {}
    for name in names:
        try:
            expected[name] = getattr(np, name)(*operands)
        except (TypeError, ValueError):  # not for these dtypes, or a negative integer power
            continue
    names = list(expected)
    device = [ga.to_gpu(operand) for operand in operands]
    failures = []
    for start in range(0, len(names), FUNCTIONS_PER_KERNEL):
        group = names[start : start + FUNCTIONS_PER_KERNEL]

        def apply_all(*arrays, group=group):
            return [part for name in group for part in parts_of(getattr(ga, name)(*arrays))]

        wanted = [(name, part) for name in group for part in parts_of(expected[name])]
        for result, (name, part) in zip(pycudac.fuse(apply_all)(*device), wanted, strict=True):
            try:
                compare(name, operands, result, part)
            except AssertionError as error:
                failures.append(str(error))
    assert not failures, "\n".join(failures)


def parts_of(result):
    return result if isinstance(result, tuple) else (result,)


def swept(values, usual):
    return [
        pytest.param(value, marks=() if value in usual else pytest.mark.sweep) for value in values
    ]


@pytest.mark.parametrize("dtype", swept(NUMERIC, ["?", "i1", "u8", "f2", "f4", "f8", "c8"]))
def test_one_operand(dtype):
    check(UNARY, awkward(dtype))


@pytest.mark.parametrize("dtype", swept(NUMERIC, ["?", "i1", "u2", "i8", "f2", "f4", "c8"]))
def test_two_operands(dtype):
    check(BINARY, *every_pair(awkward(dtype), awkward(dtype)))


MIXED = ["add", "divide", "floor_divide", "maximum", "less", "equal", "greater_equal", "ldexp"]
MIXED += ["logical_and", "bitwise_xor", "right_shift"]


@pytest.mark.parametrize(
    "dtypes",
    swept(
        list(itertools.permutations(NUMERIC, 2)),
        [("i8", "u8"), ("u8", "i1"), ("f2", "i8"), ("u4", "c8")],
    ),
    ids="-".join,
)
def test_two_dtypes(dtypes):
    check(MIXED, *every_pair(*map(awkward, dtypes)))


HALVES = np.arange(-33, 34) / 2


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_whole_and_half_powers_are_rounded_once(dtype):
    squares = np.arange(1, 20) ** 2
    bases = np.concatenate([np.random.default_rng(0).lognormal(0, 1, 200), squares / 16])
    base, exponent = every_pair(bases.astype(dtype), HALVES[1:-1].astype(dtype))
    result = (ga.to_gpu(base) ** ga.to_gpu(exponent)).get()
    with decimal.localcontext(decimal.Context(prec=30)):
        for x, y, found in zip(base.tolist(), exponent.tolist(), result, strict=True):
            error = Decimal(float(found)) - Decimal(x).sqrt() ** int(2 * y)
            assert abs(error) <= 0.501 * float(np.spacing(found)), (x, y)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_whole_and_half_powers_at_the_ends_of_the_range(dtype):
    limits = np.finfo(dtype)
    scales = 2 ** np.linspace(limits.minexp - limits.nmant, limits.maxexp - 0.01, 300)
    bases = np.concatenate([scales, -scales, awkward(dtype)]).astype(dtype)
    check(["power"], *every_pair(bases, HALVES.astype(dtype)))


@pytest.mark.parametrize("dtype", swept(NUMERIC[1:9], ["i1", "i8"]))
def test_integer_powers_wrap(dtype):
    values = awkward(dtype)
    check(["power"], *every_pair(values, values[values >= 0]))


@pytest.mark.parametrize("dtype", swept(NUMERIC, ["i8", "f2", "f8", "c8"]))
def test_casts(dtype):
    values = awkward(dtype)
    if dtype == "f8":  # halves that rounding by way of float32 would get wrong
        values = np.append(values, [1 + 2**-11 + 2**-30, 65519.999, 2**-25 + 2**-60])
    results = pycudac.fuse(lambda x: [x.astype(to) for to in NUMERIC])(ga.to_gpu(values))
    for to, result in zip(NUMERIC, results, strict=True):
        # A float beyond an integer's range has no defined cast.
        defined = np.abs(values.real) < 120 if to[0] in "iu" and dtype[0] in "fc" else ...
        expected = (values.real if to[0] in "iuf" else values)[defined].astype(to)
        assert_near(ga.to_gpu(result.get()[defined]), expected, label=f"{dtype} to {to}")


@pytest.mark.parametrize("dtype", swept(["c8", "c16"], ["c8"]))
def test_complex_functions_at_the_ends_of_the_range(dtype):
    limits = np.finfo(dtype)
    parts = np.array([limits.tiny, 1e-12, 1, 1e12, limits.max / 2], limits.dtype)
    real, imag = every_pair([*parts, *-parts], [*parts, *-parts])
    names = ["sqrt", "log", "arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"]
    check(names, (real + 1j * imag).astype(dtype))


def test_lengths_beside_the_largest_double():
    sides = [0, 5e-324, 1, 1e290, -np.finfo("f8").max, np.inf, np.nan]
    x, y = every_pair(sides, sides)
    z = np.stack([x, y], axis=-1).view("c16").ravel()
    lengths = pycudac.fuse(lambda v: (abs(v), ga.hypot(v.real, v.imag)))(ga.to_gpu(z))
    for length in lengths:
        assert_near(length, np.hypot(x, y), 6)


def test_error_functions():
    values = np.linspace(-6, 6, 49)
    results = pycudac.fuse(lambda x: (ga.erf(x), ga.erfc(x)))(ga.to_gpu(values))
    for result, function in zip(results, (math.erf, math.erfc), strict=True):
        assert_near(result, [function(value) for value in values], 8)


@pytest.mark.parametrize("dtype", swept(["f2", "f4", "f8", "c8"], ["f4"]))
def test_scalar_exponents(dtype):
    values = awkward(dtype)
    values = values[np.isfinite(values) & (values != 0)]
    device, by_variable = ga.to_gpu(values), pycudac.fuse(lambda x, exponent: x**exponent)
    for exponent in (2, 0.5, -1, 1, 3):
        ulps = 8 if exponent == 3 or dtype == "c8" else 0
        for result in (device**exponent, by_variable(device, exponent)):
            assert_near(result, values**exponent, ulps, f"** {exponent}", signed_zeros=False)


def test_half_scalars_round_as_numpy_does():
    zero = ga.zeros((), "f2")
    for value in [
        0.1,
        1 + 2**-11,
        1 + 3 * 2**-11,
        2047.6,
        2**-24,
        2**-25,
        6e-5,
        65519,
        65520,
        -1e9,
    ]:
        assert_near(zero + value, np.float16(value))
    assert np.isnan((zero + np.nan).get())


def test_functions_made_from_ufuncs():
    x = np.array([-np.inf, -250.5, -1.25, -0.0, 0.125, 2.5, 1234.5678, np.inf, np.nan], "f4")
    y = x * np.float32(1 + 2e-6)
    a, b = ga.to_gpu(x), ga.to_gpu(y)
    assert_near(np.where(a, b, 7), np.where(x, y, 7))
    assert_near(ga.if_positive(a, b, 7), np.where(x > 0, y, 7))
    assert_near(a.clip(-2, 2), x.clip(-2, 2))
    assert_near(np.clip(a, a_min=None, a_max=2), x.clip(max=2))
    assert_near(np.nan_to_num(a, posinf=9), np.nan_to_num(x, posinf=9))
    assert_near(a.mul_add(2, b, 3), 2 * x + 3 * y)
    signs = pycudac.fuse(lambda v: (np.isposinf(v), np.isneginf(v)))(a)
    assert_near(signs[0], np.isposinf(x))
    assert_near(signs[1], np.isneginf(x))
    for decimals in (-2, 0, 2):
        assert_near(a.round(decimals), x.round(decimals))
    for options in ({}, {"rtol": 1e-6, "equal_nan": True}):
        assert_near(np.isclose(a, b, **options), np.isclose(x, y, **options))


def test_complex_parts():
    x = np.array([1.234 - 5.678j, -2 + 0j, 3j], "c8")
    z = ga.to_gpu(x)
    assert_near(z.conj(), x.conj())
    assert_near(np.angle(z, deg=True), np.angle(x, deg=True), 6)
    assert_near(z.round(1), x.round(1))
    real = z.real
    assert real.conj() is real


def test_integer_clip_and_round():
    x = np.array([0, 14, 15, 25, 244], "u1")
    a = ga.to_gpu(x)
    assert_near(a.clip(-5, 20), x.clip(-5, 20))
    assert_near(a.clip(-5, 300), x)
    assert_near(a.round(-1), x.round(-1))
