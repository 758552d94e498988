"""The cases that a chain is checking, and the files in which they travel."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

from ...base.process import Run
from ...compiler.ir import Module
from ..forms import Form
from ..oracles.expectation import Expectation
from ..target import Capture, Subject
from ..verdict import Verdict

_CULPRIT = re.compile(r"""[io]n function:? ['"]?@?(f\d+)""")


@dataclass(frozen=True, eq=False, slots=True)
class Case:
    subject: Subject
    entry: str
    """The name of its function."""
    expected: Expectation | Verdict | None = None
    """What it must compute, or why it cannot be run."""
    sought: Verdict | None = None
    """Failures other than this one may be overlooked."""
    screened: bool = False
    """It is one of a campaign's many, so a costly check may be left to a sample of them."""

    @property
    def is_final(self) -> bool:
        """Whether its verdict stands as it is. A campaign and a reduction check theirs again."""
        return not (self.sought or self.screened)

    @property
    def module(self) -> Module:
        assert isinstance(self.subject, Module)
        return self.subject

    @property
    def expectation(self) -> Expectation:
        assert isinstance(self.expected, Expectation)
        return self.expected


@dataclass(frozen=True, slots=True)
class Batch:
    """One file. Its cases share one start of each tool, and one of the device's compiler."""

    form: Form | None
    data: bytes
    cases: tuple[Case, ...]
    suffix: str = ""

    @classmethod
    def of(cls, form: Form | None, cases: Sequence[Case]) -> list["Batch"]:
        """With no form, the runner takes the modules themselves."""
        if not cases or form is None:
            return [cls(form, b"", tuple(cases))] * bool(cases)
        if isinstance(subject := cases[0].subject, Capture):
            return [cls(form, subject.data, tuple(cases), subject.suffix)]
        if form.bundles:
            bundle = form.bundle({case.entry: case.module for case in cases})
            return [cls(form, bundle, tuple(cases), form.suffix)]
        return [cls(form, form.write(case.module), (case,), form.suffix) for case in cases]

    def only(self, wanted: Container[Case]) -> list["Batch"]:
        cases = tuple(case for case in self.cases if case in wanted)
        if len(cases) in (0, len(self.cases)):
            return [self] * bool(cases)
        data = self.form.cut(self.data, {case.entry for case in cases}) if self.form else b""
        return [replace(self, data=data, cases=cases)]

    def halves(self) -> list["Batch"]:
        middle = len(self.cases) // 2
        return self.only(set(self.cases[:middle])) + self.only(set(self.cases[middle:]))

    def split(self, run: Run) -> list["Batch"]:
        """After a run that died. One that was only slow may name any function."""
        named = [] if run.timed_out else _CULPRIT.findall(run.log)
        suspects = {case for case in self.cases if [case.entry] == named[-1:]}
        if not suspects:
            return self.halves()
        return self.only(suspects) + self.only(set(self.cases) - suspects)


def select(batches: Sequence[Batch], cases: Sequence[Case]) -> list[Batch]:
    wanted = set(cases)
    return [part for batch in batches for part in batch.only(wanted)]
