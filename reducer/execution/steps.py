"""Turns a block into steps, each a Python function and the names of its operands.

A block is translated when a run first enters it, and instructions of one form share a function.
"""

import re
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import NamedTuple

from ..formats.ssa.model import Function, Statement, cached
from ..outline import Ending
from . import calls, floats, integers
from .checks import check_of
from .memory import RunMemory
from .module import LoadedModule
from .operations import lanewise, operation
from .races import SharedMemory
from .state import RunState
from .values import OPEN, UNKNOWN, Operation, Pointer, Unsupported, Value, number

MACHINE = "machine"
"""The operand by which a step that has effects gets the machine."""

_DERIVING = ("bitcast", "addrspacecast", "getelementptr", "phi", "select")

Fetch = Callable[[dict[str, Value]], tuple[Value, ...]]


class Steps(NamedTuple):
    """A translated block."""

    phis: list[Statement]
    arrivals: dict[str, Fetch]  # the phis' operands, by predecessor
    results: list[str]  # of the phis
    body: list[tuple[str, Operation, Fetch]]
    ending: Ending
    operand: str  # the condition, the selector or the value returned
    targets: tuple[str, ...]
    cases: dict[int, str]


class BlockTranslator:
    """Translates the blocks of one module, and keeps the constants and operations that
    they share."""

    def __init__(self, module: LoadedModule) -> None:
        self.module = module
        self.constants: dict[str, Value] = {}
        self._operations: dict[object, tuple[Operation, bool]] = {}

    def block(self, function: Function, label: str) -> Steps:
        block, body = function.blocks[label], []
        exit_, phis = block.exit, [s for s in block.statements if s.op == "phi"]
        if exit_.op not in ("", "invoke"):
            raise Unsupported(f"the instruction `{exit_.op}`")
        for s in block.steps():
            if s.op == "phi" and (flags := floats.FLAGS.intersection(s.form.text.split())):
                flagged = floats.flagged(lambda value: value, flags)
                run = lanewise(flagged, [self.module.types[s.type]])
                body.append((s.result or "", run, _fetch([s.result or ""])))
            elif s.op not in ("phi", "debug", "record", "fence"):
                run, has_effects = self._operation(function, s)
                keys = [*map(self._key, s.ids(), s.form.types)]
                if has_effects:
                    keys.insert(0, MACHINE)
                body.append((s.result or "", run, _fetch(keys)))
        cases = {}
        if exit_.ending is Ending.SWITCH:
            type_ = self.module.types[exit_.type]
            values = (self.module.constant(str(case.value), type_) for case in exit_.cases)
            cases = dict(zip(values, exit_.targets[1:], strict=True))
        operand = self._key(exit_.value, exit_.type) if exit_.value else ""
        results = [s.result or "" for s in phis]
        return Steps(phis, {}, results, body, exit_.ending, operand, exit_.targets, cases)

    def arrival(self, steps: Steps, source: str) -> Fetch:
        """Returns what fetches the operands of a block's phis when it is entered from `source`."""
        values = ((s.ids()[(s.sources or ()).index(source)], s.type) for s in steps.phis)
        steps.arrivals[source] = _fetch(self._key(*value) for value in values)
        return steps.arrivals[source]

    def _key(self, operand: str, type_: str | None) -> str:
        """Returns the key of an operand in a frame. A constant is read here, once."""
        if operand[0] == "%":
            return operand
        key = f"{type_} {operand}"
        if key not in self.constants:
            self.constants[key] = self.module.constant(operand, self.module.types[type_ or "ptr"])
        return key

    def _operation(self, function: Function, s: Statement) -> tuple[Operation, bool]:
        """Returns an instruction's operation, and whether that takes the machine."""
        if s.op == "alloca":
            return _alloca(self.module, s, s.result in _marked(function)), True
        is_call = s.op in ("call", "lifetime")
        key = s.form, re.sub(r", !dbg !\d+", "", s.note) if s.note else ""
        if key not in self._operations:
            if is_call or s.op in _ON_MEMORY:
                run = _ON_MEMORY.get(s.op, calls.call)(self.module, s)
                if not is_call and (s.op == "cmpxchg" or "atomic" in s.form.text.split()):
                    run = _outside_workgroups(run, s.op)
                is_volatile = not is_call and "volatile" in s.form.text.split()
                self._operations[key] = _recorded(run, s.op) if is_volatile else run, True
            else:
                types = [self.module.types[each] for each in s.form.types]
                self._operations[key] = operation(s.form.text, types, self.module.types), False
        return self._operations[key]


def _recorded(access: Operation, op: str) -> Operation:
    """Makes an access volatile."""

    def run(machine: RunState, *operands: Value) -> Value:
        is_number = op == "store" and type(operands[0]) is int
        machine.volatile_accesses.append(operands[0] if is_number else None)
        return access(machine, *operands)

    return run


def _outside_workgroups(access: Operation, op: str) -> Operation:
    """Refuses an atomic access in a workgroup, where it depends on the order of the threads."""

    def run(machine: RunState, *operands: Value) -> Value:
        if machine.thread is not None:
            raise Unsupported(f"an atomic `{op}` among the threads of a workgroup")
        return access(machine, *operands)

    return run


def _fetch(keys: Iterable[str]) -> Fetch:
    first, *rest = keys
    return itemgetter(first, *rest) if rest else lambda frame: (frame[first],)


@cached
def _marked(function: Function) -> set[str]:
    """Returns the allocas that have lifetime markers, and so begin dead."""
    marked = {
        s.ids()[-1] for s in function.steps() if s.op == "lifetime" and ".start" in s.ids()[0]
    }
    definitions, pending = function.definitions(), list(marked)
    while pending:  # older versions allow a marker on any pointer that comes from the alloca
        s = definitions.get(pending.pop())
        if s and s.op in _DERIVING:
            pending += set(s.ids()) - marked
            marked.update(s.ids())
    return marked


def _alignment(s: Statement, natural: int) -> int:
    return int((re.findall(r"\balign (\d+)", s.form.text) or [natural])[0])


def _alloca(module: LoadedModule, s: Statement, is_dormant: bool) -> Operation:
    type_ = module.types.first(s.form.text.removeprefix("alloca"))
    align = _alignment(s, module.types.preferred_alignment(type_))
    if "inalloca" in s.form.text.split() or "swifterror" in s.form.text.split():
        raise Unsupported("an alloca with `inalloca` or `swifterror`")

    def run(machine: RunState, count: Value = 1) -> Value:
        pointer = machine.allocate(s.result or "", type_.stride * number(count, "allocates"), align)
        if is_dormant:
            machine.memory.dormant.add(machine.stack[-1])
        return pointer

    return run


def _load(module: LoadedModule, s: Statement) -> Operation:
    type_ = module.types[s.type]
    align, check = _alignment(s, type_.align), check_of(s.note, type_, module)

    def run(machine: RunState, at: Value) -> Value:
        region = at.region if type(at) is Pointer else None
        if region and region.held_as is type_ and not at.offset and align <= region.align:
            return region.held
        return machine.memory.load(at, type_, align)

    return (lambda machine, at: check(machine.memory, run(machine, at))) if check else run


def _store(module: LoadedModule, s: Statement) -> Operation:
    type_ = module.types[s.form.types[0]]
    align = _alignment(s, type_.align)

    def run(machine: RunState, value: Value, at: Value) -> None:
        region = at.region if type(at) is Pointer else None
        if region and region.held_as is type_ and not at.offset and align <= region.align:
            region.held = value
        else:
            machine.memory.store(at, value, type_, align)

    return run


def _read_modify_write(module: LoadedModule, s: Statement) -> Operation:
    type_ = module.types[s.form.types[1]]
    op, align = s.form.text.replace("volatile", "").split()[1], _alignment(s, type_.size)
    combine: Operation | None = None
    if op == "xchg":
        combine = lambda old, new: new  # noqa: E731
    elif op in ("add", "sub", "and", "or", "xor"):
        combine = integers.binary(op, (), type_.bits)
    elif op in ("min", "max", "umin", "umax"):
        combine = integers.intrinsic(op if op.startswith("u") else f"s{op}", type_.bits, type_.bits)
    elif type_.kind == "float":
        combine = floats.operation(op, ("contract",), type_)  # whose rounding is the target's
    if combine is None:
        raise Unsupported(f"the instruction `atomicrmw {op}`")

    def run(machine: RunState, at: Value, value: Value) -> Value:
        memory = machine.memory
        if not isinstance(memory, SharedMemory):
            old = memory.load(at, type_, align)
            memory.store(at, combine(old, value), type_, align)
            return old
        # The order of the threads is open, and so is all that depends on it.
        old = RunMemory.load(memory, at, type_, align)
        commutes = op != "xchg" and type_.kind == "int"
        memory.update(at, combine(old, value) if commutes else UNKNOWN, type_, op)
        return OPEN if type(old) is int and type(value) is int else UNKNOWN

    return run


def _compare_exchange(module: LoadedModule, s: Statement) -> Operation:
    if "weak" in s.form.text.split():
        raise Unsupported("the instruction `cmpxchg weak`")
    type_ = module.types[s.form.types[1]]
    align, equal = _alignment(s, type_.size), integers.comparison("eq", False, type_.bits)

    def run(machine: RunState, at: Value, expected: Value, new: Value) -> Value:
        old = machine.memory.load(at, type_, align)
        succeeds = number(equal(old, expected), "compares and exchanges")
        machine.memory.store(at, new if succeeds else old, type_, align)
        return old, succeeds

    return run


_ON_MEMORY: dict[str, Callable[[LoadedModule, Statement], Operation]] = {
    "load": _load,
    "store": _store,
    "atomicrmw": _read_modify_write,
    "cmpxchg": _compare_exchange,
}
