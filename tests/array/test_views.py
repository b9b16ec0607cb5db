"""Slicing, reshaping and the other views, against NumPy."""

import gc
import itertools

import numpy as np
import pytest
from frames import python_frames
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices
from layouts import RECORD, assert_same, assert_same_layout, counting, seeded, twins

from pycudac import gpuarray


def pair(shape=(2, 3), dtype="i4"):
    host = counting(shape, dtype)
    return host, gpuarray.to_gpu(host)


def test_slices_that_pycuda_gets_wrong():
    _, g = pair()
    assert g[::-1, ::-2].get().tolist() == [[5, 3], [2, 0]]
    assert g.T.ravel().get().tolist() == [0, 3, 1, 4, 2, 5]
    _, v = pair((10,))
    assert v[7:2].shape == (0,)
    assert v[::2].copy().strides == (4,)


@seeded(300)
@given(twins(), st.data())
def test_basic_indexing(arrays, data):
    host, device = arrays
    key = data.draw(basic_indices(host.shape, allow_newaxis=True))
    expected = np.asarray(host[key])
    assert_same(device[key], expected)
    assert_same_layout(device[key], expected)


@pytest.mark.parametrize(
    "key",
    [
        np.int8(-1),
        slice(np.int64(1), 2**70),
        slice(-(2**70), None),
        slice(None, None, 2**62),
        slice(None, None, -(2**70)),
        (),
    ],
    ids=repr,
)
def test_unusual_integers(key):
    host, device = pair()
    assert_same(device[key], host[key])


@pytest.mark.parametrize(
    ("key", "error"),
    [
        (2, IndexError),
        ((0, -4), IndexError),
        (2**70, IndexError),
        ((0, 0, 0), IndexError),
        ((..., ...), IndexError),
        ((None,) * 31, IndexError),
        ((None,) * 1000, IndexError),
        (1.0, IndexError),
        ("x", IndexError),
        (slice(None, None, 0), ValueError),
        (slice(0.5), TypeError),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_bad_keys(key, error):
    with pytest.raises(error):
        pair()[1][key]


def test_elements_cannot_be_deleted():
    with pytest.raises(ValueError, match="cannot delete"):
        del pair()[1][0]


def test_a_view_writes_through_and_keeps_its_memory():
    host, device = pair((3, 4))
    view = device[1:][:, 1:3]
    assert view.base is device and device.base is None
    assert view.ptr == int(view.gpudata) == device.ptr + 20
    view[...] = -1
    host[1:, 1:3] = -1
    assert_same(device, host)
    del device
    gc.collect()
    gpuarray.to_gpu(counting((3, 4)))
    assert_same(view, host[1:, 1:3])


def factorings(size):
    @st.composite
    def draw_shape(draw):
        left, shape = size, []
        for _ in range(draw(st.integers(0, 4))):
            shape.append(draw(st.sampled_from([n for n in range(1, left + 2) if left % n == 0])))
            left //= shape[-1]
        return draw(st.permutations([*shape, left]))

    return draw_shape()


@seeded(300)
@given(twins(), st.data(), st.sampled_from("CFA"))
def test_reshape_is_a_view_whenever_numpys_is(arrays, data, order):
    host, device = arrays
    shape = data.draw(factorings(host.size))
    expected, result = host.reshape(shape, order=order), device.reshape(shape, order=order)
    assert_same(result, expected)
    assert_same_layout(result, expected)
    if host.size:
        assert result.flags.owndata != np.shares_memory(expected, host)


def test_reshape_arguments():
    _, device = pair((4, 6))
    assert device.reshape(2, -1, 3).shape == device.reshape([2, 4, 3]).shape == (2, 4, 3)
    assert device.reshape(np.array([8, 3])).shape == (8, 3)
    assert device.reshape(24, copy=True).flags.owndata
    for shape in [(5, 5), (-1, -1), (-1, 5), (0, -1), (2**62, 2**62, 24), (1,) * 32 + (24,)]:
        with pytest.raises(ValueError):
            device.reshape(shape)
    with pytest.raises(ValueError, match="copy"):
        device.T.reshape(24, copy=False)
    with pytest.raises(ValueError, match="too big"):
        device[:0].reshape(0, 2**62, 2**62)


@seeded(100)
@given(twins(), st.sampled_from("CFAK"))
def test_ravel_flatten_and_copy(arrays, order):
    host, device = arrays
    assert_same(device.ravel(order), host.ravel(order))
    assert device.ravel(order).flags.c_contiguous
    assert_same(device.flatten(order), host.flatten(order))
    assert device.flatten(order).flags.owndata
    assert_same(device.copy(order), host)
    assert_same_layout(device.copy(order), host.copy(order))


VIEWS = {
    "T": lambda a: a.T,
    "transpose": lambda a: a.transpose(1, -1, 0, 2),
    "transpose by keyword": lambda a: np.transpose(a, axes=[3, 0, 1, 2]),
    "swapaxes": lambda a: a.swapaxes(0, -1),
    "squeeze": lambda a: a.squeeze(),
    "squeeze one": lambda a: np.squeeze(a[:1], axis=1),
    "moveaxis": lambda a: np.moveaxis(a, (0, 1), (-1, 0)),
    "expand_dims": lambda a: np.expand_dims(a, (0, -1)),
    "flip": lambda a: np.flip(a, (0, 3)),
    "diagonal": lambda a: np.diagonal(a, 1, 2, 3),
    "diagonal outside": lambda a: np.diagonal(a, -7, 0, 3),
    "broadcast_to": lambda a: np.broadcast_to(a, (2, 2, 5, 3, 4)),
    "narrower dtype": lambda a: a.view("i2"),
    "wider dtype": lambda a: a[:, :, ::2].view("f8"),
    "real": lambda a: a.view("c8").real,
    "imag": lambda a: a.view("c8").imag,
    "six axes": lambda a: a[None, ..., None],
}


@pytest.mark.parametrize("name", VIEWS)
def test_views(name):
    host, device = pair((2, 1, 3, 4))
    view = VIEWS[name](device)
    assert view.base is device
    assert_same(view, VIEWS[name](host))
    assert_same_layout(view, VIEWS[name](host))


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda a: a.transpose(0, 0), ValueError),
        (lambda a: a.transpose(0), ValueError),
        (lambda a: a.transpose(0, 2), np.exceptions.AxisError),
        (lambda a: a.squeeze(0), ValueError),
        (lambda a: a.swapaxes(0, 2), np.exceptions.AxisError),
        (lambda a: a.view("i8"), ValueError),
        (lambda a: a[0, ::2].view("i1"), ValueError),
        (lambda a: a[0, 1:].view("i8"), ValueError),  # misaligned
        (lambda a: a.view(">i4"), ValueError),
        (lambda a: a.view(object), TypeError),
        (lambda a: gpuarray.broadcast_to(a, (3,)), ValueError),
        (lambda a: gpuarray.broadcast_to(a, (4, 3)), ValueError),
        (lambda a: gpuarray.broadcast_to(a, (2**62, 2, 3)), ValueError),
    ],
)
def test_impossible_views(make, error):
    with pytest.raises(error):
        make(pair()[1])


def test_a_broadcast_view_is_read_only():
    view = gpuarray.broadcast_to(pair()[1], (2, 2, 3))[0]
    assert not view.flags.writeable and not view.flags["W"]
    for write in (view.fill, view.set, lambda value: view.__setitem__(0, value)):
        with pytest.raises(ValueError, match="read-only"):
            write(0)
    assert view.copy().flags.writeable


def test_real_and_imaginary_parts_can_be_assigned():
    host, device = pair((5,), "c8")
    for array in (host, device):
        array.real = 7
        array.imag[::2] = -1
    assert_same(device, host)
    real = pair()[1]
    assert real.real is real
    assert_same(real.imag, np.zeros((2, 3), "i4"))
    with pytest.raises(TypeError, match="imaginary"):
        real.imag = 1


def test_fields():
    host, device = pair((4,), RECORD)
    assert_same(device["position"], host["position"])
    for array in (host, device):
        array["id"] = [4, 3, 2, 1]
    assert_same(device[::-2], host[::-2])
    with pytest.raises(ValueError, match="no field"):
        device["speed"]


def test_more_elements_than_32_bits_count():
    view = gpuarray.broadcast_to(pair((4,))[1], (2**33, 4))
    assert view.size == 2**35 and len(view) == 2**33
    assert view[2**32 + 5 :: 2**31].get().tolist() == [[0, 1, 2, 3]] * 2


@pytest.mark.gpu(reason="takes more than 4 GiB")
def test_an_array_of_more_than_4_gib():
    big = gpuarray.zeros(2**32 + 8, "u1")
    big[2**32 + 1 :: 2] = 3
    assert big[-8:].get().tolist() == [0, 3] * 4
    assert big[:: -(2**32)].copy().get().tolist() == [3, 0]


def test_views_and_copies_run_no_python_code():
    host, device = pair()

    def work():
        return device[1:, 0], device.T, device.reshape(6), device.copy(), device.get()

    def more_work():
        return work(), gpuarray.to_gpu(host), gpuarray.empty(4, "f4"), device.set(host)

    work()
    assert python_frames(more_work) == ["more_work", "work"]


@pytest.mark.parametrize("shape", [(3,), (2, 1), (2, 1, 3), (1, 3, 2)])
def test_memory_order_of_broadcast_axes(shape):
    host = counting(shape)
    wide = (2, *(4 if extent == 1 else extent for extent in shape))
    x, a = np.broadcast_to(host, wide), gpuarray.broadcast_to(gpuarray.to_gpu(host), wide)
    for axes in itertools.permutations(range(len(wide))):
        assert_same(a.transpose(axes).ravel("K"), x.transpose(axes).ravel("K"))
