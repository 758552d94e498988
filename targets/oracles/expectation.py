"""What the interpreter says that a module must compute, and what excuses a compiler from that."""

import json
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from ...base.graph import is_reducible
from ...compiler.devices.base import Words
from ...compiler.devices.dispatch import initial_words
from ...compiler.ir import Buffer, Compute, Instruction, Module, Op, Role, successors
from ...compiler.ir.groups import is_cooperative, whole_groups
from ...compiler.ir.operations import fitted
from ...compiler.oracle.interpreter import Interpreter, Status, Trace, usual_fuel
from ...compiler.oracle.lockstep import Lockstep, Undefined
from ...compiler.oracle.machine import Meanings
from ...reducer.errors import ReducerError
from ..target import Subject
from ..verdict import Verdict, invalid
from .words import wrong_words

INSTANCES = 16
"""Enough to take most edges of a small case. Interpreting them is most of cfgcut's own time."""
_ROWS = 16

_WHY = {
    Status.UNREACHABLE: "reaches `unreachable`",
    Status.OUT_OF_FUEL: "does not end",
    Status.UNDEFINED: "uses an undefined value",
}


@dataclass(frozen=True, slots=True)
class Expectation:
    buffers: tuple[Buffer, ...]
    instances: int
    outputs: Mapping[str, Words]
    """Each instance's words, one instance after another."""
    steps: int
    """How many blocks the instances entered, all together."""
    counters: tuple[tuple[str, int], ...]
    subgroup: int | None = None
    """The device's size of subgroup, if the instances were run with that."""
    unwritten_read: str | None = None
    """Where an instance reads shared memory that nothing has written, if one does."""

    def before(self, buffer: Buffer) -> Words:
        return initial_words(buffer.role, 0, self.instances, buffer.length)[:]

    def after(self, buffer: Buffer) -> Words:
        return self.outputs[buffer.name] if buffer.role is Role.OUTPUT else self.before(buffer)

    def difference(self, found: Mapping[str, Sequence[int]]) -> str | None:
        """Describes the first output word that is not as expected, if there is one."""
        return next(map(str, wrong_words(found, self.outputs, self.instances)), None)

    def table(self, buffers: Sequence[Sequence[int]]) -> str:
        """Given every buffer's words, describes the first that is wrong and then lists them all."""
        wanted = {buffer.name: self.after(buffer) for buffer in self.buffers}
        wrong = list(wrong_words(dict(zip(wanted, buffers, strict=True)), wanted, self.instances))
        lines = [self.difference_in(buffers) or "", "", "instance  word      expected    actual"]
        for each in wrong[:_ROWS]:
            lines.append(
                f"{each.instance:>8}  {each.name:<8}  {each.wanted:#010x}  {each.found:#010x}"
            )
        if len(wrong) > _ROWS:
            lines.append(f"and {len(wrong) - _ROWS} more")
        return "\n".join(lines)

    def all_before(self) -> list[Words]:
        return [self.before(buffer) for buffer in self.buffers]

    def difference_in(self, buffers: Sequence[Sequence[int]]) -> str | None:
        """Returns the `difference`, given every buffer's words in order."""
        return self.difference({b.name: w for b, w in zip(self.buffers, buffers, strict=True)})

    def counted(self, verdict: Verdict) -> Verdict:
        return replace(verdict, counters=self.counters + verdict.counters)

    def as_json(self, **more: object) -> bytes:
        """Returns a reproducer's `case.json`, with every buffer's words before and after."""
        before = [list(words) for words in self.all_before()]
        after = [list(self.after(buffer)) for buffer in self.buffers]
        return json.dumps({**more, "buffers": before, "expected": after}).encode() + b"\n"


def expect(
    module: Module,
    instances: int = INSTANCES,
    fuel: int = 0,
    subgroup: int | None = None,
    as_output: Meanings | None = None,
) -> Expectation | Verdict:
    """Interprets the instances. Returns `invalid` unless every one is defined and returns.

    A compiler's output may rely on its own `freeze`. For one, give its format's meanings.
    """
    runnable, meanings = (module, as_output) if as_output else (without_freeze(module), fitted)
    if any(buffer.role is Role.FRAME for buffer in module.buffers):
        return invalid("the module has a frame buffer, and only a scheduler can run it")
    fuel = fuel or usual_fuel(module)
    traces: Iterable[Trace]
    unwritten_read = None
    if is_cooperative(module):
        instances = whole_groups(module, instances)
        try:
            lockstep = Lockstep(runnable, subgroup, meanings=meanings)
            members = lockstep.run(range(instances), fuel=fuel)
        except Undefined as error:
            return invalid(str(error))
        traces, unwritten_read = (member.trace for member in members), lockstep.unwritten_read
    else:
        interpreter = Interpreter(runnable, meanings=meanings)
        traces = map(partial(interpreter.run, fuel=fuel), range(instances))
    outputs = {buffer.name: array("I") for buffer in module.buffers if buffer.role is Role.OUTPUT}
    taken: set[tuple[str, str]] = set()
    steps = 0
    for instance, trace in enumerate(traces):
        if trace.status is not Status.RETURNED:
            return invalid(f"instance {instance} {_WHY[trace.status]}, at {trace.path[-1]}")
        for name, words in outputs.items():
            words.extend(word or 0 for word in trace.memory[name])
        taken.update(edges_taken(trace.path, module))
        steps += len(trace.path)
    counters = tuple(edge_counters(module, taken).items())
    return Expectation(
        module.buffers, instances, outputs, steps, counters, subgroup, unwritten_read
    )


def irreducibility(subject: Subject) -> str | None:
    """Says why a compiler that takes only reducible graphs need not take this."""
    if isinstance(subject, Module):
        bodies = subject.bodies().values()
        graphs = [{b.label: successors(b.terminator) for b in body.blocks} for body in bodies]
    else:
        from ...reducer.formats.table import parse_document

        try:
            document = parse_document(subject.data, f"capture{subject.suffix}")
        except ReducerError as error:
            return str(error)
        graphs = [function.graph() for function in document.outline()]
    return None if all(map(is_reducible, graphs)) else "a cycle has several entries"


def edge_counters(module: Module, taken: set[tuple[str, str]]) -> dict[str, int]:
    """Returns a verdict's counters. Parallel edges count once, as a path cannot tell them apart."""
    edges = sum(len(set(successors(block.terminator))) for block in module.blocks)
    return {"edges": edges, "edges_executed": len(taken)}


def edges_taken(path: list[str], module: Module) -> Iterable[tuple[str, str]]:
    """Returns the edges of the kernel's own body that a path takes."""
    return pairwise([label for label in path if ":" not in label] if module.functions else path)


def without_freeze(module: Module) -> Module:
    """Compilers differ on what frozen poison is, so here it stays poison."""

    def thawed(instruction: Instruction) -> Instruction:
        if isinstance(instruction, Compute) and instruction.op is Op.FREEZE:
            return replace(instruction, op=Op.COPY)
        return instruction

    def thaw(body: Module) -> Module:
        blocks = [replace(b, instructions=tuple(map(thawed, b.instructions))) for b in body.blocks]
        return replace(body, blocks=tuple(blocks))

    blocks = (block for body in module.bodies().values() for block in body.blocks)
    instructions = (each for block in blocks for each in block.instructions)
    if not any(type(each) is Compute and each.op is Op.FREEZE for each in instructions):
        return module
    return module.with_bodies(thaw)
