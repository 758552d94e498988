"""Writes a chain's failure down as files and a shell command that need no cfgcut."""

from ...base.programs import limited
from ...base.reproducer_steps import complete_steps
from ..module_batch import ModuleBatch
from ..target import Files, Input, Reproducer, Subject
from ..verdict import Kind, Verdict
from .batch import Batch, Case, cases_of
from .blaming import failing_route, first_failing_step, simplest_route
from .definition import Definition
from .routes import Route, makers_of, names_guilty_part, up_to_failure
from .stages import Shell


def of_case(chain: Definition, subject: Subject, verdict: Verdict) -> Reproducer | None:
    """Returns a reproducer that runs as few stages and passes as show the failure."""
    batch, whole = failing_route(chain, subject, verdict)
    route = whole.route
    if names_guilty_part(route):
        blame = first_failing_step(chain, batch, whole._replace(verdict=verdict))
        if not all(stage.command("", "") for stage in blame.route):  # a step read from a log
            blame = blame._replace(route=route)
        route = simplest_route(chain, batch, blame)
    return of_route(chain, batch, batch.cases[0], route, verdict)


def of_batch(chain: Definition, batch: ModuleBatch, verdict: Verdict) -> Reproducer | None:
    """Returns a reproducer if the batch's modules share one file and one route."""
    failing = _failing_batch(chain, batch, verdict)
    return of_route(chain, *failing, verdict) if failing else None


def artifacts(chain: Definition, subject: Input, verdict: Verdict) -> Files:
    """Returns the chain's input, and what each stage writes as far as the failure."""
    if not isinstance(subject, ModuleBatch):
        batch, whole = failing_route(chain, subject, verdict)
        route = whole.route
    elif failing := _failing_batch(chain, subject, verdict):
        batch, _, route = failing
    else:
        return ()
    files = [(f"input{batch.suffix}", batch.data)]
    dying = verdict.failure.stage if verdict.failure else None
    if verdict.kind not in (Kind.CRASH, Kind.HANG):
        dying = None
    for stage, stem in zip(route, _output_stems(route), strict=True):
        if not stage.output:
            continue
        data = None if stage.name == dying else stage.written(chain.router.job(stage, batch))
        if not data:
            break
        files.append((f"{stem}{stage.output}", data))
        batch = Batch(None, data, batch.cases, stage.output)
    return tuple(files)


def _output_stems(route: Route) -> list[str]:
    """Names the file that each stage writes: `stage1`, `stage2` and so on, but `output` last."""
    last = makers_of(route)[-1:]
    return ["output" if stage in last else f"stage{k}" for k, stage in enumerate(route, 1)]


def _failing_batch(
    chain: Definition, batch: ModuleBatch, verdict: Verdict
) -> tuple[Batch, Case, Route] | None:
    """Writes modules as one file, and finds the route on which it fails. None if they need more."""
    cases = cases_of(batch.modules, chain.form, chain.runner)
    case = cases[verdict.member]
    files, routes = Batch.of(chain.form_for(case.subject), cases), chain.routes(case.subject)
    if len(files) > 1 or any(chain.routes(each.subject) != routes for each in cases):
        return None
    for route in routes:
        judgement = chain.router.judge(files, dict.fromkeys(cases, route))
        if case in judgement.found or judgement.failed_batches:
            return files[0], case, route
    return None


def of_route(
    chain: Definition, batch: Batch, case: Case, route: Route, verdict: Verdict
) -> Reproducer | None:
    """Returns the route, as far as the failure, as one command. None if a step has no command."""
    failing = verdict.failure.stage if verdict.failure else None
    if verdict.failure:
        route = up_to_failure(route, verdict.failure)
    first = source = file = f"input{batch.suffix}"
    makers, steps = makers_of(route), list[Shell | None]()
    for stage, stem in zip(route, _output_stems(route), strict=True):
        shown = stage.showing(verdict) if stage.name == failing else stage
        steps.append(shown.command(file, f"{stem}{stage.output}"))
        if stage.output:
            source, file = file, f"{stem}{stage.output}"
    runner = chain.runner
    is_the_runners = runner is not None and failing == runner.name
    if verdict.kind is Kind.UNSTRUCTURED:
        steps.append(makers[-1].promise(source, file, verdict))
    elif runner and (is_the_runners or verdict.kind is Kind.WRONG_RESULT):
        steps.append(runner.command(file, case))
    shells = [step for step in steps if step]
    if len(shells) < len(steps):
        return None
    commands = [shell.command for shell in shells]
    seconds = verdict.failure.stopped_after if verdict.failure else None
    if verdict.kind is Kind.HANG and not is_the_runners:  # a runner's command has its own limit
        seconds = chain.router.job(route[-1], batch).limit.seconds
        commands[-1] = limited(commands[-1], seconds)
    scripts = dict(script for shell in shells for script in shell.scripts)
    described = complete_steps([shell.step for shell in shells], seconds)
    return Reproducer(((first, batch.data), *scripts.items()), " && ".join(commands), described)
