"""Makes an edited function valid again.

Each phi gets a value for each predecessor. Then the blocks are visited in dominator order, and a
use whose definition is gone, or does not dominate it any more, takes a substitute. Where none will
do, as for most tokens, the user goes too. A block that needs no repair costs one look at its
inputs.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import repeat

from ....base.graph import distances
from ...outline import Ending
from .dialect import Dialect
from .liveness import without_dead_values
from .model import MISSING, Block, Exit, Function, Operand, Statement, cached, prime
from .scope import AvailableValues, def_use, undominated_values
from .substitutes import Substitutes


def repair_function(
    dialect: Dialect,
    old: Function,
    function: Function,
    replacements: Mapping[str, str] | None = None,
    *,
    deleted: Collection[str] = (),
    sweep: bool = False,
) -> Function | None:
    """Repairs `function`, which an edit made from `old`. Returns None if that cannot be done.

    `replacements` says which value takes a lost one's place, and `deleted` names the functions that
    went. With `sweep`, the values that the edit left dead go as well.
    """
    replacements = replacements or {}
    local = {*old.definitions(), *replacements, *deleted}
    again = True
    while again:
        repaired = dialect.restore_rules(old, function)
        if repaired is None:
            return None
        function = _with_locals(dialect, old, without_cut_off_blocks(old, repaired))
        if not _is_well_formed(function, dialect) and _is_well_formed(old, dialect):
            return None
        function = _with_phi_sources(dialect, old, function, fold=sweep)
        local.update(function.definitions())
        repair = _Repair(dialect, old, function, replacements, local, deleted)
        function, again = repair.run(), repair.again
    function = without_dead_values(dialect, old, function) if sweep else function
    if (
        not repair.scope.found_undominated
    ):  # then every use is dominated, and no later edit need look
        prime(function, undominated_values, frozenset())
    return function


@cached
def _is_well_formed(function: Function, dialect: Dialect) -> bool:
    return dialect.well_formed(function)


def without_cut_off_blocks(old: Function, new: Function) -> Function:
    """Drops the blocks that an edit has made unreachable.

    Those that were unreachable before it stay, with all that they lead to: they may be the bug.
    """
    live, was_live = new.structural_dominators(), old.structural_dominators()
    dead = {
        label: [target for target in block.exit.targets + block.exit.roles if target not in live]
        for label, block in new.blocks.items()
        if label not in live
    }
    kept = distances(
        dead, [label for label in dead if label in old.blocks and label not in was_live]
    )
    if len(kept) == len(dead):
        return new
    blocks = {label: b for label, b in new.blocks.items() if label in live or label in kept}
    return new._replace(blocks=blocks)


def _with_locals(dialect: Dialect, old: Function, function: Function) -> Function:
    """Moves to the entry each variable that is still used, but whose block has gone."""
    lost = [s for label, s in _inner_locals(old, dialect) if label not in function.blocks]
    if not lost:
        return function
    used = {o for block in function.blocks.values() for o in def_use(block).inputs}
    moved = [s for s in lost if s.result in used and s.result not in function.definitions()]
    entry = function.blocks[function.entry]
    return function.with_blocks(
        {function.entry: entry.with_statements((*moved, *entry.statements))}
    )


@cached
def _inner_locals(function: Function, dialect: Dialect) -> list[tuple[str, Statement]]:
    blocks, local = function.blocks.items(), dialect.local
    return [(label, s) for label, block in blocks for s in block.statements if s.op == local]


def _with_phi_sources(dialect: Dialect, old: Function, function: Function, fold: bool) -> Function:
    """Gives each phi one value for each predecessor.

    A phi with no predecessor goes, and with `fold`, so does one that has only one left.
    """

    def sourced(phi: Statement, sources: list[str]) -> Statement | None:
        if phi.sources is None or sorted(phi.sources) == sources:
            return phi
        incoming = phi.incoming()
        if not sources or (fold and len(set(sources)) == 1):
            return None
        # A new edge most likely stands for a path through a predecessor that has been deleted.
        through = next((v for s, v in incoming.items() if s not in function.blocks), MISSING)
        place = {source: index for index, source in enumerate(incoming)}
        order = sorted(sources, key=lambda source: place.get(source, len(place)))
        values = [incoming.get(s) or _by_way_of(incoming, s, old) or through for s in order]
        return phi._replace(operands=tuple(values), sources=tuple(order))

    blocks = {}
    for label, block in function.blocks.items():
        if def_use(block).phis:
            edges = function.sources()[label]
            sources = sorted(edges if dialect.phi_per_edge else set(edges))
            blocks[label] = block.with_statements([sourced(s, sources) for s in block.statements])
    return function.with_blocks(blocks)


def _by_way_of(incoming: Mapping[str, str], source: str, old: Function) -> str | None:
    """Returns the value that a phi got in `old`, when `source` led to it through one block."""
    for middle in old.graph().get(source, ()):
        if value := incoming.get(middle):
            inner = next((s for s in old.blocks[middle].statements if s.result == value), None)
            return inner.incoming().get(source, value) if inner else value
    return None


class _Repair:
    """One walk over a function, which gives a substitute to each use that needs one."""

    def __init__(
        self,
        dialect: Dialect,
        old: Function,
        function: Function,
        replacements: Mapping[str, str],
        local: set[str],
        deleted: Collection[str],
    ) -> None:
        self.again = False  # an exit or a phi went, which earlier blocks may depend on
        self._dialect, self._function, self._deleted = dialect, function, deleted
        self._blocks = dict(function.blocks)
        self.scope = AvailableValues(dialect, function, local, old)
        self._substitutes = Substitutes(
            dialect, old, function, replacements, self.scope, self._blocks
        )
        self._returned = None if dialect.is_void(type_ := function.definition.type) else type_

    def run(self) -> Function:
        function, blocks, scope = self._function, self._blocks, self.scope
        is_available, with_phis = scope.is_available, []
        for label in scope.labels():
            block = blocks[label]
            inputs = def_use(block).inputs
            if not all(map(is_available, inputs, repeat(label))) or self._lacks_result(block.exit):
                block = self._block(label, block)
            scope.leave(label, block)
            if def_use(block).phis:
                with_phis.append(label)
        for label in with_phis:
            block = blocks[label]
            repaired = [s if s.sources is None else self._phi(s, label) for s in block.statements]
            if None in repaired:
                self.again = True
            blocks[label] = block.with_statements(repaired)
        made = self._substitutes.made
        entry = blocks[function.entry]
        computed = [s for s in made if s.op != self._dialect.argument]
        blocks[function.entry] = entry.with_statements((*entry.statements, *computed))
        function = function.with_blocks(blocks)
        if added := [s for s in made if s not in computed]:
            function = function._replace(parameters=(*function.parameters, *added))
        return function

    def _lacks_result(self, exit_: Exit) -> bool:
        """Whether an exit returns nothing from a function that is not void."""
        return exit_.value is None and exit_.returns and self._returned is not None

    def _block(self, label: str, block: Block) -> Block:
        earlier: list[Statement] = []
        for old in block.statements:
            # The phis wait until every block has been visited.
            new = old if old.sources is not None else self._statement(old, label, earlier)
            if new:
                earlier.append(new)
                if new.result:
                    self.scope.defining_block[new.result] = label
            elif old.op in self._dialect.markers:
                self.again = True
        block = self._blocks[label] = block.with_statements(earlier)
        exit_ = block.exit
        new_exit = self._exit(exit_, label, earlier)
        if new_exit is None:
            self.again = True
            ending = Ending.JUMP if exit_.targets else Ending.UNREACHABLE
            new_exit = exit_.becomes(ending, *exit_.targets[:1])
        block = self._blocks[label] = block.with_exit(new_exit)
        return block

    def _candidates(
        self, user: Statement, value: str, label: str, earlier: Sequence[Statement]
    ) -> Iterable[str]:
        """Lists the substitutes for one operand, the best first."""
        if value in self._deleted:
            return ()
        replacement = self._substitutes.replacement(value)
        if user.op in self._dialect.notes:
            return [replacement] if self.scope.is_available(replacement, label) else ()
        type_ = self._dialect.type_at(user, value) or self._dialect.type_at(user, replacement)
        return self._substitutes.for_value(value, type_, label, earlier)

    def _statement(
        self, user: Statement, label: str, earlier: Sequence[Statement]
    ) -> Statement | None:
        """Returns a statement with substitutes for its lost operands, or None if it must go."""
        dialect = self._dialect
        for index, value in reversed(list(enumerate(user.operands))):
            if isinstance(value, str) and not self.scope.is_available(value, label):
                found = self._candidates(user, value, label, earlier)
                new = next((v for v in found if dialect.accepts(user, index, v)), None)
                if new:
                    operands = (*user.operands[:index], new, *user.operands[index + 1 :])
                    user = user._replace(operands=operands)
                elif lighter := dialect.without_operand(user, index):
                    user = lighter
                else:
                    return None
        return user

    def _phi(self, phi: Statement, label: str) -> Statement | None:
        """Returns a phi with substitutes for its lost operands, or None if one has none."""
        scope, values = self.scope, phi.ids()
        for index, source in enumerate(phi.sources or ()):
            value = values[index]
            if scope.is_available(value, source, label):
                continue
            replacement = self._substitutes.replacement(value)
            if scope.is_available(replacement, source, label):
                values[index] = replacement
                continue
            earlier = self._blocks[source].statements
            found = self._substitutes.for_value(value, phi.type, source, earlier)
            values[index] = next((v for v in found if self._dialect.accepts(phi, 0, v)), MISSING)
        if MISSING in values:
            return None
        return phi if tuple(values) == phi.operands else phi._replace(operands=tuple(values))

    def _exit(self, exit_: Exit, label: str, earlier: Sequence[Statement]) -> Exit | None:
        """Returns an exit with substitutes for its lost operands, or None if one has none."""

        def first(value: str, type_: str | None) -> str | None:
            found = self._substitutes.for_value(value, type_, label, earlier, decides=exit_.decides)
            return next(found, None)

        def repaired(operands: Iterable[Operand]) -> Iterator[Operand | None]:
            for o in operands:
                yield (
                    first(o, None)
                    if isinstance(o, str) and not self.scope.is_available(o, label)
                    else o
                )

        dialect, value, type_ = self._dialect, exit_.value, exit_.type
        if self._lacks_result(exit_):
            type_ = self._returned
            value = dialect.zero(type_ or "") or first(MISSING, type_)
        elif value is None and exit_.decides:
            type_ = type_ or (dialect.boolean if exit_.ending is Ending.BRANCH else dialect.word)()
            value = first(MISSING, type_)
        elif value is not None and not self.scope.is_available(value, label):
            value = first(value, type_ or (self._returned if exit_.returns else None))
        rest = list(repaired(exit_.rest))
        action = exit_.action and self._statement(exit_.action, label, earlier)
        needs_value = exit_.decides or (exit_.returns and self._returned)
        if None in rest or (exit_.action and not action) or (needs_value and value is None):
            return None
        new = exit_._replace(value=value, type=type_, rest=tuple(filter(None, rest)), action=action)
        return exit_ if new == exit_ else new
