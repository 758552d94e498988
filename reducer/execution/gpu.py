"""What a GPU adds to LLVM: the ids of threads, NVVM's arithmetic, and OpenCL's functions.

A module with no collective operation runs as one thread, whose ids are drawn. Any other runs as a
whole workgroup, whose launch gives them.
"""

import math
import re
from collections.abc import Collection, Sequence
from functools import partial

from . import floats, lanes
from .launch import Launch
from .operations import lanewise
from .state import RunState
from .types import SizedType
from .values import OPEN, UNKNOWN, Operation, Unsupported, Value, number, poison_or_unknown

_AXIS = re.compile(r"\.([xyz])$")
_IDS = {
    **dict.fromkeys(
        ("nvvm.read.ptx.sreg.tid", "amdgcn.workitem.id", "thread.id.in.group", "get_local_id"),
        "thread",
    ),
    **dict.fromkeys(("thread.id", "get_global_id"), "thread"),  # these run in the first group
    **dict.fromkeys(("nvvm.read.ptx.sreg.ctaid", "amdgcn.workgroup.id"), "block"),
    **dict.fromkeys(("group.id", "get_group_id", "get_global_offset"), "zero"),
    **dict.fromkeys(("nvvm.read.ptx.sreg.ntid", "get_local_size", "get_global_size"), "size"),
    **dict.fromkeys(("nvvm.read.ptx.sreg.laneid", "wave.getlaneindex"), "lane"),
    **dict.fromkeys(("subgroup.local.invocation.id", "get_sub_group_local_id"), "lane"),
    "flattened.thread.id.in.group": "number",
    "nvvm.read.ptx.sreg.nctaid": "blocks",
    "nvvm.read.ptx.sreg.warpsize": "warp",
    "get_num_groups": "one",
}
"""What each intrinsic or function tells, by its name without its axis."""
_BOUNDED = re.compile(r'reqd_work_group_size|maxntid|reqntid|numthreads|group-size"="(?!1,1024)')
ALONE = Launch((32, 1, 1), 32)
"""The workgroup of a thread that runs alone."""
BLOCKS = 4
_FENCE = re.compile(r"nvvm\.membar\..*|(?:spv|dx)\.\w+\.memory\.barrier|amdgcn\.s\.waitcnt")


def effectful(stem: str, result: SizedType) -> Operation | None:
    """Returns the operation of an intrinsic whose name has no `llvm.` and no types, or None. It
    takes the machine first."""
    if operation := lanes.collective(stem, result):
        return partial(_meet, operation)
    if _FENCE.fullmatch(stem):
        return lambda machine, *_: OPEN
    if stem in ("amdgcn.mbcnt.lo", "amdgcn.mbcnt.hi"):
        return partial(_count_lower_lanes, 0 if stem.endswith("lo") else 32)
    named = _AXIS.search(stem)
    kind = _IDS.get(re.sub(r"^(?:spv|dx)\.", "", _AXIS.sub("", stem)))
    if kind is None:
        return None
    first = "xyz".index(named[1]) if named else 0
    return lambda machine, axis=first: _id(machine, kind, number(axis, "asks for"), result)


def _meet(operation: lanes.Collective, machine: RunState, *operands: Value) -> Value:
    if machine.inputs.launch and machine.thread is not None:
        return machine.wait((operation, operands))
    if not operation.orders_memory or operation.combine({0: (1,)}, 0) is not OPEN:
        raise Unsupported(f"`{operation.name}` outside a GPU's workgroup of a known size")
    machine.barriers += 1
    return OPEN


def _id(machine: RunState, kind: str, axis: int, type_: SizedType) -> Value:
    launch = machine.inputs.launch or ALONE
    is_bounded = not machine.inputs.launch and bool(_BOUNDED.search(machine.module.launch_settings))
    if kind in ("zero", "one", "warp"):
        return {"zero": 0, "one": 1, "warp": launch.warp}[kind]
    if kind in ("size", "blocks"):
        if is_bounded:
            return OPEN
        shape = launch.shape if kind == "size" else (BLOCKS, 1, 1)
        return shape[axis] if axis < len(shape) else 1
    if kind == "block":
        return 0 if axis else _drawn(machine, "block id", BLOCKS, type_)
    thread = machine.thread
    if thread is None:
        # Only thread 0 is sure to exist in a kernel that fixes the size of its blocks.
        thread = _drawn(machine, "thread id", 1 if is_bounded else launch.threads, type_)
    if kind == "thread":
        return launch.id_of(thread, axis) if axis < len(launch.shape) else 0
    return thread % launch.warp if kind == "lane" else thread


def _drawn(machine: RunState, name: str, count: int, type_: SizedType) -> int:
    """A compiler may add a bound of its own, and its module must still run as the same thread."""
    drawn = machine.inputs.random_bits(name) % count
    return int(machine.inputs.read.setdefault(name, (type_, drawn))[1])


def _count_lower_lanes(first: int, machine: RunState, mask: Value, base: Value) -> Value:
    """Computes `mbcnt`: adds the bits of a mask that stand for lower lanes, from lane `first`."""
    if type(mask) is not int or type(base) is not int:
        return poison_or_unknown(mask, base)
    lane = _id(machine, "lane", 0, machine.module.types["i32"])
    lower = (1 << max(0, lane - first)) - 1
    return (base + (mask & lower).bit_count()) % (1 << 32)


_NVVM = re.compile(r"nvvm\.([a-z0-9]+)((?:\.(?:rn|rz|rm|rp|approx|full|ftz))*)(?:\.[fd])?")
_NVVM_EXACT = {
    **{name: f"f{name}" for name in ("add", "mul", "div")},
    **{name: name for name in ("fma", "sqrt", "fabs", "floor", "ceil", "trunc")},
    "fmin": "minnum",
    "fmax": "maxnum",
}
_NVVM_APPROXIMATE = ("rcp", "rsqrt", "ex2", "lg2", "sin", "cos", "tanh")
_ROUNDINGS: dict[str, Operation] = {
    "rn": round,
    "rz": math.trunc,
    "rm": math.floor,
    "rp": math.ceil,
}
_LEAST_NORMAL_FLOAT = 2.0**-126


def nvvm_arithmetic(stem: str, first: SizedType, result: SizedType) -> Operation | None:
    """Returns the operation of one of NVVM's intrinsics on floats, or None.

    A result is open if it is approximate, if it is inexact and not rounded to the nearest, or if a
    subnormal number may have been flushed to zero.
    """
    match = _NVVM.fullmatch(stem)
    if not match or first.kind != "float":
        return None
    name, modes = match[1], match[2].split(".")
    rounding = next((each for each in modes if each in _ROUNDINGS), "rn")
    plain: Operation | None
    if name in _NVVM_APPROXIMATE or "approx" in modes or "full" in modes:
        plain = floats.operation("sin", (), first)
    elif name in _NVVM_EXACT:
        plain = floats.operation(
            _NVVM_EXACT[name], () if rounding == "rn" else ("afn", "nsz"), first
        )
    elif name == "saturate":
        plain = _saturated
    elif name in ("f2i", "d2i", "f2ll", "d2ll"):
        plain = partial(_to_integer, _ROUNDINGS[rounding], result.bits)
    else:
        return None
    if plain is None or "ftz" not in modes:
        return plain

    def flushing(*operands: Value) -> Value:
        value = plain(*operands)
        reals = (each for each in (value, *operands) if type(each) is float)
        return OPEN if any(0 < abs(each) < _LEAST_NORMAL_FLOAT for each in reals) else value

    return flushing


def _saturated(value: Value) -> Value:
    if type(value) is not float:
        return OPEN if value is OPEN else UNKNOWN
    if not value:  # whose sign PTX does not state
        return OPEN if math.copysign(1, value) < 0 else value
    return 0.0 if math.isnan(value) else min(1.0, max(0.0, value))


def _to_integer(rounded: Operation, bits: int, value: Value) -> Value:
    if type(value) is not float:
        return OPEN if value is OPEN else UNKNOWN
    if not math.isfinite(value):
        return OPEN
    half = 1 << (bits - 1)
    return max(-half, min(half - 1, rounded(value))) % (1 << bits)


_MANGLED = re.compile(r"@_Z(\d+)(.*)")
_OPENCL_EXACT = {
    **{
        name: name
        for name in ("fabs", "floor", "ceil", "trunc", "rint", "round", "copysign", "fma")
    },
    "fmin": "minnum",
    "fmax": "maxnum",
    "mad": "fmuladd",
}
"""The functions of OpenCL C that have one right result, and that LLVM turns into intrinsics."""


def opencl_name(name: str) -> str | None:
    """Returns the plain name of a function that is mangled as OpenCL C's are."""
    match = _MANGLED.fullmatch(name)
    return match[2][: int(match[1])] if match else None


def opencl_function(
    name: str,
    flags: Collection[str],
    operands: Sequence[SizedType],
    result: SizedType,
    stand_in: Operation,
) -> Operation | None:
    """Returns the operation of a function of OpenCL C, or None. It takes the machine first.

    A thread that runs alone gets its ids from `stand_in`, which draws them in three dimensions.
    """
    plain = opencl_name(name) or ""
    if plain in _OPENCL_EXACT and result.scalar.kind == "float":
        scalar = floats.operation(_OPENCL_EXACT[plain], flags, result.scalar)
        if scalar and all(each.scalar == result.scalar for each in operands):
            each_lane = lanewise(scalar, operands)
            return lambda machine, *values: each_lane(*values)
    if "." in plain or (run := effectful(plain, result)) is None:
        return None
    return lambda machine, *values: (run if machine.inputs.launch else stand_in)(machine, *values)
