"""The undocumented names of `pycuda.elementwise`: loops that the caller launches itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pycudac._dtype_registry import parse_c_args
from pycudac.compiler import SourceModule
from pycudac.driver import Function
from pycudac.tools import ScalarArg, VectorArg, context_dependent_memoize, dtype_to_ctype

__all__ = [
    "ScalarArg",
    "VectorArg",
    "context_dependent_memoize",
    "dtype_to_ctype",
    "get_elwise_kernel",
    "get_elwise_kernel_and_types",
    "get_elwise_module",
    "get_elwise_range_module",
]

_Arguments = Sequence[ScalarArg | VectorArg]

# Operations and their `loop_prep` may use any of these variables.
_SOURCE = """#include <pycuda-complex.hpp>
{preamble}
extern "C" __global__ void {name}({parameters})
{{
    const size_t tid = threadIdx.x, cta_start = (size_t)blockIdx.x * blockDim.x;
    const size_t total_threads = (size_t)gridDim.x * blockDim.x;
    {index} i;
    {loop_prep};
    for ({loop}) {{
        {operation};
    }}
    {after_loop};
}}
"""


def _module_maker(index: str, loop: str) -> Any:
    def make(
        arguments: _Arguments,
        operation: str,
        name: str = "kernel",
        keep: bool = False,
        options: list[str] | None = None,
        preamble: str = "",
        loop_prep: str = "",
        after_loop: str = "",
    ) -> SourceModule:
        source = _SOURCE.format(
            parameters=", ".join(argument.declarator() for argument in arguments),
            preamble=preamble,
            name=name,
            index=index,
            loop_prep=loop_prep,
            loop=loop,
            operation=operation,
            after_loop=after_loop,
        )
        return SourceModule(source, options=options, keep=keep, no_extern_c=True)

    return make


get_elwise_module = _module_maker("size_t", "i = cta_start + tid; i < n; i += total_threads")
get_elwise_range_module = _module_maker(
    "long",
    "i = start + (cta_start + tid) * step; step < 0 ? i > stop : i < stop; "
    "i += total_threads * step",
)


def get_elwise_kernel_and_types(
    arguments: str | _Arguments,
    operation: str,
    name: str = "kernel",
    keep: bool = False,
    options: list[str] | None = None,
    use_range: bool = False,
    **kwargs: str,
) -> tuple[SourceModule, Function, _Arguments]:
    """The module, its prepared kernel, and the arguments with `n` or `start, stop, step` added."""
    parameters = parse_c_args(arguments) if isinstance(arguments, str) else list(arguments)
    if use_range:
        parameters += [ScalarArg(np.intp, bound) for bound in ("start", "stop", "step")]
    else:
        parameters.append(ScalarArg(np.uintp, "n"))
    make = get_elwise_range_module if use_range else get_elwise_module
    module = make(parameters, operation, name, keep, options, **kwargs)
    function = module.get_function(name)
    function.prepare("".join(parameter.struct_char for parameter in parameters))
    return module, function, parameters


def get_elwise_kernel(*args: Any, **kwargs: Any) -> Function:
    """The kernel of `get_elwise_kernel_and_types`."""
    return get_elwise_kernel_and_types(*args, **kwargs)[1]
