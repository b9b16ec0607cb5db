"""Cross-builds wheels on Linux: build_wheel.py WORK_FOLDER PLATFORM VERSION...

It takes the sources and flags from setup.py, Python's headers from conda-forge and NumPy's from its
wheel. Linux wheels are compiled by Zig, against an old glibc, and Windows ones by MinGW-w64.
"""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

SETUP = runpy.run_path("setup.py")
GLIBC = "2.28"
MINGW = "x86_64-w64-mingw32"
# conda-forge's name for each, and the wheel's.
PLATFORMS = {
    "x86_64": ("linux-64", "manylinux_2_28_x86_64"),
    "aarch64": ("linux-aarch64", "manylinux_2_28_aarch64"),
    "windows": ("win-64", "win_amd64"),
}


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise SystemExit(f"{done.stdout}\nfailed: {shlex.join(done.args)[:300]}")
    return done.stdout


def python_module(*arguments: object) -> str:
    return run(sys.executable, "-m", *arguments)


class Target:
    def __init__(self, work: Path, platform: str, version: str) -> None:
        self.platform, self.version = platform, version
        self.windows = platform == "windows"
        self.subdir, self.platform_tag = PLATFORMS[platform]
        self.digits = version.replace(".", "")
        self.folder = work / f"{platform}-{version}"
        self.python = self.folder / "python"
        self.packages = self.python / (
            "Lib/site-packages" if self.windows else f"lib/python{version}/site-packages"
        )

    def fetch(self) -> None:
        """The target's own Python, with NumPy. The tests run in it too."""
        if (self.packages / "numpy").is_dir():
            return
        python = f"python={self.version}" + ("=*_cp314" if self.version == "3.14" else "")
        create = ["micromamba", "create", "-y", "-q", "-c", "conda-forge"]
        run(*create, "-p", self.python, "--platform", self.subdir, python)
        tags = [self.platform_tag, *([] if self.windows else [f"manylinux2014_{self.platform}"])]
        options = [f"--python-version={self.version}", *(f"--platform={tag}" for tag in tags)]
        options += ["-q", "--no-compile", "--only-binary=:all:", f"--target={self.packages}"]
        python_module("pip", "install", *options, "numpy>=2")

    def compiler(self) -> list[str]:
        if self.windows:
            return [f"{MINGW}-gcc"]
        zig = Path(run(sys.executable, "-c", "import ziglang; print(*ziglang.__path__)").strip())
        return [str(zig / "zig"), "cc", "-target", f"{self.platform}-linux-gnu.{GLIBC}"]

    def flags(self) -> list[object]:
        headers = [
            self.python / ("include" if self.windows else f"include/python{self.version}"),
            self.packages / "numpy/_core/include",
            *map(SETUP["folder_of"], ("cudaTypedefs.h", "nvrtc.h")),
        ]
        return [
            *SETUP["FLAGS"],
            *SETUP["WINDOWS_FLAGS" if self.windows else "POSIX_FLAGS"],
            *("-DNDEBUG", "-g0", "-Isrc", *shlex.split(os.environ.get("CFLAGS", ""))),
            *(word for folder in headers for word in ("-isystem", folder)),
        ]

    def build(self, library: Any, package: Path) -> Path:
        name = library.name.removeprefix("pycudac.")
        objects = self.folder / name
        objects.mkdir(exist_ok=True)
        table = objects / "table.c"
        table.write_text(SETUP["embedded_table"](library.table, library.embedded))
        sources = {objects / f"{file.replace('/', '-')}.o": file for file in library.sources}
        sources[objects / "table.o"] = table
        compiler = self.compiler()
        lto = ["-flto"] if name == "_core" and not self.windows else []
        command = [*compiler, *self.flags(), *lto, "-c"]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda made: run(*command, sources[made], "-o", made), sources))

        if self.windows:
            suffix = f".cp{self.digits}-win_amd64.pyd"
            own = self.python / f"python{self.digits}.dll"
            flags = [own if name == "_core" else SETUP["EXPORT_ALL"], *SETUP["WINDOWS_LINK_FLAGS"]]
        else:
            suffix = f".cpython-{self.digits}-{self.platform}-linux-gnu.so"
            flags = [*library.extra_link_args, *lto, *SETUP["FLAGS"]]
        built = package / f"{name}{suffix}"
        run(*compiler, "-shared", "-s", *sources, *flags, "-o", built)
        return built

    def check(self, wheel: Path, libraries: list[Path]) -> None:
        """That it needs nothing but Python and what every such system has."""
        if not self.windows:
            report = " ".join(python_module("auditwheel", "show", wheel).split())
            glibc = re.search(r'platform tag: "manylinux_2_(\d+)_', report)
            if not glibc or int(glibc[1]) > int(GLIBC.removeprefix("2.")):
                raise SystemExit(report)
            return
        imports = set(re.findall(r"DLL Name: (\S+)", run(f"{MINGW}-objdump", "-p", *libraries)))
        if extra := imports - {"KERNEL32.dll", "msvcrt.dll", f"python{self.digits}.dll"}:
            raise SystemExit(f"{wheel.name} needs {', '.join(extra)}")

    def make_wheel(self, destination: Path) -> Path:
        self.fetch()
        tree = self.folder / "tree"
        shutil.rmtree(tree, ignore_errors=True)
        tree.mkdir()
        steps = ["egg_info", "-e", self.folder, "build_py", "-d", tree, "dist_info", "-o", tree]
        run(sys.executable, "-W", "ignore", "setup.py", "-q", *steps)
        libraries = [self.build(library, tree / "pycudac") for library in SETUP["libraries"]]
        (facts,) = tree.glob("*.dist-info")
        tag = f"cp{self.digits}-cp{self.digits}-{self.platform_tag}"
        (facts / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")
        destination.mkdir(exist_ok=True)
        python_module("wheel", "pack", tree, "-d", destination)
        wheel = destination / f"{facts.stem}-{tag}.whl"
        self.check(wheel, libraries)
        return wheel


if __name__ == "__main__":
    work, platform, *versions = sys.argv[1:]
    folder = Path(work).resolve()
    for each in versions:
        print(Target(folder, platform, each).make_wheel(folder / "dist"), flush=True)
