"""Modules from compiled code, linking, and how modules are pickled."""

import contextlib
import os
from collections.abc import Callable, Iterable
from typing import Any

from pycudac import _core
from pycudac._core import Module
from pycudac._driver._workers import failing_on_use

__all__ = ["Linker", "Module", "module_from_buffer", "module_from_file"]

MessageHandler = Callable[[bool, str, str], object]
JitOptions = Iterable[tuple[int, int]]

_PICKLE_VERSION = 1

# What a module's __dict__ holds of this process's textures.
_BINDINGS = ("_texture_references", "_surface_references")


def _as_bytes(data: Any) -> bytes:
    try:
        return data.encode() if isinstance(data, str) else memoryview(data).tobytes()
    except TypeError:
        kind = type(data).__name__
        raise TypeError(f"compiled code must be bytes, a buffer or PTX text, not {kind}") from None


def _as_pairs(options: JitOptions | None) -> list[tuple[int, int]]:
    try:
        return [(key.__index__(), value.__index__()) for key, value in options or ()]
    except (AttributeError, TypeError, ValueError):
        raise TypeError("options must be a list of (jit_option, integer) pairs") from None


def _read(filename: str | os.PathLike[str]) -> bytes:
    try:
        with open(os.fspath(filename), "rb") as file:
            return file.read()
    except FileNotFoundError as error:
        raise _core.RuntimeError(f"file not found: {error.filename!r}") from error


def module_from_buffer(
    buffer: Any, options: JitOptions | None = None, message_handler: MessageHandler | None = None
) -> Module:
    """Load a cubin, a fat binary or PTX in the current context.

    `options` are (jit_option, value) pairs for the driver's PTX compiler, and
    `message_handler(success, info, errors)` gets what it says.
    """
    image, pairs = _as_bytes(buffer), _as_pairs(options)
    module = _core._load_image(image, pairs, message_handler)
    module._origin = ("image", {"buffer": image, "options": pairs})
    return module


def module_from_file(filename: str | os.PathLike[str]) -> Module:
    """Load a file that holds a cubin, a fat binary or PTX."""
    return module_from_buffer(_read(filename))


class Linker:
    """Links relocatable device code into one Module. With `lto`, it optimises across sources."""

    def __init__(
        self,
        message_handler: MessageHandler | None = None,
        options: JitOptions | None = None,
        log_verbose: bool = False,
        *,
        lto: bool = False,
    ) -> None:
        from pycudac._machine import _jit_link

        self._handler = message_handler
        self._lto = lto
        self._options = _as_pairs(options)
        delegate = _jit_link.link_if_needed(self._options, log_verbose, lto)
        self._link = _core._Linker(self._options, log_verbose, delegate)
        self._inputs: list[tuple[str, dict[str, Any]]] = []

    def add_data(self, data: Any, input_type: int, name: str | None = "unknown") -> None:
        """Add compiled code of a `jit_input_type`. Messages call it `name`."""
        image = _as_bytes(data)
        self._link.add_data(self._handler, image, input_type, name)
        self._inputs.append(("data", {"data": image, "input_type": int(input_type), "name": name}))

    def add_file(self, filename: str | os.PathLike[str], input_type: int) -> None:
        """Add a file of a `jit_input_type`."""
        self.add_data(_read(filename), input_type, os.path.basename(filename))

    def link_module(self) -> Module:
        """Link what was added, and load it. The linker cannot be used again."""
        try:
            module = self._link.link_module(self._handler)
        except _core.Error as error:
            return self._link_as_cpp(error)
        module._origin = ("link", {"options": self._options, "inputs": self._inputs})
        return module

    def _link_as_cpp(self, error: Exception) -> Module:
        """A source with templates cannot be in extern "C", so its names differ from the others'."""
        inputs, self._inputs = self._inputs, []
        as_cpp = [
            (kind, {**arguments, "no_extern_c": True} if kind == "source" else arguments)
            for kind, arguments in inputs
        ]
        if as_cpp != inputs and sum(kind != "library" for kind, _ in inputs) > 1:
            with contextlib.suppress(_core.Error):
                return _link_again(self._options, as_cpp)
        raise error

    def _add_source(self, **arguments: Any) -> None:
        if _optimizes_at_link(arguments) and not self._lto:
            raise ValueError("-dlto needs a module that was made with DynamicModule(lto=True)")
        self._inputs.append(("source", self._link.add_source(self._handler, **arguments)))

    def _add_library(self, name: str, folder: str | None = None) -> None:
        from pycudac._driver import _enums
        from pycudac._machine import _toolkit

        path = os.path.join(folder, f"lib{name}.a") if folder else _toolkit.static_library(name)
        if not path or not os.path.isfile(path):
            raise FileNotFoundError(
                f"CUDA's library lib{name}.a was not found"
                + (f" in {folder}." if folder else ".")
                + f" `{_toolkit.install_command(_toolkit.choose().major)}` installs libcudadevrt.a;"
                " cuda_libdir names another folder."
            )
        library = _enums.jit_input_type.LIBRARY
        self._link.add_data(self._handler, _read(path), library, os.path.basename(path))
        self._inputs.append(("library", {"name": name}))


def _optimizes_at_link(arguments: dict[str, Any]) -> bool:
    return any(word in ("-dlto", "--dlink-time-opt") for word in arguments.get("options") or ())


def _link_again(options: JitOptions, inputs: list[tuple[str, dict[str, Any]]]) -> Module:
    linker = Linker(options=options, lto=any(_optimizes_at_link(each) for _, each in inputs))
    adders: dict[str, Callable[..., None]] = {
        "data": linker.add_data,
        "source": linker._add_source,
        "library": linker._add_library,
    }
    for kind, arguments in inputs:
        adders[kind](**arguments)
    return linker.link_module()


def _reduce(module: Module, origin: tuple[str, dict[str, Any]]) -> tuple[Any, ...]:
    """Source is pickled as source, with its headers, so that it opens on any machine and GPU."""
    state = {name: value for name, value in vars(module).items() if name not in _BINDINGS}
    return _restore, (_PICKLE_VERSION, type(module), *origin), state or None


@failing_on_use
def _restore(version: int, cls: type[Module], kind: str, arguments: dict[str, Any]) -> Module:
    """Pickles name this function, so it keeps its name, its home and its old versions."""
    if version > _PICKLE_VERSION:
        raise _core.Error("This module was pickled by a newer pycudac. Upgrade to open it.")
    module: Any = cls.__new__(cls)
    if kind == "source":
        _core.SourceModule.__init__(module, **arguments)
    else:
        loaded = module_from_buffer(**arguments) if kind == "image" else _link_again(**arguments)
        if cls is Module:
            return loaded
        module.module = loaded
    return module  # type: ignore[no-any-return]
