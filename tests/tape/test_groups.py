"""What is fused, into how many kernels, and that no bit changes."""

import itertools

import numpy as np
import pytest
from deferral import FORCED, deferral, fused_kernels, normal
from simulator import call_count

import pycudac
from pycudac import gpuarray as ga

LARGE = 9001  # more than the walker takes
SIDE = 96


def laplacian(xp, u):
    return xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1) - 4 * u


def test_a_chain_with_several_results_moves_each_array_once():
    def adam(xp, w, m, v, g):
        m *= 0.9
        m += 0.1 * g
        v += 0.01 * g * g
        w -= m / (abs(v) + 1)
        return w, m, v

    (kernel,) = fused_kernels(adam, *(normal(LARGE) + k for k in range(4)))
    assert (kernel.shape, kernel.nbytes) == ((LARGE,), 7 * 4 * LARGE)
    assert kernel.name == "pycudac_multiply_add_absolute_divide_subtract"
    assert kernel.operations.count("multiply") == 4


def test_a_stencil_of_slices_and_its_boundaries():
    def heat(xp, u):
        for _ in range(2):
            u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
            u[0] = 1
            u[:, 0] = u[:, 1]
        return u

    names = [kernel.name for kernel in fused_kernels(heat, normal(SIDE, SIDE + 1))]
    assert names == ["pycudac_add_multiply", "pycudac_copy", "pycudac_small_steps"] * 2


@pytest.mark.parametrize("dtype", ["f2", "f4", "c16"])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1, ::2], np.s_[3:, :-5]])
def test_a_stencil_of_slices_that_updates_in_place_is_computed_whole_and_copied(dtype, view):
    def heat(xp, plate):
        u = plate[view].T
        for _ in range(2):
            u[1:-1, 1:-1] += 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
        return plate

    kernels = fused_kernels(heat, normal(2 * SIDE, 2 * SIDE, dtype=dtype))
    assert [kernel.operations[-1] for kernel in kernels] == ["add", "copy"] * 2


def test_an_update_that_only_follows_a_stencil_needs_no_copy():
    def program(xp, u):
        slope = 0.5 * (u[2:] - u[:-2])
        u[1:-1] *= 2
        return u, slope

    kernels = fused_kernels(program, normal(LARGE))
    assert [kernel.operations for kernel in kernels] == [("subtract", "multiply"), ("multiply",)]


@pytest.mark.parametrize("part", [np.s_[1:], np.s_[:, ::2], np.s_[:]])
def test_a_last_store_to_a_displaced_array_spares_the_next_owner_of_its_block(part):
    def program(xp, start, w):
        u = start * 2
        float(u[0, 0])
        u += 0.1 * laplacian(xp, u)
        for k in range(2):  # each ends a group
            u * 3 + k
        results = tuple(w + k for k in range(8))
        u[part] = 7
        return results

    for _ in range(2):  # waiting for a compile brings displaced values home
        fused_kernels(program, normal(2 * SIDE, SIDE), normal(2 * SIDE, SIDE))


@pytest.mark.parametrize("steps", [1, 2, 25])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_stencil_of_rolls_is_one_kernel_a_step(in_place, steps):
    def diffuse(xp, u):
        for _ in range(steps):
            if in_place:
                u += 0.1 * laplacian(xp, u)
            else:
                u = u + 0.1 * laplacian(xp, u)
        return u

    kernels = fused_kernels(diffuse, normal(SIDE, SIDE))
    copies_home = [kernel for kernel in kernels if kernel.operations == ("copy",)]
    assert len(kernels) - len(copies_home) == steps
    assert len(copies_home) <= 1


def test_a_displaced_array_is_at_home_for_every_other_use():
    def program(xp, u):
        view = u[3:]
        u += 0.1 * laplacian(xp, u)
        corner = view[:2, :2] + 1
        u += 0.1 * laplacian(xp, u)
        u += 0.1 * laplacian(xp, u)
        return corner, view.cumsum(axis=0), u

    fused_kernels(program, normal(SIDE, SIDE))


def test_a_displaced_array_that_is_only_read_goes_home_in_a_long_loop():
    def program(xp, u, total):
        u += xp.roll(u, 1) + xp.roll(u, -1)
        for _ in range(700):
            total += u[-LARGE:] * 0.5
        return u, total

    for _ in range(2):  # waiting for a compile brings displaced values home
        kernels = fused_kernels(program, normal(2**15), normal(LARGE))
    assert [kernel.operations for kernel in kernels[:-1]].count(("copy",)) == 1


def test_temporaries_of_changing_sizes_outlast_a_tape_that_never_empties():
    def program(xp, a, total):
        for end in range(LARGE + 250 * 64, LARGE, -64):
            total[:end] += a[:end] * a[:end]
        return total

    fused_kernels(program, normal(2**15), normal(2**15) + 1)


def softmax(xp, x):
    e = xp.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


@pytest.mark.parametrize("shape", [(30, 333), (1001, 12), (2, 9000)], ids=str)
def test_a_row_is_reduced_and_used_in_one_kernel(shape):
    (kernel,) = fused_kernels(softmax, normal(*shape))
    assert kernel.nbytes == 2 * 4 * np.prod(shape)


def test_a_value_for_each_row_is_stored_by_the_same_kernel():
    def normalise(xp, x, gain):
        spread = xp.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)
        return (x - x.mean(axis=-1, keepdims=True)) / spread * gain, spread

    assert len(fused_kernels(normalise, normal(5, 4, 512), normal(512))) == 1


@pytest.mark.parametrize(
    "program",
    [
        lambda xp, u: abs(u[1:, 1:] - u[:-1, :-1]).sum(),
        lambda xp, u: (u * u).sum(axis=0) / 2,
        lambda xp, u: (u - xp.roll(u, 1, 1)).argmax(axis=1),
        lambda xp, u: ((u[:40, None, :16] - u[None, :40, :16]) ** 2).sum(axis=-1),
    ],
    ids=["ragged rows", "columns", "positions", "broadcast"],
)
def test_a_reduction_takes_in_what_feeds_it(program):
    assert len(fused_kernels(program, normal(150, 152))) == 1


def test_a_broadcast_difference_is_computed_again_and_never_stored():
    def gravity(xp, x):
        d = x[None] - x[:, None]
        return (d * (((d * d).sum(axis=-1) + 1) ** -1.5)[..., None]).sum(axis=1)

    kernels = fused_kernels(gravity, normal(SIDE, 3))
    assert len(kernels) == 2
    assert sum(kernel.nbytes for kernel in kernels) < 3 * 4 * SIDE * SIDE


def test_an_update_beside_its_operands_is_one_kernel():
    def eliminate(xp, a):
        a[1:, 1:] -= a[1:, 0, None] * a[0, 1:]
        return a

    assert len(fused_kernels(eliminate, normal(SIDE, SIDE))) == 1


def test_a_reshape_that_cannot_be_followed_ends_the_group():
    def program(xp, u):
        return (u[:, 1:] * 2).reshape(-1, SIDE) + u.T[1:]

    assert len(fused_kernels(program, normal(SIDE, SIDE))) == 2


def test_a_group_ends_before_its_argument_is_too_long_for_a_launch():
    def add_all(total, *terms):
        return sum(terms, total)

    def program(xp, u):
        add = pycudac.fuse(add_all) if xp is ga else add_all
        total = u
        for shifts in itertools.islice(itertools.product((1, 2), repeat=u.ndim), 30):
            total = add(total, xp.roll(u, shifts, tuple(range(u.ndim))), *range(8))
        return total

    assert len(fused_kernels(program, normal(5, 5, 5, 5, 5, 3, dtype="f8"))) <= 3


def test_small_steps_run_many_to_a_launch():
    def substitute(xp, a, x):
        for i in range(1, 30):
            x[i] = (x[i] - a[i, 1:10] @ x[:9]) / 9
            a[i] -= xp.roll(a[i - 1], 1) * x[i]
        return a, x, a.argmax(axis=0)

    kernels = fused_kernels(substitute, normal(30, 30), normal(30))
    assert sum(len(kernel.operations) for kernel in kernels) > 200
    assert len(kernels) <= 6


@pytest.mark.parametrize("size", [100, LARGE])
@pytest.mark.parametrize(
    "dtype",
    [
        "f4",
        pytest.param("f8", marks=pytest.mark.sweep),
        pytest.param("f2", marks=pytest.mark.sweep),
    ],
)
def test_the_sign_of_a_nan_is_the_same_in_every_mode(dtype, size):
    x = np.resize(np.array([np.nan, -np.nan, np.inf, -1], dtype), size)

    def passed_on(xp, x):
        return xp.signbit(-xp.negative(x)), xp.signbit(abs(x)), xp.copysign(1, -x)

    def computed(xp, x):
        return xp.signbit(-(x * 0)), (x - x).view(f"i{x.itemsize}") >> 1

    fused_kernels(passed_on, x)
    results = []
    for mode in ("0", FORCED):
        with deferral(mode):
            results.append([each.tolist() for each in computed(ga, ga.to_gpu(x))])
    assert results[0] == results[1]


def test_results_that_die_unread_are_each_computed():
    a = ga.ones(LARGE, "f4")
    with deferral(FORCED), pycudac.history() as kernels:
        for _ in range(5):
            a * a + a
    assert [kernel.operations for kernel in kernels] == [("multiply", "add")] * 5


@pytest.mark.simulator
def test_results_that_die_unread_do_not_keep_the_gpu_waiting():
    a = ga.ones(LARGE, "f4")
    with deferral(FORCED):
        a + a
        before = call_count("cuLaunchKernel")
        for _ in range(100):
            a + a
        assert call_count("cuLaunchKernel", flush=False) - before >= 70


def test_a_test_for_convergence_needs_no_copy():
    r = ga.ones(4 * LARGE, "f4")
    r.sum().get()  # a stream's first long reduction makes its counters, which flushes
    with deferral(FORCED), pycudac.history() as kernels:
        r *= 0.5
        assert float((r * r).sum()) == LARGE
    assert len(kernels) == 1
