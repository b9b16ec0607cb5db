"""PyCUDA's `driver` module: devices, contexts, streams, memory and copies."""

from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pycudac import _driver_extras, _enums, _host_memory, _modules
from pycudac._core import (
    ArgumentHandler,
    Context,
    Device,
    DeviceAllocation,
    Event,
    Function,
    HostPointer,
    In,
    InOut,
    Out,
    PointerHolderBase,
    Stream,
    get_driver_version,
    get_version,
    init,
    mem_alloc,
    mem_get_info,
    memcpy_dtod,
    memcpy_dtod_async,
    memcpy_dtoh,
    memcpy_dtoh_async,
    memcpy_htod,
    memcpy_htod_async,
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
from pycudac._driver_extras import *  # noqa: F403
from pycudac._enums import *  # noqa: F403
from pycudac._errors import (
    CompileError,
    DtypeMismatchWarning,
    Error,
    LaunchError,
    LogicError,
    MemoryError,
    RuntimeError,
)
from pycudac._host_memory import *  # noqa: F403
from pycudac._modules import *  # noqa: F403

__all__ = [
    "ArgumentHandler",
    "CompileError",
    "Context",
    "Device",
    "DeviceAllocation",
    "DtypeMismatchWarning",
    "Error",
    "Event",
    "Function",
    "HostPointer",
    "In",
    "InOut",
    "LaunchError",
    "LogicError",
    "MemoryError",
    "Out",
    "PointerHolderBase",
    "RuntimeError",
    "Stream",
    "from_device",
    "from_device_like",
    "get_driver_version",
    "get_version",
    "init",
    "mem_alloc",
    "mem_alloc_like",
    "mem_get_info",
    "memcpy_dtod",
    "memcpy_dtod_async",
    "memcpy_dtoh",
    "memcpy_dtoh_async",
    "memcpy_htod",
    "memcpy_htod_async",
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
    "set_debugging",
    "start_profiler",
    "stop_profiler",
    "to_device",
]
__all__ += _driver_extras.__all__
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
