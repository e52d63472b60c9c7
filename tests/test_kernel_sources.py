"""Each kernel file says which others it uses, and the stubs describe the kernels as they are."""

import ast
import re

import pytest

from tests.paths import ROOT

KERNELS = ROOT / "src" / "fastml" / "_kernels"
SOURCES = {path: path.read_text(encoding="utf-8") for path in sorted(KERNELS.rglob("*.pxi"))}
CODE = {path: re.sub(r'(?s:""".*?""")|#.*', "", text) for path, text in SOURCES.items()}
TOP = set(KERNELS.glob("*.pxi"))
PACKAGES = sorted(path.parent for path in KERNELS.glob("*/__init__.pyi"))


def definitions(code):
    """Return a file's functions, types and constants."""
    patterns = [
        r"^c?p?def [^(=\n]*?(\w+)\(",
        r"^(?:cdef (?:struct|class)|ctypedef fused) (\w+)",
        r"^ctypedef \w+ (\w+)$",
        r"^(?:    |cdef \S+ )?([A-Z][A-Z_\d]+)(?: = |$)",
    ]
    return {name for pattern in patterns for name in re.findall(pattern, code, re.M)}


HOMES = {name: path for path, code in CODE.items() for name in definitions(code)}


def used_files(path):
    """Return the files in any folder whose names this one uses. Those at the top serve all."""
    names = re.findall(r"(?<![.\w])(?:[A-Z]\w+|\w+(?=[(\[])|\w+_type\b)", CODE[path])
    homes = {HOMES[name] for name in names if name in HOMES} - {path}
    return sorted(
        home.name if home.parent == path.parent else f"{home.parent.name}/{home.name}"
        for home in homes
        if home.parent != KERNELS
    )


@pytest.mark.parametrize(
    "path",
    [path for path in SOURCES if path.parent != KERNELS and path.name != "contents.pxi"],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_a_file_lists_what_it_uses(path):
    header = re.search(r"^# Uses: (.*\n(?:#  +.*\n)*)", SOURCES[path], re.M)
    listed = re.findall(r"[\w/]+\.pxi", header[1]) if header else []
    assert sorted(name for name in listed if KERNELS / name not in TOP) == used_files(path)


def compiled_signatures(package):
    """Return the argument names of each function and method that Python can call."""
    found = {}
    for path in package.glob("*.pxi"):
        owner = ""
        for cls, indent, name, arguments in re.findall(
            r"^cdef class (\w+)|^( *)c?p?(?<![c])def (?:\w+ )?(\w+)\((.*?)\)[^()]*?:\n",
            CODE[path],
            re.M | re.S,
        ):
            owner = cls or (owner if indent else "")
            if name and name != "__dealloc__":
                arguments = re.sub(r"\[.*?\]|=[^,]*", "", arguments).split(",")
                names = [argument.split()[-1] for argument in arguments if argument.strip()]
                found[owner, name.replace("__cinit__", "__init__")] = names
    return found


def stub_signatures(package):
    module = ast.parse((package / "__init__.pyi").read_text(encoding="utf-8"))
    scopes = [("", module), *((c.name, c) for c in module.body if isinstance(c, ast.ClassDef))]
    return {
        (owner, function.name): [argument.arg for argument in function.args.args]
        for owner, scope in scopes
        for function in scope.body
        if isinstance(function, ast.FunctionDef)
    }


@pytest.mark.parametrize("package", PACKAGES, ids=lambda path: path.name)
def test_stubs_match_the_kernels(package):
    assert stub_signatures(package) == compiled_signatures(package)
