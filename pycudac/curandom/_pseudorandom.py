"""PyCUDA's pseudorandom generators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pycudac import driver, gpuarray
from pycudac._core import GPUArray
from pycudac.curandom._arguments import unsigned
from pycudac.curandom._base import CurandGenerator

_GENERATORS_PER_MULTIPROCESSOR = 1024
_SEED_LIMIT = 2**31 - 1


def seed_getter_uniform(N: int) -> GPUArray:
    """An int32 array that holds one seed `N` times, taken from Python's `random` module."""
    import random

    return gpuarray.to_gpu(np.full(N, random.randint(0, _SEED_LIMIT), np.int32))


def seed_getter_unique(N: int) -> GPUArray:
    """An int32 array of `N` seeds, taken from NumPy's global generator."""
    return gpuarray.to_gpu(np.random.randint(0, _SEED_LIMIT, N).astype(np.int32))


class _PseudorandomGenerator(CurandGenerator):
    def __init__(
        self, seed_getter: Callable[[int], GPUArray] | None = None, offset: int = 0
    ) -> None:
        offset = unsigned(offset, "offset")
        multiprocessors = driver.Context.get_device().multiprocessor_count
        count = multiprocessors * _GENERATORS_PER_MULTIPROCESSOR
        seeds = (seed_getter or seed_getter_unique)(count)
        if not (isinstance(seeds, GPUArray) and seeds.dtype == np.int32 and seeds.size == count):
            raise TypeError(f"seed_getter({count}) must give a GPUArray of that many int32")
        super().__init__(multiprocessors, _GENERATORS_PER_MULTIPROCESSOR)
        self._prepare(seeds.copy("C"), None, offset)

    def call_skip_ahead_sequence(self, i: int, stream: Any = None) -> None:
        """Makes every generator skip `i` sequences: of 2**67 values, or for MRG32k3a 2**127."""
        self._skip("skipahead_sequence", i, stream)

    def call_skip_ahead_sequence_array(self, i: GPUArray, stream: Any = None) -> None:
        """Makes each generator skip as many sequences as its element of the integer array `i`."""
        self._skip_each("skipahead_sequence", i, stream)


class XORWOWRandomNumberGenerator(_PseudorandomGenerator):
    """cuRAND's XORWOW generators, 1,024 for each multiprocessor.

    `seed_getter(n)` gives their n seeds as an int32 GPUArray. Each starts `offset` values in.
    """

    state_type = "curandStateXORWOW"


class MRG32k3aRandomNumberGenerator(_PseudorandomGenerator):
    """cuRAND's MRG32k3a generators, 1,024 for each multiprocessor.

    `seed_getter(n)` gives their n seeds as an int32 GPUArray. Each starts `offset` values in.
    """

    state_type = "curandStateMRG32k3a"

    def call_skip_ahead_subsequence(self, i: int, stream: Any = None) -> None:
        """Makes every generator skip `i` subsequences of 2**76 values."""
        self._skip("skipahead_subsequence", i, stream)

    def call_skip_ahead_subsequence_array(self, i: GPUArray, stream: Any = None) -> None:
        """Makes each generator skip as many subsequences as its element of the array `i`."""
        self._skip_each("skipahead_subsequence", i, stream)
