"""The direction of imports between the packages."""

import ast
import subprocess
import sys
from importlib.util import resolve_name

import pytest

from support import ROOT

MAY_IMPORT = {
    "base": (),
    "compiler": ("base",),
    "reducer": ("base",),
    "targets": ("base", "compiler", "reducer"),
    "corpus": ("base", "compiler", "reducer"),
    "fuzz": ("base", "compiler", "reducer", "targets", "corpus"),
    "cli": ("base", "compiler", "reducer", "targets", "corpus", "fuzz"),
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
        if path.is_relative_to(ROOT / "reducer" / "formats" / "cfg"):
            allowed += FOR_ADAPTERS
        prefixes = tuple(f"cfgcut.{name}." for name in allowed)
        ours = (name for name in imported(path) if name.startswith("cfgcut."))
        wrong += [(path.name, name) for name in ours if not f"{name}.".startswith(prefixes)]
    assert wrong == []


@pytest.mark.parametrize(
    "command",
    [
        "check m.cfg --fault epoch-merge --explain",
        "reduce m.cfg --test true --fixture kept",
        "reduce m.cfg --target t.toml --fixture kept",
    ],
)
def test_only_fuzzing_loads_the_fuzzer(command, tmp_path):
    (tmp_path / "m.cfg").write_text("cfg 1\na:\n  return\n")
    (tmp_path / "t.toml").write_text('input = "ll"\ncommand = "kill -SEGV $$"')
    script = (
        "import sys; sys.modules['cfgcut.fuzz'] = None; from cfgcut.cli.main import main; main()"
    )
    words = [sys.executable, "-c", script, *command.split()]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_one_module_starts_programs():
    packages = (ROOT / package for package in MAY_IMPORT)
    files = [path for package in packages for path in package.rglob("*.py")]
    starters = [path for path in files if any("subprocess" in name for name in imported(path))]
    assert starters == [ROOT / "base" / "process.py"]
