"""The type stubs say what the module has. mypy's own stubtest cannot read nanobind's functions."""

import ast
from pathlib import Path

import pytest

import hoist
from hoist import _core

STUBS = ast.parse(Path(_core.__file__).with_name("_core.pyi").read_text())
# What Python gives any class, and nanobind gives every one of its own.
IMPLIED = {"__doc__", "__module__", "__new__", "__init__", "__repr__", "__dict__", "__weakref__"}


def declared(scope):
    kinds = (ast.FunctionDef, ast.ClassDef)
    return {node.name: node for node in scope.body if isinstance(node, kinds)}


CLASSES = [
    name
    for name, node in declared(STUBS).items()
    if isinstance(node, ast.ClassDef) and not name.startswith("_")
]


def parameters(function):
    """As Python would print them, without types. Those that are only positional have no names."""
    arguments = function.args
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    arguments.posonlyargs, unnamed = [], len(arguments.posonlyargs)
    if arguments.vararg:
        arguments.vararg.arg = "_"
    return ["_"] * max(unnamed - 1, 0), ast.unparse(arguments).removeprefix("self").strip(", ")


def check_function(stub, function):
    (bound,) = ast.parse(f"def {function.__doc__.splitlines()[0]}: ...").body
    assert parameters(stub) == parameters(bound), stub.name


def test_the_stubs_and_the_package_have_the_modules_names():
    public = {name for name in vars(_core) if not name.startswith("_")}
    assert public == {name for name in declared(STUBS) if not name.startswith("_")}
    assert public <= set(hoist.__all__)
    for name in public - set(CLASSES):
        check_function(declared(STUBS)[name], getattr(_core, name))


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_has_the_members_and_parameters_of_its_stub(name):
    stubs, members = declared(declared(STUBS)[name]), vars(getattr(_core, name))
    assert stubs.keys() - IMPLIED == members.keys() - IMPLIED
    for member, stub in stubs.items():
        is_property = "property" in map(ast.unparse, stub.decorator_list)
        assert isinstance(members[member], property) == is_property, member
        if not is_property:
            check_function(stub, members[member])
