"""A compiler as the reducer's test: does it change what the module computes?

The input is run on many seeds to find the ones that show a difference. Each candidate is then run
on those and on a fixed few more, so the answer depends on the candidate alone. Each difference must
pass the quick control runs, and that of the input and of the result must pass them all.
"""

import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from ..document import Document
from ..errors import DoesNotFail, ReducerError
from ..execution.machine import Machine
from ..meaning.blame import Inquiry, NoBlame, Undecided
from ..meaning.given import GivenInput
from ..meaning.interface import BadOutput, Compiled, Meaning
from ..meaning.outputs import OutputKind, compiled_form
from ..meaning.report import WitnessReport
from ..meaning.runs import Strength, Witness
from ..meaning.table import meaning_of
from ..symptoms import symptom
from .command import Command
from .judge import CommandJudge
from .recorded import JudgeOption, RecordedJudge
from .replaying import reproducer

_MOST_CONTROLLED = 3
"""A candidate whose first few witnesses fail their controls is unlikely to have a better one."""
_SIGNATURES = {
    Strength.VALUE: "computes something else",
    Strength.ENDLESS: "no longer ends",
    Strength.UNDEFINED: "gives poison or has undefined behaviour",
}


@dataclass(frozen=True, slots=True)
class _CommandCompiler:
    """The user's command, or the other `words`, as the control runs use it."""

    command: Command
    timeout: float | None
    files: Sequence[Path]
    words: Sequence[str] = ()

    def output(self, document: Document) -> bytes | None:
        run = self.command.run(document.render(), self.timeout, self.words, merged=False)
        if not run.ok and not run.timed_out:
            run.refuse_trouble(f"`{self.command.text}`")
        return run.output if run.ok else None


class Miscompile(CommandJudge):
    """The command prints the compiled module, or an output of one of the other `kinds`.

    With `given` inputs, no others are tried.
    """

    defers_checks = True
    runs_output = True

    def __init__(
        self,
        command: Command,
        entry: str | None = None,
        timeout: float | None = None,
        notify: Callable[[str], None] = lambda message: None,
        given: Sequence[GivenInput] = (),
        kinds: Sequence[OutputKind] = (),
    ) -> None:
        super().__init__(command, timeout, notify)
        self._wanted, self._given, self._kinds = entry, given, kinds

    def start(self, document: Document, retries: int = 0, saved: bytes | None = None) -> Document:
        self._meaning = meaning_of(document, self._wanted, "--miscompile")
        self._given = [self._meaning.checked(each) for each in self._given]
        inquiry = Inquiry(self._first_compiled, self._compiler(), self._given, self._notify)
        try:
            verdict = inquiry.verdict(self._meaning)
        except Undecided as error:
            raise ReducerError(f"--miscompile {error}") from None
        if isinstance(verdict, NoBlame):
            raise DoesNotFail(f"the input does not fail `{self.command.text}`: {verdict.evidence}")
        if verdict.not_native:
            self._notify(f"the difference is not confirmed natively: {verdict.not_native}")
        self._blame = verdict
        self.signature = f"{self._meaning.entry} {_SIGNATURES[verdict.strength]}"
        self.hangs = verdict.strength is Strength.ENDLESS
        self._settle()
        return verdict.report.source.document

    def prepared(self, document: Document) -> Document:
        meaning = self._meaning.of(document)
        return meaning.without_promises()[0] if meaning else document

    def narrowed(self, document: Document) -> Iterator[Document]:
        if source := self._meaning.of(document):
            yield from self._blame.trial.narrowed(source)

    def enlarged(self, document: Document) -> Iterator[Document]:
        if source := self._meaning.of(document):
            yield from source.observed()

    def fails(self, words: Sequence[str], document: Document, exact: bool = False) -> bool:
        return self.witness(document, words, exact) is not None

    def witness(
        self, document: Document, words: Sequence[str] = (), exact: bool = True
    ) -> WitnessReport | None:
        candidate = self._meaning.of(document)
        if candidate is None or not (runs := self._blame.trial.defined_runs(candidate)):
            return None
        if (compiled := self._compiled(candidate, words)) is None:
            return None
        source = candidate.beside(compiled)
        if source is not candidate:
            runs = self._blame.trial.defined_runs(source)
        found = (compiled.compare(before, self.hangs and not exact) for before in runs)
        witnesses = (each for each in found if isinstance(each, Witness))
        strong = (each for each in witnesses if each.difference.strength >= self._blame.strength)
        # A session confirms what it accepts with an exact call, but the search for a guilty pass,
        # which tries other commands, does not.
        is_quick = not exact and words is self.command.words
        for place, witness in enumerate(islice(strong, _MOST_CONTROLLED)):
            if place == 0 and not self._blame.trial.stays_defined(source):
                return None
            controlled = source.control(witness, compiled, self._compiler(words), is_quick)
            # A candidate must not escape the native run by ceasing to be fit for one.
            escapes = controlled.not_native and not self._blame.not_native
            if not (controlled.objection or escapes):
                return WitnessReport(source, witness)
        return None

    def identity(self) -> str:
        inputs = [each.as_json() for each in self._blame.trial.failing]
        about = (self.command.words, self.also, self.command.here, self.signature, inputs)
        return repr((about, sorted(self._stamps)))

    def facts(self, document: Document) -> dict[str, Any]:
        report, command = self.witness(document), self.command.text_for_any_folder
        entry = (report.source if report else self._meaning).entry
        words = ["cfgcut", "reduce", "--miscompile", command, "-o", "-", f"--entry={entry}"]
        judge = RecordedJudge(JudgeOption.MISCOMPILE, command, entry=entry, here=self.command.here)
        if self._given and report:  # drawn inputs may never show it
            words.append(f"--input={report.input_text}")
            judge = replace(judge, input=report.input_text)
        facts: dict[str, Any] = {"kind": "wrong-result", "signature": self.signature}
        facts |= {"test": shlex.join(words), "judge": judge}
        facts |= {"test_input": self.command.file_name, "diagnosis": str(report or "")}
        if report and isinstance(report.witness.before, Machine):
            facts |= reproducer(self.command, self.timeout, document, report.witness)
        return facts

    def _compiler(self, words: Sequence[str] = ()) -> _CommandCompiler:
        return _CommandCompiler(self.command, self.timeout, self.files, words)

    def _first_compiled(self, source: Meaning[Any]) -> Compiled[Any]:
        """Finds the way in which the command takes its file, and raises if there is none."""
        name, runs, complaints = f"`{self.command.text}`", [], []
        for way in self.command.ways:
            self.runs, started = self.runs + 1, time.monotonic()
            runs.append(self.command.run(source.document.render(), self.timeout, way, merged=False))
            self._slowest = max(self._slowest, time.monotonic() - started)
            if not runs[-1].ok:
                continue
            try:
                compiled = compiled_form(source, runs[-1].output, self._kinds)
            except BadOutput as error:
                complaints.append(str(error))
            else:
                self.command.words = way
                return source.finished(compiled, self._compiler())
        run = runs[0]
        if run.ok:
            raise ReducerError(f"{name} {complaints[0]}")
        run.refuse_trouble(name)
        what = "runs out of time" if run.timed_out else f"fails: {symptom(run.status, run.log)}"
        raise ReducerError(f"{name} {what}; to reduce that, give it as --run")

    def _compiled(self, source: Meaning[Any], words: Sequence[str]) -> Compiled[Any] | None:
        """Returns what the command makes of a candidate, or None if that cannot be run."""
        run = self.command.run(source.document.render(), self.timeout, words, merged=False)
        if not run.ok and not run.timed_out:
            run.refuse_trouble(f"`{self.command.text}`")
            if not words or words is self.command.words:
                self.on_other(source.document, symptom(run.status, run.messages))
        try:
            compiled = compiled_form(source, run.output, self._kinds) if run.ok else None
        except BadOutput:
            return None
        return source.finished(compiled, self._compiler(words)) if compiled else None
