"""Struct parameters: filling one from a dict, a dataclass or an array, and checking a dtype."""

import ctypes
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from pycudac import _core
from pycudac._core import DtypeMismatchWarning, LayoutWarning
from pycudac._driver._declarations import Layout, Member, constant_of, split_list, struct_layout

# What the launch converts as it would an argument: the offset, the value, its label, its kind and
# size, and for a pointer those of its target and whether that is const. A pointer or struct also
# has its type's name, and a dict in which the launch notes the dtypes that it has checked.
Piece = tuple[int, Any, str, str, int, str, int, bool, str | None, dict[Any, None] | None]
_PLAIN = "\0", 0, False, None, None

VIEW = re.compile(r"(?:cuda::std::(?:\w+::)?(span|mdspan)|pycudac::(view))<(.*)>")
_DYNAMIC = str(2**64 - 1)
_DTYPES = {
    "bool": "bool", "char": "int8", "signed char": "int8", "unsigned char": "uint8",
    "short": "int16", "unsigned short": "uint16", "int": "int32", "unsigned int": "uint32",
    "long": np.dtype("l").name, "long long": "int64", "unsigned long": np.dtype("L").name,
    "unsigned long long": "uint64", "__half": "float16", "float": "float32", "double": "float64",
    "complex<float>": "complex64", "complex<double>": "complex128", "__nv_bfloat16": "bfloat16",
    "__nv_fp8_e4m3": "float8_e4m3fn", "__nv_fp8_e5m2": "float8_e5m2",
}  # fmt: skip


class AnyLayout:
    """Says that a kernel is meant to get this array's first address, whatever its strides.

    It spares the LayoutWarning. The dtype is still checked.
    """

    __module__ = "pycudac.driver"
    _accepts_any_layout = True  # by which a launch knows to look for a tensor inside

    def __new__(cls, array: Any = None) -> Any:
        is_handler = isinstance(array, _core.ArgumentHandler)
        return _FlatHandler(array) if is_handler else super().__new__(cls)

    def __init__(self, array: Any) -> None:
        self.gpudata = array


class _FlatHandler(_core.ArgumentHandler):
    """Does what an In, Out or InOut does, and shows the launch its array with one axis."""

    def __init__(self, handler: _core.ArgumentHandler) -> None:
        host = handler.array
        super().__init__(host.ravel("A") if isinstance(host, np.ndarray) else host)
        for name in ("pre_call", "get_device_alloc", "post_call"):
            if hasattr(handler, name):
                setattr(self, name, getattr(handler, name))


def unwrapped(value: Any) -> Any:
    """The array in an AnyLayout, In, Out or InOut. Any other value is given back."""
    if isinstance(value, _core.ArgumentHandler):
        return np.asarray(value.array)
    return value.gpudata if isinstance(value, AnyLayout) else value


def _kept(function: _core.Function, question: Callable[..., Any], subject: str) -> Any:
    """What `question(module, subject)` gives, which is asked once for each kernel."""
    answers = vars(function).setdefault("_answers", {})
    if (question, subject) not in answers:
        answers[question, subject] = question(function._module, subject)
    return answers[question, subject]


def _checked_dtypes(function: _core.Function, label: str) -> dict[Any, None]:
    by_label: dict[str, dict[Any, None]] = vars(function).setdefault("_checked_dtypes", {})
    return by_label.setdefault(label, {})


def describe(array: Any) -> tuple[str, tuple[int, ...], tuple[int, ...], int]:
    """The dtype's name, the shape, the strides in bytes and the item size of any device array."""
    if callable(getattr(array, "stride", None)):  # PyTorch's
        size = array.element_size()
        strides = tuple(stride * size for stride in array.stride())
        return str(array.dtype).removeprefix("torch."), tuple(array.shape), strides, size
    if not all(hasattr(array, name) for name in ("dtype", "shape", "strides")):
        from pycudac import gpuarray

        array = gpuarray.asarray(array, copy=False)
    return array.dtype.name, array.shape, array.strides, array.dtype.itemsize


def is_array(value: Any) -> bool:
    return any(
        hasattr(type(value), name) for name in ("__dlpack__", "__cuda_array_interface__")
    ) or ("__cuda_array_interface__" in getattr(value, "__dict__", ()))


def _numbers(offset: int, values: Any, label: str, dtype: str) -> list[Piece]:
    size = np.dtype(dtype).itemsize
    return [
        (offset + index * size, value, label, np.dtype(dtype).kind, size, *_PLAIN)
        for index, value in enumerate(values)
    ]


def _is_dense(shape: tuple[int, ...], strides: list[int]) -> bool:
    """Whether the first axis is the quickest, with no gaps."""
    expected = 1
    for extent, stride in zip(shape, strides, strict=True):
        if extent > 1 and stride != expected:
            return 0 in shape
        expected *= extent
    return True


def _mdspan_pieces(
    parts: list[str], shape: tuple[int, ...], strides: list[int], label: str
) -> tuple[list[Piece], int]:
    index, *extents = split_list(parts[1][parts[1].index("<") + 1 : -1])
    layout = parts[2].rpartition(":")[2]
    if (
        layout not in ("layout_right", "layout_left", "layout_stride")
        or "default_acc" not in parts[3]
    ):
        raise TypeError(f"{label} has a layout or an accessor that an array cannot fill")
    if len(extents) != len(shape) or any(
        extent not in (_DYNAMIC, str(given)) for extent, given in zip(extents, shape, strict=True)
    ):
        wanted = ", ".join("any" if extent == _DYNAMIC else extent for extent in extents)
        raise ValueError(f"{label} needs the shape ({wanted}), not {shape}")
    step = -1 if layout == "layout_right" else 1
    if min(strides, default=0) < 0 or not (
        layout == "layout_stride" or _is_dense(shape[::step], strides[::step])
    ):
        raise ValueError(
            f"{label} cannot take these strides: pass a contiguous copy in its order, or declare "
            "layout_stride, which takes any that are not negative"
        )
    values = [given for extent, given in zip(extents, shape, strict=True) if extent == _DYNAMIC]
    values += strides if layout == "layout_stride" else []
    return _numbers(8, values, label, _DTYPES[index]), 8 + len(values) * np.dtype(
        _DTYPES[index]
    ).itemsize


def _view_pieces(
    function: _core.Function, type_name: str, size: int, value: Any, label: str
) -> list[Piece]:
    found = VIEW.fullmatch(type_name)
    assert found
    parts = split_list(found[3])
    name, shape, byte_strides, item_size = describe(unwrapped(value))
    element = re.sub(r"^const |(\w+::)+", "", parts[0])
    if _DTYPES.get(element, name) != name:
        raise TypeError(f"{label} holds {name}: convert it to {_DTYPES[element]}")
    lanes = re.fullmatch(r"(u?(?:char|short|int|long|longlong)|float|double)[234]", element)
    if lanes and not name.startswith("void"):
        raise TypeError(f"{label} holds {name}: view() it as gpuarray.vec.{element}")
    wanted = (
        item_size if element in _DTYPES else _kept(function, constant_of, f"sizeof({parts[0]})")
    )
    if wanted not in (item_size, None):
        message = f"{label} holds items of {item_size} bytes, not {wanted}: view() it as its type"
        warnings.warn(message, DtypeMismatchWarning, stacklevel=3)
    if any(stride % item_size for stride in byte_strides):
        raise ValueError(f"{label} needs strides of whole elements: pass a copy()")
    strides = [stride // item_size for stride in byte_strides]

    if found[1] == "mdspan":
        pieces, end = _mdspan_pieces(parts, shape, strides, label)
    elif found[1] == "span":
        count = int(np.prod(shape))
        if not _is_dense(shape[::-1], strides[::-1]):
            raise ValueError(
                f"{label} needs a C-contiguous array: pass a copy, or use pycudac::view"
            )
        if parts[1] not in (_DYNAMIC, str(count)):
            raise ValueError(f"{label} needs {parts[1]} elements, not {count}")
        pieces = _numbers(8, [count] if parts[1] == _DYNAMIC else [], label, "uint64")
        end = 8 + 8 * len(pieces)
    else:
        if len(shape) != int(parts[1]):
            raise ValueError(f"{label} needs {parts[1]} dimensions, not the shape {shape}")
        pieces = _numbers(8, [*shape, *strides, _core._is_debugging()], label, "int64")
        end = 8 + 8 * len(pieces)
    if -(-end // 8) * 8 != size:
        raise TypeError(f"{label} is laid out in a way that pycudac does not know")
    kind = "\0" if element in _DTYPES else "P" if element.endswith("*") else "V"
    target = kind, 0, parts[0].startswith("const ")
    checks = f"{parts[0]} *", _checked_dtypes(function, label)
    return [(0, AnyLayout(value), label, "P", 8, *target, *checks), *pieces]


def _fields(value: Any) -> Mapping[str, Any] | None:
    if isinstance(value, Mapping):
        return value
    if not hasattr(type(value), "__dataclass_fields__"):
        return None
    import dataclasses

    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _flatten(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        inner = _fields(value)
        if inner is None:
            yield f"{prefix}{name}", value
        else:
            yield from _flatten(inner, f"{prefix}{name}.")


def leaves(value: Any) -> list[Any]:
    """All that a dict, dataclass, list or tuple holds, at any depth. Anything else is one leaf."""
    fields = _fields(value)
    if fields is None and not isinstance(value, list | tuple):
        return [value]
    return [
        leaf for item in (value if fields is None else fields.values()) for leaf in leaves(item)
    ]


def _member_pieces(function: _core.Function, member: Member, value: Any, label: str) -> list[Piece]:
    count = member.size // member.item_size
    if isinstance(value, np.void | np.ndarray) and value.dtype.fields and count > 1:
        return [(member.offset, value, label, "V", member.size, *_PLAIN)]
    values = [value]
    if count > 1 or isinstance(value, list):
        is_sequence = isinstance(value, list | tuple | np.ndarray) and getattr(value, "ndim", 1) > 0
        values = list(value) if is_sequence else []
        while values and member.kind != "P" and isinstance(values[0], list | tuple | np.ndarray):
            values = [item for row in values for item in row]
        if len(values) != count:
            raise ValueError(f"{label} takes a sequence of {count} values, not {value!r}")
    pointee = member.pointee_kind, member.pointee_size, member.pointee_const
    checks: tuple[Any, Any] = None, None
    # The launch reads a template's arguments only as the compiler spells them.
    if member.kind == "P" or (member.kind == "V" and "<" not in member.declared):
        checks = member.declared + " *" * (member.kind == "P"), _checked_dtypes(function, label)
    return [
        (
            member.offset + index * member.item_size,
            item,
            label,
            member.kind,
            member.item_size,
            *pointee,
            *checks,
        )
        for index, item in enumerate(values)
    ]


def pieces_of(
    function: _core.Function, type_name: str, size: int, label: str, value: Any
) -> list[Piece] | None:
    """How a value fills a struct. None if it is no dict or dataclass, nor an array for a view."""
    if VIEW.fullmatch(type_name) and is_array(unwrapped(value)):
        return _view_pieces(function, type_name, size, value, label)
    fields = _fields(value)
    if fields is None:
        return None
    layout: Layout | None = _kept(function, struct_layout, type_name)
    if not layout:
        raise TypeError(
            f"{label} cannot be filled by name: that needs a struct of public members, with no bit "
            "fields or macros, in the SourceModule's own source. Pass a structured NumPy value"
        )
    given, names = dict(_flatten(fields)), [member.path for member in layout.members]
    if given.keys() != set(names):
        raise TypeError(f"{label} has the members {', '.join(names)}, but got {', '.join(given)}")
    return [
        piece
        for member in layout.members
        for piece in _member_pieces(
            function, member, given[member.path], f"'{member.path}' in {label}"
        )
    ]


def _dtype_members(dtype: np.dtype[Any], prefix: str, start: int) -> Iterator[Member]:
    for name, (field, offset, *_) in (dtype.fields or {}).items():
        if field.base.fields:
            for index in range(field.itemsize // field.base.itemsize):
                place = start + offset + index * field.base.itemsize
                yield from _dtype_members(field.base, f"{prefix}{name}.", place)
        elif field.base.kind in "biufc":
            facts = start + offset, field.itemsize, field.base.kind, field.base.itemsize
            yield Member(prefix + name, *facts, "\0", 0, False, field.base.name)


def _reads_alike(member: Member, field: Member) -> bool:
    kinds = {member.kind, field.kind}
    if kinds == {"c", "f"}:
        wide, narrow = (member, field) if member.kind == "c" else (field, member)
        return wide.item_size == 2 * narrow.item_size
    return member.item_size == field.item_size and (len(kinds) == 1 or kinds <= set("biuP"))


def _disagreement(layout: Layout, dtype: np.dtype[Any]) -> str | None:
    numbers = [member for member in layout.members if member.kind != "V"]
    if not dtype.fields:
        # A table of numbers stands for a struct of such numbers. For a mixed one it is raw memory.
        column = Member("", 0, 0, dtype.kind, dtype.itemsize, "\0", 0, False, "")
        uniform = len({(member.kind, member.item_size) for member in layout.members}) == 1
        if numbers and uniform and dtype.kind in "iufc" and not _reads_alike(numbers[0], column):
            return f"it holds {dtype}, and the members are {numbers[0].declared}"
        return None
    if dtype.itemsize != layout.size:
        return f"its records have {dtype.itemsize} bytes, and the struct {layout.size}"
    fields = list(_dtype_members(dtype, "", 0))
    offsets = {member.path: member.offset for member in layout.members}
    for field in fields:
        if offsets.get(field.path, field.offset) != field.offset:
            return (
                f"its field '{field.path}' is at offset {field.offset}, not {offsets[field.path]}"
            )
        for member in numbers:
            overlap = (
                member.offset < field.offset + field.size
                and field.offset < member.offset + member.size
            )
            is_bytes = field.item_size == 1 and field.size > 1
            if overlap and not is_bytes and not _reads_alike(member, field):
                return (
                    f"its {field.declared} field '{field.path}', at offset {field.offset}, is read "
                    f"as {member.declared} {member.path}"
                )
    return None


def _check_alignment(function: _core.Function, struct: str, label: str, low_bits: int) -> None:
    """It only warns, since a kernel that reads small members one by one does not fault."""
    alignment = _kept(function, constant_of, f"alignof({struct})") or 1
    if low_bits % alignment:
        warnings.warn(
            f"{label} is misaligned: the struct needs a multiple of {alignment} bytes, so the "
            "kernel may fault. Start the slice at such a multiple, or pass a copy()",
            LayoutWarning,
            stacklevel=3,
        )


def check_struct(function: _core.Function, type_name: str, label: str, described: Any) -> None:
    """Warns if a dtype, a ctypes struct's type or an address's low bits do not suit the struct."""
    struct = re.sub(r"\s*[*&].*", "", type_name).removeprefix("const ")
    if isinstance(described, int):
        _check_alignment(function, struct, label, described)
        return
    if isinstance(described, type):
        if not issubclass(described, ctypes.Structure):
            return
        try:
            described = np.dtype(described)
        except (TypeError, NotImplementedError):  # pointers or bit fields
            return
    if not described.fields and (described.itemsize == 1 or described.kind not in "iufc"):
        return
    layout = _kept(function, struct_layout, struct)
    problem = layout and _disagreement(layout, described)
    if problem:
        warnings.warn(
            f"{label} does not match the struct: {problem}. Give the dtype the struct's members in "
            "their order, with np.dtype(..., align=True)",
            DtypeMismatchWarning,
            stacklevel=2,
        )
