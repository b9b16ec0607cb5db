"""A dask.array whose chunks are GPUArrays, on a cluster with one worker for each GPU.

Usage: python dask_cluster.py [workers]
"""

import logging
import os
import sys

import dask.array as da
import numpy as np
from distributed import Client, Nanny, Scheduler, SpecCluster

import pycudac
from pycudac import driver

SOURCE = """
__global__ void soften(float *out, const float *x, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = x[i] / (1 + fabsf(x[i]));
}
"""


def local_cluster(workers, devices):
    """Each worker is a process, whose CUDA_DEVICE says which GPU it uses."""
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return SpecCluster(
        scheduler={"cls": Scheduler, "options": {**loopback, "port": 0}},
        workers={
            index: {
                "cls": Nanny,
                "options": {
                    **loopback,
                    "nthreads": 1,
                    "silence_logs": logging.WARNING,
                    "env": {"CUDA_DEVICE": index % devices},
                },
            }
            for index in range(workers)
        },
        silence_logs=logging.WARNING,
    )


def apply_kernel(chunk, kernel):
    chunk = pycudac.asarray(chunk, order="C")  # the kernel needs C order, with no gaps
    out = pycudac.empty_like(chunk)
    kernel(out, chunk, chunk.size, block=256, grid=(chunk.size + 255) // 256)
    return out


def device_in_use():
    return os.getpid(), pycudac.empty(1).device


def main():
    devices = driver.Device.count()
    workers = int(sys.argv[1]) if len(sys.argv) > 1 else devices
    host = np.random.default_rng(0).standard_normal((400, 60), np.float32)
    # Compiled here once. Pickled, it loads on whichever GPU the worker has.
    soften = pycudac.SourceModule(SOURCE).get_function("soften")

    with local_cluster(workers, devices) as cluster, Client(cluster) as client:
        client.wait_for_workers(workers)
        for process, device in client.run(device_in_use).values():
            print(f"process {process} works on {device}")

        # `meta` tells Dask the type of the chunks.
        meta = pycudac.empty((0, 0), np.float32)
        x = da.from_array(host, chunks=(100, 60)).map_blocks(pycudac.to_gpu, meta=meta)
        y = x.map_blocks(apply_kernel, soften, meta=meta)
        centred = y - y.mean(axis=0)
        covariance = (centred.T @ centred / (len(host) - 1)).compute()

    assert isinstance(covariance, pycudac.GPUArray)
    expected = np.cov(host / (1 + abs(host)), rowvar=False)
    np.testing.assert_allclose(covariance.get(), expected, atol=1e-5)
    print(f"the {covariance.shape} covariance matches NumPy's")


if __name__ == "__main__":
    main()
