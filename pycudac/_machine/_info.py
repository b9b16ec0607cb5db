"""What `python -m pycudac info` prints. A missing piece is part of the report, not an error."""

import os
import platform
import re
import textwrap
import warnings

import numpy as np

import pycudac
from pycudac import _core
from pycudac._machine import _backend, _jit_link, _toolkit

_LABEL_WIDTH = 10


def _row(label: str, *lines: object) -> str:
    text = textwrap.indent("\n".join(map(str, lines)), " " * _LABEL_WIDTH)
    return f"{label}:".ljust(_LABEL_WIDTH) + text[_LABEL_WIDTH:]


def _gpus() -> tuple[list[str], int]:
    """A line for each GPU, and the lowest compute capability among them."""
    devices = [_core.Device(number) for number in range(_core.Device.count())]
    lines, capabilities = [], []
    for number, device in enumerate(devices):
        major, minor = device.compute_capability()
        memory = device.total_memory() / 2**30
        lines.append(f"{number}: {device.name()}, sm_{major}{minor}, {memory:.1f} GiB")
        if device.kernel_exec_timeout:
            lines.append("   It drives a display, so kernels that run for seconds are stopped.")
        capabilities.append(major * 10 + minor)
    return lines or ["none"], min(capabilities, default=0)


def _driver_rows() -> tuple[list[str], int, int]:
    """The rows, the driver's version and the compute capability; the last two may be 0."""
    try:
        _core.init()
        version = _core.get_driver_version()
        gpus, capability = _gpus()
    except _core.Error as error:
        return [_row("Driver", f"PROBLEM: {error}"), _row("GPUs", "none")], 0, 0
    kind = "the CPU simulator" if _backend.is_simulated() else "NVIDIA's"
    driver = f"{kind}, for CUDA {_release(version)}"
    return [_row("Driver", driver), _row("GPUs", *gpus)], version, capability


def _try_nvrtc() -> str:
    """Its exact version, from a real compile, which also shows that it works."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ptx = _core._compile_ptx("", options=[], arch="compute_80", cache_dir=False)
    release = re.search(rb"release [\d.]+, V([\d.]+)", ptx)
    return release[1].decode() if release else "unknown version"


def _release(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def _linker_row(toolkit: _toolkit.Toolkit, driver: int) -> str:
    if not (driver and _toolkit.is_newer_than_driver(driver)):
        return _row("Linker", "the driver's")
    skew = f"NVRTC {_release(toolkit.version())} is newer than the driver's {_release(driver)}"
    if problem := _jit_link.problem(toolkit.version()):
        return _row(
            "Linker",
            f"PROBLEM: {skew}, and {problem}. Kernels run, but DynamicModule and PTX do not.",
            _jit_link.advice(),
        )
    return _row("Linker", f"nvJitLink, since {skew}", _toolkit.library("nvJitLink"))


def _math_row(major: int) -> str:
    names = {"cuSOLVER": "cusolver", "cuFFT": "cufft", "cuSPARSE": "cusparse"}
    absent = f'none. `pip install "pycudac[cu{major}-math]"` installs it.'
    return _row("Math", *(f"{n}: {_toolkit.library(file) or absent}" for n, file in names.items()))


def _toolkit_rows(driver: int, capability: int) -> list[str]:
    try:
        toolkit = _toolkit.choose(driver, capability)
    except _core.Error as error:
        return [_row("NVRTC", f"PROBLEM: {error}"), _row("Headers", "none")]
    try:
        nvrtc = [f"{_try_nvrtc()}, {toolkit.nvrtc}"]
    except _core.Error as error:
        nvrtc = [toolkit.nvrtc, f"PROBLEM: {error}"]
    if driver and (problem := _toolkit.mismatch(toolkit, driver, capability)):
        nvrtc.append(f"PROBLEM: {problem}")

    install = _toolkit.install_command(toolkit.major)
    headers = toolkit.include_dirs()
    if missing := _toolkit.missing_headers(headers):
        headers.append(
            f"PROBLEM: {', '.join(missing)} not found, so kernels that include CUDA's headers "
            f"may not compile. Install them with `{install}`."
        )
    cublas = _toolkit.library("cublas") or f"none, so `@` is slower. `{install}` installs it."
    return [
        _row("NVRTC", *nvrtc),
        _row("Headers", *headers),
        _linker_row(toolkit, driver),
        _row("cuBLAS", cublas),
        _math_row(toolkit.major),
    ]


def _stale_variable_rows() -> list[str]:
    """Uninstalling a toolkit on Windows leaves its variable behind."""
    return [
        _row("Setting", f"{name} is {folder}, which does not exist. It is ignored: remove it.")
        for name in ("CUDA_PATH", "CUDA_HOME")
        if (folder := os.environ.get(name)) and not os.path.isdir(folder)
    ]


def _cache_row() -> str:
    try:
        path, limit = _core._cache_settings()
    except ValueError as error:
        return _row("Cache", f"PROBLEM: {error}")
    if path is None:
        return _row("Cache", "off")
    folder = os.fsdecode(path)
    try:
        sizes = [
            file.stat().st_size for file in os.scandir(folder) if file.name.endswith(".kernel")
        ]
    except OSError:
        sizes = []
    lines = [folder, f"{len(sizes)} entries, {sum(sizes) / 2**20:.1f} of {limit / 2**20:g} MiB"]
    existing = os.path.abspath(folder)
    while not os.path.exists(existing):
        existing = os.path.dirname(existing)
    if not (os.path.isdir(existing) and os.access(existing, os.W_OK)):
        lines.append("PROBLEM: it cannot be written. Set PYCUDAC_CACHE_DIR to another folder.")
    return _row("Cache", *lines)


def report() -> str:
    versions = f"{pycudac.__version__}, Python {platform.python_version()}, NumPy {np.__version__}"
    driver_rows, driver, capability = _driver_rows()
    toolkit_rows = _toolkit_rows(driver, capability) + _stale_variable_rows()
    return "\n".join([_row("pycudac", versions), *driver_rows, *toolkit_rows, _cache_row()])
