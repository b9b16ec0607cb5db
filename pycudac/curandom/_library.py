"""What only cuRAND's host library has: its version and the tables of the Sobol sequences."""

import ctypes
from contextlib import suppress
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np

from pycudac import _core, gpuarray
from pycudac._core import GPUArray
from pycudac._machine import _toolkit
from pycudac.curandom._arguments import unsigned

SOBOL_DIMENSIONS = 20000


class direction_vector_set(IntEnum):
    """Joe and Kuo's direction vectors, as each of the four Sobol generators needs them."""

    VECTOR_32 = 101
    SCRAMBLED_VECTOR_32 = 102
    VECTOR_64 = 103
    SCRAMBLED_VECTOR_64 = 104


@cache
def _library() -> ctypes.CDLL:
    if path := _toolkit.library("curand"):
        with suppress(OSError):
            return ctypes.CDLL(path)
    raise _core.RuntimeError(
        "cuRAND was not found. Install it with `pip install 'pycudac[cu13]'` (or cu12), or use "
        "curandom.Generator, which does not need it."
    )


def _table(name: str, shape: tuple[int, ...], bits: int, *arguments: int) -> GPUArray:
    """The first rows of one of the library's tables, which starts again after its last."""
    rows, *row_shape = shape
    rows = unsigned(rows, "count", 32)
    word: Any = ctypes.c_uint32 if bits == 32 else ctypes.c_uint64
    pointer = ctypes.POINTER(word)()
    if status := getattr(_library(), f"{name}{bits}")(ctypes.byref(pointer), *arguments):
        raise _core.Error(f"{name}{bits} failed with cuRAND status {status}")
    table = np.ctypeslib.as_array(pointer, (SOBOL_DIMENSIONS, *row_shape))
    return gpuarray.to_gpu(table.take(np.arange(rows), axis=0, mode="wrap"))


def get_curand_version() -> tuple[int, int, int] | None:
    """cuRAND's (major, minor, patch), or None when it is not installed."""
    version = ctypes.c_int()
    try:
        _library().curandGetVersion(ctypes.byref(version))
    except _core.RuntimeError:
        return None
    return version.value // 1000, version.value // 100 % 10, version.value % 100


def generate_direction_vectors(
    count: int, direction: direction_vector_set | None = direction_vector_set.VECTOR_32
) -> GPUArray:
    """The vectors of `count` Sobol dimensions: (count, 32) uint32 or (count, 64) uint64.

    There are 20,000 dimensions, after which the rows repeat.
    """
    chosen = direction_vector_set(direction or direction_vector_set.VECTOR_32)
    bits = 64 if chosen >= direction_vector_set.VECTOR_64 else 32
    return _table("curandGetDirectionVectors", (count, bits), bits, chosen.value)


def generate_scramble_constants32(count: int) -> GPUArray:
    """The uint32 scramble constants of `count` Sobol dimensions."""
    return _table("curandGetScrambleConstants", (count,), 32)


def generate_scramble_constants64(count: int) -> GPUArray:
    """The uint64 scramble constants of `count` Sobol dimensions."""
    return _table("curandGetScrambleConstants", (count,), 64)
