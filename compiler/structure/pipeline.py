"""The restructuring pipeline, and the driver that runs, times and verifies it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from ..analysis.collector import collector_paused
from ..analysis.recursion import TooManyCalls
from ..ir import Module
from ..oracle.verifier import Verification, verify
from ..passes import STANDARD, PassError, Passes
from ..unwinding.flatten import flattened
from .draft import Draft
from .erase import Erase
from .irreducible import DispatchEntries
from .layout import Layout
from .nest import Nest

PIPELINE: tuple[tuple[str, Callable[[Draft, Passes, int | None], None]], ...] = (
    ("erase", lambda draft, passes, _: passes[Erase](draft).run()),
    ("dispatch-entries", lambda draft, passes, _: passes[DispatchEntries](draft).run()),
    ("nest", lambda draft, passes, limit: passes[Nest](draft, limit, passes[Layout]).run()),
)


class Mode(StrEnum):
    """What `restructure` returns when it fails."""

    TRANSACTIONAL = "transactional"  # works on a copy, so a failure changes nothing
    IN_PLACE = "in-place"  # a failure leaves what the passes had made, to be looked at or discarded


@dataclass(frozen=True, slots=True)
class Report(Verification):
    """What the verifier found in the output, and what the passes did."""

    changed: bool = False
    seconds: dict[str, float] = field(default_factory=dict, compare=False)

    @property
    def succeeded(self) -> bool:
        return not (self.violations or self.iteration_limit)


@dataclass(frozen=True, slots=True)
class Restructured:
    module: Module
    report: Report


@collector_paused()
def restructure(
    module: Module,
    passes: Passes = STANDARD,
    mode: Mode = Mode.TRANSACTIONAL,
    iteration_limit: int | None = None,
) -> Restructured:
    """Turns any valid module into a structured one, and verifies the result.

    The output runs the same blocks in the same order, and its merges bring together the same
    instances at each convergent operation. There is no fixed point to wait for: the one walk takes
    at most four steps for each block. `iteration_limit` stops it sooner.
    """
    module = flattened(module, passes)
    seconds: dict[str, float] = {}
    limits_hit = 0

    def structure(body: Module) -> Module:
        nonlocal limits_hit
        if passes[Erase].leaves_alone(body):
            return body
        draft = Draft(body)
        for name, run in PIPELINE:
            start = time.perf_counter()
            try:
                run(draft, passes, iteration_limit)
            except TooManyCalls:
                limits_hit += 1
            except Exception as error:
                raise PassError(name, f"{type(error).__name__}: {error}") from error
            seconds[name] = seconds.get(name, 0.0) + time.perf_counter() - start
        return draft.module

    after = module.with_bodies(lambda body: structure(replace(body, functions=())))
    found = verify(after)
    report = Report(
        found.violations, limits_hit, found.boundary_conditionals, after != module, seconds
    )
    return Restructured(after if report.succeeded or mode is Mode.IN_PLACE else module, report)
