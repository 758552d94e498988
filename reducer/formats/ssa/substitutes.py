"""Chooses a substitute for a value that an edit has deleted or put out of reach.

In order of preference, that is: the replacement that the edit named; a value that the lost one was
made from; a parameter; the nearest value of its type; a constant. Real values come first because a
compiler would fold a constant, and the failure with it. For that reason a condition never becomes a
constant unless the edit says so: an unknown value is made in the entry instead.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from ....base.graph import representative
from .dialect import Dialect
from .model import MISSING, Block, Function, Statement, cached
from .scope import AvailableValues

# How many ancestors of a value, or earlier statements of one block, are looked at. The bound keeps
# a repair linear in the function. A larger one would give a few uses a real value, not a constant.
_REACH = 24


def add_replacement(replacements: dict[str, str], value: str, replacement: str) -> None:
    """Records a value's replacement.

    In dead or invalid code a chain of replacements can lead back to the value, which then has none.
    """
    replacements[value] = (
        MISSING if representative(replacements, replacement) == value else replacement
    )


class Substitutes:
    """Finds substitutes during one repair.

    `blocks` has the repaired form of each block that `scope` has left.
    """

    def __init__(
        self,
        dialect: Dialect,
        old: Function,
        function: Function,
        replacements: Mapping[str, str],
        scope: AvailableValues,
        blocks: Mapping[str, Block],
    ) -> None:
        self._dialect, self._old, self._function = dialect, old, function
        self._scope, self._blocks = scope, blocks
        self._replacements: dict[str, str] = {}
        for value, replacement in replacements.items():
            add_replacement(self._replacements, value, replacement)
        self._above: dict[tuple[str, str], str | None] = {}
        self._unknowns: dict[str, str | None] = {}
        self.made: list[Statement] = []  # for the entry's end, or new parameters

    def definition(self, value: str) -> Statement | None:
        return self._old.definitions().get(value) or self._function.definitions().get(value)

    def replacement(self, value: str) -> str:
        """Returns the end of a value's chain of replacements, or the value if it has none."""
        return representative(self._replacements, value)

    def for_value(
        self,
        value: str,
        type_: str | None,
        label: str,
        earlier: Sequence[Statement],
        *,
        decides: bool = False,
    ) -> Iterator[str]:
        """Yields the substitutes for a use of `value` in block `label`, the best first.

        `earlier` are the block's statements before the use. `decides` says that the use is the
        condition of a branch or a switch.
        """
        dialect, scope = self._dialect, self._scope
        replacement = self.replacement(value)
        if scope.is_available(replacement, label):
            yield replacement
        definition = self.definition(replacement) or self.definition(value)
        if definition and not dialect.is_replaceable(definition):
            yield from self._of_its_kind(definition, label)
            return
        if definition and definition.type:
            type_ = definition.type
        if type_ is None:
            return
        constants = []
        for ancestor in self._ancestors(replacement, type_):
            if self.definition(ancestor) is None:
                constants.append(ancestor)
            elif scope.is_available(ancestor, label):
                yield ancestor
        if not decides:
            yield from (constant for constant in constants if scope.is_available(constant, label))
        if parameter := self._last_of(self._function.parameters[::-1], type_):
            yield parameter
        if nearest := self._last_of(earlier, type_) or self._nearest(type_, label):
            yield nearest
        if decides and (unknown := self._unknown(type_)):
            yield unknown
        if constant := dialect.address(type_) or dialect.zero(type_):
            yield constant
        if dialect.width(type_):
            yield dialect.integer(type_, 1)  # for a divisor, which may not be zero

    def _of_its_kind(self, definition: Statement, label: str) -> Iterator[str]:
        """Yields the substitutes that the dialect allows for a value such as a token."""
        values = list(self._dialect.alternatives(definition))
        for value in islice(values, _REACH):  # the list grows meanwhile
            if self._scope.is_available(value, label):
                yield value
            elif above := self.definition(value):
                values += self._dialect.alternatives(above)

    def _ancestors(self, value: str, type_: str) -> Iterator[str]:
        """Yields the values of this type that flowed into a value, nearest first.

        A constant counts only if it came through a phi: one that was merely an operand, such as a
        mask, would make a poor index.
        """
        dialect, queue, seen = self._dialect, deque([value]), {value}
        while queue and len(seen) < _REACH:
            if (user := self.definition(queue.popleft())) is None:
                continue
            access = dialect.access(user)
            stored = _stored(self._old, dialect).get(access[0], [])[:_REACH] if access else []
            for source in map(self.replacement, (*stored, *user.ids())):
                if source in seen:
                    continue
                seen.add(source)
                queue.append(source)
                if known := self.definition(source):
                    if known.type == type_ and dialect.is_replaceable(known):
                        yield source
                elif user.sources is not None and user.type == type_:
                    yield source

    def _last_of(self, statements: Sequence[Statement], type_: str) -> str | None:
        """Returns the last value of this type among the last few statements."""
        for statement in statements[: -_REACH - 1 : -1]:
            if (
                statement.type == type_
                and statement.result
                and self._dialect.is_replaceable(statement)
            ):
                return statement.result
        return None

    def _nearest(self, type_: str, label: str) -> str | None:
        """Returns the last value of this type in the block's nearest dominator that has one."""
        parent, path, found = self._function.dominators().parent, [], None
        while found is None and label in parent:
            label = parent[label]
            if (label, type_) in self._above:
                found = self._above[label, type_]
                break
            path.append(label)
            found = self._last_of(self._blocks[label].statements, type_)
        self._above.update(((label, type_), found) for label in path)
        return found

    def _unknown(self, type_: str) -> str | None:
        """Returns the function's one unknown value of this type, which is made on first use."""
        if type_ not in self._unknowns:
            function = self._function
            known = (*function.parameters, *self._blocks[function.entry].statements, *self.made)
            self._unknowns[type_], made = self._dialect.unknown(type_, function, known)
            self.made += made
        return self._unknowns[type_]


@cached
def _stored(function: Function, dialect: Dialect) -> dict[str, list[str]]:
    """Returns, for each address, the values that are stored there."""
    stored: dict[str, list[str]] = {}
    for address, value in filter(None, map(dialect.access, function.steps())):
        if value:
            stored.setdefault(address, []).append(value)
    return stored
