"""Every name and argument in PyCUDA's manual exists here."""

import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
MANUAL = next(HERE.glob("downloads/pycuda-*/doc"), None)

# The manual has these, but PyCUDA itself does not.
ERRORS_IN_THE_MANUAL = set()


@pytest.mark.skipif(not MANUAL, reason="run `python tests/conformance/run.py --download-only`")
def test_the_documented_api_is_covered():
    command = [sys.executable, HERE / "documented_api.py", MANUAL]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert set(result.stdout.split()) == ERRORS_IN_THE_MANUAL
