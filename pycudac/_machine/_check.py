"""`python -m pycudac check`: runs a program under NVIDIA's compute-sanitizer."""

import os
import subprocess
import sys

from pycudac import _core
from pycudac._machine import _backend, _toolkit

TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
_USAGE = f"usage: python -m pycudac check [--tool {'|'.join(TOOLS)}] (script.py | -m module) [args]"


def check(arguments: list[str]) -> int:
    """Gives the program's exit code, or 1 if the tool found an error."""
    tool = "memcheck"
    if arguments and arguments[0].startswith("--tool="):
        arguments = [*arguments[0].split("=", 1), *arguments[1:]]
    if len(arguments) > 1 and arguments[0] == "--tool":
        _, tool, *arguments = arguments
    if not arguments or tool not in TOOLS:
        print(_USAGE, file=sys.stderr)
        return 2
    if _backend.is_simulated() or not _backend.gpu_present():
        raise SystemExit(
            "pycudac check needs a GPU. With none, PYCUDAC_DRIVER=sim runs the program on the "
            "simulator, which makes checks of its own."
        )
    try:
        sanitizer = _toolkit.program("compute-sanitizer", "nvidia-cuda-sanitizer-api")
    except _core.Error as error:
        raise SystemExit(str(error)) from None
    # pycudac raises for the driver's errors itself, and provokes a few on purpose. With host
    # backtraces, the tool keeps Python's objects alive.
    command = [sanitizer, "--tool", tool, "--error-exitcode", "1"]
    command += ["--report-api-errors", "no", "--show-backtrace", "device"]
    environment = {**os.environ, "PYCUDAC_UNDER_SANITIZER": "1", "PYCUDAC_DEFER": "0"}
    return subprocess.call([*command, sys.executable, *arguments], env=environment)
