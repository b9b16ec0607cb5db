"""Times pycudac beside the C floor and the peers that are installed.

Each library has a process of its own. They prepare and check a row together, then take turns at
timing a round while the rest are idle, so that a slow spell of the machine falls on all alike. The
exit code is 1 if pycudac failed a row; a missed target is only reported.
"""

import argparse
import contextlib
import datetime
import importlib.util
import json
import multiprocessing
import os
import platform
import sys
import tempfile
import time
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import report
import worker
from rows import FULL, GROUPS, TINY, all_rows
from targets import FLOOR, OURS

ROOT = Path(__file__).resolve().parents[2]
MOST_STARTS = 3
CACHE_VARIABLES = ("PYCUDAC_CACHE_DIR", "PYCUDA_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH")


class Failure(Exception):
    pass


class Library:
    """A worker process. One that dies, hangs or loses its context is started again."""

    def __init__(self, name, cpus, scale, patience):
        self.name, self.cpus, self.scale, self.patience = name, cpus, scale, patience
        self.starts, self.description, self.problem = 0, None, None
        self.start()

    def start(self):
        context = multiprocessing.get_context("spawn")
        self.connection, far_end = context.Pipe()
        arguments = (far_end, self.name, self.scale, self.cpus)
        self.process = context.Process(target=worker.serve, args=arguments, daemon=True)
        self.process.start()
        far_end.close()
        self.starts += 1
        self.state = "starting"

    def stop(self):
        self.process.kill()
        self.process.join()
        self.state = "stopped"

    def wait_until_ready(self):
        if self.state == "stopped" and self.description and self.starts < MOST_STARTS:
            self.start()
        if self.state == "starting":
            self.description = self.receive(patience=4 * self.patience)
            self.state = "ready"
        if self.state == "stopped":
            raise Failure(self.problem)

    def can_do(self, row):
        """One that never started fails every row, so that its column shows it."""
        return not self.description or row.as_run_by(self.name).work in self.description["work"]

    def send(self, *request):
        # A worker that has died shows in the answer.
        with contextlib.suppress(OSError):
            self.connection.send(request)

    def receive(self, patience=None):
        try:
            answered = self.connection.poll(patience or self.patience)
            outcome, value = self.connection.recv() if answered else ("lost", "no answer in time")
        except (EOFError, OSError):
            self.process.join(1)
            outcome, value = "lost", f"its process ended with code {self.process.exitcode}"
        if outcome == "lost":
            self.problem = value
            self.stop()
        if outcome != "done":
            raise Failure(value)
        return value

    def ask(self, *request):
        self.send(*request)
        return self.receive()


def measure(row, libraries, results):
    errors, medians = {}, {}

    def each(step, chosen):
        """Gives those for which the step gave something."""
        going_on = []
        for library in chosen:
            if library.name not in errors and library.can_do(row):
                try:
                    if step(library):
                        going_on.append(library)
                except Failure as failure:
                    errors[library.name] = str(failure)
        return going_on

    def time_round(library):
        if seconds := library.ask("time_round"):
            medians[library.name] = seconds
        return seconds

    def run_together(group):
        each(lambda library: library.send("prepare", row.as_run_by(library.name).name), group)
        each(Library.receive, group)
        while group:
            group = each(time_round, group)

    each(Library.wait_until_ready, libraries)
    # Every library's arrays at once could fill the device.
    if row.sweep and row.size > libraries[0].scale.large:
        for library in libraries:
            run_together([library])
            if library.can_do(row) and library.state == "ready":
                with contextlib.suppress(Failure):  # Its next row reports it.
                    library.ask("release")
    else:
        run_together(libraries)
    if finished := {name: seconds for name, seconds in medians.items() if name not in errors}:
        results["seconds"][row.name] = finished
    if errors:
        results["errors"][row.name] = errors


def is_installed(name):
    try:
        return name == FLOOR or importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:
        return False


def choose_rows(rows, patterns):
    """The rows that match, and the rows that their targets refer to."""
    chosen = set()
    for pattern in patterns:
        matches = [r for r in rows.values() if fnmatchcase(r.name, pattern) or r.group == pattern]
        if not matches:
            sys.exit(f"No row or group matches {pattern!r}. The rows: {' '.join(rows)}")
        chosen |= {row.name for row in matches}
        chosen |= {target.row for row in matches for target in row.targets}
    return [row for name, row in rows.items() if name in chosen]


def run(options, rows, scale):
    names = [name for name in report.LIBRARIES if name in options.libraries and is_installed(name)]

    def keys_for(row):
        return [(name, row.cpus) for name in names if name in (row.libraries or names)]

    results = {
        "date": datetime.date.today().isoformat(),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "cpus": len(os.sched_getaffinity(0)),
        "tiny": options.tiny,
        "versions": {},
        "seconds": {},
        "errors": {},
        "spent": {},
    }
    start = last = time.monotonic()

    def account(part):
        nonlocal last
        previous, last = last, time.monotonic()
        results["spent"][part] = results["spent"].get(part, 0) + last - previous
        if options.json:
            options.json.write_text(json.dumps(results, indent=1) + "\n")

    rows = [row for row in rows if keys_for(row)]
    keys = dict.fromkeys(key for row in rows for key in keys_for(row))
    libraries = {key: Library(*key, scale, options.patience) for key in keys}
    try:
        for library in libraries.values():
            with contextlib.suppress(Failure):  # Each of its rows reports it.
                library.wait_until_ready()
                results["versions"][library.name] = library.description["version"]
        account("starting")
        print(report.machine_line(results), report.heading_line(), sep="\n", flush=True)
        for index, row in enumerate(rows):
            if time.monotonic() - start > options.seconds:
                print(f"Out of time: {len(rows) - index} rows from {row.name} on were not run.")
                break
            measure(row, [libraries[key] for key in keys_for(row)], results)
            account(row.group)
            if not row.sweep:
                print(report.row_line(results, row), flush=True)
    finally:
        for library in libraries.values():
            library.stop()
    for sweep in report.sweeps(rows):
        print(report.sweep_line(results, sweep))
    print(*report.closing_lines(results, rows), sep="\n")
    print("seconds spent:", ", ".join(f"{k} {v:.1f}" for k, v in results["spent"].items()))
    return results


def render(path, root):
    results = json.loads(path.read_text())
    rows = all_rows(TINY if results["tiny"] else FULL)
    rows = [
        row for name, row in rows.items() if name in {**results["seconds"], **results["errors"]}
    ]
    for page in (root / "README.md", root / "docs" / "performance.md"):
        page.write_text(report.fill_page(page.read_text(), results, rows))
    (root / "docs" / "performance.svg").write_text(report.chart(results, rows))


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--libraries", nargs="+", choices=report.LIBRARIES, default=report.LIBRARIES)
    add("--rows", nargs="+", default=["*"], help=f"names, globs or groups: {', '.join(GROUPS)}")
    add("--json", type=Path, help="where to write the results")
    add("--tiny", action="store_true", help="sizes for the simulator: checks results, not speed")
    add("--seconds", type=float, default=float("inf"), help="start no row after this long")
    add("--patience", type=float, default=60, help="seconds until a step counts as hung")
    add("--render", type=Path, metavar="JSON", help="only update the manual's tables and chart")
    add("--root", type=Path, default=ROOT, help="the checkout that --render updates")
    return parser.parse_args()


def main():
    options = parse_options()
    if options.render:
        return render(options.render, options.root)
    scale = TINY if options.tiny else FULL
    rows = choose_rows(all_rows(scale), options.rows)
    with tempfile.TemporaryDirectory() as cache:
        # Idle BLAS threads spin, and would disturb another process's timing.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        if not options.tiny:
            for name in CACHE_VARIABLES:
                os.environ[name] = tempfile.mkdtemp(dir=cache)
        results = run(options, rows, scale)
    return int(any(OURS in errors for errors in results["errors"].values()))


if __name__ == "__main__":
    sys.exit(main())
