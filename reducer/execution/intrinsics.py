"""LLVM's intrinsics. One GPU thread runs, as one of a block of 32."""

import re
from collections.abc import Collection, Sequence
from functools import reduce

from . import floats, integers, library
from .operations import lanewise
from .state import RunState
from .types import SizedType
from .values import (
    NULL,
    OPEN,
    POISON,
    Exited,
    Operation,
    Pointer,
    Region,
    UndefinedBehaviour,
    Unsupported,
    Unsure,
    Value,
    number,
    settled,
)

_TYPE_SUFFIX = re.compile(r"(?:\.(?:v\d+)?(?:[ipf]\d+\w*|bf16))+$")
_WITHOUT_EFFECT = re.compile(
    r"dbg\..*|donothing|sideeffect|pseudoprobe|prefetch|fake\.use|experimental\.noalias\..*"
    r"|experimental\.convergence\..*|invariant\.end|var\.annotation|spv\.(?:selection|loop)\.merge"
)
_BARRIER = re.compile(
    r"nvvm\.(?:barrier0|membar\..*|bar(?:\.warp)?\.sync|barrier(?:\.cta)?\.sync.*)"
    r"|amdgcn\.(?:s|wave)\.barrier|(?:spv|dx)\.group\.memory\.barrier.*"
)
_IDENTITIES = re.compile(
    r"expect.*|ssa\.copy|annotation|ptr\.annotation|threadlocal\.address|arithmetic\.fence"
    r"|(?:launder|strip)\.invariant\.group"
)
_THREAD = re.compile(
    r"(?:nvvm\.read\.ptx\.sreg\.tid|amdgcn\.workitem\.id)\.([xyz])|nvvm\.read\.ptx\.sreg\.laneid"
    r"|(?:spv|dx)\.(?:flattened\.)?thread\.id(?:\.in\.group)?"
)
_BLOCK = re.compile(
    r"(?:nvvm\.read\.ptx\.sreg\.ctaid|amdgcn\.workgroup\.id)\.([xyz])|(?:spv|dx)\.group\.id"
)
_SIZE = re.compile(r"nvvm\.read\.ptx\.sreg\.(?:n(?:tid|ctaid)\.([xyz])|warpsize)")
_BOUNDED = re.compile(r'reqd_work_group_size|maxntid|reqntid|numthreads|group-size"="(?!1,1024)')
_WIDTH = 32
"""The threads in a block along x, which is also the size of a warp."""
_SAVED_STACK = Region("the saved stack", -1, 1)
"""What `llvm.stacksave` points into. No pointer lies inside it, so nothing is known of its address.
"""


def pure(
    name: str, flags: Collection[str], operands: Sequence[SizedType], result: SizedType
) -> Operation | None:
    """Returns the operation of an intrinsic that is a function of its operands alone, or None if
    this is not one."""
    name = _stem(name)
    if _WITHOUT_EFFECT.fullmatch(name) or name in ("objectsize", "is.constant"):
        return lambda *_: OPEN
    if _IDENTITIES.fullmatch(name):
        return lambda value, *_: value
    first = operands[0].scalar if operands else result
    if name.startswith("vector.reduce."):
        return _reduction(name.removeprefix("vector.reduce."), flags, first)
    if name == "is.fpclass":
        return lanewise(lambda value, classes: floats.is_of_class(value, classes, first), operands)
    if first.kind == "float":
        scalar = floats.operation(name, flags, first)
    else:
        scalar = integers.intrinsic(name, first.bits or 1, result.scalar.bits)
    if scalar is None:
        return None
    lanes = lanewise(scalar, operands)
    if result.kind == "struct" and lanes is not scalar:
        return lambda *values: tuple(zip(*lanes(*values), strict=True))
    return lanes


def applies_flags(name: str) -> bool:
    """Whether `pure` gives this function an operation that honours its fast-math flags."""
    return name.startswith("@llvm.") and not _IDENTITIES.fullmatch(_stem(name))


def is_barrier(name: str) -> bool:
    """Whether a function is an intrinsic that only orders this thread with others."""
    return name.startswith("@llvm.") and bool(_BARRIER.fullmatch(_stem(name)))


def pass_barrier(machine: RunState, *_: Value) -> Value:
    machine.barriers += 1
    return OPEN


def effectful(name: str, result: SizedType) -> Operation:
    """Returns the operation of an intrinsic that needs the machine, which it takes first."""
    stem = _stem(name).removesuffix(".inline")
    if kind := _THREAD.fullmatch(stem) or _BLOCK.fullmatch(stem):
        return lambda machine, *axis: _thread_id(machine, kind, result, *axis)
    if match := _SIZE.fullmatch(stem):
        size = 1 if match[1] in ("y", "z") else _WIDTH
        return lambda machine: OPEN if _is_bounded(machine) else size
    table: dict[str, Operation] = {
        "memcpy": lambda machine, to, source, size, _: library.copy(machine, to, source, size),
        "memmove": lambda machine, to, source, size, _: library.move(machine, to, source, size),
        "memset": lambda machine, to, byte, size, _: library.fill(machine, to, byte, size),
        "assume": _assume,
        "load.relative": _load_relative,
        "lifetime.start": lambda machine, *values: _lifetime(machine, values[-1], True),
        "lifetime.end": lambda machine, *values: _lifetime(machine, values[-1], False),
        "stacksave": lambda machine: Pointer(_SAVED_STACK, len(machine.stack)),
        "stackrestore": _restore_stack,
        **dict.fromkeys(("trap", "ubsantrap"), _trap),
    }
    if stem not in table:
        raise Unsupported(f"the intrinsic {name}")
    return table[stem]


def _stem(name: str) -> str:
    """Returns an intrinsic's name without its `llvm.` and its types."""
    return _TYPE_SUFFIX.sub("", name.removeprefix("@llvm."))


def _reduction(op: str, flags: Collection[str], type_: SizedType) -> Operation | None:
    step: Operation | None
    if op in ("add", "mul", "and", "or", "xor"):
        step = integers.binary(op, (), type_.bits)
    elif type_.kind == "int":
        step = integers.intrinsic(op, type_.bits, type_.bits)
    else:
        name = {"fmin": "minnum", "fmax": "maxnum"}.get(
            op, op.replace("fm", "m") if "imum" in op else op
        )
        step = floats.operation(name, flags, type_)
    if step is None:
        return None
    return lambda *values: reduce(step, (*values[:-1], *values[-1]))


def _is_bounded(machine: RunState) -> bool:
    return bool(_BOUNDED.search(machine.module.launch_settings))


def _thread_id(machine: RunState, match: re.Match[str], type_: SizedType, axis: Value = 0) -> Value:
    """Draws the id of the thread or of its block.

    Only thread 0 is sure to exist in a kernel that fixes the size of its blocks.
    """
    is_thread = match.re is _THREAD
    if match[1] in ("y", "z") or number(axis, "asks for"):
        return 0
    name = "thread id" if is_thread else "block id"
    value = machine.inputs.random_bits(name) % (_WIDTH if is_thread else 4)
    if not is_thread and match[1] is None:  # a shader's thread id counts from the first group
        value = 0
    if _is_bounded(machine):
        value = 0
    # A compiler may add a bound of its own, and its module must still run as the same thread.
    return machine.inputs.read.setdefault(name, (type_, value))[1]


def _restore_stack(machine: RunState, saved: Value) -> None:
    if settled(saved, "restores the stack to").region is not _SAVED_STACK:
        raise Unsure("restores the stack to what `llvm.stacksave` did not give")
    machine.unwind(saved.offset)


def _assume(machine: RunState, condition: Value) -> None:
    if not number(condition, "assumes"):
        raise UndefinedBehaviour("breaks an llvm.assume")


def _load_relative(machine: RunState, table: Value, offset: Value) -> Value:
    """Computes `llvm.load.relative` on a table of the module's.

    The table holds distances between objects, which only its text can tell.
    """
    module, offset = machine.module, number(offset, "looks up")
    region = machine.memory.check(table, offset + 4, 4, "loads")
    code = module.code_of(module.variables.get(region.name) or "")
    names = re.findall(r"sub \(i64 ptrtoint \(ptr (@\S+) to", code)
    if table.offset or offset % 4 or 4 * len(names) != region.size:
        raise Unsupported(f"the intrinsic @llvm.load.relative on {region.name}")
    return module.symbol(names[offset // 4])


def _lifetime(machine: RunState, pointer: Value, starts: bool) -> None:
    if pointer is POISON or pointer == NULL:
        return
    region, memory = settled(pointer, "marks the lifetime of").region, machine.memory
    if region not in machine.stack or pointer.offset:
        raise Unsupported("a lifetime marker on what is no alloca")
    memory.written.pop(region, None)
    if starts:
        memory.dormant.discard(region)
    else:
        memory.dormant.add(region)


def _trap(machine: RunState, *_: Value) -> None:
    raise Exited("@llvm.trap")
