import gc
import threading
import weakref

import numpy as np
import pytest
import simulator
from stream_kernels import N, add_one, fill, filled, pooled, slow_copy, values

import pycudac
from kernels import SEVEN, kernel
from pycudac import driver, gpuarray, pool


def test_nothing_runs_until_launch():
    memory = filled(0)
    with pycudac.capture() as graph:
        add_one(memory, memory)
        add_one(memory, memory, driver.Stream())
    assert values(memory) == {0}
    graph.launch()
    graph.launch(stream=driver.Stream())
    assert values(memory) == {4}


def test_async_copies_read_the_host_at_each_launch():
    host, memory = driver.pagelocked_zeros(N, np.int32), filled(0)
    with pycudac.capture() as graph:
        driver.memcpy_htod_async(memory, host)
        add_one(memory, memory)
        driver.memcpy_dtoh_async(host, memory)
    for start in (10, 20):
        host[:] = start
        graph.launch()
        pycudac.synchronize()
        assert set(host.tolist()) == {start + 1}


def test_array_operations():
    a = gpuarray.to_gpu(np.arange(4, dtype=np.float32))
    with pycudac.capture() as graph:
        a += a * 2 + 1
        total = a.sum()
    graph.launch()
    graph.launch()
    assert a.get().tolist() == [4, 13, 22, 31] and total.get() == 70


def test_memory_lives_as_long_as_the_graph():
    result, source = filled(0), filled(5)
    in_use = pool.statistics().in_use
    with pycudac.capture() as graph:
        add_one(result, source)
    alive = weakref.ref(source)
    source.free()
    del source
    others = [filled(0) for _ in range(4)]
    graph.launch()
    assert values(result) == {6} and alive() is not None
    del graph, others
    assert alive() is None and pool.statistics().in_use < in_use


def test_a_graph_may_be_dropped_while_it_runs():
    result, stream = filled(0), driver.Stream(driver.stream_flags.NON_BLOCKING)
    source = filled(5)
    with pycudac.capture() as graph:
        slow_copy(result, source)
    graph.launch(stream)
    del graph, source
    others = [pooled() for _ in range(4)]
    for other in others:
        fill(other, 9)
    assert values(result) == {5}


def test_temporaries_are_reused_within_a_capture():
    memory = filled(0)
    in_use = pool.statistics().in_use
    with pycudac.capture() as graph:
        for _ in range(100):
            temporary = pooled()
            add_one(temporary, memory)
            add_one(memory, temporary)
    assert pool.statistics().in_use - in_use == 2 * 4 * N
    graph.launch()
    assert values(memory) == {200}


@pytest.mark.parametrize(
    "call",
    [
        lambda memory: driver.memcpy_dtoh(bytearray(4), memory),
        lambda memory: driver.memcpy_htod(memory, bytes(4)),
        lambda memory: driver.memcpy_htod_async(memory, bytes(4)),
        lambda memory: driver.Context.synchronize(),
        lambda memory: driver.Stream().synchronize(),
        lambda memory: driver.Event().record(),
        lambda memory: pool.trim(),
        lambda memory: pycudac.capture().__enter__(),
    ],
)
def test_what_cannot_be_captured_raises_and_spoils_nothing(call):
    memory = filled(0)
    with pycudac.capture() as graph:
        add_one(memory, memory)
        with pytest.raises(driver.LogicError, match="cannot be captured"):
            call(memory)
        add_one(memory, memory)
    graph.launch()
    assert values(memory) == {2}


def test_an_exception_ends_the_capture():
    memory = filled(0)
    with pytest.raises(KeyError), pycudac.capture() as graph:
        add_one(memory, memory)
        raise KeyError
    with pytest.raises(driver.LogicError, match="nothing to launch"):
        graph.launch()
    add_one(memory, memory)
    assert values(memory) == {1}


def test_allocating_freeing_and_other_threads_do_not_disturb_it():
    memory, theirs, doomed = filled(0), filled(0), driver.mem_alloc(16)
    seen = []
    thread = threading.Thread(target=lambda: seen.append((fill(theirs, 7), values(theirs))[1]))
    with pycudac.capture() as graph:
        add_one(memory, memory)
        doomed.free()
        driver.pagelocked_empty(4, "u1")
        thread.start()
        thread.join()
        add_one(memory, memory)
    graph.launch()
    assert values(memory) == {2} and seen == [{7}]


@pytest.mark.parametrize("use", [add_one, driver.memcpy_htod_async], ids=["kernel", "copy"])
@pytest.mark.parametrize("unregistered", [False, True])
def test_host_memory_stays_registered_as_long_as_the_graph(use, unregistered):
    result, pageable = filled(0), driver.aligned_zeros(N, np.int32)
    host = driver.register_host_memory(pageable)
    with pycudac.capture() as graph:
        use(result, host)
    if unregistered:
        host.base.unregister()
    del host
    with pytest.raises(driver.Error, match="cuMemHostRegister"):
        driver.register_host_memory(pageable)
    pageable[:] = 5
    graph.launch()
    assert values(result) == {6 if use is add_one else 5}
    del graph
    driver.Context.synchronize()
    driver.register_host_memory(pageable)


@pytest.mark.simulator
def test_what_is_dropped_in_a_capture_goes_at_the_next_wait():
    def counts():
        live = simulator.live_objects()
        return live["array"], live["module"]

    memory = filled(0)
    add_one(memory, memory)
    gc.collect()
    driver.Context.synchronize()
    arrays, modules = counts()
    doomed = [driver.np_to_array(np.zeros((4, 4), "f4"), "C"), kernel(SEVEN)]
    with pycudac.capture() as graph:
        doomed.clear()
        add_one(memory, memory)
    assert counts() == (arrays + 1, modules + 1)
    graph.launch()
    driver.Context.synchronize()
    assert counts() == (arrays, modules) and values(memory) == {2}
