"""PyCUDA's texture and surface references, rebuilt on objects.

In a kernel, a reference is a device variable that holds a handle (see include/pycudac-textures.h).
Each change of a reference makes a new object and writes its handle there.
"""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pycudac import _core
from pycudac._core import Array, Context, Error, LogicError, _TextureHandle
from pycudac._driver import _textures
from pycudac._driver._cuda_arrays import (
    FORMAT_DTYPES,
    ArrayDescriptor,
    as_format,
    descriptor_fields,
    matrix_to_array,
    texel_of,
)
from pycudac._driver._enums import address_mode, array_format, filter_mode
from pycudac._driver._textures import TRSF_NORMALIZED_COORDINATES, TRSF_READ_AS_INTEGER

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pycudac.gpuarray import GPUArray

_VARIABLE = struct.Struct("=QHHHH")  # handle, mark, format, channels, normalized values


class _Reference:
    _mark: int
    _noun: str

    def __init__(self) -> None:
        self._module: Any = None
        self._variable: Any = None
        self._object: _TextureHandle | None = None

    def _declare(self, format: int, channels: int, normalized_values: bool) -> None:
        """Take note of the declaration in the kernel's source."""

    def _replace_object(self, make: Callable[[], _TextureHandle | None]) -> None:
        if self._module is None:
            self._object = make()
            return
        self._module._context.push()
        try:
            new = make()
            # On any stream, earlier kernels keep the old binding and later ones see the new.
            Context.synchronize()
            _core.memcpy_htod(self._variable, struct.pack("=Q", 0 if new is None else new.handle))
            self._object = new
            Context.synchronize()
        finally:
            Context.pop()


class _TextureState(NamedTuple):
    source: Any = None  # an Array or device memory
    size: int = 0  # of linear memory, in bytes
    lead: int = 0
    plane: tuple[int, int, int] | None = None  # width, height and pitch
    format: int = array_format.FLOAT
    channels: int = 1
    address_modes: tuple[int, ...] = (address_mode.WRAP,) * 3
    filter: int = filter_mode.POINT
    flags: int = 0


def _is_usable(source: object) -> bool:
    try:
        _ = source.handle if isinstance(source, Array) else _core._device_address(source)
    except Error:
        return False
    return True


class TextureReference(_Reference):
    """A module's `texture<...>` variable, from `get_texref`. It keeps what it is bound to alive.

    A change waits for the device, and holds for every later launch.
    """

    _mark = 0x7E87
    _noun = "texture"

    def __init__(self) -> None:
        super().__init__()
        self._state = _TextureState()
        self._declared_flags = 0

    def _declare(self, format: int, channels: int, normalized_values: bool) -> None:
        self._state = _TextureState(format=format, channels=channels)
        if FORMAT_DTYPES[format].kind != "f" and not normalized_values:
            self._declared_flags = TRSF_READ_AS_INTEGER

    def _make_object(self, state: _TextureState) -> _TextureHandle | None:
        modes = state.address_modes
        if not state.flags & TRSF_NORMALIZED_COORDINATES:
            repeating = _textures.REPEATING_MODES
            modes = tuple(address_mode.CLAMP if mode in repeating else mode for mode in modes)
        sampling = _textures.Sampling(modes, state.filter, state.flags | self._declared_flags)
        texture = _TextureHandle()
        if isinstance(state.source, Array):
            _textures.bind_array(texture, state.source, sampling)
            return texture
        texels = state.size // _textures.texel_size(state.format, state.channels)
        if state.source is None or (state.plane is None and texels == 0):
            return None
        width, height, pitch = state.plane or (texels, 0, 0)
        descriptor = ArrayDescriptor(width, height, state.format, state.channels)
        _textures.bind_memory(texture, state.source, descriptor, pitch, sampling, state.lead)
        return texture

    def _update(self, **changes: Any) -> None:
        state = self._state._replace(**changes)
        if "source" not in changes:
            if state[1:] == self._state[1:]:
                return
            # Programs free the old source, set the modes, and only then bind the next one.
            if state.source is not None and not _is_usable(state.source):
                state = state._replace(source=None)
        self._replace_object(lambda: self._make_object(state))
        self._state = state

    def _bind_linear(self, memory: object, size: int, allow_offset: bool, **changes: Any) -> int:
        if operator.index(size) < 0:
            raise ValueError(f"bytes must not be negative, but is {size}")
        lead = _textures.misalignment(memory)
        if lead and not allow_offset:
            raise LogicError(
                f"texture binding resulted in an offset of {lead} bytes, but allow_offset was false"
            )
        self._update(source=memory, size=size, lead=lead, plane=None, **changes)
        return lead

    def set_array(self, array: Array) -> None:
        """Bind to an Array, and take its format."""
        if not isinstance(array, Array):
            raise TypeError(f"array must be a driver.Array, not {type(array).__name__}")
        descriptor = array.get_descriptor_3d()
        self._update(source=array, format=descriptor.format, channels=descriptor.num_channels)

    def set_address(self, devptr: object, bytes: int, allow_offset: bool = False) -> int:
        """Bind to linear memory. Return how many bytes before `devptr` the texture starts."""
        return self._bind_linear(devptr, bytes, allow_offset)

    def set_address_2d(self, devptr: object, descr: ArrayDescriptor, pitch: int) -> None:
        """Bind to rows that are `pitch` bytes apart, with the shape and format of `descr`."""
        width, height, _, format, channels, _ = descriptor_fields(descr)
        _core._device_address(devptr)
        plane = (width, height, pitch)
        self._update(source=devptr, lead=0, plane=plane, format=format, channels=channels)

    def set_format(self, format: int, num_components: int) -> None:
        """Set the texel type of linear memory. It starts as the declared one."""
        _textures.texel_size(format, num_components)
        self._update(format=format, channels=num_components)

    def set_address_mode(self, dim: int, am: int) -> None:
        """Set what is read beyond the edges of axis `dim`: an `address_mode`."""
        modes = list(self._state.address_modes)
        modes[_checked_axis(dim)] = _textures.checked_address_mode(am)
        self._update(address_modes=tuple(modes))

    def set_filter_mode(self, fm: int) -> None:
        """Set the `filter_mode`."""
        self._update(filter=_textures.checked_filter_mode(fm))

    def set_flags(self, flags: int) -> None:
        """Set a combination of the `TRSF_*` flags."""
        if operator.index(flags) not in range(1 << 8):
            raise LogicError(f"{flags} is not a combination of the TRSF_* flags")
        self._update(flags=operator.index(flags))

    def get_array(self) -> Array:
        """The Array that is bound."""
        if not isinstance(self._state.source, Array):
            raise LogicError("the texture reference is not bound to an Array")
        return self._state.source

    def get_address(self) -> int:
        """The address at which the texture starts."""
        if self._state.source is None or isinstance(self._state.source, Array):
            raise LogicError("the texture reference is not bound to device memory")
        return _core._device_address(self._state.source) - self._state.lead

    def get_address_mode(self, dim: int) -> int:
        """The `address_mode` of axis `dim`."""
        return self._state.address_modes[_checked_axis(dim)]

    def get_filter_mode(self) -> int:
        """The `filter_mode`."""
        return self._state.filter

    def get_format(self) -> tuple[int, int]:
        """The `array_format` and the number of channels."""
        return as_format(self._state.format), self._state.channels

    def get_flags(self) -> int:
        """The `TRSF_*` flags, with TRSF_READ_AS_INTEGER if the kernel fetches integers."""
        return self._state.flags | self._declared_flags


def _checked_axis(dim: int) -> int:
    if operator.index(dim) not in range(3):
        raise LogicError(f"dim must be 0, 1 or 2, not {dim}")
    return dim


class SurfaceReference(_Reference):
    """A module's `surface<...>` variable, from `get_surfref`. It keeps its Array alive."""

    _mark = 0x58FA
    _noun = "surface"
    _array: Array | None = None

    def set_array(self, array: Array, flags: int = 0) -> None:
        """Bind to an Array that was made for surfaces. This waits for the device."""
        if flags:
            raise LogicError(f"flags must be 0, not {flags}")
        self._replace_object(lambda: _textures.SurfaceObject(array))
        self._array = array

    def get_array(self) -> Array:
        """The Array that is bound."""
        if self._array is None:
            raise LogicError("the surface reference is not bound to an Array")
        return self._array


_Kind = TypeVar("_Kind", bound=_Reference)


def _find(module: Any, name: str, kind: type[_Kind]) -> _Kind:
    # A binding lasts as long as the module, whether or not the program keeps the reference.
    known: dict[str, _Kind] = vars(module).setdefault(f"_{kind._noun}_references", {})
    if name in known:
        return known[name]
    variable, size = module.get_global(name)
    contents = bytearray(_VARIABLE.size)
    if size == _VARIABLE.size:
        _core.memcpy_dtoh(contents, variable)
    _, mark, format, channels, normalized_values = _VARIABLE.unpack(contents)
    if mark != kind._mark:
        raise LogicError(f"'{name}' is not declared as a {kind._noun}<...> in this module")
    reference = kind()
    reference._module = module
    reference._variable = variable
    reference._declare(format, channels, bool(normalized_values))
    return known.setdefault(name, reference)


def get_texref(module: object, name: str) -> TextureReference:
    return _find(module, name, TextureReference)


def get_surfref(module: object, name: str) -> SurfaceReference:
    return _find(module, name, SurfaceReference)


def bind_array_to_texref(ary: Array, texref: TextureReference) -> None:
    """Bind an Array, with clamped edges and no filtering."""
    texref.set_filter_mode(filter_mode.POINT)
    texref.set_address_mode(0, address_mode.CLAMP)
    texref.set_address_mode(1, address_mode.CLAMP)
    texref.set_array(ary)


def matrix_to_texref(matrix: NDArray[Any], texref: TextureReference, order: str) -> None:
    """Bind `matrix_to_array(matrix, order)`, with clamped edges and no filtering."""
    bind_array_to_texref(matrix_to_array(matrix, order), texref)


def _bind_gpuarray(
    array: GPUArray, texref: TextureReference, allow_offset: bool, **changes: Any
) -> int:
    if not isinstance(texref, TextureReference):
        raise TypeError(f"texref must be a TextureReference, not {type(texref).__name__}")
    if not array.flags.forc:
        raise RuntimeError("only a contiguous array can be bound to a texture: copy it first")
    return texref._bind_linear(array, array.nbytes, allow_offset, **changes) // array.itemsize


def bind_to_texref(self: GPUArray, texref: TextureReference, allow_offset: bool = False) -> int:
    """Bind the array to a texture reference. Return its offset in it, in its own elements."""
    return _bind_gpuarray(self, texref, allow_offset)


def bind_to_texref_ext(
    self: GPUArray,
    texref: TextureReference,
    channels: int = 1,
    allow_double_hack: bool = False,
    allow_complex_hack: bool = False,
    allow_offset: bool = False,
) -> int:
    """`bind_to_texref`, and set the format from the dtype.

    The two hacks store float64 and complex values as integers, for `fp_tex1Dfetch`.
    """
    as_bits = allow_complex_hack if self.dtype.kind == "c" else allow_double_hack
    format, own_channels = texel_of(self.dtype, as_bits)
    if own_channels > 1 and channels != 1:
        raise ValueError(f"a texture of {self.dtype} can only have one channel")
    return _bind_gpuarray(
        self, texref, allow_offset, format=format, channels=channels * own_channels
    )
