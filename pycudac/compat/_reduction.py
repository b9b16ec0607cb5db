"""The undocumented names of `pycuda.reduction`."""

from __future__ import annotations

from typing import Any

from pycudac.compat._reduction_stages import add_stages
from pycudac.reduction import ReductionKernel
from pycudac.tools import context_dependent_memoize, dtype_to_ctype

__all__ = ["context_dependent_memoize", "dtype_to_ctype", "get_dot_kernel", "get_sum_kernel"]

add_stages()


@context_dependent_memoize
def get_sum_kernel(dtype_out: Any, dtype_in: Any) -> ReductionKernel:
    result = dtype_in if dtype_out is None else dtype_out
    return ReductionKernel(result, "0", "a + b", arguments=f"const {dtype_to_ctype(dtype_in)} *in")


@context_dependent_memoize
def get_dot_kernel(dtype_out: Any, dtype_a: Any, dtype_b: Any) -> ReductionKernel:
    arguments = f"const {dtype_to_ctype(dtype_a)} *x, const {dtype_to_ctype(dtype_b)} *y"
    return ReductionKernel(dtype_out, "0", "a + b", "x[i] * y[i]", arguments)
