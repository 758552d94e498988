"""Runs the passes that lower a coroutine to stages, and names the pass that fails."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

from ..errors import InvalidModule
from ..ir import Module, Role
from ..ir.groups import refuse_cooperation
from ..passes import STANDARD, PassError, Passes
from ..structure import Report, restructure
from ..unwinding.flatten import flattened
from .certificate import Certificate, Scope
from .checker import check_certificate
from .distill import Distiller
from .layout import FramePlanner, Layout
from .materialize import Materializer
from .projection import Projection
from .split import Split, Splitter

T = TypeVar("T")


class NotStructured(Exception):
    """Restructuring failed on a kernel. It is the cause of a `PassError`."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report


@dataclass(frozen=True, slots=True)
class LoweredStage:
    """A structured module that runs one scope. Its last buffer is the frame."""

    scope: Scope
    module: Module


@dataclass(frozen=True)
class Coroutine:
    """A lowered coroutine. Stage 0 starts an instance, and stage k resumes a frame whose token is
    k."""

    materializer: Materializer
    stages: tuple[LoweredStage, ...]
    passes: Passes

    @property
    def source(self) -> Module:
        return self.materializer.split.source

    @property
    def layout(self) -> Layout:
        return self.materializer.layout

    @property
    def projection(self) -> Projection:
        return self.materializer.projection

    @cached_property
    def state_machine(self) -> Module:
        """The whole coroutine in one kernel, with no frame buffer."""
        return self._joined(self.materializer.state_machine)

    @cached_property
    def tail(self) -> Module:
        """One kernel that runs a suspended frame to its end."""
        return self._joined(self.materializer.tail)

    def _joined(self, build: Callable[[], Module]) -> Module:
        return _run("restructure", partial(_structured, _run("materialize", build), self.passes))


def _check(module: Module, certificate: Certificate, passes: Passes) -> Certificate:
    check_certificate(module, certificate)
    return certificate


def _split(module: Module, layout: Layout, passes: Passes) -> Split:
    return passes[Splitter](module, passes[Projection](layout)).run()


def _materialize(module: Module, split: Split, passes: Passes) -> Coroutine:
    materializer = passes[Materializer](split)
    scopes = materializer.layout.certificate.scopes
    stages = (
        LoweredStage(scope, materializer.stage(number)) for number, scope in enumerate(scopes)
    )
    return Coroutine(materializer, tuple(stages), passes)


def _restructure(module: Module, raw: Coroutine, passes: Passes) -> Coroutine:
    stages = (LoweredStage(stage.scope, _structured(stage.module, passes)) for stage in raw.stages)
    return Coroutine(raw.materializer, tuple(stages), passes)


PIPELINE: tuple[tuple[str, Callable[[Module, Any, Passes], Any]], ...] = (
    ("distill", lambda module, _, passes: passes[Distiller](module).run()),
    ("check-certificate", _check),
    ("lay-out", lambda _, certificate, passes: passes[FramePlanner](certificate).run()),
    ("split", _split),
    ("materialize", _materialize),
    ("restructure", _restructure),
)
"""The passes in order. Each gets the source module and the result of the pass before."""


def lower(module: Module, passes: Passes = STANDARD) -> Coroutine:
    """Lowers a coroutine to stages. A module with no suspend becomes one stage. Raises `PassError`
    if a pass goes wrong."""
    refuse_cooperation(module, "a coroutine")
    for buffer in module.buffers:
        if buffer.role is Role.FRAME:
            raise InvalidModule(f"{buffer.name} is a frame, so this module is lowered already")
    module = _run("flatten", partial(flattened, module, passes))
    result: Any = None
    for name, step in PIPELINE:
        result = _run(name, partial(step, module, result, passes))
    assert isinstance(result, Coroutine)
    return result


def _structured(module: Module, passes: Passes) -> Module:
    result = restructure(module, passes)
    if not result.report.succeeded:
        raise NotStructured(result.report)
    return result.module


def _run(name: str, step: Callable[[], T]) -> T:
    """Runs one pass, and turns any exception that is not about the input into a `PassError`."""
    try:
        return step()
    except (PassError, InvalidModule):
        raise
    except Exception as error:
        raise PassError(name, f"{type(error).__name__}: {error}") from error
