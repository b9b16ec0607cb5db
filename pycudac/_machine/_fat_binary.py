"""Packs the code for several architectures into one file, with NVIDIA's nvFatbin."""

import ctypes
import re
from collections.abc import Callable
from typing import Literal

from pycudac import _core
from pycudac._machine import _toolkit


def _pack(parts: dict[str, bytes]) -> bytes:
    path = _toolkit.library("nvfatbin")
    if not path:
        raise _core.RuntimeError(
            "nvFatbin, which came with CUDA 12.4, was not found. Install it with "
            f"`{_toolkit.install_command(_toolkit.choose().major)}`."
        )
    library = ctypes.CDLL(path)
    library.nvFatbinGetErrorString.restype = ctypes.c_char_p

    def call(name: str, *arguments: object) -> None:
        if status := getattr(library, f"nvFatbin{name}")(*arguments):
            words = library.nvFatbinGetErrorString(status).decode()
            raise _core.LogicError(f"nvFatbin{name} failed: {words}")

    handle, size = ctypes.c_void_p(), ctypes.c_size_t()
    call("Create", ctypes.byref(handle), (ctypes.c_char_p * 1)(b"-64"), ctypes.c_size_t(1))
    try:
        for name, code in parts.items():
            kind, _, number = name.encode().partition(b"_")
            if kind == b"sm":
                call("AddCubin", handle, code, ctypes.c_size_t(len(code)), number, b"kernel")
            else:
                call("AddPTX", handle, code, ctypes.c_size_t(len(code) + 1), number, b"kernel", b"")
        call("Size", handle, ctypes.byref(size))
        packed = ctypes.create_string_buffer(size.value)
        call("Get", handle, packed)
    finally:
        call("Destroy", ctypes.byref(handle))
    return packed.raw


def build(
    compile: Callable[[str | None, Literal["cubin", "ptx"]], bytes],
    arch: str | None,
    code: str | None,
) -> bytes:
    names = re.findall(r"[^\s,\[\]]+", code or "")
    if not names:
        number = re.findall(rb"\.target sm_(\w+)", compile(arch, "ptx"))[0].decode()
        names = [f"sm_{number}", f"compute_{number}"]
    return _pack({n: compile(n, "ptx" if n.startswith("compute_") else "cubin") for n in names})
