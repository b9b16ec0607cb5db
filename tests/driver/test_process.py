"""What only shows in a process of its own: exit, faults, forks, signals and debug mode."""

import pytest
from processes import run_script

PREAMBLE = r'''
import os, signal, threading, time
import numpy as np, pytest
import pycudac.autoinit
from pycudac import _core, driver
from pycudac.compiler import SourceModule
from stream_kernels import DELAY

module = SourceModule(DELAY + r"""
__global__ void poke(int *p, int i) { p[i] = 7; }
__global__ void say(int n) { printf("said %d\n", n); }
__global__ void spin(long long cycles) { delay(cycles); }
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


@pytest.mark.parametrize(
    "submit",
    [
        "poke(memory, 0, block=1, stream=stream)",
        "driver.memset_d8_async(memory, 0, 4, stream)",
        "driver.memcpy_dtod_async(memory, memory + 8, 4, stream)",
        "event.record(stream)",
    ],
)
def test_a_full_stream_lets_other_threads_run_and_sees_ctrl_c(submit):
    run(
        "import other_library",
        "memory, event, spun = driver.mem_alloc(16), driver.Event(), None",
        "for stream in (None, driver.Stream(1), other_library.Stream()):",
        f"    {submit}",
        "    spin(10**11, block=1, stream=stream)",
        "    spun = spun or driver.Event().record(stream)",
        "    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()",
        "    with pytest.raises(KeyboardInterrupt):",
        f"        while True: {submit}",
        "    if pycudac._machine._backend.is_simulated(): break  # its streams share one limit",
        "assert not spun.query()",
    )


def test_a_forked_pool_raises_rather_than_hangs():
    run(
        "import multiprocessing, operator",
        "array = pycudac.gpuarray.to_gpu(np.ones(3))",
        "tasks = [(len, array), (operator.neg, array), (operator.attrgetter('name'), poke),",
        "         (str, module), (driver.Device.name, driver.Device(0))]",
        "with multiprocessing.get_context('fork').Pool(1) as pool:",
        "    for function, argument in tasks:",
        "        with pytest.raises(driver.Error, match='spawn'):",
        "            pool.map_async(function, [argument]).get(30)",
    )


@pytest.mark.parametrize("revived", [False, True])
def test_a_context_that_another_library_reset(revived):
    run(
        "import ctypes, other_library",
        "from pycudac._machine import _backend",
        "old, stream = _core._pool_allocate(4), driver.Stream()",
        "poke(old, 0, block=1); driver.Context.synchronize()",
        "end = 'Release' if _backend.is_simulated() else 'Reset'  # ours is its only reference",
        "other_library.call('cuDevicePrimaryCtx' + end, 0)",
        f"if {revived}:",
        "    other_library.call('cuDevicePrimaryCtxRetain', ctypes.byref(ctypes.c_void_p()), 0)",
        "for use in (lambda: poke(None, 0, block=1), lambda: int(old), stream.synchronize):",
        "    with pytest.raises(driver.LogicError, match='reset'): use()",
        "assert driver.from_device(driver.to_device(b'abc'), 3, 'u1').tobytes() == b'abc'",
        "del old, stream, module, poke",
    )


@pytest.mark.gpu(reason="the simulator's kernels run on the waiting thread")
@pytest.mark.parametrize(
    ("flags", "wait"),
    [
        (0, "driver.Event(driver.event_flags.BLOCKING_SYNC).record().synchronize()"),
        (4, "driver.Context.synchronize()"),
    ],
    ids=["event", "context"],
)
def test_a_blocking_wait_sleeps(flags, wait):
    run(
        "import faulthandler; faulthandler.dump_traceback_later(25, exit=True)",
        f"driver.Device(0).make_context({flags})",
        "import pickle; spin = pickle.loads(pickle.dumps(spin))",
        "wall, cpu = time.perf_counter(), time.thread_time()",
        "for _ in range(60):",
        "    spin(8_000_000, block=1)",
        f"    {wait}",
        "assert time.thread_time() - cpu < 0.5 * (time.perf_counter() - wall)",
        "os.write(2, b'only the exit is left')",
        timeout=40,
    )


@pytest.mark.gpu(reason="the simulator's printf has no buffer")
def test_many_printed_lines_all_appear():
    assert run("say(1, block=256, grid=800)").stdout.count("said 1\n") == 204_800


@pytest.mark.gpu(reason="the simulator's printf has no buffer")
def test_a_larger_limit_keeps_more_printed_lines():
    script = r"""
import pycudac.autoinit
from pycudac import SourceModule, driver

driver.Context.set_limit(driver.limit.PRINTF_FIFO_SIZE, 1 << 28)
SourceModule('__global__ void k() { printf("said\\n"); }').get_function("k")(block=256, grid=2000)
"""
    assert run_script(script).stdout.count("said\n") == 512_000


@pytest.mark.gpu(reason="the libraries need one")
@pytest.mark.parametrize("step", ["a + a", "a.sum()", "a.cumsum()", "a @ a", "graph.launch()"])
def test_a_stream_full_of_array_operations_sees_ctrl_c(step):
    run(
        "a = pycudac.gpuarray.ones((512, 512), 'f4')",
        "with pycudac.capture() as graph: a += 0",
        f"for _ in range(600): {step}",
        "_core._settle(); driver.Context.synchronize()",
        "spin(2 * 10**10, block=1)",
        "spun = driver.Event().record()",
        "threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()",
        "with pytest.raises(KeyboardInterrupt):",
        f"    while True: {step}",
        "os._exit(spun.query())",
    )
