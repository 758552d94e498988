"""How a function gets its instance number and its buffers, and how it ends.

`Platform` is the host's way, which also suits wasm32 and the inner function of a GPU kernel. Other
platforms override its hooks.
"""

from collections.abc import Mapping
from typing import ClassVar

from ...ir import Buffer, Module, Op, Role, Suspend
from ...recipe import ALL_SPELLINGS, USUAL_SPELLINGS, Recipe
from .function import Function, Unit
from .syntax import identifier


class Platform:
    """`void @name(i32 id, ptr buffer, ...)`: each pointer is to the instance's own first word.

    A module with a frame buffer takes one more i32, the distance between the frame's words.
    """

    triple = ""
    """Left out when empty, so that a tool assumes its own."""
    buffer_space = 0
    stack_space = 0
    spellings = USUAL_SPELLINGS
    tokens = False
    """Whether functions and loops have convergence tokens."""
    convergent: ClassVar[Mapping[Op, tuple[str, ...]]] = {}
    """The instructions for each operation in which instances meet."""

    def bodies(self, name: str, module: Module, unit: Unit, recipe: Recipe) -> list[str] | None:
        """Every definition, if the platform writes this module in a way of its own."""
        return None

    def begin(self, function: Function) -> str:
        """Returns the `define ...` line. What it emits goes at the top of the entry block."""
        return f"define void @{identifier(function.name)}({self.parameters(function)})"

    def parameters(self, function: Function) -> str:
        function.instance = function.fresh("id")
        parameters = [f"i32 {function.instance}", *self.buffer_parameters(function)]
        if any(buffer.role is Role.FRAME for buffer in function.module.buffers):
            stride = function.values["field stride"] = function.fresh("stride")
            parameters.append(f"i32 {stride}")
        return ", ".join(parameters)

    def buffer_parameters(self, function: Function) -> list[str]:
        pointer = function.dialect.pointer("i32", self.buffer_space)
        for buffer in function.module.buffers:
            function.buffers[buffer.name] = function.fresh(buffer.name)
        return [f"{pointer} {function.buffers[buffer.name]}" for buffer in function.module.buffers]

    def address(self, function: Function, buffer: Buffer, index: str) -> str:
        """The type and value of a pointer to one of the instance's words. `index` is in range."""
        pointer = function.dialect.pointer("i32", self.buffer_space)
        base = f"{pointer} {function.buffers[buffer.name]}"
        if index == "0":
            return base
        if buffer.role is Role.FRAME and "field stride" in function.values:
            index = function.define("word", f"mul i32 {index}, {function.values['field stride']}")
        return f"{pointer} " + function.define("at", f"getelementptr i32, {base}, i32 {index}")

    def suspend(self, function: Function, suspend: Suspend) -> None:
        """The last block that this leaves open must hold the one edge to the suspend's target."""
        function.emit(f"br label {function.block(suspend.target)}")

    def leave(self, function: Function) -> None:
        function.emit(f"ret {function.returned}")

    def end(self, function: Function) -> None:
        """May add blocks after the module's own, and declare functions that call this one."""

    def for_callees(self) -> "Platform":
        """The one whose `leave` and `end` suit a function that the kernel calls."""
        return HOST


HOST = Platform()


class AsmGoto(Platform):
    """The host, for tools that take `callbr`."""

    spellings = ALL_SPELLINGS


class Wasm32(Platform):
    """Pointers are offsets into the linear memory."""

    triple = "wasm32-unknown-unknown"
