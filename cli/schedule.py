"""`cfgcut schedule`: judges one file that a user's compiler has lowered from a coroutine."""

from pathlib import Path
from typing import Annotated

import typer

from ..base.text import printable
from .check import verdict_lines
from .files import load_module


def schedule(
    coroutine: Annotated[Path, typer.Argument(help="The .cfg module that was lowered.")],
    lowered: Annotated[Path, typer.Argument(help="The output: .cfg, .xir, .ll or .bc.")],
) -> None:
    """Run a lowered coroutine on a dirty pool, and compare it with its source.

    Exits with 1 if it fails, and with 2 if it cannot be judged.
    """
    from ..base.errors import UserError
    from ..base.files import read_bytes
    from ..targets.lowering.runner import LOADERS, Scheduled, expect_scheduled
    from ..targets.verdict import Outcome, Verdict

    suffix = lowered.suffix.lower()
    if suffix not in LOADERS:
        raise UserError(f"{lowered}: a lowered coroutine must be one of {' '.join(LOADERS)}")
    expected, output = expect_scheduled(load_module(coroutine)), read_bytes(lowered)
    if isinstance(expected, Verdict):
        raise UserError(f"{coroutine}: invalid: {expected.detail}")
    verdict = expected.verdict_on(output, suffix).resting_on(Scheduled.checks, {})
    if verdict.outcome is Outcome.INVALID:
        raise UserError(f"{lowered}: {verdict.detail}")
    diagnosis = expected.diagnosis_of(output, suffix) if verdict.failed else ""
    print(printable("\n".join(filter(None, [*verdict_lines(verdict), diagnosis]))))
    raise typer.Exit(int(verdict.failed))
