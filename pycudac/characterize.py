"""PyCUDA's `characterize` module: facts about the platform and the device."""

import struct

import numpy as np

from pycudac import driver
from pycudac.tools import context_dependent_memoize

__all__ = ["has_double_support", "has_stack", "platform_bits", "sizeof"]


def platform_bits() -> int:
    """The width of a host pointer, in bits."""
    return 8 * struct.calcsize("P")


def has_stack() -> bool:
    """Whether the current device can run recursive functions."""
    return driver.Context.get_device().compute_capability() >= (2, 0)


def has_double_support() -> bool:
    """Whether the current device computes in double precision."""
    return driver.Context.get_device().compute_capability() >= (1, 3)


@context_dependent_memoize
def sizeof(type_name: str, preamble: str = "") -> int:
    """The size in bytes of a C type on the device. `preamble` may declare it."""
    from pycudac.compiler import SourceModule

    source = f"{preamble}\n__device__ unsigned long long pycudac_size = sizeof({type_name});"
    variable, _ = SourceModule(source, no_extern_c=True).get_global("pycudac_size")
    return int(driver.from_device(variable, (), np.uint64))
