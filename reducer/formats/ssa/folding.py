"""Folds operations on constants, and those that change nothing. The function means what it did."""

import operator
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from ...edits import Aspect
from .dialect import Dialect, Simplifier
from .model import Function, Statement
from .repair import repair_function
from .statements import Site, per_function, without

_Binary = Callable[[int, int], int]


class _Arithmetic(NamedTuple):
    apply: _Binary  # to unsigned numbers
    neutral: int | None  # the right operand that changes nothing
    commutes: bool = False


_ARITHMETIC = {
    "add": _Arithmetic(operator.add, 0, commutes=True),
    "sub": _Arithmetic(operator.sub, 0),
    "mul": _Arithmetic(operator.mul, 1, commutes=True),
    "udiv": _Arithmetic(operator.floordiv, 1),
    "urem": _Arithmetic(operator.mod, None),
    "and": _Arithmetic(operator.and_, -1, commutes=True),
    "or": _Arithmetic(operator.or_, 0, commutes=True),
    "xor": _Arithmetic(operator.xor, 0, commutes=True),
    "shl": _Arithmetic(operator.lshift, 0),
    "lshr": _Arithmetic(operator.rshift, 0),
}
_ORDERS = {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")}
_COMPARISONS: dict[str, _Binary] = {"eq": operator.eq, "ne": operator.ne} | {
    sign + name: order for sign in "us" for name, order in _ORDERS.items()
}
_CASTS = ("zext", "sext", "trunc")
# `select` takes the condition first, `offset` an address and indices into it, and `copy` a value.
_ARITIES = (
    dict.fromkeys((*_ARITHMETIC, *_COMPARISONS), 2) | dict.fromkeys(_CASTS, 1) | {"select": 3}
)


def signed(number: int, width: int) -> int:
    """Reads the bits of an unsigned number as two's complement: 255 in 8 bits is -1."""
    sign = number >> (width - 1)
    return number - (sign << width)


class _Folder:
    """Finds the value to which each foldable statement of one function folds."""

    def __init__(self, dialect: Dialect, function: Function) -> None:
        self._dialect, self._function = dialect, function
        self.replacements: dict[str, str] = {}
        self._numbers: dict[str, int] = {}  # of the constants that folding has made

    def run(self, keys: Container[object] | None) -> dict[str, str]:
        """Folds the statements with these keys, or all for None, and what that makes foldable.

        Returns the replacement for each result.
        """
        function, replacements = self._function, self.replacements
        for label in function.dominators().reverse_postorder:
            for s in function.blocks[label].statements:
                is_chosen = (
                    keys is None or s.key in keys or not replacements.keys().isdisjoint(s.ids())
                )
                if s.result and is_chosen and (replacement := self._folded(s)):
                    replacements[s.result] = replacement
        return replacements

    def _folded(self, s: Statement) -> str | None:
        """Returns the value or constant that a statement always gives, if there is one."""
        if s.sources is not None:
            incoming = {self.replacements.get(value, value) for value in s.ids()} - {s.result}
            return incoming.pop() if len(incoming) == 1 else None
        if (found := self._dialect.operation(s)) is None:
            return None
        name, operands = found
        values = [self.replacements.get(value, value) for value in operands]
        numbers = [self._numbers.get(value, self._dialect.constant(value)) for value in values]
        if name not in ("offset", "copy") and len(operands) != _ARITIES.get(name):
            return None
        if name == "select":
            if numbers[0] is None:
                return values[1] if values[1] == values[2] else None
            return values[1 if numbers[0] else 2]
        source = self._type(s, operands[0])
        if name in ("offset", "copy"):
            return values[0] if source == s.type and all(n == 0 for n in numbers[1:]) else None
        if not (width := self._dialect.width(source)) or not self._dialect.width(s.type):
            return None
        numbers = [None if number is None else number % 2**width for number in numbers]
        if None in numbers:
            return _identity(name, values, numbers, width)
        return self._integer(s, _evaluate(name, [number or 0 for number in numbers], width))

    def _type(self, user: Statement, value: str) -> str | None:
        definition = self._function.definitions().get(value)
        return definition.type if definition else self._dialect.type_at(user, value)

    def _integer(self, s: Statement, number: int | None) -> str | None:
        if number is None or s.type is None:
            return None
        number %= 2 ** (self._dialect.width(s.type) or 1)
        self._numbers[constant := self._dialect.integer(s.type, number)] = number
        return constant


def _identity(name: str, values: list[str], numbers: list[int | None], width: int) -> str | None:
    """Folds an operation with an unknown operand, as in `x + 0`, `x & x` or `x * 0`."""
    if name not in _ARITHMETIC:
        return None
    _, neutral, commutes = _ARITHMETIC[name]
    if name in ("and", "or") and values[0] == values[1]:
        return values[0]
    for side in (1, 0) if commutes else (1,):
        if neutral is not None and numbers[side] == neutral % 2**width:
            return values[1 - side]
        if name in ("and", "mul") and numbers[side] == 0:
            return values[side]
    return None


def _evaluate(name: str, numbers: list[int], width: int) -> int | None:
    """Returns the result of an operation on constants, or None where it is undefined."""
    if name[0] == "s" and name not in _ARITHMETIC:
        numbers = [signed(number, width) for number in numbers]
    if name in _CASTS:
        return numbers[0]
    if name in _COMPARISONS:
        return int(_COMPARISONS[name](*numbers))
    left, right = numbers
    if (name in ("udiv", "urem") and not right) or (name in ("shl", "lshr") and right >= width):
        return None
    return _ARITHMETIC[name].apply(left, right)


def _parts(dialect: Dialect) -> list[Site]:
    functions = dialect.program.bodies().values()
    return [Site(f.title, key) for f in functions for key in _Folder(dialect, f).run(None)]


def _fold(dialect: Dialect, old: Function, sites: Sequence[Site]) -> Function | None:
    replacements = _Folder(dialect, old).run({site.key for site in sites})
    return repair_function(dialect, old, without(old, replacements), replacements, sweep=True)


CONSTANTS = Simplifier(Aspect.CONSTANTS, _parts, per_function(_fold))
