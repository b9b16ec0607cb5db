"""The rules that the source tree keeps."""

import graphlib
import importlib
import re
from pathlib import Path

import pytest
from processes import run_script

SOURCE = Path(__file__).parents[1] / "src"
FILES = sorted(file for file in SOURCE.rglob("*") if file.is_file())
# Device code is embedded in one flat table, so it includes by the bare name.
DEVICE_FILES = {file.name: file for file in FILES if SOURCE / "kernels" in file.parents}
PYTHON_NAMES = re.findall(
    r'X\(\w+, "(.+)", "(.+)"\)', (SOURCE / "binding/python_names.h").read_text()
)


def included_files(file):
    for name in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
        candidates = (SOURCE / name, file.parent / name, DEVICE_FILES.get(name))
        yield next(each for each in candidates if each and each.exists())


def test_no_folders_include_each_other():
    uses = graphlib.TopologicalSorter()
    for file in FILES:
        uses.add(file.parent, *{each.parent for each in included_files(file)} - {file.parent})
    order = list(uses.static_order())  # raises, naming the cycle
    assert order.index(SOURCE / "driver/runtime") < order.index(SOURCE / "array/core")


def test_device_files_have_names_of_their_own():
    names = [file.name for file in FILES if SOURCE / "kernels" in file.parents]
    assert len(names) == len(set(names))


def test_no_inline_ptx_reads_and_writes_one_operand():
    """Where NVRTC 13.0 and 13.5 copy such a statement into two branches, they drop its input."""
    tied = [name for name, file in DEVICE_FILES.items() if re.search(r'"\+\w"', file.read_text())]
    assert tied == []


@pytest.mark.parametrize(("module", "name"), PYTHON_NAMES)
def test_each_python_name_that_c_uses_exists(module, name):
    assert hasattr(importlib.import_module(module), name)


def test_c_imports_only_through_the_table():
    importers = [file.name for file in FILES if "PyImport_Import" in file.read_text()]
    assert importers == ["python_names.c"]


def test_a_script_on_the_core_alone_loads_no_other_module():
    script = """
    import sys, pycudac
    pycudac.to_gpu, pycudac.zeros, pycudac.Error
    print(*sorted(name for name in sys.modules if name.startswith("pycudac.")))
    """
    assert run_script(script).stdout.split() == ["pycudac._core", "pycudac._import_hooks"]
