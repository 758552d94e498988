"""Locals whose address escapes.

Such a local is reached only through a global pointer. So no instruction after a suspend names its
`alloca`, and LLVM must work out in another way that it belongs in the coroutine's frame.

`recipe.escape.NAME` makes one of the module's variables escape, and chooses its lifetime markers:

    local      none
    lifetime   a start, and no end
    scoped     a start at each write, and an end wherever the value has died
    renewed    as `scoped`, with an end just before each start, as when one scope follows another

`recipe.escape`, which is `local` or `lifetime`, gives the kernel an extra local that escapes. It
holds zero and is added to the index of every buffer access, so the outputs show if it is lost.
"""

from typing import NamedTuple

from ....analysis.edges import block_graph
from ....analysis.liveness import Liveness
from ....ir import BITS, Buffer, Operand, Variable, results
from ..function import Function
from ..payload import Payload
from ..platform import HOST
from ..syntax import TYPES, identifier
from .runtime import mark_lifetime

_SCOPED = ("scoped", "renewed")


class _Escaped(NamedTuple):
    kind: str
    alloca: str


class EscapingPayload(Payload):
    """Writes instructions as `Payload` does, but reaches escaped locals through their globals."""

    def __init__(self, function: Function, owner: str, extra_local: str) -> None:
        """`owner` names the function, and `extra_local` is the choice `recipe.escape` for it."""
        self._owner = owner
        self._escaped: dict[str, _Escaped] = {}
        super().__init__(function, HOST)
        self._extra: _Escaped | None = None
        if extra_local != "plain":
            self._extra = _Escaped(extra_local, self._define("local", "alloca i32"))
        self._dying: list[dict[str, None]] = [{} for _ in function.module.blocks]
        """For each block, the scoped variables whose lifetime ends at its top."""
        self._read_unwritten: list[str] = []
        """The scoped variables that may be read before any write has started their lifetime."""
        scoped = [name for name, escaped in self._escaped.items() if escaped.kind in _SCOPED]
        if scoped:
            self._find_lifetimes(scoped)

    def begin(self) -> None:
        """Publishes the addresses that no write will publish. Call it once the frame exists."""
        for name, escaped in self._escaped.items():
            if escaped.kind not in _SCOPED or name in self._read_unwritten:
                self._publish(name)
        if self._extra:
            self._publish_extra(self._extra)

    def end_lifetimes(self, at: int) -> None:
        """Ends the lifetimes of the variables that died on the way into a block."""
        for name in self._dying[at]:
            self._mark("end", name)

    def read(self, operand: Operand) -> str:
        if not isinstance(operand, str) or operand not in self._escaped:
            return super().read(operand)
        address = self._published_address(operand)
        return self._define(operand, f"load {TYPES[self._types[operand]]}, {address}")

    def assign(self, name: str, value: str) -> None:
        if name not in self._escaped:
            super().assign(name, value)
            return
        if self._escaped[name].kind == "renewed":
            self._mark("end", name)
        if self._escaped[name].kind in _SCOPED:
            self._publish(name)
        address = self._published_address(name)
        self._function.emit(f"store {TYPES[self._types[name]]} {value}, {address}")

    def _allocate(self, variable: Variable) -> None:
        name, function = variable.name, self._function
        kind = "plain" if variable.length else function.recipe.given(f"escape.{name}")
        if kind == "plain":
            super()._allocate(variable)
            return
        self._escaped[name] = _Escaped(kind, self._define(name, f"alloca {TYPES[variable.type]}"))
        byte = function.dialect.pointer("i8")
        where = function.dialect.pointer(byte)
        function.unit.declare(f"{self._global(name)} = global {byte} null")
        function.unit.declare(
            f"define void @escape({byte} %local, {where} %where) noinline nounwind {{\n"
            f"  store {byte} %local, {where} %where\n  ret void\n}}"
        )

    def _buffer_address(self, buffer: Buffer, index: str) -> str:
        if self._extra:
            pointer = self._function.dialect.pointer
            word = pointer("i32")
            local = self._define("local", f"load {word}, {pointer(word)} @published")
            zero = self._define("zero", f"load i32, {word} {local}")
            index = self._define("word", f"add i32 {index}, {zero}")
        return super()._buffer_address(buffer, index)

    def _find_lifetimes(self, scoped: list[str]) -> None:
        """Finds the edges on which each of these variables dies."""
        blocks = self._function.module.blocks
        graph = block_graph(blocks)
        liveness = Liveness(blocks, graph)
        self._read_unwritten = [name for name in scoped if name in liveness.before(0)]
        for at, block in enumerate(blocks):
            written = {name for step in block.instructions for name in results(step)}
            for name in scoped:
                if name not in written and name not in liveness.before(at):
                    continue
                for successor in graph[at]:
                    if name not in liveness.before(successor):
                        self._dying[successor][name] = None

    def _global(self, name: str) -> str:
        """Returns the name of the global that holds a variable's address."""
        return "@" + identifier(f"address.{self._function.name}.{self._owner}:{name}")

    def _typed_global(self, name: str) -> str:
        pointer = self._function.dialect.pointer
        return f"{pointer(pointer('i8'))} {self._global(name)}"

    def _cast_pointer(self, value: str, old_pointee: str, new_pointee: str) -> str:
        """Returns a typed pointer to the new pointee. Only LLVM 14 needs a cast for that."""
        old, new = map(self._function.dialect.pointer, (old_pointee, new_pointee))
        if old != new:
            value = self._define("at", f"bitcast {old} {value} to {new}")
        return f"{new} {value}"

    def _byte_address(self, name: str) -> str:
        return self._cast_pointer(self._escaped[name].alloca, TYPES[self._types[name]], "i8")

    def _published_address(self, name: str) -> str:
        load = f"load {self._function.dialect.pointer('i8')}, {self._typed_global(name)}"
        return self._cast_pointer(self._define("at", load), "i8", TYPES[self._types[name]])

    def _publish(self, name: str) -> None:
        """Starts a variable's lifetime, if it has markers, and stores its address in its global."""
        if self._escaped[name].kind != "local":
            self._mark("start", name)
        address = self._byte_address(name)
        self._function.emit(f"call void @escape({address}, {self._typed_global(name)})")

    def _publish_extra(self, extra: _Escaped) -> None:
        """Sets the extra local to zero, and stores its address in `@published`."""
        function, word = self._function, self._function.dialect.pointer("i32")
        if extra.kind == "lifetime":
            mark_lifetime(function, "start", 4, self._cast_pointer(extra.alloca, "i32", "i8"))
        function.unit.declare(f"@published = global {word} null")
        function.unit.declare(
            f"define void @publish({word} %local) noinline {{\n"
            f"  store i32 0, {word} %local\n"
            f"  store {word} %local, {function.dialect.pointer(word)} @published\n"
            "  ret void\n}"
        )
        function.emit(f"call void @publish({word} {extra.alloca})")

    def _mark(self, edge: str, name: str) -> None:
        size = max(BITS[self._types[name]] // 8, 1)
        mark_lifetime(self._function, edge, size, self._byte_address(name))
