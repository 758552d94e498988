"""The text of an LLVM module and of one of its functions, while they are being written."""

from dataclasses import dataclass, field

from ...ir import FULLY, NEVER, Module
from ...recipe import Recipe
from .syntax import LlvmVersion, identifier

_MOST_DIGITS = 19
"""No function has so many values that a longer number could be in one's name."""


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
        """Adds the metadata for one loop with this unroll hint, and returns its name."""
        name = f"!{len(self.metadata)}"
        if unroll == FULLY:
            hint = '!"llvm.loop.unroll.enable"'
        elif unroll == NEVER:
            hint = '!"llvm.loop.unroll.disable"'
        else:
            hint = f'!"llvm.loop.unroll.count", i32 {unroll}'
        self.metadata.append(f"{name} = distinct !{{{name}, !{{{hint}}}}}")
        return name


class Function:
    """The lines of one function so far, and the names that it has used.

    A value is an LLVM operand without its type, such as `%x.3`, `7` or `poison`. `name` is the
    kernel's, even while `module` is the body of one of the kernel's functions.
    """

    def __init__(self, name: str, module: Module, unit: Unit, recipe: Recipe) -> None:
        self.name, self.module, self.unit = name, module, unit
        self.dialect, self.recipe = unit.dialect, recipe
        self.lines: list[str] = []
        self.label = ""
        """The label of the block being written, with its `%`."""
        self.instance = "poison"
        """The instance's number, an i32. The platform sets it."""
        self.values: dict[str, str] = {}
        """Values and labels that the platform has defined, under keys of its own choice."""
        self.buffers: dict[str, str] = {}
        """Each buffer's base, by its name."""
        self.returned = "void"
        """The type and value that the block being written returns."""
        self.token = ""
        """The convergence token of the block being written, if the platform has them."""
        self._labels = {block.label for block in module.blocks}
        ends = (label.rpartition(".")[2] for label in self._labels if "." in label)
        self._label_numbers = {
            int(end) for end in ends if end.isdecimal() and len(end) <= _MOST_DIGITS
        }
        """The numbers at the ends of labels, such as 3 for `x.3`. A value's name may clash."""
        self._count = 0

    def fresh(self, stem: str) -> str:
        """Returns a name, with its `%`, that no value or block has."""
        self._count += 1
        name = f"{stem}.{self._count}"
        if name in self._labels:
            return self.fresh(stem)
        return f"%{name}" if name.isascii() else f"%{identifier(name)}"

    def emit(self, instruction: str) -> None:
        """Appends an instruction that has no result."""
        self.lines.append(f"  {instruction}")

    def define(self, stem: str, instruction: str) -> str:
        """Appends an instruction, and returns the value that it defines, named after `stem`."""
        count = self._count + 1
        if count in self._label_numbers or not stem.isascii():
            value = self.fresh(stem)
        else:  # `fresh`, written out for the usual case, since this runs for every instruction
            self._count, value = count, f"%{stem}.{count}"
        self.lines.append(f"  {value} = {instruction}")
        return value

    def start(self, label: str) -> None:
        """Begins a block that the module does not have. Its label comes from `fresh`."""
        self.label = label
        self.lines.append(f"\n{label[1:]}:")

    def convergence_bundle(self) -> str:
        """Returns what ties a convergent call to the current block's token, if there is one."""
        return f' [ "convergencectrl"(token {self.token}) ]' if self.token else ""

    def symbol(self, callee: str) -> str:
        """Returns the global name of one of the kernel's functions.

        Several kernels may share a unit, so the name starts with the kernel's.
        """
        return f"@{identifier(f'{self.name}.{callee}.fn')}"

    @staticmethod
    def block(label: str) -> str:
        """Returns the operand that refers to one of the module's blocks."""
        return f"%{label}" if label.isascii() else f"%{identifier(label)}"
