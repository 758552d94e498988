"""Finds the part of a chain that is guilty of a failure, or a reason not to believe the failure.

- Where a route can be cut short after a stage or a pass, the shortest beginning that fails names
  the guilty one.
- Where it cannot, as between a front end and a driver, second opinions replace one suspect at a
  time.
- A failure that no shorter run has cleared gets a control run: the input must be valid, and the
  runner must get the input right without the compiler.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...compiler.ir import Module
from ...reducer.pipelines.search import Bisection, fewest_passes
from ..target import Subject
from ..tools.control import control
from ..verdict import EXPECTED_CHECKS, PASSED, Kind, Verdict, Wording, invalid
from .batch import Batch, Case, cases_of, select
from .definition import Definition
from .opinions import Opinion, consult
from .routes import Judgement, Route, makers_of, names_guilty_part


class Blame(NamedTuple):
    route: Route
    """The shortest beginning of the whole route that is known to fail."""
    verdict: Verdict
    cleared: Route | None = None
    """The longest that passes. If there is one, the input and the runner are sound."""


def judge_and_blame(
    chain: Definition, batches: Sequence[Batch], routes: Mapping[Case, Route]
) -> Judgement:
    """Takes each case along its route, and gives each failure its final verdict."""
    judgement = chain.router.judge(batches, routes)
    found, of_batches = judgement.found, judgement.needing_batches()
    blames = {c: Blame(routes[c], verdict) for c, verdict in found.items() if verdict.failed}
    divisible = {case: blame for case, blame in blames.items() if names_guilty_part(blame.route)}
    blames |= _bisect(chain, batches, divisible)
    for case, blame in blames.items():
        (batch,) = select(batches, [case])
        found[case] = _in_words(chain, _final_verdict(chain, batch, blame))
    found |= of_batches
    return judgement


def explain(chain: Definition, subject: Subject, verdict: Verdict) -> str:
    """Diagnoses a failure, with more runs than a verdict may cost."""
    parts = _guilty_part(chain, subject, verdict), _runners_diagnosis(chain, subject, verdict)
    return "\n".join(filter(None, parts))


def _runners_diagnosis(chain: Definition, subject: Subject, verdict: Verdict) -> str:
    """Asks the runner about a failure that it has shown."""
    if not (chain.runner and verdict.failure and verdict.failure.stage == chain.runner.name):
        return ""

    def compiled() -> Batch | None:
        batch, whole = failing_route(chain, subject, verdict)
        return chain.router.output_of(batch, whole.route)

    return chain.runner.explain(compiled)


def _guilty_part(chain: Definition, subject: Subject, verdict: Verdict) -> str:
    """Says which part is guilty, and how that is known."""
    if verdict.failure and verdict.failure.suspects:
        return (
            f"The guilty stage is {verdict.failure.guilty}. cfgcut cannot tell which, since it "
            "can neither run nor validate the files between them."
        )
    batch, whole = failing_route(chain, subject, verdict)
    if _needs_opinions(chain, batch, whole):
        return _with_opinions(chain, batch, whole)[1]
    if not whole.route:  # the runner is the compiler, and its verdict has the evidence
        return ""
    blame = first_failing_step(chain, batch, whole)
    maker = makers_of(blame.route)[-1]
    if maker.guilty and (blame.route != whole.route or names_guilty_part(whole.route)):
        first = whole.route[0]
        evidence = maker.evidence
        if first.pipeline and not first.pipeline.is_fixed:
            evidence = simplest_route(chain, batch, whole)[0].evidence
        return f"Guilty pass: {maker.guilty}. {evidence}".strip()
    guilty = blame.verdict.failure.guilty if blame.verdict.failure else ""
    if not guilty:
        return ""
    if whole.verdict.kind in (Kind.CRASH, Kind.HANG):
        return f"The tool stops in {guilty}, and no earlier step fails."
    return f"The output of {guilty} is wrong, and no earlier step fails."


def failing_route(chain: Definition, subject: Subject, verdict: Verdict) -> tuple[Batch, Blame]:
    """Writes a failing subject as a file, and finds the first of its routes that fails."""
    subject = chain.prepared(subject)
    (batch,) = Batch.of(chain.form_for(subject), cases_of([subject], chain.form, chain.runner))
    *earlier, last = chain.routes(subject)
    for route in earlier:
        if (found := chain.router.alone(batch, route)) != PASSED:
            return batch, Blame(route, found)
    return batch, Blame(last, verdict)


def first_failing_step(chain: Definition, batch: Batch, whole: Blame) -> Blame:
    (case,) = batch.cases
    return _bisect(chain, [batch], {case: whole})[case]


def simplest_route(chain: Definition, batch: Batch, blame: Blame) -> Route:
    """Returns the route without each pass of its first stage that the failure does not need."""
    (case,), (first, *rest) = batch.cases, blame.route
    if not first.pipeline or first.pipeline.is_fixed:
        return blame.route

    def verdict_on(route: Route) -> Verdict:
        return judge_and_blame(chain, [batch], {case: route}).found.get(case, PASSED)

    wanted = verdict_on(blame.route)
    fewest = fewest_passes(
        first.pipeline, lambda some: wanted.same_failure(verdict_on((first.running(some), *rest)))
    )
    return (first.running(fewest), *rest)


def _bisect(
    chain: Definition, batches: Sequence[Batch], failed: Mapping[Case, Blame]
) -> dict[Case, Blame]:
    """Finds each case's shortest failing beginning. Cases at the same step share a batch."""
    beginnings = {
        case: _beginnings(chain, select(batches, [case])[0], whole.route)
        for case, whole in failed.items()
    }
    searches = {case: Bisection(len(routes)) for case, routes in beginnings.items()}
    blames = dict(failed)
    while due := {c: beginnings[c][s.probe] for c, s in searches.items() if not s.is_done}:
        found = chain.router.judge(batches, due).found
        for case, route in due.items():
            verdict = found.get(case, PASSED)
            searches[case].record(verdict.failed)
            if verdict.failed:
                blames[case] = blames[case]._replace(route=route, verdict=verdict)
            else:
                blames[case] = blames[case]._replace(cleared=route)
    return blames


def _beginnings(chain: Definition, batch: Batch, route: Route) -> list[Route]:
    """Returns ever longer beginnings of a route whose output can be judged, up to the whole.

    Each is followed by the route's checks, if they can read its output.
    """
    if chain.runner and not chain.runner.judges_earlier_stages:
        return [route]
    last = max(k for k, stage in enumerate(route) if stage.output)
    final_output, checks = route[last].output, route[last + 1 :]
    judged = {final_output, *(chain.runner.suffixes if chain.runner else ())}
    steps: list[Route] = [(step,) for step in route[0].steps(chain.router.job(route[0], batch))]
    steps += [route[: k + 1] for k in range(last) if route[k].output in judged]
    return [*(step + checks if step[-1].output == final_output else step for step in steps), route]


def _final_verdict(chain: Definition, batch: Batch, blame: Blame) -> Verdict:
    if _needs_opinions(chain, batch, blame):
        return _with_opinions(chain, batch, blame)[0]
    if blame.cleared is None and (excuse := _control_run(chain, batch, blame)):
        return excuse
    return _with_suspect_stages(chain, batch, blame)


def _needs_opinions(chain: Definition, batch: Batch, blame: Blame) -> bool:
    """Whether the runner showed the failure, and the chain names several parts that it may be."""
    subject, failure = batch.cases[0].subject, blame.verdict.failure
    if not (isinstance(subject, Module) and chain.runner and failure):
        return False
    return failure.stage == chain.runner.name and bool(chain.suspects(subject, blame.route))


def _with_opinions(chain: Definition, batch: Batch, blame: Blame) -> tuple[Verdict, str]:
    """Returns the verdict with its guilty part, if second opinions can tell, and what they were."""
    verdict, remark = blame.verdict, None
    twin = chain.control(batch.suffix) or control(batch.suffix)
    if twin and verdict.kind is Kind.WRONG_RESULT and (own := twin.on(chain.router, batch)):
        if own.failed:
            return _printer_is_wrong(twin, own), ""
        remark = twin.change
    suspects = chain.suspects(batch.cases[0].module, blame.route)
    guilty, evidence = consult(chain.router, batch, verdict, suspects)
    if remark and remark not in evidence:
        evidence += f"\n{remark}, the result is right."
    assert verdict.failure
    failure = replace(verdict.failure, guilty=guilty, undecided=not guilty)
    return verdict.with_failure(failure), evidence


def _printer_is_wrong(twin: Opinion, verdict: Verdict) -> Verdict:
    return invalid(f"{twin.change}, it is wrong too, so suspect cfgcut: {verdict.detail}")


def _control_run(chain: Definition, batch: Batch, blame: Blame) -> Verdict | None:
    """Returns `invalid` if the fault is the input's or the runner's, and not the compiler's."""
    router = chain.router
    if not blame.route:
        return None
    if not blame.route[0].verifies_input and (refusal := router.refusal(batch)):
        return refusal
    runner = chain.runner
    if runner is None or blame.verdict.kind is not Kind.WRONG_RESULT:
        return None
    if not isinstance(batch.cases[0].subject, Module):  # `judge_capture` makes its own
        return None
    if batch.cases[0].is_final:
        twin = chain.control(batch.suffix) or control(batch.suffix)
        if twin and (own := twin.on(router, batch)) and own.failed:
            return _printer_is_wrong(twin, own)
    if runner.can_run(batch):
        if router.alone(batch, ()) != PASSED:
            return invalid(f"the {runner.name} device gets the input wrong too")
        return None
    for other in runner.others:
        if router.with_runner(other).alone(batch, blame.route) == PASSED:
            return invalid(f"the device is at fault: the output is right when {other.version()}")
    return None


def _with_suspect_stages(chain: Definition, batch: Batch, blame: Blame) -> Verdict:
    """Names every stage that may be guilty, where nothing has judged the files between them.

    A stage that dies or hangs is at fault whatever it was given. One that reports an error may be
    right about its input.
    """
    verdict, route, failure = blame.verdict, blame.route, blame.verdict.failure
    if not failure or failure.killed or failure.kind in (Kind.HANG, Kind.UNSTRUCTURED):
        return verdict
    end = next((k + 1 for k, stage in enumerate(route) if stage.name == failure.stage), None)
    makers = makers_of(route[:end])
    if not makers or not failure.guilty or failure.guilty != makers[-1].guilty:
        return verdict
    cleared, subject = blame.cleared or (), batch.cases[0].subject
    if chain.router.checks_on(cleared, batch.suffix, subject).intersection(EXPECTED_CHECKS):
        makers = makers[len(makers_of(cleared)) :]
    if len(makers) <= 1:
        return verdict
    return verdict.blaming(*(stage.guilty or stage.name for stage in makers))


def _in_words(chain: Definition, verdict: Verdict) -> Verdict:
    """Words a wrong result as "PART changes what the NOUN computes"."""
    if verdict.kind is not Kind.WRONG_RESULT or not verdict.failure or not chain.title:
        return verdict
    symptom = f"changes what the {chain.noun} computes"
    return verdict.with_failure(
        replace(verdict.failure, symptom=symptom, wording=Wording.SENTENCE, subject=chain.title)
    )
