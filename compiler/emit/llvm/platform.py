"""Platforms: how a kernel gets its instance number and its buffers, and how it ends.

`Platform` has the host's convention, which also suits wasm32 and the inner function of a GPU
kernel. Other platforms override its hooks.
"""

from ...ir import Buffer, Module, Role
from ...recipe import ALL_SPELLINGS, USUAL_SPELLINGS, Recipe
from .function import Function, Unit
from .syntax import identifier


class Platform:
    """The host, on which a kernel is `void @name(i32 id, ptr buffer, ...)`.

    Each pointer is to the instance's own first word. A module with a frame buffer takes one more
    i32, the distance between the frame's words.
    """

    triple = ""
    """The target triple. An empty one is left out, so that a tool assumes its own."""
    buffer_space = 0
    """The address space of buffers."""
    stack_space = 0
    """The address space of allocas."""
    spellings = USUAL_SPELLINGS
    """The spellings that a recipe may choose here. Any other is written plainly."""
    tokens = False
    """Whether functions and loops have convergence tokens."""
    convergent = False
    """Whether it has barriers, subgroup operations and shared arrays."""

    def bodies(self, name: str, module: Module, unit: Unit, recipe: Recipe) -> list[str] | None:
        """Returns all of a module's definitions, or None to leave them to the usual writer."""
        return None

    def begin(self, function: Function) -> str:
        """Returns the `define ...` line. What it emits goes at the top of the entry block."""
        parameters = ", ".join(self.parameters(function))
        return f"define void @{identifier(function.name)}({parameters})"

    def parameters(self, function: Function) -> list[str]:
        """Names the kernel's parameters, and returns each with its type."""
        function.instance = function.fresh("id")
        parameters = [f"i32 {function.instance}", *self.buffer_parameters(function)]
        if any(buffer.role is Role.FRAME for buffer in function.module.buffers):
            stride = function.values["field stride"] = function.fresh("stride")
            parameters.append(f"i32 {stride}")
        return parameters

    def buffer_parameters(self, function: Function) -> list[str]:
        """Names a parameter for each buffer, and returns each with its type."""
        pointer = function.dialect.pointer("i32", self.buffer_space)
        for buffer in function.module.buffers:
            function.buffers[buffer.name] = function.fresh(buffer.name)
        return [f"{pointer} {function.buffers[buffer.name]}" for buffer in function.module.buffers]

    def address(self, function: Function, buffer: Buffer, index: str) -> str:
        """Returns a typed pointer to one of the instance's words. `index` is in range."""
        pointer = function.dialect.pointer("i32", self.buffer_space)
        base = f"{pointer} {function.buffers[buffer.name]}"
        if index == "0":
            return base
        if buffer.role is Role.FRAME and "field stride" in function.values:
            index = function.define("word", f"mul i32 {index}, {function.values['field stride']}")
        return f"{pointer} " + function.define("at", f"getelementptr i32, {base}, i32 {index}")

    def leave(self, function: Function) -> None:
        """Ends a block that returns `function.returned`."""
        function.emit(f"ret {function.returned}")

    def end(self, function: Function) -> None:
        """May add blocks after the module's own, and declare functions that call this one."""

    def for_callees(self) -> "Platform":
        """Returns the platform whose `leave` and `end` suit a function that the kernel calls."""
        return HOST


HOST = Platform()


class AsmGoto(Platform):
    """The host, with `callbr` among its spellings, for the tools that take it."""

    spellings = ALL_SPELLINGS


class Wasm32(Platform):
    """32-bit WebAssembly, where pointers are offsets into the linear memory."""

    triple = "wasm32-unknown-unknown"
