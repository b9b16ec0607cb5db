"""What `kernel.report()` gives."""

import ctypes
import math
import operator
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pycudac import _core
from pycudac._driver._enums import function_attribute
from pycudac._driver._occupancy import DeviceData, OccupancyRecord
from pycudac._machine import _backend, _toolkit

_LIMITS = {
    "device": "blocks per multiprocessor",
    "warps": "threads per multiprocessor",
    "regs": "registers",
    "smem": "shared memory",
}


@dataclass(frozen=True, repr=False)
class KernelReport:
    """What a kernel takes of a multiprocessor. Sizes are in bytes, and `local` is for one thread.

    `spill_stores` and `spill_loads` are the assembler's counts of bytes, and None for code that
    was not compiled from source to a cubin here. `blocks` is how many blocks of `threads` threads
    a multiprocessor runs at once, which fill the share `occupancy` of it.
    """

    name: str
    registers: int
    spill_stores: int | None
    spill_loads: int | None
    local: int
    static_shared: int
    dynamic_shared: int
    threads: int
    blocks: int
    occupancy: float
    limited_by: str
    ptx: str | None
    _symbol: str = field(compare=False)
    _image: bytes = field(compare=False)

    @cached_property
    def sass(self) -> str:
        """The kernel's machine code, as NVIDIA's nvdisasm shows it."""
        if not self._image.startswith(b"\x7fELF"):
            raise _core.LogicError("only a kernel that was loaded from a cubin has SASS to show")
        command = _toolkit.program("nvdisasm", "nvidia-cuda-nvdisasm")
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "kernel.cubin")
            with open(path, "wb") as file:
                file.write(self._image)
            done = subprocess.run([command, "-c", path], capture_output=True, text=True)
        if done.returncode:
            raise _core.RuntimeError(f"{command} failed: {done.stderr}")
        sections = re.split(r"^(?=//-+ \.text\.)", done.stdout, flags=re.MULTILINE)
        return next((text for text in sections if f" .text.{self._symbol} " in text), done.stdout)

    def __repr__(self) -> str:
        spills = f"{self.spill_stores} bytes stored, {self.spill_loads} loaded"
        return (
            f"kernel {self.name}\n"
            f"  registers  {self.registers} a thread\n"
            f"  spills     {'unknown' if self.spill_stores is None else spills}\n"
            f"  local      {self.local} bytes a thread\n"
            f"  shared     {self.static_shared} bytes static, {self.dynamic_shared} dynamic\n"
            f"  occupancy  {self.occupancy:.0%}: {self.blocks} blocks of {self.threads} threads, "
            f"limited by {self.limited_by}"
        )


def _blocks_by_driver(kernel: _core.Function, threads: int, shared: int) -> int:
    """The driver also knows of a carve-out, and counts only the shared memory that is allowed."""
    allowed = function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES
    if shared > kernel.get_attribute(allowed):
        kernel.set_attribute(allowed, shared)
    blocks = ctypes.c_int()
    _backend.call_driver(
        "cuOccupancyMaxActiveBlocksPerMultiprocessor",
        ctypes.byref(blocks),
        ctypes.c_void_p(kernel.handle),
        threads,
        ctypes.c_size_t(shared),
    )
    return blocks.value


def _count_threads(block: Any) -> int:
    try:
        return math.prod(map(operator.index, block))
    except TypeError:
        return operator.index(block)


def make_report(
    kernel: _core.Function, block: Any, shared: int, symbol: str, notes: str, image: bytes
) -> KernelReport:
    """The kernel's context is current. With no block, it takes the one of highest occupancy."""
    device = DeviceData()
    registers, static, most = (
        kernel.num_regs,
        kernel.shared_size_bytes,
        kernel.max_threads_per_block,
    )

    def record(threads: int) -> OccupancyRecord:
        return OccupancyRecord(device, threads, static + shared, registers)

    if block is None:
        sizes = range(most, 0, -device.warp_size)
        threads = max(sizes, key=lambda size: record(size).occupancy)
    elif (threads := _count_threads(block)) > most:
        raise ValueError(f"kernel '{kernel.name}' allows {most} threads a block, not {threads}")
    model = record(threads)
    is_simulated = _backend.is_simulated()
    blocks = model.tb_per_mp if is_simulated else _blocks_by_driver(kernel, threads, shared)
    spills = re.search(
        rf"properties for {re.escape(symbol)}\n.* (\d+) bytes spill stores, (\d+) bytes", notes
    )
    return KernelReport(
        name=kernel.name,
        registers=registers,
        spill_stores=int(spills[1]) if spills else None,
        spill_loads=int(spills[2]) if spills else None,
        local=kernel.local_size_bytes,
        static_shared=static,
        dynamic_shared=shared,
        threads=threads,
        blocks=blocks,
        occupancy=blocks * -(-threads // device.warp_size) / device.warps_per_mp,
        limited_by=_LIMITS[model.limited_by],
        ptx=kernel.ptx,
        _symbol=symbol,
        _image=image,
    )
