"""Traces a coroutine's failure to the restructuring of one of its kernels."""

from collections.abc import Callable
from random import Random
from typing import Any

from ...compiler.coroutine.pipeline import PIPELINE, Coroutine
from ...compiler.devices.interp import InterpDevice
from ...compiler.dressing.dress import dress
from ...compiler.dressing.topology import topology_of
from ...compiler.ir import Module
from ...compiler.passes import Passes
from ...compiler.unwinding.flatten import flattened
from ..gates import Gates
from .oracles import Trial

_PAYLOADS = 6


class _Unstructured(Coroutine):
    """The interpreter needs no structure."""

    def _joined(self, build: Callable[[], Module]) -> Module:
        return build()


def badly_restructured(module: Module, passes: Passes) -> Module | None:
    """If all is well without restructuring: a plain module, with a kernel's graph, that fails.

    A kernel cannot run without its frame, so its graph is given a new payload.
    """
    flat = flattened(module, passes)
    lowered: Any = None
    for _, step in PIPELINE[:-1]:
        lowered = step(flat, lowered, passes)
    trial = Trial(module, Passes(), [InterpDevice()])
    trial.coroutine = raw = _Unstructured(lowered.materializer, lowered.stages, passes)
    if trial.first_failure():
        return None
    kernels = [*(stage.module for stage in raw.stages), raw.state_machine, raw.tail]
    graphs = sorted(map(topology_of, kernels), key=len)
    plain = (dress(graph, Random(seed)) for seed in range(_PAYLOADS) for graph in graphs)
    return next((each for each in plain if Gates(each, passes).verdict().failed), None)
