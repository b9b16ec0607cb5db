"""Shorthand for tests that compile a source and run one thread of it."""

import numpy as np

import pycudac.driver as drv
from pycudac.compiler import SourceModule

SEVEN = "__global__ void k(int *o) { *o = 7; }"


def kernel(source, name="k", **arguments):
    return SourceModule(source, **arguments).get_function(name)


def run(function, *arguments, dtype="i4", count=1, block=1):
    """Launches with a zeroed output array as the first argument, and gives it as a list."""
    output = np.zeros(count, dtype)
    function(drv.InOut(output), *arguments, block=block)
    return output.tolist()


def declaration(function):
    """The signature as a kernel's repr shows it."""
    return repr(function).removeprefix("<kernel ").rpartition(": ")[0]
