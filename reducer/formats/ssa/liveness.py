"""Finds the values that a function needs, and deletes those that an edit has left dead."""

from collections import defaultdict
from collections.abc import Iterable

from ....base.graph import distances
from .dialect import Dialect
from .model import ADDED, Block, Function, Statement, cached
from .scope import def_use


def backward_slice(function: Function, values: Iterable[object]) -> set[object]:
    """Returns these values, and all that they are computed from.

    This walks the definitions directly. It runs for every candidate, so it builds no graph first.
    """
    found, definitions = set(values), function.definitions()
    pending = list(found)
    while pending:
        if definition := definitions.get(pending.pop()):  # type: ignore[call-overload]
            for operand in definition.operands:
                if operand not in found:
                    found.add(operand)
                    pending.append(operand)
    return found


@cached
def _roots(block: Block, dialect: Dialect) -> tuple[object, ...]:
    """Returns what a block's side effects and exit use, and the results of its side effects."""
    roots: list[object] = [*block.exit.ids()]
    for s in block.steps():
        if s is block.exit.action or not (dialect.is_pure(s) or s.op in dialect.notes):
            roots += (s.result, *s.operands)
    return tuple(roots)


@cached
def dead_values(function: Function, dialect: Dialect) -> set[str]:
    """Returns the values and parameters on which no side effect and no exit depends."""
    roots = (root for block in function.blocks.values() for root in _roots(block, dialect))
    return function.definitions().keys() - backward_slice(function, roots)


def without_dead_values(dialect: Dialect, old: Function, function: Function) -> Function:
    """Deletes the values that an edit has left dead.

    What was dead before the edit stays: it may be the bug, and has a pass of its own.
    """
    original = {parameter.result for parameter in function.parameters if parameter.key != ADDED}
    unused = dead_values(function, dialect) - original
    if unused:
        unused -= backward_slice(function, unused & dead_values(old, dialect))
    if not unused:
        return function

    def stays(s: Statement) -> bool:
        return s.result not in unused and (s.op not in dialect.notes or unused.isdisjoint(s.ids()))

    if not all(map(stays, function.parameters)):
        parameters = tuple(filter(stays, function.parameters))
        function = dialect.with_signature(function._replace(parameters=parameters))
    return function.with_blocks(
        {
            label: block.with_statements([s for s in block.statements if stays(s)])
            for label, block in function.blocks.items()
            if not (
                unused.isdisjoint(def_use(block).results)
                and unused.isdisjoint(def_use(block).inputs)
            )
        }
    )


@cached
def count_variable_conditions(function: Function, dialect: Dialect) -> int:
    """Counts the branches and switches whose condition is not computed from constants alone."""
    conditions = [b.exit.value or "" for b in function.blocks.values() if b.exit.decides]
    definitions = function.definitions()
    users, sources = defaultdict[str, list[str]](list), []
    for value in backward_slice(function, conditions):
        if not isinstance(value, str):
            continue
        if (definition := definitions.get(value)) is None:
            if value in dialect.program.definitions() and dialect.constant(value) is None:
                sources.append(value)
        elif dialect.operation(definition):
            for operand in definition.ids():
                users[operand].append(value)
        else:
            sources.append(value)
    varying = distances(users, sources)
    return sum(condition in varying for condition in conditions)
