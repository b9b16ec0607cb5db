"""Print each name or argument in PyCUDA's manual that `import pycuda` lacks here.

Usage: python documented_api.py DOC_FOLDER
"""

import importlib
import inspect
import re
import sys
from pathlib import Path

import pycudac.compat  # noqa: F401

PAGES = ("driver.rst", "array.rst", "util.rst")
DIRECTIVE = re.compile(r"( *)\.\. (\w+) ?::\s*(.*)")
CALLABLES = ("class", "function", "method", "staticmethod")
VALUES = ("attribute", "data", "exception")


def entries(page):
    """(module, enclosing class or None, name, argument text or None) for each directive."""
    module, enclosing = None, None
    lines = page.read_text().splitlines()
    for number, line in enumerate(lines):
        if not (match := DIRECTIVE.match(line)):
            continue
        indent, kind, text = match.groups()
        if kind == "module":
            module = text
        if kind not in CALLABLES + VALUES:
            continue
        for following in lines[number + 1 :]:
            if not following.strip() or following.strip().startswith(("..", ":")):
                break
            text += following
        owner = enclosing if indent else None
        if kind in ("class", "exception") and not indent:
            enclosing = text.partition("(")[0].strip()
        if kind in VALUES:
            yield from ((module, owner, name.split("(")[0], None) for name in text.split())
            continue
        name, _, arguments = text.partition("(")
        yield module, owner, name.strip(), arguments.partition(")")[0]


def instances():
    """Objects on which to look for attributes that their classes do not show."""
    from pycuda import compiler, driver, tools

    data = tools.DeviceData()
    registered = driver.register_host_memory(driver.aligned_empty(4096, "u1"))
    return {
        "ArrayDescriptor": driver.ArrayDescriptor(),
        "ArrayDescriptor3D": driver.ArrayDescriptor3D(),
        "CompileError": driver.CompileError("message", []),
        "DeviceData": data,
        "Function": compiler.SourceModule("__global__ void k() {}").get_function("k"),
        "OccupancyRecord": tools.OccupancyRecord(data, 32),
        "RegisteredHostMemory": registered.base,
    }


def missing_arguments(function, documented):
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return []
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values()):
        return []
    by_keyword = {name for name, p in parameters.items() if p.kind != p.POSITIONAL_ONLY}
    after_slash = documented.rpartition("/")[2]
    names = re.findall(r"(?:^|,)[\s\[]*(?:\* )?([A-Za-z]\w*)", after_slash)
    return [name for name in names if name not in by_keyword and name != "self"]


def gaps(folder):
    examples = instances()
    for page in PAGES:
        for module, owner, name, arguments in entries(folder / page):
            if "." in name:
                module, _, name = name.rpartition(".")
            place = importlib.import_module(module)
            if owner:
                place = examples.get(owner, getattr(place, owner, None))
            title = ".".join(filter(None, [module.partition(".")[2], owner, name]))
            if not hasattr(place, name):
                yield title
            elif arguments and (name == "__call__" or not name.startswith("__")):
                yield from (
                    f"{title}({argument})"
                    for argument in missing_arguments(getattr(place, name), arguments)
                )


if __name__ == "__main__":
    print("\n".join(sorted(set(gaps(Path(sys.argv[1]))))))
