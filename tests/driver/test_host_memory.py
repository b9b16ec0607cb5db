import numpy as np
import pytest
from stream_kernels import N, fill

from pycudac import driver


@pytest.mark.parametrize("kind", ["pagelocked", "aligned", "managed"])
def test_shape_dtype_and_order(kind):
    model = np.ones((2, 3), np.int16, order="F")
    zeros = getattr(driver, f"{kind}_zeros_like")(model)
    assert zeros.strides == model.strides and zeros.dtype == model.dtype and not zeros.any()
    assert getattr(driver, f"{kind}_empty_like")(model).strides == model.strides
    assert getattr(driver, f"{kind}_empty")(np.int64(0), float).shape == (0,)
    assert isinstance(zeros.base, driver.HostPointer)
    with pytest.raises(ValueError, match="negative"):
        getattr(driver, f"{kind}_empty")((-1, -1), float)
    with pytest.raises(TypeError, match="objects"):
        getattr(driver, f"{kind}_empty")(1, object)


def test_alignment():
    assert driver.aligned_empty(3, "u1", alignment=8192).ctypes.data % 8192 == 0
    with pytest.raises(ValueError, match="power of two"):
        driver.aligned_empty(3, "u1", alignment=3)


def registered_zeros(shape, dtype):
    return driver.register_host_memory(driver.aligned_zeros(shape, dtype))


@pytest.mark.parametrize("zeros", [driver.pagelocked_zeros, driver.managed_zeros, registered_zeros])
def test_kernels_write_straight_into_it(zeros):
    host = zeros(2 * N, np.int32)
    fill(host.base.get_device_pointer(), 3)
    fill(host[N:], 4)
    driver.Context.synchronize()
    assert host.tolist() == [3] * N + [4] * N

    host.base.free()
    assert host[0] == 3
    with pytest.raises(driver.LogicError, match="freed"):
        fill(host, 5)


def test_flags_and_attaching():
    portable = driver.host_alloc_flags.PORTABLE
    assert driver.pagelocked_empty(1, "u1", mem_flags=portable).base.get_flags() == portable
    stream, managed = driver.Stream(), driver.managed_zeros(N, np.int32)
    managed.base.attach(driver.mem_attach_flags.SINGLE, stream)
    fill(managed, 2, stream)
    stream.synchronize()
    assert set(managed.tolist()) == {2}


def test_memory_can_be_registered_again_once_released():
    array = driver.aligned_zeros(N, np.int32)
    driver.register_host_memory(array).base.unregister()
    registered = driver.register_host_memory(array)
    assert registered.base.base is array
    fill(array, 6)
    driver.Context.synchronize()
    assert set(array.tolist()) == {6}


@pytest.mark.parametrize("zeros", [driver.pagelocked_zeros, driver.managed_zeros, registered_zeros])
def test_plain_fills_and_copies_block_behind_a_raw_address_too(zeros):
    host, source = zeros(4, np.uint8), driver.to_device(b"abcd")
    address = host.base.get_device_pointer()
    driver.memset_d8(address, 7, 4)
    assert host.tolist() == [7] * 4
    driver.memcpy_dtod(address, source, 4)
    assert host.tobytes() == b"abcd"
