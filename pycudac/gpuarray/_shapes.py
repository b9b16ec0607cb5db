"""NumPy's functions that rearrange, join and split arrays."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pycudac._core import GPUArray, _roll, _strided_view, asarray, broadcast_to, concatenate
from pycudac._core import stack as stack  # stored pickles look for it here

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

__all__ = [
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "column_stack",
    "copy",
    "diagonal",
    "dstack",
    "expand_dims",
    "flip",
    "hstack",
    "moveaxis",
    "ravel",
    "repeat",
    "reshape",
    "roll",
    "split",
    "squeeze",
    "swapaxes",
    "tile",
    "transpose",
    "vstack",
]

Axes = int | Sequence[int]


def _integers(values: Any) -> list[int]:
    return [operator.index(value) for value in (values if np.iterable(values) else [values])]


def _axis(axis: int, ndim: int) -> int:
    axis = operator.index(axis)
    if not -ndim <= axis < ndim:
        raise np.exceptions.AxisError(axis, ndim)
    return axis % ndim


def _distinct_axes(axes: Axes, ndim: int) -> list[int]:
    resolved = [_axis(axis, ndim) for axis in _integers(axes)]
    if len(set(resolved)) < len(resolved):
        raise ValueError("repeated axis")
    return resolved


def _along(axis: int, part: slice) -> tuple[slice, ...]:
    return (slice(None),) * axis + (part,)


def reshape(
    a: Any, *shape: Any, order: str = "C", copy: bool | None = None, stream: Any = None
) -> GPUArray:
    """The same elements with another shape: a view where the strides allow it."""
    return asarray(a, stream=stream).reshape(*shape, order=order, copy=copy, stream=stream)


def ravel(a: Any, order: str = "C", stream: Any = None) -> GPUArray:
    """The elements along one contiguous axis: a view where they already lie so."""
    return asarray(a, stream=stream).ravel(order, stream)


def transpose(a: Any, axes: Sequence[int] | None = None) -> GPUArray:
    """A view with the axes in this order; by default reversed."""
    return asarray(a).transpose(axes)


def swapaxes(a: Any, axis1: int, axis2: int) -> GPUArray:
    """A view with two axes exchanged."""
    return asarray(a).swapaxes(axis1, axis2)


def squeeze(a: Any, axis: int | tuple[int, ...] | None = None) -> GPUArray:
    """A view without the axes of length 1, or without the given ones."""
    return asarray(a).squeeze(axis)


def copy(a: Any, order: str = "K", stream: Any = None) -> GPUArray:
    """A copy without gaps."""
    return asarray(a, None, order, True, stream)


def moveaxis(a: Any, source: Axes, destination: Axes) -> GPUArray:
    """A view with some axes moved to new places, and the others in their old order."""
    array = asarray(a)
    sources = _distinct_axes(source, array.ndim)
    destinations = _distinct_axes(destination, array.ndim)
    if len(sources) != len(destinations):
        raise ValueError("`source` and `destination` must have the same number of elements")
    moved = dict(zip(destinations, sources, strict=True))
    others = (axis for axis in range(array.ndim) if axis not in sources)
    return array.transpose([moved[i] if i in moved else next(others) for i in range(array.ndim)])


def expand_dims(a: Any, axis: Axes) -> GPUArray:
    """A view with axes of length 1 at these places."""
    array = asarray(a)
    ndim = array.ndim + len(_integers(axis))
    added = _distinct_axes(axis, ndim)
    return array[tuple(None if i in added else slice(None) for i in range(ndim))]


def flip(m: Any, axis: Axes | None = None) -> GPUArray:
    """A view with these axes reversed; by default all of them."""
    array = asarray(m)
    flipped = range(array.ndim) if axis is None else _distinct_axes(axis, array.ndim)
    return array[tuple(slice(None, None, -1 if i in flipped else 1) for i in range(array.ndim))]


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> GPUArray:
    """A read-only view of a diagonal, which becomes the last axis."""
    array = asarray(a)
    if array.ndim < 2:
        raise ValueError("diag requires an array of at least two dimensions")
    corner = moveaxis(array, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    shape = (*corner.shape[:-2], min(corner.shape[-2:]))
    view = _strided_view(corner, shape, (*corner.strides[:-2], sum(corner.strides[-2:])))
    return broadcast_to(view, shape)


def broadcast_arrays(*args: Any) -> tuple[GPUArray, ...]:
    """Read-only views of the arrays with their common shape."""
    arrays = _on_one_device(args)
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    return tuple(broadcast_to(array, shape) for array in arrays)


def _on_one_device(values: Iterable[Any], stream: Any = None) -> list[GPUArray]:
    """Host values go where the first GPUArray is."""
    values = list(values)
    first = next((value for value in values if isinstance(value, GPUArray)), None)
    if first is None or all(isinstance(value, GPUArray) for value in values):
        return [asarray(value, stream=stream) for value in values]
    first._context.push()
    try:
        return [asarray(value, stream=stream) for value in values]
    finally:
        first._context.pop()


def _at_least(values: Iterable[Any], *added_axes: Axes, stream: Any = None) -> list[GPUArray]:
    """`added_axes[n]` is where an array of n axes gets new ones."""
    return [
        expand_dims(array, added_axes[array.ndim]) if array.ndim < len(added_axes) else array
        for array in _on_one_device(values, stream)
    ]


_TO_1D = (0,)
_TO_2D = ((0, 1), 0)
_TO_3D = ((0, 1, 2), (0, 2), 2)


def _one_or_all(arrays: list[GPUArray]) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


def atleast_1d(*arys: Any) -> Any:
    """Views with at least one axis."""
    return _one_or_all(_at_least(arys, *_TO_1D))


def atleast_2d(*arys: Any) -> Any:
    """Views with at least two axes."""
    return _one_or_all(_at_least(arys, *_TO_2D))


def atleast_3d(*arys: Any) -> Any:
    """Views with at least three axes."""
    return _one_or_all(_at_least(arys, *_TO_3D))


def hstack(
    tup: Iterable[Any],
    *,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
    stream: Any = None,
) -> GPUArray:
    """Joins arrays along their second axis, or their only one."""
    pieces = _at_least(tup, *_TO_1D, stream=stream)
    axis = 0 if pieces and pieces[0].ndim == 1 else 1
    return concatenate(pieces, axis, dtype=dtype, casting=casting, stream=stream)


def vstack(
    tup: Iterable[Any],
    *,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
    stream: Any = None,
) -> GPUArray:
    """Joins arrays along their first axis. One with a single axis counts as a row."""
    pieces = _at_least(tup, *_TO_2D, stream=stream)
    return concatenate(pieces, 0, dtype=dtype, casting=casting, stream=stream)


def dstack(tup: Iterable[Any], stream: Any = None) -> GPUArray:
    """Joins arrays along their third axis."""
    return concatenate(_at_least(tup, *_TO_3D, stream=stream), 2, stream=stream)


def column_stack(tup: Iterable[Any], stream: Any = None) -> GPUArray:
    """Joins arrays along their second axis. One with a single axis counts as a column."""
    return concatenate(_at_least(tup, (0, 1), 1, stream=stream), 1, stream=stream)


def array_split(ary: Any, indices_or_sections: Axes, axis: int = 0) -> list[GPUArray]:
    """Views between the given indices, or that many views of nearly equal length."""
    array = asarray(ary)
    axis = _axis(axis, array.ndim)
    length = array.shape[axis]
    if np.iterable(indices_or_sections):
        bounds = [0, *_integers(indices_or_sections), length]
    else:
        (sections,) = _integers(indices_or_sections)
        if sections <= 0:
            raise ValueError("number sections must be larger than 0.")
        each, longer = divmod(length, sections)
        counts = np.arange(sections + 1)  # raises at once for more than memory holds
        bounds = (counts * each + np.minimum(counts, longer)).tolist()
    return [array[_along(axis, slice(*pair))] for pair in itertools.pairwise(bounds)]


def split(ary: Any, indices_or_sections: Axes, axis: int = 0) -> list[GPUArray]:
    """Views between the given indices, or that many views of equal length."""
    parts = array_split(ary, indices_or_sections, axis)
    if not np.iterable(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ValueError("array split does not result in an equal division")
    return parts


def tile(A: Any, reps: Axes, stream: Any = None) -> GPUArray:
    """A copy with the whole array repeated along each axis."""
    array, counts = asarray(A, stream=stream), _integers(reps)
    counts = [1] * (array.ndim - len(counts)) + counts
    array = array[(None,) * (len(counts) - array.ndim)]
    pairs = list(zip(counts, array.shape, strict=True))
    repeated = broadcast_to(array[(None, slice(None)) * array.ndim], sum(pairs, ()))
    return repeated.copy("C", stream).reshape([count * length for count, length in pairs])


def repeat(a: Any, repeats: int, axis: int | None = None, stream: Any = None) -> GPUArray:
    """A copy with each element repeated the same number of times; flat unless `axis` is given."""
    array = asarray(a, stream=stream)
    along = array.ndim - 1 if axis is None else _axis(axis, array.ndim)
    before, after = array.shape[: along + 1], array.shape[along + 1 :]
    count = operator.index(repeats)
    repeated = broadcast_to(expand_dims(array, along + 1), (*before, count, *after)).copy(
        "C", stream
    )
    if axis is None:
        return repeated.ravel()
    return repeated.reshape((*before[:-1], before[-1] * count, *after))


def roll(a: Any, shift: Axes, axis: Axes | None = None, stream: Any = None) -> GPUArray:
    """A copy with the elements moved along the axes; those that leave one end enter the other."""
    if type(shift) is int and (type(axis) is int or (axis is None and getattr(a, "ndim", 0) == 1)):
        try:
            return _roll(a, shift, axis, stream)
        except OverflowError:
            pass  # A huge shift is reduced below.
    array = asarray(a, stream=stream)
    if axis is None:
        flat = asarray(array, order="C", stream=stream).ravel()
        return roll(flat, shift, 0, stream).reshape(array.shape)
    offsets = [0] * array.ndim
    for amount, along in np.broadcast(_integers(shift), np.array(_integers(axis), int)):
        offsets[_axis(along, array.ndim)] += int(amount)
    amounts = [offset % max(length, 1) for offset, length in zip(offsets, array.shape, strict=True)]
    return _roll(array, amounts, None, stream)
