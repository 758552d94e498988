"""What a chain declares: its form, its stages and its runner, and how they vary with the case."""

from collections.abc import Sequence
from functools import cached_property

from ...compiler.ir import Module
from ..forms import Form
from ..oracles.expectation import irreducibility
from ..target import Capture, Subject, Target, TargetSpec
from ..verdict import Check, Verdict
from .batch import Case
from .opinions import Opinion, Suspect
from .routes import Route, Router
from .runner import Runner
from .stages import Stage

REDUCIBLE_PROFILES = ("reducible", "loops", "switches")
PLAIN_PROFILES = (*REDUCIBLE_PROFILES, "irreducible")
"""For compilers to which a suspend is a jump, and a coroutine's state only more to compile."""


class Definition(Target):
    """A target overrides whichever of these it needs. None of them decides a verdict by itself."""

    batch_size = 16
    profiles: tuple[str, ...] = PLAIN_PROFILES
    isolated = True
    blames_exceptions = False
    reducible = False
    """Whether it takes only reducible graphs."""
    title = "the compiler"
    """What a wrong result is blamed on where no part is known to be guilty. With no title, the
    runner's own words are the signature."""
    noun = "function"
    """What the compiler's users call the code that it compiles."""
    takes_captures = True
    """False where a refusal of a user's file could not be told from a fault of the compiler's."""
    compiles_undefined = False
    """A module that cannot be run is compiled all the same, and is invalid only if that passes."""
    keeps_precise = False
    """Whether every tool on its routes is known to honour `precise` and `NoContraction`."""

    def __init__(
        self,
        spec: TargetSpec,
        form: Form,
        stages: Sequence[Stage] = (),
        runner: Runner | None = None,
    ) -> None:
        super().__init__(spec)
        self.form, self.stages, self.runner = form, tuple(stages), runner
        if form.suffix != ".cfg" and self.takes_captures and not self.captures:
            self.captures = (form.suffix,)
        self.router = Router(self, runner, self.objection)

    @cached_property
    def without(self) -> Sequence[str]:  # type: ignore[override]
        """By default, the types that the form's standard language lacks."""
        return self.form.without

    def missing_checks(self) -> list[str]:
        """Names, for the version line, the checks that it usually makes and here does not."""
        return [f"output {check.negated}" for check in (*self.turned_off, *self.unavailable)]

    # The way that a case takes

    def form_for(self, subject: Subject) -> Form:
        """Returns the form that a case is written in. All of them bundle cases, or none does."""
        return self.form

    def prepared(self, subject: Subject) -> Subject:
        """Returns a capture in the encoding that the first stage reads."""
        return subject

    def routes(self, subject: Subject) -> list[Route]:
        """Returns the lists of stages that a case goes through. The first to fail decides.

        There are several where a case is compiled in several ways, such as at O0 and at O2.
        """
        return [tuple(stage.for_case(subject) for stage in self.stages)]

    def verdict_without_route(self, case: Case) -> Verdict | None:
        """Returns the verdict on a case that does not go through the stages as one file."""
        return None

    # What excuses the compiler

    def precondition(self, subject: Subject) -> str | None:
        """Says why the compiler need not take this input, if it need not."""
        return irreducibility(subject) if self.reducible else None

    def objection(self, subject: Subject, data: bytes) -> str | None:
        """Says why the file that the first stage gets is not valid, if it is not."""
        return self.form_for(subject).objection(data) if isinstance(subject, Module) else None

    def declined(self, verdict: Verdict) -> bool:
        """Whether the compiler said, in the way that it should, that it does not take an input."""
        return False

    def reason_to_omit(self, check: Check, subject: Subject) -> str | None:
        """Says why a passing input is not meant to get this check. None if it is meant to."""
        if check in self.turned_off:
            return self.turned_off[check]
        if check is Check.RAN and isinstance(subject, Capture):
            why = self.unavailable.get(check) or f"this target runs no {subject.suffix} capture"
            return f"it is only compiled, so a wrong result would not show: {why}"
        if check in self.unavailable or (check is Check.RAN and self.runner):
            return None
        return f"this target has no {'runner' if check is Check.RAN else 'validator'}"

    # Who is asked about a wrong result

    def suspects(self, module: Module, route: Route) -> Sequence[Suspect]:
        """Returns the parts that may be at fault when the runner finds a failure, in turn."""
        return ()

    def control(self, suffix: str) -> Opinion | None:
        """Returns a run of the same program with no suspect in it, which tests our own writer.

        Without one, source text is written again as C and run on the host.
        """
        return None
