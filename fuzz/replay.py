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
from ..compiler.ir import Module
from ..compiler.ir.features import Convergent
from ..compiler.ir.groups import uses_subgroups
from ..corpus.fixture import Fixture, Source, Status
from ..corpus.record import file_name
from ..corpus.store import read_fixture
from ..reducer.running.external import TIMED_OUT
from ..reducer.running.recorded import RecordedJudge
from ..reducer.running.rejudging import Seen, judge_again
from ..targets.table import TARGETS, runs_only_stock_programs
from ..targets.target import TargetSpec
from ..targets.triage.diagnosis import refuse_if_broken
from ..targets.triage.reruns import confirmed
from ..targets.triage.subjects import parse_subject
from ..targets.verdict import PASSED, Kind, Outcome, Verdict, failure
from ..targets.workers.cache import WorkerCache
from ..targets.workers.worker import DEFAULT_LIMITS, Limits, Worker
from .replay_commands import Given, claimed, flag_for, judge_for

_TAKE_FAULTS = {row.name for row in TARGETS if row.takes_faults}


class Result(StrEnum):
    PASSED = "passed"
    OPEN = "open"  # still fails, as recorded
    NOW_PASSES = "now-passes"  # recorded as open
    FAILED = "failed"  # a regression, a caught fault, another failure, or an incomplete fix
    SKIPPED = "skipped"  # it was not run, or not as far as its failure
    UNREADABLE = "unreadable"


@dataclass(frozen=True, slots=True)
class Request:
    """The user's choices. A target or an option that the user names is trusted to run programs."""

    target: str | None = None
    fault: str | None = None
    options: tuple[tuple[str, str], ...] = ()
    commands: tuple[Given, ...] = ()
    """The commands that judge the fixtures which have no target."""
    original: bool = False
    timeout: float | None = None
    memory: int | None = None
    """In MiB. Each limit that is given here replaces a fixture's own."""
    probe: bool = False
    """Skips even a crash if the tool fails on an empty module too."""


@dataclass(frozen=True, slots=True)
class Replayed:
    folder: Path
    result: Result
    note: str = ""
    verdict: Verdict | None = None
    same_version: bool = False
    """Whether the tools are those of the record."""
    is_fixed: bool = False
    """Whether its record says that it must pass."""
    is_excluded: bool = False
    """It was skipped because the request does not apply to it, as a fault does not to LLVM."""

    def is_missed(self, strict: bool) -> bool:
        """Whether a run must not count as green, because this fixture was not run."""
        return self.result is Result.SKIPPED and not self.is_excluded and (self.is_fixed or strict)


def replay(folders: Sequence[Path], request: Request) -> Iterator[Replayed]:
    if request.fault is not None:
        from ..targets.faults import passes_with

        passes_with(request.fault)
    request = replace(request, commands=claimed(request.commands, folders))
    with closing(WorkerCache(DEFAULT_LIMITS)) as workers:
        for folder in folders:
            yield replay_fixture(folder, request, workers)


def replay_fixture(folder: Path, request: Request, workers: WorkerCache) -> Replayed:
    try:
        fixture = read_fixture(folder)
        try:
            replayed = _replay(folder, fixture, request, workers)
        except MissingTool as error:
            replayed = Replayed(folder, Result.SKIPPED, str(error))
    except Trouble as trouble:
        raise Trouble(f"{folder}: {trouble}") from None
    except UserError as error:
        return Replayed(folder, Result.UNREADABLE, str(error))
    return replace(replayed, is_fixed=not _is_open(fixture))


def limits_of(fixture: Fixture, usual: Limits = DEFAULT_LIMITS) -> Limits:
    """The limits under which its failure shows."""
    return usual.replacing(fixture.timeout, fixture.memory)


def _replay(folder: Path, fixture: Fixture, request: Request, workers: WorkerCache) -> Replayed:
    limits = limits_of(fixture).replacing(request.timeout, request.memory)
    if fixture.target is None and (judge := judge_for(fixture, request.commands)):
        return _hold(folder, fixture, request, partial(_by_command, judge, fixture, limits))
    name = request.target or fixture.target
    if request.fault and name not in _TAKE_FAULTS:
        return Replayed(
            folder, Result.SKIPPED, f"{name or 'a test'} takes no fault", is_excluded=True
        )
    if reason := _reason_to_skip(fixture, request):
        return Replayed(folder, Result.SKIPPED, reason)
    assert name is not None
    options = tuple(sorted(dict(_recorded(fixture, name) + request.options).items()))
    with workers.worker(TargetSpec(name, request.fault, options)) as worker, worker.under(limits):
        same_version = worker.info.version == fixture.target_version
        held = _hold(folder, fixture, request, partial(_by_target, worker, fixture), same_version)
        if held.verdict and held.verdict.failed and (request.probe or held.result is Result.FAILED):
            try:
                if request.probe:
                    worker.probe()
                refuse_if_broken(worker, held.verdict, lambda warning: None)
            except Trouble as trouble:
                if not request.probe:
                    raise
                return Replayed(folder, Result.SKIPPED, str(trouble))
        return held


def _by_target(worker: Worker, fixture: Fixture, path: Path, source: Source) -> Verdict:
    subject = parse_subject(source.data, str(path))
    lacks_subgroups = tuple(worker.info.convergent) == (Convergent.BARRIERS,)
    if lacks_subgroups and isinstance(subject, Module) and uses_subgroups(*subject.blocks):
        raise MissingTool(f"it needs subgroup operations, which {worker.info.version} lacks")
    verdict = worker.check(subject)
    if _is_own_target(fixture, worker.spec.name):
        verdict.require(fixture.required_checks)
    if verdict.failed and verdict.kind == fixture.kind and not is_recorded(verdict, fixture):
        return confirmed(worker, subject, verdict) or verdict  # the difference may be noise
    return verdict


def is_recorded(verdict: Verdict, fixture: Fixture) -> bool:
    """Whether a verdict is the failure that the fixture records.

    Where a hang is stopped is chance, so any hang is. A verdict that names several stages as
    suspects agrees with a record that blames one of them.
    """
    if not verdict.failed or verdict.kind != fixture.kind:
        return False
    if verdict.failure and fixture.guilty in verdict.failure.suspects:
        verdict = verdict.blaming(fixture.guilty)
    recorded = replace(verdict, signature=fixture.signature)
    return verdict.kind is Kind.HANG or verdict.same_failure(recorded)


def _by_command(
    judge: RecordedJudge, fixture: Fixture, limits: Limits, path: Path, source: Source
) -> Verdict:
    """Raises `Trouble` if the command gives no answer, and `FormatError` if the module is none."""
    from ..reducer.formats.table import parse_document
    from ..targets.outputs import OUTPUT_KINDS

    file = Path(fixture.test_input).name or file_name("module", fixture.module)
    answer = judge_again(judge, fixture.signature, file, source.data, limits.seconds, OUTPUT_KINDS)
    if answer.seen is Seen.THE_FAILURE:
        return Verdict(Outcome.FAIL, detail=answer.output)
    parse_document(source.data, str(path))  # a script says no to a damaged file too
    if answer.seen is Seen.ANOTHER_FAILURE:
        kind = Kind.HANG if answer.signature == TIMED_OUT else Kind.CRASH
        return failure(kind, answer.signature, answer.output)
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
    result, note = _judge(fixture, request, verdict)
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
        return f"its judge was a shell command; if you trust it, add {flag_for(fixture)}"
    if request.target is None and not runs_only_stock_programs(TargetSpec(name)):
        if Path(name).is_relative_to(Path.cwd()):
            name = str(Path(name).relative_to(Path.cwd()))
        return f"its target holds commands; if you trust them, add --target {shlex.quote(name)}"
    chosen = dict(request.options)
    unasked = tuple(item for item in _recorded(fixture, name) if item[0] not in chosen)
    if unasked and not runs_only_stock_programs(TargetSpec(name, None, unasked)):
        flags = shlex.join(word for item in unasked for word in ("--option", "=".join(item)))
        return f"its options may name a program; if you trust them, add {flags}"
    return None


def _recorded(fixture: Fixture, target: str) -> tuple[tuple[str, str], ...]:
    """The fixture's options, which apply only to its own target."""
    return fixture.options if _is_own_target(fixture, target) else ()


def _is_own_target(fixture: Fixture, target: str) -> bool:
    """A target file is known by its base name, since it may lie in another checkout."""
    return Path(target).name == Path(fixture.target or "").name


def _is_open(fixture: Fixture) -> bool:
    return fixture.status is Status.OPEN and fixture.fault is None


def _judge(fixture: Fixture, request: Request, verdict: Verdict) -> tuple[Result, str]:
    is_open = _is_open(fixture)
    if verdict.outcome is Outcome.PASS:
        if is_open:
            return Result.NOW_PASSES, 'if that is a fix, set status = "fixed" in its record'
        return Result.PASSED, ""
    if verdict.failed and is_open and request.fault is None:
        if verdict.kind is None or is_recorded(verdict, fixture):
            return Result.OPEN, described(verdict)
        return Result.FAILED, f"not the recorded failure: {described(verdict)}"
    return Result.FAILED, described(verdict)


def described(verdict: Verdict) -> str:
    if verdict.failed:
        return f"{verdict.kind}: {verdict.signature}" if verdict.kind else "the test says it fails"
    return f"invalid for its target, so it tests nothing: {verdict.detail}"


def _joined(*notes: str) -> str:
    return "; ".join(filter(None, notes))
