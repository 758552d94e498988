"""Throws and catches an `unsigned`, as clang does for the Itanium C++ ABI and for Microsoft's."""

from collections.abc import Callable, Sequence

from ..function import Function


class Itanium:
    """Exceptions with landing pads. As in clang, one waits in an `alloca` while guards run."""

    funclets = False
    _PERSONALITY = "@__gxx_personality_v0"

    def __init__(self, function: Function) -> None:
        self._function, self._byte = function, function.dialect.pointer("i8")
        self._word, self._slot = function.dialect.pointer("i32"), ""
        self._pair = f"{{ {self._byte}, i32 }}"

    def personality(self) -> str:
        """Declares the personality routine, and returns the clause that gives it to a function."""
        self._function.unit.declare(f"declare i32 {self._PERSONALITY}(...)")
        return f" personality {self._function.dialect.pointer('i32 (...)')} {self._PERSONALITY}"

    def begin(self) -> None:
        """Makes room for an exception in the entry block, and declares the runtime's functions."""
        self._allocate(self._pair)
        self._declare(
            "@_ZTIj = external constant i8\n"
            f"declare {self._byte} @__cxa_allocate_exception(i64) nounwind\n"
            f"declare void @__cxa_throw({self._byte}, {self._byte}, {self._byte}) noreturn\n"
            f"declare {self._byte} @__cxa_begin_catch({self._byte}) nounwind\n"
            "declare void @__cxa_end_catch() nounwind"
        )

    def throwing(self, value: str) -> str:
        """Stores the value to throw, and returns the call that throws it, for an `invoke`."""
        function, byte = self._function, self._byte
        memory = function.define("exception", f"call {byte} @__cxa_allocate_exception(i64 4)")
        word = function.define("exception", f"bitcast {byte} {memory} to {self._word}")
        function.emit(f"store i32 {value}, {self._word} {word}")
        return f"void @__cxa_throw({byte} {memory}, {byte} @_ZTIj, {byte} null)"

    def land(self, catches: bool) -> None:
        """Starts a block that an `invoke` unwinds to."""
        clause = f"catch {self._byte} @_ZTIj" if catches else "cleanup"
        landed = self._function.define("landed", f"landingpad {self._pair} {clause}")
        self._function.emit(f"store {self._pair} {landed}, {self._slot}")

    def catch(self, targets: Sequence[str]) -> Callable[[], str]:
        """Ends the block by catching the exception, and going to the first target.

        Returns a function that gives the thrown value, to be called in that target. With funclets,
        a second target takes any other exception.
        """
        function, byte = self._function, self._byte
        landed = function.define("landed", f"load {self._pair}, {self._slot}")
        header = function.define("header", f"extractvalue {self._pair} {landed}, 0")
        memory = function.define("exception", f"call {byte} @__cxa_begin_catch({byte} {header})")
        word = function.define("exception", f"bitcast {byte} {memory} to {self._word}")
        value = function.define("thrown", f"load i32, {self._word} {word}")
        function.emit("call void @__cxa_end_catch()")
        function.emit(f"br label {targets[0]}")
        return lambda: value

    def clean_up(self, write_body: Callable[[str], None], onward: str | None) -> None:
        """Ends the block with a clean-up, and unwinds to `onward`, or with None, to the caller.

        `write_body` is given the operand bundle that its calls must have.
        """
        assert onward is None, "a landing pad's clean-ups are plain blocks"
        landed = self._function.define("landed", f"load {self._pair}, {self._slot}")
        write_body("")
        self._function.emit(f"resume {self._pair} {landed}")

    def _allocate(self, type_: str) -> None:
        slot = self._function.define("exception", f"alloca {type_}")
        self._slot = f"{self._function.dialect.pointer(type_)} {slot}"

    def _declare(self, text: str) -> None:
        self._function.unit.declare(text)


class Msvc(Itanium):
    """Exceptions with funclets. Nothing here runs them, so type descriptors are only declared."""

    funclets = True
    _PERSONALITY = "@__CxxFrameHandler3"

    def begin(self) -> None:
        self._allocate("i32")
        self._caught = self._slot
        self._allocate("i32")
        self._declare(
            '@"??_R0I@8" = external global i8\n@_TI1I = external constant i8\n'
            f"declare void @_CxxThrowException({self._word}, {self._byte}) noreturn"
        )

    def throwing(self, value: str) -> str:
        self._function.emit(f"store i32 {value}, {self._slot}")
        return f"void @_CxxThrowException({self._slot}, {self._byte} @_TI1I)"

    def land(self, catches: bool) -> None:
        pass

    def catch(self, targets: Sequence[str]) -> Callable[[], str]:
        function = self._function
        dispatch, handler = function.label, function.fresh("handler")
        unwinds = f"label {targets[1]}" if len(targets) > 1 else "to caller"
        switch = function.define(
            "dispatch", f"catchswitch within none [label {handler}] unwind {unwinds}"
        )
        function.start(handler)
        clause = f'[{self._byte} @"??_R0I@8", i32 0, {self._caught}]'
        pad = function.define("pad", f"catchpad within {switch} {clause}")
        function.emit(f"catchret from {pad} to label {targets[0]}")
        function.label = dispatch  # only the second target can have phis, and its edge starts here
        return lambda: function.define("thrown", f"load i32, {self._caught}")

    def clean_up(self, write_body: Callable[[str], None], onward: str | None) -> None:
        pad = self._function.define("pad", "cleanuppad within none []")
        write_body(f' [ "funclet"(token {pad}) ]')
        unwinds = f"label {onward}" if onward else "to caller"
        self._function.emit(f"cleanupret from {pad} unwind {unwinds}")
