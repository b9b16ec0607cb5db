"""One library's process: prepares a row, checks its result, and times it."""

import contextlib
import gc
import importlib
import itertools
import math
import os
import statistics
import subprocess
import sys
from pathlib import Path
from time import perf_counter, process_time, thread_time

import numpy as np
from checks import compare
from operands import Operands, parameters_of, sample_positions
from program_run import ProgramRun
from programs.catalogue import PROGRAMS
from rows import all_rows
from targets import BASELINE, OURS

# Work slower than the first is timed in 3 rounds, and slower than the second in one.
SLOW_SECONDS = 0.1
VERY_SLOW_SECONDS = 0.45
# Up to this many elements the time is one host thread's, and CPUs differ more than libraries do.
HOST_BOUND_SIZE = 2**20
CHECKED_TAIL = 1024
QUIET_SECONDS = 0.2
LONGEST_SETTLING_SECONDS = 4
CACHE_VARIABLES = ("PYCUDAC_CACHE_DIR", "PYCUDA_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH")
STARTUP_WORK = ("import", "first_use")
STARTUP_SECONDS = 1.2
STARTUP_SCRIPT = """
from time import perf_counter
import numpy as np
data = np.arange(1024, dtype=np.float32)
start = perf_counter()
{0.IMPORT}
imported = perf_counter()
{0.FIRST_USE}
times = imported - start, perf_counter() - imported
assert total == 1023 * 1024, total
"""


@contextlib.contextmanager
def steady(one_cpu):
    allowed = os.sched_getaffinity(0)
    if one_cpu:
        os.sched_setaffinity(0, sorted(allowed)[:2][-1:])  # The first serves most interrupts.
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        os.sched_setaffinity(0, allowed)


def load_library(name, baseline):
    """The library's with_*.py. The baseline is pycudac as another checkout has it."""
    if name != BASELINE:
        return importlib.import_module("with_" + name.replace(".", "_"))
    sys.path.insert(0, str(baseline))
    os.chdir(baseline)  # Where the startup rows' processes look first.
    library = load_library(OURS, None)
    if Path(library.FOLDER).parent != baseline:
        raise ImportError(f"{baseline} has no pycudac")
    return library


def background_seconds():
    return process_time() - thread_time()


class Worker:
    def __init__(self, library, scale):
        self.library = library
        self.timings = getattr(library, "TIMINGS", {})
        self.scale = scale
        self.rows = all_rows(scale)
        self.operands = self.run = None
        self.medians = iter(())
        self.startup_samples = []

    def describe(self):
        work = [*self.library.WORK, *self.timings]
        work += STARTUP_WORK if hasattr(self.library, "IMPORT") else ()
        gpu = self.library.gpu() if hasattr(self.library, "gpu") else None
        return {"version": self.library.VERSION, "work": work, "gpu": gpu}

    def prepare(self, name, answer):
        """Does the work until it has compiled whatever it needs, and checks the result."""
        row = self.rows[name]
        if row.work in STARTUP_WORK:
            exec(STARTUP_SCRIPT.format(self.library), {})
            self.medians = self.startups(STARTUP_WORK.index(row.work))
            return
        if row.work in self.timings:
            self.medians = (timing() for timing in [self.timings[row.work]])
            return
        if row.program:
            self.load_program(name)
        else:
            self.operands = Operands(self.library, row, self.scale, self.operands)
        if row.settles and getattr(self.library, "COMPILES_WHEN_HOT", False):
            self.settle(row)
        result = self.repeat(row, 1)[0]
        if row.program:
            self.run.check(answer)
        elif row.expected:
            self.check(row, self.operands[row.output] if row.output else result)
        self.medians = self.rounds(row)

    def load_program(self, name):
        self.run = ProgramRun(self.library, PROGRAMS[self.rows[name].program], self.scale.tiny)
        self.library.synchronize()

    def first_run(self, name, answer):
        seconds = self.repeat(self.rows[name], 1)[1]
        self.run.check(answer)
        return seconds

    def settle(self, row):
        """Repeats the work until the process's other threads have been nearly idle for a while."""
        self.repeat(row, 1)
        repeats = 1
        start = quiet_since = perf_counter()
        while not self.scale.tiny and perf_counter() - quiet_since < QUIET_SECONDS:
            busy = background_seconds()
            took = self.repeat(row, repeats)[1]
            if background_seconds() - busy > took / 2:
                quiet_since = min(perf_counter(), start + LONGEST_SETTLING_SECONDS)
            repeats = math.ceil(repeats * row.round_seconds / took)
        if row.program:
            self.run.restart()

    def check(self, row, result):
        parts = result if isinstance(result, tuple) else (result,)
        if self.operands.copies > 1 and not isinstance(result, np.ndarray) and result.shape:
            parts, at = (result[-CHECKED_TAIL:],), np.arange(-CHECKED_TAIL, 0)
        else:
            at = sample_positions(parts[0].shape) if parts[0].shape else ()
        parts = [p if isinstance(p, np.ndarray) else self.library.to_host(p) for p in parts]
        names = parameters_of(row.expected)
        expected = row.expected(*(at if n == "at" else self.operands.on_host(n) for n in names))
        expected = expected if isinstance(expected, tuple) else (expected,)
        for part, right in zip(parts, expected, strict=True):
            compare(part[at], right, row.tolerance)

    def repeat(self, row, repeats):
        """The last result, and the seconds that all the calls and a closing wait took."""
        work = self.run if row.program else self.library.WORK[row.work]
        names = parameters_of(work)
        arguments = [repeats if name == "repeats" else self.operands[name] for name in names]
        # The floor takes `repeats`, and has its loop in C. So do launches, which are so short that
        # a Python function around each would count against every library but the floor.
        loop = itertools.repeat(None, 0 if "repeats" in names else repeats - 1)
        synchronize = self.library.synchronize
        synchronize()
        start = perf_counter()
        for _ in loop:
            work(*arguments)
        result = work(*arguments)
        synchronize()
        return result, perf_counter() - start

    def time_round(self):
        """The median so far of the seconds for one call, or None after the row's last round."""
        return next(self.medians, None)

    def rounds(self, row):
        repeats, wanted, samples, warm_up = 1, self.scale.rounds, [], False
        repeatable = row.round_seconds and not self.scale.tiny
        while len(samples) < wanted:
            with steady(one_cpu=row.size <= HOST_BOUND_SIZE):
                if warm_up:  # Another library has had the GPU and the caches since the last round.
                    self.repeat(row, repeats // 4 + 1)
                took = self.repeat(row, repeats)[1]
            warm_up = repeatable and took < SLOW_SECONDS
            if repeatable and took < row.round_seconds / 2:  # Too short to count.
                repeats = math.ceil(repeats * row.round_seconds / took)
                wanted, samples = self.scale.short_rounds, []
                continue
            samples.append(took / repeats)
            if repeatable and min(samples) > SLOW_SECONDS:
                wanted = 1 if min(samples) > VERY_SLOW_SECONDS else min(wanted, 3)
            yield statistics.median(samples) / row.calls

    def startups(self, index):
        """Of import or first use, in fresh processes. One process serves both rows."""

        def median():
            return statistics.median(sample[index] for sample in samples)

        script = STARTUP_SCRIPT.format(self.library) + "print(*times)"
        samples, spent = self.startup_samples, 0
        wanted = len(samples) or self.scale.rounds
        while len(samples) < wanted and spent < STARTUP_SECONDS:
            start = perf_counter()
            done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(done.stderr[-200:])
            spent += perf_counter() - start
            samples.append([float(word) for word in done.stdout.split()[-2:]])
            yield median()
        yield median()

    def release(self):
        """Gives the device's memory back, for the next library."""
        if self.operands:
            pages = self.operands.made.get("pages")
            self.operands.made = {} if pages is None else {"pages": pages}
        self.library.release()


def summary_of(error):
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


def serve(connection, library_name, scale, cpus, baseline, cache):
    """Answers each (method, *arguments) with ("done", value), ("failed", why) or ("lost", why)."""
    for name in CACHE_VARIABLES if cache else ():
        (cache / name).mkdir(parents=True, exist_ok=True)
        os.environ[name] = str(cache / name)
    if cpus:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cpus])
    try:
        worker = Worker(load_library(library_name, baseline), scale)
        worker.library.synchronize()
    except Exception as error:
        connection.send(("lost", summary_of(error)))
        return
    connection.send(("done", worker.describe()))
    while True:
        method, *arguments = connection.recv()
        try:
            reply = "done", getattr(worker, method)(*arguments)
        except Exception as error:
            reply = "failed", summary_of(error)
            try:
                worker.library.synchronize()
            except Exception:
                reply = "lost", reply[1]
        connection.send(reply)
