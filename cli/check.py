"""`cfgcut check`: one module, one target, one verdict."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..base.text import printable
from . import flags
from .files import load_document, notify


def check(
    file: Annotated[
        Path, typer.Argument(help="A .cfg module, or a capture that the target reads.")
    ],
    target: flags.Target = None,
    fault: flags.Fault = None,
    tool: flags.Tool = None,
    adapter: flags.Adapter = None,
    option: flags.Options = None,
    timeout: flags.Timeout = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Look for the guilty pass or frame field.")
    ] = False,
    as_json: flags.Json = False,
) -> None:
    """Put one module to a target. Exits with 1 if it fails, and 2 if it is invalid there."""
    from ..base.errors import UserError
    from ..targets.triage import diagnosis as diagnosing
    from ..targets.triage.reruns import confirmed
    from ..targets.triage.subjects import subject_of
    from ..targets.verdict import Kind, Outcome
    from ..targets.workers.worker import Limits, Worker

    spec = flags.target_spec(target, fault, tool, adapter, option)
    subject, diagnosis = subject_of(load_document(file)), ""
    with Worker(spec, Limits(timeout)) as worker:
        version, verdict = worker.info.version, worker.check(subject)
        if verdict.failed and verdict.kind is not Kind.HANG:
            if (again := confirmed(worker, subject, verdict)) is None:
                notify("it failed once, and not on any rerun")
            verdict = again or verdict
            diagnosing.warn_if_broken(worker, notify)
        if explain and verdict.failed:
            diagnosis = diagnosing.explain(worker, subject, verdict)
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
        note = verdict.detail if verdict.outcome is Outcome.PASS else ""
        print(f"{verdict.outcome}\n{note}".rstrip())
    if verdict.outcome is Outcome.INVALID:
        raise UserError(f"{file}: invalid for target {spec.name}: {verdict.detail}")
    raise typer.Exit(int(verdict.failed))
