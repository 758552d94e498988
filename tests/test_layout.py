"""The direction of imports between the packages."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name

import networkx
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


def sources():
    for package in MAY_IMPORT:
        yield from (p for p in (ROOT / package).rglob("*.py") if "fixtures" not in p.parts)


def module_of(path):
    return ".".join(("cfgcut", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(
        ".__init__"
    )


def imported(path):
    """Every name that a file imports, in a function or for type checking too."""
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


def test_no_modules_import_one_another():
    modules = {module_of(path): path for path in sources()}
    graph = networkx.DiGraph()
    for module, path in modules.items():
        for name in imported(path):
            home = name if name in modules else name.rpartition(".")[0]
            if home in modules and home != module:
                graph.add_edge(module, home)
    circles = [each for each in networkx.strongly_connected_components(graph) if len(each) > 1]
    assert circles == []


def test_only_the_process_modules_start_processes():
    starts = re.compile(r"\bos\.(fork|exec\w+|spawn\w+|posix_spawnp?|system|popen)\(")
    starters = {
        path.relative_to(ROOT).as_posix()
        for path in sources()
        if starts.search(path.read_text()) or any("subprocess" in name for name in imported(path))
    }
    assert starters == {
        "base/process.py",  # every program, by way of its keeper
        "base/keeper.py",
        "base/forked.py",  # native code that may die
        "base/resident.py",
        "base/hidden_failures.py",  # a program of its own, which traces a script
        "targets/workers/host.py",  # the process that holds a target
        "cli/main.py",  # cfgcut itself again, in UTF-8 mode
    }


def test_a_script_that_reproducers_hold_imports_nothing_of_ours():
    folders = (ROOT / "compiler/devices/drivers", ROOT / "targets/tools/scripts")
    scripts = [path for folder in folders for path in folder.glob("*.py")]
    assert len(scripts) > 8
    assert [name for path in scripts for name in imported(path) if "cfgcut" in name] == []


def test_importing_installs_no_import_hook():
    script = (
        "import sys; before = list(sys.meta_path), list(sys.path_hooks)\n"
        "import cfgcut.compiler, cfgcut.corpus, cfgcut.fuzz, cfgcut.reducer, cfgcut.targets\n"
        "import cfgcut.cli.main\n"
        "assert (sys.meta_path, sys.path_hooks) == before"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
