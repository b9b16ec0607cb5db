"""A few of the fuzzer's programs, and that it finds and shrinks a fault."""

import subprocess
import sys
from pathlib import Path

import pytest
from processes import run_script

HERE = Path(__file__).parent


def fuzz(arguments):
    command = [sys.executable, HERE / "fuzz.py", "--seconds", "500", *arguments.split()]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.mark.parametrize("size, seed", [("small", 140), ("edge", 20)])
def test_random_programs_give_the_same_bytes_in_every_mode(size, seed):
    limits = "--programs 2 --statements 5 --repeats 3 --threads 2"
    assert "2 programs passed" in fuzz(f"--seed {seed} --sizes {size} {limits}")


def test_programs_that_crowd_the_same_blocks():
    assert "8 programs passed" in fuzz("--crowded --programs 8")


@pytest.mark.sweep
@pytest.mark.parametrize("seed", [1000, 2000, 3000])
def test_longer_programs_of_every_size(seed):
    assert "3 programs passed" in fuzz(f"--seed {seed} --programs 3 --threads 3")


PLANTED_FAULT = """
import sys
sys.path.insert(0, sys.argv[1])
from fuzz_program import Program
from pycudac import gpuarray

calls = iter(range(2, 1000))
gpuarray.positive = lambda x: x * next(calls)
setup = ["a0 = xp.asarray(data(0, 8, 'float32'))", "a1 = a0.copy()"]
body = ["a1 += a0", "t1 = xp.positive(a0 + a0) + a1", "a0 += a1"]
program = Program(setup, body, 3, "wild", threads=2)
shrunk, fault = program.shrunk(program.fault(), 100)
assert (len(shrunk.setup), len(shrunk.body), shrunk.repeats, shrunk.threads) == (1, 1, 1, 1), shrunk
assert "+" not in shrunk.body[0], shrunk
exec(shrunk.script())
"""


def test_a_result_that_changes_between_runs_is_found_and_shrunk():
    assert "default against eager: t1 after repeat 0" in run_script(PLANTED_FAULT, HERE).stdout
