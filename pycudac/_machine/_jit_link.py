"""nvJitLink, which links code that is too new for the driver's own linker and PTX compiler."""

import ctypes
from collections.abc import Callable, Iterable
from functools import cache

from pycudac import _core
from pycudac._driver._enums import jit_input_type, jit_option
from pycudac._machine import _toolkit

MessageHandler = Callable[[bool, str, str], object]

_INPUT_TYPES: dict[int, int] = {
    jit_input_type.CUBIN: 1,
    jit_input_type.PTX: 2,
    jit_input_type.FATBINARY: 4,
    jit_input_type.OBJECT: 5,
    jit_input_type.LIBRARY: 6,
    5: 3,  # CU_JIT_INPUT_NVVM, for link-time optimisation
}
# The driver's other options have no counterpart.
_NUMBER_OPTIONS: dict[int, str] = {
    jit_option.MAX_REGISTERS: "-maxrregcount={}",
    jit_option.OPTIMIZATION_LEVEL: "-Xptxas=-O{}",
}
_SWITCHES: dict[int, str] = {
    jit_option.GENERATE_DEBUG_INFO: "-g",
    jit_option.LOG_VERBOSE: "-verbose",
    jit_option.GENERATE_LINE_INFO: "-lineinfo",
}


@cache
def _library() -> ctypes.CDLL | None:
    path = _toolkit.library("nvJitLink")
    try:
        return ctypes.CDLL(path) if path else None
    except OSError as error:
        raise _core.RuntimeError(f"nvJitLink cannot be loaded: {error}") from None


def problem(nvrtc_version: int) -> str | None:
    """Why nvJitLink cannot take this NVRTC's code, if it cannot."""
    try:
        library = _library()
    except _core.Error as error:
        return str(error)
    if library is None:
        return "nvJitLink was not found"
    major, minor = divmod(nvrtc_version // 10, 100)
    # Each release adds entry points under its own number.
    return None if hasattr(library, f"__nvJitLinkCreate_{major}_{minor}") else "nvJitLink is older"


def advice() -> str:
    return (
        "Code from a newer CUDA than the driver's needs an nvJitLink that is at least as new: "
        f"`{_toolkit.install_command(_toolkit.choose().major)}` installs it. Or update the driver."
    )


class JitLink:
    """One link, for a GPU of one compute capability."""

    def __init__(
        self,
        capability: tuple[int, int],
        options: Iterable[tuple[int, int]] = (),
        lto: bool = False,
    ):
        self._handle = ctypes.c_void_p()
        self._library = _library()
        if self._library is None:
            raise _core.RuntimeError(f"nvJitLink was not found. {advice()}")
        self._suffix = f"_{_toolkit.choose().major}_0"  # CUDA 12.0 has no plain names
        words = ["-arch=sm_{}{}".format(*capability), *(["-lto"] if lto else [])]
        for key, value in options:
            if key in _NUMBER_OPTIONS:
                words.append(_NUMBER_OPTIONS[key].format(value))
            elif key in _SWITCHES and value:
                words.append(_SWITCHES[key])
        array = (ctypes.c_char_p * len(words))(*(word.encode() for word in words))
        self._check(self._call("Create", ctypes.byref(self._handle), len(words), array), None)

    def __del__(self) -> None:
        if self._handle:
            self._call("Destroy", ctypes.byref(self._handle))

    def _call(self, name: str, *arguments: object) -> int:
        return int(getattr(self._library, f"__nvJitLink{name}{self._suffix}")(*arguments))

    def _fetch(self, what: str) -> bytes:
        size = ctypes.c_size_t()
        if not self._handle or self._call(f"Get{what}Size", self._handle, ctypes.byref(size)):
            return b""
        buffer = ctypes.create_string_buffer(size.value + 1)
        self._call(f"Get{what}", self._handle, buffer)
        return buffer.raw[: size.value]

    def _log(self, what: str) -> str:
        return self._fetch(what).partition(b"\0")[0].decode(errors="replace")

    def _check(self, status: int, handler: MessageHandler | None) -> None:
        errors = self._log("ErrorLog")
        failed = status != 0 or "error" in errors.lower()
        if handler is not None:
            handler(not failed, self._log("InfoLog"), errors)
        if failed:
            is_skew = any(sign in errors for sign in ("newer than", ".version", "bad input"))
            raise _core.LogicError(
                f"nvJitLink failed (status {status}): {errors}{advice() if is_skew else ''}"
            )

    def add(self, handler: MessageHandler | None, data: bytes, kind: int, name: str | None) -> None:
        if kind not in _INPUT_TYPES:
            raise _core.LogicError(f"input_type must be a jit_input_type, not {kind}")
        size, label = ctypes.c_size_t(len(data)), (name or "unknown").encode()
        if status := self._call("AddData", self._handle, _INPUT_TYPES[kind], data, size, label):
            self._check(status, handler)

    def complete(self, handler: MessageHandler | None) -> bytes:
        """The linked cubin."""
        self._check(self._call("Complete", self._handle), handler)
        return self._fetch("LinkedCubin")


def _current_capability() -> tuple[int, int]:
    return _core.Context.get_device().compute_capability()


def link_if_needed(options: Iterable[tuple[int, int]], verbose: bool, lto: bool) -> JitLink | None:
    """A link for the current GPU, or None when it is left to the driver."""
    if not lto and not (_toolkit.is_newer_than_driver(_core.get_driver_version()) and _library()):
        return None
    return JitLink(_current_capability(), [*options, (jit_option.LOG_VERBOSE, verbose)], lto)


def finish_ptx(ptx: bytes, options: Iterable[tuple[int, int]]) -> bytes:
    """A cubin for the current GPU, from PTX whose version the driver has refused."""
    link = JitLink(_current_capability(), options)
    link.add(None, ptx + b"\0", jit_input_type.PTX, "kernel.ptx")
    return link.complete(None)
