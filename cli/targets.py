"""`cfgcut targets`: what can be tested here, and what to install for the rest."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from ..base.text import printable


def targets(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON list.")] = False,
) -> None:
    """List the compilers that can be tested, with their versions or what to install."""
    from ..targets.survey import survey

    if as_json:
        print(json.dumps([asdict(entry) for entry in survey()], indent=2))
        return
    for entry in survey():
        state = entry.version if entry.available else f"not available: {entry.remedy}"
        options = f" (options: {', '.join(entry.options)})" if entry.options else ""
        print(printable(f"{entry.name:<17} {entry.summary}{options}\n{'':<17} {state}"), flush=True)
