"""Modules as LLVM functions, with their blocks, order and labels as they are.

Blocks are written in dominator-tree order, so that each variable's current value is at hand, and
then put back in the module's order. The only block added is one before an entry that has
predecessors, which LLVM forbids. Linear in the text.
"""

from collections.abc import Mapping

from ...ir import Block, Branch, Module, Return, Suspend, Switch, Unreachable
from ...recipe import Recipe
from ..ssa import Plan, plan_ssa
from .function import Function, Unit
from .payload import Payload
from .platform import HOST, Platform
from .syntax import LATEST, Dialect


def emit_llvm(
    functions: Mapping[str, Module], platform: Platform = HOST, dialect: Dialect = LATEST
) -> str:
    """One LLVM module, with a function of each name. Declared structure is dropped."""
    unit = Unit(dialect)
    bodies = [
        _Writer(Function(name, m, unit, Recipe(m.settings, platform.spellings)), platform).text()
        for name, m in functions.items()
    ]
    triple = [f'target triple = "{platform.triple}"'] if platform.triple else []
    return "\n\n".join([*triple, *bodies, *unit.globals]) + "\n"


def named_choices(module: Module, platform: Platform = HOST) -> dict[str, str]:
    """The settings that spell the module as its seed does."""
    recipe = Recipe(module.settings, platform.spellings)
    _Writer(Function("kernel", module, Unit(LATEST), recipe), platform).text()
    return recipe.named()


class _Writer:
    def __init__(self, function: Function, platform: Platform) -> None:
        self._function, self._platform = function, platform
        self._payload = Payload(function, platform)
        self._plan: Plan = plan_ssa(function.module, self._payload.registers)
        count = len(function.module.blocks)
        self._phis: list[list[str]] = [[] for _ in range(count)]
        self._incoming = [[list[str]() for _ in names] for names in self._plan.phis]
        self._bodies: list[list[str]] = [[] for _ in range(count)]

    def text(self) -> str:
        function, blocks = self._function, self._function.module.blocks
        apart = self._plan.entry_has_predecessors
        first = function.label = (
            function.fresh("entry") if apart else function.block(blocks[0].label)
        )
        lines = [self._platform.begin(function) + " {", f"{first[1:]}:", *function.lines]
        if apart:
            lines.append(f"  br label {function.block(blocks[0].label)}")
            self._arrive(0)
        self._walk(keep_label=not apart)
        registers = self._payload.registers
        for k, block in enumerate(blocks):
            if k or apart:
                lines.append(f"\n{function.block(block.label)[1:]}:")
            phis = zip(self._phis[k], self._plan.phis[k], self._incoming[k], strict=True)
            lines += [f"  {v} = phi {registers[name]} {', '.join(ins)}" for v, name, ins in phis]
            lines += self._bodies[k]
        function.lines = lines
        self._platform.end(function)
        return "\n".join(lines) + "\n}"

    def _walk(self, keep_label: bool) -> None:
        function, plan, current = self._function, self._plan, self._payload.current
        saved: list[list[tuple[str, str]]] = []
        for k, depth in plan.order:
            while len(saved) > depth:
                current.update(saved.pop())
            saved.append([(name, current[name]) for name in plan.assigned[k]])
            block = function.module.blocks[k]
            function.lines = self._bodies[k]
            if k or not keep_label:
                function.label = function.block(block.label)
            for name in plan.phis[k]:
                current[name] = function.fresh(name)
                self._phis[k].append(current[name])
            for instruction in block.instructions:
                self._payload.write(instruction)
            self._terminate(block)
            for successor in plan.successors[k]:
                self._arrive(successor)

    def _arrive(self, target: int) -> None:
        """A phi has an entry for each edge, parallel ones too."""
        current, label = self._payload.current, self._function.label
        for name, entries in zip(self._plan.phis[target], self._incoming[target], strict=True):
            entries.append(f"[ {current[name]}, {label} ]")

    def _terminate(self, block: Block) -> None:
        emit, label, read = self._function.emit, self._function.block, self._payload.read
        match terminator := block.terminator:
            case Branch(condition, then, otherwise):
                emit(f"br i1 {read(condition)}, label {label(then)}, label {label(otherwise)}")
            case Switch(selector, default, cases):
                arms = "".join(f"    i32 {value}, label {label(to)}\n" for value, to in cases)
                emit(f"switch i32 {read(selector)}, label {label(default)} [\n{arms}  ]")
            case Suspend():
                self._platform.suspend(self._function, terminator)
            case Return():
                self._platform.leave(self._function)
            case Unreachable():
                emit("unreachable")
            case _:
                emit(f"br label {label(terminator.target)}")
