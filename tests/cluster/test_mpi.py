import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from processes import run_script

from pycudac import driver

EXAMPLE = Path(__file__).parents[2] / "examples/mpi_ranks.py"

# For each MPI: its launcher's names, and the options that keep it on this machine's loopback.
LAUNCHERS = {
    "MPICH": (["mpiexec.hydra"], "-launcher fork -localhost 127.0.0.1 -hosts 127.0.0.1"),
    "Open MPI": (
        ["orterun", "mpiexec.openmpi"],
        "--allow-run-as-root --oversubscribe --bind-to none --mca plm isolated "
        "--mca oob_tcp_if_include lo --mca pml ob1 --mca btl self,vader",
    ),
}


def launcher():
    """That of the MPI which mpi4py loads; any other would start unconnected processes."""
    script = """
        import mpi4py
        mpi4py.rc.initialize = False
        from mpi4py import MPI
        print(MPI.get_vendor()[0])
    """
    names, options = LAUNCHERS.get(run_script(script, returncode=None).stdout.strip(), ([], ""))
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    for name in names:
        if program := shutil.which(name, path=path):
            return [program, *options.split()]
    pytest.skip("needs mpi4py, with MPICH or Open MPI and its launcher")


def test_example_with_a_rank_on_each_device():
    done = subprocess.run(
        [*launcher(), "-n", "2", sys.executable, "-m", "mpi4py", EXAMPLE],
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
