"""The text of one LLVM function while it is being written: what platforms and payload write to."""

from dataclasses import dataclass, field

from ...ir import FULLY, NEVER, Module
from ...recipe import Recipe
from .syntax import LlvmVersion, identifier


@dataclass(slots=True)
class Unit:
    """What the functions of one LLVM module share."""

    dialect: LlvmVersion
    globals: dict[str, None] = field(default_factory=dict)
    metadata: list[str] = field(default_factory=list)

    def declare(self, text: str) -> None:
        """Adds a global, a declaration or a helper function, once however often it is asked for."""
        self.globals[text] = None

    def loop_id(self, unroll: int) -> str:
        name = f"!{len(self.metadata)}"
        named = {FULLY: 'enable"', NEVER: 'disable"'}.get(unroll, f'count", i32 {unroll}')
        self.metadata.append(f'{name} = distinct !{{{name}, !{{!"llvm.loop.unroll.{named}}}}}')
        return name


class Function:
    """Values are LLVM operands without their type, such as `%x.3`, `7` or `poison`.

    `name` is the kernel's, even while `module` is the body of one of its functions.
    """

    def __init__(self, name: str, module: Module, unit: Unit, recipe: Recipe) -> None:
        self.name, self.module, self.unit = name, module, unit
        self.dialect, self.recipe = unit.dialect, recipe
        self.lines: list[str] = []
        self.label = ""
        """Of the block being written, with its `%`."""
        self.instance = "poison"
        """The instance's number, an i32. The platform sets it."""
        self.values: dict[str, str] = {}
        """Where the platform keeps what it defined."""
        self.buffers: dict[str, str] = {}
        """Each buffer's base, by its name."""
        self.returned = "void"
        """The type and value that the block being written returns."""
        self.token = ""
        """The convergence token of the block being written, if the platform has them."""
        self._labels = {block.label for block in module.blocks}
        ends = (label.rpartition(".")[2] for label in self._labels if "." in label)
        self._numbered = {int(end) for end in ends if end.isdecimal() and len(end) < 20}
        """The numbers with which a value's name might be a label."""
        self._count = 0

    def fresh(self, stem: str) -> str:
        """A name, with its `%`, that no value or block has."""
        self._count += 1
        name = f"{stem}.{self._count}"
        if name in self._labels:
            return self.fresh(stem)
        return f"%{name}" if name.isascii() else f"%{identifier(name)}"

    def emit(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def define(self, stem: str, instruction: str) -> str:
        if (count := self._count + 1) in self._numbered or not stem.isascii():
            value = self.fresh(stem)
        else:  # the usual case, which is worth a call saved
            self._count, value = count, f"%{stem}.{count}"
        self.lines.append(f"  {value} = {instruction}")
        return value

    def start(self, label: str) -> None:
        """Begins a block that the module does not have, named by `fresh`."""
        self.label = label
        self.lines.append(f"\n{label[1:]}:")

    def symbol(self, callee: str) -> str:
        """Kernels share a unit, so a function's name starts with its kernel's."""
        return f"@{identifier(f'{self.name}.{callee}.fn')}"

    @staticmethod
    def block(label: str) -> str:
        """How to refer to one of the module's blocks."""
        return f"%{label}" if label.isascii() else f"%{identifier(label)}"
