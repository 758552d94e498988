"""Makes an edited function valid again, by giving each use a value that dominates it.

A lost value is replaced by one of the values that it was made from, else by a parameter or the
nearest value of its type, else by zero. A condition never becomes a constant: a fresh unknown is
made in the entry instead. Where no value will do (most tokens), the user goes too.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count

from ...graph import Dominators, predecessors
from .instructions import PADS, Instruction
from .model import UNKNOWN, Block, Dialect, Function, Phi
from .syntax import first_type, is_integer, split, zero

MISSING = "%cfgcut.missing"
"""An operand for which an edit has no value, and leaves the choice to the repair."""

_CHASE = 24  # how many of a lost value's ancestors are looked at
_END = 1 << 30  # the position of a use at the end of a block, as by a phi
_LOOP_TOKEN = "@llvm.experimental.convergence.loop"
_TIED_TO_OPERAND = ("@llvm.lifetime.", "@llvm.stackprotector", "@llvm.localescape", "@llvm.gcroot")


class Irreparable(Exception):
    pass


def repair(function: Function, old: Function, dialect: Dialect, sweep: bool) -> Function | None:
    """With `sweep`, the values that the edit left unused go as well."""
    try:
        while True:
            mender = _Mender(function, old, dialect)
            function = mender.run()
            if not mender.lost_values:
                break
    except Irreparable:
        return None
    function = _swept(function, old) if sweep else function
    kept = tuple(p for p in function.parameters if not p.added or p.name in function.used)
    return function if kept == function.parameters else replace(function, parameters=kept)


def fresh_names(*functions: Function) -> Iterator[str]:
    names = (f"%u{number}" for number in count())
    taken = {name for f in functions for name in (*f.definitions, *f.graph)}
    taken.update(parameter.name for f in functions for parameter in f.parameters)
    return (name for name in names if name not in taken)


def load_unknown(name: str, dialect: Dialect) -> Instruction:
    return Instruction(name, "load", f"load volatile i32, {dialect.pointer}")


def _swept(function: Function, old: Function) -> Function:
    """What was unused before the edit stays: it may be the bug, and has a pass of its own."""
    was_needed, known = old.needed, old.definitions
    roots = [
        key
        for key, value in function.definitions.items()
        if not value.is_debug and ((key not in was_needed and key in known) or not value.is_pure)
    ]
    kept = function.slice(roots)
    gone = function.definitions.keys() - kept

    def stays(step: Instruction) -> bool:
        return gone.isdisjoint(step.uses) if step.is_debug else step.key in kept

    return function.with_blocks(
        Block(
            block.label,
            tuple(phi for phi in block.phis if phi.key in kept),
            tuple(filter(stays, block.body)),
            block.terminator,
        )
        for block in function.blocks
    )


class _Mender:
    def __init__(self, function: Function, old: Function, dialect: Dialect) -> None:
        self.lost_values = False
        self._function, self._old, self._dialect = function, old, dialect
        self._tree = Dominators(function.graph)
        self._blocks = {block.label: block for block in function.blocks}
        self._entry = function.blocks[0].label
        self._parameters = {p.name: first_type(p.code) for p in function.parameters}
        self._places: dict[str, tuple[str, int]] = {}
        for block in function.blocks:
            for phi in block.phis:
                self._places[phi.key] = (block.label, -1)
            for position, step in enumerate(block.body):
                self._places[step.key] = (block.label, position)
            self._places[block.terminator.key] = (block.label, _END)
        self._unknowns: dict[str, str] = {}
        self._prologue: list[Instruction] = []
        self._last: dict[tuple[str, str], str | None] = {}

    def run(self) -> Function:
        entry, *rest = map(self._mend_block, self._function.blocks)
        entry = entry._replace(body=(*entry.body, *self._prologue))
        return self._function.with_blocks([_checked_tail_calls(block) for block in (entry, *rest)])

    def _mend_block(self, block: Block) -> Block:
        label = block.label
        phis = tuple(self._mend_phi(phi, label) for phi in block.phis)
        body = []
        for position, step in enumerate(block.body):
            if mended := self._mend(step, label, position):
                body.append(mended)
            elif step.opcode in PADS:
                raise Irreparable
            elif step.result:
                self.lost_values = True
        terminator = self._mend(block.terminator, label, _END)
        if terminator is None:
            raise Irreparable
        return Block(label, phis, tuple(body), terminator)

    def _mend_phi(self, phi: Phi, label: str) -> Phi:
        incoming = dict(phi.incoming)
        for source, value in incoming.items():
            if value[0] != "%" or self._available(value, source, _END):
                continue
            last = self._blocks[source].terminator
            if last.key != value or last.targets[0] != label:  # else an invoke's own result
                if (new := self._stand_in(value, phi.type, source, _END)) is None:
                    raise Irreparable
                incoming[source] = new
        return phi.with_incoming(incoming)

    def _mend(self, step: Instruction, label: str, position: int) -> Instruction | None:
        values = {}
        for name in step.uses:
            if self._available(name, label, position):
                continue
            if step.is_debug or step.callee.startswith(_TIED_TO_OPERAND):
                return None
            lost = self._old.definitions.get(name)
            type_ = (lost and lost.type) or step.type_at(name)
            new = self._stand_in(name, type_, label, position, real=name == step.condition)
            if new is None:
                return None
            values[name] = new
        return step.substituted(values) if values else step

    def _available(self, name: str, label: str, position: int) -> bool:
        if name not in self._places:
            return name in self._parameters
        home, defined_at = self._places[name]
        if label not in self._tree:
            return True
        if defined_at != _END:
            return defined_at < position if home == label else self._tree.dominates(home, label)
        # An invoke's result exists only beyond its normal edge.
        normal = self._blocks[home].terminator.targets[:1]
        if self._blocks[home].terminator.opcode == "catchswitch" or not normal:
            return self._tree.dominates(home, label)
        entering = [s for s in self._sources[normal[0]] if not self._tree.dominates(normal[0], s)]
        return entering == [home] and self._tree.dominates(normal[0], label)

    def _stand_in(
        self, name: str, type_: str | None, label: str, position: int, real: bool = False
    ) -> str | None:
        if type_ is None or (type_ == "token" and not self._is_loop_token(name)):
            return None
        constant = None
        for ancestor in self._ancestors(name, type_):
            if ancestor[0] != "%":
                constant = constant or ancestor
            elif self._available(ancestor, label, position):
                return ancestor
        if constant not in (None, "undef", "poison") and not real:
            return constant
        if type_ in ("token", "label", "metadata"):
            return None
        found = next((name for name, given in self._parameters.items() if given == type_), None)
        found = found or self._nearest(type_, label, position)
        if not found and type_ == self._dialect.pointer_type:
            return UNKNOWN  # to follow null is undefined, and an optimiser would make use of that
        return found or (self._unknown(type_) if real else zero(type_))

    def _is_loop_token(self, name: str) -> bool:
        """Once its loop has gone, the token from which it was made will do."""
        lost = self._old.definitions.get(name)
        return isinstance(lost, Instruction) and lost.callee == _LOOP_TOKEN

    def _ancestors(self, name: str, type_: str) -> Iterator[str]:
        """The values of this type that flowed into a value, nearest first."""
        queue, seen = deque([name]), {name}
        while queue and len(seen) < _CHASE:
            value = self._old.definitions.get(queue.popleft())
            if value is None:
                continue
            sources = tuple(value.incoming.values()) if isinstance(value, Phi) else value.uses
            if isinstance(value, Instruction) and value.opcode == "load":
                pointer = "".join(split(value.code)[1:2])
                sources = (*self._stored.get(pointer, [])[:_CHASE], *sources)
            for source in sources:
                if source in seen:
                    continue
                seen.add(source)
                queue.append(source)
                if self._type_of(source, value) == type_:
                    yield source

    def _type_of(self, operand: str, user: Instruction | Phi) -> str | None:
        if isinstance(user, Phi):
            return user.type
        known = self._old.definitions.get(operand)
        return known.type if known else self._parameters.get(operand)

    def _nearest(self, type_: str, label: str, position: int) -> str | None:
        found = self._last_in(self._blocks[label], type_, position)
        path = []
        while found is None and label in self._tree.parent:
            label = self._tree.parent[label]
            if (label, type_) in self._last:
                found = self._last[label, type_]
                break
            path.append(label)
            found = self._last_in(self._blocks[label], type_, _END)
        self._last.update(((label, type_), found) for label in path)
        return found

    def _last_in(self, block: Block, type_: str, position: int) -> str | None:
        end = min(position, len(block.body))
        values: list[Instruction | Phi] = [*block.phis, *block.body[max(0, end - _CHASE) : end]]
        return next((value.key for value in reversed(values) if value.type == type_), None)

    def _unknown(self, type_: str) -> str:
        """A value of an integer type that no optimiser knows, at the end of the entry."""
        if type_ in self._unknowns:
            return self._unknowns[type_]
        entry = self._blocks[self._entry].body
        known = [*self._parameters.items(), *[(step.key, step.type) for step in entry]]
        seeds = [(name, given) for name, given in known if given != "i1" and is_integer(given)]
        seeds += [(name, given) for given, name in self._unknowns.items() if given != "i1"]
        if not seeds:
            self._prologue.append(load_unknown(next(self._names), self._dialect))
            self._unknowns["i32"] = self._prologue[-1].key
            return self._unknown(type_)
        seed, given = seeds[0]
        if given == type_ or given is None or not is_integer(type_):
            return seed
        cast = "zext" if int(given[1:]) < int(type_[1:]) else "trunc"
        code = (
            f"icmp eq {given} {seed}, 0" if type_ == "i1" else f"{cast} {given} {seed} to {type_}"
        )
        self._prologue.append(Instruction(next(self._names), code.split()[0], code))
        self._unknowns[type_] = self._prologue[-1].key
        return self._unknowns[type_]

    @cached_property
    def _names(self) -> Iterator[str]:
        return fresh_names(self._function, self._old)

    @cached_property
    def _sources(self) -> dict[str, list[str]]:
        return predecessors(self._function.graph)

    @cached_property
    def _stored(self) -> dict[str, list[str]]:
        """For each pointer operand, the named values that were stored through it."""
        stored: dict[str, list[str]] = {}
        for step in self._old.instructions():
            if step.opcode == "store" and len(operands := split(step.code)) > 1:
                value = operands[0].rpartition(" ")[2]
                if value in step.uses:
                    stored.setdefault(operands[1], []).append(value)
        return stored


def _checked_tail_calls(block: Block) -> Block:
    """A `musttail` call that no longer feeds a return becomes a plain call."""
    for position, step in enumerate(block.body):
        if step.code.startswith("musttail"):
            last, returns = position == len(block.body) - 1, block.terminator.opcode == "ret"
            feeds = block.terminator.uses == tuple(filter(None, [step.result]))
            if not (last and returns and feeds):
                plain = step.rewritten(step.code.removeprefix("musttail").lstrip())
                return block._replace(body=tuple(plain if s is step else s for s in block.body))
    return block
