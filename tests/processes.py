"""Runs Python in a fresh process, on the same driver as the suite."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

TESTS = Path(__file__).parent


def run_script(source, *arguments, env=None, returncode=0, timeout=200):
    """Runs `source` and returns the finished process, with its output as text.

    `env` adds to the environment; a value of None removes the variable. The exit code must be
    `returncode`, unless that is None. The script can import the helpers in this folder.
    """
    path = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": path, **(env or {})}
    process = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)],
        env={name: str(value) for name, value in environment.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert returncode in (None, process.returncode), (
        f"exit code {process.returncode}\n{process.stdout}\n{process.stderr}"
    )
    return process
