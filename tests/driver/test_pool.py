import gc
import random

import pytest
import simulator
from stream_kernels import NON_BLOCKING, N, fill, filled, kernel, pooled, slow_copy, values

import pycudac
from pycudac import _core, driver, gpuarray, pool

MIB = 2**20


@pytest.fixture(autouse=True)
def fresh_pool():
    context = driver.Device(0).make_context()
    yield
    context.detach()


def test_statistics_and_trim():
    blocks = [_core._pool_allocate(MIB) for _ in range(3)]
    blocks.pop().free()
    assert pool.statistics()[:2] == (2 * MIB, 3 * MIB)
    blocks.clear()
    assert pool.statistics().held >= 3 * MIB
    pool.trim()
    assert pool.statistics()[:4] == (0, 0, 0, None)


def test_one_stream_reuses_a_block_at_once():
    source = filled(1)
    for _ in range(5000):
        driver.memcpy_dtod(pooled(), source, 4)
    assert pool.statistics().misses == 1


@pytest.mark.simulator
def test_one_stream_pays_no_driver_call_for_safety():
    fill(pooled(), 1)
    names = ("cuEventRecord", "cuStreamQuery", "cuStreamSynchronize", "cuCtxSynchronize")
    before = [simulator.call_count(name) for name in names]
    for _ in range(10):
        fill(pooled(), 1)
    assert [simulator.call_count(name) for name in names] == before


def test_the_limit():
    pool.set_limit(8 * MIB)
    held = _core._pool_allocate(6 * MIB)
    with pytest.raises(MemoryError, match="set_limit"):
        _core._pool_allocate(6 * MIB)
    del held
    _core._pool_allocate(7 * MIB)
    assert pool.statistics().held <= 8 * MIB
    pool.set_limit(None)
    _core._pool_allocate(9 * MIB)
    assert pool.statistics().limit is None


@pytest.mark.parametrize("seed", range(3))
def test_varied_sizes_hold_little_more_than_the_peak(seed):
    chance = random.Random(seed)
    live = [None] * 24
    for _ in range(300):
        live[chance.randrange(len(live))] = _core._pool_allocate(int(2 ** chance.uniform(8, 25)))
    for still_live in (live, []):
        live[:] = still_live
        statistics = pool.statistics()
        assert statistics.held <= 1.25 * statistics.peak


def test_blocks_never_overlap():
    chance = random.Random(0)
    streams = [driver.Stream(), driver.Stream(NON_BLOCKING)]
    live = {}
    for step in range(600):
        with chance.choice(streams):
            size = chance.randrange(1, 50_000)
            memory = _core._pool_allocate(size)
            driver.memset_d8(memory, step % 256, size)
            live[chance.randrange(40)] = (memory, size, step % 256)
    driver.Context.synchronize()
    assert all((driver.from_device(m, size, "u1") == byte).all() for m, size, byte in live.values())


@pytest.mark.simulator
def test_running_out_anywhere_trims_the_pool():
    _core._pool_allocate(4 * MIB)
    with simulator.failing_call(1, "cuMemAlloc", simulator.OUT_OF_MEMORY):
        driver.mem_alloc(16)
    assert pool.statistics().held == 0


STREAMS = {
    "default": lambda: None,
    "blocking": driver.Stream,
    "non-blocking": lambda: driver.Stream(NON_BLOCKING),
}


@pytest.mark.parametrize("reader", STREAMS)
@pytest.mark.parametrize("writer", STREAMS)
@pytest.mark.parametrize("passed_as", [lambda memory: memory, int], ids=["object", "integer"])
def test_a_temporary_is_not_reused_under_a_slow_reader(reader, writer, passed_as):
    reading, writing = STREAMS[reader](), STREAMS[writer]()
    result, temporary = filled(0), filled(1)
    slow_copy(result, passed_as(temporary), reading)
    del temporary
    successors = [pooled() for _ in range(4)]
    for successor in successors:
        fill(passed_as(successor), 2, writing)
    if writing:
        writing.synchronize()
    assert values(result) == {1}


@pytest.mark.parametrize("passed_as", [lambda memory: memory, int], ids=["object", "integer"])
def test_a_reused_block_waits_for_its_last_user_on_a_new_stream(passed_as):
    other = driver.Stream(NON_BLOCKING)
    result, temporary = filled(0), filled(1)
    where = repr(temporary)
    slow_copy(result, temporary)
    del temporary
    successor = pooled()
    assert repr(successor) == where
    fill(passed_as(successor), 2, other)
    other.synchronize()
    assert values(result) == {1}


def test_blocks_used_on_many_streams_come_back():
    kernel("fill")
    streams = [driver.Stream(NON_BLOCKING) for _ in range(3)]
    for _ in range(100):
        memory = _core._pool_allocate(4 * MIB)
        for stream in streams:
            fill(memory, 1, stream)
    assert pool.statistics().held < 100 * MIB
    del memory
    pool.trim()
    assert pool.statistics().held == 0


def test_memory_freed_under_another_context_s_work_is_not_reused():
    temporary = filled(1)
    other = driver.Device(0).make_context()
    result = filled(0)
    slow_copy(result, result)
    driver.memcpy_dtod(result, temporary, 4 * N)
    other.pop()
    temporary.free()
    successor = filled(2)
    other.push()
    seen = values(result)
    other.detach()
    assert seen == {1} and values(successor) == {2}
    del successor
    assert pool.statistics().in_use == 0


@pytest.fixture
def no_automatic_collection():
    thresholds = gc.get_threshold()
    gc.set_threshold(0)
    yield
    gc.set_threshold(*thresholds)


def drop_in_a_cycle(memory):
    cycle = [memory]
    cycle.append(cycle)


def test_dead_cycles_do_not_count_against_the_limit(no_automatic_collection):
    pool.set_limit(8 * MIB)
    for _ in range(3):
        drop_in_a_cycle(_core._pool_allocate(6 * MIB))
    assert pool.statistics().held <= 8 * MIB


def test_a_full_pool_uses_the_gaps_that_dead_cycles_leave(no_automatic_collection):
    neighbour = _core._pool_allocate(MIB)
    drop_in_a_cycle(_core._pool_allocate(MIB))
    pool.set_limit(2 * MIB)
    successor = _core._pool_allocate(MIB)
    assert pool.statistics().held == 2 * MIB and successor != neighbour


@pytest.mark.parametrize("operation", ["sum", "cumsum"])
@pytest.mark.parametrize("captured", [False, True])
def test_an_operations_scratch_is_not_reused_before_it_has_run(operation, captured):
    array, stream = gpuarray.ones(2**18, "i4"), driver.Stream(NON_BLOCKING)
    source, target = filled(0), filled(0)
    expected = getattr(array, operation)(stream=stream).get(stream=stream)
    driver.Context.synchronize()
    slow_copy(target, source, stream)
    with pycudac.capture() if captured else stream as graph:
        result = getattr(array, operation)()
    successors = [_core._pool_allocate(512) for _ in range(64)]
    for successor in successors:
        driver.memcpy_htod(successor, b"\7" * 512)
    if captured:
        graph.launch()
    driver.Context.synchronize()
    assert all((driver.from_device(memory, 512, "u1") == 7).all() for memory in successors)
    assert (result.get() == expected).all()
