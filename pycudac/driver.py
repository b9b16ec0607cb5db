"""PyCUDA's `driver` module: devices, contexts, streams, memory and copies."""

from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pycudac._core import (
    ArgumentHandler,
    Array,
    Context,
    Device,
    DeviceAllocation,
    DtypeMismatchWarning,
    Error,
    Event,
    Function,
    HostPointer,
    In,
    InOut,
    IPCMemoryHandle,
    LaunchError,
    LayoutWarning,
    LogicError,
    Memcpy2D,
    Memcpy3D,
    Memcpy3DPeer,
    MemoryError,
    Out,
    PointerHolderBase,
    RuntimeError,
    SanitizerWarning,
    Stream,
    get_driver_version,
    get_version,
    init,
    mem_alloc,
    mem_alloc_pitch,
    mem_get_info,
    mem_get_ipc_handle,
    memcpy_atoa,
    memcpy_atod,
    memcpy_atoh,
    memcpy_dtoa,
    memcpy_dtod,
    memcpy_dtod_async,
    memcpy_dtoh,
    memcpy_dtoh_async,
    memcpy_htoa,
    memcpy_htod,
    memcpy_htod_async,
    memcpy_peer,
    memcpy_peer_async,
    memset_d2d8,
    memset_d2d8_async,
    memset_d2d16,
    memset_d2d16_async,
    memset_d2d32,
    memset_d2d32_async,
    memset_d8,
    memset_d8_async,
    memset_d16,
    memset_d16_async,
    memset_d32,
    memset_d32_async,
    set_debugging,
    start_profiler,
    stop_profiler,
    to_device,
)
from pycudac._driver import _enums, _host_memory, _modules
from pycudac._driver._calls import KernelTemplate
from pycudac._driver._cuda_arrays import (
    ArrayDescriptor,
    ArrayDescriptor3D,
    dtype_to_array_format,
    gpuarray_to_array,
    make_multichannel_2d_array,
    matrix_to_array,
    np_to_array,
)
from pycudac._driver._enums import *  # noqa: F403
from pycudac._driver._errors import CompileError
from pycudac._driver._host_memory import *  # noqa: F403
from pycudac._driver._modules import *  # noqa: F403
from pycudac._driver._structs import AnyLayout
from pycudac._driver._texture_references import (
    SurfaceReference,
    TextureReference,
    bind_array_to_texref,
    matrix_to_texref,
)
from pycudac._driver._textures import (
    TR_DEFAULT,
    TRSA_OVERRIDE_FORMAT,
    TRSF_NORMALIZED_COORDINATES,
    TRSF_READ_AS_INTEGER,
    SurfaceObject,
    TextureObject,
)

__all__ = [
    "AnyLayout",
    "ArgumentHandler",
    "Array",
    "ArrayDescriptor",
    "ArrayDescriptor3D",
    "CompileError",
    "Context",
    "Device",
    "DeviceAllocation",
    "DtypeMismatchWarning",
    "Error",
    "Event",
    "Function",
    "HostPointer",
    "IPCMemoryHandle",
    "In",
    "InOut",
    "KernelTemplate",
    "LaunchError",
    "LayoutWarning",
    "LogicError",
    "Memcpy2D",
    "Memcpy3D",
    "Memcpy3DPeer",
    "MemoryError",
    "Out",
    "PointerHolderBase",
    "RuntimeError",
    "SanitizerWarning",
    "Stream",
    "SurfaceObject",
    "SurfaceReference",
    "TRSA_OVERRIDE_FORMAT",
    "TRSF_NORMALIZED_COORDINATES",
    "TRSF_READ_AS_INTEGER",
    "TR_DEFAULT",
    "TextureObject",
    "TextureReference",
    "bind_array_to_texref",
    "dtype_to_array_format",
    "from_device",
    "from_device_like",
    "get_driver_version",
    "get_version",
    "gpuarray_to_array",
    "init",
    "make_multichannel_2d_array",
    "matrix_to_array",
    "matrix_to_texref",
    "mem_alloc",
    "mem_alloc_like",
    "mem_alloc_pitch",
    "mem_get_info",
    "mem_get_ipc_handle",
    "memcpy_atoa",
    "memcpy_atod",
    "memcpy_atoh",
    "memcpy_dtoa",
    "memcpy_dtod",
    "memcpy_dtod_async",
    "memcpy_dtoh",
    "memcpy_dtoh_async",
    "memcpy_htoa",
    "memcpy_htod",
    "memcpy_htod_async",
    "memcpy_peer",
    "memcpy_peer_async",
    "memset_d16",
    "memset_d16_async",
    "memset_d2d16",
    "memset_d2d16_async",
    "memset_d2d32",
    "memset_d2d32_async",
    "memset_d2d8",
    "memset_d2d8_async",
    "memset_d32",
    "memset_d32_async",
    "memset_d8",
    "memset_d8_async",
    "np_to_array",
    "set_debugging",
    "start_profiler",
    "stop_profiler",
    "to_device",
]
__all__ += _enums.__all__
__all__ += _host_memory.__all__
__all__ += _modules.__all__


def mem_alloc_like(ary: Any) -> DeviceAllocation:
    """Allocate as many bytes as an array has."""
    return mem_alloc(ary.nbytes)


def from_device(
    devptr: object, shape: Any, dtype: DTypeLike, order: Literal["C", "F"] = "C"
) -> NDArray[Any]:
    """A new NumPy array, filled from device memory."""
    array = np.empty(shape, dtype, order)
    memcpy_dtoh(array, devptr)
    return array


def from_device_like(devptr: object, other_ary: NDArray[Any]) -> NDArray[Any]:
    """`from_device` with another array's shape, dtype and order."""
    return from_device(devptr, *_host_memory.layout_of(other_ary))
