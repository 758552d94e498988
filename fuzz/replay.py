"""Runs fixtures again, and holds each result against what its record says.

A fixture runs with no fault unless one is asked for, whatever it was found under.
"""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from pathlib import Path

from ..base.errors import MissingTool, Trouble, UserError
from ..compiler.dressing.features import Meeting
from ..compiler.ir import Module
from ..compiler.ir.groups import uses_subgroups
from ..corpus.fixture import Fixture, Source, Status
from ..corpus.record import file_name
from ..corpus.store import read_fixture
from ..reducer.running.command import Command
from ..reducer.running.script import ask_script
from ..targets.table import TARGETS, runs_only_stock_programs
from ..targets.target import TargetSpec
from ..targets.triage.reruns import confirmed
from ..targets.triage.subjects import subject_of
from ..targets.verdict import PASSED, Kind, Outcome, Verdict
from ..targets.workers.cache import WorkerCache
from ..targets.workers.worker import DEFAULT_LIMITS, Limits, Worker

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
    test: str | None = None
    """Judges the fixtures that have no target, and exits with 0 on a module that fails."""
    original: bool = False
    limits: Limits = DEFAULT_LIMITS
    probe: bool = False
    """Skips a failure if the tool fails on an empty module too, as one for another target does."""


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
        from ..targets.faults import passes_with

        passes_with(request.fault)
    with closing(WorkerCache(request.limits)) as workers:
        for folder in folders:
            yield replay_fixture(folder, request, workers)


def replay_fixture(folder: Path, request: Request, workers: WorkerCache) -> Replayed:
    try:
        return _replay(folder, request, workers)
    except MissingTool as error:
        return Replayed(folder, Result.SKIPPED, str(error))
    except Trouble:
        raise
    except UserError as error:
        return Replayed(folder, Result.UNREADABLE, str(error))


def _replay(folder: Path, request: Request, workers: WorkerCache) -> Replayed:
    fixture = read_fixture(folder)
    if request.test is not None and fixture.target is None:
        name = file_name("module", fixture.module)
        with closing(Command(request.test, Path(fixture.test_input).name or name)) as command:
            return _hold(folder, fixture, request, partial(_by_test, command, request.limits))
    if reason := _reason_to_skip(fixture, request):
        return Replayed(folder, Result.SKIPPED, reason)
    name = request.target or fixture.target or ""
    options = tuple(sorted(dict(_recorded(fixture, name) + request.options).items()))
    with workers.worker(TargetSpec(name, request.fault, options)) as worker:
        same_version = worker.info.version == fixture.target_version
        held = _hold(folder, fixture, request, partial(_by_target, worker, fixture), same_version)
        if request.probe and held.verdict and held.verdict.failed:
            try:
                worker.probe()
            except Trouble as trouble:
                return Replayed(folder, Result.SKIPPED, str(trouble))
        is_pass = held.result in (Result.PASSED, Result.NOW_PASSES)
        if is_pass and fixture.kind and fixture.kind == worker.info.blind_to:
            return Replayed(
                folder, Result.SKIPPED, f"its failure cannot show with {worker.info.version}"
            )
        return held


def _by_target(worker: Worker, fixture: Fixture, path: Path, source: Source) -> Verdict:
    from ..reducer.formats.table import parse_document

    subject = subject_of(parse_document(source.data, str(path)))
    lacks_subgroups = tuple(worker.info.meetings) == (Meeting.BARRIERS,)
    if lacks_subgroups and isinstance(subject, Module) and uses_subgroups(*subject.blocks):
        raise MissingTool(f"it needs subgroup operations, which {worker.info.version} lacks")
    verdict = worker.check(subject, worker.limits.seconds or fixture.timeout)
    if (
        verdict.failed
        and verdict.kind == fixture.kind != Kind.HANG
        and not is_recorded(verdict, fixture)
    ):
        return confirmed(worker, subject, verdict) or verdict  # the difference may be noise
    return verdict


def is_recorded(verdict: Verdict, fixture: Fixture) -> bool:
    return verdict.kind == fixture.kind and verdict.same_failure(
        replace(verdict, signature=fixture.signature)
    )


def _by_test(command: Command, limits: Limits, path: Path, source: Source) -> Verdict:
    """Raises `Trouble` if the script gives no answer, and `FormatError` if the module is none."""
    from ..reducer.formats.table import parse_document

    answer = ask_script(command, source.data, limits.seconds)
    if answer.fails:
        return Verdict(Outcome.FAIL, detail=answer.output)
    parse_document(source.data, str(path))  # a script says no to a damaged file too
    return PASSED


def _hold(
    folder: Path,
    fixture: Fixture,
    request: Request,
    check: Callable[[Path, Source], Verdict],
    same_version: bool = False,
) -> Replayed:
    """Checks a fixture, and holds the verdict against its record.

    The original is the last gate on a fix, so it runs only once the reduced module passes.
    """
    verdict = check(folder / file_name("module", fixture.module), fixture.module)
    result, note = _judge(fixture, request, verdict, same_version)
    if request.original and verdict.outcome is Outcome.PASS:
        if fixture.original is None:
            note = _joined(note, "no original was kept")
        else:
            verdict = check(folder / file_name("original", fixture.original), fixture.original)
            if verdict.outcome is Outcome.PASS:
                note = _joined(note, "the original passes too")
            else:
                result = Result.FAILED
                note = f"the reduced module passes, but not the original: {described(verdict)}"
    return Replayed(folder, result, note, verdict, same_version)


def _reason_to_skip(fixture: Fixture, request: Request) -> str | None:
    name = request.target or fixture.target
    if name is None:
        test = shlex.quote(fixture.test) if fixture.test else "COMMAND"
        return f"its judge was a shell command; if you trust it, add --test {test}"
    if request.fault and name not in _TAKE_FAULTS:
        return f"target {name} takes no fault"
    if request.target is None and not runs_only_stock_programs(TargetSpec(name)):
        return f"its target holds commands; if you trust them, add --target {shlex.quote(name)}"
    chosen = dict(request.options)
    unasked = tuple(item for item in _recorded(fixture, name) if item[0] not in chosen)
    if unasked and not runs_only_stock_programs(TargetSpec(name, None, unasked)):
        flags = shlex.join(word for item in unasked for word in ("--option", "=".join(item)))
        return f"its options may name a program; if you trust them, add {flags}"
    return None


def _recorded(fixture: Fixture, target: str) -> tuple[tuple[str, str], ...]:
    """The fixture's options, which apply only to its own target."""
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
        if verdict.kind is None or is_recorded(verdict, fixture):
            return Result.OPEN, described(verdict)
        if not same_version:
            return Result.OPEN, f"fails otherwise with these tools: {described(verdict)}"
        return Result.FAILED, f"not the recorded failure: {described(verdict)}"
    return Result.FAILED, described(verdict)


def described(verdict: Verdict) -> str:
    if verdict.failed:
        return f"{verdict.kind}: {verdict.signature}" if verdict.kind else "the test says it fails"
    return f"invalid for its target, so it tests nothing: {verdict.detail}"


def _joined(*notes: str) -> str:
    return "; ".join(filter(None, notes))
