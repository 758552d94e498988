"""`cfgcut check`: one module, one target, one verdict."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..base.text import printable
from . import flags
from .captures import check_scratch
from .files import load_document, notify

if TYPE_CHECKING:
    from ..targets.target import Input
    from ..targets.verdict import Verdict


def check(
    file: Annotated[
        Path,
        typer.Argument(help="A .cfg module, a .cfgs batch, or a capture that the target reads."),
    ],
    target: flags.Target = None,
    fault: flags.Fault = None,
    tool: flags.Tool = None,
    adapter: flags.Adapter = None,
    option: flags.Options = None,
    timeout: flags.Timeout = None,
    memory: flags.Memory = None,
    scratch: flags.Scratch = None,
    entry: flags.Entry = None,
    given: flags.Input = None,
    require: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CHECK",
            help="Exit with 2 unless a pass rests on this check: compiled, validated, structure "
            "or ran. Repeatable.",
        ),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Look for the guilty pass or frame field.")
    ] = False,
    as_json: flags.Json = False,
) -> None:
    """Put one module to a target, or look for stale words in a capture's --scratch buffer.

    Exits with 1 if it fails, and with 2 if it is invalid there or a check could not be made.
    """
    from ..base.errors import UserError
    from ..targets.triage import diagnosis as diagnosing
    from ..targets.triage.reruns import confirmed
    from ..targets.verdict import Check, Kind, Outcome
    from ..targets.workers.worker import Worker

    for name in set(require or ()).difference(Check):
        raise typer.BadParameter(f"{name!r} is none of {', '.join(Check)}", param_hint="--require")
    if scratch is not None:
        if any((target, fault, tool, adapter, option, timeout, memory)):
            raise UserError("--scratch runs the capture itself, and goes with no target")
        raise typer.Exit(check_scratch(file, scratch, entry, given, require or (), as_json))
    if entry is not None or given is not None:
        raise UserError("--entry and --input go with --scratch")
    spec = flags.target_spec(target, fault, tool, adapter, option)
    subject, diagnosis = _load_subject(file), ""
    with Worker(spec, flags.limits(timeout, memory)) as worker:
        version, verdict = worker.info.version, worker.check(subject)
        if verdict.failed and verdict.kind is not Kind.HANG:
            again = confirmed(worker, subject, verdict)
            if again is None:
                notify("it failed once, and not on any rerun")
            verdict = again or verdict
            diagnosing.refuse_if_broken(worker, verdict, notify)
        if explain and verdict.failed:
            diagnosis = diagnosing.explain(worker, subject, verdict)
    verdict.require(require or ())
    if as_json:
        fields = {
            **verdict.fields(),
            "unchecked": dict(verdict.unchecked),
            "counters": dict(verdict.counters),
            "diagnosis": diagnosis or None,
            "target": spec.name,
            "version": version,
        }
        print(json.dumps(fields, indent=2))
    else:
        print(printable("\n".join(filter(None, [*verdict_lines(verdict), diagnosis]))))
    if verdict.outcome is Outcome.INVALID:
        raise UserError(f"{file}: invalid for target {spec.name}: {verdict.detail}")
    raise typer.Exit(1 if verdict.failed else 0)


def _load_subject(file: Path) -> "Input":
    from ..base.files import read_bytes
    from ..targets.triage.subjects import is_batch_file, parse_subject, subject_of

    if is_batch_file(file):
        return parse_subject(read_bytes(file), str(file))
    return subject_of(load_document(file))


def verdict_lines(verdict: "Verdict") -> list[str]:
    from ..targets.verdict import Outcome

    if verdict.outcome is Outcome.INVALID:
        return ["invalid"]
    if verdict.outcome is Outcome.PASS:
        return ["pass", *verdict.coverage(), verdict.detail]
    place = f"at block {verdict.place}" if verdict.place else ""
    return [f"fail: {verdict.kind}: {verdict.signature}", verdict.detail.rstrip(), place]
