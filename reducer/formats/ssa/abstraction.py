"""Keeps a function's graph, and replaces what its blocks compute by a stand-in.

A coroutine keeps its intrinsics and all that they need. Exception edges become plain edges.
"""

from ...edits import Strength
from ...outline import Ending
from .dialect import Dialect
from .liveness import backward_slice
from .model import Block, Function, Statement
from .outlining import condition_slice, constant_slot, has_payload
from .reshaping import numbered_cases, selector_type, with_plain_exit

# The integer types that are wide enough for a block's number.
_TRACED_WIDTHS = (16, 32, 64)
# Block numbers wrap here, so that they are positive in the narrowest of those types.
_BLOCK_NUMBERS = 2**15


def abstract(dialect: Dialect, function: Function, strength: Strength) -> Function:
    """Returns the function with a stand-in for its payload.

    It still has to be repaired, which is what gives the branches of a bare graph their unknown
    value.
    """
    if strength is Strength.SLICES:
        numbered = enumerate(function.blocks.items())
        return function.with_blocks(
            {b: _sliced(dialect, function, old, n) for n, (b, old) in numbered}
        )
    return _Abstraction(dialect, function, strength).function()


def _sliced(dialect: Dialect, function: Function, block: Block, number: int) -> Block:
    """Keeps only the statements with which a block computes its own condition.

    A call among them gets the block's number for each integer, so a trace of calls still tells the
    path.
    """
    definitions = function.definitions()

    def numbered(s: Statement) -> Statement:
        if dialect.is_pure(s) or not (call := dialect.call(s)):
            return s
        known = (definitions[value] for value in call[1:] if value in definitions)
        numbers: dict[object, str] = {
            d.result: dialect.integer(d.type, number % _BLOCK_NUMBERS)
            for d in known
            if d.type and dialect.width(d.type) in _TRACED_WIDTHS and dialect.is_replaceable(d)
        }
        return s._replace(operands=tuple(numbers.get(o, o) for o in s.operands))

    markers = [s for s in block.statements if s.op in dialect.markers]
    block = block.with_statements(
        numbered(s) for s in block.statements if s.op not in dialect.markers
    )
    return block.with_statements((*markers, *condition_slice(block)))


class _Abstraction:
    """Builds the stand-in for one function, at any strength but `SLICES`."""

    def __init__(self, dialect: Dialect, function: Function, strength: Strength) -> None:
        self._dialect, self._old, self._strength = dialect, function, strength
        self._thread_id = next(
            filter(dialect.reads_thread_id, function.blocks[function.entry].statements), None
        )
        self._control = [s for s in function.steps() if dialect.is_control_intrinsic(s)]
        self._kept = backward_slice(function, (o for s in self._control for o in s.operands))
        self._kept.update(s.key for s in self._control)
        if self._thread_id:
            self._kept.add(self._thread_id.key)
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
            value = None if self._strength is Strength.GRAPH else self._condition(is_branch, body)
            exit_ = exit_._replace(
                value=value, type=dialect.boolean() if is_branch else dialect.word()
            )
        return Block(tuple(body), exit_, old.note, old.trailer)

    def _is_kept(self, value: str | None) -> bool:
        return value in self._kept and value in self._old.definitions()

    def _condition(self, is_branch: bool, body: list[Statement]) -> str | None:
        """Adds to `body` the statements for a new condition or selector, and returns its value.

        It depends on the thread's id if the function reads one, so that branches stay divergent.
        """
        unknown = self._unknown(body)
        if not (is_branch or self._thread_id):
            return unknown
        other = (
            self._thread_id.result
            if self._thread_id and self._thread_id.result
            else self._constant()
        )
        body.append(self._dialect.compute("ult" if is_branch else "xor", unknown, other))
        return body[-1].result

    def _unknown(self, body: list[Statement]) -> str:
        """Returns an unknown word: a new one if the format can read one, or else a shared one."""
        dialect, old = self._dialect, self._old
        if read := dialect.read_unknown():
            body.append(read)
            return read.result or ""
        if self._shared is None:
            self._shared, made = dialect.unknown(dialect.word(), old, old.parameters)
            self._prologue += made
        return self._shared or ""

    def _carrying_a_value(self, blocks: dict[str, Block]) -> dict[str, Block]:
        """Threads one value through every block: a phi at each join, and a sum for each payload."""
        dialect, sources = self._dialect, self._old.sources()
        ends: dict[str, str] = {}  # the value at the end of each block
        bodies: dict[str, list[Statement]] = {}
        order = self._old.dominators().reverse_postorder
        for label in dict.fromkeys((*order, *blocks)):
            body = bodies[label] = list(blocks[label].statements)
            if len(sources[label]) > 1:
                value = dialect.fresh_value()
                body.insert(0, dialect.phi(value, dialect.word()))
            elif sources[label] and ends.get(sources[label][0]):
                value = ends[sources[label][0]]
            else:
                value = self._unknown(body)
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
        """Returns a constant that differs from all earlier ones, so that no two blocks merge."""
        self._number += 1
        return self._dialect.integer(self._dialect.word(), self._number)
