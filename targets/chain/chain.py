"""A target as a chain: a form, stages, and at most one runner.

    module ─▶ form ─▶ stage ─▶ stage ─▶ runner ─▶ verdict

A capture enters at the first stage, and is never run. A *route* is the stages that one case takes.
A failure counts only if the chain's own part is sound: the file that it wrote is valid, and the
runner gets that file right. All else that goes wrong here is raised as `Trouble`.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from ...base.errors import Trouble, UserError
from ...base.programs import limited
from ...base.reproducer_steps import complete_steps
from ...compiler.clock import Part
from ...compiler.ir import Module
from ...compiler.ir.text import parse
from ..convergence import undefined_convergence, unproven_convergence
from ..forms import Form
from ..languages import beyond_language, lacking_type
from ..module_batch import ModuleBatch
from ..oracles.expectation import Expectation, irreducibility
from ..target import Capture, Reproducer, Subject, Target, TargetSpec
from ..verdict import PASSED, Check, Kind, Outcome, Unchecked, Verdict, invalid
from .batch import Batch, Case
from .opinions import Opinion, Suspect, consult
from .routes import TRIVIAL, Blame, Judgement, Route, Router, grouped
from .runner import Runner
from .stages import Stage

REDUCIBLE_PROFILES = ("reducible", "loops", "switches")
PLAIN_PROFILES = (*REDUCIBLE_PROFILES, "irreducible")
"""For compilers to which a suspend is a jump, and a coroutine's state only more to compile."""

_EXPECTED_CHECKS = (Check.VALIDATED, Check.RAN)
"""A reader would take these for granted, so a pass says why it lacks one."""


class Chain(Target):
    batch_size = 16
    profiles: tuple[str, ...] = PLAIN_PROFILES
    isolated = True
    blames_exceptions = False
    reducible = False
    """Whether it takes only reducible graphs."""
    title = "the compiler"
    """What a wrong result is blamed on where no pass is."""
    noun = "function"
    takes_captures = True
    """False where a refusal of a user's file could not be told from a fault of the compiler's."""
    compiles_undefined = False
    """A module that cannot be run is compiled all the same, and is invalid only if that passes."""
    keeps_precise = False
    """Whether every tool on its routes is known to honour `precise` and `NoContraction`."""

    def __init__(
        self,
        spec: TargetSpec,
        form: Form | None,
        stages: Sequence[Stage] = (),
        runner: Runner | None = None,
    ) -> None:
        """With no form, the runner is a device that compiles the module itself."""
        super().__init__(spec)
        self.form, self.stages, self.runner = form, tuple(stages), runner
        if form and form.suffix != ".cfg" and self.takes_captures and not self.captures:
            self.captures = (form.suffix,)
        self._router = Router(self, runner, self.objection)

    @cached_property
    def without(self) -> Sequence[str]:  # type: ignore[override]
        """By default, what the form's standard language lacks."""
        return self.form.without if self.form else ()

    def routes(self, subject: Subject) -> list[Route]:
        """Each is given the input, and the first that fails gives the verdict."""
        return [tuple(stage.for_case(subject) for stage in self.stages)]

    def form_for(self, subject: Subject) -> Form | None:
        """For a compiler that reads several. All of them bundle, or none."""
        return self.form

    def suspects(self, module: Module, route: Route) -> Sequence[Suspect]:
        """The parts that may be at fault when the runner finds a failure, in the order to ask."""
        return ()

    def control(self, suffix: str) -> Opinion | None:
        """Runs the printed statements with no suspect involved, to test the printer itself."""
        from ..tools.control import control

        return control(suffix)

    def precondition(self, subject: Subject) -> str | None:
        """Why the compiler need not take this."""
        return irreducibility(subject) if self.reducible else None

    def prepared(self, subject: Subject) -> Subject:
        """A capture in the encoding that the first stage reads."""
        return subject

    def objection(self, subject: Subject, data: bytes) -> str | None:
        """Why the file that the first stage gets is not valid."""
        form = self.form_for(subject)
        return form.objection(data) if form and isinstance(subject, Module) else None

    def version(self) -> str:
        parts = [each.version() for each in (*self.stages, self.runner) if each]
        named = dict.fromkeys(filter(None, (*parts, *self.missing_checks())))
        return ", ".join(named).removeprefix("run on ")

    def missing_checks(self) -> list[str]:
        """For the version line: the checks that this target usually makes, and here does not."""
        return [f"output {check.negated}" for check in (*self.turned_off, *self.unavailable)]

    def reason_to_omit(self, check: Check, subject: Subject) -> str | None:
        """Why a passing subject is not meant to get this check. None if it is meant to."""
        if check is Check.RAN and isinstance(subject, Capture):
            return "a capture is only compiled, so a wrong result would not show"
        if check in self.turned_off:
            return self.turned_off[check]
        if check in self.unavailable or (check is Check.RAN and self.runner):
            return None
        return f"this target has no {'runner' if check is Check.RAN else 'validator'}"

    def probe(self) -> None:
        if self.form is None:
            return
        for text in TRIVIAL:
            (verdict,) = self._check([parse(text)])
            if verdict.outcome is Outcome.PASS or self.declined(verdict):
                return
        said = "\n".join(filter(None, (verdict.signature, verdict.detail[:2000])))
        raise Trouble(
            f"target {self.spec.name} fails whatever its input, even an empty module: {said}"
        )

    def declined(self, verdict: Verdict) -> bool:
        """Whether the compiler said, in the way that it should, that it does not take an input."""
        return False

    def recipe(self, module: Module) -> dict[str, str]:
        form = self.form_for(module)
        named = form.choices(module) if form else super().recipe(module)
        return named | {k: v for stage in self.stages for k, v in stage.choices(module).items()}

    def input_text(self, module: Module) -> str:
        form = self.form_for(module)
        try:
            data = form.write(module) if form else b""
        except UserError:  # the form cannot express this module
            return ""
        return "" if b"\0" in data else data.decode(errors="replace")

    def check(self, module: Module) -> Verdict:
        return self._complete(self._check([module]))[0]

    def check_batch(self, modules: Sequence[Module]) -> list[Verdict]:
        return self._complete(self._check(modules, screened=True))

    def check_together(self, modules: Sequence[Module]) -> list[Verdict]:
        return self._complete(self._check(modules))

    def check_for(self, module: Module, failure: Verdict) -> Verdict:
        return self._check([module], failure)[0]

    def check_capture(self, capture: Capture) -> Verdict:
        if capture.suffix not in self.captures:
            return super().check_capture(capture)
        return self._complete(self._check([self.prepared(capture)]))[0]

    def explain(self, subject: Subject, verdict: Verdict) -> str:
        if self.form is None:
            return self.runner.explain(subject, verdict) if self.runner else ""
        if verdict.failure and verdict.failure.suspects:
            return (
                f"The guilty stage is {verdict.failure.guilty}. cfgcut cannot tell which, since it "
                "can neither run nor validate the files between them."
            )
        batch, route, found = self._failing_route(subject, verdict)
        if self._is_disputed(subject, route, found):
            return self._judged(batch, route, found)[1]
        (blame,) = self._router.blame([batch], {batch.cases[0]: Blame(route, found)}).values()
        maker = next(stage for stage in reversed(blame.route) if stage.output)
        guilty = blame.verdict.failure.guilty if blame.verdict.failure else ""
        if maker.guilty and (blame.route != route or _blames_always(route)):
            needed = self._simplest(batch, route, found)[0].evidence if route[0].simpler() else ""
            return f"Guilty pass: {maker.guilty}. {needed or maker.evidence}".strip()
        if guilty and found.kind in (Kind.CRASH, Kind.HANG):
            return f"The tool stops in {guilty}, and no earlier step fails."
        return f"The output of {guilty} is wrong, and no earlier step fails." if guilty else ""

    def reproducer(self, subject: Subject, verdict: Verdict) -> Reproducer | None:
        if self.form is None:
            return self.runner.reproducer(subject, verdict) if self.runner else None
        batch, route, _ = self._failing_route(subject, verdict)
        if _blames_always(route):
            (blame,) = self._router.blame([batch], {batch.cases[0]: Blame(route, verdict)}).values()
            is_printable = all(stage.command("", "") for stage in blame.route)
            route = self._simplest(batch, blame.route if is_printable else route, blame.verdict)
        return self._commands(batch, batch.cases[0], route, verdict)

    def batch_reproducer(self, batch: ModuleBatch, verdict: Verdict) -> Reproducer | None:
        """None unless the modules share one file, and one route."""
        if self.form is None:
            return None
        cases = self._cases(batch.modules)
        case = cases[verdict.member]
        batches, routes = Batch.of(self.form_for(case.subject), cases), self.routes(case.subject)
        if len(batches) > 1 or any(self.routes(each.subject) != routes for each in cases):
            return None
        for route in routes:
            judgement = self._router.judge(batches, dict.fromkeys(cases, route))
            if case in judgement.found or judgement.failed_batches:
                return self._commands(batches[0], case, route, verdict)
        return None

    def _commands(
        self, batch: Batch, case: Case, route: Route, verdict: Verdict
    ) -> Reproducer | None:
        """The route as a shell command, as far as the failure."""
        failing = verdict.failure and verdict.failure.stage
        end = 1 + next((k for k, stage in enumerate(route) if stage.name == failing), len(route))
        checks = takewhile(lambda stage: not stage.output, route[end:])
        route = (*route[:end], *(checks if verdict.kind is Kind.INVALID_OUTPUT else ()))
        first = file = f"input{batch.suffix}"
        steps, makers = [], [stage for stage in route if stage.output]
        for k, stage in enumerate(route, 1):
            output = f"{'output' if stage in makers[-1:] else f'stage{k}'}{stage.output}"
            shown = stage.showing(verdict) if stage.name == failing else stage
            steps.append(shown.command(file, output))
            file = output if stage.output else file
        if verdict.kind is Kind.UNSTRUCTURED:
            steps.append(makers[-1].promise(file, verdict))
        elif self.runner and (verdict.kind is Kind.WRONG_RESULT or failing == self.runner.name):
            steps.append(self.runner.command(file, case))
        if not all(steps):
            return None
        commands = [step.command for step in steps if step]
        is_the_runners = self.runner and failing == self.runner.name  # whose command has a limit
        seconds = verdict.failure.stopped_after if verdict.failure else None
        if verdict.kind is Kind.HANG and not is_the_runners:
            seconds = self._router.job(route[-1], batch).limit.seconds
            commands[-1] = limited(commands[-1], seconds)
        scripts = dict(script for step in steps if step for script in step.scripts)
        described = complete_steps([shell.step for shell in steps if shell], seconds)
        return Reproducer(((first, batch.data), *scripts.items()), " && ".join(commands), described)

    def _complete(self, verdicts: list[Verdict]) -> list[Verdict]:
        """Raises `Unchecked` if one of them is a pass only because a check could not be made."""
        for verdict in verdicts:
            made = {*verdict.checked, *dict(verdict.unchecked)}
            for check in _EXPECTED_CHECKS:
                if verdict.outcome is Outcome.PASS and check not in made:
                    cause = self.unavailable.get(
                        check, "the runner does not take that kind of file"
                    )
                    raise Unchecked(f"target {self.spec.name}: output {check.negated}: {cause}")
        return verdicts

    def _with_checks(self, case: Case, routes: Sequence[Route], verdict: Verdict) -> Verdict:
        form = self.form_for(case.subject)
        suffix, is_module = form.suffix if form else "", isinstance(case.subject, Module)
        checks = {c for route in routes for c in self._router.checks_on(route, suffix, is_module)}
        reasons = {
            check: reason
            for check in _EXPECTED_CHECKS
            if check not in checks and (reason := self.reason_to_omit(check, case.subject))
        }
        return verdict.resting_on(checks, reasons)

    def _undefined_here(self, case: Case) -> str | None:
        if not isinstance(subject := case.subject, Module):
            return None
        return (
            lacking_type(subject, self.spec.name, self.without)
            or undefined_convergence(subject, self.spec.name, self.convergent)
            or (None if self.runner else unproven_convergence(subject))
            or beyond_language(subject, self.form_for(subject), case.expected, self.keeps_precise)
        )

    def _cases(
        self, subjects: Sequence[Subject], sought: Verdict | None = None, screened: bool = False
    ) -> list[Case]:
        cases = []
        for number, subject in enumerate(subjects):
            entry = f"f{number}" if not self.form or self.form.bundles else self.form.entry
            runner = self.runner
            expected = runner.expect(subject) if runner and isinstance(subject, Module) else None
            cases.append(Case(subject, entry, expected, sought, screened))
        return cases

    def _check(
        self, subjects: Sequence[Subject], sought: Verdict | None = None, screened: bool = False
    ) -> list[Verdict]:
        with self.timing(Part.INTERPRET):
            cases, found = self._cases(subjects, sought, screened), dict[Case, Verdict]()
        for case in cases:
            if cause := self.precondition(case.subject) or self._undefined_here(case):
                found[case] = invalid(cause)
            elif isinstance(case.expected, Verdict) and not self.compiles_undefined:
                found[case] = case.expected
        routes = {case: self.routes(case.subject) for case in cases if case not in found}
        forms = grouped({case: self.form_for(case.subject) for case in routes})
        with self.timing(Part.EMIT):
            batches = [batch for form, own in forms.items() for batch in Batch.of(form, own)]
        if sought and routes and (quick := self._shortcut(batches[0], routes[cases[0]], sought)):
            found[cases[0]] = quick
        slow: dict[Case, str] = {}
        # Counted from the end, so that the route which all the cases share is taken once.
        for back in range(max(map(len, routes.values()), default=0), 0, -1):
            due = {c: own[-back] for c, own in routes.items() if c not in found and own[back - 1 :]}
            judgement = self._verdicts(batches, due)
            found |= judgement.found
            slow |= judgement.slow
        verdicts = []
        for case in cases:
            verdict = self._with_checks(case, routes.get(case, ()), found.get(case, PASSED))
            if verdict.outcome is Outcome.PASS and case in slow and case.is_final:
                verdict = replace(verdict, detail=slow[case])
            if isinstance(case.expected, Expectation):
                verdict = case.expected.counted(verdict)
            verdicts.append(verdict)
        return verdicts

    def _verdicts(self, batches: list[Batch], routes: dict[Case, Route]) -> Judgement:
        judgement = self._router.judge(batches, routes)
        found, batched = judgement.found, judgement.needing_batches()
        blames = {c: Blame(routes[c], verdict) for c, verdict in found.items() if verdict.failed}
        divisible = {case: blame for case, blame in blames.items() if _blames_always(blame.route)}
        blames |= self._router.blame(batches, divisible)
        batch_of = {case: batch for batch in batches for case in batch.cases}
        for case, blame in blames.items():
            (own,) = batch_of[case].only({case})
            if self._is_disputed(case.subject, blame.route, blame.verdict):
                found[case] = self._worded(self._judged(own, blame.route, blame.verdict)[0])
            else:
                excuse = self._excuse(own, blame) if blame.cleared is None else None
                found[case] = excuse or self._worded(self._with_suspects(own, blame))
        found |= batched
        return judgement

    def _with_suspects(self, batch: Batch, blame: Blame) -> Verdict:
        """Names every stage that may be guilty, where nothing has judged the files between them.

        A stage that dies or hangs is at fault whatever it was given. One that reports an error may
        be right about its input.
        """
        verdict, route, failure = blame.verdict, blame.route, blame.verdict.failure
        if not failure or failure.killed or failure.kind in (Kind.HANG, Kind.UNSTRUCTURED):
            return verdict
        end = next((k + 1 for k, stage in enumerate(route) if stage.name == failure.stage), None)
        makers = [stage for stage in route[:end] if stage.output]
        if not makers or not failure.guilty or failure.guilty != makers[-1].guilty:
            return verdict
        cleared, is_module = blame.cleared or (), isinstance(batch.cases[0].subject, Module)
        if self._router.checks_on(cleared, batch.suffix, is_module).intersection(_EXPECTED_CHECKS):
            makers = makers[sum(1 for stage in cleared if stage.output) :]
        names = tuple(stage.guilty or stage.name for stage in makers)
        return verdict.but(guilty=" or ".join(names), suspects=names) if len(names) > 1 else verdict

    def _is_disputed(self, subject: Subject, route: Route, verdict: Verdict) -> bool:
        if not (isinstance(subject, Module) and self.runner and verdict.failure):
            return False
        return verdict.failure.stage == self.runner.name and bool(self.suspects(subject, route))

    def _judged(self, batch: Batch, route: Route, verdict: Verdict) -> tuple[Verdict, str]:
        """With the guilty part, if second opinions can tell, and what those opinions were."""
        twin = self.control(batch.suffix) if verdict.kind is Kind.WRONG_RESULT else None
        if twin and (own := twin.on(self._router, batch)) and own.failed:
            return invalid(f"{twin.change}, it is wrong too, so suspect cfgcut: {own.detail}"), ""
        suspects = self.suspects(batch.cases[0].module, route)
        guilty, evidence = consult(self._router, batch, verdict, suspects)
        if twin and own and twin.change not in evidence:
            evidence += f"\n{twin.change}, the result is right."
        return verdict.but(guilty=guilty, undecided=not guilty), evidence

    def _excuse(self, batch: Batch, blame: Blame) -> Verdict | None:
        """Looks for a fault of the input, or of the runner, in a failure that no step cleared."""
        if not blame.route:
            return None
        if not blame.route[0].verifies_input and (refusal := self._router.refusal(batch)):
            return refusal
        runner = self.runner if blame.verdict.kind is Kind.WRONG_RESULT else None
        if runner and runner.can_run(batch) and self._router.alone(batch, ()) != PASSED:
            return invalid(f"the {runner.name} device gets the input wrong too")
        for other in runner.others if runner and not runner.can_run(batch) else ():
            if self._router.with_runner(other).alone(batch, blame.route) == PASSED:
                return invalid(
                    f"the device is at fault: the output is right when {other.version()}"
                )
        return None

    def _worded(self, verdict: Verdict) -> Verdict:
        if verdict.kind is not Kind.WRONG_RESULT or not verdict.failure or self.form is None:
            return verdict
        culprit = "{guilty}" if verdict.failure.guilty else self.title
        symptom = f"changes what the {self.noun} computes"
        return verdict.but(symptom=symptom, wording=f"{culprit} {{symptom}}")

    def _shortcut(self, batch: Batch, routes: list[Route], sought: Verdict) -> Verdict | None:
        """Most of a reduction's candidates pass, and the route as far as the failure can tell."""
        wanted = sought.failure
        if wanted is None or not all(routes):
            return None
        route = next((r for r in routes[::-1] if wanted.stage in [s.name for s in r]), routes[-1])
        ends = [k + 1 for k, stage in enumerate(route) if stage.name == wanted.stage]
        short = route[: ends[0]] if ends else route
        if wanted.kind is Kind.INVALID_OUTPUT:  # it may take the checks after the stage to tell
            short += tuple(takewhile(lambda stage: not stage.output, route[len(short) :]))
        short = (short[0].as_far_as(wanted.guilty), *short[1:])
        if short == route and not (ends and self.runner):
            return None
        verdict = self._router.alone(batch, short, run=not ends)
        is_whole = len(routes) == 1 and not _blames_always(route) and route[0].verifies_input
        return verdict if is_whole or not verdict.failed else None

    def _failing_route(self, subject: Subject, verdict: Verdict) -> tuple[Batch, Route, Verdict]:
        subject = self.prepared(subject)
        (batch,) = Batch.of(self.form_for(subject), self._cases([subject]))
        routes = self.routes(subject)
        for route in routes[:-1]:
            if (found := self._router.alone(batch, route)) != PASSED:
                return batch, route, found
        return batch, routes[-1], verdict

    def _simplest(self, batch: Batch, route: Route, verdict: Verdict) -> Route:
        """Without each pass of the first stage that the failure does not need."""
        (case,) = batch.cases
        verdict, position = self._verdicts([batch], {case: route}).found.get(case, verdict), 0
        while position < len(options := route[0].simpler()):
            shorter = (options[position], *route[1:])
            found = self._verdicts([batch], {case: shorter}).found
            if any(map(verdict.same_failure, found.values())):
                route = shorter
            else:
                position += 1
        return route


def _blames_always(route: Route) -> bool:
    """Whether the guilty pass or stage is part of a signature, and not only of a diagnosis."""
    makers = [stage for stage in route if stage.output]
    has_named_stages = len(makers) > 1 and bool(makers[-1].guilty)
    return has_named_stages or any(stage.blames_always for stage in makers)
