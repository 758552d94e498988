"""Coroutines before splitting: LLVM's switched-resume intrinsics.

A suspension keeps a copy of the call's values, and its locals live until the coroutine is
destroyed. The frame's size and layout are the compiler's to choose, so the frame is opaque, and
must come straight from the heap: any other allocator would show those choices.

After splitting, a handle points at the addresses of the resume and destroy functions. The
intrinsics that are left are executed on that layout.
"""

import re
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from enum import IntEnum

from ..formats.llvm.syntax import unmask
from ..formats.ssa.model import Function
from .module import LoadedModule
from .state import Activation, Paused, RunState, TracedCall
from .types import VOID
from .values import (
    NULL,
    OPEN,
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

_UNSPLIT = re.compile(r'\bpresplitcoroutine\b|"coroutine\.presplit"')
_SUSPENDED = 0xFF
"""What `llvm.coro.suspend` gives to the call that suspends: -1 as an i8."""
_MOST_RESUMPTIONS = 6
"""A coroutine that the entry returns is resumed up to so often: enough to go round its loops."""
_NO_COROUTINE = Region("the coroutine that does nothing", 1, 8, is_opaque=True)
_ENTRY_POINT = Region("a part of an unsplit coroutine", 2, 1, is_opaque=True)
"""What `llvm.coro.subfn.addr` points into. The offset is an `_Action`."""


class _Action(IntEnum):
    """What a suspended coroutine is told to do, and the place of its function in a split frame."""

    RESUME = 0
    DESTROY = 1


@dataclass(slots=True, eq=False)
class _Coroutine:
    """One instance. It is also the token that `llvm.coro.id` gives."""

    promise: Value
    is_split: bool
    handle: Value = NULL
    paused: Activation | None = None
    is_done: bool = False
    locals: list[Region] = field(default_factory=list)
    successor: Value = None  # the handle to resume once this one has suspended
    may_be_elided: bool = False
    invocations: int | None = None  # how many the run had made when allocating or freeing began


class Ended(Exception):
    """A resumed coroutine has reached `llvm.coro.end`, which returns to whoever resumed it."""


def is_unsplit(module: LoadedModule, name: str) -> bool:
    """Whether a function is a coroutine that has not been split."""
    return bool(_UNSPLIT.search(unmask(module.attributes(name))))


def is_part(name: str) -> bool:
    """Whether a function has a name that splitting gives to a part of a coroutine."""
    return name.rstrip('"').endswith((".resume", ".destroy", ".cleanup"))


def has_unsplit(module: LoadedModule) -> bool:
    """Whether a module has a coroutine that has not been split."""
    return "@llvm.coro.id" in module.callees and any(
        is_unsplit(module, f) for f in module.functions
    )


def call(machine: RunState, function: Function, arguments: Sequence[Value]) -> Value:
    """Runs a coroutine from its start, or from where it is being resumed, until it returns."""
    while True:
        try:
            return machine.execute(function, arguments)
        except Paused as pause:
            if type(pause.request) is not bool:
                raise Unsupported("a coroutine that waits for other threads") from None
            (activation,) = pause.calls
            _suspend(machine, activation, is_final=pause.request)
            machine.resume([activation], _SUSPENDED)


def _suspend(machine: RunState, activation: Activation, is_final: bool) -> None:
    coroutine = activation.coroutine
    coroutine.paused = replace(activation, values=copy(activation.values), is_resumed=True)
    coroutine.is_done = is_final
    coroutine.locals += machine.stack[activation.height :]
    del machine.stack[activation.height :]
    successor, coroutine.successor = coroutine.successor, None
    if successor is not None:
        _act(machine, successor, _Action.RESUME)


def _act(machine: RunState, handle: Value, action: _Action) -> None:
    """Resumes or destroys a coroutine."""
    if settled(handle, "resumes").region is _NO_COROUTINE:
        return
    if (coroutine := _unsplit_at(machine, handle)) is None:
        _call(machine, _function_of(machine, handle, action), handle)
        return
    paused, coroutine.paused = coroutine.paused, None
    if paused is None:
        raise Unsure("resumes or destroys a coroutine that is not suspended")
    if coroutine.is_done and action is _Action.RESUME:
        raise UndefinedBehaviour("resumes a coroutine at its final suspension")
    paused.height, paused.visits = len(machine.stack), {}
    machine.resume([paused], int(action))
    try:
        call(machine, paused.function, ())
    except Ended:
        machine.unwind(paused.height)
    else:
        raise Unsure("leaves a resumed coroutine without `llvm.coro.end`")
    if coroutine.paused is None:
        for region in coroutine.locals:
            machine.memory.free(region)


def _unsplit_at(machine: RunState, handle: Value) -> _Coroutine | None:
    region = settled(handle, "takes a coroutine's handle from").region
    if region in machine.memory.freed:
        raise UndefinedBehaviour("uses a coroutine whose frame is gone")
    return None if handle.offset else machine.coroutines.get(region)


def _function_of(machine: RunState, handle: Value, action: int) -> Value:
    """Returns the address of a coroutine's resume or destroy function."""
    if handle.region is _NO_COROUTINE or _unsplit_at(machine, handle):
        return Pointer(_ENTRY_POINT, action)
    pointer = machine.module.types["ptr"]
    slot = Pointer(handle.region, handle.offset + action * pointer.size)
    return machine.memory.load(slot, pointer)


def _call(machine: RunState, callee: Value, *arguments: Value) -> Value:
    region = settled(callee, "resumes through").region
    function = machine.module.functions.get(region.name) if region else None
    if function is None:
        raise Unsure("resumes through a pointer that is none of the module's functions")
    return machine.execute(function, arguments)


def is_entry_point(callee: Pointer) -> bool:
    """Whether an address is that of the resume or destroy function of an unsplit coroutine."""
    return callee.region is _ENTRY_POINT


def enter(machine: RunState, callee: Pointer, handle: Value) -> None:
    """Calls an address for which `is_entry_point` holds."""
    _act(machine, handle, _Action(callee.offset))


def drive(machine: RunState, handle: Value) -> None:
    """Resumes a coroutine that the entry has returned, and then destroys it.

    The source decides how often. At each suspension, its promise is recorded as a call's argument.
    """
    inputs = machine.inputs
    frame = handle.region if type(handle) is Pointer else None
    coroutine = machine.coroutines.get(frame) if frame else None
    if not inputs.is_settled and coroutine and coroutine.paused:
        inputs.resumptions = 1 + inputs.random_bits("resumptions") % _MOST_RESUMPTIONS
        inputs.read["the most resumptions"] = machine.module.types["i32"], inputs.resumptions
        promise = coroutine.promise.region
        inputs.promise = (promise.size, promise.align) if promise else None
    if not inputs.resumptions:
        return
    for turn in range(inputs.resumptions + 1):
        if inputs.promise:
            size, align = inputs.promise
            seen = machine.memory.read(_promise(machine, handle, align, 0), size)
            pointer = machine.module.types["ptr"]
            machine.calls.append(
                TracedCall("a suspension", [pointer], (NULL,), (seen,), VOID, None)
            )
        if turn == inputs.resumptions or _is_done(machine, handle):
            break
        _act(machine, handle, _Action.RESUME)
        if handle.region in machine.memory.freed:  # it has no final suspension
            return
    _act(machine, handle, _Action.DESTROY)


def _identify(machine: RunState, _: Value, promise: Value, __: Value, parts: Value) -> _Coroutine:
    coroutine, activation = _Coroutine(promise, is_split=parts != NULL), machine.active[-1]
    if not coroutine.is_split:
        if not is_unsplit(machine.module, activation.function.name):
            raise Unsure("has `llvm.coro.id` in a function that is no `presplitcoroutine`")
        activation.coroutine = coroutine
    return coroutine


def _own(machine: RunState) -> _Coroutine:
    """Returns the coroutine whose body is running."""
    coroutine: _Coroutine | None = machine.active[-1].coroutine
    if coroutine is None or coroutine.handle == NULL:
        raise Unsure("uses a coroutine's intrinsic before `llvm.coro.begin`")
    return coroutine


def _needs_frame(machine: RunState, coroutine: _Coroutine) -> int:
    coroutine.may_be_elided, coroutine.invocations = True, machine.invocations
    return 1


def _check_allocator(machine: RunState, coroutine: _Coroutine) -> None:
    """A compiler may put a frame on its caller's stack, and drop all that allocates or frees it."""
    if coroutine.invocations not in (None, machine.invocations):
        raise Unsure(
            "has its own allocator for a coroutine's frame, which a compiler may leave out"
        )
    coroutine.invocations = None


def _begin(machine: RunState, coroutine: _Coroutine, frame: Value) -> Value:
    if coroutine.is_split:
        return frame
    _check_allocator(machine, coroutine)
    region = settled(frame, "begins a coroutine at").region
    if not (region and region.is_opaque) or frame.offset or region in machine.coroutines:
        raise Unsure("begins a coroutine in what is no new heap block of `llvm.coro.size` bytes")
    coroutine.handle, machine.coroutines[region] = frame, coroutine
    return frame


def _frame_to_free(machine: RunState, coroutine: _Coroutine, handle: Value) -> Value:
    if type(coroutine) is _Coroutine and coroutine.may_be_elided and not coroutine.is_split:
        coroutine.invocations = machine.invocations
    return handle


def _wait(machine: RunState, _: Value, is_final: Value) -> Value:
    _own(machine)
    return machine.wait(bool(is_final))


def _end(machine: RunState, _: Value, unwinds: Value, *__: Value) -> int:
    activation = machine.active[-1]
    if activation.coroutine:
        _check_allocator(machine, activation.coroutine)
    if activation.is_resumed and not unwinds:
        raise Ended
    return int(activation.is_resumed)


def _is_done(machine: RunState, handle: Value) -> int:
    if coroutine := _unsplit_at(machine, handle):
        if coroutine.paused is None:
            raise Unsure("asks whether a coroutine that is not suspended is done")
        return int(coroutine.is_done)
    return int(settled(_function_of(machine, handle, _Action.RESUME), "compares") == NULL)


def _promise(machine: RunState, pointer: Value, align: int, is_from_promise: int) -> Value:
    """Gives the promise for a handle, or the handle for a promise."""
    if is_from_promise:
        for each in machine.coroutines.values():
            if each.promise == pointer:
                return each.handle
    elif coroutine := _unsplit_at(machine, pointer):
        return coroutine.promise
    # In a split frame, the promise follows the addresses of the two functions.
    distance = -(-2 * machine.module.types["ptr"].size // align) * align
    offset = settled(pointer, "finds a promise from").offset
    return Pointer(pointer.region, offset - distance if is_from_promise else offset + distance)


def _await(machine: RunState, awaiter: Value, handle: Value, wrapper: Value) -> Value:
    return _call(machine, wrapper, awaiter, handle)


def _await_and_transfer(machine: RunState, *operands: Value) -> None:
    _own(machine).successor = _await(machine, *operands)


def _frame_size(machine: RunState) -> Value:
    machine.has_asked_for_a_frame = True
    return OPEN


_INTRINSICS: dict[str, Callable[..., Value]] = {
    "id": _identify,
    "alloc": _needs_frame,
    "size": _frame_size,
    "align": lambda machine: OPEN,
    "begin": _begin,
    "frame": lambda machine: _own(machine).handle,
    "free": _frame_to_free,
    "dead": lambda machine, handle: None,
    "save": lambda machine, handle: OPEN,
    "suspend": _wait,
    "end": _end,
    "is_in_ramp": lambda machine: int(not machine.active[-1].is_resumed),
    "resume": lambda machine, handle: _act(machine, handle, _Action.RESUME),
    "destroy": lambda machine, handle: _act(machine, handle, _Action.DESTROY),
    "done": _is_done,
    "promise": _promise,
    "noop": lambda machine: Pointer(_NO_COROUTINE, 0),
    "subfn.addr": lambda machine, handle, part: _function_of(
        machine, handle, number(part, "finds")
    ),
    "await.suspend.void": _await,
    "await.suspend.bool": _await,
    "await.suspend.handle": _await_and_transfer,
}


def intrinsic(stem: str) -> Operation | None:
    """Returns the operation of an intrinsic whose name has no `llvm.` and no types, or None."""
    return _INTRINSICS.get(stem.removeprefix("coro.")) if stem.startswith("coro.") else None
