"""Compares modules that may not end, as far as they go."""

from ...compiler.ir import Module
from ...compiler.oracle.interpreter import Interpreter, Status, Trace
from ...compiler.oracle.machine import Meanings
from ..verdict import Verdict, invalid
from .expectation import without_freeze

_FUEL_FACTORS = (4, 100)
"""An output may take many more blocks than its input for the same effects. It first gets a little
more fuel, which is nearly always enough, and is called endless only after the larger share."""


def bounded_traces(module: Module, instances: int, fuel: int) -> list[Trace]:
    """Runs each instance until it ends or its fuel does."""
    interpreter = Interpreter(without_freeze(module))
    traces = []
    for instance in range(instances):
        traces.append(interpreter.run(instance, fuel=fuel))
        if traces[-1].status is Status.OUT_OF_FUEL:
            fuel = min(fuel, 20 + 4 * module.size)  # one long look at that is enough
    return traces


def first_undefined(traces: list[Trace]) -> Verdict | None:
    """Returns `invalid` if an instance observes poison."""
    for instance, trace in enumerate(traces):
        if trace.status is Status.UNDEFINED:
            where = f"instance {instance}, in block {trace.path[-1]},"
            return invalid(f"{where} uses an undefined value as {trace.poison}")
    return None


def first_difference(
    source: Module, traces: list[Trace], output: Module, meanings: Meanings
) -> str | None:
    """Says where an output first departs from the traces of its source, if it does.

    The two need not share a label, so they are compared by their effects. An instance that returns
    must leave the same words. Any other must start with the effects that it was seen to have.
    """
    original, compiled = Interpreter(without_freeze(source)), Interpreter(output, meanings=meanings)
    for instance, wanted in enumerate(traces):
        found = _run_as_far_as(compiled, instance, wanted, output.size)
        if wanted.status is Status.OUT_OF_FUEL and found.status is not Status.OUT_OF_FUEL:
            # The source may have been about to end too, or may have more effects to come.
            wanted = original.run(instance, fuel=len(wanted.path) + 4 * len(found.path))
        if difference := _difference(wanted, found):
            return f"instance {instance} {difference}"
    return None


def _run_as_far_as(interpreter: Interpreter, instance: int, wanted: Trace, size: int) -> Trace:
    for factor in _FUEL_FACTORS:
        found = interpreter.run(instance, fuel=factor * (len(wanted.path) + size))
        has_all_effects = len(found.effects) >= len(wanted.effects)
        if found.status is not Status.OUT_OF_FUEL:
            break
        if wanted.status is not Status.RETURNED and has_all_effects:
            break
    return found


def _difference(wanted: Trace, found: Trace) -> str | None:
    ending = {
        Status.RETURNED: "returns",
        Status.UNREACHABLE: "reaches `unreachable`",
        Status.OUT_OF_FUEL: "runs on with no effect",
        Status.UNDEFINED: "uses an undefined value",
    }[found.status]
    if wanted.status is Status.RETURNED:
        if found.status is Status.OUT_OF_FUEL:
            return "does not end"
        if found.status is not Status.RETURNED:
            return f"{ending}, at {found.path[-1]}"
        wrong = [name for name, words in wanted.memory.items() if found.memory[name] != words]
        return f"leaves other words in {wrong[0]}" if wrong else None
    for count, (should, does) in enumerate(zip(wanted.effects, found.effects, strict=False)):
        if should != does:
            return f"makes store {count + 1} as {_store(*does)}, and not as {_store(*should)}"
    if len(found.effects) < len(wanted.effects):
        missing = _store(*wanted.effects[len(found.effects)])
        return f"{ending} after {len(found.effects)} store(s), where the input goes on to {missing}"
    if found.status is Status.UNDEFINED and wanted.status is Status.OUT_OF_FUEL:
        return f"{ending}, at {found.path[-1]}"
    return None


def _store(buffer: str, index: int, value: int) -> str:
    return f"{buffer}[{index}] = {value:#x}"
