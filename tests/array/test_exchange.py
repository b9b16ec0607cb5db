"""DLPack and the CUDA Array Interface, between GPUArrays dressed up as another library's."""

import ctypes
import gc
import threading
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from layouts import NUMERIC, RECORD, assert_same, assert_same_layout, counting, seeded, twins
from stream_kernels import NON_BLOCKING, N, add_one, kernel, slow_copy

import pycudac
from pycudac import driver, gpuarray, pool


class Producer:
    def __init__(self, array):
        self.array, self.requests = array, []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **request):
        self.requests.append(request)
        return self.array.__dlpack__(**request)


class LegacyProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


class Described:
    def __init__(self, array, **changes):
        self.array = array
        self.__cuda_array_interface__ = {**array.__cuda_array_interface__, **changes}


WRAPPERS = [Producer, LegacyProducer, Described]


@seeded(150)
@given(st.data(), st.sampled_from(NUMERIC), st.sampled_from(WRAPPERS))
def test_any_layout_is_shared(data, dtype, wrap):
    host, device = data.draw(twins(dtype=dtype))
    shared = gpuarray.asarray(wrap(device))
    assert_same(shared, host)
    assert_same_layout(shared, host)
    assert shared.ptr == device.ptr or not host.size


def test_the_interface_is_version_3():
    device = gpuarray.zeros((2, 3), "f4").T
    assert device.__cuda_array_interface__ == {
        "shape": (3, 2),
        "strides": (4, 12),
        "typestr": "<f4",
        "data": (device.ptr, False),
        "stream": 1,
        "version": 3,
    }
    assert device[:0].__cuda_array_interface__["data"] == (0, False)
    assert gpuarray.asarray(Described(device.T, strides=None)).strides == (12, 4)


@pytest.mark.parametrize("dtype", [RECORD, np.dtype([("a", "i1"), ("b", "f8")], align=True), "V6"])
def test_structures_travel_by_the_interface_alone(dtype):
    class Both(Producer):
        @property
        def __cuda_array_interface__(self):
            return self.array.__cuda_array_interface__

    device = gpuarray.to_gpu(counting((3,), dtype))
    assert_same(gpuarray.asarray(Both(device)), counting((3,), dtype))
    with pytest.raises(BufferError, match="no type"):
        gpuarray.asarray(Producer(device))


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"stream": 0}, ValueError),
        ({"stream": 77}, ValueError),
        ({"mask": object()}, NotImplementedError),
        ({"typestr": ">i4"}, ValueError),
        ({"typestr": "|O8"}, TypeError),
        ({"shape": (-1,)}, ValueError),
        ({"strides": (4, 4)}, ValueError),
        ({"strides": (2,)}, ValueError),
        ({"data": 5}, TypeError),
        ({"data": (0, False)}, ValueError),
        ({"data": (np.zeros(4).ctypes.data, False)}, ValueError),
    ],
)
def test_a_bad_interface_is_refused(changes, error):
    with pytest.raises(error):
        gpuarray.asarray(Described(gpuarray.zeros(4, "i4"), **changes))


def test_read_only_memory_stays_so():
    view = gpuarray.broadcast_to(gpuarray.zeros(3, "i4"), (2, 3))
    for wrap in (Producer, Described):
        assert not gpuarray.asarray(wrap(view)).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        view.__dlpack__()


def test_capsules():
    device = gpuarray.to_gpu(counting((4,)))
    assert device.__dlpack_device__() == (2, 0)
    for version, name in [(None, '"dltensor"'), ((0, 8), '"dltensor"'), ((2, 0), "_versioned")]:
        capsule = device.__dlpack__(max_version=version)
        assert name in repr(capsule)
        assert gpuarray.from_dlpack(capsule).ptr == device.ptr
        with pytest.raises(ValueError, match="not been used"):
            gpuarray.from_dlpack(capsule)
    copied = gpuarray.from_dlpack(device.__dlpack__(copy=True, stream=-1))
    assert copied.ptr != device.ptr and copied.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("request_", "error"),
    [
        ({"stream": 0}, ValueError),
        ({"stream": -2}, ValueError),
        ({"stream": "s"}, TypeError),
        ({"max_version": 1}, TypeError),
        ({"dl_device": (1, 0), "copy": False}, BufferError),
        ({"dl_device": (10, 0)}, BufferError),
    ],
)
def test_a_bad_request_is_refused(request_, error):
    with pytest.raises(error):
        gpuarray.zeros(4).__dlpack__(**request_)


def test_host_arrays_are_copied():
    host = counting((2, 3))
    assert_same(gpuarray.from_dlpack(host), host)
    assert_same(gpuarray.from_dlpack(Producer(host)), host)
    assert_same(gpuarray.asarray([1, 2], "f4"), np.array([1, 2], "f4"))
    with pytest.raises(ValueError, match="copy"):
        gpuarray.asarray(host, copy=False)
    with pytest.raises(TypeError, match="__dlpack__"):
        gpuarray.from_dlpack([1])
    if np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        assert np.from_dlpack(gpuarray.to_gpu(host), device="cpu").tolist() == host.tolist()


def test_the_consumer_names_its_stream():
    producer, stream = Producer(gpuarray.zeros(4)), driver.Stream()
    gpuarray.from_dlpack(producer)
    gpuarray.from_dlpack(producer, stream=stream)
    with stream:
        gpuarray.asarray(producer)
    assert [request["stream"] for request in producer.requests] == [1, stream.handle, stream.handle]


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_the_owner_lives_as_long_as_its_memory_is_in_use(wrap):
    device = gpuarray.to_gpu(counting((4,)))
    owner = weakref.ref(device)
    view = gpuarray.asarray(wrap(device))[1:]
    del device
    gc.collect()
    assert owner() is not None and view.tolist() == [1, 2, 3]
    del view
    driver.Context.synchronize()
    assert owner() is None


def test_an_exported_block_outlives_free():
    device = gpuarray.to_gpu(counting((4,)))
    in_use, capsule = pool.statistics().in_use, device.__dlpack__()
    device.gpudata.free()
    assert pool.statistics().in_use == in_use
    del capsule
    assert pool.statistics().in_use < in_use


def test_the_deleter_runs_on_any_thread_without_the_gil():
    device = gpuarray.zeros(4)
    capsule, owner = device.__dlpack__(max_version=(1, 0)), weakref.ref(device)
    del device
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    used = b"used_dltensor_versioned"
    prototype(("PyCapsule_SetName", ctypes.pythonapi))(capsule, used)
    deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p).from_address(tensor + 16)
    thread = threading.Thread(target=deleter, args=(tensor,))
    thread.start()
    thread.join()
    assert owner() is None


@pytest.mark.parametrize("wrap", WRAPPERS)
@pytest.mark.parametrize("own_stream", [False, True])
def test_a_consumer_waits_for_a_slow_producer(wrap, own_stream):
    source, produced, result = (gpuarray.full(N, value, "i4") for value in (7, 0, 0))
    producing = driver.Stream(NON_BLOCKING)
    consuming = driver.Stream(NON_BLOCKING) if own_stream else None
    kernel("add_one")
    driver.Context.synchronize()
    slow_copy(produced, source, producing)
    add_one(result, wrap(produced), consuming)
    assert set(result.get(stream=consuming).tolist()) == {8}


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_raw_stream_brings_its_device(wrap):
    if driver.Device.count() < 2:
        pytest.skip("needs two devices")
    with pycudac.device(1):
        source, produced = gpuarray.full(N, 7, "i4"), gpuarray.zeros(N, "i4")
        producing, consuming = driver.Stream(NON_BLOCKING), driver.Stream(NON_BLOCKING)
        driver.Context.synchronize()
        slow_copy(produced, source, producing)
    doubled = gpuarray.multiply(wrap(produced), 2, stream=consuming.handle)
    assert set(doubled.get(stream=consuming).tolist()) == {14}
    assert gpuarray.asarray(wrap(produced), stream=consuming.handle).device == 1
    assert gpuarray.to_gpu_async(np.ones(4), stream=consuming.handle).device == 1


def test_the_stream_that_an_interface_names_is_awaited():
    source, produced = gpuarray.full(N, 7, "i4"), gpuarray.zeros(N, "i4")
    producing = driver.Stream(NON_BLOCKING)
    described = Described(produced, stream=producing.handle)
    driver.Context.synchronize()
    slow_copy(produced.ptr, source, producing)
    assert set(gpuarray.asarray(described).tolist()) == {7}


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_foreign_array_gets_the_dtype_check_of_a_launch(wrap):
    with pytest.warns(driver.DtypeMismatchWarning, match="float32"):
        add_one(gpuarray.empty(N, "i4"), wrap(gpuarray.zeros(N, "f4")))
