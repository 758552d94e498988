"""The ways in which a coroutine starts, suspends and ends, and in which its caller drives it.

Each has two halves. A *child* is the caller's record of a coroutine that it started: an LLVM value.
"""

from collections.abc import Sequence

from ..coroutine import end_signature, runtime
from ..function import Function


class Switched:
    """Switched-resume. A parent resumes its child, and suspends itself until the child is done.

    The handle stays in the parent, so at O2 the child's frame can be elided into the parent's.
    """

    lets_exceptions_out = True
    may_be_inlined = True
    """Into another coroutine, once it has been split."""

    def __init__(self, function: Function) -> None:
        self.function, self.byte = function, function.dialect.pointer("i8")
        self.final, self.dying, self.park = map(function.fresh, ("final", "cleanup", "park"))
        self.token = self.handle = ""
        for declaration in runtime(function.dialect):
            function.unit.declare(declaration)

    def parameters(self, is_kernel: bool) -> list[str]:
        """Those before the function's own."""
        return []

    def begin(self) -> None:
        """Nothing of the body runs in the ramp, so no exception leaves that."""
        function, byte, define = self.function, self.byte, self.function.define
        nulls = ", ".join([f"{byte} null"] * 3)
        self.token = token = define("coro", f"call token @llvm.coro.id(i32 0, {nulls})")
        before, allocate, begin = function.label, *map(function.fresh, ("allocate", "begin"))
        needed = define("needed", f"call i1 @llvm.coro.alloc(token {token})")
        function.emit(f"br i1 {needed}, label {allocate}, label {begin}")
        function.start(allocate)
        size = define("size", "call i64 @llvm.coro.size.i64()")
        memory = define("memory", f"call {byte} @dirty_frame(i1 true, i64 {size})")
        function.emit(f"br label {begin}")
        function.start(begin)
        memory = define("memory", f"phi {byte} [ null, {before} ], [ {memory}, {allocate} ]")
        self.handle = define(
            "handle", f"call {byte} @llvm.coro.begin(token {token}, {byte} {memory})"
        )
        self._suspend(started := function.fresh("started"), self.dying)
        function.start(started)

    def suspend(self, resumed: str, destroyed: str) -> str:
        """Ends the block. Returns the i8 that says which way was taken."""
        return self._suspend(resumed, destroyed)

    def unwind(self, bundle: str) -> None:
        """An exception is about to leave, which makes the coroutine done."""
        self._end("true", bundle)

    def end(self) -> None:
        function, byte = self.function, self.byte
        function.start(self.final)
        self._suspend(never := function.fresh("never"), self.dying, self._last(), final=True)
        function.start(never)
        function.emit("unreachable")
        function.start(self.dying)
        free = f"call {byte} @llvm.coro.free(token {self.token}, {byte} {self.handle})"
        function.emit(f"call void @free({byte} {function.define('memory', free)})")
        function.emit(f"br label {self.park}")
        function.start(self.park)
        self._end("false")
        function.emit(f"ret {byte} {self.handle}")

    # The caller's half.

    def prepare(self, callee: str) -> None:
        """In the entry block."""

    def start(self, callee: str, arguments: Sequence[str], is_kernel: bool = False) -> str:
        return self.function.define("child", f"call {self.byte} {callee}({', '.join(arguments)})")

    def step(self, child: str, unwind: str | None = None, first: bool = False) -> None:
        """Runs it to its next suspend. `first` follows `start`."""
        self._call(f"void @llvm.coro.resume({self.byte} {child})", unwind)

    def is_done(self, child: str) -> str:
        return self.function.define("done", f"call i1 @llvm.coro.done({self.byte} {child})")

    def destroy(self, child: str) -> None:
        """Done or not."""
        self.function.emit(f"call void @llvm.coro.destroy({self.byte} {child})")

    def wait(self, child: str, done: str, destroyed: str) -> None:
        """Ends the block."""
        function = self.function
        ask, pause, again = map(function.fresh, ("ask", "pause", "again"))
        self.step(child, first=True)
        function.emit(f"br label {ask}")
        function.start(ask)
        function.emit(f"br i1 {self.is_done(child)}, label {done}, label {pause}")
        function.start(pause)
        self.suspend(again, destroyed)
        function.start(again)
        self.step(child)
        function.emit(f"br label {ask}")

    def _last(self) -> str:
        """The save token of the final suspend."""
        return "none"

    def _call(self, call: str, unwind: str | None) -> None:
        if unwind is None:
            self.function.emit(f"call {call}")
            return
        rest = self.function.fresh("stepped")
        self.function.emit(f"invoke {call} to label {rest} unwind label {unwind}")
        self.function.start(rest)

    def _suspend(
        self, resumed: str, destroyed: str, save: str = "none", final: bool = False
    ) -> str:
        flag = "true" if final else "false"
        way = self.function.define("way", f"call i8 @llvm.coro.suspend(token {save}, i1 {flag})")
        arms = f"    i8 0, label {resumed}\n    i8 1, label {destroyed}\n"
        self.function.emit(f"switch i8 {way}, label {self.park} [\n{arms}  ]")
        return way

    def _end(self, unwinds: str, bundle: str = "") -> None:
        gives, more = end_signature(self.function.dialect)
        arguments = f"{self.byte} {self.handle}, i1 {unwinds}{more and ', token none'}"
        end = f"call {gives} @llvm.coro.end({arguments}){bundle}"
        self.function.emit(end if gives == "void" else f"{self.function.fresh('unused')} = {end}")


class Transfer(Switched):
    """Switched-resume with symmetric transfer: parent and child resume each other by tail calls,
    and the driver resumes `@innermost`."""

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        byte, self._parent = self.byte, ""
        self._innermost = f"{function.dialect.pointer(byte)} @innermost"
        function.unit.declare(f"@innermost = global {byte} null")
        function.unit.declare(f"declare token @llvm.coro.save({byte})")

    def parameters(self, is_kernel: bool) -> list[str]:
        self._parent = "" if is_kernel else self.function.fresh("parent")
        return [] if is_kernel else [f"{self.byte} {self._parent}"]

    def suspend(self, resumed: str, destroyed: str) -> str:
        self.function.emit(f"store {self.byte} {self.handle}, {self._innermost}")
        return super().suspend(resumed, destroyed)

    def start(self, callee: str, arguments: Sequence[str], is_kernel: bool = False) -> str:
        return super().start(
            callee, [*[f"{self.byte} {self.handle}"] * (not is_kernel), *arguments]
        )

    def step(self, child: str, unwind: str | None = None, first: bool = False) -> None:
        if not first:
            child = self.function.define("innermost", f"load {self.byte}, {self._innermost}")
        super().step(child, unwind)

    def wait(self, child: str, done: str, destroyed: str) -> None:
        self._suspend(done, destroyed, self._transfer(child))

    def _last(self) -> str:
        return self._transfer(self._parent) if self._parent else "none"

    def _transfer(self, to: str) -> str:
        """LLVM 19 has an intrinsic for it. Before that, a resume next to a suspend was one."""
        function, byte = self.function, self.byte
        save = function.define("save", f"call token @llvm.coro.save({byte} {self.handle})")
        if function.dialect.version < 19:
            function.emit(f"call void @llvm.coro.resume({byte} {to})")
            return save
        intrinsic = "void @llvm.coro.await.suspend.handle"
        function.unit.declare(f"declare {intrinsic}(ptr, ptr, ptr)")
        function.unit.declare("define ptr @next(ptr %to, ptr %from) {\n  ret ptr %to\n}")
        function.emit(f"call {intrinsic}(ptr {to}, ptr {self.handle}, ptr @next)")
        return save


class Retcon(Switched):
    """Returned-continuation. A child is two pointers of the caller's: the continuation, which is
    null once it is done, and then a buffer that holds a small frame or points to a larger one."""

    lets_exceptions_out = may_be_inlined = False
    _WORDS = 5

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        byte, self._buffer = self.byte, ""
        self._children: dict[str, str] = {}
        self._slot = function.dialect.pointer(byte)
        self._continuation = function.dialect.pointer(f"{byte} ({byte}, i8)")
        function.unit.declare(
            f"declare token @llvm.coro.id.retcon(i32, i32, {byte}, {byte}, {byte}, {byte})\n"
            f"declare {byte} @llvm.coro.prepare.retcon({byte})\n"
            "declare i8 @llvm.coro.suspend.retcon.i8(...)\n"
            f"declare {byte} @continuation({byte}, i8)"
        )
        function.unit.declare(
            f"define {byte} @allocate(i64 %size) {{\n"
            f"  %memory = call {byte} @dirty_frame(i1 true, i64 %size)\n  ret {byte} %memory\n}}"
        )

    def parameters(self, is_kernel: bool) -> list[str]:
        self._buffer = self.function.fresh("buffer")
        return [f"{self.byte} {self._buffer}"]

    def begin(self) -> None:
        byte, define = self.byte, self.function.define
        helpers = {
            "@continuation": f"{byte} ({byte}, i8)",
            "@allocate": f"{byte} (i64)",
            "@free": f"void ({byte})",
        }
        listed = ", ".join(
            "ptr " + name if byte == "ptr" else f"i8* bitcast ({type_}* {name} to i8*)"
            for name, type_ in helpers.items()
        )
        storage = f"i32 {8 * (self._WORDS - 1)}, i32 8, {byte} {self._buffer}"
        token = define("coro", f"call token @llvm.coro.id.retcon({storage}, {listed})")
        self.handle = define("handle", f"call {byte} @llvm.coro.begin(token {token}, {byte} null)")

    def suspend(self, resumed: str, destroyed: str) -> str:
        way = self.function.define("way", "call i8 (...) @llvm.coro.suspend.retcon.i8()")
        self.function.emit(f"switch i8 {way}, label {resumed} [ i8 1, label {destroyed} ]")
        return way

    def end(self) -> None:
        self.function.start(self.final)
        self.function.emit(f"br label {self.dying}")
        self.function.start(self.dying)
        self._end("false")
        self.function.emit("unreachable")

    def prepare(self, callee: str) -> None:
        array, define = f"[{self._WORDS} x {self.byte}]", self.function.define
        whole = f"{self.function.dialect.pointer(array)} {define('child', f'alloca {array}')}"
        self._children[callee] = define("child", f"getelementptr {array}, {whole}, i32 0, i32 0")

    def start(self, callee: str, arguments: Sequence[str], is_kernel: bool = False) -> str:
        """The intrinsic hides the ramp from the optimiser: it has no `ret` until it is split."""
        child, byte, define = self._children[callee], self.byte, self.function.define
        arguments = [self._buffer_of(child), *arguments]
        takes = ", ".join(each.rpartition(" ")[0] for each in arguments)
        ramp = self.function.dialect.pointer(f"{byte} ({takes})")
        raw = callee if byte == "ptr" else f"bitcast ({ramp} {callee} to {byte})"
        hidden = define("ramp", f"call {byte} @llvm.coro.prepare.retcon({byte} {raw})")
        continuation = super().start(
            define("ramp", f"bitcast {byte} {hidden} to {ramp}"), arguments
        )
        self.function.emit(f"store {self.byte} {continuation}, {self._slot} {child}")
        return child

    def step(self, child: str, unwind: str | None = None, first: bool = False) -> None:
        if not first:
            self._continue(child, 0)

    def is_done(self, child: str) -> str:
        continuation = self.function.define("next", f"load {self.byte}, {self._slot} {child}")
        return self.function.define("done", f"icmp eq {self.byte} {continuation}, null")

    def destroy(self, child: str) -> None:
        function = self.function
        abort, rest = map(function.fresh, ("abort", "gone"))
        function.emit(f"br i1 {self.is_done(child)}, label {rest}, label {abort}")
        function.start(abort)
        self._continue(child, 1)
        function.emit(f"br label {rest}")
        function.start(rest)

    def _buffer_of(self, child: str) -> str:
        byte, define = self.byte, self.function.define
        second = define("buffer", f"getelementptr {byte}, {self._slot} {child}, i32 1")
        return f"{byte} {define('buffer', f'bitcast {self._slot} {second} to {byte}')}"

    def _continue(self, child: str, way: int) -> None:
        byte, define = self.byte, self.function.define
        raw = define("next", f"load {byte}, {self._slot} {child}")
        callee = define("next", f"bitcast {byte} {raw} to {self._continuation}")
        following = define("next", f"call {byte} {callee}({self._buffer_of(child)}, i8 {way})")
        self.function.emit(f"store {byte} {following}, {self._slot} {child}")
