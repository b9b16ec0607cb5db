"""Run outside the checkout by a fresh venv's Python: is the install whole, and its own?"""

import sys
from pathlib import Path

import pycudac
from pycudac import compiler

SOURCE = """
#include <cuda_fp16.h>
#include <curand_kernel.h>

__global__ void draw(__half *out)
{
    curandState state;
    curand_init(1, threadIdx.x, 0, &state);
    out[threadIdx.x] = __float2half(curand_uniform(&state));
}
"""

package = Path(pycudac.__file__).parent
assert package.is_relative_to(sys.prefix), package
for name in ("py.typed", "_core.pyi"):
    assert (package / name).is_file(), name

assert compiler.compile(SOURCE, arch="sm_90", cache_dir=False).startswith(b"\x7fELF")
maps = Path("/proc/self/maps").read_text()
nvrtc = {Path(word) for word in maps.split() if "libnvrtc" in word}
assert nvrtc and all(path.is_relative_to(Path(sys.prefix).resolve()) for path in nvrtc), nvrtc
print(f"cuda_fp16.h and curand_kernel.h compile with {max(nvrtc).name}")
