"""Modules as LLVM functions, with their blocks, order and labels as they are.

Blocks are written in dominator-tree order, so that each variable's current value is at hand, and
then put back in the module's order. The only blocks added are one before an entry that has
predecessors, which LLVM forbids, and one after each `callbr`. Linear in the text.
"""

from collections.abc import Mapping

from ...analysis.collector import collector_paused
from ...analysis.convergence import Order
from ...analysis.loops import NO_LOOP
from ...ir import Block, Branch, Inlining, Module, Return, Suspend, Switch, Unreachable, operand_of
from ...ir import Function as Callee
from ...ir.groups import refuse_cooperation
from ...recipe import Recipe, Spelling
from ...unwinding.flatten import flattened
from ..ssa import Plan, plan_ssa
from .function import Function, Unit
from .payload import Payload
from .platform import HOST, Platform
from .syntax import LATEST, TYPES, LlvmVersion, returned

_INLINING = {None: "", Inlining.ALWAYS: " alwaysinline", Inlining.NEVER: " noinline"}
_TOKEN = "token @llvm.experimental.convergence"


@collector_paused()
def emit_llvm(
    functions: Mapping[str, Module], platform: Platform = HOST, dialect: LlvmVersion = LATEST
) -> str:
    """One LLVM module, with a kernel of each name. Declared structure is dropped."""
    unit = Unit(dialect)
    bodies = [
        text
        for name, module in functions.items()
        for text in _bodies(
            name, module, unit, Recipe(module.settings, platform.spellings), platform
        )
    ]
    triple = [f'target triple = "{platform.triple}"'] if platform.triple else []
    metadata = ["\n".join(unit.metadata)] if unit.metadata else []
    return "\n\n".join([*triple, *bodies, *unit.globals, *metadata]) + "\n"


def named_choices(module: Module, platform: Platform = HOST) -> dict[str, str]:
    """The settings that spell the module as its seed does."""
    recipe = Recipe(module.settings, platform.spellings)
    _bodies("kernel", module, Unit(LATEST), recipe, platform)
    return recipe.named()


def _bodies(name: str, module: Module, unit: Unit, recipe: Recipe, platform: Platform) -> list[str]:
    if not platform.convergent:
        refuse_cooperation(module, "LLVM IR for a CPU")
    if own := platform.bodies(name, module, unit, recipe):
        return own
    module = flattened(module)
    return [
        Writer(
            Function(name, callee.body if callee else module, unit, recipe), platform, callee
        ).text()
        for callee in (None, *module.functions)
    ]


class Writer:
    def __init__(
        self,
        function: Function,
        platform: Platform,
        callee: Callee | None,
        payload: Payload | None = None,
    ) -> None:
        self._function, self._callee = function, callee
        self._platform = platform.for_callees() if callee else platform
        self._payload = payload or Payload(function, platform)
        self._plan: Plan = plan_ssa(function.module, self._payload.registers)
        count = len(function.module.blocks)
        self._phis: list[list[str]] = [[] for _ in range(count)]
        self._incoming: list[list[tuple[str, list[str]]]]
        self._incoming = [[(name, []) for name in names] for names in self._plan.phis]
        """By block: each variable that has a phi there, and that phi's entries."""
        self._bodies: list[list[str]] = [[] for _ in range(count)]
        self._convergent = " convergent" * platform.tokens
        self._tokens: dict[int, str] = {}
        """By loop."""
        is_tangled = platform.tokens and self._plan.forest.side_entries
        self._tangled = Order(function.module).tangled if is_tangled else set()
        self._loop_ids: dict[int, str] = {}
        self._has_asm = function.dialect.version >= 15 and function.recipe.names("branch")
        is_hinted = any(block.unroll is not None for block in function.module.blocks)
        self._rank = {node: k for k, node in enumerate(self._plan.forest.order * is_hinted)}
        """In reverse postorder, if any loop has a hint."""

    def text(self) -> str:
        function, blocks = self._function, self._function.module.blocks
        apart = self._plan.entry_has_predecessors
        first = function.label = (
            function.fresh("entry") if apart else function.block(blocks[0].label)
        )
        head = self._head()
        if self._convergent:
            function.unit.declare(f"declare {_TOKEN}.entry()")
            self._tokens[NO_LOOP] = token = function.fresh("token")
            function.lines.insert(0, f"  {token} = call {_TOKEN}.entry()")
        lines = [head + " {", f"{first[1:]}:", *function.lines]
        if apart:
            lines.append(f"  br label {function.block(blocks[0].label)}")
            self._arrive(0)
        self._walk(keep_label=not apart)
        registers = self._payload.registers
        for k, block in enumerate(blocks):
            if k or apart:
                lines.append(f"\n{function.block(block.label)[1:]}:")
            for n, (name, entries) in enumerate(self._incoming[k]):
                lines.append(f"  {self._phis[k][n]} = phi {registers[name]} {', '.join(entries)}")
            lines += self._bodies[k]
        function.lines = lines
        self._tail()
        return "\n".join(lines) + "\n}"

    def _head(self) -> str:
        return self._begin(self._callee) if self._callee else self._platform.begin(self._function)

    def _tail(self) -> None:
        self._platform.end(self._function)

    def _leave(self) -> None:
        self._platform.leave(self._function)

    def _inlining(self) -> str:
        return _INLINING[self._callee.inlining if self._callee else None]

    def _begin(self, callee: Callee) -> str:
        function, parameters = self._function, []
        for parameter in callee.parameters:
            self._payload.assign(parameter.name, value := function.fresh(parameter.name))
            parameters.append(f"{TYPES[parameter.type]} {value}")
        head = f"{returned(callee.results)} {function.symbol(callee.name)}({', '.join(parameters)})"
        return f"define internal {head}{self._convergent}{self._inlining()}"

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
            if self._tokens:
                self._take_token(k)
            self._block(k, block)
            for successor in plan.successors[k]:
                self._arrive(successor)

    def _block(self, at: int, block: Block) -> None:
        self._payload.write(block.instructions)
        self._terminate(at, block)

    def _take_token(self, at: int) -> None:
        """As clang does: each loop's header has one, which names that of the loop around it.

        A cycle with two entries has no block that could hold one, and an anchor promises nothing.
        """
        function, forest = self._function, self._plan.forest
        if at in self._tangled:
            function.unit.declare(f"declare {_TOKEN}.anchor()")
            function.token = function.define("token", f"call {_TOKEN}.anchor()")
            return
        if at in forest.parent:
            function.unit.declare(f"declare {_TOKEN}.loop()")
            bundle = f'[ "convergencectrl"(token {self._tokens[forest.parent[at]]}) ]'
            self._tokens[at] = function.define("token", f"call {_TOKEN}.loop() {bundle}")
        function.token = self._tokens[forest.innermost[at]]

    def _arrive(self, target: int) -> None:
        """A phi has an entry for each edge, parallel ones too."""
        current, label = self._payload.current, self._function.label
        for name, entries in self._incoming[target]:
            entries.append(f"[ {current[name]}, {label} ]")

    def _terminate(self, at: int, block: Block) -> None:
        function, read = self._function, self._payload.read
        emit, label, end = function.emit, function.block, block.terminator
        if self._has_asm and isinstance(end, (Branch, Switch)):
            self._asm_goto(at, block)
        hint = self._hint(at) if at in self._rank else ""
        if isinstance(end, Branch):
            ways = f"label {label(end.then)}, label {label(end.otherwise)}"
            emit(f"br i1 {read(end.condition)}, {ways}{hint}")
        elif isinstance(end, Switch):
            arms = "".join(f"    i32 {value}, label {label(to)}\n" for value, to in end.cases)
            emit(f"switch i32 {read(end.selector)}, label {label(end.default)} [\n{arms}  ]{hint}")
        elif isinstance(end, Suspend):
            self._platform.suspend(function, end)
        elif isinstance(end, Return):
            function.returned = self._payload.packed(end.values)
            self._leave()
        elif isinstance(end, Unreachable):
            emit("unreachable")
        else:
            emit(f"br label {label(end.target)}{hint}")

    def _asm_goto(self, at: int, block: Block) -> None:
        """The assembly is empty, so on any processor it falls through to the branch itself. The
        compiler must still allow for it going straight to any of the branch's targets."""
        function, decider = self._function, operand_of(block.terminator)
        if not isinstance(decider, str):
            return
        if function.recipe.spelling("branch", decider) is Spelling.CALLBR:
            targets, rest = dict.fromkeys(self._plan.successors[at]), function.fresh(block.label)
            labels = [f"label {function.block(function.module.blocks[k].label)}" for k in targets]
            asm = f'asm sideeffect "", "{",".join(["!i"] * len(labels))}"()'
            function.emit(
                f"callbr void {asm} to label {rest} [{', '.join(labels)}]{self._hint(at)}"
            )
            for target in targets:
                self._arrive(target)
            function.start(rest)

    def _hint(self, at: int) -> str:
        """LLVM reads a loop's hint from its latches."""
        blocks, rank = self._function.module.blocks, self._rank
        for header in self._plan.successors[at] if at in rank else ():
            unroll = blocks[header].unroll
            if unroll is not None and rank[header] <= rank[at]:
                if header not in self._loop_ids:
                    self._loop_ids[header] = self._function.unit.loop_id(unroll)
                return f", !llvm.loop {self._loop_ids[header]}"
        return ""
