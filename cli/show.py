"""`cfgcut show` and `cfgcut convert`: look at a module, or write it in another format."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from ..base.files import STANDARD_OUTPUT
from ..base.guard import guarded
from ..base.text import counted, printable
from . import flags
from .files import load_document, notify, suffix_of, warn_of_extension

if TYPE_CHECKING:
    from ..reducer.document import Document
    from ..reducer.summary import Summary

FileArgument = Annotated[Path, typer.Argument(help="A module in any format that cfgcut reads.")]
FunctionOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The function to take. [default: the largest]")
]
_MOST_ROWS = 20
"""The table lists only the largest functions, so that it fits a screen. `--json` has all."""


def show(
    file: FileArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Draw the graph in this .svg file.")
    ] = None,
    function: FunctionOption = None,
    mark: Annotated[
        str | None,
        typer.Option(metavar="BLOCK", help="Mark this block as the failure, and draw around it."),
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Count a module's blocks and loops, and draw its graph."""
    from ..base.errors import UserError
    from ..reducer.summary import choose_function, summarise

    with guarded(output or STANDARD_OUTPUT, file) as guard:
        if output and output.suffix.lower() != ".svg" and (as_json or output != STANDARD_OUTPUT):
            raise UserError(f"{output}: a picture is an .svg file; `convert` writes other formats")
        document = _read(file)
        outline = document.outline()
        outline = outline if function is None else (choose_function(outline, function),)
        if output is not None:
            from ..corpus.picture import draw_function, holder_of

            chosen = holder_of(outline, mark)
            if mark is not None and mark not in chosen.graph():
                raise UserError(f"{file}: there is no block {mark!r}")
            guard.write(output, draw_function(chosen, mark).encode())
    if output == STANDARD_OUTPUT:
        return
    rows = sorted(map(summarise, outline), key=lambda row: -row.blocks)
    totals = {
        "format": document.format,
        "functions": len(rows),
        "blocks": sum(row.blocks for row in rows),
        "edges": sum(row.edges for row in rows),
        "instructions": sum(row.instructions for row in rows),
        "loops": sum(row.loops for row in rows),
        "depth": max((row.depth for row in rows), default=0),
        "reducible": all(row.reducible for row in rows),
    }
    if as_json:
        print(json.dumps({**totals, "by_function": list(map(asdict, rows))}, indent=2))
        return
    nouns = ("function", "block", "edge", "instruction")
    counts = (counted(cast(int, totals[f"{noun}s"]), noun) for noun in nouns)
    print(f"{document.format}: {', '.join(counts)}")
    if rows:
        print(_table(rows[:_MOST_ROWS]))
    if len(rows) > _MOST_ROWS:
        print(f"and {len(rows) - _MOST_ROWS:,} smaller functions, which --json lists")


def convert(
    file: FileArgument,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help="Its extension picks the format, as .ll, .spv or .glsl does."
        ),
    ],
    function: FunctionOption = None,
    seed: Annotated[int, typer.Option(help="Chooses the payload that a capture is given.")] = 0,
) -> None:
    """Write a module in another format. Between formats, a capture keeps only its control flow."""
    from ..fuzz import convert as conversion
    from ..reducer.formats.cfg import CfgDocument
    from ..reducer.summary import choose_function

    with guarded(output, file) as guard:
        suffix = conversion.check_suffix(suffix_of(output))
        document = _read(file)
        guard.write(output, conversion.convert(document, suffix, function, seed))
    if isinstance(document, CfgDocument):
        warn_of_extension(document.module, suffix, output)
    if not conversion.keeps_code(document, suffix, function):
        chosen = choose_function(document.outline(), function)
        shape = f"{chosen.name} ({counted(len(chosen.blocks), 'block')})"
        print(printable(f"kept the control flow of {shape}, and not its code"), file=sys.stderr)


def _read(file: Path) -> "Document":
    """Reads a document, and warns if it is a dump that has lost the order of its blocks."""
    from ..reducer.formats.xir.dump import LOST_ORDER, DebugDump

    document = load_document(file)
    if isinstance(document, DebugDump):
        notify(f"warning: {LOST_ORDER}")
    return document


def _table(rows: "list[Summary]") -> str:
    def cell(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return f"{value:,}" if isinstance(value, int) else printable(str(value))[:40]

    header = [name.removesuffix("_blocks") for name in asdict(rows[0])]
    cells = [["function", *header[1:]], *([*map(cell, asdict(row).values())] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for name, *rest in cells
    )
