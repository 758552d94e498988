"""Writes a module as LLVM functions, keeping its blocks, their order and their labels.

Blocks are visited in preorder of the dominator tree, so that each variable's current SSA value is
at hand, and their text is then put back in the module's order. Only two kinds of block are added:
one before an entry that has predecessors, which LLVM forbids, and one after each `callbr`. The
time taken is linear in the size of the text.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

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
from .syntax import LATEST, TYPES, LlvmVersion, result_type

_INLINING = {None: "", Inlining.ALWAYS: " alwaysinline", Inlining.NEVER: " noinline"}
_TOKEN = "token @llvm.experimental.convergence"
_FIRST_WITH_CALLBR = 15
"""Before this version, `callbr` listed its targets in another way, which is not written here."""


@collector_paused()
def emit_llvm(
    functions: Mapping[str, Module], platform: Platform = HOST, dialect: LlvmVersion = LATEST
) -> str:
    """Returns one LLVM module with a kernel of each name. Declared structure is dropped."""
    unit = Unit(dialect)
    parts = [f'target triple = "{platform.triple}"'] if platform.triple else []
    for name, module in functions.items():
        parts += _bodies(name, module, unit, Recipe(module.settings, platform.spellings), platform)
    parts += unit.globals
    if unit.metadata:
        parts.append("\n".join(unit.metadata))
    return "\n\n".join(parts) + "\n"


def named_choices(module: Module, platform: Platform = HOST) -> dict[str, str]:
    """Returns the `recipe.*` settings that give the same IR as the module's `style` seed."""
    recipe = Recipe(module.settings, platform.spellings)
    _bodies("kernel", module, Unit(LATEST), recipe, platform)
    return recipe.named()


def _bodies(name: str, module: Module, unit: Unit, recipe: Recipe, platform: Platform) -> list[str]:
    """Returns the definitions of one kernel and of its functions."""
    if not platform.convergent:
        refuse_cooperation(module, "LLVM IR for a CPU")
    if texts := platform.bodies(name, module, unit, recipe):
        return texts
    module = flattened(module)
    texts = [FunctionWriter(Function(name, module, unit, recipe), platform, None).text()]
    for callee in module.functions:
        function = Function(name, callee.body, unit, recipe)
        texts.append(FunctionWriter(function, platform, callee).text())
    return texts


@dataclass(slots=True)
class _Phi:
    variable: str
    value: str = ""
    """Its SSA name, which it gets when its block is visited."""
    incoming: list[str] = field(default_factory=list)


class FunctionWriter:
    """Writes the blocks, phis and terminators of one function. `Payload` writes the rest."""

    def __init__(
        self,
        function: Function,
        platform: Platform,
        callee: Callee | None,
        payload: Payload | None = None,
    ) -> None:
        """`callee` is the IR function whose body is being written, or None for the kernel."""
        module = function.module
        self._function, self._callee = function, callee
        self._platform = platform.for_callees() if callee else platform
        self._payload = payload or Payload(function, platform)
        self._plan: Plan = plan_ssa(module, self._payload.registers)
        self._phis = [[_Phi(name) for name in names] for names in self._plan.phis]
        self._block_lines: list[list[str]] = [[] for _ in module.blocks]
        self._has_tokens = platform.tokens
        self._tokens: dict[int, str] = {}
        """The convergence token of each loop, by its header."""
        self._irreducible: set[int] = set()
        """The blocks in a cycle with several entries, if tokens are needed."""
        if self._has_tokens and self._plan.forest.side_entries:
            self._irreducible = Order(module).tangled
        self._has_callbr = function.dialect.version >= _FIRST_WITH_CALLBR and (
            function.recipe.names("branch")
        )
        self._loop_ids: dict[int, str] = {}
        self._rank: dict[int, int] = {}
        """The position of each reachable block in reverse postorder, if any loop has a hint."""
        if any(block.unroll is not None for block in module.blocks):
            self._rank = {node: k for k, node in enumerate(self._plan.forest.order)}

    def text(self) -> str:
        """Returns the function's definition."""
        function, blocks = self._function, self._function.module.blocks
        adds_entry = self._plan.entry_has_predecessors
        entry = function.fresh("entry") if adds_entry else function.block(blocks[0].label)
        function.label = entry
        head = self._begin()
        if self._has_tokens:
            function.unit.declare(f"declare {_TOKEN}.entry()")
            self._tokens[NO_LOOP] = function.fresh("token")
            function.lines.insert(0, f"  {self._tokens[NO_LOOP]} = call {_TOKEN}.entry()")
        lines = [head + " {", f"{entry[1:]}:", *function.lines]
        if adds_entry:
            lines.append(f"  br label {function.block(blocks[0].label)}")
            self._add_incoming(0)
        self._write_blocks(adds_entry)
        registers = self._payload.registers
        for at, block in enumerate(blocks):
            if at > 0 or adds_entry:
                lines.append(f"\n{function.block(block.label)[1:]}:")
            for phi in self._phis[at]:
                incoming = ", ".join(phi.incoming)
                lines.append(f"  {phi.value} = phi {registers[phi.variable]} {incoming}")
            lines += self._block_lines[at]
        function.lines = lines
        self._end()
        return "\n".join(lines) + "\n}"

    def _begin(self) -> str:
        """Returns the `define ...` line, and emits what goes at the top of the entry block."""
        function, callee = self._function, self._callee
        if callee is None:
            return self._platform.begin(function)
        parameters = []
        for parameter in callee.parameters:
            value = function.fresh(parameter.name)
            self._payload.assign(parameter.name, value)
            parameters.append(f"{TYPES[parameter.type]} {value}")
        head = f"{result_type(callee.results)} {function.symbol(callee.name)}"
        convergent = " convergent" if self._has_tokens else ""
        return f"define internal {head}({', '.join(parameters)}){convergent}{self._inlining()}"

    def _end(self) -> None:
        """Emits any blocks that follow the module's own."""
        self._platform.end(self._function)

    def _return(self) -> None:
        """Ends a block that returns."""
        self._platform.leave(self._function)

    def _inlining(self) -> str:
        return _INLINING[self._callee.inlining if self._callee else None]

    def _write_blocks(self, adds_entry: bool) -> None:
        """Walks the dominator tree, renaming variables to SSA values on the way."""
        function, plan, current = self._function, self._plan, self._payload.current
        # For each dominator of the block being written, the values that it overwrote.
        overwritten: list[list[tuple[str, str]]] = []
        for at, depth in plan.order:
            while len(overwritten) > depth:
                current.update(overwritten.pop())
            overwritten.append([(name, current[name]) for name in plan.assigned[at]])
            block = function.module.blocks[at]
            function.lines = self._block_lines[at]
            if at > 0 or adds_entry:  # otherwise it goes on in the block that `_begin` left open
                function.label = function.block(block.label)
            for phi in self._phis[at]:
                current[phi.variable] = phi.value = function.fresh(phi.variable)
            if self._has_tokens:
                self._set_token(at)
            self._block(at, block)
            for successor in plan.successors[at]:
                self._add_incoming(successor)

    def _block(self, at: int, block: Block) -> None:
        self._payload.write(block.instructions)
        self._terminate(at, block)

    def _set_token(self, at: int) -> None:
        """Chooses the convergence token for a block's calls, defining one in each loop header.

        As in clang's output, a loop's token names that of the loop around it. A cycle with several
        entries has no block that could hold its token, so there each block gets an anchor, which
        promises nothing.
        """
        function, forest = self._function, self._plan.forest
        if at in self._irreducible:
            function.unit.declare(f"declare {_TOKEN}.anchor()")
            function.token = function.define("token", f"call {_TOKEN}.anchor()")
            return
        if at in forest.parent:
            function.unit.declare(f"declare {_TOKEN}.loop()")
            bundle = f'[ "convergencectrl"(token {self._tokens[forest.parent[at]]}) ]'
            self._tokens[at] = function.define("token", f"call {_TOKEN}.loop() {bundle}")
        function.token = self._tokens[forest.innermost[at]]

    def _add_incoming(self, target: int) -> None:
        """Gives the target's phis their values for one edge from the block being written.

        LLVM wants an entry for every edge, so parallel edges each add one.
        """
        current, label = self._payload.current, self._function.label
        for phi in self._phis[target]:
            phi.incoming.append(f"[ {current[phi.variable]}, {label} ]")

    def _terminate(self, at: int, block: Block) -> None:
        function, read = self._function, self._payload.read
        emit, label, end = function.emit, function.block, block.terminator
        if self._has_callbr and isinstance(end, (Branch, Switch)):
            self._asm_goto(at, block)
        hint = self._loop_hint(at)
        if isinstance(end, Branch):
            targets = f"label {label(end.then)}, label {label(end.otherwise)}"
            emit(f"br i1 {read(end.condition)}, {targets}{hint}")
        elif isinstance(end, Switch):
            arms = "".join(f"    i32 {value}, label {label(to)}\n" for value, to in end.cases)
            emit(f"switch i32 {read(end.selector)}, label {label(end.default)} [\n{arms}  ]{hint}")
        elif isinstance(end, Return):
            function.returned = self._payload.packed(end.values)
            self._return()
        elif isinstance(end, Unreachable):
            emit("unreachable")
        elif isinstance(end, Suspend):
            emit(f"br label {label(end.target)}")
        else:
            emit(f"br label {label(end.target)}{hint}")

    def _asm_goto(self, at: int, block: Block) -> None:
        """Puts a `callbr` ahead of a branch or a switch, if the recipe asks for one.

        Its assembly is empty, so on any processor it falls through to the branch itself. The
        compiler must still allow for it going straight to any of the branch's targets.
        """
        function, condition = self._function, operand_of(block.terminator)
        if not isinstance(condition, str):
            return
        if function.recipe.spelling("branch", condition) is not Spelling.CALLBR:
            return
        targets, rest = dict.fromkeys(self._plan.successors[at]), function.fresh(block.label)
        labels = [f"label {function.block(function.module.blocks[k].label)}" for k in targets]
        constraints = ",".join("!i" for _ in labels)
        function.emit(
            f'callbr void asm sideeffect "", "{constraints}"() '
            f"to label {rest} [{', '.join(labels)}]{self._loop_hint(at)}"
        )
        for target in targets:
            self._add_incoming(target)
        function.start(rest)

    def _loop_hint(self, at: int) -> str:
        """Returns the `!llvm.loop` attachment for a block that is a latch of a hinted loop."""
        blocks, rank = self._function.module.blocks, self._rank
        if at not in rank:
            return ""
        for header in self._plan.successors[at]:
            unroll = blocks[header].unroll
            if unroll is not None and rank[header] <= rank[at]:
                if header not in self._loop_ids:
                    self._loop_ids[header] = self._function.unit.loop_id(unroll)
                return f", !llvm.loop {self._loop_ids[header]}"
        return ""
