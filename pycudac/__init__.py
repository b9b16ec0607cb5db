"""CUDA kernels and GPU arrays for Python, with the API of PyCUDA."""

import importlib
import os as _os
from typing import TYPE_CHECKING, Any

try:
    from pycudac._core import (
        Context,
        Device,
        Error,
        Event,
        GPUArray,
        Graph,
        In,
        InOut,
        Out,
        Stream,
        _settle,
        asarray,
        capture,
        empty,
        empty_like,
        flush,
        from_dlpack,
        full,
        full_like,
        mem_alloc,
        mem_get_info,
        memcpy_dtod,
        memcpy_dtoh,
        memcpy_htod,
        ones,
        ones_like,
        to_gpu,
        zeros,
        zeros_like,
    )
except ModuleNotFoundError as error:
    if error.name != "pycudac._core":
        raise
    raise ImportError(
        f"pycudac's extension is not built in {__path__[0]}. In a checkout, run "
        "`pip install -e .`; to use an installed copy, start Python in another folder."
    ) from None

from pycudac import _import_hooks

if TYPE_CHECKING:
    from pycudac import pool
    from pycudac._driver._devices import device, is_available, synchronize
    from pycudac._driver._errors import CompileError
    from pycudac._driver._timing import Timing, benchmark
    from pycudac._kernels._fuse import fuse
    from pycudac._kernels._history import History, KernelRun, annotate, history
    from pycudac._kernels._report import KernelReport
    from pycudac._kernels._tensor_map import TensorMap
    from pycudac._kernels._tune import Trial, TunedKernel, tune
    from pycudac.compiler import SourceModule
    from pycudac.gpuarray import arange

__version__ = "0.1.0"

# These are imported on first use, so that `import pycudac` stays quick.
_SUBMODULES = {
    "characterize",
    "compiler",
    "cumath",
    "curandom",
    "driver",
    "elementwise",
    "gl",
    "gpuarray",
    "interop",
    "numpy",
    "pool",
    "reduction",
    "scan",
    "sparse",
    "tools",
}
_HOMES = {
    "SourceModule": "compiler",
    "CompileError": "_driver._errors",
    **dict.fromkeys(["device", "is_available", "synchronize"], "_driver._devices"),
    "Timing": "_driver._timing",
    "benchmark": "_driver._timing",
    "fuse": "_kernels._fuse",
    "history": "_kernels._history",
    "KernelRun": "_kernels._history",
    "History": "_kernels._history",
    "annotate": "_kernels._history",
    "KernelReport": "_kernels._report",
    "TensorMap": "_kernels._tensor_map",
    **dict.fromkeys(["Trial", "TunedKernel", "tune"], "_kernels._tune"),
    "load_ipython_extension": "_plugins._notebook",
    "unload_ipython_extension": "_plugins._notebook",
    "arange": "gpuarray",
}

__all__ = [
    "CompileError",
    "Context",
    "Device",
    "Error",
    "Event",
    "GPUArray",
    "Graph",
    "History",
    "In",
    "InOut",
    "KernelReport",
    "KernelRun",
    "Out",
    "SourceModule",
    "Stream",
    "TensorMap",
    "Timing",
    "Trial",
    "TunedKernel",
    "annotate",
    "arange",
    "asarray",
    "benchmark",
    "capture",
    "device",
    "empty",
    "empty_like",
    "flush",
    "from_dlpack",
    "full",
    "full_like",
    "fuse",
    "history",
    "is_available",
    "mem_alloc",
    "mem_get_info",
    "memcpy_dtod",
    "memcpy_dtoh",
    "memcpy_htod",
    "ones",
    "ones_like",
    "pool",
    "synchronize",
    "to_gpu",
    "tune",
    "zeros",
    "zeros_like",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"pycudac.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'pycudac' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"pycudac.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_SUBMODULES, *_HOMES})


_import_hooks.install()
if hasattr(_os, "register_at_fork"):
    _os.register_at_fork(before=_settle)
