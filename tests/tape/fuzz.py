"""Runs random programs eagerly, deferred and fused, and compares their bytes.

A program that fails is shrunk, and printed as a script. The exit code is then 1.
"""

import argparse
import ctypes
import itertools
import multiprocessing
import sys
import time
from dataclasses import replace

from fuzz_crowded import generate_crowded
from fuzz_generator import FEATURES, SIZES, Settings, generate

GRACE_SECONDS = 3
HUNG_SECONDS = 40
PROGRESS_SECONDS = 10


class Progress(ctypes.Structure):
    """Of one process, in memory that it shares with the main one."""

    _fields_ = [
        ("seed", ctypes.c_int64),
        ("passed", ctypes.c_int64),
        ("since", ctypes.c_double),
        ("shrinking", ctypes.c_bool),
    ]


def program_of(seed, options):
    """With --threads, every second program is run by that many at once."""
    settings = Settings(options.sizes, options.statements, options.repeats, options.without)
    program = generate_crowded(seed) if options.crowded else generate(seed, settings)
    return replace(program, threads=options.threads if seed % 2 else 1)


def report(seed, fault, program):
    print(f"# Seed {seed}: {fault}\n{program.script()}", flush=True)


def work(first, options, deadline, progress):
    """The processes take seeds in turn, so that they share palettes, and so the disk cache."""
    for seed in itertools.islice(itertools.count(first, options.processes), options.programs):
        if time.monotonic() > deadline:
            return
        progress.seed, progress.since = seed, time.monotonic()
        program = program_of(seed, options)
        if fault := program.fault():
            progress.shrinking = True
            print(f"# Seed {seed} failed, and is being shrunk: {fault}", flush=True)
            program, fault = program.shrunk(fault, options.shrink_seconds)
            report(seed, fault, program)
            sys.exit(1)
        progress.passed += 1


def has_failed(process, progress, options):
    """Ends the process, and reports what it could not."""
    code, seconds = process.exitcode, time.monotonic() - progress.since
    if code in (0, 1):
        return code == 1
    process.kill()
    if code is None and seconds < HUNG_SECONDS and not progress.shrinking:
        print(f"# Seed {progress.seed} was stopped after {seconds:.0f} s")
        return False
    fault = f"its process ended with code {code}" if code else f"unfinished after {seconds:.0f} s"
    report(progress.seed, fault, program_of(progress.seed, options))
    return True


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0, help="of the first program")
    add("--seconds", type=float, default=60, help="to run for, not counting any shrinking")
    add("--programs", type=int, help="the most that each process runs")
    add("--processes", type=int, default=1, help="each stops at its first failure")
    add("--threads", type=int, default=1, help="that run every second program at once")
    add("--crowded", action="store_true", help="run fuzz_crowded.py's programs instead")
    add("--sizes", nargs="+", choices=SIZES, default=Settings.sizes)
    add("--statements", type=int, default=Settings.statements, help="the most in a program")
    add("--repeats", type=int, default=Settings.repeats, help="the most of a program's loop")
    add("--without", nargs="+", choices=FEATURES, default=(), help="what programs leave out")
    add("--shrink-seconds", type=float, default=10)
    return parser.parse_args()


def main():
    options = parse_options()
    context = multiprocessing.get_context("spawn")
    deadline, workers = time.monotonic() + options.seconds, {}
    for first in range(options.seed, options.seed + options.processes):
        progress = context.RawValue(Progress, first, 0, time.monotonic())
        process = context.Process(target=work, args=(first, options, deadline, progress))
        process.start()
        workers[process] = progress

    def passed():
        return sum(progress.passed for progress in workers.values())

    def seconds_left(progress):
        grace = GRACE_SECONDS + options.shrink_seconds * progress.shrinking
        return deadline + grace - time.monotonic()

    for process, progress in workers.items():
        while process.is_alive() and seconds_left(progress) > 0:
            process.join(min(PROGRESS_SECONDS, seconds_left(progress)))
            print(f"# {passed()} so far; at seeds", *(p.seed for p in workers.values()), flush=True)
    failures = sum(has_failed(*worker, options) for worker in workers.items())
    print(f"{passed()} programs passed, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
