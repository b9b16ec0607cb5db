"""The undocumented names of `pycuda.elementwise`."""

from pycudac.tools import context_dependent_memoize, dtype_to_ctype

__all__ = ["context_dependent_memoize", "dtype_to_ctype"]
