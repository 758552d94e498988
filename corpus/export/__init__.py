"""A fixture as a test in the form that the user's own suite takes."""

from collections.abc import Callable
from pathlib import Path

from ...base.errors import UserError
from ...base.files import write_atomically
from ..fixture import Fixture
from .lit import as_lit
from .luisa import as_luisa
from .pytest import as_pytest
from .script import Exported

__all__ = ["FORMS", "Exported", "write_exported"]

FORMS: dict[str, Callable[[Fixture, str], Exported]] = {
    "pytest": as_pytest,
    "lit": as_lit,
    "luisa": as_luisa,
}
"""Each takes the fixture and a name for the test."""


def write_exported(exported: Exported, output: Path, fixture: Path) -> list[Path]:
    """`output` is a folder if it is one already, or has no suffix. Gives the paths written."""
    is_folder = output.is_dir() or not (output.suffix or output.exists())
    test = output / exported.name if is_folder else output
    if test.exists() and test.resolve().is_relative_to(fixture.resolve()):
        raise UserError(f"{test}: this is a file of the fixture; choose another name")
    beside = exported.companions + (() if test.parent.exists() else exported.suite)
    files = {test.with_name(name): text for name, text in beside}
    # A companion that is there already may have been adapted.
    files = {test: exported.text} | {
        p: text for p, text in files.items() if p != test and not p.exists()
    }
    test.parent.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        write_atomically(path, text.encode())
    return list(files)
