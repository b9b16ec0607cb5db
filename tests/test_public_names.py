"""Every public name has a docstring and a signature."""

import importlib
import inspect
import pkgutil

import pytest

import pycudac

# Importing these changes the process, and they have no API.
SWITCHES = {"autoinit", "autoprimaryctx", "compat", "include"}
SUBMODULES = {entry.name for entry in pkgutil.iter_modules(pycudac.__path__)} - SWITCHES
MODULES = ["pycudac", *sorted(f"pycudac.{name}" for name in SUBMODULES if name[0] != "_")]


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("pycudac")


def public_objects(module):
    """The module's functions and classes, and the methods and properties of those classes."""
    for name in module.__all__:
        thing = getattr(module, name)
        if inspect.isroutine(thing) or (inspect.isclass(thing) and is_ours(thing)):
            yield name, thing
        for base in filter(is_ours, thing.__mro__ if inspect.isclass(thing) else ()):
            for member, value in vars(base).items():
                is_property = isinstance(value, property) or inspect.isgetsetdescriptor(value)
                if member[0] != "_" and (is_property or inspect.isroutine(value)):
                    yield f"{name}.{member}", value if is_property else getattr(thing, member)


def has_signature(function):
    try:
        inspect.signature(function)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    module = importlib.import_module(name)
    assert module.__doc__
    assert [name for name, thing in public_objects(module) if not inspect.getdoc(thing)] == []


@pytest.mark.parametrize("name", MODULES)
def test_signatures(name):
    things = public_objects(importlib.import_module(name))
    functions = {name: thing for name, thing in things if inspect.isroutine(thing)}
    assert [name for name, function in functions.items() if not has_signature(function)] == []
