"""The direction of imports between the five packages."""

import ast
from importlib.util import resolve_name

import pytest

from support import ROOT

MAY_IMPORT = {
    "compiler": (),
    "reducer": (),
    "corpus": ("reducer", "compiler"),
    "fuzz": ("corpus", "reducer", "compiler"),
    "cli": ("fuzz", "corpus", "reducer", "compiler"),
}
FOR_ADAPTERS = ("compiler.ir", "compiler.errors")


def imported(path):
    package = ".".join(("cfgcut", *path.relative_to(ROOT).parent.parts))
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_one_way(package):
    wrong = []
    for path in (ROOT / package).rglob("*.py"):
        allowed = [package, *MAY_IMPORT[package]]
        if path.is_relative_to(ROOT / "reducer" / "formats"):
            allowed += FOR_ADAPTERS
        prefixes = tuple(f"cfgcut.{name}." for name in allowed)
        ours = (name for name in imported(path) if name.startswith("cfgcut."))
        wrong += [(path.name, name) for name in ours if not f"{name}.".startswith(prefixes)]
    assert wrong == []
