"""PyCUDA's name for `autoinit` on the primary context, which ours always uses."""

from pycudac.autoinit import context, device

__all__ = ["context", "device"]
