"""PyCUDA's elementwise math functions. `pycudac.gpuarray` has these and more, by NumPy's names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pycudac import _core
from pycudac._core import GPUArray

__all__ = [
    "acos",
    "asin",
    "atan",
    "ceil",
    "cos",
    "cosh",
    "exp",
    "fabs",
    "floor",
    "fmod",
    "frexp",
    "ldexp",
    "log",
    "log10",
    "modf",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
]


def _unary(name: str, ufunc: Any) -> Callable[..., Any]:
    def function(
        array: Any, stream_or_out: Any = None, *, out: GPUArray | None = None, stream: Any = None
    ) -> Any:
        if isinstance(stream_or_out, (GPUArray, _core._Traced)):
            return ufunc(array, stream_or_out, stream)
        return ufunc(array, out, stream if stream_or_out is None else stream_or_out)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = ufunc.__doc__
    return function


fabs = _unary("fabs", _core.fabs)
ceil = _unary("ceil", _core.ceil)
floor = _unary("floor", _core.floor)
exp = _unary("exp", _core.exp)
log = _unary("log", _core.log)
log10 = _unary("log10", _core.log10)
sqrt = _unary("sqrt", _core.sqrt)
sin = _unary("sin", _core.sin)
cos = _unary("cos", _core.cos)
tan = _unary("tan", _core.tan)
asin = _unary("asin", _core.arcsin)
acos = _unary("acos", _core.arccos)
atan = _unary("atan", _core.arctan)
sinh = _unary("sinh", _core.sinh)
cosh = _unary("cosh", _core.cosh)
tanh = _unary("tanh", _core.tanh)


def fmod(arg: Any, mod: Any, stream: Any = None) -> Any:
    """The remainder of `arg / mod` with the sign of `arg`, for each element."""
    return _core.fmod(arg, mod, None, stream)


@_core._Fused
def _frexp(arg: Any) -> Any:
    significand, exponent = _core.frexp(arg)
    return significand, exponent.astype(significand.dtype)


def frexp(arg: Any, stream: Any = None) -> Any:
    """The pair (significands, exponents) with `arg == significands * 2**exponents`.

    As in PyCUDA both are floats, where `gpuarray.frexp` gives int32 exponents.
    """
    return _frexp(arg, stream=stream)


_ldexp = _core._Fused(
    lambda significand, exponent: _core.ldexp(significand, exponent.astype(np.int64))
)


def ldexp(significand: Any, exponent: Any, stream: Any = None) -> Any:
    """`significand * 2**exponent` for each element. An array of float exponents is truncated."""
    is_array = hasattr(exponent, "astype") and not isinstance(exponent, (np.generic, np.ndarray))
    function: Any = _ldexp if is_array else _core.ldexp
    return function(significand, exponent, stream=stream)


def modf(arg: Any, stream: Any = None) -> Any:
    """The pair (fractional parts, whole parts)."""
    return _core.modf(arg, None, stream)
