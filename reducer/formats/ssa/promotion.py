"""Turns a local variable that is only loaded and stored into values, with phis where they meet.

Each block into which the variable is live gets a tentative phi, and those with only one value are
then given up, so the cost is that of the variable's live range.
"""

from collections.abc import Sequence

from ....base.graph import representative
from ...edits import Aspect
from .dialect import Dialect, Simplifier
from .model import MISSING, Function, Statement, cached
from .repair import settle
from .standins import inherit
from .statements import Site, sweeping, without

_Accesses = list[tuple[str, Statement, str | None]]
"""A variable's loads and stores in file order, each with its block and any value stored."""


@cached
def _variables(function: Function, dialect: Dialect) -> dict[str, tuple[str, _Accesses]]:
    """The variables that can be promoted, each with the type that it holds and its accesses."""
    definitions = function.definitions()
    accesses: dict[str, _Accesses] = {
        n: [] for n, s in definitions.items() if s.op == dialect.local
    }
    types: dict[str, set[str | None]] = {name: set() for name in accesses}
    escaped: set[object] = set()
    for label, block in function.blocks.items() if accesses else ():
        escaped.update(block.exit.ids())
        for s in block.steps():
            address, value = dialect.access(s) or ("", None)
            if address in accesses:
                accesses[address].append((label, s, value))
                held = definitions.get(value) if value else s
                types[address].add(held.type if held else dialect.type_at(s, value or ""))
                escaped.update([value] if held is None or dialect.is_plain(held) else [address])
            elif s.op not in dialect.notes:
                escaped.update(s.operands)
    return {
        name: (type_, accesses[name])
        for name, found in types.items()
        if name not in escaped and len(found) == 1 and (type_ := found.pop())
    }


def _promote(dialect: Dialect, old: Function, sites: Sequence[Site]) -> Function | None:
    heirs: dict[str, str] = {}
    gone: set[object] = set()
    phis: dict[str, list[Statement]] = {}
    for site in sites:
        name = str(site.key)
        type_, accesses = _variables(old, dialect)[name]
        gone.update([name], (s.key for _, s, _ in accesses))
        for label, phi in _connect(dialect, old, name, type_, accesses, heirs):
            phis.setdefault(label, []).append(phi)
    function = without(old, gone)
    blocks = {
        label: function.blocks[label].with_statements((*new, *function.blocks[label].statements))
        for label, new in phis.items()
    }
    return settle(dialect, old, function.with_blocks(blocks), heirs, sweep=True)


def _connect(
    dialect: Dialect,
    function: Function,
    name: str,
    type_: str,
    accesses: _Accesses,
    heirs: dict[str, str],
) -> list[tuple[str, Statement]]:
    """Names an heir for each load, and gives the phis that those need, with their blocks."""

    def at_start(label: str) -> str:
        if (tentative := f"{name} at {label}") not in live:
            live[tentative] = label
            pending.append(label)
        return tentative

    live: dict[str, str] = {}
    pending: list[str] = []
    last: dict[str, str] = {}
    for label, statement, stored in accesses:
        if stored:
            last[label] = stored
        else:
            inherit(heirs, statement.result or "", last.get(label) or at_start(label))
    incoming: dict[str, list[str]] = {}
    while pending:
        label = pending.pop()
        incoming[at_start(label)] = [last.get(s) or at_start(s) for s in function.sources()[label]]

    initial = dialect.initial(function.definitions()[name]) or dialect.zero(type_) or MISSING
    count = len(incoming) + 1
    while len(incoming) < count:
        count = len(incoming)
        for tentative in list(reversed(incoming)):
            values = {representative(heirs, value) for value in incoming[tentative]} - {tentative}
            if len(values) < 2:
                inherit(heirs, tentative, values.pop() if values else initial)
                del incoming[tentative]
    phis = []
    for tentative, operands in incoming.items():
        heirs[tentative] = dialect.fresh_value()
        sources = tuple(function.sources()[live[tentative]])
        phi = dialect.phi(heirs[tentative], type_)._replace(
            operands=tuple(operands), sources=sources
        )
        phis.append((live[tentative], phi))
    return phis


def _parts(dialect: Dialect) -> list[Site]:
    functions = dialect.program.bodies().values()
    return [Site(f.title, name) for f in functions for name in _variables(f, dialect)]


LOCALS = Simplifier(Aspect.LOCALS, _parts, sweeping(_promote))
