"""A thrown `unsigned`, as clang writes it for the Itanium C++ ABI and for Microsoft's."""

from collections.abc import Callable, Sequence

from ..function import Function


class Itanium:
    """Landing pads. As in clang's output, the exception waits in an `alloca` while guards run."""

    funclets = False
    _routine = "@__gxx_personality_v0"

    def __init__(self, function: Function) -> None:
        self._function, self._byte = function, function.dialect.pointer("i8")
        self._word, self._slot = function.dialect.pointer("i32"), ""
        self._pair = f"{{ {self._byte}, i32 }}"

    def personality(self) -> str:
        self._function.unit.declare(f"declare i32 {self._routine}(...)")
        return f" personality {self._function.dialect.pointer('i32 (...)')} {self._routine}"

    def begin(self) -> None:
        self._allocate(self._pair)
        self._declare(
            "@_ZTIj = external constant i8\n"
            f"declare {self._byte} @__cxa_allocate_exception(i64) nounwind\n"
            f"declare void @__cxa_throw({self._byte}, {self._byte}, {self._byte}) noreturn\n"
            f"declare {self._byte} @__cxa_begin_catch({self._byte}) nounwind\n"
            "declare void @__cxa_end_catch() nounwind"
        )

    def throwing(self, value: str) -> str:
        """The call that throws it."""
        function, byte = self._function, self._byte
        memory = function.define("exception", f"call {byte} @__cxa_allocate_exception(i64 4)")
        word = function.define("exception", f"bitcast {byte} {memory} to {self._word}")
        function.emit(f"store i32 {value}, {self._word} {word}")
        return f"void @__cxa_throw({byte} {memory}, {byte} @_ZTIj, {byte} null)"

    def land(self, catches: bool) -> None:
        clause = f"catch {self._byte} @_ZTIj" if catches else "cleanup"
        landed = self._function.define("landed", f"landingpad {self._pair} {clause}")
        self._function.emit(f"store {self._pair} {landed}, {self._slot}")

    def catch(self, ways: Sequence[str]) -> Callable[[], str]:
        """Ends the block. What it returns gives the value, in the first of the ways."""
        function, byte = self._function, self._byte
        landed = function.define("landed", f"load {self._pair}, {self._slot}")
        header = function.define("header", f"extractvalue {self._pair} {landed}, 0")
        memory = function.define("exception", f"call {byte} @__cxa_begin_catch({byte} {header})")
        word = function.define("exception", f"bitcast {byte} {memory} to {self._word}")
        value = function.define("thrown", f"load i32, {self._word} {word}")
        function.emit("call void @__cxa_end_catch()")
        function.emit(f"br label {ways[0]}")
        return lambda: value

    def cleaning(self, work: Callable[[str], None], onward: str | None) -> None:
        """Ends the block. `work` is given what its calls must end with. None is the caller."""
        assert onward is None, "a landing pad's clean-ups are plain blocks"
        landed = self._function.define("landed", f"load {self._pair}, {self._slot}")
        work("")
        self._function.emit(f"resume {self._pair} {landed}")

    def _allocate(self, type_: str) -> None:
        slot = self._function.define("exception", f"alloca {type_}")
        self._slot = f"{self._function.dialect.pointer(type_)} {slot}"

    def _declare(self, text: str) -> None:
        self._function.unit.declare(text)


class Msvc(Itanium):
    """Funclets. Nothing here runs them, so the descriptors of the type are only declared."""

    funclets = True
    _routine = "@__CxxFrameHandler3"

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

    def catch(self, ways: Sequence[str]) -> Callable[[], str]:
        function = self._function
        dispatch, handler = function.label, function.fresh("handler")
        unwinds = f"label {ways[1]}" if ways[1:] else "to caller"
        switch = function.define(
            "dispatch", f"catchswitch within none [label {handler}] unwind {unwinds}"
        )
        function.start(handler)
        clause = f'[{self._byte} @"??_R0I@8", i32 0, {self._caught}]'
        pad = function.define("pad", f"catchpad within {switch} {clause}")
        function.emit(f"catchret from {pad} to label {ways[0]}")
        function.label = dispatch  # the only way that can have phis is the second
        return lambda: function.define("thrown", f"load i32, {self._caught}")

    def cleaning(self, work: Callable[[str], None], onward: str | None) -> None:
        pad = self._function.define("pad", "cleanuppad within none []")
        work(f' [ "funclet"(token {pad}) ]')
        unwinds = f"label {onward}" if onward else "to caller"
        self._function.emit(f"cleanupret from {pad} unwind {unwinds}")
