"""The operations at which the threads of a workgroup meet: barriers and cross-lane operations."""

import re
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import partial, reduce
from typing import NamedTuple

from . import integers
from .types import SizedType
from .values import (
    OPEN,
    UNKNOWN,
    Operation,
    Value,
    number,
    poison_or_unknown,
)

Operands = Mapping[int, Sequence[Value]]
"""The operands of each lane that takes part."""
Combine = Callable[[Operands, int], Value]
"""Returns the result for one lane."""


class Scope(Enum):
    """Which threads take part in an operation."""

    GROUP = "all the threads of the workgroup"
    MASK = "the lanes of the warp that its first operand names"
    WARP = "the lanes of the warp that reach it together"


class Collective(NamedTuple):
    """An operation that several threads execute together."""

    name: str
    scope: Scope
    combine: Combine
    orders_memory: bool = False
    is_aligned: bool = True  # all threads must reach the same instruction


def _nothing(operands: Operands, lane: int) -> Value:
    return OPEN


def _of_votes(result: Callable[[list[int], int], int]) -> Combine:
    """Makes an operation on each lane's last operand. `result` takes the lanes for which that is
    true, and how many took part."""

    def combine(operands: Operands, lane: int) -> Value:
        votes = {other: values[-1] for other, values in operands.items()}
        if any(type(vote) is not int for vote in votes.values()):
            return UNKNOWN
        return result([other for other, vote in votes.items() if vote], len(votes))

    return combine


_VOTES = {
    "all": _of_votes(lambda ayes, count: int(len(ayes) == count)),
    "any": _of_votes(lambda ayes, count: int(bool(ayes))),
    "uni": _of_votes(lambda ayes, count: int(len(ayes) in (0, count))),
    "ballot": _of_votes(lambda ayes, count: sum(1 << lane for lane in ayes)),
    "popc": _of_votes(lambda ayes, count: len(ayes)),
}
_VOTES |= {"and": _VOTES["all"], "or": _VOTES["any"], "active.countbits": _VOTES["popc"]}


def _from_lane(operands: Operands, lane: int, place: int, result: SizedType) -> Value:
    return operands[lane][place] if lane in operands else result.filled(UNKNOWN)


def _shuffle(mode: str, result: SizedType, operands: Operands, lane: int) -> Value:
    """Computes PTX's `shfl.sync`. Its last operand has a clamp in bits 0 to 4, and in bits 8 to 12
    the lane bits that choose a segment of the warp."""
    _, _, delta, control = operands[lane]
    if type(delta) is not int or type(control) is not int:
        return result.filled(UNKNOWN)
    delta, segment = delta & 31, control >> 8 & 31
    bound = (lane & segment) | (control & 31 & ~segment)
    source = {
        "up": lane - delta,
        "down": lane + delta,
        "bfly": lane ^ delta,
        "idx": (lane & segment) | (delta & ~segment),
    }[mode]
    is_inside = source >= bound if mode == "up" else source <= bound
    if result.kind == "struct":
        value = _from_lane(operands, source if is_inside else lane, 1, result.members[0])
        return value, int(is_inside)
    return _from_lane(operands, source if is_inside else lane, 1, result)


def _read_lane(is_uniform: bool, result: SizedType, operands: Operands, lane: int) -> Value:
    """Gives the first operand of the lane that the second names."""
    source = operands[lane][1]
    if type(source) is not int or (is_uniform and any(v[1] != source for v in operands.values())):
        return result.filled(UNKNOWN)
    return _from_lane(operands, source, 0, result)


def _permute(result: SizedType, operands: Operands, lane: int) -> Value:
    """Computes `ds.bpermute`, whose address is four times a lane. Whether it reaches across the
    halves of a wave of 64 depends on the processor."""
    address = operands[lane][0]
    if type(address) is not int or address // 4 // 32 != lane // 32:
        return UNKNOWN
    return _from_lane(operands, address // 4, 1, result)


def _matching(operands: Operands, lane: int) -> Value:
    values = {other: each[1] for other, each in operands.items()}
    if any(type(value) is not int for value in values.values()):
        return UNKNOWN
    return sum(1 << other for other, value in values.items() if value == values[lane])


def _reduction(op: str, place: int, result: SizedType) -> Combine | None:
    if result.kind != "int":
        return None
    op = {"sum": "add", "usum": "add", "min": "smin", "max": "smax"}.get(op, op)
    step: Operation | None
    if op in ("add", "and", "or", "xor"):
        step = integers.binary(op, (), result.bits)
    else:
        step = (
            integers.intrinsic(op, result.bits, result.bits) if op[1:] in ("min", "max") else None
        )
    if step is None:
        return None

    def combine(operands: Operands, lane: int) -> Value:
        total = reduce(step, (values[place] for values in operands.values()))
        return total if type(total) is int else UNKNOWN

    return combine


_GROUP_BARRIER = re.compile(
    r"nvvm\.(?:barrier0|bar\.sync|barrier\.sync|barrier\.n|barrier\.cta\.sync(?:\.aligned)?\.all)"
    r"|amdgcn\.s\.barrier|(?:spv|dx)\.\w+\.memory\.barrier\.with\.group\.sync"
    r"|barrier|work_group_barrier"
)
_UNALIGNED = ("nvvm.barrier.sync", "nvvm.barrier.cta.sync.all")
_COUNTING_BARRIER = re.compile(
    r"nvvm\.(?:barrier0\.|barrier\.cta\.red\.)(popc|and|or)(?:\.aligned\.all)?"
)
MEETS = re.compile(
    r"@llvm\.(?:nvvm\.(?:bar|shfl|vote|match|redux)|amdgcn\..*(?:barrier|ballot|lane|permute|wave\.)"
    r"|(?:spv|dx)\.(?:wave|.*barrier))|@_Z\d+(?:(?:work_group_)?barrier|sub_group_)"
)
"""The names of the functions for which it takes a whole workgroup to run a module."""


def collective(name: str, result: SizedType) -> Collective | None:
    """Returns the operation of an intrinsic whose name has no `llvm.` and no types, or of one of
    OpenCL's functions by its plain name. Returns None if it is no collective that is known."""
    if _GROUP_BARRIER.fullmatch(name):
        return Collective(name, Scope.GROUP, _nothing, True, name not in _UNALIGNED)
    if match := _COUNTING_BARRIER.fullmatch(name):
        return Collective(name, Scope.GROUP, _VOTES[match[1]], True)
    if name == "nvvm.bar.warp.sync":
        return Collective(name, Scope.MASK, _nothing, True)
    if name in ("amdgcn.wave.barrier", "sub_group_barrier"):
        return Collective(name, Scope.WARP, _nothing, True)
    if combine := _with_a_mask(name, result):
        return Collective(name, Scope.MASK, combine)
    combine = _of_a_warp(name, result)
    return Collective(name, Scope.WARP, combine) if combine else None


def mask_of(name: str, operands: Sequence[Value]) -> int:
    """Returns the lanes that an operation of `Scope.MASK` names."""
    return number(operands[-1] if "redux" in name else operands[0], "names its lanes with")


def _with_a_mask(name: str, result: SizedType) -> Combine | None:
    if match := re.fullmatch(r"nvvm\.shfl\.sync\.(up|down|bfly|idx)", name):
        return partial(_shuffle, match[1], result)
    if match := re.fullmatch(r"nvvm\.vote\.(all|any|uni|ballot)\.sync", name):
        return _VOTES[match[1]]
    if match := re.fullmatch(r"nvvm\.redux\.sync\.(\w+)", name):
        return _reduction(match[1], 0, result)
    return _matching if name == "nvvm.match.any.sync" else None


def _of_a_warp(name: str, result: SizedType) -> Combine | None:
    name = re.sub(r"^(?:amdgcn\.(?:wave\.)?|(?:spv|dx)\.wave\.|sub_group_)", ":", name)
    if not name.startswith(":"):
        return None
    name = name[1:]
    if name in ("all", "any", "active.countbits") or (name == "ballot" and result.kind == "int"):
        vote = _VOTES[name]
        return lambda operands, lane: _fitted(vote(operands, lane), result)
    if name == "readfirstlane":
        return lambda operands, lane: operands[min(operands)][0]
    if name == "is.first.lane":
        return lambda operands, lane: int(lane == min(operands))
    if name in ("readlane", "broadcast"):
        return partial(_read_lane, True, result)
    if name == "ds.bpermute":
        return partial(_permute, result)
    if match := re.fullmatch(r"reduce(?:\.(\w+)|_(add))", name):
        return _reduction(match[1] or match[2], 0, result)
    return None


def _fitted(value: Value, result: SizedType) -> Value:
    """A ballot that is too narrow for its wave has no one meaning."""
    return poison_or_unknown(value) if type(value) is not int or value >> result.bits else value
