"""CUDA arrays, and the life of the texture and surface objects over them."""

import gc
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import simulator

import pycudac
import pycudac.driver as drv
from pycudac import gpuarray

FLOAT = drv.array_format.FLOAT
FLAGS = drv.array3d_flags


def download(array, dtype):
    """The texels, indexed [z, y, x]."""
    shape = array.get_descriptor_3d()
    result = np.empty((shape.depth or 1, shape.height or 1, shape.width), dtype)
    copy = drv.Memcpy3D()
    copy.set_src_array(array)
    copy.set_dst_host(result)
    copy.depth, copy.height = result.shape[:2]
    copy.width_in_bytes = result[0, 0].nbytes
    copy()
    return result


def test_descriptors_come_back():
    descriptor = drv.ArrayDescriptor()
    descriptor.width, descriptor.height = np.int64(5), 3
    descriptor.format, descriptor.num_channels = FLOAT, 2
    array = drv.Array(descriptor)
    assert vars(array.get_descriptor()) == vars(descriptor)
    assert array.get_descriptor().format is FLOAT
    assert array.get_descriptor_3d().depth == 0 and array.handle != 0
    with pytest.raises(drv.LogicError, match="get_descriptor_3d"):
        drv.Array(drv.ArrayDescriptor3D(2, 2, 2, FLOAT, 1)).get_descriptor()


@pytest.mark.parametrize(
    "descriptor, error, words",
    [
        ((4, 4), TypeError, "ArrayDescriptor"),
        (drv.ArrayDescriptor(4, 4, 99, 1), drv.LogicError, "array_format"),
        (drv.ArrayDescriptor(4, 4, FLOAT, 3), drv.LogicError, "1, 2 or 4"),
        (drv.ArrayDescriptor(0, 4, FLOAT, 1), drv.LogicError, "width"),
        (drv.ArrayDescriptor(4, -1, FLOAT, 1), ValueError, "height"),
        (drv.ArrayDescriptor(2**62, 2**62, FLOAT, 1), OverflowError, "64 bits"),
    ],
)
def test_bad_descriptors(descriptor, error, words):
    with pytest.raises(error, match=words):
        drv.Array(descriptor)


def byte_array(extents, flags):
    return drv.Array(drv.ArrayDescriptor3D(*extents, drv.array_format.UNSIGNED_INT8, 1, flags))


@pytest.mark.parametrize(
    "extents, flags, limit",
    [
        ((..., 0, 0), 0, "TEXTURE1D_WIDTH"),
        ((..., 0, 0), FLAGS.SURFACE_LDST, "SURFACE1D_WIDTH"),
        ((..., 1, 0), 0, "TEXTURE2D_WIDTH"),
        ((1, ..., 0), FLAGS.SURFACE_LDST, "SURFACE2D_HEIGHT"),
        ((1, ..., 0), FLAGS.TEXTURE_GATHER, "TEXTURE2D_GATHER_HEIGHT"),
        ((..., 1, 1), 0, "TEXTURE3D_WIDTH"),
        ((1, 1, ...), 0, "TEXTURE3D_DEPTH_ALTERNATE"),
        ((1, 1, ...), FLAGS.SURFACE_LDST, "SURFACE3D_DEPTH"),
        ((..., 0, 1), FLAGS.LAYERED, "TEXTURE1D_LAYERED_WIDTH"),
        ((1, 1, ...), FLAGS.LAYERED, "TEXTURE2D_LAYERED_LAYERS"),
        ((1, 1, ...), FLAGS.LAYERED | FLAGS.CUBEMAP, "TEXTURECUBEMAP_LAYERED_LAYERS"),
    ],
)
def test_arrays_end_where_the_attributes_say(extents, flags, limit):
    most = drv.Context.get_device().get_attribute(drv.device_attribute[f"MAXIMUM_{limit}"])
    byte_array([most if extent is ... else extent for extent in extents], flags)
    with pytest.raises(drv.LogicError, match=f"no Array of .*{most + 1}"):
        byte_array([most + 1 if extent is ... else extent for extent in extents], flags)


@pytest.mark.parametrize(
    "extents, flags",
    [
        ((2, 0, 2), 0),
        ((2, 2, 0), FLAGS.LAYERED),
        ((2, 3, 6), FLAGS.CUBEMAP),
        ((2, 2, 12), FLAGS.CUBEMAP),
        ((2, 2, 2), FLAGS.TEXTURE_GATHER),
    ],
)
def test_extents_must_suit_the_flags(extents, flags):
    with pytest.raises(drv.LogicError, match=f"with flags {flags:d}"):
        byte_array(extents, flags)


def test_unusable_arrays_raise():
    descriptor = drv.ArrayDescriptor(4, 4, FLOAT, 1)
    with pytest.raises(drv.LogicError, match="not initialised"):
        drv.Array.__new__(drv.Array).get_descriptor()
    array = drv.Array(descriptor)
    with pytest.raises(drv.LogicError, match="already"):
        array.__init__(descriptor)
    array.free()
    array.free()
    with pytest.raises(drv.LogicError, match="freed"):
        drv.TextureObject(array)

    context = drv.Device(0).make_context()
    array = drv.Array(descriptor)
    texture = drv.TextureObject(array)
    context.detach()
    for thing in (array, texture):
        with pytest.raises(drv.LogicError, match="detached"):
            _ = thing.handle
        thing.free()


@pytest.mark.parametrize("layout", ["C", "F"])
def test_order_chooses_the_x_axis(layout):
    matrix = np.asarray(np.arange(15, dtype="f4").reshape(3, 5), order=layout)
    for make in (drv.matrix_to_array, drv.np_to_array):
        assert (download(make(matrix, "C"), "f4")[0] == matrix).all()
        assert (download(make(matrix, "F"), "f4")[0] == matrix.T).all()
    volume = np.asarray(np.arange(24, dtype="c16").reshape(2, 3, 4), order=layout)
    expected = volume if layout == "C" else volume.T
    assert (download(drv.np_to_array(volume, layout), "c16") == expected).all()
    on_device = drv.gpuarray_to_array(gpuarray.to_gpu(volume), layout, allowSurfaceBind=True)
    assert (download(on_device, "c16") == expected).all()


def test_multichannel_arrays():
    image = np.arange(24, dtype="u1").reshape(2, 3, 4)
    for array in (
        drv.make_multichannel_2d_array(image, "C"),
        drv.make_multichannel_2d_array(image.T, "F"),
        drv.matrix_to_array(image.view(gpuarray.vec.uchar4)[..., 0], "C"),
    ):
        assert array.get_descriptor().num_channels == 4
        assert download(array, "u4").tobytes() == image.tobytes()


def test_matrices_that_cannot_be_arrays():
    with pytest.raises(TypeError, match="float64"):
        drv.matrix_to_array(np.zeros((2, 2)), "C")
    with pytest.raises(drv.LogicError, match="order"):
        drv.matrix_to_array(np.zeros((2, 2), "f4"), "K")
    with pytest.raises(drv.LogicError, match=r"\(4,\)"):
        drv.np_to_array(np.zeros(4, "f4"), "C")


def test_textures_that_no_hardware_reads():
    integers = drv.matrix_to_array(np.zeros((2, 2), "i4"), "C")
    line = gpuarray.empty(256, "f4")
    for words, source, options in [
        ("linear filtering", integers, {"filter_mode": drv.filter_mode.LINEAR}),
        ("as floats", integers, {"normalized_values": True}),
        ("normalized_coordinates", integers, {"address_mode": drv.address_mode.WRAP}),
        ("address_mode", integers, {"address_mode": 7}),
        ("filtered", line, {"filter_mode": drv.filter_mode.LINEAR}),
        ("4 bytes past", line[1:], {}),
        ("contiguous", line[::2], {}),
        ("pitch", line[:15].reshape(3, 5), {}),
    ]:
        with pytest.raises(drv.LogicError, match=words):
            drv.TextureObject(source, **options)
    with pytest.raises(drv.LogicError, match="texture's memory"):
        drv.TextureObject(line, descriptor=drv.ArrayDescriptor(257, 0, FLOAT, 1))
    with pytest.raises(TypeError, match="descriptor"):
        drv.TextureObject(drv.mem_alloc(64))
    with pytest.raises(drv.LogicError, match="SURFACE_LDST"):
        drv.SurfaceObject(integers)
    with pytest.raises(drv.LogicError, match="never initialised"):
        int(drv.TextureObject.__new__(drv.TextureObject))


def workload():
    host = np.arange(64, dtype="f4").reshape(8, 8)
    array = drv.np_to_array(host, "C", allowSurfaceBind=True)
    memory, pitch = drv.mem_alloc_pitch(32, 8, 4)
    descriptor = drv.ArrayDescriptor(8, 8, FLOAT, 1)
    objects = [
        drv.TextureObject(array),
        drv.SurfaceObject(array),
        drv.TextureObject(memory, descriptor=descriptor, pitch=pitch),
    ]
    drv.memcpy_peer(memory + 32, memory, 32)
    assert (download(array, "f4")[0] == host).all()
    return array, memory, objects


def settled_objects():
    gc.collect()
    drv.Context.synchronize()
    return simulator.live_objects()


@pytest.mark.simulator
def test_free_waits_for_the_last_texture():
    workload()
    before = settled_objects()
    array, memory, objects = workload()
    during = settled_objects()
    array.free()
    memory.free()
    assert settled_objects() == during
    for thing in objects:
        thing.free()
        thing.free()
    assert settled_objects() == before != during


@pytest.mark.simulator
def test_each_driver_call_can_fail():
    workload()
    before, failed = settled_objects(), set()
    for n in itertools.count(1):
        with simulator.failing_call(n) as failure:
            try:
                things = workload()
            except drv.Error as error:
                things = None
                failed.add(str(error).split()[0])
        del things
        # A failed release is not retried, so that one object may stay.
        if failure.call and any(word in failure.call for word in ("Destroy", "Free", "Ctx")):
            before = settled_objects()
        assert settled_objects() == before, failure.call
        if not failure.call:
            break
    assert failed >= {"cuArray3DCreate", "cuMemcpy3DAsync", "cuTexObjectCreate", "cuMemAllocPitch"}


def test_threads_share_and_free_arrays():
    shared = drv.matrix_to_array(np.ones((4, 4), "f4"), "C")

    def work(i):
        workload()
        if i == 24:
            shared.free()
        try:
            return drv.TextureObject(shared) and download(shared, "f4").sum()
        except drv.LogicError as error:
            return str(error)

    with ThreadPoolExecutor(16) as threads:
        assert set(threads.map(work, range(48))) <= {16, "the Array has been freed"}


@pytest.mark.simulator
def test_what_is_dropped_in_a_capture_is_freed_later():
    workload()
    before = settled_objects()
    things = workload()
    with pycudac.capture():
        del things
    workload()
    assert settled_objects() == before


def test_a_captured_copy_keeps_its_array():
    array = drv.matrix_to_array(np.array([[1, 2, 3]], "f4"), "C")
    memory, stream = drv.to_device(np.zeros(3, "f4")), drv.Stream()
    copy = drv.Memcpy2D()
    copy.set_src_array(array)
    copy.set_dst_device(memory)
    copy.width_in_bytes, copy.height = 12, 1
    with pycudac.capture() as graph:
        copy(stream)
    array.free()
    assert not drv.from_device(memory, 3, "f4").any()
    graph.launch()
    assert drv.from_device(memory, 3, "f4").tolist() == [1, 2, 3]
