"""The names that users' programs and scripts rely on, a line for each.

A compatible change only adds lines. At a release, keep them beside its headers:

    python tests/integration/public_names.py > tests/frozen/MAJOR.MINOR/names.txt
"""

import ast
import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

sys.path.append(str(Path(__file__).resolve().parents[1]))  # when run as a script
from conftest import BUILD, ROOT, Command

# ---- C++

TOKEN = re.compile(r"operator(?:\(\)|\[\]|==|=)|~?\w+(?:::\w+)*|\S")
IGNORED = re.compile(
    r'"(?:\\.|[^"\\\n])*"|//.*|/\*.*?\*/|^#(?:.*\\\n)*.*|\[\[.*?\]\]|HOIST_API', re.M
)


def skip_braces(tokens):
    depth = 1
    while depth:
        depth += {"{": 1, "}": -1}.get(next(tokens), 0)


def head_of(statement):
    """The words up to the name that a statement declares, without template arguments."""
    words, depth = [], 0
    for token in statement:
        if depth == 0 and token in "(=:":
            break
        if depth == 0 and token != "<":
            words.append(token)
        depth += {"<": 1, ">": -1}.get(token, 0)
    return [word for word in words if word not in ("template", "final")]


def declared_in(tokens, scope, is_public=True):
    """Yields the public names up to the end of a namespace, a class or an enum."""
    statement = []
    for token in tokens:
        if statement.count("(") > statement.count(")") or token not in "{};":
            statement.append(token)
            if token == ":" and statement[0] in ("public", "protected", "private"):
                is_public, statement = statement[0] != "private", []
            continue
        if token == "}":
            return
        head, statement = head_of(statement), []
        kind, name = (head[0], f"{scope}{head[-1]}") if head else ("", "")
        if token == ";" and kind in ("", "class", "struct", "friend", "static_assert"):
            continue
        found = [name] if kind != "namespace" else []
        if token == "{" and kind == "enum":
            body = " ".join(iter(tokens.__next__, "}"))
            found += [f"{name}::{each.split()[0]}" for each in body.split(",") if each.strip()]
        elif token == "{" and kind in ("namespace", "class", "struct"):
            found += declared_in(tokens, f"{name}::", kind != "class")
        elif token == "{":
            skip_braces(tokens)
        if is_public:
            yield from (each for each in found if "::detail" not in each)


def cpp_names():
    """Types, functions, fields and enumerators. Overloads share a line."""
    for folder in ("core", "mpi", "sdk"):
        for header in (ROOT / folder / "include").rglob("*.hpp"):
            yield f"<{header.relative_to(ROOT / folder / 'include')}>"
            yield from declared_in(iter(TOKEN.findall(IGNORED.sub(" ", header.read_text()))), "")


# ---- Python, from its source, which spares importing PyTorch

PACKAGE = ROOT / "sdk/python/hoist"


def definitions(file):
    nodes = ast.parse(file.read_text()).body
    return {node.name: node for node in nodes if isinstance(node, ast.ClassDef | ast.FunctionDef)}


def calls_of(function, name):
    """Each way to call it by position, and each keyword."""
    given = function.args
    positional = [a.arg for a in given.posonlyargs + given.args if a.arg != "self"]
    for count in range(len(positional) - len(given.defaults), len(positional) + 1):
        yield f"{name}({', '.join(positional[:count])})"
    if given.vararg:
        yield f"{name}(*)"
    yield from (f"{name}({argument.arg}=)" for argument in given.kwonlyargs)
    if given.kwarg and (shared := re.findall(r"Unpack\[(\w+)", ast.unparse(given.kwarg))):
        yield f"{name}(**{shared[0]})"


def members_of(node, name):
    if isinstance(node, ast.FunctionDef):
        is_property = "property" in map(ast.unparse, node.decorator_list)
        yield from [name] if is_property else calls_of(node, name)
        return
    yield name
    yield from (f"{name} is a {ast.unparse(base)}" for base in node.bases)
    for member in node.body:
        if isinstance(member, ast.AnnAssign | ast.FunctionDef):
            own = member.name if isinstance(member, ast.FunctionDef) else member.target.id
            if not own.startswith("_") or own.endswith("__"):
                is_field = isinstance(member, ast.AnnAssign)
                yield from [f"{name}.{own}"] if is_field else members_of(member, f"{name}.{own}")


def python_names():
    for package in (PACKAGE, PACKAGE / "torch"):
        prefix = ".".join(package.relative_to(PACKAGE.parent).parts)
        for node in ast.parse((package / "__init__.py").read_text()).body:
            if not isinstance(node, ast.ImportFrom):
                continue
            stem = PACKAGE.parent.joinpath(*node.module.split("."))
            defined = definitions(next(stem.parent.glob(f"{stem.name}.py*")))
            for name in (alias.name for alias in node.names):
                yield f"{prefix}.{name}"
                yield from members_of(defined[name], f"{prefix}.{name}") if name in defined else ()
    for name, node in definitions(PACKAGE / "_options.py").items():
        yield from members_of(node, f"**{name}")


# ---- The command

SETTINGS = "--set plugins.allowed=cpu,sim --set backends.sim.devices=2 --set transfers.cache=false"
CARD = "--backend cuda --name T4 --arch 7.5 --free 8GiB"
RUNS = {
    "devices": "",
    "doctor": "",
    "inspect": "{model} --checksum",
    "convert": "{model} {folder}/out.safetensors --to f16",
    "plan": "{model} --device sim --compute-ms 1 --dtype auto",
    "run": "{model} --device sim:0 --device sim:1 --split pipeline --passes 2 --compute-ms 1"
    " --verify --metrics {folder}/metrics",
    "route": "sim:0 sim:1 --size 4KiB",
    "config check": "{folder}/warned.toml",
    "config keys": "",
    "policy dtypes": f"{CARD} --params 1e9",
    "policy placement": f"{CARD} --size 1GiB",
    "policy attention": f"{CARD} --installed framework",
    "policy execution": "--backend cuda --family sd --precision fp32 --framework-version 2.6",
    "policy memory": CARD,
    "conform": "{build}/lib/hoist/libhoist-cpu.so --case query",
    "completion": "bash",
}
OF_THIS_MACHINE = ("doctor .cards[]", "doctor .findings[]")  # which another may not have


def fields_of(value, path):
    if isinstance(value, dict):
        for key, member in value.items():
            yield f"{path}.{key}"
            yield from fields_of(member, f"{path}.{key}")
    elif isinstance(value, list):
        for element in value:
            yield from fields_of(element, f"{path}[]")


def flags(hoist):
    for command in re.findall(r"^  (\w+(?: \w+)?)  ", hoist("--help").stdout, re.M):
        text = hoist(*command.split(), "--help").stdout
        yield from (f"{command} {flag}" for flag in re.findall(r"^  (--[\w-]+)", text, re.M))


def outputs(hoist, folder):
    model = folder / "model.safetensors"
    save_file({f"h.{i}.weight": np.ones((64, 64), np.float32) for i in range(4)}, model)
    (folder / "warned.toml").write_text("models.absent.file = 'absent'")
    for command, arguments in RUNS.items():
        words = f"{command} {arguments} {SETTINGS} --json".split()
        words = [word.format(model=model, folder=folder, build=BUILD) for word in words]
        document = json.loads(hoist(*words).stdout)
        fields = fields_of(document, f"{command} ")
        yield from (f"json {field}" for field in fields if not field.startswith(OF_THIS_MACHINE))
        if command == "config keys":
            yield from (f"key {key['name']}" for key in document["keys"])
    metrics = re.findall(r"^# TYPE (.*)", (folder / "metrics").read_text(), re.M)
    yield from (f"metric {metric}" for metric in metrics)


def public_names(hoist, folder):
    return {
        *(f"c++ {name}" for name in cpp_names()),
        *(f"python {name}" for name in python_names()),
        *(f"flag {flag}" for flag in flags(hoist)),
        *outputs(hoist, folder),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(*sorted(public_names(Command(BUILD / "bin/hoist"), Path(scratch))), sep="\n")
