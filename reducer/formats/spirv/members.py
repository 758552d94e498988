"""Drops the members of structs that no instruction selects.

The other members keep their offsets, so the layout of a buffer stays valid. Indices, member
decorations and the operands of constructors follow. The cost is linear.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import count

from ....base.graph import distances
from ...edits import Aspect
from ..ssa.dialect import Dialect, Simplifier
from ..ssa.model import Literal, Operand, Program, Statement, cached
from ..ssa.symbols import without_newly_unused

_PATHS = {
    "OpAccessChain": (0, 1),
    "OpInBoundsAccessChain": (0, 1),
    "OpPtrAccessChain": (0, 2),
    "OpInBoundsPtrAccessChain": (0, 2),
    "OpArrayLength": (0, 1),
    "OpCompositeExtract": (0, 1),
    "OpCompositeInsert": (1, 2),
}
"""Which operand is the composite or the pointer to it, and which is the first index."""
_CONSTRUCTORS = frozenset(
    {"OpCompositeConstruct", "OpConstantComposite", "OpSpecConstantComposite"}
)
_ANY_SHAPE = _CONSTRUCTORS | {
    *_PATHS,
    *("OpLoad", "OpPhi", "OpSelect", "OpCopyObject", "OpUndef", "OpConstantNull"),
    *("OpFunction", "OpFunctionParameter", "OpFunctionCall"),
}
"""The instructions that can give any struct. Others, like OpIAddCarry, dictate its members."""
_MATCHING = frozenset({"OpCopyLogical", "OpSpecConstantOp", "OpGroupMemberDecorate"})
"""These tie the structs of their operands to something that is not rewritten."""


@cached
def _definitions(program: Program) -> dict[str, Statement]:
    return {s.result: s for s in program.statements() if s.result}


class Members:
    """Follows a module's indices into its composite types, to find and drop unused members."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect, self._definitions = dialect, _definitions(dialect.program)
        self._structs = {
            s.result: s for s in dialect.program.globals if s.result and s.op == "OpTypeStruct"
        }

    def unused(self) -> list[tuple[str, int]]:
        """Lists the unused members, each as its struct and index. A struct keeps at least one."""
        used: defaultdict[str, set[int]] = defaultdict(set)
        fixed: list[str | None] = []
        for s in self._dialect.program.statements() if self._structs else ():
            if s.op[0] == "!" or "Untyped" in s.op or "ContinuedINTEL" in s.op:
                return []  # it may select members in a way that is not known here
            for _, struct, index in self._selections(s):
                used[struct].add(index)
            if s.op in _MATCHING:
                fixed += (s.type, *s.ids())
            elif s.type in self._structs and s.op not in _ANY_SHAPE:
                fixed.append(s.type)
        pinned = self._types_within(fixed)
        return [
            (name, index)
            for name, struct in self._structs.items()
            if name not in pinned
            for index in range(len(struct.operands))
            if index not in (used[name] or {0})
        ]

    def _types_within(self, ids: list[str | None]) -> Container[str]:
        """Returns the types of these ids, and all the types that those are made of."""
        within = defaultdict(list)
        for name, s in self._definitions.items() if ids else ():
            within[name] = [s.type] if s.type else s.ids()
        return distances(within, filter(None, ids))

    def _type_of(self, value: Operand) -> Statement | None:
        """Returns the definition of a value's type, or of the type that a pointer points to."""
        definition = self._definitions.get(value) if isinstance(value, str) else None
        type_ = self._definitions.get(definition.type or "") if definition else None
        return self._part(type_, 0) if type_ and type_.op == "OpTypePointer" else type_

    def _part(self, type_: Statement, index: int) -> Statement | None:
        ids = type_.ids()
        return self._definitions.get(ids[index]) if 0 <= index < len(ids) else None

    def _number(self, operand: Operand) -> int | None:
        return self._dialect.constant(operand) if isinstance(operand, str) else operand.number()

    def _path(self, statement: Statement) -> Iterator[tuple[int, Statement, int]]:
        """Yields, for each index, its place among the operands, the indexed type and its value."""
        base, first = _PATHS.get(statement.op, (0, len(statement.operands)))
        if first >= len(statement.operands):
            return
        type_ = self._type_of(statement.operands[base])
        for place, operand in enumerate(statement.operands[first:], first):
            if type_ is None:
                return
            index = self._number(operand) or 0
            yield place, type_, index
            type_ = self._part(type_, index if type_.result in self._structs else 0)

    def _selections(self, statement: Statement) -> list[tuple[int, str, int]]:
        """Returns the steps of `_path` that select a member of a struct."""
        path = self._path(statement)
        return [
            (place, t.result or "", index) for place, t, index in path if t.op == "OpTypeStruct"
        ]

    def length_at(self, statement: Statement, place: int) -> int | None:
        """Returns the length of the array, vector or matrix that an operand indexes, if any."""
        types = (t for at, t, _ in self._path(statement) if at == place and t.op != "OpTypeStruct")
        return next((self._number(t.operands[1]) for t in types if len(t.operands) > 1), None)

    def without(self, members: Sequence[tuple[str, int]]) -> Program:
        """Drops these members, and renumbers the others wherever they are named."""
        dropped, dialect = set(members), self._dialect
        renumbered: dict[Operand | None, dict[int | None, int]] = {}
        for name in {name for name, _ in dropped}:
            indices = range(len(self._structs[name].operands))
            kept = (index for index in indices if (name, index) not in dropped)
            renumbered[name] = dict(zip(kept, count()))

        def rewritten(s: Statement) -> Statement | None:
            operands = list(s.operands)
            if new := renumbered.get(s.type if s.op in _CONSTRUCTORS else s.result):
                operands = [operand for index, operand in enumerate(operands) if index in new]
            elif s.op.startswith("OpMember") and len(operands) > 1 and operands[0] in renumbered:
                new, member = renumbered[operands[0]], self._number(operands[1])
                if member not in new:
                    return None
                operands[1] = Literal(str(new[member]), "word")
            for place, struct, old in self._selections(s):
                index, operand = renumbered.get(struct, {}).get(old, old), operands[place]
                if index != old and isinstance(operand, str):
                    operands[place] = dialect.integer(self._definitions[operand].type or "", index)
                elif index != old:
                    operands[place] = Literal(str(index), "word")
            return s if tuple(operands) == s.operands else s._replace(operands=tuple(operands))

        return without_newly_unused(dialect, dialect.program.rewritten(rewritten))


MEMBERS = Simplifier(
    Aspect.ARGUMENTS,
    lambda dialect: Members(dialect).unused(),
    lambda dialect, members: Members(dialect).without(members),
)
