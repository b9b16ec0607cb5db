"""Every public name has a docstring, a signature and a line in the API reference."""

import importlib
import inspect
import re

import pytest
from public_names import MODULES, PAGE, is_function, public_objects, signature_of


@pytest.fixture(params=MODULES)
def module(request):
    return importlib.import_module(request.param)


def test_docstrings(module):
    assert module.__doc__
    assert [name for name, thing in public_objects(module) if not inspect.getdoc(thing)] == []


def test_signatures(module):
    functions = {name: thing for name, thing in public_objects(module) if is_function(thing)}
    assert [name for name, function in functions.items() if not signature_of(function)] == []


def test_the_reference_has_every_name(module):
    section = PAGE.read_text().partition(f"\n## {module.__name__}\n")[2].partition("\n## ")[0]
    missing = set(module.__all__) - set(re.findall(r"`(\w+)", section))
    assert not missing, "run python tests/public_names.py"
