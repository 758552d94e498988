"""The text of one LLVM function while it is being written: what platforms and payload write to."""

from dataclasses import dataclass, field

from ...ir import Module
from ...recipe import Recipe
from .syntax import Dialect, identifier


@dataclass(slots=True)
class Unit:
    """What the functions of one LLVM module share."""

    dialect: Dialect
    globals: dict[str, None] = field(default_factory=dict)

    def declare(self, text: str) -> None:
        """Adds a global, a declaration or a helper function, once however often it is asked for."""
        self.globals[text] = None


class Function:
    """Values are LLVM operands without their type, such as `%x.3`, `7` or `poison`."""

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
        self._labels = {block.label for block in module.blocks}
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
        value = self.fresh(stem)
        self.lines.append(f"  {value} = {instruction}")
        return value

    def start(self, label: str) -> None:
        """Begins a block that the module does not have, named by `fresh`."""
        self.label = label
        self.lines.append(f"\n{label[1:]}:")

    @staticmethod
    def block(label: str) -> str:
        """How to refer to one of the module's blocks."""
        return f"%{label}" if label.isascii() else f"%{identifier(label)}"
