"""PyCUDA's `compiler` module: from CUDA C++ to loaded kernels, by NVRTC."""

import os
from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from pycudac import _core
from pycudac._core import DeviceAllocation, Function, LogicError, Module, SourceModule
from pycudac._driver._modules import JitOptions, Linker, MessageHandler

__all__ = ["DEFAULT_NVCC_FLAGS", "DynamicModule", "DynamicSourceModule", "SourceModule", "compile"]

#: The options of every compile that is given none.
DEFAULT_NVCC_FLAGS: list[str] = os.environ.get("PYCUDA_DEFAULT_NVCC_FLAGS", "").split()

_Path = str | os.PathLike[str]
_CacheDir = _Path | Literal[False] | None
_Dynamic = TypeVar("_Dynamic", bound="DynamicModule")


def compile(
    source: str | bytes,
    nvcc: str = "nvcc",
    options: Sequence[str] | None = None,
    keep: bool = False,
    no_extern_c: bool = False,
    arch: str | None = None,
    code: str | None = None,
    cache_dir: _CacheDir = None,
    include_dirs: Sequence[_Path] | None = None,
    target: Literal["cubin", "ptx", "fatbin"] = "cubin",
) -> bytes:
    """Compile as SourceModule does, and return the cubin or the PTX without loading it.

    With an `arch` such as "sm_90", no GPU or driver is needed. A "fatbin" holds the code for each
    name in `code`, such as "sm_80,sm_90,compute_90", or else a cubin and PTX for `arch`.
    """
    if target == "fatbin":
        from pycudac._machine import _fat_binary

        def part(name: str | None, kind: Literal["cubin", "ptx"]) -> bytes:
            return compile(
                source, nvcc, options, keep, no_extern_c, name, None, cache_dir, include_dirs, kind
            )

        return _fat_binary.build(part, arch, code)
    if target not in ("cubin", "ptx"):
        raise ValueError(f"target must be 'cubin', 'ptx' or 'fatbin', not {target!r}")
    run = _core._compile_ptx if target == "ptx" else _core._compile_cubin
    return run(source, nvcc, options, keep, no_extern_c, arch, code, cache_dir, include_dirs)


def _keep(source: bytes, ptx: bytes | None, cubin: bytes | None) -> None:
    """What `keep=True` does."""
    import tempfile

    folder = tempfile.mkdtemp(prefix="pycudac-")
    for suffix, contents in (("cu", source), ("ptx", ptx), ("cubin", cubin)):
        if contents:
            with open(os.path.join(folder, f"kernel.{suffix}"), "wb") as file:
                file.write(contents)
    print(f"*** compiler output in {folder}")


class DynamicModule:
    """A module linked from several sources, files and libraries.

    Add each of them, call `link`, and then use it as a Module. The arguments that it shares with
    SourceModule apply to every source. With `lto`, functions are inlined across sources.
    """

    def __init__(
        self,
        nvcc: str = "nvcc",
        link_options: JitOptions | None = None,
        keep: bool = False,
        no_extern_c: bool = False,
        arch: str | None = None,
        code: str | None = None,
        cache_dir: _CacheDir = None,
        include_dirs: Sequence[_Path] | None = None,
        message_handler: MessageHandler | None = None,
        log_verbose: bool = False,
        cuda_libdir: str | None = None,
        *,
        lto: bool = False,
    ) -> None:
        self.linker: Linker | None = Linker(message_handler, link_options, log_verbose, lto=lto)
        self._lto = lto
        self.module: Module | None = None
        self.keep = keep
        self.no_extern_c = no_extern_c
        self.arch = arch
        self.code = code
        self.cache_dir = cache_dir
        self.include_dirs = include_dirs
        self.cuda_libdir = cuda_libdir

    def _open_linker(self) -> Linker:
        if self.linker is None:
            raise LogicError("this module is linked already, so nothing more can be added")
        return self.linker

    def _linked(self) -> Module:
        if self.module is None:
            raise LogicError("this module has no code yet: call link() first")
        return self.module

    def add_source(
        self: _Dynamic,
        source: str | bytes,
        nvcc_options: Sequence[str] | None = None,
        name: str = "kernel.ptx",
    ) -> _Dynamic:
        """Compile a source as relocatable code, and add it. `name` is not used."""
        linker = self._open_linker()
        if self._lto and not isinstance(nvcc_options, str):
            nvcc_options = [
                *(DEFAULT_NVCC_FLAGS if nvcc_options is None else nvcc_options),
                "-dlto",
            ]
        linker._add_source(
            source=source,
            options=nvcc_options,
            keep=self.keep,
            no_extern_c=self.no_extern_c,
            arch=self.arch,
            code=self.code,
            cache_dir=self.cache_dir,
            include_dirs=self.include_dirs,
        )
        return self

    def add_data(self: _Dynamic, data: Any, input_type: int, name: str = "unknown") -> _Dynamic:
        """Add compiled code of a `jit_input_type`."""
        self._open_linker().add_data(data, input_type, name)
        return self

    def add_file(self: _Dynamic, filename: _Path, input_type: int) -> _Dynamic:
        """Add a file of a `jit_input_type`."""
        self._open_linker().add_file(filename, input_type)
        return self

    def add_stdlib(self: _Dynamic, libname: str) -> _Dynamic:
        """Add one of CUDA's device libraries, such as "cudadevrt"."""
        self._open_linker()._add_library(libname, self.cuda_libdir)
        return self

    def link(self: _Dynamic) -> _Dynamic:
        """Link what was added, and load it."""
        self.module = self._open_linker().link_module()
        self.linker = None
        return self

    def get_function(self, name: str) -> Function:
        """The kernel with this name."""
        return self._linked().get_function(name)

    def get_global(self, name: str) -> tuple[DeviceAllocation, int]:
        """The memory of a __device__ or __constant__ variable, and its size in bytes."""
        return self._linked().get_global(name)

    def get_texref(self, name: str) -> Any:
        """The reference behind a `texture<...>` variable."""
        return self._linked().get_texref(name)

    def get_surfref(self, name: str) -> Any:
        """The reference behind a `surface<...>` variable."""
        return self._linked().get_surfref(name)

    @property
    def ptx(self) -> str | None:
        """The PTX of its sources, one after another."""
        return self._linked().ptx


class DynamicSourceModule(DynamicModule):
    """One source, linked with the device runtime so that its kernels can launch kernels."""

    def __init__(
        self,
        source: str | bytes,
        nvcc: str = "nvcc",
        options: Sequence[str] | None = None,
        keep: bool = False,
        no_extern_c: bool = False,
        arch: str | None = None,
        code: str | None = None,
        cache_dir: _CacheDir = None,
        include_dirs: Sequence[_Path] | None = None,
        cuda_libdir: str | None = None,
    ) -> None:
        super().__init__(
            nvcc,
            None,
            keep,
            no_extern_c,
            arch,
            code,
            cache_dir,
            include_dirs,
            cuda_libdir=cuda_libdir,
        )
        self.add_source(source, options).add_stdlib("cudadevrt").link()
