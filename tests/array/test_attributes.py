"""What PyCUDA programs do to arrays: assign their attributes, wrap addresses and subclass them."""

import gc
import itertools
import weakref

import numpy as np
import pytest
from layouts import assert_same, counting
from processes import run_script

from pycudac import driver, gpuarray
from pycudac.gpuarray import GPUArray


def test_attributes_can_be_assigned_in_any_order():
    host = counting((3, 4), "i2").T
    other = gpuarray.to_gpu(host)
    values = {
        "gpudata": other.gpudata,
        "shape": (4, 3),
        "strides": (2, 8),
        "dtype": np.dtype("i2"),
        "size": 12,
        "nbytes": 24,
    }
    for names in itertools.permutations(values):
        device = gpuarray.empty(2, "f8")
        for name in names:
            setattr(device, name, values[name])
            assert getattr(device, name) == values[name]
        assert_same(device, host)
        assert device.flags.f_contiguous


def test_strides_follow_an_assigned_shape_or_dtype():
    device = gpuarray.to_gpu(counting((6,)))
    device.shape = (2, -1)
    assert (device.shape, device.strides, device.ndim) == ((2, 3), (12, 4), 2)
    assert_same(device, counting((2, 3)))
    device.dtype = "u1"
    device.shape = 24
    assert_same(device, counting((6,)).view("u1"))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("shape", (2, 4), "outruns"),
        ("shape", (2**40, 2**40), "too big"),
        ("strides", (12, 8), "outruns"),
        ("strides", (-12, 4), "outruns"),
        ("strides", (4,), "differ in length"),
        ("strides", (6, 2), "misaligned"),
        ("dtype", "f8", "outruns"),
        ("size", 5, "size was set to 5"),
        ("nbytes", 100, "nbytes was set to 100"),
        ("mem_size", 2, "mem_size was set to 2"),
        ("gpudata", None, "no memory"),
    ],
)
def test_a_layout_that_cannot_be_raises_on_use_and_can_be_mended(name, value, message):
    device = gpuarray.to_gpu(counting((2, 3)))
    before = getattr(device, name)
    setattr(device, name, value)
    uses = [device.get, device.copy, lambda: device[0], lambda: device + 1, lambda: device.ptr]
    for use in [*uses, lambda: driver.memset_d8(device, 0, 1)]:
        with pytest.raises(ValueError, match=message):
            use()
    setattr(device, name, before)
    assert_same(device, counting((2, 3)))


def test_nonsense_is_refused_at_once():
    device = gpuarray.empty(4)
    for name, value in [("shape", "ab"), ("dtype", object), ("size", 1.5), ("gpudata", "x")]:
        with pytest.raises(TypeError):
            setattr(device, name, value)
    with pytest.raises(AttributeError):
        del device.shape


def test_mem_size_may_count_padding():
    device = gpuarray.zeros(4, "i4")
    device.mem_size = 8
    assert device.get().tolist() == [0] * 4 and device.mem_size == 8


@pytest.mark.parametrize("integer", [int, np.intp, np.uintp])
def test_gpudata_may_become_an_address_inside_the_same_memory(integer):
    device = gpuarray.to_gpu(counting((6,)))
    device.gpudata = integer(int(device.gpudata) + 8)
    with pytest.raises(ValueError, match="outruns"):
        device.get()
    device.shape = (4,)
    gpuarray.zeros(6, "i4")
    assert device.get().tolist() == [2, 3, 4, 5]


def test_replaced_memory_is_released_at_once():
    a, b = gpuarray.zeros(4, "i4"), gpuarray.ones(4, "i4")
    a.gpudata, b.gpudata = b.gpudata, a.gpudata
    assert (a.get().tolist(), b.get().tolist()) == ([1] * 4, [0] * 4)
    memories = [weakref.ref(a.gpudata), weakref.ref(b.gpudata)]
    a.gpudata = driver.mem_alloc(16)
    del b.gpudata
    assert [memory() for memory in memories] == [None, None]
    assert b.gpudata is None and b.shape == (4,)


def test_wrapping_memory():
    class Holder(driver.PointerHolderBase):
        def __init__(self, memory):
            self.memory = memory

        def get_pointer(self):
            return int(self.memory)

    host = counting((2, 3))
    for wrap in (lambda memory: memory, int, Holder):
        memory = driver.to_device(host)
        device = GPUArray((3, 2), "i4", gpudata=wrap(memory), base=memory, order="F")
        assert device.base is memory and not device.flags.owndata
        del memory
        assert_same(device, host.T)
    memory = driver.mem_alloc(16)
    for gpudata in (memory, int(memory)):
        with pytest.raises(ValueError, match="outruns"):
            GPUArray(5, "i4", gpudata=gpudata, base=memory)


def test_instances_take_attributes_weak_references_and_cycles():
    device = gpuarray.empty(4)
    device.label, device.me, device.base = "x", device, device
    assert vars(device)["label"] == "x"
    reference = weakref.ref(device)
    del device
    gc.collect()
    assert reference() is None
    with pytest.raises(TypeError, match="unhashable"):
        hash(gpuarray.empty(1))


def test_a_long_chain_of_bases_is_dropped_without_overflowing_the_stack():
    last = first = gpuarray.empty(4)
    for _ in range(200_000):
        last = GPUArray(4, gpudata=first.gpudata, base=last)
    reference = weakref.ref(first)
    del first, last
    assert reference() is None


def test_a_subclass_that_skips_init_raises_on_every_use():
    class Blank(GPUArray):
        def __init__(self):
            pass

    blank = Blank()
    for name in dir(GPUArray):
        if name.startswith("_") or name in ("base", "allocator"):
            continue
        for arguments in [(), (0,), (0, 0)]:
            with pytest.raises((AttributeError, TypeError, ValueError)):
                getattr(blank, name)(*arguments)
    for use in (len, repr, bool, float, iter, abs, gpuarray.zeros_like, lambda a: a[0]):
        with pytest.raises((AttributeError, ValueError), match="__init__"):
            use(blank)

    blank.shape, blank.dtype, blank.gpudata = (2, 3), "i4", driver.to_device(counting((6,)))
    assert_same(blank, counting((2, 3)))


def test_a_subclass_makes_its_own_results():
    class Plain(GPUArray):
        pass

    class Tagged(GPUArray):
        def __init__(self, shape, dtype, tag):
            super().__init__(shape, dtype, order="F")
            self.tag = tag

    class Hooked(Tagged):
        def _new_like_me(self, dtype=None, order="C"):
            return Hooked(self.shape, dtype, self.tag + 1)

    host = counting((2, 3))
    for device, kind in [
        (Plain((2, 3), "i4"), Plain),
        (Tagged((2, 3), "i4", 1), GPUArray),
        (Hooked((2, 3), "i4", 1), Hooked),
    ]:
        device.set(host)
        assert type(device + 1) is type(device.copy("C")) is kind
        assert_same(device + 1, host + 1)
        assert_same(device.flatten(), host.flatten())
    assert (device + 1).tag == 2

    Hooked._new_like_me = lambda self, dtype: gpuarray.empty(1, dtype)
    with pytest.raises(TypeError, match="_new_like_me"):
        device + 1


def test_operators_can_be_replaced_and_pycudas_habits_switched_on():
    run_script("""
        import numpy as np
        from pycudac import _core, gpuarray

        host = np.array([[1 + 2j, 3 + 4j], [5, 6j]], "c8")
        z = gpuarray.to_gpu(host)
        gpuarray.GPUArray.__add__ = lambda self, other: "replaced"
        assert z + 1 == "replaced"

        _core._use_pycuda_habits()
        assert z.imag.flags.c_contiguous and z.imag.get().tolist() == host.imag.tolist()
        turned = z.reshape(2, 2, order="F")
        assert turned.flags.f_contiguous and turned.get().tolist() == host.tolist()
        assert z.__cuda_array_interface__["stream"] is None
    """)
