"""The planner's loops: each layout reaches every element once, and nothing beside them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from layouts import NUMERIC, assert_same, counting, seeded, shapes, twins
from ufuncs import assert_near, awkward, numpy_2

import pycudac
from pycudac import gpuarray as ga


def swept(*usual):
    return [pytest.param(d, marks=() if d in usual else pytest.mark.sweep) for d in NUMERIC[1:]]


def check(shape, dtype, cut_out, *cuts):
    """Subtracts or negates views into a view, and compares all of the array around that."""
    hosts = [np.roll(counting(shape, dtype), 17 * k) for k in range(1 + len(cuts))]
    devices = [ga.to_gpu(host) for host in hosts]
    for module, (whole, *arrays) in ((np, hosts), (ga, devices)):
        views = [cut(array) for cut, array in zip(cuts, arrays, strict=True)]
        (module.subtract if len(views) == 2 else module.negative)(*views, out=cut_out(whole))
    assert_same(devices[0], hosts[0])


def part(*key):
    return lambda array: array[key]


def transposed(*key):
    return lambda array: array.T[key]


@pytest.mark.parametrize("dtype", swept("u1", "f2", "f4", "f8"))
def test_unaligned_starts_and_ragged_ends(dtype):
    for length in (1, 5, 16, 33, 64, 9001):
        for starts in [
            (0, 0, 0),
            (3, 3, 3),
            *((k, (3 * k + 1) % 17, 2 * k + 1) for k in range(0, 16, 2)),
        ]:
            size = length + max(starts)
            check((size,), dtype, *(part(slice(start, start + length)) for start in starts))


def test_mixed_item_sizes():
    x, y = counting((1000,), "u1"), counting((1000,), "f4")
    a, b = ga.to_gpu(x), ga.to_gpu(y)
    assert_same(a[1:] < b[:-1], x[1:] < y[:-1])
    assert_same(a[:-1] + b[1:], x[:-1] + y[1:])


def test_outputs_that_disagree_in_alignment():
    x = counting((99,))
    quotient, remainder = ga.divmod(ga.to_gpu(x), 7, out=(None, ga.empty(100, "i4")[1:]))
    assert_same(quotient, x // 7)
    assert_same(remainder, x % 7)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_numbers_aligned_only_as_their_parts(dtype):
    x = counting((201,), np.finfo(dtype).dtype)
    a = ga.to_gpu(x)
    for whole in (x, a):
        view = whole[1:].view(dtype)
        view += view
        view[::3] = 1j
    assert_same(a, x)


@pytest.mark.parametrize("dtype", swept("u1", "f4"))
def test_broadcasting(dtype):
    whole = part(...)
    check((70, 48), dtype, whole, whole, part(3))
    check((70, 48), dtype, whole, part(slice(None), slice(2, 3)), part(3))
    check((70, 47), dtype, whole, whole, part(3))
    check((36, 41, 3), dtype, whole, whole, part(3, 4))
    check((36, 41, 3), dtype, whole, part(..., slice(1)), part(slice(None), slice(None, None, -1)))
    check((70, 48), dtype, whole, whole, part(3, 4, ...))


@pytest.mark.parametrize("dtype", swept("u1", "f2", "f4", "c16"))
def test_transposes(dtype):
    whole, ragged = part(...), (slice(160), slice(144))
    check((176, 176), dtype, part(*ragged), part(*ragged), transposed(*ragged))
    check((131, 131), dtype, whole, transposed(...), transposed(slice(None, None, -1)))


@pytest.mark.parametrize("width", [512, 513, 569, 570, 575, 576, 577, 583])
def test_transposes_into_long_unaligned_rows(width):
    for start, height in ((0, 17), (1, 64), (6, 67)):
        rows, columns = slice(height), slice(start, start + width)
        check((591, 591), "f4", part(rows, columns), transposed(rows, slice(-width, None)))


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8"])
def test_long_unaligned_rows_from_mixed_inputs(dtype):
    x, y = counting((2, 516, 67), dtype), counting((2, 66, 515), "f4")
    a, b = ga.to_gpu(x), ga.to_gpu(y)
    for across, whole in ((x, y), (a, b)):
        turned = across[:, 1:, 1:].swapaxes(1, 2)
        whole += turned
        whole -= turned[:, ::-1, ::-1]
    assert_same(b, y)


def test_long_unaligned_rows_with_full_shared_memory():
    x, y = counting((515, 20), "f4"), counting((20, 515), "f4")
    a, b = ga.to_gpu(x), ga.to_gpu(y)
    total = pycudac.fuse(lambda *arrays: sum(arrays))
    for count in (2, 3):
        result = total(b, b[0], b[:, :1], *[a.T[:] for _ in range(count)])
        assert_same(result, y + y[0] + y[:, :1] + count * x.T)


def test_transposes_in_batches():
    x = counting((3, 40, 5, 68), "f4")
    a = ga.to_gpu(x)
    assert_same(a.transpose(0, 3, 2, 1).copy(order="C"), x.transpose(0, 3, 2, 1))


@pytest.mark.parametrize("dtype", swept("u1", "f4"))
def test_thin_transposes(dtype):
    for shape in ((3000, 3), (3, 3000), (2, 768, 4)):
        x = counting(shape, dtype)
        assert_same(ga.to_gpu(x).swapaxes(-1, -2).copy(order="C"), x.swapaxes(-1, -2))


def test_more_transposed_inputs_than_shared_memory_holds():
    x = counting((64, 64), "f4")
    a = ga.to_gpu(x)
    assert_same(pycudac.fuse(lambda *arrays: sum(arrays))(a, *[a.T] * 5), x + 5 * x.T)


def test_stencil():
    inner = slice(1, -1)
    check((40, 42), "f4", part(inner, inner), part(slice(2, None), inner), part(inner, slice(-2)))


def test_overlap():
    x = counting((64, 64))
    a = ga.to_gpu(x)
    for array in (x, a):
        flat = array.reshape(-1)
        flat[1:] += flat[:-1]
        flat -= flat[::-1]
        array += array.T
        array -= array[5]
        array[1:] = array[:-1]
    assert_same(a, x)


def test_in_place_on_interleaved_views_takes_no_temporary():
    a = ga.zeros(1 << 16, "i4")
    even, odd = a[::2], a[1::2]
    before = pycudac.pool.statistics()
    even += odd
    assert pycudac.pool.statistics() == before


@st.composite
def operands(draw, dtypes):
    shape = draw(shapes(max_dims=3))
    thinner = tuple(draw(st.sampled_from([n, n, 1])) for n in shape[draw(st.integers(0, 1)) :])
    pairs = [draw(twins(s, draw(st.sampled_from(dtypes)))) for s in (shape, thinner)]
    for host, device in pairs:
        host[...] = np.random.default_rng(draw(st.integers(0, 9))).choice(
            awkward(host.dtype), host.shape
        )
        device.set(host)
    return zip(*draw(st.permutations(pairs)), strict=True)


def check_any(drawn, name):
    hosts, devices = drawn
    with np.errstate(all="ignore"):
        assert_near(getattr(ga, name)(*devices), getattr(np, name)(*hosts), signed_zeros=False)


@numpy_2
@seeded(30)
@given(operands(["u1", "f4"]))
def test_any_layout(drawn):
    check_any(drawn, "add")


@numpy_2
@pytest.mark.sweep
@seeded(300)
@given(operands(NUMERIC), st.sampled_from(["add", "maximum", "less"]))
def test_any_layout_and_dtype(drawn, name):
    check_any(drawn, name)


def test_many_axes():
    x = counting((2,) * 12)
    assert_same(ga.to_gpu(x) + ga.to_gpu(x).T, x + x.T)


def test_offsets_beyond_31_bits():
    """Views that touch a few pages of a large allocation."""
    rows = ga.empty((3, 1 << 30), "u1")[:, :48]
    x = counting((3, 48), "u1")
    rows[...] = ga.to_gpu(x)
    assert_same(rows + rows[::-1], x + x[::-1])


def test_long_unaligned_rows_beyond_31_bits():
    rows = ga.empty((17, (1 << 25) + 1), "f4")[:, :575]
    x = counting((575, 17), "f4")
    rows[...] = ga.to_gpu(x).T
    assert_same(rows.copy(), x.T)


@pytest.mark.gpu(reason="takes 12 GB and billions of elements")
def test_more_than_32_bits_of_elements():
    side = 65536 + 16
    row = (np.arange(side) % 251).astype("u1")
    r = ga.to_gpu(row)
    grid = r[:, None] * 3 + r
    grid += 1
    total = grid.T.copy(order="C")
    total -= grid
    for index in (0, 32768, side - 1):
        assert_same(grid[index], row[index : index + 1] * 3 + row + 1)
        assert_same(total[index], (row - row[index : index + 1]) * 2)
