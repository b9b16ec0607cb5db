"""One library's process: prepares a row, checks its result, and times it."""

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


class Worker:
    def __init__(self, library_name, scale):
        self.library = importlib.import_module("with_" + library_name.replace(".", "_"))
        self.scale = scale
        self.rows = all_rows(scale)
        self.operands = None
        self.startup_samples = []

    def describe(self):
        work = [*self.library.WORK, *(STARTUP_WORK if hasattr(self.library, "IMPORT") else ())]
        return {"version": self.library.VERSION, "work": work}

    def prepare(self, name):
        """Does the work once, which compiles whatever it needs, and checks the result."""
        row = self.rows[name]
        if row.work in STARTUP_WORK:
            exec(STARTUP_SCRIPT.format(self.library), {})
            return
        self.operands = Operands(self.library, row, self.scale, self.operands)
        result = self.repeat(row, 1)[0]
        if row.expected:
            self.check(row, self.operands[row.output] if row.output else result)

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

    def time(self, name):
        """Median seconds for one call."""
        row = self.rows[name]
        if row.work in STARTUP_WORK:
            index = STARTUP_WORK.index(row.work)
            return statistics.median(sample[index] for sample in self.startups())
        gc.disable()
        try:
            return statistics.median(self.rounds(row)) / row.calls
        finally:
            gc.enable()

    def rounds(self, row):
        """Seconds for one call in each round. A round that proves too short is a warm-up."""
        repeats, wanted, samples = 1, self.scale.rounds, []
        while len(samples) < wanted:
            took = self.repeat(row, repeats)[1]
            if row.round_seconds and wanted > 1 and took < row.round_seconds / 2:
                repeats, samples = math.ceil(repeats * row.round_seconds / took), []
                continue
            samples.append(took / repeats)
            if row.round_seconds and min(samples) > SLOW_SECONDS:
                wanted = 1 if min(samples) > VERY_SLOW_SECONDS else min(wanted, 3)
        return samples

    def startups(self):
        """(import, first use) in fresh processes. One process serves both rows."""
        script = STARTUP_SCRIPT.format(self.library) + "print(*times)"
        deadline = perf_counter() + STARTUP_SECONDS
        samples = self.startup_samples
        if samples:
            return samples
        while not samples or (len(samples) < self.scale.rounds and perf_counter() < deadline):
            done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(done.stderr[-200:])
            samples.append([float(word) for word in done.stdout.split()[-2:]])
        return samples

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
