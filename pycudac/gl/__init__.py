"""Sharing buffers and images with OpenGL, with no copy through the host.

Every call needs the OpenGL context to be current on the calling thread.
"""

import contextlib
import enum
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from pycudac import _core
from pycudac._core import Error, LogicError

__all__ = [
    "BufferObject",
    "BufferObjectMapping",
    "RegisteredBuffer",
    "RegisteredImage",
    "RegisteredMapping",
    "graphics_map_flags",
    "init",
    "make_context",
]

_Mapping = TypeVar("_Mapping", bound="RegisteredMapping")


class graphics_map_flags(enum.IntFlag):  # noqa: N801
    """How kernels will use a registered object. An image needs SURFACE_LDST to be a surface."""

    NONE = 0
    READ_ONLY = 1
    WRITE_DISCARD = 2
    SURFACE_LDST = 4
    TEXTURE_GATHER = 8


def init() -> None:
    """Start the driver. Sharing needs nothing more."""
    _core.init()


def make_context(dev: _core.Device, flags: int = 0) -> _core.Context:
    """The same as `dev.make_context(flags)`: any context can share with OpenGL."""
    return dev.make_context(flags)


class _Registered(_core._GraphicsResource):
    _name: int
    _mappings = 0

    def gl_handle(self) -> int:
        """The name that OpenGL gave the object."""
        return self._name

    def map(self, stream: Any = None) -> "RegisteredMapping":
        """Hand the object to CUDA. Later work on `stream` comes after what OpenGL has drawn."""
        return RegisteredMapping(self, stream)


class RegisteredBuffer(_Registered):
    """An OpenGL buffer, by its name, that can be mapped as device memory."""

    def __init__(self, bufobj: SupportsIndex, flags: int = graphics_map_flags.NONE) -> None:
        self._register(bufobj, None, flags)
        self._name = bufobj.__index__()


class RegisteredImage(_Registered):
    """An OpenGL texture or renderbuffer, by its name and target, that can be mapped as an Array."""

    def __init__(
        self, bufobj: SupportsIndex, target: SupportsIndex, flags: int = graphics_map_flags.NONE
    ) -> None:
        if target is None:
            raise TypeError("target must be OpenGL's, such as GL_TEXTURE_2D, not None")
        self._register(bufobj, target, flags)
        self._name = bufobj.__index__()


class RegisteredMapping:
    """CUDA's turn with a registered object, from `map()`.

    It lasts until `unmap()`, the end of its `with` block or its last reference.
    """

    _turn = None
    _quietly = contextlib.suppress(Error)  # here, since the module's names go at exit

    def __init__(self, registered: _Registered, stream: Any = None) -> None:
        self._registered, self._stream = registered, stream
        registered._map(stream)
        self._turn = registered._mappings = registered._mappings + 1

    def _is_current(self) -> bool:
        return self._turn == self._registered._mappings and self._registered._is_mapped()

    def _mapped(self) -> _Registered:
        if not self._is_current():
            raise LogicError("this mapping has been unmapped: call map() for a new one")
        return self._registered

    def unmap(self, stream: Any = None) -> None:
        """Hand the object back. OpenGL waits for `stream`, by default the one that mapped it."""
        if self._is_current():
            self._registered._unmap(self._stream if stream is None else stream)

    def device_ptr_and_size(self) -> tuple[int, int]:
        """A buffer's address, which may differ in each mapping, and its size in bytes."""
        memory, size = self._mapped()._memory()
        return int(memory), size

    def array(self, index: int = 0, level: int = 0) -> _core.Array:
        """One layer or cube face of an image, at one mipmap level."""
        return self._mapped()._array(index, level)

    def gpuarray(
        self, shape: int | Sequence[int] | None = None, dtype: DTypeLike = np.uint8
    ) -> _core.GPUArray:
        """A GPUArray over a buffer: with no shape, over all of it. After unmap() its use raises."""
        memory, size = self._mapped()._memory()
        if shape is None:
            shape = size // np.dtype(dtype).itemsize
        return _core.GPUArray(shape, dtype, base=self, gpudata=memory)

    def __enter__(self: _Mapping) -> _Mapping:
        return self

    def __exit__(self, *exception: object) -> None:
        self.unmap()

    def __del__(self) -> None:
        with self._quietly:  # the OpenGL context is often gone by now
            if self._turn:
                self.unmap()


class BufferObjectMapping(RegisteredMapping):
    """The mapping of a BufferObject."""

    def device_ptr(self) -> int:
        """The buffer's address."""
        return self.device_ptr_and_size()[0]

    def size(self) -> int:
        """The buffer's size in bytes."""
        return self._mapped()._memory()[1]


class BufferObject(RegisteredBuffer):
    """PyCUDA's older spelling of RegisteredBuffer."""

    def handle(self) -> int:
        """The name that OpenGL gave the buffer."""
        return self._name

    def map(self, stream: Any = None) -> BufferObjectMapping:
        """Hand the buffer to CUDA."""
        return BufferObjectMapping(self, stream)
