"""Which values a function needs, and the sweep of those that an edit left unused."""

from collections import defaultdict
from collections.abc import Iterable

from ....base.graph import distances
from .dialect import Dialect
from .model import ADDED, Block, Function, Statement, cached
from .scope import flow


def closure(function: Function, values: Iterable[object]) -> set[object]:
    """These values, and all that they are computed from."""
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
    """What its effects and its exit use, and the results of its effects."""
    roots: list[object] = [*block.exit.ids()]
    for s in block.steps():
        if s is block.exit.action or not (dialect.is_pure(s) or s.op in dialect.notes):
            roots += (s.result, *s.operands)
    return tuple(roots)


@cached
def idle(function: Function, dialect: Dialect) -> set[str]:
    """The values and parameters on which no effect and no exit depends."""
    roots = (root for block in function.blocks.values() for root in _roots(block, dialect))
    return function.definitions().keys() - closure(function, roots)


def swept(dialect: Dialect, old: Function, function: Function) -> Function:
    """Deletes the values that an edit left unused.

    What was unused before the edit stays: it may be the bug, and has a pass of its own.
    """
    own = {parameter.result for parameter in function.parameters if parameter.key != ADDED}
    unused = idle(function, dialect) - own
    if unused:
        unused -= closure(function, unused & idle(old, dialect))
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
                unused.isdisjoint(flow(block).results) and unused.isdisjoint(flow(block).inputs)
            )
        }
    )


@cached
def real_conditions(function: Function, dialect: Dialect) -> int:
    """How many branches and switches decide on something that is not computed from constants."""
    conditions = [b.exit.value or "" for b in function.blocks.values() if b.exit.decides]
    definitions = function.definitions()
    users, sources = defaultdict[str, list[str]](list), []
    for value in closure(function, conditions):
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
