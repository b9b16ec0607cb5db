"""A thread that ends inside a context, a stream block or a capture leaves nothing behind."""

import threading
import time
import weakref

import pytest
from stream_kernels import add_one, filled, values

import pycudac
from pycudac import driver
from pycudac.driver import Context


def in_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results.pop()


def dies(reference, step=Context.synchronize):
    # join() returns a moment before the system's thread ends.
    deadline = time.monotonic() + 60
    while reference() is not None and time.monotonic() < deadline:
        time.sleep(0.001)
        step()
    return reference() is None


def make_and_detach():
    driver.Device(0).make_context().detach()


@pytest.mark.parametrize("step", [Context.synchronize, make_and_detach])
def test_a_context_that_was_never_popped_is_destroyed(step):
    def work():
        context = driver.Device(0).make_context()
        context.push()
        return weakref.ref(context)

    assert dies(in_thread(work), step)


def test_results_outlive_the_thread_and_its_context_goes_with_them():
    def work():
        return weakref.ref(driver.Device(0).make_context()), driver.to_device(b"kept")

    context, memory = in_thread(work)
    assert dies(in_thread(lambda: weakref.ref(driver.Stream().__enter__())))
    assert driver.from_device(memory, 4, "u1").tobytes() == b"kept"
    del memory
    assert dies(context)


def test_an_open_capture_is_ended_and_spares_this_threads():
    memory = filled(0)

    def work():
        graph = pycudac.capture().__enter__()
        add_one(memory, memory)
        return weakref.ref(graph)

    with pycudac.capture() as graph:
        assert dies(in_thread(work), make_and_detach)
        add_one(memory, memory)
    assert values(memory) == {0}
    graph.launch()
    assert values(memory) == {1}


def test_a_live_threads_context_is_kept():
    made, checked = threading.Event(), threading.Event()
    references = []

    def work():
        references.append(weakref.ref(driver.Device(0).make_context()))
        made.set()
        checked.wait()

    thread = threading.Thread(target=work)
    thread.start()
    made.wait()
    make_and_detach()
    alive = references[0]() is not None
    checked.set()
    thread.join()
    assert alive and dies(references[0])
