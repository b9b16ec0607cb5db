import gc
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import simulator
from stream_kernels import SOURCE, fill, pooled, values

from pycudac import driver
from pycudac.compiler import SourceModule
from pycudac.driver import Context


def in_thread(function):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function).result()


def test_a_thread_gets_the_primary_context_on_first_need():
    def work():
        before = Context.get_current()
        driver.mem_alloc(4)
        return before, Context.get_current()

    assert in_thread(work) == (None, driver.Device(0).retain_primary_context())


def test_popping_nothing_says_so():
    with pytest.raises(driver.LogicError, match="no context"):
        in_thread(Context.pop)


def test_push_and_pop():
    outer = Context.get_current()
    context = driver.Device(0).make_context()
    assert Context.get_current() is context and context.handle
    Context.pop()
    assert Context.get_current() is outer
    context.push()
    context.detach()
    assert Context.get_current() is outer


def test_resources_work_after_their_context_is_popped_and_keep_it_alive():
    context = weakref.ref(driver.Device(0).make_context())
    memory = driver.to_device(np.arange(4))
    Context.pop()
    assert in_thread(lambda m=memory: driver.from_device(m, 4, int).tolist()) == [0, 1, 2, 3]
    assert context() is not None
    del memory
    assert context() is None


def test_after_detach_resources_raise_and_host_arrays_stay_readable():
    context = driver.Device(0).make_context()
    memory, stream, event = driver.mem_alloc(16), driver.Stream(), driver.Event()
    kernel = SourceModule(SOURCE).get_function("fill")
    host = driver.pagelocked_zeros(4, np.int32)
    context.detach()
    context.detach()
    for use in (
        lambda: driver.memcpy_htod(memory, b"x"),
        lambda: int(memory),
        lambda: kernel(0, 0, 0, block=1),
        stream.synchronize,
        event.record,
        context.push,
    ):
        with pytest.raises(driver.LogicError, match="detached"):
            use()
    memory.free()
    assert host.tolist() == [0] * 4


def test_a_context_detached_from_under_another_is_skipped():
    outer = Context.get_current()
    lower = driver.Device(0).make_context()
    upper = driver.Device(0).make_context()
    lower.detach()
    assert Context.get_current() is upper
    upper.detach()
    assert Context.get_current() is outer


def test_detaching_the_primary_context_only_pops_it():
    memory = pooled()
    primary = driver.Device(0).retain_primary_context()
    primary.push()
    primary.detach()
    fill(memory, 3)
    assert values(memory) == {3}


def test_limits_and_cache_configuration():
    context = driver.Device(0).make_context()
    Context.set_limit(driver.limit.PRINTF_FIFO_SIZE, 2**22)
    assert Context.get_limit(driver.limit.PRINTF_FIFO_SIZE) == 2**22
    Context.set_cache_config(driver.func_cache.PREFER_L1)
    assert Context.get_cache_config() is driver.func_cache.PREFER_L1
    assert context.get_api_version() >= 3020
    context.detach()


@pytest.mark.simulator
@pytest.mark.parametrize("end", [Context.detach, lambda context: Context.pop()])
def test_dropping_in_any_order_leaks_nothing(end):
    Context.synchronize()
    gc.collect()
    before = simulator.live_objects()
    for order in itertools.permutations(range(5)):
        context = driver.Device(0).make_context()
        stream, host, memory = driver.Stream(), driver.pagelocked_zeros(4, "i4"), pooled()
        driver.memcpy_htod_async(memory, host, stream)
        objects = [context, stream, host, memory, driver.Event().record(stream)]
        end(context)
        del context, stream, host, memory
        for index in order:
            objects[index] = None
    for _ in range(2):  # the first look at the last copy finds it still running
        Context.synchronize()
    assert simulator.live_objects() == before


def test_detaching_an_attachment_leaves_the_context_alive():
    context = driver.Device(0).make_context()
    memory = driver.to_device(b"kept")
    driver.Context.attach().detach()
    assert driver.Context.get_current() is context
    assert driver.from_device(memory, 4, "u1").tobytes() == b"kept"
    context.detach()
    assert "detached" in repr(context)


def test_a_context_detached_during_a_call_leaves_the_stack_as_it_was():
    class Detaching:
        def __index__(self):
            inner.detach()
            return 0

    outer, inner = driver.Device(0).make_context(), driver.Device(0).make_context()
    memory = driver.mem_alloc(4)
    inner.pop()
    with pytest.raises(driver.LogicError, match="detached"):
        driver.memcpy_dtod(memory, Detaching(), 0)
    assert driver.Context.get_current() is outer
    outer.detach()
