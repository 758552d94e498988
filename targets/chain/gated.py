"""A stage whose output is held to the structural gates."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ...base.errors import UserError
from ...base.process import Run
from ...reducer.document import Document
from ...reducer.errors import FormatError
from ...reducer.formats.table import parse_document
from ..oracles.gates.files import first_breach, gates_named, objection
from ..oracles.gates.promises import SECOND_PASS, Breach, Gate, gate_of
from ..runners.interp import invalid_module
from ..target import Subject
from ..verdict import PASSED, Check, Verdict
from .stages import Job, Shell, Stage


@dataclass(frozen=True)
class _Stopped(Run):
    """A run that ended well, but whose output did not get through the gates."""

    verdict: Verdict = PASSED


@dataclass(frozen=True, kw_only=True)
class Gated(Stage):
    """Runs another stage, and then the gates. It has that stage's name, and takes its blame."""

    stage: Stage
    gates: tuple[Gate, ...]
    earlier: tuple[Stage, ...] = ()
    """All the stages before it, if the gates judge the whole compiler and not this stage alone."""
    source: str
    """The suffix of the file that the output is compared with."""

    @property
    def estimates_time(self) -> bool:  # type: ignore[override]
        return self.stage.estimates_time

    @property
    def checks(self) -> tuple[Check, ...]:
        return (*self.stage.checks, Check.STRUCTURE)

    def run(self, job: Job) -> Run:
        run = self.stage.run(job)
        if not run.ok:
            return run
        at_once = [gate for gate in self.gates if gate is not Gate.FIXED_POINT]
        before = None
        try:
            after = self._read(run.output)
            if any(gate is not Gate.STRUCTURE for gate in at_once):
                given = job.first if self.earlier else job.data
                before = parse_document(given, f"input{self.source}")
        except FormatError as error:
            return _Stopped(1, verdict=invalid_module(error.cause, str(error)))
        breach = first_breach(at_once, before, after)
        if breach is None and Gate.FIXED_POINT in self.gates:
            breach = self._second_pass(job, after, run.output)
        if breach is None:
            return run
        # A gate on the whole compiler cannot tell which of its stages broke the promise.
        suspects = [stage.guilty for stage in self._judged if stage.guilty]
        return _Stopped(1, verdict=breach.verdict().blaming(*suspects))

    def _read(self, output: bytes) -> Document:
        name = f"output{self.output}"
        document = parse_document(output, name)
        if f".{document.format}" != self.output:
            raise FormatError(f"the file holds .{document.format}, and not {self.output}", name)
        if not document.outline():
            raise FormatError("the file has no function with a body", name)
        return document

    def _second_pass(self, job: Job, first: Document, data: bytes) -> Breach | None:
        """Gives the compiler its own output. To fail on that is no fixed point either."""
        again = Job(data, self.source, job.limit, data)
        for stage in self._judged:
            run = stage.run(again)
            if not run.ok:
                run.refuse_exhaustion(stage.name)
                said = stage.verdict(run).detail
                detail = f"{stage.name} does not take the first pass's output:\n{said}"
                return Breach(Gate.FIXED_POINT, SECOND_PASS, detail)
            again = again._replace(data=run.output, suffix=stage.output or again.suffix)
        if again.data == data:
            return None
        try:
            return first_breach([Gate.FIXED_POINT], first, self._read(again.data))
        except FormatError as error:
            return Breach(Gate.FIXED_POINT, SECOND_PASS, f"the second pass writes {error}")

    @property
    def _judged(self) -> list[Stage]:
        """The stages whose work the gates judge, without any gates of their own."""
        return [_ungated(stage) for stage in (*self.earlier, self.stage) if stage.output]

    def verdict(self, run: Run) -> Verdict:
        return run.verdict if isinstance(run, _Stopped) else self.stage.verdict(run)

    def refuse_trouble(self, run: Run) -> None:
        if not isinstance(run, _Stopped):
            self.stage.refuse_trouble(run)

    def written(self, job: Job) -> bytes | None:
        return self.stage.written(job)

    def command(self, source: str, output: str) -> Shell | None:
        return self.stage.command(source, output)

    def showing(self, verdict: Verdict) -> Stage:
        return replace(self, stage=self.stage.showing(verdict))

    def promise(self, source: str, output: str, verdict: Verdict) -> Shell | None:
        """Returns the commands that try the broken gate. A last stage may have that gate twice:
        for itself, and for the whole compiler."""
        assert verdict.failure
        gate = gate_of(verdict.failure.symptom)
        shells = []
        if isinstance(self.stage, Gated) and gate in self.stage.gates:
            shells += self.stage._commands(gate, source, output)
        if gate in self.gates:
            first = f"input{self.source}" if self.earlier else source
            shells += self._commands(gate, first, output)
        found = [shell for shell in shells if shell]
        if not found or len(found) < len(shells):
            return None
        scripts = tuple(script for shell in found for script in shell.scripts)
        return Shell(" && ".join(shell.command for shell in found), scripts)

    def _commands(self, gate: Gate, source: str, output: str) -> list[Shell | None]:
        """Returns the commands that try one gate on the output."""
        if gate is Gate.STRUCTURE:
            return [Shell(f"cfgcut verify {output}")]
        shells = []
        if gate is Gate.FIXED_POINT:
            source = output
            for number, stage in enumerate(self._judged, 1):
                again = f"again{number}{stage.output}"
                shells.append(stage.command(output, again))
                output = again
        return [*shells, Shell(f"cfgcut verify {output} --gate {gate} --input {source}")]

    def version(self) -> str:
        return self.stage.version()

    def seconds(self, length: int) -> float:
        return self.stage.seconds(length)

    def for_case(self, subject: Subject) -> Stage:
        earlier = tuple(stage.for_case(subject) for stage in self.earlier)
        return replace(self, stage=self.stage.for_case(subject), earlier=earlier)

    def choices(self, subject: Subject) -> dict[str, str]:
        return self.stage.choices(subject)


def gated(
    stage: Stage, gates: Collection[str], source: str, earlier: Sequence[Stage] = ()
) -> Stage:
    """Returns a stage that also holds its output to the gates with these names.

    `source` is the suffix of the stage's input. Given all the `earlier` stages of the chain, the
    gates judge the whole compiler, and `source` is the suffix of the chain's form.
    """
    chosen = gates_named(gates)
    for gate in chosen:
        if cause := objection(gate, source.lstrip("."), (stage.output or "nothing").lstrip(".")):
            raise UserError(f"stage {stage.name}: the gate {gate} {cause}")
    if not chosen:
        return stage
    return Gated(
        name=stage.name,
        output=stage.output,
        guilty=stage.guilty,
        stage=stage,
        gates=chosen,
        earlier=tuple(earlier),
        source=source,
    )


def _ungated(stage: Stage) -> Stage:
    while isinstance(stage, Gated):
        stage = stage.stage
    return stage
