"""Takes batches along a route, and finds the first step of it at which a case fails.

When a tool dies on a batch, the case that its log names is tried alone and the rest go on without
it; if the log names none, the two halves do.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, TypeAlias, TypeVar

from ..base.errors import Trouble
from ..base.process import Run
from ..compiler.clock import Part
from ..compiler.ir import Module
from .batch import Batch, Case, select
from .runners.runner import Runner
from .stages import Job, Stage
from .target import Subject, Target
from .verdict import PASSED, Kind, Verdict, invalid

Route: TypeAlias = tuple[Stage, ...]
Key = TypeVar("Key")

_FEW_STEPS = 8


class Blame(NamedTuple):
    route: Route
    """The shortest beginning of the whole that fails."""
    verdict: Verdict
    is_cleared: bool = False
    """A shorter one passes, so the input and the runner are sound."""


@dataclass(slots=True)
class _Search:
    routes: list[Route]
    verdict: Verdict
    bad: int
    good: int = -1

    def next_probe(self) -> int:
        """A later pass can hide what an earlier one did, so a short list is walked backwards."""
        return self.bad - 1 if len(self.routes) <= _FEW_STEPS else (self.good + self.bad) // 2


def grouped(keys: Mapping[Case, Key]) -> dict[Key, list[Case]]:
    groups: dict[Key, list[Case]] = {}
    for case, key in keys.items():
        groups.setdefault(key, []).append(case)
    return groups


class Router:
    def __init__(
        self,
        target: Target,
        runner: Runner | None,
        objection: Callable[[Subject, bytes], str | None],
    ) -> None:
        self._target, self._runner, self._objection = target, runner, objection
        self._latest: dict[tuple[Stage, bytes], Run] = {}
        self._known: Mapping[tuple[Stage, bytes], Run] = {}

    def with_runner(self, runner: Runner) -> "Router":
        """For a second opinion. It does not repeat the runs that led this one to its verdicts."""
        other = Router(self._target, runner, lambda *_: None)
        other._known = self._latest
        return other

    def judge(
        self, batches: Sequence[Batch], routes: Mapping[Case, Route], run: bool = True
    ) -> dict[Case, Verdict]:
        """The verdict on each of these cases that does not simply pass.

        They part ways for the stages, and meet again for one start of the runner.
        """
        found: dict[Case, Verdict] = {}
        self._latest = {}
        batches = [part for cases in grouped(routes).values() for part in select(batches, cases)]
        while batches:
            arrived, again = list[tuple[Batch, Batch]](), list[Batch]()
            for route, group in groupby(batches, lambda batch: routes[batch.cases[0]]):
                flowing = [(batch, batch) for batch in group]
                for k, stage in enumerate(route, 1):
                    flowing = self._through(stage, _guilty(route[:k]), flowing, found, again)
                arrived += flowing
            if run and self._runner:
                self._run(self._runner, routes, arrived, found, again)
            batches = again
        return found

    def alone(self, batch: Batch, route: Route, run: bool = True) -> Verdict:
        """Of a batch of one."""
        (case,) = batch.cases
        return self.judge([batch], {case: route}, run).get(case, PASSED)

    def blame(self, batches: Sequence[Batch], failed: Mapping[Case, Blame]) -> dict[Case, Blame]:
        """Narrows all of them at once, so that the cases at one step share a batch."""
        searches = {}
        for case, whole in failed.items():
            routes = self._beginnings(select(batches, [case])[0], whole.route)
            searches[case] = _Search(routes, whole.verdict, len(routes) - 1)
        while due := {
            c: s.routes[s.next_probe()] for c, s in searches.items() if s.bad > s.good + 1
        }:
            found = self.judge(batches, due)
            for case in due:
                search = searches[case]
                if case in found and found[case].failed:
                    search.bad, search.verdict = search.next_probe(), found[case]
                else:
                    search.good = search.next_probe()
        return {c: Blame(s.routes[s.bad], s.verdict, s.good >= 0) for c, s in searches.items()}

    def refusal(self, batch: Batch) -> Verdict | None:
        """A capture that is not valid is `invalid`. A file that we wrote is our own mistake."""
        subject = batch.cases[0].subject
        objection = self._objection(subject, batch.data)
        if objection and isinstance(subject, Module):
            raise Trouble(
                f"cfgcut wrote an invalid {batch.suffix} file, a bug of its own: {objection}"
            )
        return invalid(objection) if objection else None

    def _beginnings(self, batch: Batch, route: Route) -> list[Route]:
        """Ever longer ones, up to the whole. Each keeps the checks that can read its output."""
        last = max(k for k, stage in enumerate(route) if stage.output)
        steps: list[Route] = [(step,) for step in route[0].steps(self._job(route[0], batch))]
        steps += [route[: k + 1] for k in range(last) if route[k].output == route[last].output]
        checks = {route[last].output: route[last + 1 :]}
        return [*(step + checks.get(step[-1].output, ()) for step in steps), route]

    def _job(self, stage: Stage, batch: Batch) -> Job:
        count = len(batch.cases)
        limit = self._target.patience.limit(stage.seconds(len(batch.data) // count))
        limit = limit._replace(seconds=limit.seconds * (1 + (count - 1) / 8))
        return Job(batch.data, batch.suffix, limit)

    def _through(
        self,
        stage: Stage,
        guilty: str,
        flowing: list[tuple[Batch, Batch]],
        found: dict[Case, Verdict],
        again: list[Batch],
    ) -> list[tuple[Batch, Batch]]:
        """Each pair is a batch as it was written, and as the stages so far have left it."""
        is_tested = stage.output and not stage.trusted
        keys = [(stage, now.data) for _, now in flowing]
        if all(key in self._known for key in keys):
            runs = [self._known[key] for key in keys]
        else:
            with self._target.timing(Part.COMPILER if is_tested else Part.VALIDATE):
                runs = stage.run_all([self._job(stage, now) for _, now in flowing])
        self._latest.update(zip(keys, runs, strict=True))
        survivors = []
        for (source, now), run in zip(flowing, runs, strict=True):
            if run.ok:
                broken = stage.broken_promises(run.output)
                for case in source.cases:
                    own = [*broken.values()] if len(source.cases) == 1 else [broken.get(case.entry)]
                    if own and own[0]:
                        found.setdefault(case, own[0].but(stage=stage.name))
                output = Batch(None, run.output, now.cases, stage.output) if stage.output else now
                survivors.append((source, output))
                continue
            if not run.timed_out:
                stage.refuse_trouble(run)
            if len(source.cases) > 1:
                again += source.split(run)
                continue
            verdict = stage.verdict(run)
            if verdict.failed and now is source and run.status > 0:
                verdict = self.refusal(source) or verdict
            guilt = (verdict.failure and verdict.failure.guilty) or guilty
            found[source.cases[0]] = verdict.but(stage=stage.name, guilty=guilt)
        return survivors

    def _run(
        self,
        runner: Runner,
        routes: Mapping[Case, Route],
        flowing: list[tuple[Batch, Batch]],
        found: dict[Case, Verdict],
        again: list[Batch],
    ) -> None:
        jobs = []
        for source, now in flowing:
            live = [c for c in now.cases if c not in found and isinstance(c.subject, Module)]
            found |= {c: c.expected for c in live if isinstance(c.expected, Verdict)}
            cases = tuple(case for case in live if case not in found)
            if cases and now.suffix in runner.suffixes:
                jobs.append((source, Batch(None, now.data, cases, now.suffix)))
        before = runner.compiler_seconds
        with self._target.timing(Part.EXECUTE):
            verdicts = runner.judge([batch for _, batch in jobs]) if jobs else {}
            self._target.compiler_seconds += runner.compiler_seconds - before
        for source, batch in jobs:
            own = {case: verdicts[case] for case in batch.cases if case in verdicts}
            if batch.data and len(source.cases) > 1 and Kind.INVALID_OUTPUT in _kinds(own):
                again += source.halves()  # the file would not load, for the sake of any one case
            elif batch.suffix:
                guilty = _guilty(routes[source.cases[0]])
                facts = {"stage": runner.name, "device": runner.name, "guilty": guilty}
                found |= {case: verdict.but(**facts) for case, verdict in own.items()}
            else:
                found |= own


def _guilty(route: Route) -> str:
    """The pass that made the file which this route ends with."""
    return next((stage.guilty for stage in reversed(route) if stage.output), "")


def _kinds(verdicts: Mapping[Case, Verdict]) -> set[Kind | None]:
    return {verdict.kind for verdict in verdicts.values()}
