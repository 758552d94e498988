"""The interpreter for instances that meet: a workgroup runs in lockstep, with an active set.

`Lockstep` follows edges, and has instances meet wherever `analysis.convergence` says that they do.
`TreeLockstep` has them meet at the merges that a structured module declares, and shares no analysis
with it. Restructuring keeps reconvergence if the two agree.

Neither gives a meaning to a barrier that only part of a workgroup reaches, or to a race on shared
memory. What they accept therefore comes out the same under any schedule that a device may choose.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import groupby
from typing import Any, TypeAlias

from ..analysis.convergence import Order
from ..analysis.recursion import Call, evaluate
from ..ast import tree
from ..errors import UserError
from ..ir import (
    Branch,
    Compute,
    Instruction,
    Load,
    Module,
    Op,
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
from .machine import Code, Machine, Meanings, State, Stopped, Trail
from .memory import Words, initial_memory


class Undefined(UserError):
    """What a workgroup does has no meaning."""


@dataclass(slots=True, eq=False)
class Member:
    """One instance of a workgroup."""

    number: int
    """Its position in the workgroup."""
    state: State
    memory: dict[str, Words]
    convergent: list[tuple[str, int]] = field(default_factory=list)
    """For each convergent operation that it ran: the block, and a bit for each member it met."""
    status: Status | None = None
    poison: str = ""

    @property
    def trace(self) -> Trace:
        trail = self.state.trail
        status = self.status or Status.UNREACHABLE
        return Trace(status, trail.effects, trail.path, self.memory, self.poison)


_Active: TypeAlias = list[Member]
_Step: TypeAlias = Callable[[_Active], None]


class Lockstep:
    def __init__(
        self,
        module: Module,
        subgroup: int | None = None,
        counted: Container[str] | None = None,
        meanings: Meanings = fitted,
    ) -> None:
        """`subgroup` is a device's size, in place of the module's. The rest are `Interpreter`'s."""
        if module.is_coroutine or unwinds(module):
            raise Undefined("instances that suspend, throw or clean up cannot meet")
        self._module, self._counted = module, counted
        self._size, self._lanes = size_of(module, WORKGROUP), subgroup or size_of(module, SUBGROUP)
        self._machine = Machine(module, Interpreter(module, counted, meanings).callees, meanings)
        self._lengths = {
            each.name: (each.length or 1) * self._size
            for each in module.variables
            if each.is_shared
        }
        self._steps = {b.label: self._decode(b.label, b.instructions) for b in module.blocks}
        self._choices = {
            choice: self._machine.register(choice)
            for block in module.blocks
            if (choice := operand_of(block.terminator)) is not None
        }
        self._order = Order(module)
        self._tangled = {module.blocks[node].label for node in self._order.tangled}
        self._words: dict[tuple[str, int], int | None] = {}
        self._readers: dict[tuple[str, int], set[int]] = defaultdict(set)
        self._writers: dict[tuple[str, int], int] = {}
        """Both since the last barrier."""
        self.unwritten_read: str | None = None
        """The first load of a shared word that no instance had written. It gives poison."""

    def run(
        self,
        instances: Sequence[int],
        seed: int = 0,
        fuel: int = DEFAULT_FUEL,
        memories: Sequence[dict[str, Words]] | None = None,
    ) -> list[Member]:
        """The instances must fill their workgroups. Raises `Undefined`."""
        if len(instances) % self._size:
            raise Undefined(f"{len(instances)} instances do not fill workgroups of {self._size}")
        members = []
        for k, instance in enumerate(instances):
            memory = memories[k] if memories else initial_memory(self._module, instance, seed)
            state = self._machine.start(Trail([], [], fuel), instance, memory)
            members.append(Member(k % self._size, state, memory))
        for first in range(0, len(members), self._size):
            for each in (self._words, self._readers, self._writers):
                each.clear()
            self._steer(members[first : first + self._size])
        return members

    def _steer(self, group: _Active) -> None:
        order, blocks = self._order, self._module.blocks
        waiting = {0: (0, group)}
        while waiting:
            node, active = waiting.pop(min(waiting))
            active, end = self._block(blocks[node].label, active), blocks[node].terminator
            slots = {0: active}
            if isinstance(end, Branch):
                slots = self._split(active, end.condition, {0: 1}, 0)
            elif isinstance(end, Switch):
                cases = {value: k for k, (value, _) in enumerate(end.cases, 1)}
                slots = self._split(active, end.selector, cases, 0)
            elif isinstance(end, Return | Unreachable):
                slots = _ended(active, end)
            for slot, some in slots.items():
                if some:
                    way = order.graph[node][slot]
                    waiting.setdefault(order.destination(node, way), (way, []))[1].extend(some)

    def _split(
        self, active: _Active, choice: Any, ways: dict[int, int], otherwise: int
    ) -> dict[int, _Active]:
        parts, register = defaultdict[int, _Active](list), self._choices[choice]
        for member in active:
            if (value := member.state.registers[register]) is None:
                member.status, member.poison = Status.UNDEFINED, "a condition"
            else:
                parts[ways.get(value, otherwise)].append(member)
        return parts

    def _block(self, label: str, active: _Active) -> _Active:
        """Gives those that get to its end."""
        if self._counted is None or label in self._counted:
            for member in active:
                if len((trail := member.state.trail).path) < trail.fuel:
                    trail.path.append(label)
                else:
                    member.status = Status.OUT_OF_FUEL
        for step in self._steps[label]:
            if active := [member for member in active if member.status is None]:
                step(active)
        return [member for member in active if member.status is None]

    def _decode(self, label: str, instructions: Iterable[Instruction]) -> list[_Step]:
        def is_private(step: Instruction) -> bool:
            if isinstance(step, Load | Store):
                return (step.source if isinstance(step, Load) else step.target) not in self._lengths
            return not is_convergent(step)

        steps: list[_Step] = []
        for private, run in groupby(instructions, is_private):
            if private:
                steps.append(partial(_execute, self._machine.decode(run)))
                continue
            for step in run:
                action = self._meet if isinstance(step, Compute) else self._access
                sources = [*map(self._machine.register, operands(step))]
                steps.append(partial(action, label, step, sources))
        return steps

    def _access(self, label: str, step: Any, sources: list[int], active: _Active) -> None:
        is_load = isinstance(step, Load)
        name = step.source if is_load else step.target
        for member in active:
            registers, own = member.state.registers, member.number
            if (index := registers[sources[0]]) is None:
                member.status, member.poison = Status.UNDEFINED, "an index"
                continue
            word = name, index % self._lengths[name]
            rivals = {self._writers.get(word, own), *(() if is_load else self._readers[word])}
            if rivals != {own}:
                raise Undefined(f"two instances race on {name}[{word[1]}], at {label}")
            if is_load:
                self._readers[word].add(own)
                if word not in self._words and self.unwritten_read is None:
                    self.unwritten_read = f"{name}[{word[1]}] is read unwritten, at {label}"
                registers[self._machine.register(step.result)] = self._words.get(word)
            else:
                self._writers[word], self._words[word] = own, registers[sources[1]]

    def _meet(self, label: str, step: Any, sources: list[int], active: _Active) -> None:
        if label in self._tangled:
            raise Undefined(f"{step.op} is in a cycle with several entries, at {label}")
        size = self._size if step.op is Op.BARRIER else self._lanes
        if step.op is Op.BARRIER:
            if len(active) < size:
                raise Undefined(
                    f"only {len(active)} of a workgroup's {size} instances reach the barrier "
                    f"together, at {label}"
                )
            self._readers.clear()
            self._writers.clear()
        groups = defaultdict[int, _Active](list)
        for member in active:
            groups[member.number // size].append(member)
        for group in groups.values():
            meeting = label, sum(1 << member.number for member in group)
            for member in group:
                member.convergent.append(meeting)
            if sources:
                given = {m.number % size: [m.state.registers[k] for k in sources] for m in group}
                into = self._machine.register(step.result)
                for member, value in zip(group, _together(step.op, given, size), strict=True):
                    member.state.registers[into] = value


def _together(op: Op, given: dict[int, list[Any]], size: int) -> list[int | None]:
    """Each lane's result, from each lane's operands."""
    values = {lane: operands[0] for lane, operands in given.items()}
    if op is Op.SHUFFLE:
        return [None if lane is None else values.get(lane % size) for _, lane in given.values()]
    if None in values.values():
        return [None] * len(values)
    parts = (value << lane if op is Op.BALLOT else value for lane, value in values.items())
    return [reduce(op.meaning, parts) & 0xFFFFFFFF] * len(values)


def _execute(code: Code, active: _Active) -> None:
    for member in active:
        try:
            member.state.execute(code)
        except Stopped as stop:
            member.status, member.poison = stop.status, stop.use


def _ended(active: _Active, end: Return | Unreachable) -> dict[int, _Active]:
    for member in active:
        member.status = Status.RETURNED if isinstance(end, Return) else Status.UNREACHABLE
    return {}


class TreeLockstep(Lockstep):
    """For a structured module and its tree. With `counted`, every cycle must hold one of those."""

    def __init__(
        self, module: Module, body: tree.Body, counted: Container[str] | None = None
    ) -> None:
        super().__init__(module, counted=counted)
        self._body = body

    def _steer(self, group: _Active) -> None:
        evaluate(self._statements(self._body, group, [], []))

    def _statements(
        self, body: tree.Body, active: _Active, broken: _Active, continuing: _Active
    ) -> Call[_Active]:
        """Gives those that fall out of its end. The others return, or join one of the two lists."""
        for statement in body:
            if not active:
                break
            entering, active = active, []
            match statement:
                case tree.StraightLine(label):
                    active = self._block(label, entering)
                case tree.If(condition, then, otherwise):
                    for way, some in self._split(entering, condition, {0: 1}, 0).items():
                        arm = (then, otherwise)[way]
                        active += yield self._statements(arm, some, broken, continuing)
                case tree.Switch(selector, arms):
                    cases = {value: k for k, arm in enumerate(arms) for value in arm.values}
                    default = next(k for k, arm in enumerate(arms) if arm.is_default)
                    for way, some in self._split(entering, selector, cases, default).items():
                        fallen = yield self._statements(arms[way].body, some, active, continuing)
                        active += fallen
                case tree.Loop(repeated):
                    while entering:
                        again: _Active = []
                        entering = yield self._statements(repeated, entering, active, again)
                        entering += again
                case tree.Break():
                    broken += entering
                case tree.Continue():
                    continuing += entering
                case Return() | Unreachable():
                    _ended(entering, statement)
        return active
