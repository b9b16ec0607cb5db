"""What programs take from `pycuda.compyte.array`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

__all__ = ["as_strided", "c_contiguous_strides", "f_contiguous_strides", "get_common_dtype"]


def f_contiguous_strides(itemsize: int, shape: Sequence[int]) -> tuple[int, ...]:
    strides = []
    for extent in shape:
        strides.append(itemsize)
        itemsize *= max(extent, 1)
    return tuple(strides)


def c_contiguous_strides(itemsize: int, shape: Sequence[int]) -> tuple[int, ...]:
    return f_contiguous_strides(itemsize, shape[::-1])[::-1]


def get_common_dtype(obj1: Any, obj2: Any, allow_double: bool = True) -> np.dtype[Any]:
    common = np.result_type(getattr(obj1, "dtype", obj1), getattr(obj2, "dtype", obj2))
    if not allow_double and common.char in "dD":
        return np.dtype("f" if common.kind == "f" else "F")
    return common
