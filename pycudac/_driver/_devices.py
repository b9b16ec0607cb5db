"""Finding and choosing a GPU."""

import contextlib
from collections.abc import Iterator

from pycudac._core import Context, Device, Error


def is_available() -> bool:
    """Whether there is a driver with a device to run on. It never raises."""
    try:
        return Device.count() > 0
    except (Error, OSError, ValueError):
        return False


@contextlib.contextmanager
def device(number: int | Device) -> Iterator[Device]:
    """Make new arrays, streams and modules on this GPU for the `with` block."""
    chosen = Device(number)
    chosen.retain_primary_context().push()
    try:
        yield chosen
    finally:
        Context.pop()


def synchronize() -> None:
    """Wait for all work on the current device."""
    Context.synchronize()
