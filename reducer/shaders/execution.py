"""Runs a shader on one input as often as it takes to cover every correct device."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace

from . import subgroups
from .blocks import Shader
from .declarations import Binding
from .dispatch import Dispatch, refusing_invalid
from .inputs import Inputs
from .memory import Region
from .results import merge
from .values import Endless, Stop, Undecided, Unsupported

_SIZE_WITH_REVERSED_LANES = 16
"""Vulkan does not say which invocations share a subgroup, so one run also has another order."""


@dataclass(slots=True)
class Execution:
    inputs: Inputs
    """With each runtime array as long as the shader needed it. If it ended, they grow no more."""
    regions: Mapping[Binding, Region] = field(default_factory=dict)
    stop: Stop | None = None
    steps: int = 0
    labels: set[int] = field(default_factory=set)


def execute(shader: Shader, inputs: Inputs, limit: int) -> Execution:
    """`limit` is the most instructions for one run. A shader with subgroups needs several runs."""
    sizes = subgroups.SIZES if shader.uses_subgroups else subgroups.SIZES[:1]
    if inputs.subgroup_size:
        sizes = (inputs.subgroup_size,)
    whole = Execution(inputs)
    stops = dict[int, Stop | None]()
    while pending := [size for size in sizes if size not in stops]:
        lengths = [len(data) for data in whole.inputs.buffers.values()]
        regions, stop = _run(shader, whole, pending[0], len(sizes) > 1, limit)
        if lengths != [len(data) for data in whole.inputs.buffers.values()]:
            stops.clear()  # the earlier runs had shorter buffers
        if stops and not stop:
            for binding, region in regions.items():
                merge(whole.regions[binding], region)
        elif not stops:
            whole.regions = regions
        stops[pending[0]] = stop
        if isinstance(stop, Endless | Undecided):
            break
    whole.stop = _common_stop(stops)
    if whole.stop is None:
        whole.inputs = replace(whole.inputs, fillers={})
    return whole


def _common_stop(stops: Mapping[int, Stop | None]) -> Stop | None:
    stopped = {size: stop for size, stop in stops.items() if stop}
    if not stopped:
        return None
    size, stop = next(iter(stopped.items()))
    if len(stopped) == len(stops) or isinstance(stop, Unsupported):
        return stop
    reason = f"is not right for every subgroup size, since with {size} it {stop.reason}"
    return Undecided(reason, stop.at, stop.origin)


def _run(
    shader: Shader, whole: Execution, subgroup_size: int, may_reverse: bool, limit: int
) -> tuple[Mapping[Binding, Region], Stop | None]:
    """Runs a dispatch, and again if atomics met, which the first of them could not have known."""
    contended = set[tuple[Hashable, int]]()
    while True:
        known, inputs, stop, dispatch = len(contended), whole.inputs, None, None
        try:
            with refusing_invalid():
                dispatch = Dispatch(
                    shader, inputs.buffers, inputs.workgroups, limit, subgroup_size, contended
                )
                dispatch.reverses_lanes = may_reverse and subgroup_size == _SIZE_WITH_REVERSED_LANES
                for binding, region in dispatch.regions.items():
                    region.filler = inputs.fillers.get(binding, b"")
                dispatch.run()
        except Stop as error:
            stop = error.with_traceback(None)
        if dispatch is None:
            return {}, stop
        whole.steps += dispatch.steps
        whole.labels |= dispatch.entered
        regions = dispatch.regions
        whole.inputs = replace(
            inputs,
            buffers={
                binding: data + regions[binding].grown if binding in regions else data
                for binding, data in inputs.buffers.items()
            },
            fillers={binding: region.filler for binding, region in regions.items()},
        )
        if len(contended) == known or not shader.reads_atomics:
            return regions, stop
