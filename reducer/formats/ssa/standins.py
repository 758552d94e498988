"""Chooses a value in the place of one that is lost.

In order of preference: the heir that the edit named; a value that the lost one was made from; a
parameter; the nearest value of its type; a constant. A condition never becomes a constant unless
the edit says so: an unknown value is made in the entry instead.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from ....base.graph import representative
from .dialect import Dialect
from .model import MISSING, Block, Function, Statement, cached
from .scope import Scope

_REACH = 24  # how many ancestors, or earlier statements of one block, are looked at


def inherit(heirs: dict[str, str], value: str, heir: str) -> None:
    """Dead or invalid code can make a value its own heir, and it then has none."""
    heirs[value] = MISSING if representative(heirs, heir) == value else heir


class StandIns:
    def __init__(
        self,
        dialect: Dialect,
        old: Function,
        function: Function,
        heirs: Mapping[str, str],
        scope: Scope,
        blocks: Mapping[str, Block],
    ) -> None:
        """`blocks` has the repaired form of each block that `scope` has left."""
        self._dialect, self._old, self._function = dialect, old, function
        self._scope, self._blocks = scope, blocks
        self._heirs: dict[str, str] = {}
        for value, heir in heirs.items():
            inherit(self._heirs, value, heir)
        self._above: dict[tuple[str, str], str | None] = {}
        self._unknowns: dict[str, str | None] = {}
        self.made: list[Statement] = []  # for the entry's end, or new parameters

    def definition(self, value: str) -> Statement | None:
        return self._old.definitions().get(value) or self._function.definitions().get(value)

    def heir(self, value: str) -> str:
        """The value itself, if it has none."""
        return representative(self._heirs, value)

    def for_value(
        self,
        value: str,
        type_: str | None,
        label: str,
        earlier: Sequence[Statement],
        *,
        decides: bool = False,
    ) -> Iterator[str]:
        """The best first. `earlier` are the statements of the block that come before the use."""
        dialect, scope = self._dialect, self._scope
        if scope.has(heir := self.heir(value), label):
            yield heir
        definition = self.definition(heir) or self.definition(value)
        if definition and not dialect.is_plain(definition):
            yield from self._of_its_kind(definition, label)
            return
        if (type_ := (definition and definition.type) or type_) is None:
            return
        constants = []
        for ancestor in self._ancestors(heir, type_):
            if self.definition(ancestor) is None:
                constants.append(ancestor)
            elif scope.has(ancestor, label):
                yield ancestor
        if not decides:
            yield from (constant for constant in constants if scope.has(constant, label))
        yield from filter(None, [self._last_of(self._function.parameters[::-1], type_)])
        yield from filter(None, [self._last_of(earlier, type_) or self._nearest(type_, label)])
        if decides:
            yield from filter(None, [self._unknown(type_)])
        yield from filter(None, [dialect.address(type_) or dialect.zero(type_)])
        if dialect.width(type_):
            yield dialect.integer(type_, 1)  # a divisor

    def _of_its_kind(self, definition: Statement, label: str) -> Iterator[str]:
        values = list(self._dialect.heirs(definition))
        for value in islice(values, _REACH):  # the list grows meanwhile
            if self._scope.has(value, label):
                yield value
            elif above := self.definition(value):
                values += self._dialect.heirs(above)

    def _ancestors(self, value: str, type_: str) -> Iterator[str]:
        """The values of this type that flowed into a value, nearest first.

        A constant counts only if it came through a phi: one that was merely an operand, such as
        a mask, would make a poor index.
        """
        dialect, queue, seen = self._dialect, deque([value]), {value}
        while queue and len(seen) < _REACH:
            if (user := self.definition(queue.popleft())) is None:
                continue
            access = dialect.access(user)
            stored = _stored(self._old, dialect).get(access[0], [])[:_REACH] if access else []
            for source in map(self.heir, (*stored, *user.ids())):
                if source in seen:
                    continue
                seen.add(source)
                queue.append(source)
                if known := self.definition(source):
                    if known.type == type_ and dialect.is_plain(known):
                        yield source
                elif user.sources is not None and user.type == type_:
                    yield source

    def _last_of(self, statements: Sequence[Statement], type_: str) -> str | None:
        for statement in statements[: -_REACH - 1 : -1]:
            if statement.type == type_ and statement.result and self._dialect.is_plain(statement):
                return statement.result
        return None

    def _nearest(self, type_: str, label: str) -> str | None:
        """The last value of this type in the nearest dominator of the block that has one."""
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
        if type_ not in self._unknowns:
            function = self._function
            known = (*function.parameters, *self._blocks[function.entry].statements, *self.made)
            self._unknowns[type_], made = self._dialect.unknown(type_, function, known)
            self.made += made
        return self._unknowns[type_]


@cached
def _stored(function: Function, dialect: Dialect) -> dict[str, list[str]]:
    """For each address, the values that are stored there."""
    stored: dict[str, list[str]] = {}
    for address, value in filter(None, map(dialect.access, function.steps())):
        if value:
            stored.setdefault(address, []).append(value)
    return stored
