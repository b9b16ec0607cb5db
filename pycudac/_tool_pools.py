"""PyCUDA's memory pools. They are public under `pycudac.tools`."""

from __future__ import annotations

import math
import operator
import threading
from collections import defaultdict
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

import numpy as np

from pycudac import _core, driver

if TYPE_CHECKING:
    from collections.abc import Iterable

    from numpy.typing import DTypeLike, NDArray

_MANTISSA_BITS = 4  # a bin's sizes differ by less than 1/16
_Block = TypeVar("_Block")


def bitlog2(value: int) -> int:
    """The position of the highest set bit, or 0 for 0."""
    if value < 0:
        raise ValueError(f"bitlog2 of the negative number {value}")
    return max(operator.index(value).bit_length() - 1, 0)


class _Pool(Generic[_Block]):
    def __init__(self) -> None:
        # Re-entrant, because a garbage collection can return a block at any point.
        self._lock = threading.RLock()
        self._held: defaultdict[int, list[_Block]] = defaultdict(list)
        self._holding = True
        self._active_blocks = 0
        self._active_bytes = 0
        self._held_bytes = 0

    @staticmethod
    def bin_number(size: int) -> int:
        """The number of the size class that serves `size` bytes."""
        exponent = bitlog2(size)
        mantissa = (operator.index(size) << _MANTISSA_BITS >> exponent) % (1 << _MANTISSA_BITS)
        return exponent << _MANTISSA_BITS | mantissa

    @staticmethod
    def alloc_size(bin_nr: int) -> int:
        """The largest size in a size class."""
        exponent, mantissa = divmod(bin_nr, 1 << _MANTISSA_BITS)
        next_start = ((1 << _MANTISSA_BITS) + mantissa + 1) << exponent
        return (next_start - 1) >> _MANTISSA_BITS

    @property
    def held_blocks(self) -> int:
        """How many blocks have been given back and not used again."""
        return sum(map(len, list(self._held.values())))

    @property
    def active_blocks(self) -> int:
        """How many blocks are in use."""
        return self._active_blocks

    @property
    def active_bytes(self) -> int:
        """The bytes in use."""
        return self._active_bytes

    @property
    def managed_bytes(self) -> int:
        """The bytes in use and held."""
        return self._active_bytes + self._held_bytes

    def free_held(self) -> None:
        """Give the memory that is not in use back to the driver."""
        with self._lock:
            self._held_bytes = 0
            self._held = defaultdict(list)

    def stop_holding(self) -> None:
        """Call `free_held`, and keep no more blocks for reuse."""
        self._holding = False
        self.free_held()

    def _take_held(self, size: int) -> _Block | None:
        number = self.bin_number(size)
        with self._lock:
            if not self._held[number]:
                return None
            self._held_bytes -= self.alloc_size(number)
            return self._held[number].pop()

    def _hold(self, size: int, block: _Block) -> None:
        number = self.bin_number(size)
        with self._lock:
            if self._holding:
                self._held_bytes += self.alloc_size(number)
                self._held[number].append(block)

    def _count(self, blocks: int, size: int) -> None:
        with self._lock:
            self._active_blocks += blocks
            self._active_bytes += blocks * size


class PooledDeviceAllocation(_core.DeviceAllocation):
    """A DeviceAllocation from a DeviceMemoryPool. `len()` is its size in bytes."""

    _pool: DeviceMemoryPool | None = None
    _size = 0

    def __len__(self) -> int:
        return self._size

    def free(self) -> None:
        """Give the memory back to the pool."""
        super().free()
        self.__del__()

    def __del__(self) -> None:
        pool = vars(self).pop("_pool", None)
        if pool is not None:
            pool._count(-1, self._size)
            pool._hold(self._size, None)


class DeviceMemoryPool(_Pool[None]):
    """A pool of device memory.

    Its blocks come from `pycudac.pool` and go back there, so none is reused while a kernel may
    touch it. The counts cover this object's blocks alone.
    """

    def allocate(self, size: int) -> PooledDeviceAllocation:
        """Allocate `size` bytes."""
        memory = _core._pool_allocate(size) if self._holding or not size else driver.mem_alloc(size)
        block = _core._allocation_as(PooledDeviceAllocation, memory)
        block._size = operator.index(size)
        block._pool = self
        self._count(1, block._size)
        self._take_held(size)
        return block

    def free_held(self) -> None:
        """Give the memory that is not in use back to the driver."""
        super().free_held()
        if driver.Context.get_current() is not None:
            _core._pool_trim()


class PageLockedAllocator:
    """The `host_alloc_flags` of a PageLockedMemoryPool."""

    def __init__(self, flags: int = 0) -> None:
        self.flags = flags


class PooledHostAllocation:
    """The `base` of an array from a PageLockedMemoryPool. `len()` is its size in bytes."""

    def __init__(
        self, pool: PageLockedMemoryPool, block: NDArray[Any], array: NDArray[Any]
    ) -> None:
        self.__array_interface__ = array.__array_interface__
        self._pool = pool
        self._block = block
        self._size = array.nbytes
        self._active = True
        pool._count(1, self._size)

    def __len__(self) -> int:
        return self._size

    def get_device_pointer(self) -> int:
        """The address at which kernels see this memory."""
        base: Any = self._block.base
        return int(base.get_device_pointer())

    def free(self) -> None:
        """Give the memory back. The pool reuses it once no array refers to it."""
        if vars(self).pop("_active", False):
            self._pool._count(-1, self._size)

    def __del__(self) -> None:
        if hasattr(self, "_size"):
            self.free()
            self._pool._hold(self._size, self._block)


class PageLockedMemoryPool(_Pool["NDArray[Any]"]):
    """A pool of page-locked host memory, which is slow to allocate."""

    def __init__(self, allocator: PageLockedAllocator | None = None) -> None:
        super().__init__()
        self._flags = 0 if allocator is None else allocator.flags

    def allocate(
        self, shape: int | Iterable[int], dtype: DTypeLike, order: Literal["C", "F"] = "C"
    ) -> NDArray[Any]:
        """An uninitialised page-locked array."""
        element = np.dtype(dtype)
        if element.hasobject:
            raise TypeError("page-locked memory cannot hold Python objects")
        extents = np.broadcast_shapes(shape)  # type: ignore[arg-type]
        size = math.prod(extents) * element.itemsize
        block = self._take_held(size)
        if block is None:
            block = self._new_block(self.alloc_size(self.bin_number(size)))
        array = np.ndarray(extents, element, buffer=block, order=order)
        result = np.asarray(PooledHostAllocation(self, block, array))
        # The array interface loses a struct's padding and alignment.
        return result if result.dtype == array.dtype else result.view(array.dtype)

    def _new_block(self, size: int) -> NDArray[Any]:
        try:
            return driver.pagelocked_empty(size, np.uint8, mem_flags=self._flags)
        except MemoryError:
            self.free_held()
        return driver.pagelocked_empty(size, np.uint8, mem_flags=self._flags)
