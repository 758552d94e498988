"""What `cfgcut reduce` prints."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..base.text import counted, printable

if TYPE_CHECKING:
    from ..reducer.document import Size
    from ..reducer.result import Cost
    from ..reducer.running.request import Outcome


def describe(size: "Size") -> str:
    """Returns a size in words. A document with no blocks is being reduced by lines."""
    if not size.blocks:
        return counted(size.instructions, "line")
    return f"{counted(size.blocks, 'block')}, {counted(size.instructions, 'instruction')}"


def print_costs(costs: "dict[str, Cost]") -> None:
    """Prints what each pass cost and won, for `--stats`."""
    row = "{:<12}{:>7}{:>9}{:>7}{:>8}{:>14}".format
    print(row("pass", "tests", "seconds", "steps", "blocks", "instructions"), file=sys.stderr)
    for name, cost in costs.items():
        won = (cost.steps, cost.blocks, cost.instructions)
        print(row(name, cost.tests, f"{cost.seconds:.2f}", *won), file=sys.stderr)


def print_text(outcome: "Outcome", written: dict[str, Path]) -> None:
    result, others = outcome.reduction, outcome.journal.others
    cost = f"{result.tests:,} tests, {result.seconds:.1f} s"
    lines = [f"{outcome.output}: {describe(result.after)}, from {describe(result.before)} ({cost})"]
    lines.append(result.minimality)
    if outcome.is_command_new:
        lines.append(f"command: {outcome.command}")
    if outcome.witness:
        lines.append(str(outcome.witness))
    lines += [f"{kind}: {path}" for kind, path in written.items()]
    lines += [f"another failure, kept in {path}: {what}" for what, path in others.items()]
    print(printable("\n".join(lines)))


def print_json(outcome: "Outcome", written: dict[str, Path]) -> None:
    from ..reducer.running.journal import HISTORY

    def counts(size: "Size") -> dict[str, int]:
        return {"blocks": size.blocks, "instructions": size.instructions, "edges": size.edges}

    result, journal = outcome.reduction, outcome.journal
    fields = {
        "tests": result.tests,
        "seconds": round(result.seconds, 3),
        "before": counts(result.before),
        "after": counts(result.after),
        "minimal": result.minimal,
        "minimality": result.minimality,
        "module": outcome.taken,
        "command": outcome.command,
        "witness": outcome.witness.as_json() if outcome.witness else None,
        "output": str(outcome.output),
        **{kind: str(written[kind]) if kind in written else None for kind in ("fixture", "lit")},
        "history": str(journal.folder and journal.folder / HISTORY),
        "others": [{"signature": what, "path": str(path)} for what, path in journal.others.items()],
    }
    print(json.dumps(fields, indent=2))
