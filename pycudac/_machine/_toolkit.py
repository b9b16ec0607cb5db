"""Finds NVRTC, and the headers and libraries that go with it.

The usual places are searched here, without loading anything: a run whose kernels are all cached
then never opens NVRTC, and the choice between CUDA 12 and 13 can follow the driver.
cuda-pathfinder, which takes longer to import than a kernel takes to compile, has the last try.
"""

import os
import sys
from collections.abc import Iterator
from functools import cache

import pycudac
from pycudac import __version__, _core
from pycudac._machine import _backend

MAJOR_VERSIONS = (13, 12)
_WINDOWS = sys.platform == "win32"
_OLDEST_GPU_OF_CUDA_13 = 75
_PACKAGE_HEADERS = os.path.join(pycudac.__path__[0], "include")

# A header from each of NVIDIA's packages that kernels commonly include.
HEADER_MARKS = ("cuda_fp16.h", "crt/host_defines.h", "cuda/std/version", "curand_kernel.h")

# The number in each library's file name, by CUDA's major version.
_SONAMES = {
    "cublas": {12: 12, 13: 13},
    "cublasLt": {12: 12, 13: 13},
    "cufft": {12: 11, 13: 12},
    "curand": {12: 10, 13: 10},
    "cusolver": {12: 11, 13: 12},
    "cusparse": {12: 12, 13: 12},
    "nvfatbin": {12: 12, 13: 13},
    "nvJitLink": {12: 12, 13: 13},
}

# CUDA 12 has a wheel folder for each part, and CUDA 13 one for all.
_WHEEL_FOLDERS = {
    13: ("cu13",),
    12: ("cuda_nvrtc", "cuda_runtime", "cuda_nvcc", "cuda_cccl", *map(str.lower, _SONAMES)),
}

_chosen: dict[str, "Toolkit"] = {}


def _file_name(name: str, major: int) -> str:
    number = major if name == "nvrtc" else _SONAMES[name][major]
    if not _WINDOWS:
        return f"lib{name}.so.{number}"
    special = {"nvrtc": f"nvrtc64_{number}0_0.dll", "nvJitLink": f"nvJitLink_{number}0_0.dll"}
    return special.get(name, f"{name}64_{number}.dll")


class Toolkit:
    """One NVRTC, with the folders that were installed along with it."""

    def __init__(self, major: int, nvrtc: str, roots: list[str]) -> None:
        self.major = major
        self.nvrtc = nvrtc
        self.roots = roots

    def include_dirs(self) -> list[str]:
        """Where its headers are. Another install of its version makes up for missing ones."""
        folders = _include_dirs(self.roots)
        missing = missing_headers(folders)
        if missing:
            for other in installed(self.major):
                extra = [path for path in _include_dirs(other.roots) if path not in folders]
                if len(missing_headers(folders + extra)) < len(missing):
                    return folders + extra
        return folders

    def _builtins_prefix(self) -> str:
        """The minor version comes next."""
        major = self.major
        return f"nvrtc-builtins64_{major}" if _WINDOWS else f"libnvrtc-builtins.so.{major}."

    def builtins(self) -> str:
        folder = os.path.dirname(self.nvrtc)
        names = _files_starting_with(folder, self._builtins_prefix())
        return names[0] if names else ""

    def version(self) -> int:
        """As CUDA counts (12040 is 12.4), from a file's name, so that NVRTC stays unloaded."""
        minor = self.builtins().rpartition(self._builtins_prefix())[2].partition(".")[0]
        return self.major * 1000 + (int(minor) * 10 if minor.isdigit() else 0)


def _find_file(roots: list[str], name: str) -> str | None:
    paths = (os.path.join(folder, name) for root in roots for folder in _library_dirs(root))
    return next(filter(os.path.isfile, paths), None)


def _files_starting_with(folder: str, prefix: str) -> list[str]:
    try:
        names = sorted(name for name in os.listdir(folder) if name.startswith(prefix))
    except OSError:
        return []
    return [os.path.join(folder, name) for name in names]


def _library_dirs(root: str) -> list[str]:
    if sys.platform == "win32":
        names = ["bin", r"bin\x64", r"bin\x86_64", r"lib\x64", "lib"]
    else:
        names = ["lib64", "lib", f"lib/{os.uname().machine}-linux-gnu"]
    return [os.path.join(root, name) for name in names]


def _include_dirs(roots: list[str]) -> list[str]:
    folders = [os.path.join(root, name) for root in roots for name in ("include", "include/cccl")]
    marks = (*HEADER_MARKS, "cuda_runtime.h")
    return list(
        dict.fromkeys(
            os.path.realpath(folder)
            for folder in folders
            if any(os.path.isfile(os.path.join(folder, mark)) for mark in marks)
        )
    )


def missing_headers(folders: list[str]) -> list[str]:
    return [
        mark
        for mark in HEADER_MARKS
        if not any(os.path.isfile(os.path.join(folder, mark)) for folder in folders)
    ]


def _with_targets(root: str) -> list[str]:
    """conda and NVIDIA's installers keep the real files under `targets` or `Library`."""
    if sys.platform == "win32":
        return [os.path.join(root, "Library"), root]
    machine = os.uname().machine
    names = ("sbsa-linux", "aarch64-linux") if machine == "aarch64" else (f"{machine}-linux",)
    return [*(os.path.join(root, "targets", name) for name in names), root]


def _places(major: int) -> Iterator[list[str]]:
    """The folders of each possible install: this Python's own first, then the machine's."""
    for entry in sys.path:
        if isinstance(entry, str) and os.path.isdir(wheels := os.path.join(entry, "nvidia")):
            yield [os.path.abspath(os.path.join(wheels, name)) for name in _WHEEL_FOLDERS[major]]
    variables = ("CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")
    roots = [sys.prefix, *(os.environ.get(name, "") for name in variables)]
    for variable in ("LD_LIBRARY_PATH", "PATH"):
        folders = os.environ.get(variable, "").split(os.pathsep)
        roots += [os.path.dirname(path.rstrip("/\\")) for path in folders if "cuda" in path.lower()]
    if _WINDOWS:  # each toolkit's installer sets one, such as CUDA_PATH_V12_4
        names = sorted(name for name in os.environ if name.startswith(f"CUDA_PATH_V{major}_"))
        roots += [os.environ[name] for name in reversed(names)]
    else:
        roots += ["/usr/local/cuda", f"/usr/local/cuda-{major}", "/opt/cuda", "/usr"]
    for root in filter(None, roots):
        yield _with_targets(os.path.abspath(root))


def installed(major: int) -> Iterator[Toolkit]:
    """The NVRTCs of one major version that are in the usual places."""
    for roots in _places(major):
        if path := _find_file(roots, _file_name("nvrtc", major)):
            yield Toolkit(major, os.path.realpath(path), roots)


def _ask_pathfinder(name: str) -> str | None:
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        path = load_nvidia_dynamic_lib(name).abs_path
    except (ImportError, OSError, RuntimeError):
        return None
    return os.path.realpath(path) if path else None


def _elsewhere() -> Toolkit | None:
    path = _ask_pathfinder("nvrtc") or ""
    for major in MAJOR_VERSIONS:
        if os.path.basename(path).startswith(_file_name("nvrtc", major)):
            return Toolkit(major, path, [os.path.dirname(os.path.dirname(path))])
    return None


def driver_version() -> int:
    """The CUDA version of NVIDIA's driver (12040 is 12.4), or 0. This does not start it."""
    import ctypes

    version = ctypes.c_int()
    try:
        ctypes.CDLL(_backend.NVIDIA_DRIVER).cuDriverGetVersion(ctypes.byref(version))
    except (OSError, AttributeError):
        return 0
    return version.value


def suitable_majors(driver: int, capability: int) -> list[int]:
    """Best first. A driver loads code from its own major version and from older ones."""
    return [
        major
        for major in MAJOR_VERSIONS
        if (not driver or major <= driver // 1000)
        and (major < 13 or not 0 < capability < _OLDEST_GPU_OF_CUDA_13)
    ] or [MAJOR_VERSIONS[-1]]


def install_command(major: int) -> str:
    return f'pip install "pycudac[cu{major}]"'


def _search(majors: list[int]) -> Toolkit | None:
    """Wheels outrank a system toolkit of any version, since they were asked for by name."""
    firsts = [toolkit for major in majors if (toolkit := next(installed(major), None))]
    wheels = [toolkit for toolkit in firsts if f"{os.sep}nvidia{os.sep}" in toolkit.roots[0]]
    return next(iter(wheels or firsts), None)


def _oldest_gpu() -> int:
    """The lowest compute capability in the machine, or 0. This starts the driver."""
    try:
        pairs = [_core.Device(n).compute_capability() for n in range(_core.Device.count())]
    except _core.Error:
        return 0
    return min((major * 10 + minor for major, minor in pairs), default=0)


def choose(driver: int = 0, capability: int = 0) -> Toolkit:
    """The toolkit of this process. The first call decides, with what it knows of the machine."""
    if not _chosen:
        known_driver = 0 if _backend.is_simulated() else driver or driver_version()
        majors = suitable_majors(known_driver, capability)
        # A compile for a named architecture leaves the driver alone, since its caller may fork.
        may_ask = known_driver and (driver or not capability)
        if may_ask and len(majors) > 1 and all(any(installed(major)) for major in majors):
            majors = suitable_majors(known_driver, _oldest_gpu())
        found = _search(majors) or _search(list(MAJOR_VERSIONS)) or _elsewhere()
        if not found:
            raise _core.RuntimeError(
                "NVRTC, the compiler for kernels, was not found. Install it with "
                f"`{install_command(majors[0])}`, or set CUDA_HOME to a CUDA toolkit."
            )
        _chosen.setdefault("toolkit", found)
    return _chosen["toolkit"]


def mismatch(toolkit: Toolkit, driver: int, capability: int) -> str | None:
    """Why the GPU cannot run what this NVRTC compiles, if it cannot."""
    majors = suitable_majors(driver, capability)
    if toolkit.major in majors or _backend.is_simulated():
        return None
    if toolkit.major > driver // 1000:
        cause = f"the driver, which is for CUDA {driver // 1000}.{driver % 1000 // 10}"
    else:
        cause = f"this GPU, of compute capability {capability // 10}.{capability % 10}"
    return (
        f"NVRTC {toolkit.major} at {toolkit.nvrtc} is too new for {cause}. "
        f"Install one that suits it with `{install_command(majors[0])}`."
    )


def is_newer_than_driver(driver: int) -> bool:
    """Whether the driver loads NVRTC's cubins, but neither links them nor takes its PTX."""
    try:
        return not _backend.is_simulated() and choose(driver).version() > driver
    except _core.Error:
        return False


def _stamp(path: str) -> str:
    try:
        facts = os.stat(path)
    except OSError:
        return ""
    return f"{path} {facts.st_size} {facts.st_mtime_ns}"


def toolchain(driver: int, capability: int) -> tuple[bytes, ...]:
    """What the extension compiles with (Toolchain in src/compile/compile.h).

    `driver` is 0 when no GPU will run the code, and `capability` when none is named either.
    """
    toolkit = choose(driver, capability)
    if driver and (problem := mismatch(toolkit, driver, capability)):
        raise _core.RuntimeError(problem)
    folders = toolkit.include_dirs()
    marks = [os.path.join(folder, mark) for folder in folders for mark in HEADER_MARKS]
    runner = "simulator" if _backend.is_simulated() else "gpu"
    identity = "\n".join([__version__, runner, *map(_stamp, [toolkit.nvrtc, *marks])])
    library = _backend.compiler_library(toolkit.nvrtc)
    paths = (library, toolkit.builtins(), identity, _PACKAGE_HEADERS, *folders)
    return tuple(map(os.fsencode, paths))


def header_advice(log: str) -> str:
    """What to add to a compile error about a header that was not found."""
    toolkit = choose()
    name = log.partition('open source file "')[2].partition('"')[0]
    is_cudas = name.startswith(("cu", "crt/", "nv/", "thrust/", "cooperative_", "mma.", "math_"))
    if is_cudas and missing_headers(toolkit.include_dirs()):
        return f"CUDA's headers are incomplete. `{install_command(toolkit.major)}` installs them.\n"
    return "If the header is your own, name its folder in include_dirs.\n"


@cache
def _scratch_folder() -> str:
    import atexit
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix="pycudac-")
    owner = os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)

    return folder


def source_folder(cache_folder: bytes | None) -> bytes:
    """Where a source goes so that the line numbers in its code have a file to point to."""
    return os.path.abspath(cache_folder) if cache_folder else os.fsencode(_scratch_folder())


def _find_beside(toolkit: Toolkit, name: str) -> str | None:
    """A file of this install, or of a place that holds no other major version's NVRTC."""
    others = [major for major in MAJOR_VERSIONS if major != toolkit.major]
    for roots in (toolkit.roots, *_places(toolkit.major)):
        is_anothers = not _find_file(roots, _file_name("nvrtc", toolkit.major)) and any(
            _find_file(roots, _file_name("nvrtc", major)) for major in others
        )
        if not is_anothers and (path := _find_file(roots, name)):
            return path
    return None


def library(name: str) -> str | None:
    """The path of an NVIDIA library such as "curand", for the CUDA version in use, or None."""
    try:
        toolkit = choose()
    except _core.Error:
        return _ask_pathfinder(name)
    file = _file_name(name, toolkit.major)
    if path := _find_beside(toolkit, file):
        return path
    path = _ask_pathfinder(name)
    return path if path and os.path.basename(path).startswith(file) else None


def static_library(name: str) -> str | None:
    """The path of a device library such as "cudadevrt", or None."""
    return _find_beside(choose(), f"{name}.lib" if _WINDOWS else f"lib{name}.a")


def program(name: str, package: str) -> str:
    """The path of one of the toolkit's programs, which a pip `package` also has."""
    import shutil

    roots = [root for major in MAJOR_VERSIONS for roots in _places(major) for root in roots]
    folders = [os.path.join(root, folder) for root in roots for folder in ("bin", name)]
    if path := shutil.which(name, path=os.pathsep.join([*folders, *os.get_exec_path()])):
        return path
    raise _core.RuntimeError(
        f"{name} was not found. Install it with `pip install {package}`, or set CUDA_HOME to a "
        "CUDA toolkit."
    )


def cublas_library() -> str | None:
    """The path of cuBLAS, or None when there is none or no GPU to run it."""
    return None if _backend.is_simulated() else library("cublas")
