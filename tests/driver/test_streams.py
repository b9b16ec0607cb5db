import threading
import time
import weakref

import numpy as np
import pytest
from stream_kernels import NON_BLOCKING, N, add_one, fill, filled, slow_copy, values

from pycudac import driver


def test_an_event_orders_two_streams():
    first, second = driver.Stream(NON_BLOCKING), driver.Stream(NON_BLOCKING)
    source, middle, result = filled(5), filled(0), filled(0)
    slow_copy(middle, source, first)
    second.wait_for_event(driver.Event().record(first))
    add_one(result, middle, second)
    second.synchronize()
    assert second.is_done() and values(result) == {6}


def test_events_measure_time():
    source, result = filled(5), filled(0)
    start = driver.Event().record()
    slow_copy(result, source)
    end = driver.Event().record().synchronize()
    assert end.query() and end.time_since(start) == start.time_till(end) >= 0
    with pytest.raises(driver.LogicError, match="must have been recorded"):
        driver.Event().time_since(start)


def test_a_stream_block_sets_the_default_for_its_thread_alone():
    stream = driver.Stream(NON_BLOCKING)
    source, result = filled(5), filled(0)
    seen = []

    def read_on_the_default_stream():
        seen.extend(driver.from_device(result, 1, np.int32).tolist())

    with stream:
        slow_copy(result, source)
        thread = threading.Thread(target=read_on_the_default_stream)
        thread.start()
        thread.join()
        assert driver.from_device(result, 1, np.int32) == 5
    assert seen == [0]


class ByProtocol:
    def __init__(self, stream):
        self.__cuda_stream__ = stream.__cuda_stream__


@pytest.mark.parametrize("foreign", [ByProtocol, lambda stream: stream.handle])
def test_other_spellings_of_a_stream(foreign):
    stream = driver.Stream(NON_BLOCKING)
    source, result = filled(5), filled(0)
    slow_copy(result, source, stream)
    add_one(result, result, foreign(stream))
    assert values(result) == {6}


@pytest.mark.parametrize(("bad", "error"), [("0", TypeError), (True, TypeError), (7, ValueError)])
def test_what_is_no_stream_is_refused(bad, error):
    with pytest.raises(error, match="Stream"):
        fill(filled(0), 1, bad)


def test_a_stream_of_another_context_is_refused():
    memory = filled(0)
    context = driver.Device(0).make_context()
    stream = driver.Stream()
    context.pop()
    with pytest.raises(driver.LogicError, match="stream belongs to"):
        fill(memory, 1, stream)


def test_a_host_buffer_lives_until_its_async_copy_ends():
    stream = driver.Stream(NON_BLOCKING)
    source, result = filled(5), filled(0)
    host = driver.pagelocked_empty(N, np.int32)
    host[:] = 9
    alive = weakref.ref(host)
    slow_copy(result, source, stream)
    driver.memcpy_htod_async(result, host, stream)
    del host
    assert alive() is not None
    stream.synchronize()
    assert alive() is None and values(result) == {9}


def test_a_wait_ends_though_another_thread_keeps_the_stream_busy():
    stream, source, result = driver.Stream(), filled(5), filled(0)
    waited, gave_up = threading.Event(), threading.Event()

    def keep_busy():
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            event = driver.Event().record(stream)
            slow_copy(result, source, stream)
            event.synchronize()
            if waited.is_set():
                return
        gave_up.set()

    slow_copy(result, source, stream)
    thread = threading.Thread(target=keep_busy)
    thread.start()
    stream.synchronize()
    waited.set()
    thread.join()
    assert not gave_up.is_set() and values(result) == {5}


def test_a_host_buffer_is_let_go_once_an_event_says_that_its_copy_ended():
    host, memory = bytearray(4), driver.mem_alloc(4)
    driver.memcpy_htod_async(memory, host)
    event = driver.Event().record()
    while not event.query():
        pass
    host.clear()  # a BufferError while the copy holds it
    assert not host


@pytest.mark.parametrize(("flags", "error"), [(2**32, OverflowError), (-(2**32), ValueError)])
@pytest.mark.parametrize(
    "call",
    [
        driver.init,
        driver.Stream,
        driver.Event,
        driver.Context.attach,
        lambda flags: driver.Device(0).make_context(flags),
        lambda flags: driver.Context.enable_peer_access(driver.Context.get_current(), flags),
        lambda flags: driver.pagelocked_empty(1, "i4", mem_flags=flags),
        lambda flags: driver.managed_empty(1, "i4", mem_flags=flags),
        lambda flags: driver.register_host_memory(np.zeros(4), flags),
        lambda flags: driver.managed_empty(1, "i4").base.attach(flags),
    ],
)
def test_flags_beyond_32_bits_do_not_wrap_to_zero(call, flags, error):
    driver.Context.synchronize()
    with pytest.raises(error, match="flags"):
        call(flags)
