"""Gives each case of a chain its verdict.

1. The interpreter says what the case must compute. A case that is undefined, or that the target's
   language or preconditions rule out, is `invalid` and goes no further.
2. The rest are written as files, and taken along each of their routes and to the runner.
3. `blaming` finds the guilty part of each failure, or a reason not to believe it.
4. A pass lists the checks that it rests on. If one is missing for no good reason, it is no pass.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...compiler.clock import Part
from ...compiler.ir import Module
from ..convergence import undefined_convergence, unproven_convergence
from ..languages import beyond_language, lacking_type
from ..oracles.expectation import Expectation
from ..target import Subject
from ..verdict import EXPECTED_CHECKS, PASSED, Check, Outcome, Unchecked, Verdict, invalid
from .batch import Batch, Case, Purpose, cases_of
from .blaming import judge_and_blame
from .definition import Definition
from .routes import Route, grouped, names_guilty_part, up_to_failure


def check(
    chain: Definition, subjects: Sequence[Subject], purpose: Purpose = Purpose.VERDICT
) -> list[Verdict]:
    """Returns `verdicts`, but raises `Unchecked` if one passes only for want of a check."""
    found = verdicts(chain, subjects, purpose)
    for verdict in found:
        accounted_for = {*verdict.checked, *dict(verdict.unchecked)}
        for expected in EXPECTED_CHECKS:
            if verdict.outcome is Outcome.PASS and expected not in accounted_for:
                cause = chain.unavailable.get(
                    expected, "the runner does not take that kind of file"
                )
                raise Unchecked(f"target {chain.spec.name}: output {expected.negated}: {cause}")
    return found


def verdicts(
    chain: Definition,
    subjects: Sequence[Subject],
    purpose: Purpose = Purpose.VERDICT,
    sought: Verdict | None = None,
) -> list[Verdict]:
    """Returns a verdict for each subject. If one failure is `sought`, there is only one subject."""
    with chain.timing(Part.INTERPRET):
        cases = cases_of(subjects, chain.form, chain.runner, purpose, sought)
    found = {}
    for case in cases:
        if verdict := chain.verdict_without_route(case) or _invalidity(chain, case):
            found[case] = verdict
    routes = {case: chain.routes(case.subject) for case in cases if case not in found}
    forms = grouped({case: chain.form_for(case.subject) for case in routes})
    with chain.timing(Part.EMIT):
        batches = [batch for form, own in forms.items() for batch in Batch.of(form, own)]
    if sought and routes and (quick := _shortcut(chain, batches[0], routes[cases[0]], sought)):
        found[cases[0]] = quick
    remarks = _take_routes(chain, batches, routes, found)
    completed = []
    for case in cases:
        verdict = _with_checks(chain, case, routes.get(case), found.get(case, PASSED))
        if verdict.outcome is Outcome.PASS and case in remarks and case.is_final:
            verdict = replace(verdict, detail=remarks[case])
        if isinstance(case.expected, Expectation):
            verdict = case.expected.counted(verdict)
        completed.append(verdict)
    return completed


def _invalidity(chain: Definition, case: Case) -> Verdict | None:
    """Returns `invalid` if the compiler owes this case nothing."""
    if cause := chain.precondition(case.subject):
        return invalid(cause)
    if isinstance(case.subject, Module) and (cause := _undefined_here(chain, case)):
        return invalid(cause)
    if isinstance(case.expected, Verdict) and not chain.compiles_undefined:
        return case.expected
    return None


def _undefined_here(chain: Definition, case: Case) -> str | None:
    """Says what the module uses that the target's language or device does not define."""
    module, name = case.module, chain.spec.name
    if cause := lacking_type(module, name, chain.without):
        return cause
    if cause := undefined_convergence(module, name, chain.convergent):
        return cause
    if not chain.runner and (cause := unproven_convergence(module)):
        return cause
    return beyond_language(module, chain.form_for(module), case.expected, chain.keeps_precise)


def _take_routes(
    chain: Definition,
    batches: Sequence[Batch],
    routes: Mapping[Case, Sequence[Route]],
    found: dict[Case, Verdict],
) -> dict[Case, str]:
    """Takes each case along its routes until one fails. Returns remarks on those that pass.

    The routes are counted from the end, because the last is the one that all the cases share. It is
    then taken once, by one batch.
    """
    remarks: dict[Case, str] = {}
    for from_end in range(max(map(len, routes.values()), default=0), 0, -1):
        due = {
            case: own[-from_end]
            for case, own in routes.items()
            if found.get(case, PASSED) == PASSED and len(own) >= from_end
        }
        judgement = judge_and_blame(chain, batches, due)
        found |= judgement.found
        remarks |= judgement.remarks
    return remarks


def _shortcut(
    chain: Definition, batch: Batch, routes: Sequence[Route], sought: Verdict
) -> Verdict | None:
    """Tries a reduction's candidate only as far as the sought failure, since most of them pass.

    Returns None if the whole check must decide.
    """
    wanted = sought.failure
    if wanted is None or not all(routes):
        return None
    showing = [route for route in routes if any(stage.name == wanted.stage for stage in route)]
    route = (showing or routes)[-1]
    short = up_to_failure(route, wanted)
    short = (short[0].through(wanted.guilty), *short[1:])
    if short == route and not (showing and chain.runner):
        return None
    verdict = chain.router.alone(batch, short, run=not showing)
    needs_no_blame = len(routes) == 1 and not names_guilty_part(route) and route[0].verifies_input
    return verdict if needs_no_blame or not verdict.failed else None


def _with_checks(
    chain: Definition, case: Case, routes: Sequence[Route] | None, verdict: Verdict
) -> Verdict:
    """Adds the checks that the case's routes make, and the reason for each that they leave out."""
    if verdict.outcome is Outcome.INVALID:
        return verdict
    suffix = chain.form_for(case.subject).suffix
    made = set[Check]()
    for route in routes or chain.routes(case.subject):
        made |= chain.router.checks_on(route, suffix, case.subject)
    reasons = dict(verdict.unchecked)
    made -= reasons.keys()
    for expected in EXPECTED_CHECKS:
        if expected not in made and (reason := chain.reason_to_omit(expected, case.subject)):
            reasons.setdefault(expected, reason)
    return verdict.resting_on(made, reasons)
