"""Texture and surface objects."""

from __future__ import annotations

import operator
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pycudac._core import Array, Context, LogicError, _device_address, _TextureHandle
from pycudac._driver import _enums
from pycudac._driver._cuda_arrays import FORMAT_DTYPES, ArrayDescriptor, descriptor_fields, texel_of

TRSA_OVERRIDE_FORMAT = 1
TRSF_READ_AS_INTEGER = 1
TRSF_NORMALIZED_COORDINATES = 2
TR_DEFAULT = -1

REPEATING_MODES = (_enums.address_mode.WRAP, _enums.address_mode.MIRROR)


class Sampling(NamedTuple):
    """How a texture is read."""

    address_modes: tuple[int, ...]
    filter_mode: int
    flags: int
    border_color: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)


def checked_address_mode(mode: int) -> int:
    if operator.index(mode) not in range(4):
        raise LogicError(f"{mode} is not one of driver.address_mode")
    return _enums.address_mode(mode)


def checked_filter_mode(mode: int) -> int:
    if operator.index(mode) not in range(2):
        raise LogicError(f"{mode} is not one of driver.filter_mode")
    return _enums.filter_mode(mode)


def texel_size(format: int, channels: int) -> int:
    if format not in FORMAT_DTYPES or channels not in (1, 2, 4):
        raise LogicError(
            f"a texel is 1, 2 or 4 channels of a driver.array_format, not {channels} of {format}"
        )
    return FORMAT_DTYPES[format].itemsize * channels


def _integer_border(values: tuple[float, ...], dtype: np.dtype[Any]) -> bytes:
    """The driver takes an integer's bits in place of a float."""
    limits = np.iinfo(dtype)
    if not all(limits.min <= value <= limits.max and value == int(value) for value in values):
        raise LogicError(
            f"a texture that is read as {dtype} needs a border_color of whole numbers from "
            f"{limits.min} to {limits.max}, not {values}"
        )
    return struct.pack("4i" if dtype.kind == "i" else "4I", *map(int, values))


def _suit(sampling: Sampling, format: int) -> tuple[tuple[int, ...], int, int, bytes]:
    """The sampling as `_TextureHandle` takes it. Raises if no hardware can do it in this format."""
    dtype = FORMAT_DTYPES[format]
    flags = sampling.flags & ~TRSF_READ_AS_INTEGER if dtype.kind == "f" else sampling.flags
    as_integer = flags & TRSF_READ_AS_INTEGER
    if not as_integer and dtype.kind != "f" and dtype.itemsize == 4:
        raise LogicError(f"a texture of {dtype} cannot be read as floats; convert it to float32")
    if as_integer and sampling.filter_mode == _enums.filter_mode.LINEAR:
        raise LogicError(
            f"linear filtering gives floats, but this texture is read as {dtype}: use float data, "
            "or read 8-bit or 16-bit integers as normalized values"
        )
    color = sampling.border_color
    border = _integer_border(color, dtype) if as_integer else struct.pack("4f", *color)
    return sampling.address_modes, sampling.filter_mode, flags, border


def bind_array(texture: _TextureHandle, array: Array, sampling: Sampling) -> None:
    texture._bind_array(array, _suit(sampling, array.get_descriptor_3d().format))


def misalignment(memory: object) -> int:
    """The bytes from the last address at which a texture can start."""
    alignment = Context.get_device().get_attribute(_enums.device_attribute.TEXTURE_ALIGNMENT)
    return _device_address(memory) % alignment


def bind_memory(
    texture: _TextureHandle,
    memory: object,
    descriptor: ArrayDescriptor,
    pitch: int,
    sampling: Sampling,
    lead: int = 0,
) -> None:
    """A height of 0 means linear memory, whose texture starts `lead` bytes before it."""
    width, height, _, format, channels, _ = descriptor_fields(descriptor)
    row = width * texel_size(format, channels)
    if (excess := misalignment(memory)) != lead:
        raise LogicError(
            f"the texture's memory starts {excess} bytes past an aligned address; copy it to an "
            "allocation of its own"
        )
    if row == 0:
        raise LogicError("a texture's width must be at least 1")
    if height:
        step = Context.get_device().get_attribute(_enums.device_attribute.TEXTURE_PITCH_ALIGNMENT)
        if pitch % step or pitch < row:
            raise LogicError(
                f"a 2-D texture's pitch must be a multiple of {step} that holds a row of {row} "
                f"bytes, not {pitch}: use mem_alloc_pitch or an Array"
            )
    else:
        sampling = sampling._replace(filter_mode=_enums.filter_mode.POINT)
    suited = _suit(sampling, format)
    texture._bind_memory(memory, suited, format, channels, width, height, pitch, lead)


def _describe(array: Any) -> tuple[ArrayDescriptor, int]:
    """The descriptor and the pitch of a device array."""
    if not hasattr(array, "strides"):
        raise TypeError(
            f"a texture reads an Array or a GPUArray; a {type(array).__name__} needs `descriptor`"
        )
    shape, strides = array.shape, array.strides
    if len(shape) not in (1, 2) or (shape[-1] > 1 and strides[-1] != array.dtype.itemsize):
        raise LogicError(
            "a texture reads a GPUArray of 1 or 2 dimensions whose rows are contiguous; for any "
            "other, use gpuarray_to_array"
        )
    if 0 in shape:
        raise LogicError("a texture cannot be empty")
    height, pitch = (shape[0], strides[0]) if len(shape) == 2 else (0, 0)
    return ArrayDescriptor(shape[-1], height, *texel_of(array.dtype, as_bits=True)), pitch


class TextureObject(_TextureHandle):
    """A texture, to pass for a kernel's `cudaTextureObject_t`. It keeps its source alive.

    `source` is an Array, a 1-D GPUArray (for `tex1Dfetch`), a 2-D GPUArray, or any device memory
    with a `descriptor` and, if that has a height, a `pitch`. `address_mode` is one mode, or one
    for each axis. `normalized_values` reads 8-bit and 16-bit integers as floats in [0, 1] or
    [-1, 1].
    """

    def __init__(
        self,
        source: object,
        *,
        descriptor: ArrayDescriptor | None = None,
        pitch: int = 0,
        address_mode: int | Sequence[int] = _enums.address_mode.CLAMP,
        filter_mode: int = _enums.filter_mode.POINT,
        normalized_coordinates: bool = False,
        normalized_values: bool = False,
        border_color: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
    ) -> None:
        given = address_mode if isinstance(address_mode, Sequence) else [address_mode] * 3
        if not 1 <= len(given) <= 3 or len(border_color) != 4:
            raise ValueError("address_mode takes 1 to 3 modes, and border_color 4 numbers")
        modes = [*map(checked_address_mode, given), *[_enums.address_mode.CLAMP] * (3 - len(given))]
        if not normalized_coordinates and set(modes).intersection(REPEATING_MODES):
            raise LogicError("the address modes WRAP and MIRROR need normalized_coordinates=True")
        flags = TRSF_NORMALIZED_COORDINATES if normalized_coordinates else 0
        flags |= 0 if normalized_values else TRSF_READ_AS_INTEGER
        filter_mode = checked_filter_mode(filter_mode)
        sampling = Sampling(tuple(modes), filter_mode, flags, tuple(map(float, border_color)))

        if isinstance(source, Array):
            if descriptor is not None or pitch:
                raise TypeError("an Array has its own descriptor and pitch")
            bind_array(self, source, sampling)
            return
        if descriptor is None:
            if pitch:
                raise TypeError("pitch goes with descriptor; a GPUArray has its own")
            descriptor, pitch = _describe(source)
        _, height, depth, *_ = descriptor_fields(descriptor)
        if depth > 1:
            raise LogicError("a texture in device memory cannot have a depth: put it in an Array")
        if height == 0 and filter_mode != _enums.filter_mode.POINT:
            raise LogicError("linear memory cannot be filtered: put it in an Array")
        bind_memory(self, source, descriptor, pitch, sampling)


class SurfaceObject(_TextureHandle):
    """A writable view of an Array, to pass for a kernel's `cudaSurfaceObject_t`."""

    def __init__(self, array: Array) -> None:
        if isinstance(array, Array) and not (
            array.get_descriptor_3d().flags & _enums.array3d_flags.SURFACE_LDST
        ):
            raise LogicError(
                "a surface needs an Array made with array3d_flags.SURFACE_LDST, or with "
                "allowSurfaceBind=True"
            )
        self._bind_array(array, None)
