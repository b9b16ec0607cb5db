"""The current context's memory pool, which holds the memory of every GPUArray."""

from typing import NamedTuple

from pycudac import _core

__all__ = ["Statistics", "set_limit", "statistics", "trim"]


class Statistics(NamedTuple):
    """Sizes in bytes, and counts of requests."""

    in_use: int
    peak: int  # of in_use, since the last trim()
    held: int  # taken from the driver, in use or not
    limit: int | None
    hits: int  # served from memory already held
    misses: int  # served by the driver


def statistics() -> Statistics:
    """How much the pool holds and uses now."""
    return Statistics(*_core._pool_statistics())


def trim() -> None:
    """Wait for the device, and return all unused memory to the driver."""
    _core._pool_trim()


def set_limit(nbytes: int | None) -> None:
    """Raise MemoryError rather than hold more than `nbytes`. None lifts the limit."""
    _core._pool_set_limit(nbytes)
