"""LLVM's intrinsics. Those of GPUs and of coroutines have files of their own."""

import re
from collections.abc import Collection, Sequence
from functools import partial, reduce

from . import coroutines, floats, gpu, integers, library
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
_IDENTITIES = re.compile(
    r"expect.*|ssa\.copy|annotation|ptr\.annotation|threadlocal\.address|arithmetic\.fence"
    r"|(?:launder|strip)\.invariant\.group"
)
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
    if name.startswith("nvvm."):
        return gpu.nvvm_arithmetic(name, first, result)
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


def effectful(name: str, result: SizedType) -> Operation:
    """Returns the operation of an intrinsic that needs the machine, which it takes first."""
    stem = _stem(name).removesuffix(".inline")
    if found := gpu.effectful(stem, result) or coroutines.intrinsic(stem):
        return found
    table: dict[str, Operation] = {
        "memcpy": partial(_on_bytes, library.copy),
        "memmove": partial(_on_bytes, library.move),
        "memset": partial(_on_bytes, library.fill),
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


def _on_bytes(function: Operation, machine: RunState, *operands: Value) -> None:
    """Runs a library function for an intrinsic whose last operand says whether it is volatile."""
    *arguments, is_volatile = operands
    if is_volatile:
        machine.has_volatile_copies = True
    function(machine, *arguments)


def _restore_stack(machine: RunState, saved: Value) -> None:
    if settled(saved, "restores the stack to").region is not _SAVED_STACK:
        raise Unsure("restores the stack to what `llvm.stacksave` did not give")
    if machine.active[-1].coroutine:
        raise Unsupported("`llvm.stackrestore` in a coroutine")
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
    if not (region and region.is_local) or region in memory.freed or pointer.offset:
        raise Unsupported("a lifetime marker on what is no alloca")
    memory.forget(region)
    if starts:
        memory.dormant.discard(region)
    else:
        memory.dormant.add(region)


def _trap(machine: RunState, *_: Value) -> None:
    raise Exited("@llvm.trap")
