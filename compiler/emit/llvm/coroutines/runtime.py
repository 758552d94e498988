"""The intrinsics and helper functions that coroutines call, in each version of LLVM.

A frame starts as junk, and the stack is overwritten before each resume. So a value that LLVM's
lowering fails to carry across a suspend shows in the result.
"""

from ..function import Function, Unit
from ..syntax import LlvmVersion

_JUNK = 0xA5
"""The byte that fills frames and the stack. Any would do that is unlikely to be the right value."""
_DIRTY_STACK_BYTES = 4096
"""How much of the stack is overwritten. It must cover the stack frame of a resumed coroutine."""


def presplit_attribute(dialect: LlvmVersion) -> str:
    """Returns the attribute that marks a function as a coroutine which is still to be split."""
    return '"coroutine.presplit"="0"' if dialect.version < 15 else "presplitcoroutine"


def mark_lifetime(function: Function, edge: str, size: int, pointer: str) -> None:
    """Emits `llvm.lifetime.start` or `llvm.lifetime.end`, as `edge` says, for a typed pointer."""
    dialect = function.dialect
    overload = "p0i8" if dialect.version < 15 else "p0"
    marker = f"@llvm.lifetime.{edge}.{overload}"
    parameters, arguments = dialect.pointer("i8"), pointer
    if dialect.version < 22:  # which dropped the size
        parameters, arguments = f"i64, {parameters}", f"i64 {size}, {arguments}"
    function.unit.declare(f"declare void {marker}({parameters})")
    function.emit(f"call void {marker}({arguments})")


def end_coroutine(function: Function, handle: str, unwinds: bool, bundle: str = "") -> None:
    """Emits `llvm.coro.end`. `bundle` is the operand bundle that a call in a funclet needs."""
    dialect = function.dialect
    arguments = f"{dialect.pointer('i8')} {handle}, i1 {'true' if unwinds else 'false'}"
    if _end_takes_token(dialect):
        arguments += ", token none"
    result = _end_result(dialect)
    call = f"call {result} @llvm.coro.end({arguments}){bundle}"
    if result == "void":
        function.emit(call)
    else:
        function.define("unused", call)


def _end_takes_token(dialect: LlvmVersion) -> bool:
    return dialect.version >= 18


def _end_result(dialect: LlvmVersion) -> str:
    return "i1" if dialect.version < 22 else "void"


def declare_intrinsics(unit: Unit) -> None:
    """Declares the intrinsics of the switched-resume ABI."""
    dialect, byte = unit.dialect, unit.dialect.pointer("i8")
    end_token = ", token" if _end_takes_token(dialect) else ""
    unit.declare(f"""\
declare token @llvm.coro.id(i32, {byte}, {byte}, {byte})
declare i1 @llvm.coro.alloc(token)
declare i64 @llvm.coro.size.i64()
declare {byte} @llvm.coro.begin(token, {byte})
declare i8 @llvm.coro.suspend(token, i1)
declare {byte} @llvm.coro.free(token, {byte})
declare {_end_result(dialect)} @llvm.coro.end({byte}, i1{end_token})
declare i1 @llvm.coro.done({byte})
declare void @llvm.coro.resume({byte})
declare void @llvm.coro.destroy({byte})""")


def declare_runtime(unit: Unit) -> None:
    """Declares the intrinsics, and defines `@dirty_frame` and `@dirty_stack`."""
    byte = unit.dialect.pointer("i8")
    declare_intrinsics(unit)
    unit.declare(f"""\
declare {byte} @malloc(i64)
declare {byte} @memset({byte}, i32, i64)
declare void @free({byte})""")
    unit.declare(f"""\
define {byte} @dirty_frame(i1 %needed, i64 %size) noinline optnone {{
entry:
  br i1 %needed, label %allocate, label %elided
allocate:
  %memory = call {byte} @malloc(i64 %size)
  %dirty = call {byte} @memset({byte} %memory, i32 {_JUNK}, i64 %size)
  ret {byte} %dirty
elided:
  ret {byte} null
}}""")
    unit.declare(f"""\
define void @dirty_stack() noinline optnone {{
  %stack = alloca i8, i32 {_DIRTY_STACK_BYTES}
  %dirty = call {byte} @memset({byte} %stack, i32 {_JUNK}, i64 {_DIRTY_STACK_BYTES})
  ret void
}}""")
