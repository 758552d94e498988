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
from .repair import repair_function
from .signatures import is_uncalled
from .statements import per_function, repair_payload, without

# Up to this many branches, every combination of directions is tried, which is eight candidates.
# More branches all go in the same direction.
_FEW_BRANCHES = 3


class Constant(NamedTuple):
    """A value becomes zero, or one."""

    function: str
    value: str
    is_zero: bool


class Numbering(NamedTuple):
    """A phi gets a different constant for each edge, and so only tells which was taken."""

    function: str
    value: str


class Decision(NamedTuple):
    """The branches on a condition get constant conditions."""

    function: str
    value: str
    directions: tuple[int, ...]  # 1 or 0, for each branch that is decided


_Part = Constant | Numbering | Decision


def _decided(dialect: Dialect, function: Function, value: str) -> list[tuple[str, Exit]]:
    """Lists the branches on a value, and if there are few, the constant branches too.

    Those may then change direction along with it.
    """
    exits = [(b, e) for b, e in function.exits().items() if e.decides and e.value]
    on_value = [(b, e) for b, e in exits if e.value == value]
    fixed = [
        (b, e)
        for b, e in exits
        if e.ending is Ending.BRANCH and dialect.constant(e.value or "") is not None
    ]
    return on_value + fixed if len(on_value + fixed) <= _FEW_BRANCHES else on_value


def _parts(dialect: Dialect, function: Function) -> Iterator[_Part]:
    """Yields the ways in which a function's values could become constants.

    A condition is offered only in a function with no callers, where a parameter was tried first.
    """
    conditions = [block.exit.value for block in function.blocks.values() if block.exit.decides]
    for value, type_, statement in values(dialect, function):
        if value in conditions and dialect.width(type_) == 1 and is_uncalled(dialect, function):
            count = len(_decided(dialect, function, value))
            directions = product((1, 0), repeat=count if count <= _FEW_BRANCHES else 1)
            yield from (Decision(function.title, value, each) for each in directions)
        elif value not in conditions and not dialect.address(type_):
            yield Constant(function.title, value, is_zero=True)
            if dialect.one(type_):
                yield Constant(function.title, value, is_zero=False)
            edges = len(statement.sources or ())
            if edges and (dialect.width(type_) or 0) >= edges.bit_length():
                yield Numbering(function.title, value)


def _apply(dialect: Dialect, old: Function, parts: Sequence[_Part]) -> Function | None:
    function, replacements = old, dict[str, str]()
    for part in {part.value: part for part in reversed(parts)}.values():
        type_ = old.definitions()[part.value].type or ""
        match part:
            case Constant(_, value, is_zero):
                constant = (dialect.zero if is_zero else dialect.one)(type_)
                if constant:
                    replacements[value] = constant
            case Numbering(_, value):
                function = function.rewritten(partial(_numbered, dialect, value))
            case Decision(_, value, directions):
                exits = _decided(dialect, old, value)
                decided = zip(
                    exits, cycle(dialect.integer(type_, direction) for direction in directions)
                )
                function = function.with_exits({b: e._replace(value=v) for (b, e), v in decided})
    if any(isinstance(part, Decision) for part in parts):
        return repair_function(
            dialect, old, without(function, replacements), replacements, sweep=True
        )
    return repair_payload(dialect, old, without(function, replacements), replacements)


def _numbered(dialect: Dialect, value: str, phi: Statement) -> Statement:
    if phi.result != value or not phi.sources:
        return phi
    numbers = (dialect.integer(phi.type or "", phi.sources.index(source)) for source in phi.sources)
    return phi._replace(operands=tuple(numbers))


def _all_parts(uncalled: bool, dialect: Dialect) -> list[_Part]:
    functions = [
        f for f in dialect.program.bodies().values() if is_uncalled(dialect, f) == uncalled
    ]
    return [part for function in functions for part in _parts(dialect, function)]


# Where parameters can be added, constants wait for a pass of their own. Elsewhere they are the only
# way to cut a value off from its operands, and so are tried along with other operands.
LAST_RESORT = Simplifier(Aspect.LITERALS, partial(_all_parts, True), per_function(_apply))
FIXED_SIGNATURE = Simplifier(Aspect.OPERANDS, partial(_all_parts, False), per_function(_apply))
