"""The arguments that the generators share."""

from collections.abc import Sequence
from operator import index
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

Shape = SupportsIndex | Sequence[SupportsIndex]


def unsigned(value: SupportsIndex, what: str, bits: int = 64) -> int:
    try:
        number = index(value)
    except TypeError:
        raise TypeError(f"{what} must be an integer, not {type(value).__name__}") from None
    if not 0 <= number < 1 << bits:
        raise ValueError(f"{what} must be in [0, 2**{bits}), not {number}")
    return number


def finite(value: float, what: str, dtype: np.dtype[Any]) -> float:
    """A number that a float dtype can hold."""
    if getattr(value, "ndim", 0) or not hasattr(value, "__float__"):
        raise TypeError(
            f"{what} must be one number, not {type(value).__name__}. For a value that varies by "
            "element, draw standard values, then scale and shift the array."
        )
    number = float(value)
    if not abs(number) <= float(np.finfo(dtype).max):
        raise ValueError(f"{what} must be a finite {dtype}, not {number}")
    return number


def float_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    result = np.dtype(dtype)
    if result.char not in "fd":
        raise TypeError(f"dtype must be float32 or float64, not {result}. Draw, then use astype.")
    return result
