"""Loading a library, and calling it through src/array/libraries/library.c."""

import ctypes
import functools
import weakref
from collections.abc import Callable
from typing import Any

from pycudac import _core
from pycudac._core import GPUArray, _call_library, _LibraryHandle
from pycudac._machine import _toolkit

# The handles and FFT plans that are kept, of all contexts together.
MAX_HANDLES = 64
# cudaDataType, by a dtype's character.
DATA_TYPES = {"f": 0, "d": 1, "F": 4, "D": 5}

# What _LibraryHandle takes from the function that makes one.
HandleParts = tuple[int, int, int, int, int, bool]


class Library:
    """One library. The names of its entry points are given without their common prefix."""

    def __init__(
        self, title: str, prefix: str, out_of_memory: int = 2, after: "Library | None" = None
    ) -> None:
        self.title = title
        self.prefix = prefix
        self.out_of_memory = out_of_memory
        self.after = after
        self.load = functools.cache(self._load)
        self.entry = functools.cache(self._find)

    def _load(self) -> ctypes.CDLL:
        if self.after:
            self.after.load()
        problem = "was not found"
        if path := _toolkit.library(self.title.lower()):
            try:
                return ctypes.CDLL(path)
            except OSError as error:
                problem = f"cannot be loaded ({error})"
        raise self._unavailable(problem)

    def _unavailable(self, problem: str) -> Exception:
        major = _toolkit.choose().major
        return _core.RuntimeError(
            f"{self.title} for CUDA {major} {problem}. Install it with "
            f'`pip install --upgrade "pycudac[cu{major}-math]"`.'
        )

    def has(self, name: str) -> bool:
        return hasattr(self.load(), self.prefix + name)

    def _find(self, name: str) -> int:
        if not self.has(name):
            raise self._unavailable(f"is too old to have {self.prefix}{name}")
        return ctypes.cast(self.load()[self.prefix + name], ctypes.c_void_p).value or 0

    def _failure(self, name: str, status: int) -> Exception:
        if status == self.out_of_memory:
            return _core.MemoryError(f"{self.prefix}{name} failed: the device is out of memory")
        return _core.Error(f"{self.prefix}{name} failed with {self.title} status {status}")

    def run(self, name: str, *arguments: Any) -> None:
        """Calls a routine that runs kernels. The first argument is a handle."""
        if status := _call_library(self.prefix + name, self.entry(name), arguments):
            raise self._failure(name, status)

    def call(self, name: str, *arguments: Any) -> None:
        """Calls one that runs none."""
        if status := _call_library("", self.entry(name), arguments):
            raise self._failure(name, status)

    def create(self, name: str, *arguments: Any) -> int:
        """Calls one that gives a new object through its first parameter."""
        made = ctypes.c_uint64()
        self.call(name, made, *arguments)
        return made.value

    def size(self, name: str, *arguments: Any) -> int:
        """Calls one that gives a size through its last parameter."""
        size = ctypes.c_uint64()
        self.call(name, *arguments, size)
        return size.value

    def create_handle(self, capturable: bool) -> HandleParts:
        destroy, set_stream = self.entry("Destroy"), self.entry("SetStream")
        return self.create("Create"), destroy, set_stream, 0, 0, capturable


@functools.lru_cache(MAX_HANDLES)
def _kept_handle(context: Any, create: Callable[..., HandleParts], *details: Any) -> _LibraryHandle:
    def create_with_room() -> HandleParts:
        # Out of memory, the libraries give any of several statuses.
        try:
            return create(*details)
        except _core.RuntimeError:
            raise
        except _core.Error:
            _kept_handle.cache_clear()
            _core._pool_trim()
            return create(*details)

    return _LibraryHandle(context(), create_with_room)


def handle(array: GPUArray, create: Callable[..., HandleParts], *details: Any) -> _LibraryHandle:
    """The handle that `create(*details)` makes in an array's context, on first need."""
    return _kept_handle(weakref.ref(array._context), create, *details)


def new(array: GPUArray, shape: Any, dtype: Any = None) -> GPUArray:
    """An uninitialised array in C order, with the context and type of another."""
    return _core.empty_like(array, dtype, "C", shape)


def zeros(array: GPUArray, shape: Any) -> GPUArray:
    return _core.zeros_like(array, None, "C", shape)


def workspace(array: GPUArray, nbytes: int) -> GPUArray:
    """Scratch from the pool. Some routines refuse a null pointer even if they need none."""
    return _core._empty_beside(array, max(nbytes, 1), "B", _core._pool_allocate, None)


def packed(array: GPUArray, dtype: Any, alignment: int) -> GPUArray:
    """The array or a copy, as a library can read it."""
    if array.dtype == dtype and array.flags.c_contiguous:
        return array.copy("C") if _core._unexposed_address(array) % alignment else array
    return array.astype(dtype, order="C")
