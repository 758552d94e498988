"""Reduces one failing case of a campaign, and makes a fixture of it if it shows something new.

A reduction tends to slip from a rare bug to a common one with the same signature. So it has two
rounds. The first refuses every candidate that one of the causes explains. That can also hold it at
a mere variant of one of the campaign's own causes, so the second round, on the small case, lets
those explain it. Neither round accepts a candidate that a known fixture explains, since a slip
there would turn a new bug into a green run.
"""

import hashlib
import json
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ...compiler.ir import Module
from ...corpus.fixture import Fixture, Size, Source, fixture_of_files
from ...reducer.document import Document
from ...reducer.formats.cfg import CfgDocument
from ...reducer.running.session import Session
from ...targets.module_batch import ModuleBatch, modules_of
from ...targets.triage.batches import smallest_batch
from ...targets.triage.facts import facts_of
from ...targets.triage.failure_test import FailureTest
from ...targets.triage.reruns import RERUNS, is_sought
from ...targets.triage.subjects import documents_of, file_of
from ...targets.verdict import Verdict
from ...targets.workers.worker import Worker
from ..causes.evidence import Evidence, Program, gather, repeated
from .isolation import isolated
from .known import KnownFailure, known_bug_of
from .search import key_of
from .shape import shape_of


@dataclass(frozen=True, slots=True)
class Reduced:
    """A case that was reduced, and is no form of a known bug."""

    shape: str
    fixture: Fixture | None
    """None for a shape that the finding has already."""
    curve: tuple[tuple[int, int, int], ...]
    """Tests so far, blocks and instructions, at each improvement and at the end."""
    seconds: float
    finished: bool
    evidence: Evidence
    unexplained_form: Evidence | None
    """The evidence of the first round's result, if the second round shrank that further."""


@dataclass(frozen=True, slots=True)
class Variant:
    """The reduced case is another form of a known fixture's bug."""

    of: KnownFailure
    evidence: Evidence


class _CandidateTest(FailureTest):
    """Tests candidates for one module of a program. It refuses those that a cause explains."""

    def __init__(
        self,
        worker: Worker,
        failure: Verdict,
        program: Program,
        position: int,
        avoided: Sequence[Evidence] = (),
    ) -> None:
        super().__init__(worker, failure)
        self._modules, self._position, self._avoided = modules_of(program), position, avoided

    def subject(self, document: Document) -> Program:
        assert isinstance(document, CfgDocument)
        if len(self._modules) == 1:
            return document.module
        before, after = self._modules[: self._position], self._modules[self._position + 1 :]
        return ModuleBatch((*before, document.module, *after))

    def __call__(self, document: Document, exact: bool = False) -> bool:
        if not super().__call__(document, exact):
            return False
        return not repeated(self.worker, self.subject(document), self.verdict, self._avoided)


class CaseReduction:
    """The reduction of one failing module or batch. `best` is the smallest that has failed
    so far."""

    def __init__(self, worker: Worker, program: Program, failure: Verdict) -> None:
        self._worker, self._start = worker, time.monotonic()
        self._key, self._is_isolated = key_of(failure), False
        self._original, self.sought = program, failure
        inner = isolated(worker, program, failure) if isinstance(program, Module) else None
        if inner:
            self._original, self.sought = inner
            self._is_isolated = True
        self.best = self._original
        for position, module in enumerate(modules_of(self.best)):
            test = _CandidateTest(worker, self.sought, self.best, position)
            self.best = test.subject(test.with_named_recipe(CfgDocument(module)))
        self._curve: list[tuple[int, int, int]] = []
        self._tests, self._is_late = 0, False
        self._unexplained_form: Evidence | None = None

    def run(self, causes: Sequence[Evidence], known: Sequence[Evidence], seconds: float) -> None:
        """Reduces while avoiding all the causes, and then avoiding only the known ones."""
        deadline = time.monotonic() + seconds
        self._reduce(causes, deadline)
        if len(causes) > len(known):
            held = self.best
            self._reduce(known, deadline)
            if self.best != held:
                self._unexplained_form = gather(self._worker, held, self.sought)
        if isinstance(self.best, ModuleBatch):  # smaller modules may need fewer companions
            smaller = smallest_batch(self._worker, self.best.modules, self.sought)
            self.best = smaller[0] if smaller else self.best
        self._is_late = time.monotonic() >= deadline
        size = _size(self.best)
        self._curve.append((self._tests, size.blocks, size.instructions))

    def outcome(
        self,
        origin: str,
        known: Sequence[KnownFailure],
        shapes: Collection[str],
        versus: Sequence[tuple[str, str]],
    ) -> Reduced | Variant:
        """Gathers the evidence on the reduced case, and says whether it is a known bug.

        `shapes` are those that have a fixture already.
        """
        worker, best = self._worker, self.best
        verdicts = (worker.check(best) for _ in range(RERUNS))
        own = next((each for each in verdicts if is_sought(each, self.sought)), self.sought)
        # What is sought has wildcards for the noise in its signature, which no rewrite cures.
        evidence = gather(
            worker, best, self.sought if own.same_failure(self.sought) else own, versus
        )
        if bug := known_bug_of(known, worker.spec.name, *self._key, evidence):
            return Variant(bug, evidence)
        outline = tuple(function for each in documents_of(best) for function in each.outline())
        told = json.dumps(list(evidence.fields().values()))
        shape = shape_of(outline) + hashlib.sha256(told.encode()).hexdigest()[:8]
        fixture = None if shape in shapes else self._fixture(origin, own)
        curve, seconds = tuple(self._curve), time.monotonic() - self._start
        finished = not self._is_late
        return Reduced(shape, fixture, curve, seconds, finished, evidence, self._unexplained_form)

    def _reduce(self, avoided: Sequence[Evidence], deadline: float) -> None:
        for position in range(len(modules_of(self.best))):
            self._reduce_module(position, avoided, deadline)

    def _reduce_module(self, position: int, avoided: Sequence[Evidence], deadline: float) -> None:
        document = CfgDocument(modules_of(self.best)[position])
        whole, own = _size(self.best), document.size()
        test = _CandidateTest(self._worker, self.sought, self.best, position, avoided)
        result = Session(test).reduce(document, max_seconds=max(0, deadline - time.monotonic()))
        for step in result.history:
            blocks = whole.blocks - own.blocks + step.size.blocks
            instructions = whole.instructions - own.instructions + step.size.instructions
            self._curve.append((self._tests + step.tests, blocks, instructions))
        self.best, self._tests = test.subject(result.best), self._tests + result.tests

    def _fixture(self, origin: str, own: Verdict) -> Fixture:
        if isinstance(self._original, ModuleBatch):
            origin = f"the batch that held {origin}"
        if self._is_isolated:
            origin += ", isolated"
        if self._is_late:
            origin += "; reduction ran out of time"
        fixture = fixture_of_files(
            Source(*file_of(self._original)),
            Source(*file_of(self.best)),
            origin,
            **facts_of(self._worker, self.best, own, self.sought),
        )
        return replace(fixture, before=_size(self._original), after=_size(self.best))


def _size(program: Program) -> Size:
    sizes = [document.size() for document in documents_of(program)]
    return Size(sum(size.blocks for size in sizes), sum(size.instructions for size in sizes))
