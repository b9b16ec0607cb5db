"""Integer arrays and masks as indices, take, put and nonzero, against NumPy."""

import numpy as np
import pytest
import simulator
from hypothesis import given
from hypothesis import strategies as st
from twins import DTYPES, assert_same, examples, twin, twins, values

import pycudac
import pycudac.driver as drv
import pycudac.gpuarray as ga

S = np.s_


def on_device(key):
    if isinstance(key, tuple):
        return tuple(on_device(entry) for entry in key)
    return ga.to_gpu(key) if isinstance(key, np.ndarray) else key


def check(host, device, key):
    """Reads and then writes through the key, whose arrays go to the device first."""
    try:
        expected = host[key]
    except IndexError:
        with pytest.raises(IndexError):
            device[on_device(key)]
        with pytest.raises(IndexError):
            device[on_device(key)] = 1
    else:
        assert_same(device[on_device(key)], expected)
        host[key] = replacement = values(expected.shape, host.dtype, seed=7)
        device[on_device(key)] = ga.to_gpu(replacement)
    assert_same(device, host)


@st.composite
def keys(draw, shape):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    index_shapes = st.sampled_from([(3,), (3,), (1,), (2, 1), (2, 3)])
    key = []
    axis = 0
    while axis < len(shape) and (not key or draw(st.integers(0, 4))):
        kind = draw(st.sampled_from(["array", "array", "mask", "slice", "integer", "other"]))
        length = shape[axis]
        if kind == "array":
            key.append(rng.integers(-length, max(length, 1), draw(index_shapes)))
        elif kind == "mask":
            key.append(rng.random(shape[axis : axis + draw(st.integers(1, 2))]) < 0.6)
            axis += key[-1].ndim - 1
        elif kind == "slice":
            key.append(draw(st.slices(length)))
        elif kind == "integer":
            key.append(draw(st.integers(-length, max(length - 1, 0))))
        else:
            key.append(draw(st.sampled_from([None, ..., True])))
            axis -= 1
        axis += 1
    return tuple(key) if any(isinstance(entry, np.ndarray) for entry in key) else (*key, True)


def check_drawn(data):
    host, device = data.draw(twins(DTYPES, max_dims=4, lengths=(3, 5, 2, 1, 8, 0)))
    check(host, device, data.draw(keys(host.shape)))


@examples(10)
@given(st.data())
def test_any_dtype_layout_and_key(data):
    check_drawn(data)


@pytest.mark.sweep
@examples(150)
@given(st.data())
def test_sweep_of_keys(data):
    check_drawn(data)


I, J = np.array([3, 0, -1]), np.array([[1], [2]])  # noqa: E741
KEYS = [
    S[I], S[:, I], S[..., I], S[I, I], S[I, :, I], S[J, I], S[1, :, I], S[:, 1, I],
    S[I, None, I], S[::-1, I, 1:4], S[np.array([True, False, True, True])],
    S[:, np.array([True, False, True, False, True]), I], S[[0, 4]], S[I, [0, 1]], S[I, I, I, I],
    S[np.array([True, False])], S[..., I, ...], S[9, I], S[[]], S[False], S[I, :0],
]  # fmt: skip


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_keys(key):
    check(*twin(values((4, 5, 6), "f4")), key)


def test_host_indices_and_values():
    host, device = twin(np.arange(12, dtype="f4"))
    for key in ([1, 5], np.array([2, 2, -3]), host > 6, range(3), np.array([7, 1], ">i8")):
        assert_same(device[key], host[key])
    for array in (host, device):
        array[[0, 1]] = [7, 8]
        array[[2, 3]] = 0.5
        array[array > 9] = -1
    assert_same(device, host)


@pytest.mark.parametrize("key", [1.5, "x", [0.5], np.zeros(2), [None], {}, 2**70, [2**70]])
def test_what_is_no_index(key):
    with pytest.raises(IndexError):
        ga.zeros(4, "f4")[key]


def test_index_out_of_range_changes_nothing():
    host, device = twin(np.arange(12, dtype="f4"))
    out = ga.zeros(3000, "f4")
    for bad in (12, -13, 2**62):
        indices = np.r_[np.zeros(2999, "i8"), bad]
        message = f"index {bad} is out of bounds for axis 0 with size 12"
        with pytest.raises(IndexError, match=message):
            device[indices]
        with pytest.raises(IndexError, match=message):
            device[indices] = 5
        with pytest.raises(IndexError, match=message):
            device[::-1].take(indices, out=out)
        with pytest.raises(IndexError, match=message):
            device.put(indices, [1, 2])
    assert_same(device, host)
    assert not out.get().any()
    with pytest.raises(IndexError, match="size 0"):
        device[:0].take([0], mode="wrap")


def test_bad_values_change_nothing():
    host, device = twin(np.arange(6, dtype="u1"))
    with pytest.raises(ValueError):
        device[[0, 1]] = [1, 2, 3]
    with pytest.raises(ValueError):
        device[host > 3] = [1, 2, 3]
    with pytest.raises(ValueError, match="read-only"):
        ga.broadcast_to(device, (2, 6))[[0]] = 1
    assert_same(device, host)


@pytest.mark.parametrize("places", [50, 100_000])
def test_last_write_to_a_place_stays(places):
    indices = np.random.default_rng(1).integers(-25, 25, 3000) * (places // 50)
    check(*twin(np.zeros(places, "f4")), indices)
    host, device = twin(np.zeros(places, "f4"))
    for array in (host, device):
        array.put(indices * 3, np.arange(3000), mode="wrap")
    assert_same(device, host)


@pytest.mark.simulator
def test_order_of_threads_does_not_matter():
    with simulator.reversed_threads():
        test_last_write_to_a_place_stays(50)
        test_masks_of_many_lengths(10_001)


def test_overlap_of_target_with_values_or_indices():
    host, device = twin(np.random.default_rng(2).permutation(3000))
    for array in (host, device):
        array[np.arange(3000)[::-1]] = array
        array[array.copy() > 5] = array[:2994].copy() if array is host else array[:2994]
        array[array.copy() if array is host else array] = -1
    assert_same(device, host)


@pytest.mark.parametrize("size", [0, 1, 15, 16, 4096, 4097, 10_001])
def test_masks_of_many_lengths(size):
    host, device = twin(values(size, "f4"))
    for limit in (-9, 0.9, 9):
        check(host, device, host > limit)
    mask, device_mask = twin(values(size + 1, "?"), lambda a: a[1:])
    assert_same(device[device_mask], host[mask])


def test_mask_so_long_that_a_block_takes_several_tiles():
    mask, device = twin(np.random.default_rng(3).random(2048 * 4096 + 9000) < 0.001)
    assert_same(device.nonzero()[0], mask.nonzero()[0])


def test_mask_over_leading_axes():
    host, device = twin(values((30, 20, 3), "u1"))
    mask = host[..., 0] > 100
    check(host, device, mask)
    for array in (host, device):
        array[mask] = (255, 0, 7)
    assert_same(device, host)
    check(*twin(values((9, 100), "f4")), values(9, "?"))


def test_structures_move_whole():
    dtype = np.dtype([("id", "i2"), ("tag", "S3"), ("x", "f8")])
    host, device = twin(np.array([(k, b"ab", k / 2) for k in range(9)], dtype))
    assert_same(device[[8, 2]], host[[8, 2]])
    assert_same(device[host["id"] > 4], host[host["id"] > 4])
    for array in (host, device):
        array[[1, 4]] = (-1, b"xyz", 0.25)
    assert_same(device, host)


@pytest.mark.parametrize("mode", ["wrap", "clip"])
def test_take_and_put_modes(mode):
    host, device = twin(values((4, 5), "f4"), lambda a: a.T)
    indices = np.array([[-100, -5, -1], [0, 19, 47]])
    for axis in (None, 0, -1):
        assert_same(ga.take(device, indices, axis, mode=mode), host.take(indices, axis, mode=mode))
    for array in (host, device):
        array.put(indices, [1, 2, 3, 4], mode=mode)
    assert_same(device, host)


def test_take_arguments():
    host, device = twin(values(12, "f4"))
    indices, device_indices = twin(np.array([11, 0, 3], "u4"))
    assert_same(np.take(device, device_indices), host[indices])
    assert_same(device.take(4), host.take(4))
    out = ga.empty(3, "f4")
    stream = drv.Stream()
    assert ga.take(device, device_indices, out, stream) is out
    assert_same(out, host[indices])
    device.take(device_indices, out=device[:3])
    assert_same(device[:3], host[indices])
    with pytest.raises(ValueError, match="mode must be"):
        device.take([0], mode="ignore")
    with pytest.raises(TypeError, match="integers"):
        device.take([0.5])
    with pytest.raises(TypeError, match="cannot take"):
        device.take(device_indices, out=ga.empty(3, "i4"))


def test_what_needs_no_wait_can_be_captured():
    host, device = twin(np.arange(12, dtype="f4"))
    indices = ga.to_gpu(np.array([13, 2]))
    with pycudac.capture() as graph:
        device[device > 9] = 0
        taken = device.take(indices, mode="wrap")
        for key in (indices, device > 9):
            with pytest.raises(drv.Error, match="captur"):
                device[key]
    graph.launch()
    drv.Context.synchronize()
    assert_same(taken, host[[1, 2]])
    assert_same(device, np.where(host > 9, 0, host))


def test_nonzero():
    host = values((5, 6, 7), "f4") * values((5, 6, 7), "?")
    host[0, 0, :2] = np.nan, -0.0
    for array, device in (twin(host, lambda a: a.T), twin(host[0] > 9)):
        for result, expected in zip(ga.nonzero(device), array.nonzero(), strict=True):
            assert_same(result, expected)
    with pytest.raises(ValueError, match="0-d"):
        ga.zeros((), "f4").nonzero()


def test_multi_take_and_kin():
    hosts = [values(12, "f4", seed) for seed in range(3)]
    arrays = [ga.to_gpu(host) for host in hosts]
    source, device_source = twin(np.array([7, 0, 3], "u4"))
    target, device_target = twin(np.array([1, 2, 0], "u4"))
    taken = ga.multi_take(arrays, device_source)
    placed = ga.multi_put(taken, device_target, dest_shape=(3,))
    moved = ga.multi_take_put(arrays, device_target, device_source, (3,), src_offsets=[0, 1, 2])
    for k, host in enumerate(hosts):
        assert_same(taken[k], host[source])
        assert_same(placed[k][device_target], host[source])
        assert_same(moved[k][device_target], host[k:][source])
    assert ga.multi_take([], device_source) == []

    out = [ga.zeros(3, "f4"), ga.zeros(2, "f4")]
    with pytest.raises(IndexError):
        ga.multi_put(taken[:2], device_target, out=out)
    assert not out[0].get().any()
    with pytest.raises(ValueError, match="2 entries for 3 arrays"):
        ga.multi_take(arrays, device_source, out=out)
