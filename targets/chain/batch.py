"""The cases that a chain is checking, and the files in which they travel."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Protocol

from ...base.process import Run
from ...compiler.ir import Module
from ..forms import Form
from ..oracles.expectation import Expectation
from ..target import Capture, Subject
from ..verdict import Verdict

_CULPRIT = re.compile(r"""[io]n function:? ['"]?@?(f\d+)""")


class Purpose(Enum):
    """Why a case is being checked."""

    VERDICT = auto()  # the verdict stands as it is
    SEARCH = auto()  # it is one of a campaign's many, and is checked again if it fails
    REDUCTION = auto()  # it is a candidate, and the reduction's result is checked again


@dataclass(frozen=True, eq=False, slots=True)
class Case:
    subject: Subject
    entry: str
    """The name of its function."""
    expected: Expectation | Verdict | None = None
    """What it must compute, or why it cannot be run. None if it is not meant to be run."""
    purpose: Purpose = Purpose.VERDICT
    sought: Verdict | None = None
    """In a reduction, the failure that is being kept. Any other may be overlooked."""

    @property
    def is_final(self) -> bool:
        return self.purpose is Purpose.VERDICT

    @property
    def module(self) -> Module:
        assert isinstance(self.subject, Module)
        return self.subject

    @property
    def expectation(self) -> Expectation:
        assert isinstance(self.expected, Expectation)
        return self.expected


class Oracle(Protocol):
    """The part of a runner that is needed before a case is compiled."""

    entry: str | None

    def expect(self, module: Module) -> Expectation | Verdict | None: ...


def cases_of(
    subjects: Sequence[Subject],
    form: Form,
    runner: Oracle | None,
    purpose: Purpose = Purpose.VERDICT,
    sought: Verdict | None = None,
) -> list[Case]:
    """Names each subject's function, and finds what the runner will expect of it."""
    cases = []
    own_entry = runner.entry if runner and runner.entry else form.entry
    for number, subject in enumerate(subjects):
        entry = f"f{number}" if form.bundles else own_entry
        expected = runner.expect(subject) if runner and isinstance(subject, Module) else None
        cases.append(Case(subject, entry, expected, purpose, sought))
    return cases


@dataclass(frozen=True, slots=True)
class Batch:
    """One file. Its cases share one start of each tool, and one of the device's compiler."""

    form: Form | None
    """The form that cfgcut wrote it in. None if it is the output of a stage."""
    data: bytes
    cases: tuple[Case, ...]
    suffix: str

    @classmethod
    def of(cls, form: Form, cases: Sequence[Case]) -> list["Batch"]:
        """Writes the cases: all in one file if the form bundles them, or else a file for each."""
        if not cases:
            return []
        if isinstance(subject := cases[0].subject, Capture):
            return [cls(form, subject.data, tuple(cases), subject.suffix)]
        if form.bundles:
            bundle = form.bundle({case.entry: case.module for case in cases})
            return [cls(form, bundle, tuple(cases), form.suffix)]
        return [cls(form, form.write(case.module), (case,), form.suffix) for case in cases]

    def only(self, wanted: Container[Case]) -> list["Batch"]:
        """Returns a batch of just these of its cases, or none if it has none of them."""
        cases = tuple(case for case in self.cases if case in wanted)
        if not cases:
            return []
        if len(cases) == len(self.cases):
            return [self]
        assert self.form
        data = self.form.cut(self.data, {case.entry: case.module for case in cases})
        return [replace(self, data=data, cases=cases)]

    def halves(self) -> list["Batch"]:
        middle = len(self.cases) // 2
        return self.only(set(self.cases[:middle])) + self.only(set(self.cases[middle:]))

    def split(self, run: Run) -> list["Batch"]:
        """Sets apart the case that a dead run's log names, or else halves the batch.

        A run that was only slow may have been stopped in any function.
        """
        named = [] if run.timed_out else _CULPRIT.findall(run.log)
        suspects = {case for case in self.cases if [case.entry] == named[-1:]}
        if not suspects:
            return self.halves()
        return self.only(suspects) + self.only(set(self.cases) - suspects)


def select(batches: Sequence[Batch], cases: Sequence[Case]) -> list[Batch]:
    wanted = set(cases)
    return [part for batch in batches for part in batch.only(wanted)]
