"""Calls the kernel of a whole .cu file on ctypes arrays, with no DLL to build.

The file's host code (its wrapper, with cudaMalloc and the launch) is left out of the compile, and
In and Out do that work here.
"""

import ctypes
from pathlib import Path

import pycudac

module = pycudac.SourceModule(Path(__file__).with_name("vector_add.cu").read_bytes())
add = module.get_function("addKernel")

size = 1000
Vector = ctypes.c_int * size
a, b, c = Vector(*range(size)), Vector(*range(0, 10 * size, 10)), Vector()

add(pycudac.Out(c), pycudac.In(a), pycudac.In(b), size, block=256, grid=(size + 255) // 256)

assert list(c) == [11 * i for i in range(size)]
print(f"{a[:4]} + {b[:4]} = {c[:4]}, and so on for {size} values")
