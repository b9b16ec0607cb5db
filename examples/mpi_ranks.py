"""Heat spreading around a ring, split between MPI ranks with one GPU each.

Usage: mpiexec -n 2 python mpi_ranks.py
"""

import numpy as np
from mpi4py import MPI

import pycudac
from pycudac import driver

CELLS_PER_RANK = 1000
STEPS = 50

SOURCE = """
// Cells 0 and n + 1 are copies of the neighbours' edges.
__global__ void diffuse(float *next, const float *heat, int n)
{
    int i = 1 + blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= n)
        next[i] = 0.25f * heat[i - 1] + 0.5f * heat[i] + 0.25f * heat[i + 1];
}
"""


def exchange_edges(world, heat):
    """`sendrecv` pickles the slices, which works whether or not the MPI knows about CUDA."""
    left, right = (world.rank - 1) % world.size, (world.rank + 1) % world.size
    heat[:1] = world.sendrecv(heat[-2:-1], dest=right, source=left)
    heat[-1:] = world.sendrecv(heat[1:2], dest=left, source=right)


def simulate(world, start):
    # Rank 0 compiles, and the others load its code on their own GPUs.
    module = world.bcast(pycudac.SourceModule(SOURCE) if world.rank == 0 else None)
    diffuse = module.get_function("diffuse")
    heat = pycudac.zeros(CELLS_PER_RANK + 2, np.float32)
    heat[1:-1] = pycudac.to_gpu(start.reshape(world.size, -1)[world.rank])
    spare = pycudac.zeros_like(heat)
    for _ in range(STEPS):
        exchange_edges(world, heat)
        diffuse(spare, heat, CELLS_PER_RANK, block=256, grid=(CELLS_PER_RANK + 255) // 256)
        heat, spare = spare, heat
    return heat[1:-1]


def main():
    world = MPI.COMM_WORLD
    start = np.random.default_rng(0).random(world.size * CELLS_PER_RANK, np.float32)
    rank_on_machine = world.Split_type(MPI.COMM_TYPE_SHARED).rank
    with pycudac.device(rank_on_machine % driver.Device.count()):
        heat = simulate(world, start)
        # Upper-case calls take buffers, which must be on the host unless the MPI is CUDA-aware.
        result = np.empty_like(start)
        world.Gather(heat.get(), result)
        devices = world.gather(str(heat.device))

    if world.rank == 0:
        expected = start
        for _ in range(STEPS):
            expected = 0.25 * np.roll(expected, 1) + 0.5 * expected + 0.25 * np.roll(expected, -1)
        np.testing.assert_allclose(result, expected, rtol=1e-5)
        for rank, device in enumerate(devices):
            print(f"rank {rank} works on {device}")
        print(f"{result.size} cells match NumPy's after {STEPS} steps")


if __name__ == "__main__":
    main()
