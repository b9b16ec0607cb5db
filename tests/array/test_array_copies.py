"""get, set, assignment and casts between any layouts, and between devices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from layouts import (
    NUMERIC,
    RECORD,
    assert_same,
    assert_same_layout,
    counting,
    host_arrays,
    seeded,
    shapes,
    twins,
)

import pycudac
from pycudac import driver, gpuarray, pool


def test_copies_that_pycuda_scrambles():
    h = counting((2, 3))
    f = gpuarray.to_gpu(np.zeros((2, 3), "i4", order="F"))
    f.set(h)
    assert f.get().tolist() == [[0, 1, 2], [3, 4, 5]]
    t = gpuarray.to_gpu(np.zeros((3, 2), "i4"))
    t[:] = gpuarray.to_gpu(h).T
    assert t.get().tolist() == [[0, 3], [1, 4], [2, 5]]


def check_round_trip(data, dtype):
    shape = data.draw(shapes())
    either_order = st.sampled_from([np.dtype(dtype), np.dtype(dtype).newbyteorder()])
    source = data.draw(host_arrays(shape, data.draw(either_order)))
    expected = source.astype(dtype)
    uploaded = gpuarray.to_gpu(source)
    assert_same(uploaded, expected)
    assert_same_layout(uploaded, expected)

    _, device = data.draw(twins(shape, dtype))
    device.set(source)
    assert_same(device, expected)
    destination = data.draw(host_arrays(shape, data.draw(either_order)))
    if data.draw(st.booleans()):
        assert device.get(destination) is destination
    else:
        device.get_async(ary=destination)
        driver.Context.synchronize()
    np.testing.assert_array_equal(destination.astype(dtype), expected)


@seeded(150)
@given(st.data(), st.sampled_from(["i4", "i4", RECORD]))
def test_set_and_get_between_any_layouts(data, dtype):
    check_round_trip(data, dtype)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [*NUMERIC, "S3", "V40"])
@seeded(40)
@given(st.data())
def test_set_and_get_of_every_dtype(dtype, data):
    check_round_trip(data, dtype)


def test_a_large_rearranging_copy_takes_no_buffer_of_its_size():
    host = np.arange(3 * 3000 * 3000, dtype="i4").reshape(3, 3000, 3000)
    context = driver.Device(0).make_context()
    try:
        device = gpuarray.empty((3, 3000, 3000), "i4").swapaxes(1, 2)
        for _ in range(2):  # while it compiles, a call holds on to one buffer more
            pool.trim()
            device.set(host)
            assert np.array_equal(device.get(np.empty_like(host)), host)
        assert pool.statistics().peak < 1.4 * host.nbytes
    finally:
        context.detach()


def test_a_get_too_wide_to_fetch_with_its_gaps():
    host = counting((300, 300))
    device = gpuarray.to_gpu(host)
    assert_same(device[::-7, 5], host[::-7, 5])
    gapped = np.zeros((300, 600), ">i4")[:, ::2]
    assert np.array_equal(device.get(gapped), host)


def test_the_other_array_needs_only_the_same_size_and_dtype():
    device = gpuarray.zeros((2, 3), "i4")
    device.set(counting((3, 2)).T.copy().T)
    assert device.get(np.empty(6, "i4")).tolist() == [0, 1, 2, 3, 4, 5]
    device.set([[5, 4, 3], [2, 1, 0]])
    device.set(device.ravel()[::-1])
    assert_same(device, counting((2, 3)))
    read_only = counting((2, 3))
    read_only.flags.writeable = False
    for call, argument, error, message in [
        (device.set, counting((5,)), ValueError, "same size"),
        (device.set, counting((2, 3), "f4"), ValueError, "same dtype"),
        (device.get, counting((2, 3), "f4"), TypeError, "same dtype"),
        (device.get, counting((7,)), ValueError, "same size"),
        (device.get, counting((2, 3)).T, ValueError, "strides"),
        (device.get, read_only, ValueError, "read-only"),
        (device.get, [0] * 6, TypeError, "NumPy array"),
    ]:
        with pytest.raises(error, match=message):
            call(argument)


def test_asynchronous_copies():
    stream = driver.Stream(driver.stream_flags.NON_BLOCKING)
    source = driver.pagelocked_empty((4, 5), "i4")
    source[...] = expected = counting((4, 5))
    device = gpuarray.to_gpu_async(source, stream=stream)
    other = gpuarray.empty((4, 5), "i4", order="F")
    other.set_async(source, stream)
    del source
    results = [device.get_async(stream), other.get_async(stream), device.T[::2].get_async(stream)]
    stream.synchronize()
    assert [r.tolist() for r in results] == [
        e.tolist() for e in (expected, expected, expected.T[::2])
    ]
    assert isinstance(device.get(pagelocked=True).base.get_device_pointer(), int)


@seeded(150)
@given(st.data())
def test_assignment_with_broadcasting(data):
    host, device = data.draw(twins())
    kept = host.shape[data.draw(st.integers(0, host.ndim)) :]
    value, device_value = data.draw(twins(tuple(data.draw(st.sampled_from([n, 1])) for n in kept)))
    host[...] = value
    device[...] = data.draw(st.sampled_from([value, device_value]))
    assert_same(device, host)
    assert np.array_equal(device.base.get().ravel(), host.base.ravel())


@seeded(200)
@given(st.data())
def test_assignment_between_overlapping_views(data):
    host = counting((6, 6))
    device = gpuarray.to_gpu(host)

    def window():
        key = []
        for _ in range(2):
            step = data.draw(st.sampled_from([1, 2]))
            start = data.draw(st.integers(0, 5 - 2 * step))
            key.append(slice(start, start + 2 * step + 1, step))
        turn = data.draw(st.sampled_from([lambda a: a, lambda a: a.T, lambda a: a[::-1]]))
        return turn(host[tuple(key)]), turn(device[tuple(key)])

    (host_target, target), (host_source, source) = window(), window()
    host_target[...] = host_source.copy()
    target[...] = source
    assert_same(device, host)


@pytest.mark.parametrize(
    ("value", "error"),
    [
        (2**40, OverflowError),
        (float("nan"), ValueError),
        (1j, TypeError),
        (None, TypeError),
        ("text", ValueError),
        ([1, 2], ValueError),
        (np.zeros((2, 2, 3)), ValueError),
    ],
)
def test_a_refused_assignment_changes_nothing(value, error):
    device = gpuarray.to_gpu(counting((2, 3)))
    with pytest.raises(error):
        device[...] = value
    assert_same(device, counting((2, 3)))


def test_astype():
    host = np.asfortranarray(counting((3, 4), "f4")) / 2
    device = gpuarray.to_gpu(host)
    assert_same(device.astype("i4"), host.astype("i4"))
    assert_same_layout(device.astype("i4"), host.astype("i4"))
    assert device.astype("f4", copy=False) is device
    assert device.astype("f4").ptr != device.ptr
    assert device.astype("f4", order="C", copy=False).flags.c_contiguous
    with pytest.raises(TypeError, match="safe"):
        device.astype("i4", casting="safe")
    with pytest.raises(TypeError, match="view"):
        device.astype(gpuarray.vec.float1)


def test_dropping_imaginary_parts_warns():
    host = counting((4,), "c8")
    with pytest.warns(np.exceptions.ComplexWarning):
        assert_same(gpuarray.to_gpu(host).astype("f4"), host.real)


def test_reverse():
    host = counting((2, 3))
    assert_same(gpuarray.to_gpu(host).reverse(), host[::-1, ::-1])


def test_freed_memory_is_refused_by_every_view():
    device = gpuarray.zeros(8, "i4")
    view = device[2:]
    device.gpudata.free()
    for use in (view.get, view.copy, view.__dlpack__, lambda: view.fill(1), lambda: view.ptr):
        with pytest.raises(driver.LogicError, match="freed"):
            use()


def test_memory_freed_during_a_call_lasts_until_the_call_ends():
    class Freeing:
        def __index__(self):
            device.gpudata.free()
            self.reused = gpuarray.zeros(40, "i4")
            return 0

    device = gpuarray.concatenate([gpuarray.full(1, i, "i4") for i in range(40)])
    assert int(device.max(Freeing())) == 39
    with pytest.raises(driver.LogicError, match="freed"):
        device.get()


@pytest.fixture
def second_device():
    if driver.Device.count() < 2:
        pytest.skip("needs two devices")


def test_arrays_stay_on_their_device(second_device):
    host = counting((2, 3))
    with pycudac.device(1):
        far = gpuarray.to_gpu(host)
    near = far.T[::2].to_device(0)
    assert (far.device, near.device) == (1, 0) and near.to_device(0) is near
    assert_same(near, host.T[::2])
    results = [far.copy(), gpuarray.ones_like(far), np.stack([far, host]), np.eye(2, like=far)]
    assert [result.device for result in results] == [1] * 4
    with pytest.raises(ValueError, match="to_device"):
        far[:, :2] = near
    with pytest.raises(ValueError, match="to_device"):
        gpuarray.concatenate([near, far], axis=None)


def test_arrays_move_between_contexts_of_one_device():
    shared = gpuarray.to_gpu(counting((4,)))
    context = driver.Device(0).make_context()
    try:
        with pytest.raises(ValueError, match="context"):
            gpuarray.empty(4, "i4")[...] = shared
        private = shared.to_device(context)
        assert_same(gpuarray.empty(4, "i4").fill(private), counting((4,)))
    finally:
        context.detach()
    with pytest.raises(driver.LogicError, match="detached"):
        private.get()
