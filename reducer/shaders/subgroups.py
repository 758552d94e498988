"""What a subgroup operation gives each of the invocations that run it together."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

from .arithmetic import function_of
from .blocks import Piece, Shader
from .floats import compare
from .integers import lowest_bit
from .invocation import Invocation
from .types import Kind, Type, split
from .values import OpenValue, Undefined, UndefinedValue, Unknown, Unsupported, unknown_among

SIZES = (32, 4, 8, 16, 64, 128)
"""The subgroup sizes that Vulkan allows with these operations. The first is the usual one."""
_REDUCE, _INCLUSIVE, _EXCLUSIVE, _CLUSTERED = range(4)
_QUAD = 4
_SOURCES: dict[str, Callable[[int, int], int]] = {
    "Broadcast": lambda _, source: source,
    "Shuffle": lambda _, source: source,
    "ShuffleXor": operator.xor,
    "ShuffleUp": operator.sub,
    "ShuffleDown": operator.add,
    "QuadBroadcast": lambda lane, index: lane - lane % _QUAD + index if index < _QUAD else -1,
    "QuadSwap": lambda lane, direction: lane ^ direction + 1,
}
"""The lane whose value a lane gets, from its own number and its second operand."""
_ARITHMETIC = {"IAdd", "FAdd", "IMul", "FMul", "SMin", "UMin", "FMin", "SMax", "UMax", "FMax"}
_ARITHMETIC |= {kind + name for kind in ("Bitwise", "Logical") for name in ("And", "Or", "Xor")}


def as_ballot(bits: Any) -> tuple[Any, ...]:
    return tuple(split(bits, 128, 32))


def run(shader: Shader, piece: Piece, lanes: Mapping[int, Invocation], size: int) -> None:
    """Runs the operation that ends a piece, for the invocations that are active, by their lanes."""
    name, at = piece.end.removeprefix("GroupNonUniform"), piece.at
    type_id, result, _, *operands = piece.words
    operation = _REDUCE
    if name in _ARITHMETIC or name == "BallotBitCount":
        operation = operands.pop(0)
    if operation > _CLUSTERED:
        raise Unsupported("a partitioned subgroup operation", at)
    given = {lane: [each.values[k] for k in operands] for lane, each in sorted(lanes.items())}
    type_ = shader.types[type_id]
    if name in _ARITHMETIC:
        found = _combined(name, type_, operation, given, size, at)
    elif name in _SOURCES:
        found = _shuffled(name, type_, given, at)
    elif "Ballot" in name and name != "Ballot":
        found = {k: _of_ballot(name, operation, k, size, at, *own) for k, own in given.items()}
    elif name == "Elect":
        found = {lane: lane == min(given) for lane in given}
    else:
        found = dict.fromkeys(given, _vote(name, {k: own[0] for k, own in given.items()}, at))
    for lane, invocation in lanes.items():
        invocation.values[result] = found[lane]


def _vote(name: str, values: Mapping[int, Any], at: int) -> Any:
    first = next(iter(values.values()))
    if name == "BroadcastFirst":
        return first
    if name == "AllEqual":
        values = dict(enumerate(_equalities(first, list(values.values()))))
    elif name not in ("All", "Any", "Ballot"):
        raise Unsupported(f"OpGroupNonUniform{name}", at)
    if any(isinstance(each, Unknown) for each in values.values()):
        unknown = unknown_among(*values.values())
        return as_ballot(unknown) if name == "Ballot" else unknown
    if name == "Ballot":
        return as_ballot(sum(1 << lane for lane, is_set in values.items() if is_set))
    return any(values.values()) if name == "Any" else all(values.values())


def _equalities(first: Any, values: Sequence[Any]) -> list[Any]:
    if type(first) is tuple:
        return [
            x for k, part in enumerate(first) for x in _equalities(part, [v[k] for v in values])
        ]
    return [compare(operator.eq, first, each) for each in values]


def _shuffled(name: str, type_: Type, given: Mapping[int, Any], at: int) -> dict[int, Any]:
    inactive = type_.filled(UndefinedValue("the value of a lane that is not active", at))
    found = {}
    for lane, (_, operand) in given.items():
        if isinstance(operand, Unknown):
            found[lane] = type_.filled(operand)
            continue
        if "Shuffle" not in name and operand != next(iter(given.values()))[1]:
            raise Undefined("broadcasts from a lane that is not the same for every lane", at)
        source = _SOURCES[name](lane, operand)
        found[lane] = given[source][0] if source in given else inactive
    return found


def _of_ballot(
    name: str, operation: int, lane: int, size: int, at: int, ballot: Any, index: Any = 0
) -> Any:
    words = ballot[: -(-size // 32)]
    if any(isinstance(each, Unknown) for each in (*words, index)):
        return unknown_among(*words, index)
    bits = sum(word << 32 * k for k, word in enumerate(words)) % (1 << size)
    if name == "BallotBitCount":
        counted = {_REDUCE: size, _INCLUSIVE: lane + 1, _EXCLUSIVE: lane}[operation]
        return (bits % (1 << counted)).bit_count()
    if name == "InverseBallot":
        return bool(bits >> lane & 1)
    if name == "BallotBitExtract" and index < size:
        return bool(bits >> index & 1)
    if name == "BallotBitExtract" or not bits:
        return UndefinedValue("a bit that a ballot does not have", at)
    return lowest_bit(bits) if name == "BallotFindLSB" else bits.bit_length() - 1


def _combined(
    name: str, type_: Type, operation: int, given: Mapping[int, Any], size: int, at: int
) -> dict[int, Any]:
    """Reduces or scans. The bound on a float holds for whatever order a device takes."""
    op = "LogicalNotEqual" if name == "LogicalXor" else name
    combine = function_of(op, type_, (type_, type_), (), at)
    assert combine
    if operation in (_REDUCE, _CLUSTERED):
        cluster = next(iter(given.values()))[1] if operation == _CLUSTERED else size
        if cluster > size:
            raise Undefined(f"has a cluster of {cluster}, which is larger than the subgroup", at)
        clusters: dict[int, list[Any]] = {}
        for lane, own in given.items():
            clusters.setdefault(lane // cluster, []).append(own[0])
        totals = dict(zip(clusters, map(partial(reduce, combine), clusters.values()), strict=True))
        return {lane: totals[lane // cluster] for lane in given}
    found, total = {}, None
    for lane, (value,) in given.items():
        before = type_.filled(_identity(name, type_.scalar)) if total is None else total
        total = value if total is None else combine(total, value)
        found[lane] = total if operation == _INCLUSIVE else before
    return found


def _identity(name: str, scalar: Type) -> Any:
    if scalar.kind is Kind.FLOAT:
        return {"FAdd": 0.0, "FMul": 1.0}.get(name, OpenValue("an infinity"))
    if scalar.kind is Kind.BOOL:
        return name == "LogicalAnd"
    ones = (1 << scalar.width) - 1
    extremes = {"SMin": ones >> 1, "SMax": (ones >> 1) + 1, "UMin": ones, "BitwiseAnd": ones}
    return {"IMul": 1, **extremes}.get(name, 0)
