"""Unpickling in a worker that cannot use CUDA, such as a forked one.

A multiprocessing worker unpickles its task outside any `try`. An error there kills it, and
`Pool.map` then waits for ever. So the error is put off until the task uses the object.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, NoReturn, ParamSpec, TypeVar, cast

from pycudac import _core
from pycudac._core import Error

_Arguments = ParamSpec("_Arguments")
_Restored = TypeVar("_Restored")

_BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and xor or"
_OTHERS = (
    "getattr setattr reduce_ex call len iter getitem setitem contains "
    "bool int float complex index round neg pos abs invert str eq ne lt le gt ge"
)
_SPECIAL = [*_OTHERS.split(), *_BINARY.split(), *(f"r{name}" for name in _BINARY.split())]


class _Unusable:
    """Stands for an object that could not be restored, and raises why on any use."""

    _error: Error

    def __init__(self, error: Error) -> None:
        vars(self)["_error"] = error

    def _raise(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise type(self._error)(*self._error.args)

    def __setstate__(self, state: Any) -> None:
        """Unpickling calls this."""

    def get_function(self, name: str) -> "_Unusable":
        """And this, for a kernel."""
        return self

    def __repr__(self) -> str:
        return f"<unusable: {self._error}>"


for _name in _SPECIAL:
    setattr(_Unusable, f"__{_name}__", _Unusable._raise)


def _in_a_worker() -> bool:
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and multiprocessing.parent_process() is not None


def failing_on_use(restore: Callable[_Arguments, _Restored]) -> Callable[_Arguments, _Restored]:
    """Decorates a function that pickles name and that needs the driver."""

    @functools.wraps(restore)
    def restore_or_stand_in(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Restored:
        if _in_a_worker():
            try:
                _core.init()
            except Error as error:
                return cast(_Restored, _Unusable(error))
        return restore(*args, **kwargs)

    return restore_or_stand_in
