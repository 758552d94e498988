"""`cfgcut bisect`: a table of fixtures by versions."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..base.text import printable
from . import flags


def bisect(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="FIXTURE|DIR",
            help="A fixture, a folder of them, or the name of one of cfgcut's.",
        ),
    ],
    tool: Annotated[
        list[str],
        typer.Option(metavar="PROGRAM", help="A version to try. Repeat it, oldest first."),
    ],
    target: flags.Target = None,
    adapter: flags.Adapter = None,
    option: flags.Options = None,
    timeout: flags.Timeout = None,
    memory: flags.Memory = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON list.")] = False,
) -> None:
    """Show which versions of a tool fail on each fixture.

    Exits with 0 once the table is made, whatever it says.
    """
    from ..base.errors import UserError
    from ..corpus.store import find_fixtures, locate_fixture
    from ..fuzz import bisect as bisecting
    from ..fuzz.bisect import Answer
    from ..fuzz.replay import Request

    folders = find_fixtures(folder) if folder.is_dir() else []
    if not folders:
        folders = [locate_fixture(folder)]
    spec = flags.target_spec(target, None, None, adapter, option)
    target_name = spec.name if target else None
    request = Request(target_name, options=spec.options, timeout=timeout, memory=memory)
    programs = [str(Path(name).absolute()) if "/" in name else name for name in tool]
    names = [
        str(f.relative_to(folder)) if folder in f.parents else f.resolve().name for f in folders
    ]
    tool_widths = [max(map(len, [name, *Answer])) for name in tool]
    widths = [max(map(len, ["fixture", *names])), *tool_widths, 0]

    def show(*cells: str) -> None:
        line = "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
        if not as_json:
            print(printable(line.rstrip()), flush=True)

    rows: list[bisecting.FixtureResults] = []
    for name, row in zip(names, bisecting.bisect(folders, programs, request), strict=True):
        if not rows:
            show("fixture", *tool, "")
        rows.append(row)
        silent = [c.note for c in row.results if c.answer in (Answer.INVALID, Answer.SKIPPED)]
        notes = [*row.changes(tool), *(note.partition("\n")[0] for note in silent[:1])]
        show(name, *(result.answer for result in row.results), "; ".join(notes))
    if as_json:
        fields = [
            {
                "fixture": str(row.folder),
                "verdicts": [result.answer for result in row.results],
                "notes": [result.note for result in row.results],
                "changes": row.changes(tool),
            }
            for row in rows
        ]
        print(json.dumps(fields, indent=2))
    if all(result.answer is Answer.SKIPPED for row in rows for result in row.results):
        raise UserError(printable(f"no fixture could be run: {rows[0].results[0].note}"))
