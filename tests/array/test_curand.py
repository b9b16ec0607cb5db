import ctypes
import math

import numpy as np
import pytest

import pycudac
from pycudac import curandom, driver, gpuarray
from pycudac.curandom import direction_vector_set

pytestmark = pytest.mark.skipif(not curandom.get_curand_version(), reason="cuRAND is not installed")

# Each class takes seconds to compile, so one of each family runs by default.
PSEUDORANDOM = ["XORWOW", pytest.param("MRG32k3a", marks=pytest.mark.sweep)]
SOBOL = [
    "ScrambledSobol64",
    *(pytest.param(n, marks=pytest.mark.sweep) for n in ("Sobol32", "Sobol64", "ScrambledSobol32")),
]


def same_seeds(count):
    return gpuarray.to_gpu(np.full(count, 1234, np.int32))


def make(name, dimensions=3, **options):
    kind = getattr(curandom, f"{name}RandomNumberGenerator")
    if "Sobol" not in name:
        return kind(same_seeds, **options)
    directions = direction_vector_set[f"{'SCRAMBLED_' * ('Scr' in name)}VECTOR_{name[-2:]}"]
    return kind(curandom.generate_direction_vectors(dimensions, directions), **options)


def count_of(generator):
    return generator.block_count * generator.generators_per_block


def rounds(generator, count):
    """The next values of every generator, in a row for each round."""
    return generator.gen_uniform((count, count_of(generator)), np.uint32).get()


@pytest.fixture(scope="module", params=PSEUDORANDOM + SOBOL)
def generator(request):
    return make(request.param, offset=1)


@pytest.mark.parametrize("size", [20_000, 20_001])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_continuous_distributions(generator, dtype, size):
    uniform = generator.gen_uniform(size, dtype).get()
    normal = generator.gen_normal(size, dtype).get()
    logarithm = np.log(generator.gen_log_normal(size, dtype, 10.0, 3.0).get())
    assert uniform.dtype == normal.dtype == logarithm.dtype == dtype
    assert uniform.min() > 0 and uniform.max() <= 1
    for drawn, mean, deviation in [(uniform, 0.5, 12**-0.5), (normal, 0, 1), (logarithm, 10, 3)]:
        assert drawn.mean() == pytest.approx(mean, abs=0.04 * deviation)
        assert drawn.std() == pytest.approx(deviation, rel=0.03)


def test_integers_cover_their_whole_range(generator):
    for dtype in ["i4", "u4"] + ["i8", "u8"] * (generator.generator_bits == 64):
        bounds = float(np.iinfo(dtype).min), float(np.iinfo(dtype).max)
        drawn = generator.gen_uniform(16_000, dtype).get().astype(float)
        np.testing.assert_allclose(np.histogram(drawn, 8, bounds)[0], 2000, rtol=0.1)


@pytest.mark.parametrize("rate", [0.0, 13.0, 200.0, 1e6])
def test_poisson(generator, rate):
    drawn = generator.gen_poisson(20_000, np.uint32, rate).get()
    assert drawn.mean() == pytest.approx(rate, abs=0.04 * math.sqrt(rate))
    assert drawn.var() == pytest.approx(rate, rel=0.06)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint32])
def test_poisson_in_place(generator, dtype):
    data = gpuarray.to_gpu(np.repeat(np.array([[2], [10]], dtype), 20_000, axis=1))
    generator.fill_poisson(data)
    np.testing.assert_allclose(data.get().mean(axis=1), [2, 10], rtol=0.03)
    assert (data.get()[1] == 9).mean() == pytest.approx(0.12511, abs=0.01)


def test_a_bad_rate_does_not_hang(generator):
    data = gpuarray.to_gpu(np.array([np.nan, -1, np.inf, 1e10, 0]))
    generator.fill_poisson(data)
    np.testing.assert_array_equal(data.get(), [np.nan] * 4 + [0])
    for rate in (np.nan, -1, 1e10):
        with pytest.raises(ValueError, match="lambda_value"):
            generator.gen_poisson(3, np.uint32, rate)


def test_a_view_with_gaps(generator):
    data = gpuarray.to_gpu(np.full(20, -1, "f4"))
    generator.fill_uniform(data[::2], driver.Stream())
    assert (data.get()[::2] > 0).all() and (data.get()[1::2] == -1).all()


def test_each_replay_of_a_graph_draws_anew(generator):
    data = gpuarray.empty(8, "f4")
    with pycudac.capture() as graph:
        generator.fill_uniform(data)
    graph.launch()
    first = data.get()
    graph.launch()
    assert (data.get() != first).all()


def test_bad_arguments(generator):
    assert generator.gen_normal(0, "f4").shape == (0,)
    with pytest.raises(NotImplementedError, match="int32"):
        generator.gen_normal(4, np.int32)
    with pytest.raises(TypeError, match="GPUArray"):
        generator.fill_uniform(np.empty(4, "f4"))
    with pytest.raises(ValueError, match="read-only"):
        generator.fill_uniform(gpuarray.broadcast_to(gpuarray.empty(1, "f4"), (4,)))
    with pytest.raises(ValueError, match="i must be"):
        generator.call_skip_ahead(-1)
    with pytest.raises(ValueError, match="generators"):
        generator.call_skip_ahead_array(gpuarray.empty(1, "u8"))


def test_bad_seeds_and_vectors():
    with pytest.raises(TypeError, match="seed_getter"):
        curandom.XORWOWRandomNumberGenerator(lambda count: same_seeds(count - 1))
    with pytest.raises(TypeError, match="dir_vector"):
        curandom.Sobol64RandomNumberGenerator(curandom.generate_direction_vectors(2))
    with pytest.raises(TypeError, match="scramble_vector"):
        make("ScrambledSobol32", scramble_vector=curandom.generate_scramble_constants32(2))


@pytest.mark.parametrize("name", PSEUDORANDOM)
def test_pseudorandom_values_are_the_host_librarys(name):
    """Its legacy order takes the first 4,096 subsequences in turn, as we do."""
    library, handle = curandom._library._library(), ctypes.c_void_p()
    expected = np.empty(2048, np.uint32)
    kind, legacy_order = {"XORWOW": 101, "MRG32k3a": 121}[name], 103
    assert not library.curandCreateGeneratorHost(ctypes.byref(handle), kind)
    assert not library.curandSetGeneratorOrdering(handle, legacy_order)
    assert not library.curandSetPseudoRandomGeneratorSeed(handle, ctypes.c_uint64(1234))
    assert not library.curandGenerate(handle, expected.ctypes, ctypes.c_size_t(expected.size))
    library.curandDestroyGenerator(handle)
    np.testing.assert_array_equal(make(name).gen_uniform(expected.size, np.uint32).get(), expected)


@pytest.mark.parametrize("name", PSEUDORANDOM + [pytest.param("Sobol32", marks=pytest.mark.sweep)])
def test_skipping_equals_drawing(name):
    expected = rounds(make(name), 8)
    generator = make(name, offset=1)
    np.testing.assert_array_equal(rounds(generator, 1)[0], expected[1])
    generator.call_skip_ahead(2)
    np.testing.assert_array_equal(rounds(generator, 1)[0], expected[4])
    each = np.arange(count_of(generator))
    generator.call_skip_ahead_array(gpuarray.to_gpu((each % 3).astype("u4")))
    np.testing.assert_array_equal(rounds(generator, 1)[0], expected[5 + each % 3, each])


@pytest.mark.parametrize(
    ("name", "unit"),
    [("XORWOW", "sequence"), pytest.param("MRG32k3a", "subsequence", marks=pytest.mark.sweep)],
)
def test_skipping_a_sequence_reaches_the_next_generator(name, unit):
    generator = make(name)
    getattr(generator, f"call_skip_ahead_{unit}")(1)
    twos = gpuarray.to_gpu(np.full(count_of(generator), 2, "u8"))
    getattr(generator, f"call_skip_ahead_{unit}_array")(twos)
    np.testing.assert_array_equal(rounds(generator, 1)[0, :-3], rounds(make(name), 1)[0, 3:])


@pytest.mark.parametrize("name", SOBOL)
def test_sobol_points_fill_a_grid_evenly(name):
    points = make(name, dimensions=2).gen_uniform((256, 2), np.float64).get()
    assert len({tuple(cell) for cell in (points * 16).astype(int)}) == 256


def test_default_generators():
    np.random.seed(0)
    first, second = (rounds(curandom.XORWOWRandomNumberGenerator(), 1) for _ in range(2))
    assert (first != second).all()
    assert count_of(curandom.ScrambledSobol64RandomNumberGenerator()) == 20_000


def test_tables():
    vectors = curandom.generate_direction_vectors(20_001).get()
    np.testing.assert_array_equal(vectors[0], 1 << np.arange(31, -1, -1, dtype="u4"), strict=True)
    np.testing.assert_array_equal(vectors[20_000], vectors[0])
    wide = curandom.generate_direction_vectors(9, direction_vector_set.VECTOR_64).get()
    np.testing.assert_array_equal(wide[:, :32] >> np.uint64(32), vectors[:9])
    assert curandom.generate_scramble_constants32(5).dtype == np.uint32
    assert len(set(curandom.generate_scramble_constants64(5).get())) == 5


def test_seed_getters():
    uniform, unique = curandom.seed_getter_uniform(9).get(), curandom.seed_getter_unique(9).get()
    assert uniform.dtype == unique.dtype == np.int32
    assert (len(set(uniform)), len(set(unique))) == (1, 9)
