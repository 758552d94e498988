"""What operations compute in XIR, where that is not what they compute in `.cfg`."""

from collections.abc import Callable
from typing import Any

from ....compiler.ir import Op, Type
from ....compiler.ir.operations import fitted


def xir_meaning(op: Op, shared: Type, result: Type) -> Callable[[Any, Any], Any]:
    """Returns what an operation computes in XIR, where a `select` ignores the side that it does not
    choose. XIR has no `freeze`, so a compiler may well select beside an unwritten variable."""
    return _select if op is Op.SELECT else fitted(op, shared, result)


def _select(condition: int | None, sides: tuple[int | None, int | None]) -> int | None:
    if condition is None:
        return None
    return sides[0] if condition else sides[1]
