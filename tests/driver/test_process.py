"""What only shows in a process of its own: exit, faults, forks, signals and debug mode."""

import pytest
from processes import run_script

PREAMBLE = r'''
import os, signal, threading, time
import numpy as np, pytest
import pycudac.autoinit
from pycudac import _core, driver
from pycudac.compiler import SourceModule

module = SourceModule(r"""
__global__ void poke(int *p, int i) { p[i] = 7; }
__global__ void say(int n) { printf("said %d\n", n); }
__global__ void spin(long long cycles) { for (long long t = clock64(); clock64() - t < cycles;) {} }
""")
poke, say, spin = map(module.get_function, ["poke", "say", "spin"])
'''


def run(*lines, **options):
    return run_script("\n".join([PREAMBLE, *lines]), **options)


@pytest.mark.parametrize(
    "wait",
    [
        "driver.Context.synchronize()",
        "driver.Event().record().synchronize()",
        "driver.from_device(memory, 1, 'u1')",
    ],
)
def test_printf_has_appeared_after_a_wait_and_at_exit(wait):
    process = run(
        "memory = driver.to_device(b'x')",
        "say(1, block=1)",
        wait,
        r"os.write(1, b'waited\n')",
        "say(2, block=1)",
    )
    assert process.stdout == "said 1\nwaited\nsaid 2\n"


def test_exit_with_pushed_contexts_and_live_objects_is_quiet():
    process = run(
        "thread = threading.Thread(target=driver.Device(0).make_context)",
        "thread.start(); thread.join()",
        "context = driver.Device(0).make_context()",
        "cycle = [pycudac.tools.DeviceMemoryPool().allocate(4096), driver.Stream()]",
        "cycle.append(cycle)",
        "pycudac.capture().__enter__()",
        "raise SystemExit(3)",
        returncode=3,
    )
    assert process.stderr == ""


def test_a_forked_child_is_told_to_spawn():
    run(
        "memory = driver.to_device(b'abcd')",
        "if (pid := os.fork()) == 0:",
        "    for call in (lambda: driver.mem_alloc(64), lambda: poke(memory, 0, block=1)):",
        "        with pytest.raises(driver.Error, match='spawn'): call()",
        "    del memory",
        "    raise SystemExit(0)",
        "assert os.waitpid(pid, 0)[1] == 0",
        "assert driver.from_device(memory, 4, 'u1').tobytes() == b'abcd'",
    )


def test_one_fault_gives_one_message():
    process = run(
        "held = [driver.mem_alloc(256) for _ in range(50)]",
        "with pytest.raises(driver.Error, match='(?s)illegal.*context and its memory are lost'):",
        "    poke(np.uintp(0), 0, block=1); driver.Context.synchronize()",
        "del held",
    )
    assert process.stderr == ""


def test_a_fault_never_waited_for_is_reported_at_exit():
    assert run("poke(None, 0, block=1)").stderr.count("illegal") == 1


def test_debug_mode_blames_the_kernel_and_finds_overruns():
    run(
        "for memory in (driver.mem_alloc(40), _core._pool_allocate(40)):",
        "    for index, words in [(10, 'past the end.* byte 40'), (-1, 'before the start')]:",
        "        with pytest.raises(driver.LogicError, match=f\"'poke' wrote {words}\"):",
        "            poke(memory, index, block=1)",
        "    poke(memory, 9, block=1)",
        "    assert driver.from_device(memory, 10, 'i4')[9] == 7",
        "with pytest.raises(driver.Error, match=\"in kernel 'poke'.*illegal\"):",
        "    poke(None, 0, block=1)",
        env={"PYCUDAC_DEBUG": "1"},
    )


def test_ctrl_c_interrupts_every_wait_and_other_threads_run_meanwhile():
    run(
        "memory, stream = driver.mem_alloc(2**24), driver.Stream()",
        "spin(10**11, block=1, stream=stream)",
        "event = driver.Event().record(stream)",
        "for wait in (driver.Context.synchronize, stream.synchronize, event.synchronize,",
        "             lambda: driver.from_device(memory, 4, 'u1'),",
        "             lambda: driver.memcpy_htod(memory, bytes(2**24))):",
        "    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()",
        "    with pytest.raises(KeyboardInterrupt): wait()",
        "assert not event.query()",
    )


def test_ctrl_c_stops_a_long_copy():
    run(
        "memory, host = driver.mem_alloc(2**28), np.zeros(2**28, 'u1')",
        "signal.signal(signal.SIGALRM, signal.default_int_handler)",
        "signal.setitimer(signal.ITIMER_REAL, 0.005)",
        "with pytest.raises(KeyboardInterrupt):",
        "    while True: driver.memcpy_htod(memory, host)",
        "driver.memcpy_htod(memory, np.ones(2**23, 'u1'))",
        "assert driver.from_device(memory, 2**23, 'u1').all()",
    )
