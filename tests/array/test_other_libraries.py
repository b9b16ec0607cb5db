"""Exchange with PyTorch, CuPy, JAX and Numba. Each script checks both directions."""

import importlib.util
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

import pytest
from processes import run_script

pytestmark = pytest.mark.gpu(reason="the other libraries do not run on the simulator")

OURS = """
import gc
import numpy as np
import pytest
from pycudac import driver, gpuarray
from stream_kernels import N, NON_BLOCKING, add_one, slow_copy
host = np.arange(12, dtype="f4").reshape(3, 4)
sevens = gpuarray.full(N, 7, "i4")
add_one(gpuarray.empty(N, "i4"), sevens)

def slowly_produced():
    result = gpuarray.zeros(N, "i4")
    driver.Context.synchronize()
    slow_copy(result, sevens, driver.Stream(NON_BLOCKING))
    return result

def after_kernel(foreign):
    result = gpuarray.empty(N, "i4")
    add_one(result, foreign)
    return set(result.tolist())
"""

# One failure does not hide the next.
RUN_EACH = """
import sys, traceback
failures = []
for paragraph in sys.argv[1:]:
    try:
        exec(paragraph)
    except BaseException:
        failures.append(paragraph + "\\n" + traceback.format_exc())
sys.exit("\\n".join(failures) or 0)
"""

START = {
    "torch": "import torch; torch.zeros(1, device='cuda')",
    "cupy": "import cupy; cupy.zeros(1)",
    "jax": "import jax, jax.numpy as jnp; jnp.zeros(1).block_until_ready()",
    "numba": "from numba import cuda; cuda.device_array(1)",
}

CHECKS = {
    "torch": """
        for dtype in "? u1 i2 i8 f2 f4 c16".split():
            ours = gpuarray.to_gpu(host.astype(dtype)).T[1:]
            for theirs in torch.from_dlpack(ours), torch.as_tensor(ours, device="cuda"):
                assert theirs.data_ptr() == ours.ptr and theirs.tolist() == ours.tolist()
                back = gpuarray.from_dlpack(theirs)
                assert (back.ptr, back.strides, back.dtype) == (ours.ptr, ours.strides, ours.dtype)

        weights = torch.ones(N, device="cuda", requires_grad=True)
        assert gpuarray.asarray(weights).ptr == weights.data_ptr()
        with pytest.warns(driver.DtypeMismatchWarning):
            after_kernel(weights)
        assert gpuarray.asarray(torch.ones(2)).tolist() == [1, 1]
        assert gpuarray.asarray(weights.bfloat16()).itemsize == 2
        with pytest.raises((BufferError, RuntimeError)):
            gpuarray.asarray(torch.ones(2, dtype=torch.complex64, device="cuda").conj())

        side = torch.cuda.Stream()
        with torch.cuda.stream(side):
            theirs = torch.zeros(N, dtype=torch.int32, device="cuda").add_(1)
            torch.cuda._sleep(200_000_000)
            assert after_kernel(theirs.add_(4)) == {6}
            assert set(torch.from_dlpack(slowly_produced()).tolist()) == {7}
            torch.cuda._sleep(200_000_000)
            add_one(theirs, theirs, stream=side)
            assert set(theirs.tolist()) == {6}

        theirs, graph = torch.zeros(N, dtype=torch.int32, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            driver.memset_d32_async(theirs.data_ptr(), 4, N, torch.cuda.current_stream())
            add_one(theirs, theirs, torch.cuda.current_stream())
        assert not theirs.any()
        graph.replay()
        assert set(theirs.tolist()) == {5}

        kept = gpuarray.asarray(torch.full((N,), 3, device="cuda"))
        gc.collect()
        torch.zeros(N, dtype=torch.int64, device="cuda")
        assert set(kept.tolist()) == {3}
        alive_at_exit = torch.from_dlpack(sevens)
    """,
    "cupy": """
        ours = gpuarray.to_gpu(host)[::-1, ::2]
        for theirs in cupy.from_dlpack(ours), cupy.asarray(ours):
            assert theirs.data.ptr == ours.ptr and theirs.get().tolist() == ours.tolist()
        theirs = cupy.asarray(host).T[::2]
        back = gpuarray.asarray(theirs)
        assert back.ptr == theirs.data.ptr and back.tolist() == theirs.get().tolist()
        with pytest.warns(driver.DtypeMismatchWarning):
            after_kernel(cupy.zeros(N, "f4"))

        side = cupy.cuda.Stream(non_blocking=True)
        with side:
            theirs = cupy.zeros(N, "i4")
            slow_copy(theirs.data.ptr, sevens, side.ptr)
            assert after_kernel(theirs) == {8}
            assert set(cupy.from_dlpack(slowly_produced()).get().tolist()) == {7}
            assert set(cupy.asarray(slowly_produced()).get().tolist()) == {7}
        alive_at_exit = cupy.from_dlpack(sevens)
    """,
    "jax": """
        ours = gpuarray.to_gpu(host)
        theirs = jnp.from_dlpack(ours)
        assert theirs.unsafe_buffer_pointer() == ours.ptr and theirs.tolist() == host.tolist()
        doubled = theirs * 2
        back = gpuarray.from_dlpack(doubled)
        assert back.ptr == doubled.unsafe_buffer_pointer() and back.tolist() == (host * 2).tolist()

        slow = jax.jit(lambda x: jax.lax.fori_loop(0, 3000, lambda i, x: jnp.roll(x, 1) + 1, x))
        assert after_kernel(slow(jnp.zeros(N, "i4"))) == {3001}
        assert set(jnp.from_dlpack(slowly_produced()).tolist()) == {7}
    """,
    "numba": """
        ours = gpuarray.to_gpu(host)
        theirs = cuda.as_cuda_array(ours)
        assert theirs.copy_to_host().tolist() == host.tolist()
        assert gpuarray.asarray(theirs).ptr == ours.ptr

        side = driver.Stream(NON_BLOCKING)
        theirs = cuda.to_device(np.zeros(N, "i4"), cuda.external_stream(side.handle))
        slow_copy(theirs.__cuda_array_interface__["data"][0], sevens, side)
        assert after_kernel(theirs) == {8}
        assert set(cuda.as_cuda_array(slowly_produced()).copy_to_host().tolist()) == {7}
    """,
}


@pytest.mark.parametrize("library", CHECKS)
def test_exchange_in_both_import_orders(library):
    if not importlib.util.find_spec(library):
        pytest.skip(f"{library} is not installed")

    def run(parts):
        paragraphs = dedent(CHECKS[library]).split("\n\n")
        run_script(
            "\n".join([*parts, RUN_EACH]),
            *paragraphs,
            env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"},
        )

    with ThreadPoolExecutor(2) as executor:
        list(executor.map(run, [(OURS, START[library]), (START[library], OURS)]))
