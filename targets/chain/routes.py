"""Takes batches along a route, which is a list of stages, and then to the runner.

When a tool dies on a batch, the case that its log names is tried alone and the rest go on without
it; if the log names none, the two halves do. If no case then fails there alone, the failure needs
the batch.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, takewhile
from typing import TypeAlias, TypeVar

from ...base.errors import Trouble
from ...base.process import Run
from ...compiler.clock import Part
from ...compiler.ir import Module
from ...compiler.ir.text import parse
from ..target import Capture, Subject, Target
from ..verdict import PASSED, Check, Failure, Kind, Outcome, Verdict, invalid
from .batch import Batch, Case, select
from .runner import Runner
from .stages import Job, Stage

Route: TypeAlias = tuple[Stage, ...]
Key = TypeVar("Key")

TRIVIAL = ("cfg 1\noutput out[1]\nvar x: u32\na:\nx = id\nout[0] = x\nreturn", "cfg 1\na:\nreturn")
"""Two modules, one of which any compiler in working order takes."""

_REFUSALS = (Kind.INVALID_OUTPUT, Kind.CRASH)
"""The kinds that a runner gives to every case of a file that it cannot load."""
_BATCH_SHARE = 1 / 8
"""In a search, each further case of a batch adds this share of one case's time limit. A limit is
some 30 times what a case usually takes, so that is ample, and a hang costs far less."""


def makers_of(route: Route) -> list[Stage]:
    """Returns the stages that write a file. The others only check one."""
    return [stage for stage in route if stage.output]


def names_guilty_part(route: Route) -> bool:
    """Whether the guilty pass or stage is part of a signature, and not only of a diagnosis."""
    makers = makers_of(route)
    has_named_stages = len(makers) > 1 and bool(makers[-1].guilty)
    return has_named_stages or any(stage.names_guilty_pass for stage in makers)


def up_to_failure(route: Route, failure: Failure) -> Route:
    """Returns the route as far as the stage that showed the failure, or all of it if none did.

    It may take the checks that follow that stage to show that its output is invalid.
    """
    end = next((k + 1 for k, stage in enumerate(route) if stage.name == failure.stage), len(route))
    if failure.kind is Kind.INVALID_OUTPUT:
        return (*route[:end], *takewhile(lambda stage: not stage.output, route[end:]))
    return route[:end]


@dataclass(slots=True)
class Judgement:
    """What has come of taking some batches along their routes."""

    found: dict[Case, Verdict] = field(default_factory=dict)
    """The verdict on each case that does not simply pass."""
    again: list[Batch] = field(default_factory=list)
    """The parts of failed batches, which must start again."""
    failed_batches: list[tuple[Batch, Verdict]] = field(default_factory=list)
    stopped_by: dict[Case, Verdict] = field(default_factory=dict)
    """What a stage or the runner said of each case that did not get past it, when it went alone."""
    remarks: dict[Case, str] = field(default_factory=dict)
    """What a pass should say: that a tool took much longer than is usual, or what a capture was
    run on."""

    def needing_batches(self) -> dict[Case, Verdict]:
        """Returns each failure of a batch that none of the batch's cases shows alone.

        It is given to a case of the smallest batch that failed in that way: one that passes alone,
        if there is one.
        """
        found: dict[Case, Verdict] = {}
        for batch, verdict in sorted(self.failed_batches, key=lambda each: len(each[0].cases)):
            alone = [self.stopped_by[case] for case in batch.cases if case in self.stopped_by]
            if any(map(verdict.same_failure, [*alone, *found.values()])):
                continue
            free = [case for case in batch.cases if case not in found]
            if free:
                bearer = min(free, key=lambda case: case in self.found)
                found[bearer] = replace(verdict, needs_batch=True)
        return found


def grouped(keys: Mapping[Case, Key]) -> dict[Key, list[Case]]:
    groups: dict[Key, list[Case]] = {}
    for case, key in keys.items():
        groups.setdefault(key, []).append(case)
    return groups


class Router:
    """`objection` says why a subject's file is not valid, if it is not."""

    def __init__(
        self,
        target: Target,
        runner: Runner | None,
        objection: Callable[[Subject, bytes], str | None],
    ) -> None:
        self._target, self._runner, self._objection = target, runner, objection
        self._latest: dict[tuple[Stage, bytes], Run] = {}
        """The runs of the last `judge`, by stage and input."""
        self._known: Mapping[tuple[Stage, bytes], Run] = {}
        """The runs that need not be repeated."""

    def with_runner(self, runner: Runner) -> "Router":
        """Returns a router for a second opinion, which reuses this one's runs of the stages."""
        other = Router(self._target, runner, lambda *_: None)
        other._known = self._latest
        return other

    def judge(
        self, batches: Sequence[Batch], routes: Mapping[Case, Route], run: bool = True
    ) -> Judgement:
        """Takes each case along its route, and then to the runner if `run` is set.

        Cases with the same route share their files, and all of them share one call of the runner.
        """
        judgement = Judgement()
        self._latest = {}
        batches = [part for cases in grouped(routes).values() for part in select(batches, cases)]
        while batches:
            arrived = list[tuple[Batch, Batch]]()
            for route, group in groupby(batches, lambda batch: routes[batch.cases[0]]):
                flowing = [(batch, batch) for batch in group]
                for end in range(1, len(route) + 1):
                    flowing = self._through(route[:end], flowing, judgement)
                arrived += flowing
            if run and self._runner:
                self._run(self._runner, routes, arrived, judgement)
            batches, judgement.again = judgement.again, []
        return judgement

    def alone(self, batch: Batch, route: Route, run: bool = True) -> Verdict:
        """Returns the verdict on a batch of one case."""
        (case,) = batch.cases
        return self.judge([batch], {case: route}, run).found.get(case, PASSED)

    def output_of(self, batch: Batch, route: Route) -> Batch | None:
        """Returns what a route makes of a batch, or None if a stage fails."""
        for stage in route:
            run = stage.run(self.job(stage, batch))
            if not run.ok:
                return None
            if stage.output:
                batch = Batch(None, run.output, batch.cases, stage.output)
        return batch

    def checks_on(self, route: Route, suffix: str, subject: Subject) -> set[Check]:
        """Returns the checks that a subject gets, as a file with this suffix."""
        checks = {check for stage in route for check in stage.checks}
        suffix = next((stage.output for stage in reversed(route) if stage.output), suffix)
        runner = self._runner
        is_known = runner and (
            isinstance(subject, Module) or subject.suffix in runner.runs_captures
        )
        if runner and is_known and suffix in runner.suffixes:
            checks.update(runner.checks)
        return checks

    def refusal(self, batch: Batch) -> Verdict | None:
        """Returns `invalid` for a capture that is not valid. Raises for such a file of our own."""
        subject = batch.cases[0].subject
        objection = self._objection(subject, batch.data)
        if objection and isinstance(subject, Module):
            raise Trouble(
                f"cfgcut wrote an invalid {batch.suffix} file, a bug of its own: {objection}"
            )
        return invalid(objection) if objection else None

    def job(self, stage: Stage, batch: Batch) -> Job:
        """Returns the batch as the stage is given it, with its time limit."""
        count, is_final = len(batch.cases), batch.cases[0].is_final
        usual = stage.seconds(len(batch.data) // count)
        limit = self._target.time_limit.limit(usual, extended=is_final and stage.estimates_time)
        shares = count if is_final else 1 + (count - 1) * _BATCH_SHARE
        return Job(batch.data, batch.suffix, limit._replace(seconds=limit.seconds * shares))

    def _through(
        self, route: Route, flowing: list[tuple[Batch, Batch]], judgement: Judgement
    ) -> list[tuple[Batch, Batch]]:
        """Runs the route's last stage, and gives the batches that get past it.

        Each pair is a batch as it was written, and as the stages so far have left it.
        """
        stage = route[-1]
        is_tested = stage.output and not stage.trusted
        keys = [(stage, now.data) for _, now in flowing]
        if all(key in self._known for key in keys):
            runs = [self._known[key] for key in keys]
        else:
            with self._target.timing(Part.COMPILER if is_tested else Part.VALIDATE):
                jobs = [self.job(stage, now)._replace(first=first.data) for first, now in flowing]
                runs = stage.run_all(jobs)
        self._latest.update(zip(keys, runs, strict=True))
        survivors = []
        for (source, now), run in zip(flowing, runs, strict=True):
            if not run.ok:
                self._failed(route, source, now, run, judgement)
                continue
            broken = stage.broken_promises(run.output)
            for case in source.cases:
                verdict = broken.get(case.entry)
                if len(source.cases) == 1:  # a capture's functions have names of their own
                    verdict = next(iter(broken.values()), None)
                if verdict:
                    judgement.found.setdefault(case, verdict.shown_by(stage.name))
            if len(source.cases) == 1 and run.seconds > stage.seconds(len(now.data)):
                judgement.remarks[source.cases[0]] = f"slow: {stage.name} took {run.seconds:.1f} s"
            output = Batch(None, run.output, now.cases, stage.output) if stage.output else now
            survivors.append((source, output))
        return survivors

    def _failed(
        self, route: Route, source: Batch, now: Batch, run: Run, judgement: Judgement
    ) -> None:
        """Records a run of the route's last stage that went wrong."""
        stage = route[-1]
        if not run.timed_out:
            self._refuse_trouble(route, source, run)
        verdict = stage.verdict(run)
        verdict = verdict.shown_by(stage.name)
        if verdict.failure and not verdict.failure.guilty:
            verdict = verdict.blaming(_guilty(route))
        if len(source.cases) > 1:
            judgement.again += source.split(run)
            if verdict.failed:
                judgement.failed_batches.append((source, verdict))
            return
        judgement.stopped_by[source.cases[0]] = verdict
        if verdict.failed and now is source and run.status > 0:
            verdict = self.refusal(source) or verdict
        judgement.found[source.cases[0]] = verdict

    def _refuse_trouble(self, route: Route, source: Batch, run: Run) -> None:
        """Raises if a run failed through no fault of the tool's.

        A tool's own bug can sound like that, as when it leaks descriptors on one input. So such
        words are believed only if the same stages fail on a trivial module too.
        """
        run.refuse_exhaustion(route[-1].name)
        try:
            route[-1].refuse_trouble(run)
        except Trouble:
            if not any(self._takes(route, source, parse(text)) for text in TRIVIAL):
                raise

    def _takes(self, route: Route, like: Batch, module: Module) -> bool:
        """Whether each stage compiles or declines a module, written in another batch's form."""
        assert like.form
        (batch,) = Batch.of(like.form, [Case(module, like.cases[0].entry)])
        first = batch.data
        for stage in route:
            run = stage.run(self.job(stage, batch)._replace(first=first))
            if not run.ok:
                return not stage.verdict(run).failed and not stage.trusted
            if stage.output:
                batch = Batch(None, run.output, batch.cases, stage.output)
        return True

    def _run(
        self,
        runner: Runner,
        routes: Mapping[Case, Route],
        flowing: list[tuple[Batch, Batch]],
        judgement: Judgement,
    ) -> None:
        """Runs the cases that have got through their stages."""
        jobs, found = [], judgement.found
        for source, now in flowing:
            if isinstance(now.cases[0].subject, Capture):
                self._run_capture(runner, routes[now.cases[0]], now, judgement)
                continue
            live = [c for c in now.cases if c not in found]
            found |= {c: c.expected for c in live if isinstance(c.expected, Verdict)}
            cases = tuple(case for case in live if case not in found)
            if cases and now.suffix in runner.suffixes:
                jobs.append((source, Batch(None, now.data, cases, now.suffix)))
        before = runner.compiler_seconds
        with self._target.timing(Part.EXECUTE):
            verdicts = runner.judge([batch for _, batch in jobs]) if jobs else {}
            self._target.compiler_seconds += runner.compiler_seconds - before
        for source, batch in jobs:
            guilty = _guilty(routes[source.cases[0]])
            own = {
                case: verdicts[case].shown_by(runner.name, runner.name).blaming(guilty)
                for case in batch.cases
                if case in verdicts
            }
            refusal = next((v for v in own.values() if v.kind in _REFUSALS), None)
            if refusal and len(source.cases) > 1:
                judgement.again += source.halves()  # any one case can keep the file from loading
                judgement.failed_batches.append((source, refusal))
                continue
            found |= own
            if refusal:
                judgement.stopped_by |= own

    def _run_capture(
        self, runner: Runner, route: Route, output: Batch, judgement: Judgement
    ) -> None:
        """Runs a user's file, which travels alone, if the runner knows what it should do."""
        (case,) = output.cases
        assert isinstance(case.subject, Capture)
        is_known = case.subject.suffix in runner.runs_captures and output.suffix in runner.suffixes
        if case in judgement.found or not is_known:
            return
        recompile = partial(self._recompiled, route, case, case.subject.suffix)
        judge = runner.judge_capture if case.is_final else runner.judge_candidate
        with self._target.timing(Part.EXECUTE):
            verdict = judge(case.subject, output.data, recompile)
        if verdict.outcome is Outcome.PASS:
            remarks = (judgement.remarks.get(case), verdict.detail)
            judgement.remarks[case] = "\n".join(filter(None, remarks))
            verdict = replace(verdict, detail="")
        guilty = (verdict.failure and verdict.failure.guilty) or _guilty(route)
        judgement.found[case] = verdict.shown_by(runner.name, runner.name).blaming(guilty)

    def _recompiled(self, route: Route, case: Case, suffix: str, data: bytes) -> bytes | None:
        """Returns what a route makes of another form of a capture, or None if a stage fails."""
        output = self.output_of(Batch(None, data, (case,), suffix), tuple(makers_of(route)))
        return output.data if output else None


def _guilty(route: Route) -> str:
    """Names the pass that made the file which this route ends with."""
    return next((stage.guilty for stage in reversed(route) if stage.output), "")
