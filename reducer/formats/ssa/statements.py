"""Deletes statements. A part names its function and a key, so it outlives other edits."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

from ...edits import Aspect
from .dialect import Dialect, Simplifier
from .liveness import idle, real_conditions
from .model import Function, Program, Statement
from .repair import settle
from .symbols import without_orphans


class Site(NamedTuple):
    function: str
    key: str | int


class _Local(Protocol):
    @property
    def function(self) -> str: ...


_Part = TypeVar("_Part", bound=_Local)


def in_each_function(
    edit: Callable[[Dialect, Function, list[_Part]], Function | None],
    dialect: Dialect,
    parts: Sequence[_Part],
) -> Program | None:
    """Makes one edit of each function that the parts name."""
    by_function: dict[str, list[_Part]] = {}
    for part in parts:
        by_function.setdefault(part.function, []).append(part)
    functions = []
    for title, chosen in by_function.items():
        if (function := edit(dialect, dialect.program.bodies()[title], chosen)) is None:
            return None
        functions.append(function)
    return dialect.program.with_functions(functions)


def sweeping(
    edit: Callable[[Dialect, Function, list[_Part]], Function | None],
) -> Callable[[Dialect, Sequence[_Part]], Program | None]:
    """Like `in_each_function`, and the globals that are then unused go too."""

    def apply(dialect: Dialect, parts: Sequence[_Part]) -> Program | None:
        program = in_each_function(edit, dialect, parts)
        return program and without_orphans(dialect, program)

    return apply


def removable(dialect: Dialect, function: Function) -> Iterator[Statement]:
    blocks = function.blocks.values()
    return (s for block in blocks for s in block.statements if s.op not in dialect.markers)


def without(function: Function, keys: Container[object]) -> Function:
    return function.with_blocks(
        {
            label: block.with_statements([s for s in block.statements if s.key not in keys])
            for label, block in function.blocks.items()
        }
    )


def settle_payload(
    dialect: Dialect,
    old: Function,
    function: Function,
    heirs: Mapping[str, str] | None = None,
    *,
    sweep: bool = True,
) -> Function | None:
    """Like `settle`, but refuses an edit that makes a branch constant, since changes to the control
    flow are left to the graph passes."""
    new = settle(dialect, old, function, heirs, sweep=sweep)
    return new if new and real_conditions(new, dialect) >= real_conditions(old, dialect) else None


def _statements(dialect: Dialect) -> list[Site]:
    functions = dialect.program.functions
    return [Site(f.title, s.key) for f in functions for s in removable(dialect, f)]


def _effects(dialect: Dialect) -> list[Site]:
    """The unused values first, since they are the least likely to matter."""
    unused, others = [], []
    for function in dialect.program.bodies().values():
        for s in removable(dialect, function):
            if s.result in idle(function, dialect) or s.op in dialect.notes:
                unused.append(Site(function.title, s.key))
            elif not dialect.is_pure(s):
                others.append(Site(function.title, s.key))
    return unused + others


def _delete_with_inputs(dialect: Dialect, old: Function, sites: list[Site]) -> Function | None:
    return settle_payload(dialect, old, without(old, {site.key for site in sites}))


def _delete(dialect: Dialect, old: Function, sites: list[Site]) -> Function | None:
    """Deletes statements. The inputs of an effect or of an unused value stay, since they may be
    what the failure needs."""
    keys = {site.key for site in sites}
    chosen = (s for s in removable(dialect, old) if s.key in keys)
    sweep = all(dialect.is_pure(s) and s.result not in idle(old, dialect) for s in chosen)
    return settle_payload(dialect, old, without(old, keys), sweep=sweep)


EFFECTS = Simplifier(Aspect.EFFECTS, _effects, sweeping(_delete_with_inputs))
STATEMENTS = Simplifier(Aspect.STATEMENTS, _statements, partial(in_each_function, _delete))
