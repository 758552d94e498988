"""Modules as LLVM's own switched-resume coroutines, so that its lowering can be tested.

`@name` has the host's signature: it starts `@name.body`, resumes it to its final suspend, and
destroys it. The frame starts as junk and the stack is overwritten before each resume, so a value
that the lowering fails to carry across a suspend shows in the result.
"""

from ...ir import Buffer, Suspend
from .function import Function
from .platform import Platform
from .syntax import LlvmVersion, identifier


class SwitchedResume(Platform):
    def begin(self, function: Function) -> str:
        dialect, byte, define = function.dialect, function.dialect.pointer("i8"), function.define
        for declaration in runtime(dialect):
            function.unit.declare(declaration)
        parameters = function.values["parameters"] = self.parameters(function)
        nulls = ", ".join([f"{byte} null"] * 3)
        token = define("coro", f"call token @llvm.coro.id(i32 0, {nulls})")
        needed = define("needed", f"call i1 @llvm.coro.alloc(token {token})")
        size = define("size", "call i64 @llvm.coro.size.i64()")
        memory = define("memory", f"call {byte} @dirty_frame(i1 {needed}, i64 {size})")
        handle = define("handle", f"call {byte} @llvm.coro.begin(token {token}, {byte} {memory})")
        function.values |= {"coro token": token, "coro handle": handle}
        for role in ("final", "cleanup", "park"):
            function.values[f"coro {role}"] = function.fresh(role)
        _escape(function)
        return f"define internal {byte} {_body(function)}({parameters}) {presplit(dialect)}"

    def address(self, function: Function, buffer: Buffer, index: str) -> str:
        if "coro escapes" not in function.values:
            return super().address(function, buffer, index)
        word = function.dialect.pointer("i32")
        local = function.define(
            "local", f"load {word}, {function.dialect.pointer(word)} @published"
        )
        zero = function.define("zero", f"load i32, {word} {local}")
        return super().address(
            function, buffer, function.define("word", f"add i32 {index}, {zero}")
        )

    def suspend(self, function: Function, suspend: Suspend) -> None:
        _suspend(function, final=False, resume=function.block(suspend.target))

    def leave(self, function: Function) -> None:
        function.emit(f"br label {function.values['coro final']}")

    def end(self, function: Function) -> None:
        values, dialect, byte = function.values, function.dialect, function.dialect.pointer("i8")
        handle, never = f"{byte} {values['coro handle']}", function.fresh("never")
        function.start(values["coro final"])
        _suspend(function, final=True, resume=never)
        function.start(never)
        function.emit("unreachable")
        function.start(values["coro cleanup"])
        free = f"call {byte} @llvm.coro.free(token {values['coro token']}, {handle})"
        function.emit(f"call void @free({byte} {function.define('memory', free)})")
        function.emit(f"br label {values['coro park']}")
        function.start(values["coro park"])
        gives, more = end_signature(dialect)
        end = f"call {gives} @llvm.coro.end({handle}, i1 false{more and ', token none'})"
        function.emit(end if gives == "void" else f"{function.fresh('unused')} = {end}")
        function.emit(f"ret {handle}")
        function.unit.declare(_scheduler(function))


def _suspend(function: Function, final: bool, resume: str) -> None:
    flag = "true" if final else "false"
    way = function.define("way", f"call i8 @llvm.coro.suspend(token none, i1 {flag})")
    park, cleanup = function.values["coro park"], function.values["coro cleanup"]
    arms = f"    i8 0, label {resume}\n    i8 1, label {cleanup}\n"
    function.emit(f"switch i8 {way}, label {park} [\n{arms}  ]")


def _escape(function: Function) -> None:
    """In some recipes, each index adds a zero from a local that is known only by its address.

    Such a local belongs in the frame although no later instruction names it.
    """
    escape = function.recipe.escape()
    if escape == "plain":
        return
    dialect = function.dialect
    word, byte = dialect.pointer("i32"), dialect.pointer("i8")
    local = function.values["coro escapes"] = function.define("local", "alloca i32")
    if escape == "lifetime":
        raw = local
        if byte != word:
            raw = function.define("raw", f"bitcast {word} {local} to {byte}")
        mark_lifetime(function, "start", 4, f"{byte} {raw}")
    function.unit.declare(f"@published = global {word} null")
    function.unit.declare(
        f"define void @publish({word} %local) noinline {{\n"
        f"  store i32 0, {word} %local\n"
        f"  store {word} %local, {dialect.pointer(word)} @published\n"
        "  ret void\n}"
    )
    function.emit(f"call void @publish({word} {local})")


def presplit(dialect: LlvmVersion) -> str:
    return '"coroutine.presplit"="0"' if dialect.version < 15 else "presplitcoroutine"


def mark_lifetime(function: Function, edge: str, size: int, pointer: str) -> None:
    """`edge` is `start` or `end`. LLVM 22 takes no size."""
    dialect = function.dialect
    marker = f"@llvm.lifetime.{edge}." + ("p0i8" if dialect.version < 15 else "p0")
    sized = f"i64 {size}, " if dialect.version < 22 else ""
    function.unit.declare(f"declare void {marker}({sized and 'i64, '}{dialect.pointer('i8')})")
    function.emit(f"call void {marker}({sized}{pointer})")


def _body(function: Function) -> str:
    return f"@{identifier(function.name + '.body')}"


def _scheduler(function: Function) -> str:
    byte, parameters = function.dialect.pointer("i8"), function.values["parameters"]
    return f"""\
define void @{identifier(function.name)}({parameters}) {{
entry:
  %handle = call {byte} {_body(function)}({parameters})
  br label %ask
ask:
  %done = call i1 @llvm.coro.done({byte} %handle)
  br i1 %done, label %destroy, label %resume
resume:
  call void @dirty_stack()
  call void @llvm.coro.resume({byte} %handle)
  br label %ask
destroy:
  call void @llvm.coro.destroy({byte} %handle)
  ret void
}}"""


def end_signature(dialect: LlvmVersion) -> tuple[str, str]:
    """`llvm.coro.end` gained a token in LLVM 18, and lost its result in 22."""
    return "i1" if dialect.version < 22 else "void", "" if dialect.version < 18 else ", token"


def runtime(dialect: LlvmVersion) -> list[str]:
    byte = dialect.pointer("i8")
    gives, more = end_signature(dialect)
    intrinsics = f"""\
declare token @llvm.coro.id(i32, {byte}, {byte}, {byte})
declare i1 @llvm.coro.alloc(token)
declare i64 @llvm.coro.size.i64()
declare {byte} @llvm.coro.begin(token, {byte})
declare i8 @llvm.coro.suspend(token, i1)
declare {byte} @llvm.coro.free(token, {byte})
declare {gives} @llvm.coro.end({byte}, i1{more})
declare i1 @llvm.coro.done({byte})
declare void @llvm.coro.resume({byte})
declare void @llvm.coro.destroy({byte})
declare {byte} @malloc(i64)
declare {byte} @memset({byte}, i32, i64)
declare void @free({byte})"""
    frame = f"""\
define {byte} @dirty_frame(i1 %needed, i64 %size) noinline optnone {{
entry:
  br i1 %needed, label %allocate, label %elided
allocate:
  %memory = call {byte} @malloc(i64 %size)
  %dirty = call {byte} @memset({byte} %memory, i32 165, i64 %size)
  ret {byte} %dirty
elided:
  ret {byte} null
}}"""
    stack = f"""\
define void @dirty_stack() noinline optnone {{
  %stack = alloca i8, i32 4096
  %dirty = call {byte} @memset({byte} %stack, i32 165, i64 4096)
  ret void
}}"""
    return [intrinsics, frame, stack]
