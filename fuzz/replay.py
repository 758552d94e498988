"""Runs fixtures again, and holds each result against what its record says.

A fixture runs with no fault unless one is asked for, whatever it was found under.
"""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from ..compiler.errors import MissingTool, UserError
from ..corpus.fixture import Fixture, Source, Status
from ..corpus.record import file_name
from ..corpus.store import read_fixture
from ..reducer.errors import ReducerError
from ..reducer.formats.table import parse_document
from .faults import find_fault
from .targets.base import TargetSpec
from .targets.table import TARGETS, runs_only_stock_programs
from .targets.verdict import Outcome, Verdict
from .triage.subjects import subject_of
from .workers.checking import Subject
from .workers.crew import Crew
from .workers.worker import DEFAULT_LIMITS, Limits, Worker

_TAKE_FAULTS = {row.name for row in TARGETS if row.takes_faults}


class Result(StrEnum):
    PASSED = "passed"
    OPEN = "open"  # still fails, as recorded
    NOW_PASSES = "now-passes"  # recorded as open
    FAILED = "failed"  # a regression, a caught fault, another failure, or an incomplete fix
    SKIPPED = "skipped"
    UNREADABLE = "unreadable"


@dataclass(frozen=True, slots=True)
class Request:
    """The user's choices. A target or an option that the user names is trusted to run programs."""

    target: str | None = None
    fault: str | None = None
    options: tuple[tuple[str, str], ...] = ()
    original: bool = False
    limits: Limits = DEFAULT_LIMITS


@dataclass(frozen=True, slots=True)
class Replayed:
    folder: Path
    result: Result
    note: str = ""
    verdict: Verdict | None = None
    same_version: bool = False
    """Whether the tools are those of the record."""


def replay(folders: Sequence[Path], request: Request) -> Iterator[Replayed]:
    if request.fault is not None:
        find_fault(request.fault)
    with closing(Crew(request.limits)) as crew:
        for folder in folders:
            yield replay_fixture(folder, request, crew)


def replay_fixture(folder: Path, request: Request, crew: Crew) -> Replayed:
    try:
        return _replay(folder, request, crew)
    except MissingTool as error:
        return Replayed(folder, Result.SKIPPED, str(error))
    except (UserError, ReducerError) as error:
        return Replayed(folder, Result.UNREADABLE, str(error))


def _replay(folder: Path, request: Request, crew: Crew) -> Replayed:
    fixture = read_fixture(folder)
    module = _subject(folder, "module", fixture.module)
    original = None
    if request.original and fixture.original:
        original = _subject(folder, "original", fixture.original)
    if reason := _reason_to_skip(fixture, request):
        return Replayed(folder, Result.SKIPPED, reason)
    name = request.target or fixture.target or ""
    options = tuple(sorted(dict(_recorded(fixture, name) + request.options).items()))
    with crew.worker(TargetSpec(name, request.fault, options)) as worker:
        same_version = worker.info.version == fixture.target_version
        verdict = worker.check(module)
        result, note = _judge(fixture, request, verdict, same_version)
        if request.original and not verdict.failed and result is not Result.FAILED:
            return _last_gate(
                Replayed(folder, result, note, verdict, same_version), worker, original
            )
    return Replayed(folder, result, note, verdict, same_version)


def _last_gate(so_far: Replayed, worker: Worker, original: Subject | None) -> Replayed:
    if original is None:
        return replace(so_far, note=_joined(so_far.note, "no original was kept"))
    verdict = worker.check(original)
    if verdict.outcome is Outcome.PASS:
        return replace(so_far, note=_joined(so_far.note, "the original passes too"))
    note = f"the reduced module passes, but not the original: {_described(verdict)}"
    return replace(so_far, result=Result.FAILED, note=note, verdict=verdict)


def _subject(folder: Path, stem: str, source: Source) -> Subject:
    return subject_of(parse_document(source.data, str(folder / file_name(stem, source))))


def _reason_to_skip(fixture: Fixture, request: Request) -> str | None:
    name = request.target or fixture.target
    if name is None:
        return "its judge was a shell test, which replay never runs; name a --target"
    if request.fault and name not in _TAKE_FAULTS:
        return f"target {name} takes no fault"
    if request.target is None and not runs_only_stock_programs(TargetSpec(name)):
        return f"its target holds commands; if you trust them, add --target {shlex.quote(name)}"
    unasked = tuple(
        item for item in _recorded(fixture, name) if item[0] not in dict(request.options)
    )
    if unasked and not runs_only_stock_programs(TargetSpec(name, None, unasked)):
        flags = shlex.join(word for item in unasked for word in ("--option", "=".join(item)))
        return f"its options may name a program; if you trust them, add {flags}"
    return None


def _recorded(fixture: Fixture, target: str) -> tuple[tuple[str, str], ...]:
    return fixture.options if target == fixture.target else ()


def _judge(
    fixture: Fixture, request: Request, verdict: Verdict, same_version: bool
) -> tuple[Result, str]:
    is_open = fixture.status is Status.OPEN and fixture.fault is None
    if verdict.outcome is Outcome.PASS:
        if is_open:
            return Result.NOW_PASSES, 'if that is a fix, set status = "fixed" in its record'
        return Result.PASSED, ""
    if verdict.failed and is_open and request.fault is None:
        if (verdict.kind, verdict.signature) == (fixture.kind, fixture.signature):
            return Result.OPEN, _described(verdict)
        if not same_version:
            return Result.OPEN, f"fails otherwise with these tools: {_described(verdict)}"
        return Result.FAILED, f"not the recorded failure: {_described(verdict)}"
    return Result.FAILED, _described(verdict)


def _described(verdict: Verdict) -> str:
    if verdict.failed:
        return f"{verdict.kind}: {verdict.signature}"
    return f"invalid for its target, so it tests nothing: {verdict.detail}"


def _joined(*notes: str) -> str:
    return "; ".join(filter(None, notes))
