"""The lockstep oracle, which says what barriers, shared memory and subgroup operations mean.

These involve other instances, so the plain interpreter, which runs each instance alone, cannot
judge them. Here a whole workgroup runs at once. The instances that are at one block form the
*active set*, and run it together. A branch divides the set. Instances are together again, or
*reconverge*, at any block that they reach in the same iteration of every loop around it. Declared
merges play no part. `lockstep_order` explains how the blocks are scheduled to that end.

- A subgroup operation combines the values of the active lanes of each subgroup.
- A barrier needs the whole workgroup in the active set.
- Between two barriers, a shared word that one instance writes may not be touched by another.
- Neither a barrier nor a subgroup operation may run in a cycle with several entries.

A module that breaks one of these rules raises `Undefined`, and is an invalid test. Any other gives
the same result under every schedule that keeps the rule of reconvergence, so a device that gives
another result is wrong, if its language promises as much. Where a language promises less,
`analysis.convergence` and the emitters keep such modules away from it.

This oracle judges the restructurer (see `tree_lockstep`), so it imports none of that one's
analyses.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from itertools import groupby
from typing import Any, TypeAlias, TypeVar

from ..errors import UserError
from ..ir import (
    Branch,
    Compute,
    Instruction,
    Load,
    Module,
    Op,
    Operand,
    Return,
    Store,
    Switch,
    Unreachable,
    operand_of,
    operands,
)
from ..ir.groups import SUBGROUP, WORKGROUP, is_convergent, size_of
from ..ir.operations import fitted
from ..ir.unwinding import unwinds
from .interpreter import DEFAULT_FUEL, Interpreter, Status, Trace
from .lockstep_order import LockstepOrder, Position
from .machine import Code, Machine, Meanings, State, Stopped, Trail
from .memory import Words, initial_memory


class Undefined(UserError):
    """A workgroup did something that has no meaning, so the module is no test of a compiler."""


@dataclass(slots=True, eq=False)
class Member:
    """One instance of a workgroup."""

    number: int
    """Its position in the workgroup."""
    state: State
    memory: dict[str, Words]
    convergent: list[tuple[str, int]] = field(default_factory=list)
    """For each convergent operation that it ran: the block, and a bit for each instance that ran it
    too."""
    status: Status | None = None
    poison: str = ""

    @property
    def trace(self) -> Trace:
        trail = self.state.trail
        status = self.status or Status.UNREACHABLE
        return Trace(status, trail.effects, trail.path, self.memory, self.poison)


_Target = TypeVar("_Target")

Active: TypeAlias = list[Member]
"""The instances that run something together."""
_Step: TypeAlias = Callable[[Active], None]


class Lockstep:
    """Runs one module, a workgroup at a time."""

    def __init__(
        self,
        module: Module,
        subgroup: int | None = None,
        counted: Container[str] | None = None,
        meanings: Meanings = fitted,
    ) -> None:
        """`subgroup` is a device's subgroup size, which replaces the module's. `counted` and
        `meanings` are as for `Interpreter`."""
        if module.is_coroutine or unwinds(module):
            raise Undefined("instances that suspend, throw or clean up cannot meet")
        self._module, self._counted = module, counted
        self._workgroup_size, self._subgroup_size = (
            size_of(module, WORKGROUP),
            subgroup or size_of(module, SUBGROUP),
        )
        self._machine = Machine(module, Interpreter(module, counted, meanings).callees, meanings)
        self._shared_lengths = {
            each.name: (each.length or 1) * self._workgroup_size
            for each in module.variables
            if each.is_shared
        }
        self._steps = {b.label: self._decode(b.label, b.instructions) for b in module.blocks}
        deciding = (operand_of(block.terminator) for block in module.blocks)
        self._deciding_registers = {
            operand: self._machine.register(operand) for operand in deciding if operand is not None
        }
        self._shared: dict[tuple[str, int], int | None] = {}
        self._readers: dict[tuple[str, int], set[int]] = defaultdict(set)
        self._writers: dict[tuple[str, int], int] = {}
        """Who has read and who has written each shared word since the last barrier."""
        self.unwritten_read: str | None = None
        """The first load of a shared word that no instance had written. It gives poison."""

    def run(
        self,
        instances: Sequence[int],
        seed: int = 0,
        fuel: int = DEFAULT_FUEL,
        memories: Sequence[dict[str, Words]] | None = None,
    ) -> list[Member]:
        """Runs the instances, which must fill their workgroups, and returns what each did. Raises
        `Undefined`."""
        if len(instances) % self._workgroup_size:
            raise Undefined(
                f"{len(instances)} instances do not fill workgroups of {self._workgroup_size}"
            )
        members = []
        for k, instance in enumerate(instances):
            memory = memories[k] if memories else initial_memory(self._module, instance, seed)
            state = self._machine.start(Trail([], [], fuel), instance, memory)
            members.append(Member(k % self._workgroup_size, state, memory))
        for first in range(0, len(members), self._workgroup_size):
            for each in (self._shared, self._readers, self._writers):
                each.clear()
            self._run_workgroup(members[first : first + self._workgroup_size])
        return members

    @cached_property
    def _order(self) -> LockstepOrder:
        return LockstepOrder(self._module)

    def _is_in_irreducible_cycle(self, label: str) -> bool:
        return label in self._order.irreducible

    def _run_workgroup(self, group: Active) -> None:
        """Runs the waiting block of least position, until every instance has stopped."""
        blocks = self._module.by_label()
        waiting: dict[Position, tuple[str, Active]] = {(): (self._module.entry, group)}
        while waiting:
            label, active = waiting.pop(min(waiting))
            active, end = self._run_block(label, active), blocks[label].terminator
            if not active:
                continue
            if isinstance(end, Return | Unreachable):
                self._stop(active, end)
                continue
            if isinstance(end, Branch):
                parts = self._partition(active, end.condition, {0: end.otherwise}, end.then)
            elif isinstance(end, Switch):
                parts = self._partition(active, end.selector, dict(end.cases), end.default)
            else:
                parts = {end.target: active}
            for target, some in parts.items():
                position = self._order.position_after(label, target)
                waiting.setdefault(position, (target, []))[1].extend(some)

    def _stop(self, active: Active, end: Return | Unreachable) -> None:
        status = Status.RETURNED if isinstance(end, Return) else Status.UNREACHABLE
        for member in active:
            member.status = status

    def _partition(
        self, active: Active, operand: Operand, cases: dict[int, _Target], otherwise: _Target
    ) -> dict[_Target, Active]:
        """Divides the instances by where their value of a condition or selector sends them."""
        parts: dict[_Target, Active] = defaultdict(list)
        register = self._deciding_registers[operand]
        for member in active:
            value = member.state.registers[register]
            if value is None:
                member.status, member.poison = Status.UNDEFINED, "a condition"
            else:
                parts[cases.get(value, otherwise)].append(member)
        return parts

    def _run_block(self, label: str, active: Active) -> Active:
        """Runs a block's instructions, and returns the instances that get to its terminator."""
        if self._counted is None or label in self._counted:
            for member in active:
                trail = member.state.trail
                if len(trail.path) < trail.fuel:
                    trail.path.append(label)
                else:
                    member.status = Status.OUT_OF_FUEL
        for step in self._steps[label]:
            if active := [member for member in active if member.status is None]:
                step(active)
        return [member for member in active if member.status is None]

    def _decode(self, label: str, instructions: Iterable[Instruction]) -> list[_Step]:
        """Turns a block into steps. A run of instructions that involve no other instance is one
        step."""

        def is_private(step: Instruction) -> bool:
            if isinstance(step, Load | Store):
                return (
                    step.source if isinstance(step, Load) else step.target
                ) not in self._shared_lengths
            return not is_convergent(step)

        steps: list[_Step] = []
        for private, run in groupby(instructions, is_private):
            if private:
                steps.append(partial(_execute, self._machine.decode(run)))
                continue
            for step in run:
                action = self._run_convergent if isinstance(step, Compute) else self._access_shared
                sources = [*map(self._machine.register, operands(step))]
                steps.append(partial(action, label, step, sources))
        return steps

    def _access_shared(self, label: str, step: Any, sources: list[int], active: Active) -> None:
        """Loads or stores a shared word for each active instance, and checks for a race."""
        is_load = isinstance(step, Load)
        name = step.source if is_load else step.target
        for member in active:
            registers, instance = member.state.registers, member.number
            if (index := registers[sources[0]]) is None:
                member.status, member.poison = Status.UNDEFINED, "an index"
                continue
            word = name, index % self._shared_lengths[name]
            rivals = {self._writers.get(word, instance), *(() if is_load else self._readers[word])}
            if rivals != {instance}:
                raise Undefined(f"two instances race on {name}[{word[1]}], at {label}")
            if is_load:
                self._readers[word].add(instance)
                if word not in self._shared and self.unwritten_read is None:
                    self.unwritten_read = f"{name}[{word[1]}] is read unwritten, at {label}"
                registers[self._machine.register(step.result)] = self._shared.get(word)
            else:
                self._writers[word], self._shared[word] = instance, registers[sources[1]]

    def _run_convergent(self, label: str, step: Any, sources: list[int], active: Active) -> None:
        """Runs a barrier for the workgroup, or a subgroup operation for each subgroup."""
        if self._is_in_irreducible_cycle(label):
            raise Undefined(f"{step.op} is in a cycle with several entries, at {label}")
        size = self._subgroup_size
        if step.op is Op.BARRIER:
            size = self._workgroup_size
            if len(active) < size:
                raise Undefined(
                    f"only {len(active)} of a workgroup's {size} instances reach the barrier "
                    f"together, at {label}"
                )
            self._readers.clear()
            self._writers.clear()
        groups = defaultdict[int, Active](list)
        for member in active:
            groups[member.number // size].append(member)
        for group in groups.values():
            record = label, sum(1 << member.number for member in group)
            for member in group:
                member.convergent.append(record)
            if sources:
                by_lane = {m.number % size: [m.state.registers[k] for k in sources] for m in group}
                into = self._machine.register(step.result)
                for member, value in zip(
                    group, _subgroup_results(step.op, by_lane, size), strict=True
                ):
                    member.state.registers[into] = value


def _subgroup_results(op: Op, by_lane: dict[int, list[Any]], size: int) -> list[int | None]:
    """Returns each active lane's result, given each one's operands. None is poison."""
    values = {lane: operands[0] for lane, operands in by_lane.items()}
    if op is Op.SHUFFLE:
        return [None if lane is None else values.get(lane % size) for _, lane in by_lane.values()]
    if None in values.values():
        return [None] * len(values)
    parts = (value << lane if op is Op.BALLOT else value for lane, value in values.items())
    return [reduce(op.meaning, parts) & 0xFFFFFFFF] * len(values)


def _execute(code: Code, active: Active) -> None:
    for member in active:
        try:
            member.state.execute(code)
        except Stopped as stop:
            member.status, member.poison = stop.status, stop.use
