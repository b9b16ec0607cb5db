"""Pitched, 2-D, 3-D, peer and array copies."""

import gc
import weakref

import numpy as np
import pytest
import simulator
from hypothesis import given, settings
from hypothesis import strategies as st

import pycudac.driver as drv


def float_array(width, height=0, depth=0):
    return drv.Array(drv.ArrayDescriptor3D(width, height, depth, drv.array_format.FLOAT, 1))


def make(kind, src, dst, **fields):
    copy = kind()
    for side, end in (("src", src), ("dst", dst)):
        if isinstance(end, drv.Array):
            getattr(copy, f"set_{side}_array")(end)
        elif isinstance(end, np.ndarray | bytearray):
            getattr(copy, f"set_{side}_host")(end)
        else:
            getattr(copy, f"set_{side}_device")(end)
    for name, value in fields.items():
        setattr(copy, name, value)
    return copy


@pytest.mark.simulator
def test_a_pitch_that_the_driver_refuses_takes_its_slower_call():
    host = np.arange(35, dtype="u1").reshape(5, 7)
    source, target = drv.to_device(host), drv.mem_alloc(15)
    copy = make(drv.Memcpy2D, source, target, src_pitch=7, width_in_bytes=3, height=5)
    with simulator.failing_call(name="cuMemcpy2DAsync", status=simulator.INVALID_VALUE) as failure:
        copy(aligned=False)
    assert failure.call and (drv.from_device(target, (5, 3), "u1") == host[:, :3]).all()


def test_pitched_round_trip():
    host = np.arange(35, dtype="f4").reshape(5, 7)
    memory, pitch = drv.mem_alloc_pitch(28, 5, access_size=4)
    assert pitch >= 28 and pitch % 32 == 0
    shape = {"width_in_bytes": 28, "height": 5}
    make(drv.Memcpy2D, host, memory, src_pitch=28, dst_pitch=pitch, **shape)(aligned=True)
    back = np.zeros_like(host)
    make(drv.Memcpy2D, memory, back, src_pitch=pitch, **shape)(False)
    assert (back == host).all()
    assert (drv.from_device(memory, (5, pitch // 4), "f4")[:, :7] == host).all()


@pytest.mark.parametrize(
    "arguments, error",
    [
        ((0, 1, 4), drv.LogicError),
        ((8, 8, 3), drv.LogicError),
        ((-1, 8, 4), ValueError),
        ((2**40, 2**40, 4), OverflowError),
        ((2**20, 2**30, 4), MemoryError),
    ],
)
def test_bad_pitched_allocation(arguments, error):
    with pytest.raises(error):
        drv.mem_alloc_pitch(*arguments)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.tuples(*[st.integers(0, 3)] * 3),
    st.tuples(*[st.integers(0, 3)] * 3),
    st.tuples(*[st.integers(0, 3)] * 3),
    st.booleans(),
)
def test_box_matches_slicing(size, start, target, through_array):
    host = np.arange(6**3, dtype="f4").reshape(6, 6, 6)
    store = float_array(6, 6, 6) if through_array else drv.mem_alloc(host.nbytes)
    make(drv.Memcpy3D, host, store, width_in_bytes=24, height=6, depth=6)()
    result = np.zeros((7, 8, 9), "f4")
    copy = make(drv.Memcpy3D, store, result, src_pitch=24, src_height=6, dst_pitch=36, dst_height=8)
    copy.depth, copy.height, copy.width_in_bytes = size[0], size[1], size[2] * 4
    copy.src_z, copy.src_y, copy.src_x_in_bytes = start[0], start[1], start[2] * 4
    copy.dst_z, copy.dst_y, copy.dst_x_in_bytes = target[0], target[1], target[2] * 4
    copy()

    def box(origin):
        return tuple(slice(at, at + extent) for at, extent in zip(origin, size, strict=True))

    expected = np.zeros_like(result)
    expected[box(target)] = host[box(start)]
    assert (result == expected).all()


@pytest.mark.parametrize("end", ["host", "device", "array"])
@pytest.mark.parametrize("side", ["src", "dst"])
@pytest.mark.parametrize("field", ["x_in_bytes", "y", "z"])
@pytest.mark.parametrize("origin", [4, 2**62])
def test_a_copy_past_the_end_touches_nothing(end, side, field, origin):
    small = {
        "host": lambda: np.zeros(8, "f4"),
        "device": lambda: drv.mem_alloc(32),
        "array": lambda: float_array(2, 2, 2),
    }[end]()
    other = np.ones(8, "f4")
    ends = (small, other) if side == "src" else (other, small)
    copy = make(drv.Memcpy3D, *ends, width_in_bytes=8, height=2, depth=2)
    setattr(copy, f"{side}_pitch", 8)
    setattr(copy, f"{side}_height", 2)
    setattr(copy, f"{side}_{field}", origin)
    role = "source" if side == "src" else "destination"
    with pytest.raises((drv.LogicError, OverflowError), match=role):
        copy()
    assert other.all() and (end != "host" or not small.any())


def test_bad_ends_and_fields():
    copy = drv.Memcpy2D()
    with pytest.raises(drv.LogicError, match="set_src_host"):
        copy(aligned=True)
    with pytest.raises(ValueError, match="read-only"):
        copy.set_dst_host(b"1234")
    with pytest.raises(ValueError, match="contiguous"):
        copy.set_src_host(np.zeros((4, 4))[:, :2])
    with pytest.raises(TypeError, match="objects"):
        copy.set_dst_host(np.array([None]))
    with pytest.raises(TypeError, match="Array"):
        copy.set_src_array(np.zeros(4))
    with pytest.raises(ValueError, match="negative"):
        copy.height = -1
    with pytest.raises(AttributeError):
        del copy.height
    with pytest.raises(drv.LogicError, match="pitch of 2"):
        make(
            drv.Memcpy2D, bytearray(8), drv.mem_alloc(8), width_in_bytes=4, height=2, src_pitch=2
        )()
    with pytest.raises(drv.LogicError, match="4-byte texels"):
        make(drv.Memcpy2D, bytearray(8), float_array(2), width_in_bytes=3, height=1)()


def test_ends_are_checked_at_the_call():
    host, memory, array = bytearray(8), drv.mem_alloc(8), float_array(2)
    shape = {"width_in_bytes": 8, "height": 1}
    upload = make(drv.Memcpy2D, host, memory, **shape)
    onward = make(drv.Memcpy2D, memory, array, **shape)
    del host[4:]
    with pytest.raises(drv.LogicError, match="holds 4 bytes"):
        upload()
    array.free()
    with pytest.raises(drv.LogicError, match="Array has been freed"):
        onward()
    memory.free()
    with pytest.raises(drv.LogicError, match="memory has been freed"):
        onward()


def test_an_async_copy_keeps_its_host_buffer():
    stream, memory = drv.Stream(), drv.mem_alloc(64)
    host = drv.pagelocked_empty(16, "i4")
    host[:] = np.arange(16)
    alive = weakref.ref(host)
    make(drv.Memcpy2D, host, memory, width_in_bytes=16, height=4)(stream)
    del host
    assert alive() is not None
    stream.synchronize()
    assert drv.from_device(memory, 16, "i4").tolist() == list(range(16))
    drv.Context.synchronize()
    assert alive() is None


def test_a_copy_in_a_cycle_is_collected():
    host = np.zeros(4)
    alive = weakref.ref(host)
    copy = drv.Memcpy3DPeer()
    copy.set_src_host(host)
    copy.itself = copy
    del copy, host
    gc.collect()
    assert alive() is None


def test_unified_ends():
    memory, back = drv.to_device(np.arange(4, dtype="i4")), np.zeros(4, "i4")
    copy = drv.Memcpy2D()
    copy.set_src_unified(memory.as_buffer(16))
    copy.set_dst_unified(back)
    copy.width_in_bytes, copy.height = 8, 2
    copy()
    assert back.tolist() == [0, 1, 2, 3]


def test_row_copies_of_arrays():
    first, second, memory = float_array(8), float_array(8), drv.mem_alloc(16)
    drv.memcpy_htoa(first, 0, np.arange(8, dtype="f4"))
    drv.memcpy_atoa(second, 0, first, 16, 16)
    drv.memcpy_atod(memory, first, 4, 16)
    drv.memcpy_dtoa(second, 16, memory, 16)
    back = np.zeros(7, "f4")
    drv.memcpy_atoh(back, second, 4)
    assert back.tolist() == [5, 6, 7, 1, 2, 3, 4]
    with pytest.raises(drv.LogicError, match="reaches 36"):
        drv.memcpy_atoh(back, second, 8)


def test_copies_between_contexts():
    values = np.arange(8, dtype="i4")
    near = drv.to_device(values)
    home = drv.Context.get_current()
    other = drv.Device(drv.Device.count() - 1).make_context()
    far = drv.mem_alloc(32)
    other.pop()
    try:
        drv.memcpy_peer(far, near, 32)
        back, stream = drv.to_device(np.zeros(8, "i4")), drv.Stream()
        drv.Context.synchronize()
        drv.memcpy_peer_async(back, int(far), 16, home, other, stream)
        stream.synchronize()
        assert drv.from_device_like(back, values).tolist() == [0, 1, 2, 3, 0, 0, 0, 0]

        copy = make(drv.Memcpy3DPeer, int(far), back, width_in_bytes=4, height=2, depth=2)
        copy.set_src_context(other)
        copy.src_pitch, copy.dst_z = 8, 2
        copy()
        assert drv.from_device_like(back, values).tolist() == [0, 1, 2, 3, 0, 2, 4, 6]
        with pytest.raises(drv.LogicError, match="destination"):
            drv.memcpy_peer(far, drv.mem_alloc(64), 33)
    finally:
        other.detach()
    with pytest.raises(drv.LogicError, match="detached"):
        drv.memcpy_peer(near, far, 32)
    with pytest.raises(drv.LogicError, match="detached"):
        copy()
