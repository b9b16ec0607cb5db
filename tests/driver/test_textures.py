"""What kernels read through textures and surfaces, as objects and as references."""

import gc

import numpy as np
import pytest

import pycudac.driver as drv
from pycudac import compiler, gpuarray
from pycudac.compiler import SourceModule
from pycudac.tools import dtype_to_ctype

fetches = pytest.mark.gpu(reason="the simulator has no texture hardware")

OBJECTS = """
__global__ void sample(float *out, cudaTextureObject_t t, float x, float y) {
    *out = tex2D<float>(t, x, y);
}
__global__ void fetch(int *out, cudaTextureObject_t t) {
    out[threadIdx.x] = tex1Dfetch<int>(t, threadIdx.x);
}
__global__ void paint(cudaSurfaceObject_t s) {
    surf2Dwrite(threadIdx.x + 10.0f * threadIdx.y, s, threadIdx.x * 4, threadIdx.y);
}
"""

REFERENCES = """
#define T float
#include <pycuda-helpers.hpp>
texture<T, 2> plane;
static texture<unsigned char, cudaTextureType2D, cudaReadModeNormalizedFloat> bytes;
texture<short> line;
texture<fp_tex_double, 1, cudaReadModeElementType> doubles;
texture<fp_tex_cfloat, 3> volume;
surface<void, cudaSurfaceType2DLayered> canvas;
__device__ int not_a_texture[4];

__device__ float at(texture<float, 2> t, float x, float y) { return tex2D(t, x, y); }
__global__ void sample(float *out, float x, float y) { *out = at(plane, x, y); }
__global__ void sample_bytes(float *out) { *out = tex2D(bytes, 1, 0); }
__global__ void gather(float4 *out) { *out = tex2Dgather(plane, 1.0f, 1.0f); }
__global__ void fetch(int *out, int i) { *out = tex1Dfetch(line, i); }
__global__ void fetch_double(double *out) { *out = fp_tex1Dfetch(doubles, 2); }
__global__ void fetch_complex(pycuda::complex<float> *out) { *out = fp_tex3D(volume, 3, 2, 1); }
__global__ void negate(double *out) {
    fp_surf2DLayeredread(out, canvas, 2, 1, 0, cudaBoundaryModeClamp);
    fp_surf2DLayeredwrite(-*out, canvas, 2, 1, 0, cudaBoundaryModeClamp);
}
"""

MATRIX = np.arange(32, dtype="f4").reshape(4, 8)


def value(module, name, dtype, *arguments):
    out = np.zeros(1, dtype)
    module.get_function(name)(drv.Out(out), *arguments, block=1)
    return out[0]


@pytest.fixture(scope="module")
def objects():
    return SourceModule(OBJECTS)


@pytest.fixture
def references():
    return SourceModule(REFERENCES)


def test_references_compile_with_no_gpu():
    assert compiler.compile(REFERENCES, arch="sm_90").startswith(b"\x7fELF")


@fetches
def test_objects_filter_and_address(objects):
    array = drv.matrix_to_array(MATRIX, "C")

    def sample(x, y, source=array, **options):
        return value(objects, "sample", "f4", drv.TextureObject(source, **options), x, y)

    assert sample(2, 1) == 10 and sample(99, 1) == 15
    assert sample(3, 1.5, filter_mode=drv.filter_mode.LINEAR) == 10.5
    assert sample(99, 1, address_mode=drv.address_mode.BORDER, border_color=[7] * 4) == 7
    wrapped = {"address_mode": drv.address_mode.WRAP, "normalized_coordinates": True}
    assert sample(1.26, 0.3, **wrapped) == 10
    assert sample(2, 3, gpuarray.to_gpu(MATRIX)) == 26
    assert sample(99, 3, gpuarray.to_gpu(MATRIX)[:, :5]) == 28
    white = drv.matrix_to_array(np.full((1, 1), 255, "u1"), "C")
    assert sample(0, 0, white, normalized_values=True) == 1
    gray = {"address_mode": drv.address_mode.BORDER, "border_color": [0.2] * 4}
    assert sample(9, 0, white, normalized_values=True, **gray) == pytest.approx(0.2, abs=1 / 255)
    assert sample(0, 0, drv.matrix_to_array(np.full((1, 1), 1.5, "f2"), "C")) == 1.5


@fetches
@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4"])
def test_an_integer_texture_reads_its_border(dtype, normalized):
    channel = dtype_to_ctype(dtype)
    module = SourceModule(f"""
        __global__ void outside({channel} *out, cudaTextureObject_t t) {{
            *out = tex2D<{channel}>(t, -2.0f, 0.5f);
        }}""")
    array = drv.matrix_to_array(np.ones((2, 2), dtype), "C")
    options = {"address_mode": drv.address_mode.BORDER, "normalized_coordinates": normalized}
    for border in (np.iinfo(dtype).min, 7, np.iinfo(dtype).max):
        texture = drv.TextureObject(array, border_color=[border] * 4, **options)
        assert value(module, "outside", dtype, texture) == border


@fetches
def test_an_object_keeps_its_memory(objects):
    texture = drv.TextureObject(gpuarray.to_gpu(np.arange(8, dtype="i4")))
    gpuarray.zeros(8, "i4")
    out = gpuarray.empty(8, "i4")
    objects.get_function("fetch").prepare("PP").prepared_call((1,), (8,), out.gpudata, texture)
    assert out.get().tolist() == list(range(8))


@fetches
def test_surface_objects_write(objects):
    flags = drv.array3d_flags.SURFACE_LDST
    array = drv.Array(drv.ArrayDescriptor3D(4, 3, 0, drv.array_format.FLOAT, 1, flags))
    objects.get_function("paint")(drv.SurfaceObject(array), block=(4, 3))
    assert value(objects, "sample", "f4", drv.TextureObject(array), 3, 2) == 23


@fetches
def test_a_binding_outlives_its_reference(references):
    drv.matrix_to_texref(MATRIX, references.get_texref("plane"), order="C")
    gc.collect()
    assert value(references, "sample", "f4", 2, 1) == 10
    assert sorted(value(references, "gather", gpuarray.vec.float4).tolist()) == [0, 1, 8, 9]
    plane = references.get_texref("plane")
    plane.set_filter_mode(drv.filter_mode.LINEAR)
    assert value(references, "sample", "f4", 3, 1.5) == 10.5
    plane.set_filter_mode(drv.filter_mode.POINT)
    plane.set_flags(drv.TRSF_NORMALIZED_COORDINATES)
    plane.set_address_mode(0, drv.address_mode.WRAP)
    assert value(references, "sample", "f4", 1.26, 0.3) == 10


@fetches
def test_each_launch_sees_the_binding_of_its_time(references):
    line, fetch = references.get_texref("line"), references.get_function("fetch")
    out, stream = gpuarray.zeros(20, "i4"), drv.Stream(1)
    for i in range(20):
        gpuarray.to_gpu(np.array([0, -i], "i2")).bind_to_texref(line)
        fetch(out[i:], 1, block=1, stream=stream)
    stream.synchronize()
    assert out.get().tolist() == [-i for i in range(20)]


@fetches
def test_references_read_as_declared(references):
    drv.matrix_to_texref(np.array([[0, 255]], "u1"), references.get_texref("bytes"), "C")
    assert value(references, "sample_bytes", "f4") == 1

    shorts = gpuarray.to_gpu(np.arange(100, dtype="i2"))
    offset = shorts[7:].bind_to_texref_ext(references.get_texref("line"), allow_offset=True)
    assert value(references, "fetch", "i4", offset + 2) == 9

    descriptor = drv.ArrayDescriptor(8, 4, drv.array_format.FLOAT, 1)
    references.get_texref("plane").set_address_2d(drv.to_device(MATRIX), descriptor, 32)
    assert value(references, "sample", "f4", 2, 3) == 26


@fetches
def test_doubles_and_complex_numbers(references):
    doubles = gpuarray.to_gpu(np.array([0, 1, np.pi]))
    doubles.bind_to_texref_ext(references.get_texref("doubles"), allow_double_hack=True)
    assert value(references, "fetch_double", "f8") == np.pi
    volume = np.arange(24, dtype="c8").reshape(2, 3, 4) * (1 - 2j)
    references.get_texref("volume").set_array(drv.np_to_array(volume, "C"))
    assert value(references, "fetch_complex", "c8") == volume[1, 2, 3]
    canvas = drv.np_to_array(MATRIX.astype("f8") / 3, "C", allowSurfaceBind=True)
    references.get_surfref("canvas").set_array(canvas)
    assert [value(references, "negate", "f8") for _ in range(2)] == [10 / 3, -10 / 3]


def test_a_reference_is_checked_against_its_declaration(references):
    assert references.get_texref("line").get_format() == (drv.array_format.SIGNED_INT16, 1)
    for name in ("canvas", "not_a_texture"):
        with pytest.raises(drv.LogicError, match="not declared as a texture"):
            references.get_texref(name)
    with pytest.raises(drv.LogicError, match="missing"):
        references.get_surfref("missing")


def test_a_binding_writes_its_handle_to_the_module(references):
    def handle():
        return drv.from_device(references.get_global("line")[0], 1, "u8")[0]

    line = references.get_texref("line")
    assert handle() == 0 and references.get_texref("line") is line
    shorts = gpuarray.empty(100, "i2")
    assert shorts[7:].bind_to_texref_ext(line, allow_offset=True) == 7
    bound = handle()
    with pytest.raises(RuntimeError, match="contiguous"):
        shorts[::2].bind_to_texref(line)
    assert handle() == bound != 0
    shorts[:0].bind_to_texref(line)
    assert handle() == 0


def test_a_reference_remembers_its_state():
    reference, memory = drv.TextureReference(), drv.mem_alloc(256)
    assert reference.set_address(memory + 16, 64, allow_offset=True) == 16
    assert reference.get_address() == int(memory)
    reference.set_format(drv.array_format.UNSIGNED_INT8, 4)
    assert reference.get_format() == (drv.array_format.UNSIGNED_INT8, 4)
    with pytest.raises(drv.LogicError, match="allow_offset"):
        reference.set_address(memory + 16, 64)
    with pytest.raises(drv.LogicError, match="texture's memory"):
        reference.set_address(memory, 260)
    with pytest.raises(drv.LogicError, match="dim"):
        reference.set_address_mode(3, drv.address_mode.CLAMP)
    assert reference.get_address() == int(memory)

    memory.free()
    reference.set_filter_mode(drv.filter_mode.LINEAR)
    array = drv.matrix_to_array(MATRIX, "C")
    reference.set_array(array)
    assert reference.get_array() is array
    assert reference.get_format() == (drv.array_format.FLOAT, 1)
    assert reference.get_filter_mode() == drv.filter_mode.LINEAR


def test_an_object_refuses_what_it_would_not_honour():
    plane = gpuarray.zeros((4, 8), "i4")
    for border in (0.5, 2**31, float("nan")):
        with pytest.raises(drv.LogicError, match="whole numbers from -2147483648"):
            drv.TextureObject(plane, border_color=[border] * 4)
    with pytest.raises(TypeError, match="pitch goes with descriptor"):
        drv.TextureObject(plane, pitch=64)
    box = drv.ArrayDescriptor3D()
    box.width, box.height, box.depth = 8, 2, 2
    box.format, box.num_channels = drv.array_format.FLOAT, 1
    with pytest.raises(drv.LogicError, match="cannot have a depth"):
        drv.TextureObject(plane, descriptor=box, pitch=32)
