import array
import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import simulator
from stream_kernels import filled, slow_copy

from pycudac import driver, gpuarray

MIB = 2**20
DATA = np.arange(1, 5, dtype=np.int32)


@pytest.mark.parametrize(
    "make",
    [
        np.array,
        lambda data: (ctypes.c_int * 4)(*data),
        lambda data: array.array("i", data),
        lambda data: bytearray(data.tobytes()),
    ],
)
def test_any_buffer_goes_both_ways(make):
    memory = driver.mem_alloc(16)
    driver.memcpy_htod(memory, make(DATA))
    result = make(DATA * 0)
    driver.memcpy_dtoh(result, memory)
    assert bytes(result) == DATA.tobytes()


def test_to_device_and_back():
    matrix = np.arange(6.0).reshape(2, 3)
    assert (driver.from_device(driver.to_device(matrix.T), (3, 2), float) == matrix.T).all()
    memory = driver.mem_alloc_like(matrix)
    driver.memcpy_htod(memory, matrix.T)
    assert (driver.from_device_like(memory, matrix.T) == matrix.T).all()
    assert driver.from_device(driver.to_device(b""), 0, "u1").size == 0


def test_offsets():
    memory = driver.to_device(DATA)
    driver.memcpy_htod(int(memory) + 4, np.int32(7))
    driver.memcpy_dtod(memory + 8, memory, 4)
    assert driver.from_device_like(memory, DATA).tolist() == [1, 7, 1, 4]


def test_an_allocation_does_arithmetic_as_its_address():
    memory = driver.mem_alloc(16)
    address, view = int(memory), memory + 8
    assert view == memory + 8 == address + 8 and memory < view and view != "8"
    assert (view - memory, view - 4, view + -8, view % 16) == (8, address + 4, address, 8)
    assert {address: "found"}[memory] == "found"
    assert ctypes.cast(memory, ctypes.c_void_p).value == address


@pytest.mark.parametrize(
    "overrun",
    [
        lambda memory: driver.memcpy_htod(memory, bytes(17)),
        lambda memory: driver.memcpy_htod(memory + 4, bytes(13)),
        lambda memory: driver.memcpy_htod(int(memory), bytes(4 * MIB)),
        lambda memory: driver.memcpy_htod_async(memory, bytes(17), driver.Stream()),
        lambda memory: driver.memcpy_dtoh(bytearray(17), memory),
        lambda memory: driver.memcpy_dtod(memory, driver.mem_alloc(32), 17),
        lambda memory: driver.memcpy_dtod(driver.mem_alloc(32), memory, 17),
        lambda memory: driver.memset_d32(memory, 0, 5),
        lambda memory: driver.memset_d2d8(memory, 8, 0, 1, 3),
    ],
)
def test_an_overrun_raises_and_touches_nothing(overrun):
    memory = driver.to_device(DATA)
    with pytest.raises(driver.LogicError, match=r"has \d+ bytes, but the call needs"):
        overrun(memory)
    assert (driver.from_device_like(memory, DATA) == DATA).all()


@pytest.mark.parametrize(
    ("host", "error", "words"),
    [
        (bytes(4), ValueError, "read-only"),
        (np.zeros(8, "u1")[::2], ValueError, "not contiguous"),
        (np.zeros(1, object), TypeError, "Python objects"),
        ((ctypes.py_object * 1)(), TypeError, "Python objects"),
        ([0], TypeError, "must be host memory"),
    ],
    ids=["bytes", "strided", "objects", "ctypes-objects", "list"],
)
def test_an_unusable_destination(host, error, words):
    with pytest.raises(error, match=words):
        driver.memcpy_dtoh(host, driver.mem_alloc(16))


def test_swapped_arguments():
    with pytest.raises(TypeError, match="must be host memory"):
        driver.memcpy_htod(DATA, driver.mem_alloc(16))


def test_freed_memory_raises_through_every_view():
    memory = driver.mem_alloc(16)
    view = memory + 4
    memory.free()
    memory.free()
    for stale in (memory, view):
        with pytest.raises(driver.LogicError, match="freed"):
            driver.memcpy_htod(stale, b"x")


@pytest.mark.parametrize("bits", [8, 16, 32])
@pytest.mark.parametrize("suffix", ["", "_async"])
def test_memset(bits, suffix):
    expected = np.zeros((3, 4), f"int{bits}")
    memory = driver.to_device(expected)
    getattr(driver, f"memset_d{bits}{suffix}")(memory, -1, 11)
    getattr(driver, f"memset_d2d{bits}{suffix}")(memory, expected.strides[0], 7, 2, 3)
    expected.ravel()[:11] = -1
    expected[:, :2] = 7
    assert (driver.from_device_like(memory, expected) == expected).all()
    with pytest.raises(OverflowError, match=f"{bits} bits"):
        getattr(driver, f"memset_d{bits}{suffix}")(memory, 2**bits, 1)


@pytest.mark.parametrize(
    ("size", "error"), [(-1, ValueError), (2**64, OverflowError), (4.0, TypeError)]
)
def test_a_bad_size(size, error):
    with pytest.raises(error, match="size in bytes"):
        driver.mem_alloc(size)


def test_out_of_memory_gives_the_sizes_and_the_program_goes_on():
    with pytest.raises(MemoryError, match=rf"{2**50} bytes.* free.* pooled") as raised:
        driver.mem_alloc(2**50)
    assert isinstance(raised.value, driver.MemoryError)
    assert (driver.from_device_like(driver.to_device(DATA), DATA) == DATA).all()


def round_trip(size, seed=0, shift=0):
    data = np.frombuffer(np.random.default_rng(seed).bytes(size + shift), "u1")[shift:]
    memory = driver.to_device(data)
    padded = np.zeros(size + shift + 1, "u1")
    driver.memcpy_dtoh(padded[shift:-1], memory)
    return np.array_equal(padded[shift:-1], data) and not padded[:shift].any() and not padded[-1]


@pytest.mark.parametrize(
    "size", [MIB - 1, MIB, 2 * MIB - 1, 2 * MIB, 3 * MIB + 7, 4 * MIB + 1, 37 * MIB + 12345]
)
@pytest.mark.parametrize("shift", [0, 4099])
def test_large_copies_at_any_alignment(size, shift):
    assert round_trip(size, shift=shift)


@pytest.mark.parametrize("size", [1, 4096, 32768, 131072, 131073, 262144, 262145, 524288])
def test_many_small_copies_from_several_threads(size):
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda seed: round_trip(size, seed, shift=3), range(24)))


def test_large_copies_from_several_threads():
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda seed: round_trip(9 * MIB, seed), range(8)))


def test_large_copies_outlive_the_context_that_made_the_first():
    for _ in range(2):
        context = driver.Device(0).make_context()
        assert round_trip(9 * MIB)
        context.detach()
    assert round_trip(9 * MIB)


def test_a_large_copy_waits_for_earlier_kernels():
    source, memory = filled(5), filled(0, lambda: driver.mem_alloc(8 * MIB))
    slow_copy(memory, source)
    assert driver.from_device(memory, 2 * MIB, np.int32)[0] == 5
    slow_copy(memory, source)
    driver.memcpy_htod(memory, np.full(2 * MIB, 7, np.int32))
    assert driver.from_device(memory, 1, np.int32) == 7


@pytest.mark.simulator
def test_a_large_copy_reports_a_failed_chunk():
    assert round_trip(9 * MIB)
    failing = simulator.failing_call(3, "cuMemcpyHtoDAsync")
    with failing, pytest.raises(driver.Error, match="cuMemcpyHtoD"):
        round_trip(9 * MIB)
    assert round_trip(9 * MIB)


@pytest.mark.parametrize(("to", "start"), [(4, 0), (0, 4), (0, 0)])
def test_a_copy_between_overlapping_ranges_reads_before_it_writes(to, start):
    host = np.random.default_rng(0).integers(0, 256, 2**22 + 4, np.uint8)
    memory = driver.to_device(host)
    driver.memcpy_dtod(memory + to, memory + start, 2**22)
    host[to : to + 2**22] = host[start : start + 2**22].copy()
    assert (driver.from_device_like(memory, host) == host).all()


@pytest.mark.parametrize("zeros", [driver.pagelocked_zeros, driver.managed_zeros])
def test_a_plain_device_copy_waits_when_the_host_can_see_either_side(zeros):
    host, memory = zeros(4, np.uint8), driver.to_device(b"abcd")
    driver.memcpy_dtod(host, memory, 4)
    assert host.tobytes() == b"abcd"
    driver.memcpy_dtod(memory, host, 4)
    host[:] = 0
    assert driver.from_device(memory, 4, "u1").tobytes() == b"abcd"


def read_only_on_device():
    return gpuarray.broadcast_to(gpuarray.to_gpu(DATA), DATA.shape)


def read_only_pagelocked():
    values = driver.pagelocked_empty_like(DATA)
    values[:] = DATA
    values.flags.writeable = False
    return values


def copy_rows_into(destination):
    copy = driver.Memcpy2D()
    copy.set_src_host(bytes(16))
    copy.set_dst_device(destination)
    copy.width_in_bytes, copy.height = 8, 2
    copy()


@pytest.mark.parametrize("make", [read_only_on_device, read_only_pagelocked])
@pytest.mark.parametrize(
    "write",
    [
        lambda to: driver.memcpy_htod(to, bytes(16)),
        lambda to: driver.memcpy_htod_async(to, bytes(16)),
        lambda to: driver.memcpy_dtod(to, driver.to_device(bytes(16)), 16),
        lambda to: driver.memcpy_peer(to, driver.to_device(bytes(16)), 16),
        lambda to: driver.memset_d8(to, 0, 16),
        lambda to: driver.memset_d2d32_async(to, 8, 0, 2, 2),
        copy_rows_into,
    ],
)
def test_a_read_only_array_is_a_source_but_no_destination(make, write):
    values = make()
    with pytest.raises(ValueError, match="destination is read-only"):
        write(values)
    assert driver.from_device_like(values, DATA).tolist() == DATA.tolist()
