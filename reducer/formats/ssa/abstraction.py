"""Keeps a function's graph, and replaces what its blocks compute by a stand-in.

A coroutine keeps its intrinsics and all that they need. Exception edges become plain edges.
"""

from ...edits import Strength
from ...outline import Ending
from .dialect import Dialect
from .liveness import closure
from .model import Block, Function, Statement
from .outlining import constant_slot, deciding, has_payload
from .reshaping import numbered_cases, selector_type, with_plain_exit

_TRACED_WIDTHS = (16, 32, 64)


def abstract(dialect: Dialect, function: Function, strength: Strength) -> Function:
    """The result is not yet settled, which is what gives the bare graph its unknown values."""
    if strength is Strength.SLICES:
        numbered = enumerate(function.blocks.items())
        return function.with_blocks(
            {b: _sliced(dialect, function, old, n) for n, (b, old) in numbered}
        )
    return _Abstraction(dialect, function, strength).function()


def _sliced(dialect: Dialect, function: Function, block: Block, number: int) -> Block:
    """A call gets the block's number for each integer, so a trace of calls still tells the path."""
    definitions = function.definitions()

    def numbered(s: Statement) -> Statement:
        if dialect.is_pure(s) or not (call := dialect.call(s)):
            return s
        known = (definitions[value] for value in call[1:] if value in definitions)
        numbers: dict[object, str] = {
            d.result: dialect.integer(d.type, number % 2**15)
            for d in known
            if d.type and dialect.width(d.type) in _TRACED_WIDTHS and dialect.is_plain(d)
        }
        return s._replace(operands=tuple(numbers.get(o, o) for o in s.operands))

    markers = [s for s in block.statements if s.op in dialect.markers]
    block = block.with_statements(
        numbered(s) for s in block.statements if s.op not in dialect.markers
    )
    return block.with_statements((*markers, *deciding(block)))


class _Abstraction:
    def __init__(self, dialect: Dialect, function: Function, strength: Strength) -> None:
        self._dialect, self._old, self._strength = dialect, function, strength
        self._lane = next(filter(dialect.is_lane, function.blocks[function.entry].statements), None)
        self._skeleton = [s for s in function.steps() if dialect.is_skeleton(s)]
        self._kept = closure(function, (o for s in self._skeleton for o in s.operands))
        self._kept.update(s.key for s in (*self._skeleton, *filter(None, [self._lane])))
        self._scratch = dialect.scratch() if strength >= Strength.PAYLOAD else ()
        self._prologue: list[Statement] = []
        self._shared: str | None = None
        self._number = 0

    def function(self) -> Function:
        old, dialect = self._old, self._dialect
        blocks = {label: self._block(block) for label, block in old.blocks.items()}
        if self._strength is Strength.VALUES:
            blocks = self._carrying_a_value(blocks)
        added = [s for s in self._prologue if s.op == dialect.argument]
        first = [*self._scratch, *[s for s in self._prologue if s.op != dialect.argument]]
        entry = blocks[old.entry]
        blocks[old.entry] = entry.with_statements((*first, *entry.statements))
        function = old.with_blocks(blocks)
        return function._replace(parameters=(*old.parameters, *added)) if added else function

    def _block(self, old: Block) -> Block:
        dialect, exit_, kept = self._dialect, old.exit, self._kept
        if exit_.action:
            old = with_plain_exit(dialect, old, Ending.plain(len(exit_.targets)), *exit_.targets)
            exit_ = old.exit
        body = [s for s in old.statements if s.key in kept or s.op in dialect.markers]
        if self._strength is Strength.PAYLOAD and has_payload(dialect, old):
            body.append(dialect.store(self._scratch, self._constant()))
        if exit_.returns and exit_.value:
            exit_ = exit_._replace(value=None)
        elif (
            exit_.decides
            and not self._is_kept(exit_.value)
            and constant_slot(dialect, exit_) is None
        ):
            is_branch = exit_.ending is Ending.BRANCH
            if not is_branch and selector_type(dialect, self._old, exit_) != dialect.word():
                exit_ = exit_._replace(cases=numbered_cases(len(exit_.cases)))
            value = None if self._strength is Strength.GRAPH else self._decider(is_branch, body)
            exit_ = exit_._replace(
                value=value, type=dialect.boolean() if is_branch else dialect.word()
            )
        return Block(tuple(body), exit_, old.note, old.trailer)

    def _is_kept(self, value: str | None) -> bool:
        return value in self._kept and value in self._old.definitions()

    def _decider(self, is_branch: bool, body: list[Statement]) -> str | None:
        unknown = self._unknown(body)
        if not (is_branch or self._lane):
            return unknown
        other = (self._lane and self._lane.result) or self._constant()
        body.append(self._dialect.compute("ult" if is_branch else "xor", unknown, other))
        return body[-1].result

    def _unknown(self, body: list[Statement]) -> str:
        dialect, old = self._dialect, self._old
        if sample := dialect.sample():
            body.append(sample)
            return sample.result or ""
        if self._shared is None:
            self._shared, made = dialect.unknown(dialect.word(), old, old.parameters)
            self._prologue += made
        return self._shared or ""

    def _carrying_a_value(self, blocks: dict[str, Block]) -> dict[str, Block]:
        """One value flows through every block: a phi at each join, and a sum for each payload."""
        dialect, sources = self._dialect, self._old.sources()
        ends: dict[str, str] = {}
        bodies: dict[str, list[Statement]] = {}
        order = self._old.dominators().reverse_postorder
        for label in dict.fromkeys((*order, *blocks)):
            body = bodies[label] = list(blocks[label].statements)
            if len(sources[label]) > 1:
                body.insert(0, dialect.phi(value := dialect.fresh_value(), dialect.word()))
            else:
                value = (sources[label] and ends.get(sources[label][0])) or self._unknown(body)
            if has_payload(dialect, self._old.blocks[label]):
                operation = "add" if self._number % 2 else "xor"
                body.append(dialect.compute(operation, value, self._constant()))
                value = body[-1].result or ""
            if blocks[label].exit.returns:
                body.append(dialect.store(self._scratch, value))
            ends[label] = value
        for label, body in bodies.items():
            if len(edges := tuple(sources[label])) > 1:
                body[0] = body[0]._replace(
                    operands=tuple(map(ends.__getitem__, edges)), sources=edges
                )
        return {label: block.with_statements(bodies[label]) for label, block in blocks.items()}

    def _constant(self) -> str:
        self._number += 1
        return self._dialect.integer(self._dialect.word(), self._number)
