"""A `Target` that is made from a form, stages and a runner."""

from collections.abc import Sequence

from ...base.errors import Trouble, UserError
from ...compiler.ir import Module
from ...compiler.ir.text import parse
from ..module_batch import ModuleBatch
from ..target import Capture, Files, Input, Reproducer, Subject
from ..verdict import Kind, Outcome, Verdict
from . import blaming, checking, dialects, reproducing
from .batch import Purpose
from .definition import Definition
from .routes import TRIVIAL

_LONGEST_DETAIL = 2000


class Chain(Definition):
    """The class that a target derives from. `Definition` has all that it may override."""

    def check(self, module: Module) -> Verdict:
        return checking.check(self, [module])[0]

    def check_batch(self, modules: Sequence[Module]) -> list[Verdict]:
        return checking.check(self, modules, Purpose.SEARCH)

    def check_together(self, modules: Sequence[Module]) -> list[Verdict]:
        return checking.check(self, modules)

    def check_for(self, module: Module, failure: Verdict) -> Verdict:
        return checking.verdicts(self, [module], Purpose.REDUCTION, failure)[0]

    def check_capture(self, capture: Capture) -> Verdict:
        if capture.suffix not in self.captures:
            return super().check_capture(capture)
        return checking.check(self, [self.prepared(capture)])[0]

    def check_capture_for(self, capture: Capture, failure: Verdict) -> Verdict:
        """Spares a crash's candidates the run, which costs more than to compile them."""
        runs = self.runner and self.runner.runs_captures and capture.suffix in self.captures
        if not runs:
            return self.check_capture(capture)
        return checking.verdicts(self, [self.prepared(capture)], Purpose.REDUCTION, failure)[0]

    def explain(self, subject: Subject, verdict: Verdict) -> str:
        return blaming.explain(self, subject, verdict)

    def reproducer(self, subject: Subject, verdict: Verdict) -> Reproducer | None:
        return reproducing.of_case(self, subject, verdict)

    def batch_reproducer(self, batch: ModuleBatch, verdict: Verdict) -> Reproducer | None:
        return reproducing.of_batch(self, batch, verdict)

    def artifacts(self, subject: Input, verdict: Verdict) -> Files:
        return reproducing.artifacts(self, subject, verdict)

    def objection(self, subject: Subject, data: bytes) -> str | None:
        if isinstance(subject, Module) and (b"@llvm.coro." in data or b"@llvm.lifetime." in data):
            dialects.refuse_older_reader(self, subject, dialects.OLDER_INTRINSICS)
        return super().objection(subject, data)

    def probe(self) -> None:
        for text in TRIVIAL:
            (verdict,) = checking.verdicts(self, [parse(text)])
            if verdict.outcome is Outcome.PASS or self.declined(verdict):
                return
            if verdict.kind is Kind.CRASH:
                dialects.refuse_older_reader(self, parse(text), dialects.TYPED_POINTERS)
        said = "\n".join(filter(None, (verdict.signature, verdict.detail[:_LONGEST_DETAIL])))
        raise Trouble(
            f"target {self.spec.name} fails whatever its input, even an empty module: {said}"
        )

    def version(self) -> str:
        parts = [each.version() for each in (*self.stages, self.runner) if each]
        named = dict.fromkeys(filter(None, (*parts, *self.missing_checks())))
        return ", ".join(named).removeprefix("run on ")

    def recipe(self, module: Module) -> dict[str, str]:
        named = self.form_for(module).choices(module)
        for stage in self.stages:
            named = named | stage.choices(module)
        return named

    def input_text(self, module: Module) -> str:
        try:
            data = self.form_for(module).write(module)
        except UserError:  # the form cannot express this module
            return ""
        return "" if b"\0" in data else data.decode(errors="replace")
