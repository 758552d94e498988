"""`cfgcut check`: one module, one target, one verdict."""

import json
from pathlib import Path
from typing import Annotated

import typer

from .target_options import (
    AdapterOption,
    FaultOption,
    SettingsOption,
    TargetOption,
    TimeoutOption,
    ToolOption,
    target_spec,
)
from .terminal import printable


def check(
    file: Annotated[
        Path, typer.Argument(help="A .cfg module, or a capture that the target reads.")
    ],
    target: TargetOption = None,
    fault: FaultOption = None,
    tool: ToolOption = None,
    adapter: AdapterOption = None,
    option: SettingsOption = None,
    timeout: TimeoutOption = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Look for the guilty pass or frame field.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Put one module to a target. Exits with 1 if it fails, and 2 if it is invalid there."""
    from ..compiler.errors import UserError
    from ..fuzz.targets.verdict import Outcome
    from ..fuzz.triage import fixtures
    from ..fuzz.triage.subjects import read_subject
    from ..fuzz.workers.worker import Limits, Worker

    spec, subject = target_spec(target, fault, tool, adapter, option), read_subject(file)
    with Worker(spec, Limits(timeout)) as worker:
        version, verdict = worker.info.version, worker.check(subject)
        diagnosis = fixtures.explain(worker, subject, verdict) if explain and verdict.failed else ""
    if as_json:
        fields = {
            "verdict": verdict.outcome,
            "kind": verdict.kind,
            "signature": verdict.signature,
            "detail": verdict.detail,
            "place": verdict.place,
            "counters": dict(verdict.counters),
            "diagnosis": diagnosis or None,
            "target": spec.name,
            "version": version,
        }
        print(json.dumps(fields, indent=2))
    elif verdict.failed:
        lines = [f"fail: {verdict.kind}: {verdict.signature}", verdict.detail.rstrip()]
        lines += [(verdict.place and f"at block {verdict.place}") or "", diagnosis]
        print(printable("\n".join(filter(None, lines))))
    else:
        print(verdict.outcome)
    if verdict.outcome is Outcome.INVALID:
        raise UserError(printable(f"{file}: invalid for target {spec.name}: {verdict.detail}"))
    raise typer.Exit(int(verdict.failed))
