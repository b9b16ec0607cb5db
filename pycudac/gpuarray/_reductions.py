"""Reductions and running totals."""

from pycudac._core import (
    all,
    any,
    argmax,
    argmin,
    cumprod,
    cumsum,
    dot,
    max,
    mean,
    min,
    prod,
    std,
    subset_dot,
    subset_max,
    subset_min,
    subset_sum,
    sum,
    var,
)

amax = max
amin = min

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "cumprod",
    "cumsum",
    "dot",
    "max",
    "mean",
    "min",
    "prod",
    "std",
    "subset_dot",
    "subset_max",
    "subset_min",
    "subset_sum",
    "sum",
    "var",
]
