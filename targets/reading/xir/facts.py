"""What is known of a function's values before it runs. It only saves checks that cannot fail."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ....compiler.ir import BITS, Const
from ....reducer.formats.ssa.model import Statement
from .values import Scalar, Value, word_of


@dataclass(frozen=True, slots=True)
class Bounds:
    """What is known of an integer before the module runs, reading it as unsigned."""

    least: int = 0
    most: int = 2**64


class Facts:
    def __init__(self, definitions: Mapping[str, Statement], value: Callable[[str], Value]) -> None:
        self._definitions, self._value = definitions, value

    def _computed_by(self, word: str, id_: str) -> Sequence[str]:
        """Returns the two operands of the arithmetic that defines an id, if it has this word."""
        definition = self._definitions.get(id_)
        if definition and definition.op == "arithmetic" and word_of(definition) == word:
            ids = definition.ids()
            if len(ids) == 2:
                return ids
        return ()

    def constant(self, id_: str) -> int | None:
        """Returns an id's value, if it is a constant that is not negative."""
        match self._value(id_):
            case Scalar(Const(type_, value)) if 0 <= value < 2 ** (BITS[type_] - 1):
                return value
        return None

    def bounds(self, id_: str) -> Bounds:
        """Returns the range of a constant, or of a remainder, mask or maximum with one."""
        value, constant = self._value(id_), self.constant(id_)
        if constant is not None:
            return Bounds(constant, constant)
        if not isinstance(value, Scalar) or value.type.is_signed:
            return Bounds()
        for word in ("binary_mod", "binary_bit_and", "max"):
            operands = self._computed_by(word, id_)
            if operands and (right := self.constant(operands[1])):
                if word == "max":
                    return Bounds(least=right)
                return Bounds(most=right - 1 if word == "binary_mod" else right)
        return Bounds()

    def own_word(self, id_: str, length: int) -> str | None:
        """Returns `k`, if the id is computed as `dispatch_id.x * length + k`."""
        if not (terms := self._computed_by("binary_add", id_)):
            return None
        if not (factors := self._computed_by("binary_mul", terms[0])):
            return None
        if not (component := self._computed_by("extract", factors[0])):
            return None
        constants = self.constant(component[1]), self.constant(factors[1])
        return terms[1] if constants == (0, length) else None
