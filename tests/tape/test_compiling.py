"""When the tape compiles, and what happens meanwhile."""

import logging
import os
import threading
import time

import numpy as np
import pytest
import simulator
from deferral import DEFAULT, EAGER, deferral
from processes import run_script

import pycudac
from pycudac import _core
from pycudac import gpuarray as ga


def names_of(program):
    with pycudac.history() as kernels:
        program()
    pycudac.synchronize()
    _core._settle()
    return [kernel.name for kernel in kernels]


# In a process of its own, so that the kernels are new to it.
TIERS = """
import numpy as np, pycudac
from pycudac import _core, gpuarray as ga

x = ga.ones({size}, "f4")
def run():
    global x
    with pycudac.history() as kernels:
        for _ in range(40):
            x = x * 0.5 + 0.5
    pycudac.synchronize()
    _core._settle()
    return len(kernels)

counts = [run()]
while counts[-1] > 3 and len(counts) < 100:
    counts.append(run())
assert counts[-1] <= 3, counts
assert (x.get() == 1).all()
"""


@pytest.mark.parametrize("size", [100, 9001])
def test_a_hot_loop_comes_to_run_in_a_few_launches(size, monkeypatch):
    monkeypatch.setenv("PYCUDAC_DEFER", "1")
    run_script(TIERS.format(size=size))


def test_a_cold_expression_is_not_worth_a_kernel():
    a = ga.ones(9001, "f4")
    with deferral(DEFAULT):
        assert names_of(lambda: (a - 2) * a * a - a) == [
            f"pycudac_{name}" for name in ("subtract", "multiply", "multiply", "subtract")
        ]


def test_slices_at_any_offsets_share_a_few_kernels(tmp_path, monkeypatch):
    monkeypatch.setenv("PYCUDAC_DEFER", "force")
    monkeypatch.setenv("PYCUDAC_CACHE_DIR", str(tmp_path))
    run_script("""
import numpy as np, pycudac
from pycudac import gpuarray as ga

a = ga.to_gpu(np.ones(9100, "f4"))
for offsets in np.random.default_rng(0).integers(64, size=(30, 4)):
    p, q, r, s = (a[offset : offset + 9001] for offset in offsets)
    assert (p * q + r * s).get()[-1] == 2
""")
    assert len(entries_of(tmp_path)) <= 2


def test_the_first_rows_of_a_loop_need_no_kernels_of_their_own():
    host = np.arange(400.0).reshape(20, 20)
    a = ga.to_gpu(host)
    with deferral(EAGER), pycudac.history() as kernels:
        products = [a[row:, :row] @ a[row, :row] for row in range(2, 9)]
    assert len({kernel.name for kernel in kernels}) == 1
    for row, product in enumerate(products, 2):
        np.testing.assert_array_equal(product.get(), host[row:, :row] @ host[row, :row])


def entries_of(cache):
    return [file for file in cache.rglob("*") if file.is_file() and b"\x7fELF" in file.read_bytes()]


def test_a_loop_longer_than_the_tape_meets_the_same_groups_again(tmp_path, monkeypatch):
    monkeypatch.setenv("PYCUDAC_DEFER", "force")
    monkeypatch.setenv("PYCUDAC_CACHE_DIR", str(tmp_path))
    run_script("""
import numpy as np
from pycudac import gpuarray as ga

x = ga.to_gpu(np.ones(8200, "i4"))
operations = [ga.add, ga.subtract, ga.bitwise_xor, ga.maximum]
body = np.random.default_rng(0).integers(4, size=51)
for _ in range(24):
    for choice in body:
        operations[choice](x, 3, out=x)
x.get()
""")
    assert len(entries_of(tmp_path)) <= 4


def test_threads_that_meet_one_new_operation_compile_it_once(caplog, monkeypatch, tmp_path):
    monkeypatch.setenv("PYCUDAC_CACHE_DIR", str(tmp_path))
    x, barrier = ga.ones((3, 5, 7), "u2")[:, ::2, ::3], threading.Barrier(8)
    threads = [threading.Thread(target=lambda: (barrier.wait(), ga.lcm(x, x))) for _ in range(8)]
    with caplog.at_level(logging.DEBUG, "pycudac"):
        for action in (threading.Thread.start, threading.Thread.join):
            list(map(action, threads))
    assert sum(message.startswith("compiled pycudac_lcm") for message in caplog.messages) == 1


ENDING = """
import os, sys, tracemalloc
import pycudac
from pycudac import gpuarray as ga

tracemalloc.start()
x = ga.ones(9001, "f4")
for _ in range(60):
    x = x * 0.5 + 0.5
pycudac.flush()
x = x * 0.5 + 0.5
if sys.argv[1] == "fork":
    if os.fork() == 0:
        sys.exit(0)
    assert os.wait()[1] == 0
    assert float(x[0]) == 1
"""


@pytest.mark.parametrize("ending", ["exit", "fork"][: 1 + hasattr(os, "fork")])
def test_ending_while_a_group_compiles(ending, tmp_path, monkeypatch):
    monkeypatch.setenv("PYCUDAC_DEFER", "1")
    monkeypatch.setenv("PYCUDAC_CACHE_DIR", str(tmp_path))
    assert "Error" not in run_script(ENDING, ending).stderr


# The hook runs after pycudac's own, as another thread could.
RECORDING_AT_FORK = """
import os, signal, sys
os.register_at_fork(before=lambda: x.fill(2))
from pycudac import gpuarray as ga

x = ga.zeros(8, "f4")
if os.fork() == 0:
    signal.alarm(20)
    sys.exit(0)
assert os.wait()[1] == 0
assert x.tolist() == [2] * 8
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_ends_though_a_step_was_recorded_just_before_the_fork(monkeypatch):
    monkeypatch.setenv("PYCUDAC_DEFER", "1")
    assert "Error" not in run_script(RECORDING_AT_FORK).stderr


# `_settle` is what comes before a fork. The first thread to get through works until the other has.
FORKING_AT_ONCE = """
import threading
from pycudac import _core, gpuarray as ga

x = ga.zeros(8, "f4")
def work(barrier, settled):
    x.fill(1)
    barrier.wait()
    _core._settle()
    settled.append(True)
    while len(settled) < 2:
        x.fill(1)

for _ in range(10):
    shared = threading.Barrier(2), []
    other = threading.Thread(target=work, args=shared)
    other.start()
    work(*shared)
    other.join()
"""


def test_threads_that_fork_at_once_both_get_through(monkeypatch):
    monkeypatch.setenv("PYCUDAC_DEFER", "1")
    run_script(FORKING_AT_ONCE, timeout=60)


@pytest.mark.simulator
def test_steps_go_to_the_gpu_while_the_program_does_other_things():
    def launches():
        return simulator.call_count("cuLaunchKernel", flush=False)

    a = ga.ones(100, "f4")
    with deferral(DEFAULT):
        before = launches()
        a + a
        deadline = time.monotonic() + 60
        while launches() == before and time.monotonic() < deadline:
            time.sleep(0.01)
        assert launches() == before + 1


# Each replay asks once whether the default stream is being captured.
SLOW_COMPILE = """
import pycudac, simulator

z = pycudac.ones(9001, "c16")
before = simulator.call_count("cuStreamIsCapturing")
z = z**z
print(simulator.call_count("cuStreamIsCapturing") - before)
"""


@pytest.mark.simulator
def test_the_watcher_keeps_out_of_a_wait_for_a_compile(tmp_path, monkeypatch):
    monkeypatch.setenv("PYCUDAC_DEFER", "force")
    monkeypatch.setenv("PYCUDAC_CACHE_DIR", str(tmp_path))
    assert int(run_script(SLOW_COMPILE).stdout) == 2  # before the compile, and after it


def test_eager_mode_leaves_nothing_pending():
    a = ga.ones(100, "f4")
    with deferral(EAGER):
        assert names_of(lambda: a + a + a) == ["pycudac_add"] * 2


def test_an_unknown_mode_is_named(monkeypatch):
    monkeypatch.setenv("PYCUDAC_DEFER", "yes")
    script = """
try:
    import pycudac
except ValueError as error:
    print(error)
"""
    assert "PYCUDAC_DEFER must be 0, 1 or force" in run_script(script).stdout


@pytest.mark.gpu(reason="a kernel must run beside the host")
def test_a_kernel_that_waits_for_the_host_does_not_stop_a_loop(monkeypatch):
    monkeypatch.setenv("PYCUDAC_DEFER", "1")
    script = """
    import numpy as np, pycudac
    from pycudac import _core, driver, gpuarray as ga

    source = "__global__ void wait(volatile int *flag) { while (!*flag); }"
    wait = pycudac.SourceModule(source).get_function("wait")
    flag = driver.pagelocked_zeros(1, np.int32, mem_flags=driver.host_alloc_flags.DEVICEMAP)
    x = ga.ones(9001, "f4")
    for _ in range(2):
        x = x * 0.5 + 0.5
        pycudac.synchronize()
    wait(np.uintp(flag.base.get_device_pointer()), block=1, stream=driver.Stream(1))
    for _ in range(200):
        x = x * 0.5 + 0.5
        _core._settle()
    flag[0] = 1
    assert (x.get() == 1).all()
    """
    run_script(script, timeout=60)
