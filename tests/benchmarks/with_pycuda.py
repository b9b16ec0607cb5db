"""PyCUDA. Its arrays cannot broadcast, mix layouts or reduce along an axis."""

import numpy_style
import pycuda.autoinit
import pycuda_style
from pycuda import compiler, cumath, driver, gpuarray

VERSION = pycuda.VERSION_TEXT
IMPORT = "import pycuda.driver, pycuda.gpuarray as gpuarray"
FIRST_USE = """
import pycuda.autoinit
a = gpuarray.to_gpu(data); total = float(gpuarray.sum(a + a).get())
"""

to_device = gpuarray.to_gpu
to_host = gpuarray.GPUArray.get
concatenate, where = gpuarray.concatenate, gpuarray.where
exp, log, sqrt = cumath.exp, cumath.log, cumath.sqrt
synchronize = driver.Context.synchronize
# With no pool, each array's memory has gone back already.
release = synchronize

CONTIGUOUS_WORK = "upload download slice add shifted staggered exp chain black-scholes"
OPERANDS = pycuda_style.operands(compiler)
WORK = {
    **{name: numpy_style.WORK[name] for name in CONTIGUOUS_WORK.split()},
    **pycuda_style.work(compiler, gpuarray),
    "sum": lambda a: gpuarray.sum(a),
}
