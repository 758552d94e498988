"""Runs a `.cfg` or XIR file that a user's compiler wrote, in the interpreter."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...compiler.errors import InvalidModule
from ...compiler.ir import Module, Role
from ...compiler.ir.groups import is_cooperative
from ...compiler.ir.operations import fitted
from ...compiler.ir.text import parse, render
from ...compiler.oracle.interpreter import Status, Trace, usual_fuel
from ...reducer.symptoms import normalise
from ..chain.batch import Batch, Case
from ..chain.runner import Runner, lost_interface, wrong_result
from ..chain.stages import Shell
from ..oracles.expectation import INSTANCES, Expectation, edge_counters, edges_taken, expect
from ..oracles.traces import bounded_traces, first_difference, first_undefined
from ..reading.xir import OtherInterface, read_xir, xir_meaning
from ..verdict import PASSED, Check, Kind, Verdict, failure

_SLOWDOWN = 100
"""An output may enter this many times the blocks that its input does, and still be said to end."""


@dataclass(frozen=True, slots=True)
class Unfinished(Expectation):
    """What is expected of a module of which some instance never returns. It has no `outputs`."""

    traces: list[Trace] = field(default_factory=list)


class Interp(Runner):
    name = "interp"
    suffixes = (".cfg", ".xir")
    checks = (Check.VALIDATED, Check.RAN)

    def __init__(self, source: str = ".cfg") -> None:
        """`source` is the suffix of the compiler's input. Other languages than these two leave an
        endless loop or `unreachable` undefined, so there such a module is no test."""
        self._takes_unfinished = source in self.suffixes

    def expect(self, module: Module) -> Expectation | Verdict:
        wanted = expect(module)
        has_frame = any(buffer.role is Role.FRAME for buffer in module.buffers)
        if isinstance(wanted, Expectation) or not self._takes_unfinished:
            return wanted
        if has_frame or is_cooperative(module):
            return wanted
        traces = bounded_traces(module, INSTANCES, usual_fuel(module))
        if undefined := first_undefined(traces):
            return undefined
        taken = {edge for trace in traces for edge in edges_taken(trace.path, module)}
        counters = tuple(edge_counters(module, taken).items())
        steps = sum(len(trace.path) for trace in traces)
        return Unfinished(module.buffers, INSTANCES, {}, steps, counters, traces=traces)

    def judge(self, batches: Sequence[Batch]) -> dict[Case, Verdict]:
        verdicts = {}
        for batch in batches:
            (case,) = batch.cases
            verdicts[case] = judge_output(batch.data, batch.suffix, case.module, case.expectation)
        return {case: verdict for case, verdict in verdicts.items() if verdict.failed}

    def command(self, file: str, case: Case) -> Shell:
        """Nothing but cfgcut runs these formats, so this command does need it."""
        meaning = ("meaning.cfg", render(case.module).encode())
        return Shell(f"cfgcut verify {file} --same-as {meaning[0]}", (meaning,))


def judge_output(data: bytes, suffix: str, source: Module, wanted: Expectation) -> Verdict:
    """Returns the verdict on a `.cfg` or XIR file that should compute what `source` does."""
    try:
        if suffix == ".xir":
            module = read_xir(data, source)
        else:
            module = parse(data.decode(errors="replace"), "output.cfg")
    except OtherInterface as error:
        return lost_interface(error.cause)
    except InvalidModule as error:
        return invalid_module(error.cause, str(error))
    if set(module.buffers) != set(wanted.buffers):
        return failure(Kind.INVALID_OUTPUT, "the output has other buffers than the input")
    meanings = xir_meaning if suffix == ".xir" else fitted
    if isinstance(wanted, Unfinished):
        traces = wanted.traces
        if suffix == ".xir":  # where a pass may drop all that leads only to `unreachable`
            traces = [
                replace(t, effects=[]) if t.status is Status.UNREACHABLE else t for t in traces
            ]
        wrong = first_difference(source, traces, module, meanings)
    else:
        fuel = 1_000 + _SLOWDOWN * wanted.steps
        found = expect(module, wanted.instances, fuel, as_output=meanings)
        wrong = found.detail if isinstance(found, Verdict) else wanted.difference(found.outputs)
    return wrong_result(wrong) if wrong else PASSED


def invalid_module(cause: str, detail: str) -> Verdict:
    """Returns the verdict on an output that cannot be read. Its signature has no name or number."""
    cause = normalise(re.sub(r"`[^`]*`|'[^']*'", "_", cause))
    return failure(Kind.INVALID_OUTPUT, f"invalid module: {cause}", detail)
