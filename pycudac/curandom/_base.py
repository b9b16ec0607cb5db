"""What PyCUDA's generator classes share. Their kernels are src/kernels/curand_generator.cuh."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from pycudac import _core, driver, gpuarray
from pycudac._core import GPUArray
from pycudac.compiler import SourceModule
from pycudac.curandom._arguments import Shape, finite, unsigned

_BLOCK_THREADS = 128
# cuRAND gives a Poisson value in 32 bits; this leaves room for thousands of deviations above it.
_MAX_RATE = 4e9
_FLOATS = ("float32", "float64")

# curand_kernel.h takes these two names from a header that is four fifths of its parsing time.
_LIGHT_TYPE_TRAITS = """#pragma once
namespace cuda { namespace std {
template <bool, class = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <class, class> struct is_same { static constexpr bool value = false; };
template <class T> struct is_same<T, T> { static constexpr bool value = true; };
} }
"""


def _compile(definitions: dict[str, object]) -> SourceModule:
    lines = [f"#define {name} {value}\n" for name, value in definitions.items()]
    source = "".join(lines) + '#include "curand_generator.cuh"\n'
    headers = _core._kernel_headers()
    try:
        light = {**headers, "cuda/std/type_traits": _LIGHT_TYPE_TRAITS}
        return SourceModule(source, no_extern_c=True, _headers=light)
    except driver.CompileError:  # another cuRAND may take more from that header
        return SourceModule(source, no_extern_c=True, _headers=headers)


def _dtype_name(data: GPUArray, what: str, allowed: tuple[str, ...]) -> str:
    if not isinstance(data, GPUArray):
        raise TypeError(f"data must be a GPUArray, not {type(data).__name__}")
    name = data.dtype.name
    if name not in allowed:
        raise NotImplementedError(f"{what} values can be {', '.join(allowed)}, but not {name}")
    return name


class CurandGenerator:
    """Many cuRAND generators of one kind. Element i of an array comes from generator i mod n.

    `state` is the device memory of their n = `block_count` x `generators_per_block` states, which
    a kernel of one's own can use. Draws on different streams share it, so the caller orders them.
    """

    state_type: ClassVar[str]
    generator_bits: ClassVar[int] = 32
    has_box_muller: ClassVar[bool]
    _macros: ClassVar[dict[str, int]] = {}

    def __init__(self, block_count: int, generators_per_block: int) -> None:
        self.block_count = block_count
        self.generators_per_block = generators_per_block
        self._count = block_count * generators_per_block
        self._definitions = {"STATE": self.state_type, "MAX_RATE": _MAX_RATE, **self._macros}
        self.module = _compile(self._definitions)
        self.state = driver.mem_alloc(self._count * self.module.get_global("state_sample")[1])

    def fill_uniform(self, data: GPUArray, stream: Any = None) -> None:
        """Fills a float array with values in (0, 1], or an integer array over its whole range."""
        wide = ("int64", "uint64") if self.generator_bits == 64 else ()
        name = _dtype_name(data, "Uniform", (*_FLOATS, "int32", "uint32", *wide))
        self._fill(f"uniform_u{name}" if name[0] == "i" else f"uniform_{name}", data, stream)

    def fill_normal(self, data: GPUArray, stream: Any = None) -> None:
        """Fills a float array with normal values of mean 0 and standard deviation 1."""
        self._fill(self._normal_kernel(data), data, stream)

    def fill_log_normal(
        self, data: GPUArray, mean: float, stddev: float, stream: Any = None
    ) -> None:
        """Fills a float array with values whose logarithm has this mean and deviation."""
        kernel = "log_" + self._normal_kernel(data)
        mean, stddev = finite(mean, "mean", data.dtype), finite(stddev, "stddev", data.dtype)
        self._fill(kernel, data, stream, mean, stddev)

    def fill_poisson(
        self, data: GPUArray, lambda_value: float | None = None, stream: Any = None
    ) -> None:
        """Fills a uint32 or float array with Poisson values, at a rate from 0 to 4e9.

        With no `lambda_value`, each element's rate is the value that it holds. An element whose
        rate is out of range becomes NaN, or 2**32 - 1 in a uint32 array.
        """
        _dtype_name(data, "Poisson", ("uint32", *_FLOATS))
        rate = -1.0
        if lambda_value is not None:
            rate = float(lambda_value)
            if not 0 <= rate <= _MAX_RATE:
                raise ValueError(f"lambda_value must be from 0 to {_MAX_RATE:g}, not {rate}")
        self._fill("poisson", data, stream, rate, ord(data.dtype.char))

    def gen_uniform(self, shape: Shape, dtype: DTypeLike, stream: Any = None) -> GPUArray:
        """A new array, filled by `fill_uniform`."""
        data = gpuarray.empty(shape, dtype)
        self.fill_uniform(data, stream)
        return data

    def gen_normal(self, shape: Shape, dtype: DTypeLike, stream: Any = None) -> GPUArray:
        """A new array, filled by `fill_normal`."""
        data = gpuarray.empty(shape, dtype)
        self.fill_normal(data, stream)
        return data

    def gen_log_normal(
        self, shape: Shape, dtype: DTypeLike, mean: float, stddev: float, stream: Any = None
    ) -> GPUArray:
        """A new array, filled by `fill_log_normal`."""
        data = gpuarray.empty(shape, dtype)
        self.fill_log_normal(data, mean, stddev, stream)
        return data

    def gen_poisson(
        self, shape: Shape, dtype: DTypeLike, lambda_value: float, stream: Any = None
    ) -> GPUArray:
        """A new array, filled by `fill_poisson`."""
        data = gpuarray.empty(shape, dtype)
        self.fill_poisson(data, float(lambda_value), stream)
        return data

    def call_skip_ahead(self, i: int, stream: Any = None) -> None:
        """Makes every generator skip `i` values."""
        self._skip("skip_ahead", i, stream)

    def call_skip_ahead_array(self, i: GPUArray, stream: Any = None) -> None:
        """Makes each generator skip as many values as its element of the integer array `i`."""
        self._skip_each("skip_ahead", i, stream)

    def _normal_kernel(self, data: GPUArray) -> str:
        name = _dtype_name(data, "Normal", _FLOATS)
        return f"normal_{name}" + ("_pairs" if self.has_box_muller and data.size % 2 == 0 else "")

    def _launch(self, module: SourceModule, name: str, stream: Any, *arguments: object) -> None:
        blocks = -(-self._count // _BLOCK_THREADS)
        module.get_function(name)(
            self.state, self._count, *arguments, block=_BLOCK_THREADS, grid=blocks, stream=stream
        )

    def _prepare(self, *arguments: object) -> None:
        self._launch(self.module, "prepare", None, *arguments)
        driver.Context.synchronize()  # the first draw may be on any stream

    def _fill(self, kernel: str, data: GPUArray, stream: Any, *parameters: object) -> None:
        if not data.flags.writeable:
            raise ValueError("data is read-only")
        if data.flags.forc:
            self._launch(self.module, kernel, stream, data, data.size, *parameters)
        else:
            dense = data.copy(stream=stream)
            self._fill(kernel, dense, stream, *parameters)
            data.set_async(dense, stream)

    @cached_property
    def _skip_module(self) -> SourceModule:
        """Apart from the rest, because it is slow to compile and seldom used."""
        return _compile({**self._definitions, "SKIPS": 1})

    def _skip(self, kernel: str, count: int, stream: Any) -> None:
        count = unsigned(count, "i", self._macros.get("SOBOL_BITS", 64))
        self._launch(self._skip_module, kernel, stream, 0, count)

    def _skip_each(self, kernel: str, counts: GPUArray, stream: Any) -> None:
        if not isinstance(counts, GPUArray) or counts.dtype.kind not in "iu":
            raise TypeError("i must be a GPUArray of integers")
        if counts.size != self._count:
            raise ValueError(f"i has {counts.size} elements, for {self._count} generators")
        counts = counts.astype(np.uint64, order="C", stream=stream)
        self._launch(self._skip_module, kernel, stream, counts, 0)
