"""Descriptors of CUDA arrays, and the functions that make an array from a matrix."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pycudac._core import Array, LogicError, Memcpy3D
from pycudac._driver._enums import array3d_flags, array_format

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from pycudac.gpuarray import GPUArray

_FORMATS: dict[np.dtype[Any], int] = {
    np.dtype(np.uint8): array_format.UNSIGNED_INT8,
    np.dtype(np.uint16): array_format.UNSIGNED_INT16,
    np.dtype(np.uint32): array_format.UNSIGNED_INT32,
    np.dtype(np.int8): array_format.SIGNED_INT8,
    np.dtype(np.int16): array_format.SIGNED_INT16,
    np.dtype(np.int32): array_format.SIGNED_INT32,
    np.dtype(np.float16): array_format.HALF,
    np.dtype(np.float32): array_format.FLOAT,
}
FORMAT_DTYPES: dict[int, np.dtype[Any]] = {value: key for key, value in _FORMATS.items()}


def as_format(number: int) -> int:
    """The member of `array_format` with this value, if there is one."""
    return _FORMATS[FORMAT_DTYPES[number]] if number in FORMAT_DTYPES else number


class ArrayDescriptor:
    """The shape and the texel type of a 2-D array. A height of 0 makes it 1-D."""

    def __init__(
        self, width: int = 0, height: int = 0, format: int = 0, num_channels: int = 0
    ) -> None:
        self.width = width
        self.height = height
        self.format = as_format(format)
        self.num_channels = num_channels

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"


class ArrayDescriptor3D(ArrayDescriptor):
    """An ArrayDescriptor with a depth, or a count of layers, and `array3d_flags`."""

    def __init__(
        self,
        width: int = 0,
        height: int = 0,
        depth: int = 0,
        format: int = 0,
        num_channels: int = 0,
        flags: int = 0,
    ) -> None:
        super().__init__(width, height, format, num_channels)
        self.depth = depth
        self.flags = flags


def descriptor_fields(descriptor: ArrayDescriptor) -> tuple[int, int, int, int, int, int]:
    """Width, height, depth, format, channels and flags."""
    if not isinstance(descriptor, ArrayDescriptor):
        raise TypeError(
            f"expected an ArrayDescriptor or an ArrayDescriptor3D, not {type(descriptor).__name__}"
        )
    depth, flags = 0, 0
    if isinstance(descriptor, ArrayDescriptor3D):
        depth, flags = descriptor.depth, descriptor.flags
    width, height = descriptor.width, descriptor.height
    return width, height, depth, descriptor.format, descriptor.num_channels, flags


def dtype_to_array_format(dtype: DTypeLike) -> int:
    """The `array_format` of a dtype: an integer of up to 32 bits, float16 or float32."""
    if np.dtype(dtype) not in _FORMATS:
        raise TypeError(
            f"cannot convert dtype '{np.dtype(dtype)}' to array format: a texture holds integers "
            "of up to 32 bits, float16 or float32"
        )
    return _FORMATS[np.dtype(dtype)]


def texel_of(dtype: np.dtype[Any], as_bits: bool) -> tuple[int, int]:
    """The format and the channel count. `as_bits` allows the types that `fp_tex*` decodes."""
    if as_bits and dtype in (np.float64, np.complex64, np.complex128):
        return array_format.SIGNED_INT32, dtype.itemsize // 4
    if dtype.names and dtype == np.dtype([(name, dtype[0]) for name in dtype.names]):
        return dtype_to_array_format(dtype[0]), len(dtype.names)
    return dtype_to_array_format(dtype), 1


def _is_fortran(order: str) -> bool:
    if order not in ("C", "c", "F", "f"):
        raise LogicError(f"order must be either F or C, not {order!r}")
    return order in ("F", "f")


def _check_dimensions(shape: tuple[int, ...], *allowed: int) -> None:
    if len(shape) not in allowed or 0 in shape:
        wanted = " or ".join(map(str, allowed))
        raise LogicError(f"expected a non-empty array of {wanted} dimensions, not of shape {shape}")


def _upload(rows: Any, descriptor: ArrayDescriptor) -> Array:
    """Copy a host or device array, whose last axes run along x, into a new Array."""
    array = Array(descriptor)
    copy = Memcpy3D()
    if isinstance(rows, np.ndarray):
        copy.set_src_host(np.ascontiguousarray(rows))
    else:
        copy.set_src_device(rows if rows.flags.c_contiguous else rows.copy(order="C"))
    copy.set_dst_array(array)
    copy.height = descriptor.height
    copy.depth = getattr(descriptor, "depth", 1)
    copy.width_in_bytes = rows.nbytes // (copy.height * copy.depth)
    copy()
    return array


def matrix_to_array(matrix: NDArray[Any], order: str, allow_double_hack: bool = False) -> Array:
    """A 2-D Array. `tex2D(x, y)` is `matrix[y, x]` for order "C" and `matrix[x, y]` for "F".

    `allow_double_hack` stores float64 as pairs of integers, for `fp_tex2D`.
    """
    matrix = np.asarray(matrix)
    _check_dimensions(matrix.shape, 2)
    rows = matrix.T if _is_fortran(order) else matrix
    texel = texel_of(matrix.dtype, as_bits=allow_double_hack)
    return _upload(rows, ArrayDescriptor(rows.shape[1], rows.shape[0], *texel))


def make_multichannel_2d_array(ndarray: NDArray[Any], order: str) -> Array:
    """A 2-D Array from (height, width, channels) for order "C", or the reverse for "F"."""
    matrix = np.asarray(ndarray)
    _check_dimensions(matrix.shape, 3)
    rows = matrix.T if _is_fortran(order) else matrix
    height, width, channels = rows.shape
    format = dtype_to_array_format(matrix.dtype)
    return _upload(rows, ArrayDescriptor(width, height, format, channels))


def _volume_to_array(volume: Any, order: str, for_surface: bool) -> Array:
    _check_dimensions(volume.shape, 2, 3)
    fortran = _is_fortran(order)
    if volume.ndim == 3 and volume.flags.c_contiguous != volume.flags.f_contiguous:
        fortran = volume.flags.f_contiguous
    rows = volume.T if fortran else volume
    texel = texel_of(volume.dtype, as_bits=True)
    *depth, height, width = rows.shape
    flags = int(array3d_flags.SURFACE_LDST) if for_surface else 0
    if depth:
        return _upload(rows, ArrayDescriptor3D(width, height, depth[0], *texel, flags))
    if for_surface:
        flags |= array3d_flags.LAYERED
        return _upload(rows, ArrayDescriptor3D(width, height, 1, *texel, flags))
    return _upload(rows, ArrayDescriptor(width, height, *texel))


def np_to_array(nparray: NDArray[Any], order: str, allowSurfaceBind: bool = False) -> Array:
    """A 2-D or 3-D Array. Its x is the last axis for order "C" and the first for "F".

    A contiguous 3-D array keeps its own order. float64 and complex values are stored for
    `fp_tex*`. `allowSurfaceBind` allows surfaces, and makes a 2-D Array layered, with one layer.
    """
    return _volume_to_array(np.asarray(nparray), order, allowSurfaceBind)


def gpuarray_to_array(gpuarray: GPUArray, order: str, allowSurfaceBind: bool = False) -> Array:
    """`np_to_array` for a GPUArray."""
    return _volume_to_array(gpuarray, order, allowSurfaceBind)
