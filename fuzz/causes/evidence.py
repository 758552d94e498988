"""What sets one failure apart from another, found by experiments on its reduced case."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice, product
from operator import methodcaller
from pathlib import Path
from typing import TypeAlias

from ...base.errors import Trouble
from ...compiler.ir import Module
from ...targets.module_batch import ModuleBatch, modules_of, with_each_module
from ...targets.triage.reruns import is_sought
from ...targets.verdict import Kind, Outcome, Verdict
from ...targets.workers.protocol import Died
from ...targets.workers.worker import Worker
from .cures import NEGATING, OF_OPERATIONS, REWRITES
from .needs import Trait, needs_of

Program: TypeAlias = Module | ModuleBatch

VAGUE = (Kind.WRONG_RESULT, Kind.REPLAY_MISMATCH, Kind.UNDEFINED_VALUE)
"""The kinds whose signatures say little about the cause, where a crash's message says much."""
BATCH = "batch"
"""The need of a failure that no module shows alone."""

_MOST_COMBINATIONS = 16
"""The most combinations of several bugs' cures that are tried, since each is a run of the compiler.
"""

# A keyword or an operator. After `%`, `@` or `!`, a word is a name in LLVM IR and MLIR.
_WORD = re.compile(r"(?<![%@!\w])[A-Za-z]\w*|[-+*/%^&|~<>=!?]+(?![\w.])")


@dataclass(frozen=True, slots=True)
class Evidence:
    """What experiments on a reduced case have shown about its failure."""

    guilty: str = ""
    """The guilty pass, if the target names one."""
    needs: frozenset[str] = frozenset()
    """What the case cannot fail without, named as in `needs`."""
    cures: frozenset[str] = frozenset()
    """The rewrites after which the failure is gone."""
    passes_with: frozenset[str] = frozenset()
    """The other versions and options, of those that were tried, under which it passes."""
    words: frozenset[str] = field(default=frozenset(), compare=False)
    """The keywords and operators in the file that the compiler was given."""
    triggers: frozenset[str] = field(default=frozenset(), compare=False)
    """Those of them that its cures take out, such as `urem` for "avoiding rem"."""

    @property
    def firm_cures(self) -> frozenset[str]:
        """The cures that every case of the bug should share.

        Negating the branches brings a bug into about as many cases as it takes it out of, so it
        counts only where nothing else cures.
        """
        return self.cures - {NEGATING} or self.cures

    def fields(self) -> dict[str, object]:
        """Returns the evidence as `fuzz --json` shows it."""
        sets = {"needs": self.needs, "cures": self.cures, "passes_with": self.passes_with}
        return {"pass": self.guilty or None, **{key: sorted(each) for key, each in sets.items()}}

    def to_json(self) -> str:
        return json.dumps([*self.fields().values(), sorted(self.words), sorted(self.triggers)])

    @classmethod
    def from_json(cls, text: str) -> "Evidence":
        guilty, *sets = json.loads(text)
        return cls(guilty or "", *map(frozenset, sets))

    def lines(self) -> list[str]:
        """Returns the evidence as reports show it, a line for each kind."""
        parts = {
            "Guilty pass": filter(None, [self.guilty]),
            "Needs": self.needs,
            "Cured by": self.cures,
            "Passes with": self.passes_with,
        }
        listed = {title: ", ".join(sorted(names)) for title, names in parts.items()}
        return [f"{title}: {text}" for title, text in listed.items() if text]


class Experiments:
    """Rewrites one failing program in various ways, and sees whether its failure goes."""

    def __init__(self, worker: Worker, program: Program, failure: Verdict) -> None:
        self._worker, self._program, self._failure = worker, program, failure
        self._answers: dict[tuple[str, ...], bool | None] = {}

    def applies(self, rewrite: str) -> bool:
        """Whether a rewrite changes the program."""
        return rewritten(self._program, [rewrite]) != self._program

    def cured_by(self, *rewrites: str) -> bool:
        """Whether the failure is gone after all of these rewrites together."""
        return self.survives(*rewrites) is False

    def survives(self, *rewrites: str) -> bool | None:
        """Whether the failure is still there. None if the rewrites change nothing, or give a
        program that the target does not take."""
        if rewrites not in self._answers:
            changed = rewritten(self._program, rewrites)
            self._answers[rewrites] = None if changed == self._program else self._fails(changed)
        return self._answers[rewrites]

    def _fails(self, program: Program) -> bool | None:
        """Whether a rewritten program still fails, or None if it is invalid. One vague kind of
        failure counts for another."""
        failure = self._failure
        # A hang is given the short limit that a reduction's candidates get.
        exact = False if failure.kind is Kind.HANG else None
        verdict = self._worker.check(program, sought=failure, exact=exact)
        if verdict.outcome is Outcome.INVALID:
            return None
        return is_sought(verdict, failure) or {verdict.kind, failure.kind} <= set(VAGUE)


def rewritten(program: Program, rewrites: Iterable[str]) -> Program:
    for name in rewrites:
        program = with_each_module(program, methodcaller("with_bodies", REWRITES[name]))
    return program


def needs_in(program: Program) -> frozenset[str]:
    needs = frozenset[str]().union(*map(needs_of, modules_of(program)))
    return needs | {BATCH} if isinstance(program, ModuleBatch) else needs


def gather(
    worker: Worker, program: Program, failure: Verdict, versus: Iterable[tuple[str, str]] = ()
) -> Evidence:
    """Tries every rewrite, and every option of `versus`, on a reduced case.

    A reduction prefers some shapes, such as a switch whose cases share a block. So a trait is no
    need if the failure survives a rewrite that takes it out.
    """
    experiments, needs = Experiments(worker, program, failure), needs_in(program)
    cures = frozenset(filter(experiments.cured_by, REWRITES))
    for rewrite in filter(experiments.survives, REWRITES):
        needs &= needs_in(rewritten(program, [rewrite]))
    if Trait.SWITCH in needs_in(program) - needs:  # a branch will do in its place
        needs |= {str(Trait.BRANCH)}
    words, triggers = _words(worker, program), set[str]()
    for cure in cures.intersection(OF_OPERATIONS):
        triggers |= words - _words(worker, rewritten(program, [cure]))
    passes_with = frozenset(
        Path(value).name if key == "tool" else f"{key}={value}"
        for key, value in versus
        if _passes_with(worker, program, key, value)
    )
    guilty = failure.failure.guilty if failure.failure else ""
    return Evidence(guilty, needs, cures, passes_with, words, frozenset(triggers))


def repeated(
    worker: Worker, program: Program, failure: Verdict, causes: Iterable[Evidence]
) -> Evidence | None:
    """Returns the cause that explains a failing program of any size, if one of these does.

    The program must have all that the cause needs, and each of the cause's cures must remove the
    failure. A program can hold several bugs at once, and then each choice of one cure for each
    bug must remove it.
    """
    has, experiments = needs_in(program), Experiments(worker, program, failure)
    candidates = sorted((cause for cause in causes if cause.needs <= has), key=_most_specific_first)
    curable = [c for c in candidates if c.cures and all(map(experiments.applies, c.firm_cures))]
    for cause in curable:
        if all(map(experiments.cured_by, sorted(cause.firm_cures))):
            return cause
    choices = product(*(sorted(cause.firm_cures) for cause in curable))
    together = (sorted(set(choice)) for choice in islice(choices, _MOST_COMBINATIONS))
    if len(curable) > 1 and all(experiments.cured_by(*cures) for cures in together):
        return curable[0]
    return next((cause for cause in candidates if not cause.cures), None)


def _most_specific_first(evidence: Evidence) -> tuple[int, int]:
    return -len(evidence.cures), -len(evidence.needs)


def _words(worker: Worker, program: Program) -> frozenset[str]:
    """Returns the keywords and operators in the file that the compiler is given for a program."""
    words = set[str]()
    for module in modules_of(program):
        ask = methodcaller("input_text", module)
        try:
            words.update(_WORD.findall(worker.call(ask, seconds=worker.time_limit([module.size]))))
        except Died:
            return frozenset()
    return frozenset(words)


def _passes_with(worker: Worker, program: Program, key: str, value: str) -> bool:
    """Whether a program passes when one option of the target has another value."""
    options = tuple(sorted({**dict(worker.spec.options), key: value}.items()))
    try:
        with Worker(replace(worker.spec, options=options), worker.limits) as other:
            return other.check(program).outcome is Outcome.PASS
    except Trouble:  # it cannot read this module, which is no pass
        return False
