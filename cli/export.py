"""`cfgcut export`: a fixture as a test for the user's own suite."""

import sys
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..base.errors import UserError
from ..base.files import STANDARD_OUTPUT
from ..base.text import printable

if TYPE_CHECKING:
    from ..corpus.fixture import Fixture


class TestKind(StrEnum):
    PYTEST = "pytest"
    LIT = "lit"
    LUISA = "luisa"


def export(
    fixture: Annotated[
        Path, typer.Argument(help="A fixture's folder, or the name of one that comes with cfgcut.")
    ],
    kind: Annotated[TestKind, typer.Option("--as", help="The kind of test to write.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A file, or a folder. [default: standard output]"),
    ] = None,
) -> None:
    """Write a fixture as a pytest test, an LLVM lit test or a LuisaCompute test."""
    from ..corpus.export import EXPORTERS, write_exported
    from ..corpus.export.placing import export_to
    from ..corpus.fixture import Source
    from ..corpus.store import locate_fixture, read_fixture

    folder = locate_fixture(fixture)
    stored = read_fixture(folder)
    if kind is TestKind.LUISA and stored.module.suffix not in (".cfg", ".xir"):
        from ..fuzz.convert import convert
        from ..reducer.formats.table import parse_document

        shape = convert(parse_document(stored.module.data, str(folder)), ".cfg")
        stored = replace(stored, module=Source(".cfg", shape))
        print("the test keeps the module's control flow, and not its code", file=sys.stderr)
    checkout = stored.checkout
    if kind is not TestKind.LUISA and checkout and not (checkout.root / checkout.landmark).exists():
        warning = f"no checkout with {checkout.landmark} is here, so the test must be put into one"
        print(printable(warning), file=sys.stderr)
    exported = export_to(output or STANDARD_OUTPUT, EXPORTERS[kind], stored, folder.resolve().name)
    if output is None or output == STANDARD_OUTPUT:
        sys.stdout.buffer.write(exported.text.encode())
        notes = [f"with -o, {name} is written too" for name, _ in exported.companions]
    else:
        notes = []
        if exported.displaced_by:
            notes.append(f"{exported.displaced_by} is another test, or was edited, so it stays")
        paths = write_exported(exported, output, folder, _files_named_by(stored), notes.append)
        notes += [f"wrote {path}" for path in paths]
    if exported.command:
        notes.append(f"the test runs: {exported.command}")
    for note in notes:
        print(printable(note), file=sys.stderr)


def _files_named_by(fixture: "Fixture") -> list[Path]:
    """Returns the scripts, programs and target file that the fixture's judge would run."""
    from ..corpus.paths import for_test, runnable
    from ..reducer.running.command import files_named
    from ..targets.table import files_of
    from ..targets.target import TargetSpec

    portable = for_test(fixture)
    commands = runnable(portable, f"{portable.test}\n{portable.reproducer_command}")
    files = files_named(commands, apart=fixture.test_input)
    if fixture.target:
        spec = TargetSpec(fixture.target, None, fixture.options)
        if spec.is_file:
            files.append(Path(spec.name))
        with suppress(UserError, OSError):  # a target file that is gone or broken names nothing
            files += files_of(spec)
    return files
