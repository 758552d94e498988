"""Replaces values by constants, where a new parameter cannot replace them."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle, product
from typing import NamedTuple

from ...edits import Aspect
from ...outline import Ending
from .dialect import Dialect, Simplifier
from .model import Exit, Function, Statement
from .operands import values
from .repair import settle
from .signatures import is_free
from .statements import settle_payload, sweeping, without

_FEW_BRANCHES = 3  # up to so many, every combination of ways is tried; more all go one way


class Constant(NamedTuple):
    function: str
    value: str
    is_zero: bool


class Numbering(NamedTuple):
    """A phi only tells which edge was taken."""

    function: str
    value: str


class Decision(NamedTuple):
    function: str
    value: str
    ways: tuple[int, ...]  # for each branch that is decided


_Part = Constant | Numbering | Decision


def _decided(dialect: Dialect, function: Function, value: str) -> list[tuple[str, Exit]]:
    """The branches on a value. If there are few, the constant branches too, whose way may
    change."""
    exits = [(b, e) for b, e in function.exits().items() if e.decides and e.value]
    own = [(b, e) for b, e in exits if e.value == value]
    fixed = [
        (b, e)
        for b, e in exits
        if e.ending is Ending.BRANCH and dialect.constant(e.value or "") is not None
    ]
    return own + fixed if len(own + fixed) <= _FEW_BRANCHES else own


def _parts(dialect: Dialect, function: Function) -> Iterator[_Part]:
    """The values that could become constants.

    A condition is offered only in a function with no callers, where a parameter was tried first.
    """
    conditions = [block.exit.value for block in function.blocks.values() if block.exit.decides]
    for value, type_, statement in values(dialect, function):
        if value in conditions and dialect.width(type_) == 1 and is_free(dialect, function):
            count = len(_decided(dialect, function, value))
            ways = product((1, 0), repeat=count if count <= _FEW_BRANCHES else 1)
            yield from (Decision(function.title, value, each) for each in ways)
        elif value not in conditions and not dialect.address(type_):
            yield Constant(function.title, value, is_zero=True)
            yield from [Constant(function.title, value, is_zero=False)] * bool(dialect.one(type_))
            if (
                statement.sources
                and (dialect.width(type_) or 0) >= len(statement.sources).bit_length()
            ):
                yield Numbering(function.title, value)


def _apply(dialect: Dialect, old: Function, parts: Sequence[_Part]) -> Function | None:
    function, heirs = old, dict[str, str]()
    for part in {part.value: part for part in reversed(parts)}.values():
        type_ = old.definitions()[part.value].type or ""
        match part:
            case Constant(_, value, is_zero):
                constant = (dialect.zero if is_zero else dialect.one)(type_)
                heirs |= {value: constant} if constant else {}
            case Numbering(_, value):
                function = function.rewritten(partial(_numbered, dialect, value))
            case Decision(_, value, ways):
                exits = _decided(dialect, old, value)
                decided = zip(exits, cycle(dialect.integer(type_, way) for way in ways))
                function = function.with_exits({b: e._replace(value=v) for (b, e), v in decided})
    if any(isinstance(part, Decision) for part in parts):
        return settle(dialect, old, without(function, heirs), heirs, sweep=True)
    return settle_payload(dialect, old, without(function, heirs), heirs)


def _numbered(dialect: Dialect, value: str, phi: Statement) -> Statement:
    if phi.result != value or not phi.sources:
        return phi
    numbers = (dialect.integer(phi.type or "", phi.sources.index(source)) for source in phi.sources)
    return phi._replace(operands=tuple(numbers))


def _all_parts(free: bool, dialect: Dialect) -> list[_Part]:
    functions = [f for f in dialect.program.bodies().values() if is_free(dialect, f) == free]
    return [part for function in functions for part in _parts(dialect, function)]


LAST_RESORT = Simplifier(Aspect.LITERALS, partial(_all_parts, True), sweeping(_apply))
FIXED_SIGNATURE = Simplifier(Aspect.OPERANDS, partial(_all_parts, False), sweeping(_apply))
