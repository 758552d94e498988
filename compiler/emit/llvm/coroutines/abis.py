"""LLVM's coroutine ABIs: how a coroutine starts, suspends and ends, and how a caller drives it.

Each class writes both sides into one `Function`: the coroutine's own instructions, and those by
which it runs another. A *child* is the LLVM value by which a caller knows a coroutine that it
started. The *ramp* is the part of a coroutine that runs when it is first called.
"""

from collections.abc import Sequence

from ..function import Function
from .runtime import declare_runtime, end_coroutine

_RESUME, _DESTROY = 0, 1
"""The status that a suspend gives, as in `llvm.coro.suspend`."""


class Switched:
    """The switched-resume ABI. A parent resumes its child, and suspends until the child is done.

    The handle stays in the parent, so at O2 the child's frame can be elided into the parent's.
    """

    lets_exceptions_out = True
    """Whether an exception may unwind from the coroutine into whatever resumed it."""
    may_be_inlined = True
    """Whether LLVM may inline it into another coroutine, once it has been split."""

    def __init__(self, function: Function) -> None:
        self.function, self.byte = function, function.dialect.pointer("i8")
        self.final, self.cleanup, self.park = map(function.fresh, ("final", "cleanup", "park"))
        """The blocks that hold the final suspend, free the frame, and return to the resumer."""
        self.token = self.handle = ""
        self._declare()

    def _declare(self) -> None:
        """Declares what the coroutine and its caller call."""
        declare_runtime(self.function.unit)

    def parameters(self, is_kernel: bool) -> list[str]:
        """Returns the parameters that the ABI puts before the function's own."""
        return []

    def begin(self) -> None:
        """Allocates the frame and suspends.

        Nothing of the body runs in the ramp, so no exception can leave the ramp.
        """
        function, byte, define = self.function, self.byte, self.function.define
        token = self._identify()
        before = function.label
        allocate, begin = map(function.fresh, ("allocate", "begin"))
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
        started = function.fresh("started")
        self._suspend(started, self.cleanup)
        function.start(started)

    def _identify(self) -> str:
        """Emits `llvm.coro.id`, and keeps and returns its token."""
        nulls = ", ".join([f"{self.byte} null"] * 3)
        self.token = self.function.define("coro", f"call token @llvm.coro.id(i32 0, {nulls})")
        return self.token

    def suspend(self, resumed: str, destroyed: str) -> str:
        """Ends the block with a suspend. Returns its status, an i8."""
        return self._suspend(resumed, destroyed)

    def unwind(self, bundle: str) -> None:
        """Marks the coroutine as done, just before an exception leaves it."""
        end_coroutine(self.function, self.handle, unwinds=True, bundle=bundle)

    def end(self) -> None:
        """Writes the blocks `final`, `cleanup` and `park`."""
        function, byte = self.function, self.byte
        function.start(self.final)
        never = function.fresh("never")
        self._suspend(never, self.cleanup, self._final_save(), final=True)
        function.start(never)
        function.emit("unreachable")
        function.start(self.cleanup)
        self._free_frame()
        function.emit(f"br label {self.park}")
        function.start(self.park)
        end_coroutine(function, self.handle, unwinds=False)
        function.emit(f"ret {byte} {self.handle}")

    def _free_frame(self) -> None:
        function, byte = self.function, self.byte
        free = f"call {byte} @llvm.coro.free(token {self.token}, {byte} {self.handle})"
        function.emit(f"call void @free({byte} {function.define('memory', free)})")

    # The caller's half.

    def prepare(self, callee: str) -> None:
        """Makes room, in the caller's entry block, for a child that it may start."""

    def start(self, callee: str, arguments: Sequence[str], is_kernel: bool = False) -> str:
        """Calls a coroutine's ramp, and returns the child."""
        return self.function.define("child", f"call {self.byte} {callee}({', '.join(arguments)})")

    def step(self, child: str, unwind: str | None = None, first: bool = False) -> None:
        """Runs a child to its next suspend. `first` is for the step that follows `start`.

        With a block to `unwind` to, the call is an `invoke`.
        """
        self._call(f"void @llvm.coro.resume({self.byte} {child})", unwind)

    def is_done(self, child: str) -> str:
        return self.function.define("done", f"call i1 @llvm.coro.done({self.byte} {child})")

    def destroy(self, child: str) -> None:
        """Destroys a child, whether or not it is done."""
        self.function.emit(f"call void @llvm.coro.destroy({self.byte} {child})")

    def wait(self, child: str, done: str, destroyed: str) -> None:
        """Ends the block with a loop that steps the child and suspends, until the child is done."""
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

    def _final_save(self) -> str:
        """Returns the save token for the final suspend."""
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
        status = self.function.define("way", f"call i8 @llvm.coro.suspend(token {save}, i1 {flag})")
        arms = f"    i8 {_RESUME}, label {resumed}\n    i8 {_DESTROY}, label {destroyed}\n"
        self.function.emit(f"switch i8 {status}, label {self.park} [\n{arms}  ]")
        return status


class Transfer(Switched):
    """The switched-resume ABI with symmetric transfer.

    Parent and child resume each other by tail calls, and the driver resumes `@innermost`.
    """

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        byte, self._parent = self.byte, ""
        self._innermost = f"{function.dialect.pointer(byte)} @innermost"
        function.unit.declare(f"@innermost = global {byte} null")
        function.unit.declare(f"declare token @llvm.coro.save({byte})")

    def parameters(self, is_kernel: bool) -> list[str]:
        if is_kernel:
            return []
        self._parent = self.function.fresh("parent")
        return [f"{self.byte} {self._parent}"]

    def suspend(self, resumed: str, destroyed: str) -> str:
        self.function.emit(f"store {self.byte} {self.handle}, {self._innermost}")
        return super().suspend(resumed, destroyed)

    def start(self, callee: str, arguments: Sequence[str], is_kernel: bool = False) -> str:
        if not is_kernel:
            arguments = [f"{self.byte} {self.handle}", *arguments]
        return super().start(callee, arguments)

    def step(self, child: str, unwind: str | None = None, first: bool = False) -> None:
        if not first:
            child = self.function.define("innermost", f"load {self.byte}, {self._innermost}")
        super().step(child, unwind)

    def wait(self, child: str, done: str, destroyed: str) -> None:
        self._suspend(done, destroyed, self._transfer(child))

    def _final_save(self) -> str:
        return self._transfer(self._parent) if self._parent else "none"

    def _transfer(self, to: str) -> str:
        """Arranges for the next suspend to resume another coroutine, and returns its save token.

        LLVM 19 has an intrinsic for this. Earlier versions make a tail call of a resume that stands
        just before a suspend.
        """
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
    """The returned-continuation ABI.

    A child is an array of pointers on the caller's stack. The first is the continuation, which is
    null once the child is done. The rest are a buffer that holds a small frame, or points to a
    large one.
    """

    lets_exceptions_out = may_be_inlined = False
    _CHILD_POINTERS = 5
    """The continuation, and a buffer of 32 bytes. LLVM allocates a larger frame itself."""

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        byte, self._buffer = self.byte, ""
        self._children: dict[str, str] = {}
        """By callee, the space that `prepare` has made for it."""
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
        storage = f"i32 {8 * (self._CHILD_POINTERS - 1)}, i32 8, {byte} {self._buffer}"
        token = define("coro", f"call token @llvm.coro.id.retcon({storage}, {listed})")
        self.handle = define("handle", f"call {byte} @llvm.coro.begin(token {token}, {byte} null)")

    def suspend(self, resumed: str, destroyed: str) -> str:
        status = self.function.define("way", "call i8 (...) @llvm.coro.suspend.retcon.i8()")
        self.function.emit(
            f"switch i8 {status}, label {resumed} [ i8 {_DESTROY}, label {destroyed} ]"
        )
        return status

    def end(self) -> None:
        self.function.start(self.final)
        self.function.emit(f"br label {self.cleanup}")
        self.function.start(self.cleanup)
        end_coroutine(self.function, self.handle, unwinds=False)
        self.function.emit("unreachable")

    def prepare(self, callee: str) -> None:
        array, define = f"[{self._CHILD_POINTERS} x {self.byte}]", self.function.define
        whole = f"{self.function.dialect.pointer(array)} {define('child', f'alloca {array}')}"
        self._children[callee] = define("child", f"getelementptr {array}, {whole}, i32 0, i32 0")

    def start(self, callee: str, arguments: Sequence[str], is_kernel: bool = False) -> str:
        """Calls the ramp, and stores the first continuation in the child.

        The ramp has no `ret` until it is split, so `llvm.coro.prepare.retcon` hides it from the
        optimiser.
        """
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
            self._call_continuation(child, _RESUME)

    def is_done(self, child: str) -> str:
        continuation = self.function.define("next", f"load {self.byte}, {self._slot} {child}")
        return self.function.define("done", f"icmp eq {self.byte} {continuation}, null")

    def destroy(self, child: str) -> None:
        function = self.function
        abort, rest = map(function.fresh, ("abort", "gone"))
        function.emit(f"br i1 {self.is_done(child)}, label {rest}, label {abort}")
        function.start(abort)
        self._call_continuation(child, _DESTROY)
        function.emit(f"br label {rest}")
        function.start(rest)

    def _buffer_of(self, child: str) -> str:
        byte, define = self.byte, self.function.define
        second = define("buffer", f"getelementptr {byte}, {self._slot} {child}, i32 1")
        return f"{byte} {define('buffer', f'bitcast {self._slot} {second} to {byte}')}"

    def _call_continuation(self, child: str, status: int) -> None:
        byte, define = self.byte, self.function.define
        raw = define("next", f"load {byte}, {self._slot} {child}")
        callee = define("next", f"bitcast {byte} {raw} to {self._continuation}")
        following = define("next", f"call {byte} {callee}({self._buffer_of(child)}, i8 {status})")
        self.function.emit(f"store {byte} {following}, {self._slot} {child}")
