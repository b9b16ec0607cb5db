"""Importing this makes the default device's primary context current: CUDA_DEVICE, else 0."""

from pycudac import _core

__all__ = ["context", "device"]

context = _core._default_context()
context.push()
device = context.get_device()
