"""Device memory shared between processes."""

import numpy as np
import pytest
from processes import run_script

import pycudac.driver as drv
from pycudac import gpuarray

NEGATE = """
import sys, numpy as np, pytest, pycudac, pycudac.driver as drv
from pycudac.gpuarray import GPUArray
for text in sys.argv[1:]:
    memory = drv.IPCMemoryHandle(bytearray.fromhex(text))
    drv.memcpy_htod(memory, -GPUArray(6, "i4", gpudata=memory).get())
    with pytest.raises(drv.LogicError):
        drv.memcpy_htod(memory, np.zeros(1 << 22, "i4"))
    values = pycudac.to_gpu(np.zeros(1, "i4")) + 1
    with pycudac.capture() as graph:  # closing must not spoil it
        memory.close()
        more = values + 1
    graph.launch()
    assert more.get() == 2
    with pytest.raises(drv.LogicError, match="freed"):
        int(memory)
"""


@pytest.mark.gpu(reason="the simulator's memory is private to a process")
def test_another_process_writes_to_an_allocation_and_to_a_slice():
    whole = drv.to_device(np.arange(1 << 19, dtype="i4"))
    _neighbour, pooled = (gpuarray.to_gpu(np.arange(10, dtype="i4")) for _ in range(2))
    drv.Context.synchronize()
    handles = [drv.mem_get_ipc_handle(whole), drv.mem_get_ipc_handle(pooled[2:8])]
    assert list(map(len, handles)) == [64, 80]
    run_script(NEGATE, *(handle.hex() for handle in handles))
    assert drv.from_device(whole, 6, "i4").tolist() == [0, -1, -2, -3, -4, -5]
    assert pooled.get().tolist() == [0, 1, -2, -3, -4, -5, -6, -7, 8, 9]


def test_bad_handles():
    with pytest.raises(ValueError, match="64 or 80 bytes, not 3"):
        drv.IPCMemoryHandle(b"abc")
    memory = drv.mem_alloc(64)
    memory.free()
    with pytest.raises(drv.LogicError, match="freed"):
        drv.mem_get_ipc_handle(memory)
