"""Makes an edited function valid SSA again.

Blocks are visited in dominator order. A use whose definition is gone, or no longer dominates it,
takes an operand of that definition or else a constant. If it can take neither, as with a pointer,
the user goes too. Each phi gets one value for each predecessor. The cost is linear.
"""

from collections.abc import Container, Iterable

from ...graph import Dominators, predecessors
from ...outline import Ending
from .dialect import Dialect
from .model import Exit, Function, Operand, Statement

_SEARCH_LIMIT = 12  # how many earlier values are tried in the place of a lost one


class Repair:
    def __init__(
        self,
        dialect: Dialect,
        old: Function,
        deleted: Container[str | None],
        tolerated: Container[str],
    ) -> None:
        """`deleted` holds the ids of functions that went; `tolerated`, values the input misused."""
        self._dialect, self._old = dialect, old
        self._deleted, self._tolerated = deleted, tolerated
        self._locals = {s.result for b in old.blocks.values() for s in b.statements if s.result}
        self._home: dict[str, str] = {}

    def run(self, function: Function) -> Function:
        function = self._with_locals_at_entry(function)
        graph = function.graph()
        self._dominators = Dominators(graph)
        sources = predecessors(graph)
        order = self._dominators.preorder + [b for b in graph if b not in self._dominators]
        blocks, phi = dict(function.blocks), self._dialect.phi
        present = {s.result for b in blocks.values() for s in b.statements}
        self._excused = {value for value in present if value and value in self._tolerated}
        lost_phi = True
        while lost_phi:
            self._home, lost_phi = {}, False
            for label in order:
                block = blocks[label]
                kept = (self._statement(s, label, bool(sources[label])) for s in block.statements)
                blocks[label] = block._replace(statements=tuple(filter(None, kept)))
            for label, block in blocks.items():
                statements = block.statements
                if any(s.op == phi for s in statements):
                    above = list(dict.fromkeys(sources[label]))
                    mended = [self._phi(s, above) if s.op == phi else s for s in statements]
                    lost_phi |= None in mended
                    statements = tuple(filter(None, mended))
                blocks[label] = block._replace(
                    statements=statements, exit=self._exit(block.exit, label)
                )
        return function._replace(blocks=blocks)

    def _with_locals_at_entry(self, function: Function) -> Function:
        """A variable outlives its block, so one that is still used moves up when the block goes."""
        local = self._dialect.local
        entry = function.blocks[function.entry]
        lost = [
            statement
            for label, block in self._old.blocks.items()
            if label not in function.blocks
            for statement in block.statements
            if statement.op == local
        ]
        if not lost:
            return function
        used = {operand for s in function.statements() for operand in s.operands}
        used -= {s.result for s in function.statements()}
        moved = entry._replace(
            statements=(*(s for s in lost if s.result in used), *entry.statements)
        )
        return function._replace(blocks={**function.blocks, function.entry: moved})

    def _available(self, value: Operand, label: str) -> bool:
        if not isinstance(value, str):
            return True
        home = self._home.get(value)
        if home is None:
            if value in self._locals:
                return value in self._excused
            return value not in self._deleted
        dominated = label not in self._dominators or self._dominators.dominates(home, label)
        return dominated or value in self._excused

    def _earlier(self, values: Iterable[Operand], type_: str, label: str) -> str | None:
        """The first of these, or of the values that they were computed from, that can be used."""
        pending = list(values)
        for index, value in enumerate(pending):
            if index == _SEARCH_LIMIT:
                break
            definition = self._dialect.definitions.get(value) if isinstance(value, str) else None
            if definition and definition.type == type_ and self._dialect.is_plain(definition):
                if self._available(value, label):
                    return definition.result
                pending += definition.operands[:_SEARCH_LIMIT]
        return None

    def _replacement(self, value: str, label: str, *, decides: bool = False) -> str | None:
        definition = self._dialect.definitions[value]
        if definition.type is None or not self._dialect.is_plain(definition):
            return None
        if found := self._earlier([value], definition.type, label):
            return found
        if decides:
            return self._dialect.unknown(definition.type, self._old)
        return self._dialect.stand_in(definition.type)

    def _operands(self, operands: tuple[Operand, ...], label: str) -> tuple[Operand, ...] | None:
        mended: list[Operand] = []
        for operand in operands:
            if isinstance(operand, str) and not self._available(operand, label):
                replacement = self._replacement(operand, label)
                if replacement is None:
                    return None
                operand = replacement
            mended.append(operand)
        return tuple(mended)

    def _statement(self, statement: Statement, label: str, entered: bool) -> Statement | None:
        if statement.op == self._dialect.phi:
            if not entered:
                return None
        elif (operands := self._operands(statement.operands, label)) != statement.operands:
            if operands is None:
                return None
            statement = statement._replace(operands=operands)
        if statement.result:
            self._home[statement.result] = label
        return statement

    def _phi(self, phi: Statement, sources: list[str]) -> Statement | None:
        incoming = dict(zip(phi.operands[1::2], phi.operands[::2], strict=False))
        present = set(sources)
        spare = [value for source, value in incoming.items() if source not in present]
        spare = [*spare, *incoming.values()][:_SEARCH_LIMIT]
        order = [source for source in incoming if isinstance(source, str) and source in present]
        operands: list[Operand] = []
        for source in order + [source for source in sources if source not in incoming]:
            value = incoming.get(source)
            if value is None or not self._available(value, source):
                type_ = phi.type or ""
                value = self._earlier(spare if value is None else [value], type_, source)
                value = value or self._dialect.stand_in(type_)
                if value is None:
                    return None
            operands += (value, source)
        return phi._replace(operands=tuple(operands))

    def _exit(self, exit_: Exit, label: str) -> Exit:
        dialect, value = self._dialect, exit_.value
        if value is not None and not self._available(value, label):
            value = self._replacement(value, label, decides=bool(exit_.targets))
        if value is None and exit_.ending is Ending.BRANCH:
            value = dialect.unknown(dialect.boolean(), self._old)
        returned = self._old.definition.type
        gives_value = exit_.ending is Ending.RETURN and not exit_.op
        if value is None and gives_value and returned and not dialect.is_void(returned):
            value = dialect.stand_in(returned)
            if value is None:
                return exit_.becomes(Ending.UNREACHABLE)
        rest = self._operands(exit_.rest, label)
        if rest is None or (value is None and exit_.value and exit_.ending is not Ending.SUSPEND):
            if exit_.targets:
                return exit_.becomes(Ending.JUMP, exit_.targets[0])
            return exit_.becomes(Ending.UNREACHABLE)
        if (value, rest) == (exit_.value, exit_.rest):
            return exit_
        return exit_._replace(value=value, rest=rest)


def misused_values(function: Function, phi: str) -> set[str]:
    """The values with a use that they do not dominate. That may be the very bug, so it stays."""
    dominators = Dominators(function.graph())
    home = {s.result: label for label, b in function.blocks.items() for s in b.statements}
    misused = set()
    for label, block in function.blocks.items():
        uses: list[tuple[Operand | None, Operand]] = [(block.exit.value, label)]
        for statement in block.statements:
            if statement.op == phi:
                uses += zip(statement.operands[::2], statement.operands[1::2], strict=False)
            else:
                uses += ((value, label) for value in statement.operands)
        for value, place in uses:
            if not (isinstance(value, str) and isinstance(place, str) and value in home):
                continue
            if place in dominators and not dominators.dominates(home[value], place):
                misused.add(value)
    return misused
