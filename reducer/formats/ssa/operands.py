"""Cuts the flow of values: what a statement computed comes from somewhere plainer instead."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...edits import Aspect
from .dialect import Dialect, Simplifier
from .model import ADDED, Function, Statement
from .signatures import is_free, used
from .statements import Site, removable, settle_payload, sweeping, without


class Forward(NamedTuple):
    function: str
    value: str
    operand: str


def values(dialect: Dialect, function: Function) -> Iterator[tuple[str, str, Statement]]:
    """Those that are used, and that others can replace; each with its type and its definition."""
    wanted = used(function, dialect)
    for s in removable(dialect, function):
        if s.result and s.result in wanted and s.type and dialect.is_plain(s):
            yield s.result, s.type, s


def _forwards(dialect: Dialect) -> list[Forward]:
    parts = []
    for function in dialect.program.bodies().values():
        for value, type_, statement in values(dialect, function):
            for operand in statement.ids() if statement.sources is None else ():
                source = function.definitions().get(operand)
                if source and source.type == type_ and dialect.is_plain(source):
                    parts.append(Forward(function.title, value, operand))
    return parts


def _forward(dialect: Dialect, old: Function, parts: Sequence[Forward]) -> Function | None:
    heirs = {part.value: part.operand for part in reversed(parts)}
    return settle_payload(dialect, old, without(old, heirs), heirs)


def _inputs(dialect: Dialect) -> list[Site]:
    parts = []
    for function in dialect.program.bodies().values():
        if is_free(dialect, function):
            operands = dict.fromkeys(value for s in function.steps() for value in s.ids())
            parts += [Site(function.title, value) for value in operands if dialect.is_global(value)]
            parts += [Site(function.title, value) for value, _, _ in values(dialect, function)]
    return parts


def _to_parameters(dialect: Dialect, old: Function, sites: Sequence[Site]) -> Function | None:
    heirs, parameters = {}, list(old.parameters)
    for value in (str(site.key) for site in sites):
        type_ = _type_of(dialect, old, value)
        if type_ and (new := dialect.parameter(old, dialect.fresh_value(), type_)):
            heirs[value] = new.result or ""
            parameters.append(new._replace(key=ADDED))
    function = dialect.with_signature(without(old, heirs)._replace(parameters=tuple(parameters)))
    return settle_payload(dialect, old, function, heirs)


def _type_of(dialect: Dialect, function: Function, value: str) -> str | None:
    if definition := function.definitions().get(value):
        return definition.type
    return next((dialect.type_at(s, value) for s in function.steps() if value in s.operands), None)


OPERANDS = Simplifier(Aspect.OPERANDS, _forwards, sweeping(_forward))
INPUTS = Simplifier(Aspect.INPUTS, _inputs, sweeping(_to_parameters))
