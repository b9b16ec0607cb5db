"""The simulator's controls, for tests marked `simulator`."""

import ctypes
from contextlib import contextmanager

import pycudac
from pycudac._machine import _backend

INVALID_VALUE = 1
OUT_OF_MEMORY = 2
UNKNOWN_ERROR = 999
OBJECT_KINDS = (
    "context", "stream", "event", "module", "graph", "graph_exec", "array", "texture", "surface",
    "device_memory", "host_memory",
)  # fmt: skip


def _control(name, result=ctypes.c_int64, flush=True):
    if flush:  # so that what is counted or changed is the work that the test has asked for
        pycudac.flush()
    function = getattr(_backend.simulator(), f"pycudac_sim_{name}")
    function.restype = result
    return function


def call_count(name=None, flush=True):
    """How many driver calls the process has made: all, or those of one name ("cuMemAlloc")."""
    return _control("call_count", flush=flush)(name and name.encode())


def live_objects():
    """How many objects of each kind the driver holds, and the bytes of device memory."""
    return {kind: _control("live_count")(kind.encode()) for kind in (*OBJECT_KINDS, "device_bytes")}


class Failure:
    """`call` is the name of the call that was failed, or None if it was never reached."""

    call = None


@contextmanager
def failing_call(n=1, name=None, status=UNKNOWN_ERROR):
    """Within the block, the nth driver call (of that name, if given) only returns `status`."""
    failure = Failure()
    _control("fail_call", None)(ctypes.c_int64(n), name and name.encode(), status)
    try:
        yield failure
        pycudac.flush()
    finally:
        failed = _control("stop_failing", ctypes.c_char_p, flush=False)()
        failure.call = failed and failed.decode()


@contextmanager
def reversed_threads():
    """Kernels launched within the block run their blocks and threads from last to first."""
    before = _control("reverse_threads", ctypes.c_int)(1)
    try:
        yield
    finally:
        _control("reverse_threads", ctypes.c_int)(before)


@contextmanager
def sanitizing(which):
    """Within the block, launches are checked as if PYCUDAC_SIM_SANITIZE had this value."""
    before = _control("set_checks", ctypes.c_int)(("off", "on", "all").index(which))
    try:
        yield
    finally:
        _control("set_checks", ctypes.c_int)(before)
