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
from time import perf_counter

import numpy as np
from operands import Operands, parameters_of, sample_positions
from rows import all_rows

# Work slower than the first is timed in 3 rounds, and slower than the second in one.
SLOW_SECONDS = 0.1
VERY_SLOW_SECONDS = 0.45
# Up to this many elements the time is one host thread's, and CPUs differ more than libraries do.
HOST_BOUND_SIZE = 2**14
CHECKED_TAIL = 1024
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


class WrongResult(Exception):
    pass


def compare(actual, expected, tolerance):
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape:
        raise WrongResult(f"shape {actual.shape}, not {expected.shape}")
    if expected.dtype.kind != "f":
        tolerance = 0
    wrong = ~np.isclose(actual, expected, rtol=tolerance, atol=tolerance)
    if wrong.any():
        raise WrongResult(f"{actual[wrong][0]}, not {expected[wrong][0]} ({wrong.sum()} such)")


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


class Worker:
    def __init__(self, library_name, scale):
        self.library = importlib.import_module("with_" + library_name.replace(".", "_"))
        self.scale = scale
        self.rows = all_rows(scale)
        self.operands = None
        self.medians = iter(())
        self.startup_samples = []

    def describe(self):
        work = [*self.library.WORK, *(STARTUP_WORK if hasattr(self.library, "IMPORT") else ())]
        return {"version": self.library.VERSION, "work": work}

    def prepare(self, name):
        """Does the work once, which compiles whatever it needs, and checks the result."""
        row = self.rows[name]
        if row.work in STARTUP_WORK:
            exec(STARTUP_SCRIPT.format(self.library), {})
            self.medians = self.startups(STARTUP_WORK.index(row.work))
            return
        self.operands = Operands(self.library, row, self.scale, self.operands)
        result = self.repeat(row, 1)[0]
        if row.expected:
            self.check(row, self.operands[row.output] if row.output else result)
        self.medians = self.rounds(row)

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
        work = self.library.WORK[row.work]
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
        repeatable = row.round_seconds and wanted > 1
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


def serve(connection, library_name, scale, cpus):
    """Answers each (method, *arguments) with ("done", value), ("failed", why) or ("lost", why)."""
    if cpus:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cpus])
    try:
        worker = Worker(library_name, scale)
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
