"""Chooses what runs the kernels, by PYCUDAC_DRIVER: NVIDIA's driver or the CPU simulator."""

import ctypes
import os
import sys
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES

import pycudac
from pycudac._core import Error, LogicError

NVIDIA_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


def gpu_present() -> bool:
    """Whether NVIDIA's driver is installed and has a device to offer."""
    try:
        driver = ctypes.CDLL(NVIDIA_DRIVER)
    except OSError:
        return False
    count = ctypes.c_int()
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return not failed and count.value > 0


@cache
def is_simulated() -> bool:
    """Whether this process uses the simulator. The first answer holds for the whole process."""
    choice = os.environ.get("PYCUDAC_DRIVER") or "cuda"
    if choice not in ("cuda", "sim", "auto"):
        raise Error(
            f"PYCUDAC_DRIVER is {choice!r}. Set it to 'cuda' (the GPU, and the default), 'sim' "
            "(the CPU simulator) or 'auto' (the GPU when there is one, else the simulator)."
        )
    if choice != "auto":
        return choice == "sim"
    if gpu_present():
        return False
    if sys.stderr:
        print("pycudac: no GPU found, simulating one on the CPU", file=sys.stderr)
    return True


def _simulator_path() -> str:
    stem = os.path.join(pycudac.__path__[0], "_simulator")
    for suffix in EXTENSION_SUFFIXES:
        if os.path.exists(stem + suffix):
            return stem + suffix
    raise Error(f"The simulator {stem}{EXTENSION_SUFFIXES[0]} is missing. Reinstall pycudac.")


@cache
def simulator() -> ctypes.CDLL:
    """The simulator library, for the calls that are not the driver's (src/sim/controls.h)."""
    try:
        return ctypes.CDLL(_simulator_path())
    except OSError as error:
        raise Error(f"The simulator cannot be loaded ({error}). Reinstall pycudac.") from None


def driver_library() -> str:
    """The library that provides the driver's entry points."""
    if not is_simulated():
        return NVIDIA_DRIVER
    simulator()  # so that a failure to load it is not blamed on NVIDIA's driver
    return _simulator_path()


def compiler_library(nvrtc_path: str) -> str:
    """The library that provides NVRTC's entry points, given where the real NVRTC is."""
    if not is_simulated():
        return nvrtc_path
    load = simulator().pycudac_sim_load_nvrtc
    load.restype = ctypes.c_char_p
    if problem := load(os.fsencode(nvrtc_path)):
        raise Error(f"The simulator cannot load NVRTC: {os.fsdecode(problem)}")
    return _simulator_path()


def call_driver(name: str, *arguments: object) -> None:
    """Calls one of NVIDIA's entry points that is too seldom used to be in the extension's table."""
    driver = ctypes.CDLL(NVIDIA_DRIVER)
    if status := getattr(driver, name)(*arguments):
        words = ctypes.c_char_p()
        driver.cuGetErrorString(status, ctypes.byref(words))
        raise LogicError(f"{name} failed: {(words.value or b'unknown error').decode()}")
