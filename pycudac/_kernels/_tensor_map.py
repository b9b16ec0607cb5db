"""Descriptors for the tensor memory accelerator (TMA) of compute capability 9.0 and later."""

import ctypes
import operator
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from pycudac import _core, gpuarray
from pycudac._machine import _backend

# CUtensorMapDataType. Other types of these sizes are copied as unsigned integers.
_FLOAT_TYPES = {"float16": 6, "float32": 7, "float64": 8, "bfloat16": 9}
_UNSIGNED_TYPES = {1: 0, 2: 1, 4: 2, 8: 4}
_SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}
_PROMOTE_128_BYTES = 2
_ALIGNMENT = 16
_SIZE = 128


def _check(array: gpuarray.GPUArray, box: tuple[int, ...], swizzle: int) -> None:
    """The driver says only "invalid argument"."""
    size = array.dtype.itemsize
    if not 1 <= array.ndim <= 5 or array.size == 0 or size not in _UNSIGNED_TYPES:
        raise ValueError(
            "a tensor map needs 1 to 5 dimensions, none empty, and elements of 1, 2, 4 or 8 "
            f"bytes; the array has shape {array.shape} and dtype {array.dtype}"
        )
    if array.strides[-1] != size and array.shape[-1] > 1:
        raise ValueError("the array's last axis must be contiguous: transpose it, or copy it")
    if array.ptr % _ALIGNMENT or any(step < 0 or step % _ALIGNMENT for step in array.strides[:-1]):
        raise ValueError(
            f"the array's address, and its strides {array.strides} but the last, must be "
            f"multiples of {_ALIGNMENT} bytes and not negative: pad its rows"
        )
    if len(box) != array.ndim or not all(1 <= extent <= 256 for extent in box):
        raise ValueError(f"box must have {array.ndim} extents from 1 to 256, not {box}")
    if swizzle not in _SWIZZLES:
        raise ValueError(f"swizzle must be 0, 32, 64 or 128 bytes, not {swizzle!r}")
    row = box[-1] * size
    if row % _ALIGNMENT or 0 < swizzle < row:
        raise ValueError(
            f"the box's last extent takes {row} bytes, which must be a multiple of {_ALIGNMENT}"
            + (f" and at most the swizzle's {swizzle}" if swizzle else "")
        )


def _last_first(kind: Any, values: Sequence[int]) -> Any:
    return (kind * 5)(*reversed(values))


class TensorMap(ctypes.Structure):
    """A tiled view of a GPU array, to pass for a `const __grid_constant__ CUtensorMap`.

    `box` is the shape of one tile, in the array's order of axes; a kernel gives coordinates in the
    opposite order. `swizzle` is the width in bytes of the pattern in shared memory. What lies
    outside the array reads as 0, or as NaN with `fill_nan`. The map keeps `array` alive.
    """

    _fields_ = [("_opaque", ctypes.c_uint8 * _SIZE)]

    def __init__(
        self, array: Any, box: Sequence[int], *, swizzle: int = 0, fill_nan: bool = False
    ) -> None:
        if isinstance(array, np.ndarray):
            raise TypeError("a tensor map describes a GPU array: copy this one with to_gpu")
        self.array = array = gpuarray.asarray(array)
        self.box = tuple(map(operator.index, box))
        _check(array, self.box, swizzle)
        if fill_nan and array.dtype.name not in _FLOAT_TYPES:
            raise ValueError(f"fill_nan needs a floating-point array, not {array.dtype}")
        if _backend.is_simulated() or array.device.compute_capability() < (9, 0):
            raise _core.RuntimeError("a tensor map needs a GPU of compute capability 9.0 or more")
        room = ctypes.create_string_buffer(2 * _SIZE)
        aligned = ctypes.addressof(room) + -ctypes.addressof(room) % _SIZE
        _backend.call_driver(
            "cuTensorMapEncodeTiled",
            ctypes.c_void_p(aligned),
            _FLOAT_TYPES.get(array.dtype.name, _UNSIGNED_TYPES[array.dtype.itemsize]),
            array.ndim,
            ctypes.c_void_p(array.ptr),
            _last_first(ctypes.c_uint64, array.shape),
            _last_first(ctypes.c_uint64, array.strides[:-1]),
            _last_first(ctypes.c_uint32, self.box),
            _last_first(ctypes.c_uint32, [1] * array.ndim),
            0,  # no interleaving
            _SWIZZLES[swizzle],
            _PROMOTE_128_BYTES,
            int(fill_nan),
        )
        ctypes.memmove(ctypes.addressof(self), aligned, _SIZE)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a TensorMap holds an address, so pickle its array and make a new one")
