"""pycudac.benchmark."""

import time

import numpy as np
import pytest

import pycudac
from pycudac import driver


def test_makes_the_calls_asked_for():
    made = []
    timing = pycudac.benchmark(lambda: made.append(1), warmup=3, rounds=4, calls=5)
    assert len(made) == 3 + 4 * 5
    assert (timing.calls, len(timing.samples)) == (5, 4)
    assert timing.median == pytest.approx(np.median(timing.samples))
    assert 0 <= timing.spread <= np.ptp(timing.samples)
    assert "4 rounds of 5" in repr(timing)


def test_reports_seconds_for_one_call():
    timing = pycudac.benchmark(lambda: time.sleep(0.004), rounds=3)
    assert timing.calls == 1
    assert timing.host >= 0.004
    assert min(timing.samples) >= 0.002


def test_work_on_another_stream_has_ended():
    stream = driver.Stream(flags=1)  # Non-blocking, so the default stream's events ignore it.
    memory = driver.mem_alloc(1 << 20)
    done = []

    def work():
        done.append(stream.is_done())
        driver.memset_d8_async(memory, 1, 1 << 20, stream)

    pycudac.benchmark(work, warmup=1, rounds=3, calls=1)
    assert done == [True] * 4


def test_a_result_in_place_of_a_function_is_explained():
    with pytest.raises(TypeError, match="lambda"):
        pycudac.benchmark(np.ones(3))


@pytest.mark.parametrize("option", [{"rounds": 0}, {"calls": 0}, {"warmup": -1}])
def test_counts_out_of_range_are_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        pycudac.benchmark(lambda: None, **option)
