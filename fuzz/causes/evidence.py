"""What sets one failure apart from another, found by experiments on its reduced case."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ...base.errors import Trouble
from ...compiler.ir import Module
from ...targets.verdict import Kind, Outcome, Verdict
from ...targets.workers.worker import Worker
from .cures import REWRITES
from .needs import needs_of

VAGUE = (Kind.WRONG_RESULT, Kind.REPLAY_MISMATCH, Kind.UNDEFINED_VALUE)
"""A crash's signature says much about its cause. These kinds' say little."""


@dataclass(frozen=True, slots=True)
class Evidence:
    guilty: str = ""
    needs: frozenset[str] = frozenset()
    cures: frozenset[str] = frozenset()
    """The rewrites after which the failure is gone."""
    passes_with: frozenset[str] = frozenset()
    """Of the other versions and options that were tried."""

    def fields(self) -> dict[str, object]:
        sets = {"needs": self.needs, "cures": self.cures, "passes_with": self.passes_with}
        return {"pass": self.guilty or None, **{key: sorted(each) for key, each in sets.items()}}

    def to_json(self) -> str:
        return json.dumps(list(self.fields().values()))

    @classmethod
    def from_json(cls, text: str) -> "Evidence":
        guilty, *sets = json.loads(text)
        return cls(guilty or "", *map(frozenset, sets))

    def lines(self) -> list[str]:
        parts = {
            "Guilty pass": filter(None, [self.guilty]),
            "Needs": self.needs,
            "Cured by": self.cures,
            "Passes with": self.passes_with,
        }
        listed = {title: ", ".join(sorted(names)) for title, names in parts.items()}
        return [f"{title}: {text}" for title, text in listed.items() if text]


def gather(
    worker: Worker, module: Module, failure: Verdict, versus: Iterable[tuple[str, str]] = ()
) -> Evidence:
    """A hang is not rewritten, since each try would cost the whole time limit."""
    rewrites = () if failure.kind is Kind.HANG else REWRITES
    return Evidence(
        failure.failure.guilty if failure.failure else "",
        needs_of(module),
        frozenset(filter(_curing(worker, module, failure), rewrites)),
        frozenset(
            Path(value).name if key == "tool" else f"{key}={value}"
            for key, value in versus
            if _passes_with(worker, module, key, value)
        ),
    )


def repeated(
    worker: Worker, module: Module, failure: Verdict, known: Iterable[Evidence]
) -> Evidence | None:
    """The known cause that a failing module, of any size, has the needs and the cures of."""
    has, cures = needs_of(module), _curing(worker, module, failure)
    suspects = sorted((each for each in known if each.needs <= has), key=_breadth)
    return next((each for each in suspects if all(map(cures, sorted(each.cures)))), None)


def _breadth(evidence: Evidence) -> tuple[int, int]:
    return -len(evidence.cures), -len(evidence.needs)


def _curing(worker: Worker, module: Module, failure: Verdict) -> Callable[[str], bool]:
    @cache
    def cures(rewrite: str) -> bool:
        rewritten = module.with_bodies(REWRITES[rewrite])
        if rewritten == module:
            return False
        verdict = worker.check(rewritten, sought=failure)
        remains = verdict.same_failure(failure) or {verdict.kind, failure.kind} <= set(VAGUE)
        return not remains and verdict.outcome is not Outcome.INVALID

    return cures


def _passes_with(worker: Worker, module: Module, key: str, value: str) -> bool:
    options = tuple(sorted({**dict(worker.spec.options), key: value}.items()))
    try:
        with Worker(replace(worker.spec, options=options), worker.limits) as other:
            return other.check(module).outcome is Outcome.PASS
    except Trouble:  # it cannot read this module, which is no pass
        return False
