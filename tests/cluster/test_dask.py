import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from processes import run_script

from pycudac import driver, gpuarray

da = pytest.importorskip("dask.array")

EXAMPLE = Path(__file__).parents[2] / "examples/dask_cluster.py"
HOST = np.random.default_rng(0).random((6, 4), np.float32)

COMMON = {
    "arithmetic": lambda x: np.exp(x) * 2 - x,
    "sum": lambda x: x.sum(),
    "mean": lambda x: x.mean(axis=0),
    "slice": lambda x: x[1:5, ::-2].T,
    "rechunk": lambda x: x.rechunk((2, 4)) if hasattr(x, "rechunk") else x,
    "matmul": lambda x: x @ x.T,
    "concatenate": lambda x: np.concatenate([x, x], axis=1),
}
FURTHER = {
    "std": lambda x: x.std(axis=1, ddof=1),
    "var": lambda x: x.var(),
    "min": lambda x: x.min(axis=1, keepdims=True),
    "max": lambda x: x.max(),
    "prod": lambda x: x.prod(axis=0),
    "any": lambda x: (x > 0.9).any(axis=0),
    "all": lambda x: (x > 0.1).all(),
    "argmax": lambda x: x.argmax(axis=0),
    "argmin": lambda x: x.argmin(),
    "cumsum": lambda x: x.cumsum(axis=0),
    "astype": lambda x: (x * 9).astype("i4"),
    "where": lambda x: np.where(x > 0.5, x, 0),
    "clip": lambda x: x.clip(0.2, 0.8),
    "reshape": lambda x: x.reshape(3, 2, 4),
    "ravel": lambda x: x.ravel(),
    "stack": lambda x: np.stack([x, x], axis=2),
    "broadcast": lambda x: np.broadcast_to(x[:, None], (6, 3, 4)),
    "squeeze": lambda x: x[:1].squeeze(),
    "row": lambda x: x[4],
    "element": lambda x: x[4, 1],
    "take": lambda x: x[[5, 0, 2]],
    "mask": lambda x: x[x > 0.5],
    "tensordot": lambda x: np.tensordot(x, x, (0, 0)),
    "dot": lambda x: np.dot(x, x[0]),
    "roll": lambda x: np.roll(x, 2, 0),
    "diff": lambda x: np.diff(x, axis=0),
    "with a GPUArray": lambda x: x + (x[0].compute() if hasattr(x, "dask") else x[0]),
    "zeros_like": lambda x: np.zeros_like(x) + x,
    "overlap": lambda x: x.map_overlap(np.negative, 1, "reflect") if hasattr(x, "dask") else -x,
}


@pytest.mark.parametrize(
    "name", [*COMMON, *(pytest.param(name, marks=pytest.mark.sweep) for name in FURTHER)]
)
def test_chunks_stay_on_the_gpu(name):
    function = {**COMMON, **FURTHER}[name]
    result = function(da.from_array(gpuarray.to_gpu(HOST), chunks=(3, 2))).compute()
    expected = function(HOST)
    assert isinstance(result, gpuarray.GPUArray)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(result.get(), expected, rtol=1e-5)


def test_registered_when_dask_is_imported_first():
    run_script("""
        import dask.array as da, pycudac
        assert da.from_array(pycudac.ones((6, 4), "f4"), 3).mean(axis=0).compute().get()[0] == 1
    """)


def test_example_with_a_worker_on_each_device():
    pytest.importorskip("distributed")
    done = subprocess.run(
        [sys.executable, EXAMPLE, "2"], capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "covariance matches" in done.stdout
    processes, devices = zip(*re.findall(r"process (\d+) works on (.*)", done.stdout), strict=True)
    assert len(set(processes)) == 2 and len(set(devices)) == min(2, driver.Device.count())
