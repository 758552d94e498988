"""Variables whose address escapes. Each is then reached only through a global pointer, so no
instruction after a suspend shows that its `alloca` belongs in the frame.

`recipe.escape.NAME` is `local` for no lifetime markers, `lifetime` for a start with no end, or
`scoped` for a start at each write and an end wherever the value has died. `renewed` also ends
the old life just before each start, as one scope that follows another does.
"""

from ....analysis.edges import block_graph
from ....analysis.liveness import Liveness
from ....ir import BITS, Operand, Variable, results
from ..coroutine import mark_lifetime
from ..function import Function
from ..payload import Payload
from ..platform import Platform
from ..syntax import TYPES, identifier

_SCOPED = ("scoped", "renewed")


class EscapingPayload(Payload):
    def __init__(self, function: Function, platform: Platform, owner: str) -> None:
        self._owner = owner
        self._escaped: dict[str, tuple[str, str]] = {}
        """By variable: the kind, and its `alloca`."""
        super().__init__(function, platform)
        blocks = function.module.blocks
        self._ended: list[dict[str, None]] = [{} for _ in blocks]
        self._unwritten: list[str] = []
        if scoped := [name for name, (kind, _) in self._escaped.items() if kind in _SCOPED]:
            liveness = Liveness(blocks, graph := block_graph(blocks))
            self._unwritten = [name for name in scoped if name in liveness.before(0)]
            for at, block in enumerate(blocks):
                written = {name for step in block.instructions for name in results(step)}
                for name in (n for n in scoped if n in written or n in liveness.before(at)):
                    for to in (to for to in graph[at] if name not in liveness.before(to)):
                        self._ended[to][name] = None

    def begin(self) -> None:
        """Once the frame exists."""
        for name, (kind, _) in self._escaped.items():
            if kind not in _SCOPED or name in self._unwritten:
                self._publish(name)

    def enter(self, at: int) -> None:
        for name in self._ended[at]:
            self._mark("end", name)

    def read(self, operand: Operand) -> str:
        if not isinstance(operand, str) or operand not in self._escaped:
            return super().read(operand)
        return self._define(operand, f"load {TYPES[self._types[operand]]}, {self._find(operand)}")

    def assign(self, name: str, value: str) -> None:
        if name not in self._escaped:
            super().assign(name, value)
            return
        if self._escaped[name][0] == "renewed":
            self._mark("end", name)
        if self._escaped[name][0] in _SCOPED:
            self._publish(name)
        self._function.emit(f"store {TYPES[self._types[name]]} {value}, {self._find(name)}")

    def _house(self, variable: Variable) -> None:
        name, function = variable.name, self._function
        if variable.length or (kind := function.recipe.given(f"escape.{name}")) == "plain":
            super()._house(variable)
            return
        self._escaped[name] = kind, self._define(name, f"alloca {TYPES[variable.type]}")
        byte = function.dialect.pointer("i8")
        where = function.dialect.pointer(byte)
        function.unit.declare(f"{self._global(name)} = global {byte} null")
        function.unit.declare(
            f"define void @escape({byte} %local, {where} %where) noinline nounwind {{\n"
            f"  store {byte} %local, {where} %where\n  ret void\n}}"
        )

    def _global(self, name: str) -> str:
        return "@" + identifier(f"address.{self._function.name}.{self._owner}:{name}")

    def _where(self, name: str) -> str:
        pointer = self._function.dialect.pointer
        return f"{pointer(pointer('i8'))} {self._global(name)}"

    def _pointer(self, value: str, source: str, pointee: str) -> str:
        old, new = map(self._function.dialect.pointer, (source, pointee))
        if old != new:
            value = self._define("at", f"bitcast {old} {value} to {new}")
        return f"{new} {value}"

    def _raw(self, name: str) -> str:
        return self._pointer(self._escaped[name][1], TYPES[self._types[name]], "i8")

    def _find(self, name: str) -> str:
        load = f"load {self._function.dialect.pointer('i8')}, {self._where(name)}"
        return self._pointer(self._define("at", load), "i8", TYPES[self._types[name]])

    def _publish(self, name: str) -> None:
        if self._escaped[name][0] != "local":
            self._mark("start", name)
        self._function.emit(f"call void @escape({self._raw(name)}, {self._where(name)})")

    def _mark(self, edge: str, name: str) -> None:
        size = max(BITS[self._types[name]] // 8, 1)
        mark_lifetime(self._function, edge, size, self._raw(name))
