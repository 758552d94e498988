"""Exports a fixture as a test of the kind that the user's own suite takes."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ...base.files import keep_copy
from ...base.guard import Guard
from .lit import as_lit
from .luisa import as_luisa
from .placing import Exporter, place
from .pytest import as_pytest
from .script import Exported

__all__ = ["EXPORTERS", "Exported", "write_exported"]

EXPORTERS: dict[str, Exporter] = {
    "pytest": as_pytest,
    "lit": as_lit,
    "luisa": as_luisa,
}
"""The function for each kind of test. It takes the fixture, a name for the test, and the folder
that the test will lie in, which is None for standard output."""


def write_exported(
    exported: Exported,
    output: Path,
    fixture: Path,
    named: Iterable[Path] = (),
    notify: Callable[[str], None] = lambda message: None,
) -> list[Path]:
    """Writes the test of a stored fixture, and returns the paths written.

    It replaces no file in the folder `fixture`, and none of the files that its record has `named`.
    Any other file that is in the way is copied, and `notify` is told where to.
    """

    def set_aside(test: Path) -> None:
        # With no suffix after it, no test runner collects the copy.
        copy = keep_copy(test, test.with_name(f"{test.name}.previous"), "", guard.privacy)
        notify(f"what {test} held is kept as {copy}")

    with Guard() as guard:
        files = [path for path in fixture.rglob("*") if path.is_file()]
        guard.protect(*files, role="a file of the fixture")
        guard.protect(*named, role="a file that the fixture runs")
        guard.add_sources(*files)
        guard.privacy = guard.privacy.including(fixture)
        return place(exported, output, guard, set_aside)
