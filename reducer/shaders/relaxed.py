"""Finds the values that `RelaxedPrecision` lets a driver hold in 16 bits.

A small integer is the same at either precision, and anything else becomes open. glslang decorates
all that it computes from `gl_SubgroupInvocationID` in this way, so they are the usual case.
"""

from typing import Any

from .declarations import Declarations
from .floats import Bounded
from .integers import MEANINGS
from .maths import COMPONENTWISE, GLSL
from .places import result_of
from .types import Kind, Type
from .values import OpenValue

_LOW_PRECISION = OpenValue("a value of RelaxedPrecision, which a driver may hold in 16 bits")
_SMALL = 1 << 15
"""Below this, an integer fits 16 bits whether it is taken as signed or not."""
_INHERITING = ("AccessChain", "InBoundsAccessChain", "CopyObject", "Load", "FunctionCall")
"""The result of each is relaxed if its first operand is."""
_BEFORE_STEPS = ("Phi", "Label", "FunctionParameter", "Line", "NoLine")


def narrowed(value: Any, _: Any = None) -> Any:
    if type(value) is tuple:
        return tuple(map(narrowed, value))
    if isinstance(value, float | Bounded) or (type(value) is int and value >= _SMALL):
        return _LOW_PRECISION
    return value


def narrowings(module: Declarations) -> dict[int, list[int]]:
    """Returns the values to narrow just before each instruction, by its place.

    An operand is narrowed where it lies, so it is open for later uses at full precision too.
    """
    relaxed = {target for target, name in module.decorations if name == "RelaxedPrecision"}
    structs = {target[0] for target in relaxed if isinstance(target, tuple)}
    found: dict[int, list[int]] = {}
    made: list[int] = []
    for at, (op, words) in enumerate(module.code):
        if made and op not in _BEFORE_STEPS:
            found[at], made = made, []
        if op == "Store" and words[0] in relaxed:
            found.setdefault(at, []).append(words[1])
        if not words[1:] or result_of((op, words)) != words[1] or words[0] not in module.types:
            continue
        type_, result = module.types[words[0]], words[1]
        inherits = op in _INHERITING and words[2] in relaxed
        if inherits or (op == "Variable" and _holds(type_, structs)):
            relaxed.add(result)
        if result in relaxed and op != "Function" and type_.kind not in (Kind.POINTER, Kind.OTHER):
            found.setdefault(at, []).extend(_operands(op, words))
            made.append(result)
    return found


def _holds(type_: Type, structs: set[int]) -> bool:
    return type_.id in structs or any(_holds(part, structs) for part in type_.parts)


def _operands(op: str, words: tuple[int, ...]) -> tuple[int, ...]:
    """Returns those whose high bits may reach the low ones of the result."""
    if op == "ExtInst":
        return words[4:5] if GLSL.get(words[3]) in ("Modf", "Frexp") else words[4:]
    if op.startswith("GroupNonUniform") and op.endswith(("Min", "Max")):
        return words[4:5]
    is_arithmetic = op in MEANINGS or op in COMPONENTWISE or op.startswith(("Convert", "Bitcast"))
    return words[2:] if is_arithmetic else ()
