import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.sweep) for seed in range(1, 5))]
)
def test_no_nonsense_crashes_the_process(seed):
    command = [sys.executable, Path(__file__).with_name("misuse.py"), str(seed), "3000"]
    process = subprocess.run(command, capture_output=True, text=True, timeout=500)
    assert process.returncode == 0, process.stdout[-300:] + process.stderr
