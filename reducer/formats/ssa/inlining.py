"""Puts a function's body in the place of each call to it, and drops it if it is then unused.

Callees go first, so each body is copied in its final form. Straight lines are joined as they are
made: the callee's entry continues the calling block, and a lone return is continued by the rest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ....base.graph import reverse_postorder
from ...edits import Aspect
from ...outline import Ending
from .dialect import Dialect, Simplifier
from .joining import with_renamed_sources
from .model import MISSING, Block, Exit, Function, Operand, Program, Statement
from .repair import repair_function
from .reshaping import renamed_roles
from .signatures import arguments_of, calls, matches
from .symbols import drop_functions, without_newly_unused

# Inlining a chain of calls can grow a module exponentially. An edit is given up once it has copied
# this many times the module's instructions, plus an allowance that leaves small modules free.
_GROWTH = 4
_ALLOWANCE = 200


class _TooLarge(Exception):
    """Inlining has copied more than its budget allows."""


@dataclass(slots=True)
class _Budget:
    instructions: int

    def spend(self, instructions: int) -> None:
        self.instructions -= instructions
        if self.instructions < 0:
            raise _TooLarge


def _parts(dialect: Dialect) -> list[str]:
    """Lists the functions that another function calls."""
    bodies = dialect.program.bodies().values()
    called = {name for f in bodies for name in calls(f, dialect) if name != f.name}
    return [function.title for function in bodies if function.name in called]


def _instructions(function: Function) -> int:
    return sum(len(block.statements) + 1 for block in function.blocks.values())


def _inline(dialect: Dialect, titles: Sequence[str]) -> Program | None:
    program = dialect.program
    functions = {function.name: function for function in program.bodies().values()}
    chosen = {program.bodies()[title].name for title in titles}
    graph = {name: [c for c in calls(f, dialect) if c in chosen] for name, f in functions.items()}
    budget = _Budget(_GROWTH * sum(map(_instructions, functions.values())) + _ALLOWANCE)
    ready: dict[str, Function] = {}  # the chosen functions, in their final form
    _root, *callers_first = reverse_postorder({"": list(graph), **graph})
    for name in reversed(callers_first):
        if any(callee in ready for callee in graph[name]):
            try:
                function = _Caller(dialect, functions[name], ready, budget).inlined()
            except _TooLarge:
                return None
            functions[name] = function or functions[name]
        if name in chosen:
            ready[name] = functions[name]
    program = program.with_functions(functions.values())
    named = dialect.named_by_globals().union(*map(dialect.symbols, program.functions))
    unused = [f.title for n, f in ready.items() if n not in named and not dialect.is_entry_point(f)]
    smaller = drop_functions(dialect, unused, program)
    return smaller and without_newly_unused(dialect, smaller)


class _Caller:
    """Inlines the calls that one function makes to `callees`."""

    def __init__(
        self, dialect: Dialect, old: Function, callees: Mapping[str, Function], budget: _Budget
    ) -> None:
        self._dialect, self._old, self._function = dialect, old, old
        self._callees, self._budget = callees, budget
        self._blocks: dict[str, Block] = {}
        self._replacements: dict[str, str] = {}
        self._locals: list[Statement] = []

    def inlined(self) -> Function | None:
        ends = {}  # where each block's exit now is
        for label, block in self._old.blocks.items():
            ends[label] = self._block(label, block)
        blocks, entry = self._blocks, self._old.entry
        moved = {label: end for label, end in ends.items() if end != label}
        for label in self._old.blocks:
            blocks[label] = with_renamed_sources(blocks[label], moved)
        blocks[entry] = blocks[entry].with_statements((*self._locals, *blocks[entry].statements))
        return repair_function(
            self._dialect, self._old, self._function._replace(blocks=blocks), self._replacements
        )

    def _block(self, label: str, block: Block) -> str:
        """Inlines a block's calls, and returns the label of the last block that it becomes."""
        dialect, body = self._dialect, list[Statement]()
        note = block.note
        for statement in block.statements:
            callee = self._callees.get((dialect.call(statement) or [""])[0])
            prepared = None
            if (
                callee
                and matches(dialect, statement, callee)
                and not callee.sources()[callee.entry]
            ):
                prepared = dialect.prepare_to_inline(self._function, callee, statement)
            if callee and prepared:
                self._function = prepared
                label, body = self._splice(label, body, statement, callee)
                note = ""
            else:
                body.append(statement)
        new = block.with_statements(body)
        self._blocks[label] = new if note == block.note else new._replace(note=note)
        return label

    def _splice(
        self, label: str, body: list[Statement], call: Statement, callee: Function
    ) -> tuple[str, list[Statement]]:
        """Inlines one call, which follows the statements `body` in the block `label`.

        Returns the block in which the caller goes on, and the statements that this has so far.
        """
        dialect = self._dialect
        self._budget.spend(_instructions(callee))
        copy = _Copy(dialect, callee, label, call)
        arguments = (dialect.call(call) or ())[1:]
        for parameter, argument in zip(arguments_of(dialect, callee), arguments, strict=True):
            self._replacements[copy.values[parameter.result or ""]] = argument
        blocks = {copy.labels[b]: copy.block(callee.blocks[b]) for b in callee.graph()}
        first = blocks[label].statements
        hoisted = [s for s in first if s.op == dialect.local and copy.is_closed(s)]
        self._locals += hoisted
        blocks[label] = blocks[label].with_statements(
            (*body, *[s for s in first if s not in hoisted])
        )
        returns = {b: block.exit for b, block in blocks.items() if block.exit.returns}
        if len(returns) == 1:
            ((onward, exit_),) = returns.items()
            value, body = exit_.value or MISSING, list(blocks.pop(onward).statements)
        else:
            onward, value, body = dialect.fresh(), dialect.fresh_value(), []
            for b, exit_ in returns.items():
                blocks[b] = blocks[b].with_exit(exit_.becomes(Ending.JUMP, onward))
            if not dialect.is_void(call.type):
                operands = tuple(exit_.value or MISSING for exit_ in returns.values())
                phi = dialect.phi(value, call.type)
                body.append(phi._replace(operands=operands, sources=tuple(returns)))
        if call.result and not dialect.is_void(call.type):
            self._replacements[call.result] = value
        self._blocks |= blocks
        return onward, body


class _Copy:
    """Copies a callee's blocks under new names. Its entry takes the label `entry`."""

    def __init__(self, dialect: Dialect, callee: Function, entry: str, call: Statement) -> None:
        self._dialect, self._relocated = dialect, dialect.relocator(call)
        self.values = {value: dialect.fresh_value() for value in callee.definitions()}
        self.labels = {b: entry if b == callee.entry else dialect.fresh() for b in callee.blocks}
        self._new = set(self.values.values())

    def is_closed(self, statement: Statement) -> bool:
        """Whether a copied statement uses no value of the callee, and so may move to the entry."""
        return self._new.isdisjoint(statement.operands)

    def block(self, block: Block) -> Block:
        statements = tuple(filter(None, map(self._statement, block.statements)))
        return Block(statements, self._exit(block.exit))

    def _operands(self, operands: Sequence[Operand]) -> tuple[Operand, ...]:
        return tuple([self.values.get(o, o) if isinstance(o, str) else o for o in operands])

    def _statement(self, s: Statement) -> Statement | None:
        result = s.result and self.values[s.result]
        sources = s.sources and tuple(self.labels[source] for source in s.sources)
        key = result or self._dialect.fresh_value()
        copy = s._replace(
            result=result, operands=self._operands(s.operands), key=key, sources=sources
        )
        return self._relocated(copy)

    def _exit(self, exit_: Exit) -> Exit:
        return renamed_roles(exit_, self.labels)._replace(
            targets=tuple(self.labels[target] for target in exit_.targets),
            value=exit_.value and self.values.get(exit_.value, exit_.value),
            rest=self._operands(exit_.rest),
            result=exit_.result and self._dialect.fresh_value(),
            action=exit_.action and self._statement(exit_.action),
            note="",
        )


CALLS = Simplifier(Aspect.CALLS, _parts, _inline)
