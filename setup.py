"""Builds the extension and the simulator library. Everything else is in pyproject.toml."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.sdist import sdist

SOURCE = Path("src")
SIMULATOR = SOURCE / "sim"
HEADERS = SIMULATOR / "include"
WINDOWS = sys.platform == "win32"
FLAGS = ["-std=gnu11", "-O3", "-Wall", "-Wextra"]
POSIX_FLAGS = ["-fPIC", "-fvisibility=hidden", "-fno-plt", "-pthread"]
POSIX_LINK_FLAGS = ["-pthread", "-ldl", "-lm"]
# For MinGW-w64. Its runtime is linked in, so that the wheel needs no DLL that Windows lacks.
# It would check formats against an older printf than those in use.
WINDOWS_FLAGS = [
    "-D_WIN32_WINNT=0x0A00",
    "-DMS_WIN64=",
    "-D__USE_MINGW_ANSI_STDIO=1",
    "-Wno-format",
]
WINDOWS_LINK_FLAGS = ["-static"]
EXPORT_ALL = "-Wl,--export-all-symbols"
# Kernels built for the host find the loaded simulator by this name.
SIMULATOR_NAME = "-Wl,-soname,libpycudac_simulator.so"
LINK_TIME_OPTIMISATION = "-flto=auto"


def include_candidates() -> list[Path]:
    """NVIDIA's wheels first, then an installed toolkit."""
    wheels = [
        Path(entry, "nvidia", package)
        for entry in sys.path
        for package in ("cu13", "cuda_runtime", "cuda_nvrtc")
    ]
    named = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")]
    toolkits = [Path(root) for root in named if root]
    if nvcc := shutil.which("nvcc"):
        toolkits.append(Path(nvcc).resolve().parent.parent)
    toolkits += [Path("/usr/local/cuda"), Path("/opt/cuda"), Path("/usr")]
    targets = [target for root in toolkits for target in root.glob("targets/*")]
    return [root / "include" for root in wheels + toolkits + targets]


def folder_of(header: str) -> Path:
    for folder in include_candidates():
        if (folder / header).is_file():
            return folder
    raise SystemExit(
        f"pycudac needs CUDA's {header} to build. Install without --no-build-isolation, so that "
        "pip fetches NVIDIA's wheels, or set CUDA_HOME to a CUDA 12 or 13 toolkit."
    )


def embedded_table(name: str, files: list[Path]) -> str:
    """C source of a NULL-terminated table that holds the files' names and text."""
    lines = ['#include "base/embedded.h"']
    for index, file in enumerate(files):
        data = ",".join(map(str, file.read_bytes().replace(b"\r\n", b"\n") + b"\0"))
        lines.append(f"static const unsigned char text{index}[] = {{{data}}};")
    # Device code is included by its bare name, and the simulator's headers by their path.
    names = [
        file.relative_to(HEADERS if HEADERS in file.parents else file.parent).as_posix()
        for file in files
    ]
    rows = [f'{{"{each}", (const char *)text{index}}},' for index, each in enumerate(names)]
    lines.append(f"const EmbeddedFile {name}[] = {{{' '.join(rows)} {{0, 0}}}};\n")
    return "\n".join(lines)


class Library(Extension):
    """A shared object built from C files, with text files compiled in as a table."""

    def __init__(self, name: str, files: list[Path], table: str, embedded: list[Path]) -> None:
        super().__init__(
            name,
            sources=[str(file) for file in files if file.suffix == ".c"],
            depends=[str(file) for file in files if file.suffix != ".c"],
            include_dirs=[str(SOURCE)],
            extra_compile_args=FLAGS + (WINDOWS_FLAGS if WINDOWS else POSIX_FLAGS),
            extra_link_args=list(WINDOWS_LINK_FLAGS if WINDOWS else POSIX_LINK_FLAGS),
        )
        self.table = table
        self.embedded = embedded


def in_parallel(compile_files: Callable[..., list[str]]) -> Callable[..., list[str]]:
    """setuptools runs extensions side by side at most, and ours is mostly one extension."""

    def compile_each(sources: list[str], **options: object) -> list[str]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            groups = pool.map(lambda source: compile_files([source], **options), sources)
            return [name for group in groups for name in group]

    return compile_each


class BuildLibraries(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        if WINDOWS:
            self.compiler = "mingw32"

    def run(self) -> None:
        if WINDOWS and not (os.environ.get("CC") or shutil.which("gcc")):
            raise SystemExit("pycudac needs MinGW-w64's gcc on PATH to build; a wheel needs none.")
        super().run()

    def get_export_symbols(self, library: Library) -> list[str]:
        """The core marks its own, and the simulator is no Python module."""
        return []

    def can_build_with(self, flag: str) -> bool:
        """In two steps, since the linker may be another compiler, which cannot read the object."""
        with tempfile.TemporaryDirectory() as folder:
            source, built, library = (f"{folder}/probe.{ending}" for ending in ("c", "o", "so"))
            Path(source).write_text("int probe(void) { return 0; }\n")
            steps = (
                [*self.compiler.compiler_so, "-c", source, "-o", built],
                [*self.compiler.linker_so, built, "-Wl,--require-defined=probe", "-o", library],
            )
            return all(
                subprocess.run([*step, flag], capture_output=True).returncode == 0 for step in steps
            )

    def build_extensions(self) -> None:
        # A launch or an operator runs through many small functions in several files.
        if not WINDOWS and self.can_build_with(LINK_TIME_OPTIMISATION):
            core.extra_compile_args.append(LINK_TIME_OPTIMISATION)
            core.extra_link_args.append(LINK_TIME_OPTIMISATION)
        self.compiler.compile = in_parallel(self.compiler.compile)
        super().build_extensions()

    def build_extension(self, library: Library) -> None:
        table = Path(self.build_temp, f"{library.table}.c")
        table.parent.mkdir(parents=True, exist_ok=True)
        table.write_text(embedded_table(library.table, library.embedded))
        library.sources = [*library.sources, str(table)]
        # As system headers, so that our warnings do not apply to them.
        for folder in (numpy.get_include(), folder_of("cudaTypedefs.h"), folder_of("nvrtc.h")):
            if str(folder) != "/usr/include":
                library.extra_compile_args += ["-isystem", str(folder)]
        super().build_extension(library)
        library.sources.remove(str(table))


class PackSources(sdist):
    """Adds the tests and the manual, without what running the tests leaves behind."""

    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        extra = [
            str(file)
            for folder in ("docs", "examples", "tests")
            for file in files_under(Path(folder))
            if {"__pycache__", "downloads"}.isdisjoint(file.parts)
        ]
        super().make_release_tree(base_dir, sorted({*files, *extra}))


def files_under(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.is_file())


core_files = [file for file in files_under(SOURCE) if SIMULATOR not in file.parents]
core = Library("pycudac._core", core_files, "kernel_files", files_under(SOURCE / "kernels"))
libraries = [core]
if SIMULATOR.is_dir():
    headers = files_under(HEADERS)
    # It allocates with a heap.c of its own, and not through Python.
    borrowed = [file for file in files_under(SOURCE / "base") if file.name != "heap.c"]
    for stem in ("cache", "image/demangle", "image/image", "source/tokens"):
        borrowed += sorted(SOURCE.glob(f"compile/{stem}.[ch]"))
    files = files_under(SIMULATOR) + borrowed
    simulator = Library("pycudac._simulator", files, "simulator_files", headers)
    simulator.extra_link_args.append(EXPORT_ALL if WINDOWS else SIMULATOR_NAME)
    libraries.append(simulator)

if __name__ == "__main__":
    setup(ext_modules=libraries, cmdclass={"build_ext": BuildLibraries, "sdist": PackSources})
