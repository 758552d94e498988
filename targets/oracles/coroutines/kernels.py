"""Traces a coroutine's failure to the restructuring of one of its kernels."""

from collections.abc import Callable
from typing import Any

from ....compiler.coroutine.pipeline import PIPELINE, Coroutine
from ....compiler.devices.interp import InterpDevice
from ....compiler.ir import Module
from ....compiler.passes import Passes
from ....compiler.unwinding.flatten import flattened
from .reference import ReferenceTrial


class _Unstructured(Coroutine):
    """The interpreter needs no structure."""

    def _joined(self, build: Callable[[], Module]) -> Module:
        return build()


def badly_restructured(module: Module, passes: Passes) -> list[Module]:
    """Returns the coroutine's kernels if it runs correctly when they are not restructured."""
    flat = flattened(module, passes)
    lowered: Any = None
    for _, step in PIPELINE[:-1]:
        lowered = step(flat, lowered, passes)
    trial = ReferenceTrial(module, Passes(), [InterpDevice()])
    trial.coroutine = raw = _Unstructured(lowered.materializer, lowered.stages, passes)
    if trial.first_failure():
        return []
    return [*(stage.module for stage in raw.stages), raw.state_machine, raw.tail]
