"""Every name and argument in PyCUDA's manual exists here."""

import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
MANUAL = next(HERE.glob("downloads/pycuda-*/doc"), None)

# PyCUDA itself has no such name, or takes the argument by position or under another name.
ERRORS_IN_THE_MANUAL = {
    *(f"driver.{handler}(array)" for handler in ("ArgumentHandler", "In", "Out", "InOut")),
    *(
        f"driver.{setter.format(side)}"
        for side in ("src", "dst")
        for setter in (
            "Memcpy2D.set_{}_array(array)",
            "Memcpy2D.set_{}_device(devptr)",
            "Memcpy2D.set_{}_host(buffer)",
            "Memcpy2D.set_{}_unified(buffer)",
            "Memcpy3DPeer.set_{}_context(ctx)",
        )
    ),
    *(f"driver.memset_d{bits}{form}(count)" for bits in (8, 16, 32) for form in ("", "_async")),
    "driver.Function.param_set(arg1)",
    "driver.TextureReference.set_format(fmt)",
    "driver.array3d_flags.2DARRAY",
    "driver.gpuarray_to_array(gpuparray)",
    "driver.make_multichannel_2d_array(matrix)",
    "driver.to_device(buffer)",
    "gpuarray.GPUArray.fill(scalar)",
    "gpuarray.GPUArray.squeeze(dtype)",
    "scan.ExclusiveScanKernel.__call__(queue)",
    "tools.register_dtype(name)",
}
# The flags of `gl`, and arguments that the kernel's own follow, so that they cannot be named.
LEFT_OUT = (
    "driver.graphics_register_flags",
    *(f"driver.Function.prepared_{c}call(" for c in ("", "async_", "timed_")),
)


@pytest.mark.skipif(not MANUAL, reason="run `python tests/conformance/run.py --download-only`")
def test_the_documented_api_is_covered():
    command = [sys.executable, HERE / "documented_api.py", MANUAL]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    gaps = {gap for gap in result.stdout.split() if not gap.startswith(LEFT_OUT)}
    assert gaps - ERRORS_IN_THE_MANUAL == set()
