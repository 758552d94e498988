"""Cuts the flow of values: one of a statement's operands, or a new parameter, replaces it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...edits import Aspect
from .dialect import Dialect, Simplifier
from .model import ADDED, Function, Statement
from .signatures import is_uncalled, used
from .statements import Site, per_function, removable, repair_payload, without


class ForwardOperand(NamedTuple):
    """The uses of a value take one of its operands instead: `%y = add %x, 1` becomes `%x`."""

    function: str
    value: str
    operand: str


def values(dialect: Dialect, function: Function) -> Iterator[tuple[str, str, Statement]]:
    """Yields each value that is used and can be replaced, with its type and its definition."""
    wanted = used(function, dialect)
    for s in removable(dialect, function):
        if s.result and s.result in wanted and s.type and dialect.is_replaceable(s):
            yield s.result, s.type, s


def _forwards(dialect: Dialect) -> list[ForwardOperand]:
    parts = []
    for function in dialect.program.bodies().values():
        for value, type_, statement in values(dialect, function):
            if statement.sources is not None:
                continue  # a phi's operands need not dominate its uses
            for operand in statement.ids():
                source = function.definitions().get(operand)
                if source and source.type == type_ and dialect.is_replaceable(source):
                    parts.append(ForwardOperand(function.title, value, operand))
    return parts


def _forward(dialect: Dialect, old: Function, parts: Sequence[ForwardOperand]) -> Function | None:
    replacements = {part.value: part.operand for part in reversed(parts)}
    return repair_payload(dialect, old, without(old, replacements), replacements)


def _inputs(dialect: Dialect) -> list[Site]:
    """Lists the globals and values that could become parameters of a function with no callers."""
    parts = []
    for function in dialect.program.bodies().values():
        if is_uncalled(dialect, function):
            operands = dict.fromkeys(value for s in function.steps() for value in s.ids())
            parts += [Site(function.title, value) for value in operands if dialect.is_global(value)]
            parts += [Site(function.title, value) for value, _, _ in values(dialect, function)]
    return parts


def _to_parameters(dialect: Dialect, old: Function, sites: Sequence[Site]) -> Function | None:
    replacements, parameters = {}, list(old.parameters)
    for value in (str(site.key) for site in sites):
        type_ = _type_of(dialect, old, value)
        new = dialect.parameter(old, dialect.fresh_value(), type_) if type_ else None
        if new:
            replacements[value] = new.result or ""
            parameters.append(new._replace(key=ADDED))
    function = dialect.with_signature(
        without(old, replacements)._replace(parameters=tuple(parameters))
    )
    return repair_payload(dialect, old, function, replacements)


def _type_of(dialect: Dialect, function: Function, value: str) -> str | None:
    if definition := function.definitions().get(value):
        return definition.type
    return next((dialect.type_at(s, value) for s in function.steps() if value in s.operands), None)


OPERANDS = Simplifier(Aspect.OPERANDS, _forwards, per_function(_forward))
INPUTS = Simplifier(Aspect.INPUTS, _inputs, per_function(_to_parameters))
