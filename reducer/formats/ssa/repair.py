"""Makes an edited function valid again.

Each phi gets a value for each predecessor. Then the blocks are visited in dominator order, and a
use whose definition is gone, or no longer dominates it, takes a stand-in. Where none will do, as
for most tokens, the user goes too. A block that needs no repair costs one look at its inputs.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import repeat

from ...outline import Ending
from .dialect import Dialect
from .liveness import swept
from .model import MISSING, Block, Exit, Function, Operand, Statement, cached, prime
from .scope import Scope, flow, misused
from .standins import StandIns


def settle(
    dialect: Dialect,
    old: Function,
    function: Function,
    heirs: Mapping[str, str] | None = None,
    *,
    deleted: Collection[str] = (),
    sweep: bool = False,
) -> Function | None:
    """None if the format's rules cannot be met.

    `heirs` says which value takes a lost one's place, and `deleted` has the functions that went.
    With `sweep`, the values that the edit left unused go as well.
    """
    heirs = heirs or {}
    local = {*old.definitions(), *heirs, *deleted}
    again = True
    while again:
        if (mended := dialect.mend(old, function)) is None:
            return None
        function = _with_locals(dialect, old, without_cut_off_blocks(old, mended))
        if not _is_well_formed(function, dialect) and _is_well_formed(old, dialect):
            return None
        function = _with_phi_sources(dialect, old, function, fold=sweep)
        local.update(function.definitions())
        repair = _Repair(dialect, old, function, heirs, local, deleted)
        function, again = repair.run(), repair.again
    function = swept(dialect, old, function) if sweep else function
    if not repair.scope.has_excused:
        prime(function, misused, frozenset())
    return function


@cached
def _is_well_formed(function: Function, dialect: Dialect) -> bool:
    return dialect.well_formed(function)


def without_cut_off_blocks(old: Function, new: Function) -> Function:
    """Drops the blocks that an edit has cut off. Those that were dead before it are data."""
    live, was_live = new.structural_dominators(), old.structural_dominators()
    dead = [label for label in new.blocks if label not in live]
    spared = {label for label in dead if label in old.blocks and label not in was_live}
    pending = list(spared)
    while pending:
        exit_ = new.blocks[pending.pop()].exit
        found = {label for label in exit_.targets + exit_.roles if label not in live} - spared
        spared |= found
        pending += found
    if len(spared) == len(dead):
        return new
    blocks = {label: b for label, b in new.blocks.items() if label in live or label in spared}
    return new._replace(blocks=blocks)


def _with_locals(dialect: Dialect, old: Function, function: Function) -> Function:
    """A variable outlives its block, so one that is still used moves up when the block goes."""
    lost = [s for label, s in _inner_locals(old, dialect) if label not in function.blocks]
    if not lost:
        return function
    used = {o for block in function.blocks.values() for o in flow(block).inputs}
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
    """Gives each phi one value for each predecessor. With `fold`, a phi with one source left
    goes."""

    def sourced(phi: Statement, sources: list[str]) -> Statement | None:
        if phi.sources is None or sorted(phi.sources) == sources:
            return phi
        incoming = phi.incoming()
        if len(set(sources)) <= fold:
            return None
        through = next((v for s, v in incoming.items() if s not in function.blocks), MISSING)
        place = {source: index for index, source in enumerate(incoming)}
        order = sorted(sources, key=lambda source: place.get(source, len(place)))
        values = [incoming.get(s) or _by_way_of(incoming, s, old) or through for s in order]
        return phi._replace(operands=tuple(values), sources=tuple(order))

    blocks = {}
    for label, block in function.blocks.items():
        if flow(block).phis:
            edges = function.sources()[label]
            sources = sorted(edges if dialect.phi_per_edge else set(edges))
            blocks[label] = block.with_statements([sourced(s, sources) for s in block.statements])
    return function.with_blocks(blocks)


def _by_way_of(incoming: Mapping[str, str], source: str, old: Function) -> str | None:
    """The value that a phi got in `old` when `source` led to it through one other block."""
    for middle in old.graph().get(source, ()):
        if value := incoming.get(middle):
            inner = next((s for s in old.blocks[middle].statements if s.result == value), None)
            return inner.incoming().get(source, value) if inner else value
    return None


class _Repair:
    def __init__(
        self,
        dialect: Dialect,
        old: Function,
        function: Function,
        heirs: Mapping[str, str],
        local: set[str],
        deleted: Collection[str],
    ) -> None:
        self.again = False  # an exit or a phi went, which earlier blocks may depend on
        self._dialect, self._function, self._deleted = dialect, function, deleted
        self._blocks = dict(function.blocks)
        self.scope = Scope(dialect, function, local, old)
        self._stand_ins = StandIns(dialect, old, function, heirs, self.scope, self._blocks)
        self._returned = None if dialect.is_void(type_ := function.definition.type) else type_

    def run(self) -> Function:
        function, blocks, scope = self._function, self._blocks, self.scope
        has, with_phis = scope.has, []
        for label in scope.labels():
            block = blocks[label]
            inputs = flow(block).inputs
            if not all(map(has, inputs, repeat(label))) or self._lacks_result(block.exit):
                block = self._mend_block(label, block)
            scope.leave(label, block)
            if flow(block).phis:
                with_phis.append(label)
        for label in with_phis:
            block = blocks[label]
            mended = [s if s.sources is None else self._phi(s, label) for s in block.statements]
            self.again |= None in mended
            blocks[label] = block.with_statements(mended)
        made = self._stand_ins.made
        entry = blocks[function.entry]
        computed = [s for s in made if s.op != self._dialect.argument]
        blocks[function.entry] = entry.with_statements((*entry.statements, *computed))
        function = function.with_blocks(blocks)
        if added := [s for s in made if s not in computed]:
            function = function._replace(parameters=(*function.parameters, *added))
        return function

    def _lacks_result(self, exit_: Exit) -> bool:
        return exit_.value is None and exit_.returns and self._returned is not None

    def _mend_block(self, label: str, block: Block) -> Block:
        earlier: list[Statement] = []
        for old in block.statements:
            if new := old if old.sources is not None else self._statement(old, label, earlier):
                earlier.append(new)
                if new.result:
                    self.scope.home[new.result] = label
            elif old.op in self._dialect.markers:
                self.again = True
        block = self._blocks[label] = block.with_statements(earlier)
        exit_ = block.exit
        if (new_exit := self._exit(exit_, label, earlier)) is None:
            self.again = True
            ending = Ending.JUMP if exit_.targets else Ending.UNREACHABLE
            new_exit = exit_.becomes(ending, *exit_.targets[:1])
        block = self._blocks[label] = block.with_exit(new_exit)
        return block

    def _candidates(
        self, user: Statement, value: str, label: str, earlier: Sequence[Statement]
    ) -> Iterable[str]:
        if value in self._deleted:
            return ()
        heir = self._stand_ins.heir(value)
        if user.op in self._dialect.notes:
            return [heir] if self.scope.has(heir, label) else ()
        type_ = self._dialect.type_at(user, value) or self._dialect.type_at(user, heir)
        return self._stand_ins.for_value(value, type_, label, earlier)

    def _statement(
        self, user: Statement, label: str, earlier: Sequence[Statement]
    ) -> Statement | None:
        dialect = self._dialect
        for index, value in reversed(list(enumerate(user.operands))):
            if isinstance(value, str) and not self.scope.has(value, label):
                found = self._candidates(user, value, label, earlier)
                if new := next((v for v in found if dialect.accepts(user, index, v)), None):
                    operands = (*user.operands[:index], new, *user.operands[index + 1 :])
                    user = user._replace(operands=operands)
                elif lighter := dialect.without_operand(user, index):
                    user = lighter
                else:
                    return None
        return user

    def _phi(self, phi: Statement, label: str) -> Statement | None:
        scope, values = self.scope, phi.ids()
        for index, source in enumerate(phi.sources or ()):
            if not scope.has(value := values[index], source, label):
                if scope.has(new := self._stand_ins.heir(value), source, label):
                    values[index] = new
                    continue
                earlier = self._blocks[source].statements
                found = self._stand_ins.for_value(value, phi.type, source, earlier)
                values[index] = next((v for v in found if self._dialect.accepts(phi, 0, v)), "")
        if MISSING in values:
            return None
        return phi if tuple(values) == phi.operands else phi._replace(operands=tuple(values))

    def _exit(self, exit_: Exit, label: str, earlier: Sequence[Statement]) -> Exit | None:
        """The exit with stand-ins for its lost operands. None if one has no stand-in."""

        def first(value: str, type_: str | None) -> str | None:
            found = self._stand_ins.for_value(value, type_, label, earlier, decides=exit_.decides)
            return next(found, None)

        def mended(operands: Iterable[Operand]) -> Iterator[Operand | None]:
            for o in operands:
                yield first(o, None) if isinstance(o, str) and not self.scope.has(o, label) else o

        dialect, value, type_ = self._dialect, exit_.value, exit_.type
        if self._lacks_result(exit_):
            type_ = self._returned
            value = dialect.zero(type_ or "") or first(MISSING, type_)
        elif value is None and exit_.decides:
            type_ = type_ or (dialect.boolean if exit_.ending is Ending.BRANCH else dialect.word)()
            value = first(MISSING, type_)
        elif value is not None and not self.scope.has(value, label):
            value = first(value, type_ or (self._returned if exit_.returns else None))
        rest = list(mended(exit_.rest))
        action = exit_.action and self._statement(exit_.action, label, earlier)
        needs_value = exit_.decides or (exit_.returns and self._returned)
        if None in rest or (exit_.action and not action) or (needs_value and value is None):
            return None
        new = exit_._replace(value=value, type=type_, rest=tuple(filter(None, rest)), action=action)
        return exit_ if new == exit_ else new
