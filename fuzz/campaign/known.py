"""The failures that the user knows of already: the open fixtures that `--known` names."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...corpus.fixture import Fixture, Status
from ...corpus.store import find_fixtures, module_path, read_fixture
from ...reducer.noise import absorbing
from ...targets.target import Capture, Input, TargetSpec
from ...targets.triage.reruns import confirmed
from ...targets.triage.subjects import documents_of, parse_subject
from ...targets.verdict import Kind, Verdict
from ...targets.workers.worker import Worker
from ..causes.evidence import VAGUE, Evidence, gather
from ..causes.likeness import is_same_under_another_signature, is_variant
from ..causes.needs import graph_traits
from ..replay import is_recorded, limits_of

# A bug that shows in half of its runs is then missed once in 4,000 campaigns.
_TRIES, _RETRY_SECONDS = 12, 10.0


@dataclass(frozen=True, slots=True)
class KnownFailure:
    """An open fixture that fails as it records, with the evidence that it gives today."""

    target: str
    fixture: Path
    kind: str
    signature: str
    evidence: Evidence

    def has_signature(self, target: str, kind: str, signature: str) -> bool:
        """Whether a finding has this failure's target, kind and signature, noise apart.

        Where a hang is stopped is chance, so all hangs count as having one signature.
        """
        if (self.target, self.kind) != (target, kind):
            return False
        is_alike = absorbing([self.signature], signature) or absorbing([signature], self.signature)
        return kind == Kind.HANG or bool(is_alike)


def known_bug_of(
    known: Sequence[KnownFailure], target: str, kind: str, signature: str, reduced: Evidence
) -> KnownFailure | None:
    """Returns the known failure that a reduced case is a form of, if there is one.

    A signature that no known failure has is always new.
    """
    alike = [each for each in known if each.has_signature(target, kind, signature)]
    is_specific = kind not in (*VAGUE, Kind.HANG)
    candidates = [each for each in alike if is_variant(each.evidence, reduced, is_specific)]
    if alike:
        own = (each for each in known if each.target == target)
        candidates += [
            each for each in own if is_same_under_another_signature(each.evidence, reduced)
        ]

    def distance(each: KnownFailure) -> tuple[int, int]:
        return len(each.evidence.cures ^ reduced.cures), len(each.evidence.needs ^ reduced.needs)

    return min(candidates, key=distance, default=None)


@dataclass(frozen=True, slots=True)
class Recheck:
    """The job that runs a fixture again, and finds its needs and cures if it still fails."""

    spec: TargetSpec
    folder: Path
    fixture: Fixture

    def run(self, worker: Worker) -> KnownFailure | None:
        """Returns the fixture's failure with its evidence, or None if it no longer fails as
        recorded."""
        fixture = self.fixture
        subject = parse_subject(fixture.module.data, str(module_path(self.folder, fixture)))
        with worker.under(limits_of(fixture, worker.limits)):
            again = self._recorded_failure(worker, subject)
            if again is None:
                return None
            if isinstance(subject, Capture):  # which cannot be rewritten, so it has no cures
                from ..convert import module_of

                evidence = Evidence(needs=graph_traits(module_of(documents_of(subject)[0])))
            else:
                evidence = gather(worker, subject, again)
        kind, signature = str(again.kind), again.signature or ""
        return KnownFailure(self.spec.name, self.folder, kind, signature, evidence)

    def _recorded_failure(self, worker: Worker, subject: Input) -> Verdict | None:
        """Returns the verdict if the fixture fails as recorded. It tries several times, since a
        known bug may show only now and then."""
        deadline = time.monotonic() + _RETRY_SECONDS
        for _ in range(_TRIES):
            verdict = worker.check(subject)
            if verdict.failed:
                verdict = confirmed(worker, subject, verdict) or verdict
                if is_recorded(verdict, self.fixture):
                    return verdict
            if time.monotonic() > deadline:
                break
        return None


def rechecks_of(corpora: Iterable[Path], specs: Iterable[TargetSpec]) -> Iterator[Recheck]:
    """Yields a job for each fixture that is expected to fail on one of the targets.

    A fixed fixture is not known: its return is a regression. One that was found under the
    campaign's own fault is known, since the fault is still in. A TOML target is matched by its base
    name, because checkouts move.
    """
    judges = {(Path(spec.name).name, spec.fault): spec for spec in specs}
    for folder in (folder for corpus in corpora for folder in find_fixtures(corpus)):
        fixture = read_fixture(folder)
        spec = judges.get((Path(fixture.target or "").name, fixture.fault))
        still_fails = fixture.fails_under_fault if fixture.fault else fixture.status is Status.OPEN
        if spec and still_fails and fixture.kind:
            yield Recheck(spec, folder.absolute(), fixture)
