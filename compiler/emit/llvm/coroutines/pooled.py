"""A switched-resume coroutine whose frame lies in a scheduler's pool.

The kernel that starts and resumes it is written with LLVM's intrinsics too. So whatever lowers
those intrinsics, to whatever ABI, leaves a module that cfgcut can schedule. A slot of the pool
holds the token at byte 0, the coroutine's handle at byte 8, and LLVM's own frame from byte 16.
"""

from ..function import Function
from ..platform import HOST
from ..syntax import identifier
from .abis import Switched
from .driver import body_symbol
from .runtime import declare_intrinsics

FRAME_BYTES = "@frame_bytes"
"""The i32 global that holds the size of a slot, once the first stage has run."""
FRAME_ALIGNMENT = 16
"""What `llvm.coro.id` promises of a frame's memory by default. It is the size of our header too."""
_HANDLE_OFFSET = 8


class Pooled(Switched):
    """The ABI. The caller supplies the frame's memory, and the ramp runs the first stage."""

    def _declare(self) -> None:
        declare_intrinsics(self.function.unit)
        self.function.unit.declare(f"{FRAME_BYTES} = global i32 0")

    def parameters(self, is_kernel: bool) -> list[str]:
        self._memory = self.function.fresh("memory")
        return [f"{self.byte} {self._memory}"]

    def begin(self) -> None:
        """Publishes the size of a slot, which only the lowering knows, and starts the frame."""
        function, byte, define = self.function, self.byte, self.function.define
        self._identify()
        size = define("size", "call i64 @llvm.coro.size.i64()")
        size = define("size", f"trunc i64 {size} to i32")
        size = define("size", f"add i32 {size}, {FRAME_ALIGNMENT}")
        function.emit(f"store i32 {size}, {function.dialect.pointer('i32')} {FRAME_BYTES}")
        self.handle = define(
            "handle", f"call {byte} @llvm.coro.begin(token {self.token}, {byte} {self._memory})"
        )

    def _free_frame(self) -> None:
        """Frees nothing, since the scheduler owns the slot."""


def write_stage_kernel(function: Function) -> str:
    """Writes the kernel, which runs one stage: the first if the token is 0, and else the next.

    It leaves the token 0 if the coroutine is done, and 1 if it is suspended.
    """
    define, emit, pointer = function.define, function.emit, function.dialect.pointer
    abi, parameters, frame = Pooled(function), HOST.parameters(function), function.fresh("frame")
    start, resume, ask = map(function.fresh, ("start", "resume", "ask"))

    def address(stem: str, offset: int, type_: str) -> str:
        at = define(stem, f"getelementptr i8, {abi.byte} {frame}, i32 {offset}")
        if pointer(type_) != abi.byte:  # only LLVM 14 has typed pointers
            at = define(stem, f"bitcast {abi.byte} {at} to {pointer(type_)}")
        return f"{pointer(type_)} {at}"

    function.start(function.fresh("entry"))
    token_at, handle_at = address("token", 0, "i32"), address("kept", _HANDLE_OFFSET, abi.byte)
    token = define("token", f"load i32, {token_at}")
    emit(f"br i1 {define('new', f'icmp eq i32 {token}, 0')}, label {start}, label {resume}")

    function.start(start)
    memory = address("memory", FRAME_ALIGNMENT, "i8")
    started = abi.start(body_symbol(function), [memory, *parameters])
    emit(f"store {abi.byte} {started}, {handle_at}")
    emit(f"br label {ask}")

    function.start(resume)
    resumed = define("handle", f"load {abi.byte}, {handle_at}")
    abi.step(resumed)
    emit(f"br label {ask}")

    function.start(ask)
    handle = define("handle", f"phi {abi.byte} [ {started}, {start} ], [ {resumed}, {resume} ]")
    following = define("token", f"select i1 {abi.is_done(handle)}, i32 0, i32 1")
    emit(f"store i32 {following}, {token_at}")
    emit("ret void")
    listed = ", ".join([*parameters, f"{abi.byte} {frame}"])
    return f"define void @{identifier(function.name)}({listed}) {{" + "\n".join(
        [*function.lines, "}"]
    )
