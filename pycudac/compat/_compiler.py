"""The undocumented names of `pycuda.compiler`."""

import os

import pycudac
from pycudac import compiler
from pycudac.driver import CompileError

__all__ = ["CompileError", "_find_pycuda_include_path", "get_nvcc_version"]


def _find_pycuda_include_path() -> str:
    return os.path.join(os.path.dirname(pycudac.__file__), "include")


def get_nvcc_version(nvcc: str = "nvcc") -> str:
    """NVRTC's version, in the words of `nvcc --version`. They head any PTX that it writes."""
    lines = compiler.compile("", options=[], target="ptx").decode().splitlines()
    return "".join(f"{line.strip('/ ')}\n" for line in lines if "release" in line)
