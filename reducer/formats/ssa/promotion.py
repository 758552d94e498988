"""Promotes a local variable that is only loaded and stored to SSA values, as mem2reg does.

Each block into which the variable is live gets a tentative phi, and those with only one value are
then removed. That needs no dominance frontiers, and costs as much as the variable's live range.
"""

from collections.abc import Sequence

from ....base.graph import representative
from ...edits import Aspect
from .dialect import Dialect, Simplifier
from .model import MISSING, Function, Statement, cached
from .repair import repair_function
from .statements import Site, per_function, without
from .substitutes import add_replacement

_Accesses = list[tuple[str, Statement, str | None]]
"""A variable's loads and stores in file order, each with its block and any value stored."""


@cached
def _variables(function: Function, dialect: Dialect) -> dict[str, tuple[str, _Accesses]]:
    """Returns the variables that can be promoted, each with its type and its accesses."""
    definitions = function.definitions()
    accesses: dict[str, _Accesses] = {
        n: [] for n, s in definitions.items() if s.op == dialect.local
    }
    if not accesses:
        return {}
    types: dict[str, set[str | None]] = {name: set() for name in accesses}
    escaped: set[object] = set()
    for label, block in function.blocks.items():
        escaped.update(block.exit.ids())
        for s in block.steps():
            address, value = dialect.access(s) or ("", None)
            if address in accesses:
                accesses[address].append((label, s, value))
                held = definitions.get(value) if value else s
                types[address].add(held.type if held else dialect.type_at(s, value or ""))
                escaped.update(
                    [value] if held is None or dialect.is_replaceable(held) else [address]
                )
            elif s.op not in dialect.notes:
                escaped.update(s.operands)
    variables = {}
    for name, found in types.items():
        type_ = found.pop() if len(found) == 1 else None
        if type_ and name not in escaped:
            variables[name] = (type_, accesses[name])
    return variables


def _promote(dialect: Dialect, old: Function, sites: Sequence[Site]) -> Function | None:
    replacements: dict[str, str] = {}
    gone: set[object] = set()
    phis: dict[str, list[Statement]] = {}
    for site in sites:
        name = str(site.key)
        type_, accesses = _variables(old, dialect)[name]
        gone.update([name], (s.key for _, s, _ in accesses))
        for label, phi in _connect(dialect, old, name, type_, accesses, replacements):
            phis.setdefault(label, []).append(phi)
    function = without(old, gone)
    blocks = {
        label: function.blocks[label].with_statements((*new, *function.blocks[label].statements))
        for label, new in phis.items()
    }
    return repair_function(dialect, old, function.with_blocks(blocks), replacements, sweep=True)


def _connect(
    dialect: Dialect,
    function: Function,
    name: str,
    type_: str,
    accesses: _Accesses,
    replacements: dict[str, str],
) -> list[tuple[str, Statement]]:
    """Adds a replacement for each load of a variable, and returns the phis that those need.

    Each phi comes with the label of its block.
    """

    def at_start(label: str) -> str:
        """Returns the tentative phi that holds the variable on entry to a block."""
        if (tentative := f"{name} at {label}") not in live:
            live[tentative] = label
            pending.append(label)
        return tentative

    live: dict[str, str] = {}  # the block of each tentative phi
    pending: list[str] = []  # the blocks whose phi has no operands yet
    last: dict[str, str] = {}  # the last value that each block stores
    for label, statement, stored in accesses:
        if stored:
            last[label] = stored
        else:
            add_replacement(
                replacements, statement.result or "", last.get(label) or at_start(label)
            )
    incoming: dict[str, list[str]] = {}
    while pending:
        label = pending.pop()
        incoming[at_start(label)] = [last.get(s) or at_start(s) for s in function.sources()[label]]

    initial = dialect.initial(function.definitions()[name]) or dialect.zero(type_) or MISSING
    _remove_trivial_phis(incoming, initial, replacements)
    phis = []
    for tentative, operands in incoming.items():
        replacements[tentative] = dialect.fresh_value()
        sources = tuple(function.sources()[live[tentative]])
        phi = dialect.phi(replacements[tentative], type_)._replace(
            operands=tuple(operands), sources=sources
        )
        phis.append((live[tentative], phi))
    return phis


def _remove_trivial_phis(
    incoming: dict[str, list[str]], initial: str, replacements: dict[str, str]
) -> None:
    """Replaces each phi that has one value by that value, and one that has none by `initial`."""
    changed = True
    while changed:
        changed = False
        for phi in list(reversed(incoming)):
            values = {representative(replacements, value) for value in incoming[phi]} - {phi}
            if len(values) < 2:
                add_replacement(replacements, phi, values.pop() if values else initial)
                del incoming[phi]
                changed = True


def _parts(dialect: Dialect) -> list[Site]:
    functions = dialect.program.bodies().values()
    return [Site(f.title, name) for f in functions for name in _variables(f, dialect)]


LOCALS = Simplifier(Aspect.LOCALS, _parts, per_function(_promote))
