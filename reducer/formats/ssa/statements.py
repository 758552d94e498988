"""Deletes statements, and has what the other edits of the payload share."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

from ...edits import Aspect
from .dialect import Dialect, Simplifier
from .liveness import count_variable_conditions, dead_values
from .model import Function, Program, Statement
from .repair import repair_function
from .symbols import without_newly_unused


class Site(NamedTuple):
    """Names a statement as a part. The key stays the same through other edits."""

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


def per_function(
    edit: Callable[[Dialect, Function, list[_Part]], Function | None],
) -> Callable[[Dialect, Sequence[_Part]], Program | None]:
    """Turns an edit of one function into a `Simplifier.apply`, which also drops unused globals."""

    def apply(dialect: Dialect, parts: Sequence[_Part]) -> Program | None:
        program = in_each_function(edit, dialect, parts)
        return program and without_newly_unused(dialect, program)

    return apply


def removable(dialect: Dialect, function: Function) -> Iterator[Statement]:
    """Yields the statements that may be deleted one by one."""
    blocks = function.blocks.values()
    return (s for block in blocks for s in block.statements if s.op not in dialect.markers)


def without(function: Function, keys: Container[object]) -> Function:
    """Deletes the statements with these keys, and leaves their uses to the repair."""
    return function.with_blocks(
        {
            label: block.with_statements([s for s in block.statements if s.key not in keys])
            for label, block in function.blocks.items()
        }
    )


def repair_payload(
    dialect: Dialect,
    old: Function,
    function: Function,
    replacements: Mapping[str, str] | None = None,
    *,
    sweep: bool = True,
) -> Function | None:
    """Repairs an edit of the payload, but refuses one that makes a branch constant.

    That would change the control flow, which is left to the graph passes.
    """
    new = repair_function(dialect, old, function, replacements, sweep=sweep)
    return (
        new
        if new
        and count_variable_conditions(new, dialect) >= count_variable_conditions(old, dialect)
        else None
    )


def _statements(dialect: Dialect) -> list[Site]:
    functions = dialect.program.functions
    return [Site(f.title, s.key) for f in functions for s in removable(dialect, f)]


def _effects(dialect: Dialect) -> list[Site]:
    """Lists the dead values and then the side effects, since the first seldom matter."""
    unused, others = [], []
    for function in dialect.program.bodies().values():
        for s in removable(dialect, function):
            if s.result in dead_values(function, dialect) or s.op in dialect.notes:
                unused.append(Site(function.title, s.key))
            elif not dialect.is_pure(s):
                others.append(Site(function.title, s.key))
    return unused + others


def _delete_with_inputs(dialect: Dialect, old: Function, sites: list[Site]) -> Function | None:
    return repair_payload(dialect, old, without(old, {site.key for site in sites}))


def _delete(dialect: Dialect, old: Function, sites: list[Site]) -> Function | None:
    """Deletes statements.

    The inputs of a side effect or of a dead value stay, since they may be what the failure needs.
    """
    keys = {site.key for site in sites}
    chosen = (s for s in removable(dialect, old) if s.key in keys)
    sweep = all(dialect.is_pure(s) and s.result not in dead_values(old, dialect) for s in chosen)
    return repair_payload(dialect, old, without(old, keys), sweep=sweep)


EFFECTS = Simplifier(Aspect.EFFECTS, _effects, per_function(_delete_with_inputs))
STATEMENTS = Simplifier(Aspect.STATEMENTS, _statements, partial(in_each_function, _delete))
