"""An operation keeps the kernel of its last call, which must serve only calls of the same kind."""

import itertools

import numpy as np
import pytest
from layouts import assert_same, counting

import pycudac
from pycudac import driver
from pycudac import gpuarray as ga


def test_operand_types_may_change_between_calls():
    hosts = [counting((37,), dtype) for dtype in ("f4", "f8", "i8")]
    operands = [*((h, ga.to_gpu(h)) for h in hosts), (3, 3), (-7, -7), (0.5, 0.5)]
    for (x, a), (y, b) in itertools.product(operands, repeat=2):
        if isinstance(x, np.ndarray) or isinstance(y, np.ndarray):
            assert_same(a - b, x - y)
            assert_same(a - b, x - y)


def test_size_shape_and_alignment_may_change_between_calls():
    host = counting((6000,), "f4")
    a = ga.to_gpu(host)
    for cut in (
        lambda x: x,
        lambda x: x[:1],
        lambda x: x[4:1031],
        lambda x: x[1:],
        lambda x: x[::2],
        lambda x: x[:0],
        lambda x: x.reshape(60, 100),
        lambda x: x.reshape(60, 100).T,
        lambda x: x[:1].reshape(()),
    ):
        assert_same(cut(a) * cut(a), np.asarray(cut(host) * cut(host)))
    assert_same((a[:4].reshape(4, 1) * a[:4]), host[:4, None] * host[:4])


def test_each_value_of_a_number_is_used_and_checked():
    host = counting((5,), "i1")
    a = ga.to_gpu(host)
    for low, high in ((0, 3), (2, 127), (-128, 1)):
        assert_same(ga.clip(a, low, high), np.clip(host, low, high))
        assert_same(a ^ high, host ^ high)
    with pytest.raises(OverflowError, match="128 out of bounds for int8"):
        a ^ 128
    assert [(a < limit).get().all() for limit in (0, 1000, -1000)] == [False, True, False]


def test_freed_memory_is_still_refused():
    a = ga.ones(8, "f4")
    assert (a + a).get().sum() == 16
    a.gpudata.free()
    with pytest.raises(driver.LogicError, match="has been freed"):
        a + a


def test_each_context_has_its_own_kernels():
    totals = [(ga.ones(8, "f4") * 2).get().sum()]
    for _ in range(2):
        context = driver.Device(0).make_context()
        try:
            totals.append((ga.ones(8, "f4") * 2).get().sum())
        finally:
            context.pop()
            context.detach()
    pycudac.synchronize()
    assert totals == [16, 16, 16]
