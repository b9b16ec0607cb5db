import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from pycudac import driver

EXAMPLE = Path(__file__).parents[2] / "examples/mpi_ranks.py"


def test_example_with_a_rank_on_each_device():
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    mpiexec = shutil.which("mpiexec.hydra", path=path)
    if not mpiexec or not importlib.util.find_spec("mpi4py"):
        pytest.skip("needs mpi4py and MPICH")
    on_loopback = ["-launcher", "fork", "-localhost", "127.0.0.1", "-hosts", "127.0.0.1"]
    done = subprocess.run(
        [mpiexec, *on_loopback, "-n", "2", sys.executable, "-m", "mpi4py", EXAMPLE],
        env={**os.environ, "UCX_TLS": "self,sm", "FI_TCP_IFACE": "lo"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "2000 cells match" in done.stdout
    devices = re.findall("works on (.*)", done.stdout)
    assert len(devices) == 2 and len(set(devices)) == min(2, driver.Device.count())
