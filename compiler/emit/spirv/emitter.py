"""Writes a structured module as a Vulkan compute shader, block for block.

Each declared merge becomes a merge instruction, and nothing is checked or mended on the way, so
`spirv-val` judges the restructurer and not this file. A loop gains the two blocks that SPIR-V asks
for: a header, and a continue target that holds the one back edge. The time taken is linear.
"""

from ...ir import (
    NEVER,
    Block,
    Branch,
    Function,
    Inlining,
    Loop,
    Module,
    Return,
    Switch,
    Unreachable,
    merge_of,
    successors,
)
from ...ir.groups import refuse_cooperation
from ..shader import WORKGROUP_SIZE
from ..widen import widen
from .assembler import Assembler, Code, put, string
from .payload import Payload

# Operands, with the specification's numbers.
_LOGICAL = 0  # an addressing model
_GLSL450 = 1  # a memory model
_GL_COMPUTE = 5  # an execution model
_LOCAL_SIZE = 17  # an execution mode
_NO_CONTROL = 0  # for a function, a selection or a loop
_UNROLL, _DONT_UNROLL = 1, 2  # loop controls
_INLINING = {None: _NO_CONTROL, Inlining.ALWAYS: 1, Inlining.NEVER: 2}  # function controls


def emit_spirv(module: Module) -> bytes:
    """Returns SPIR-V 1.0 with the entry point `main`, bound as `shader` describes."""
    refuse_cooperation(module, "cfgcut's SPIR-V")
    module, out = widen(module), Assembler()
    functions = {function.name: out.fresh(function.name) for function in module.functions}
    main, invocation = _BodyWriter(out, module, functions).kernel()
    for function in module.functions:
        _BodyWriter(out, function.body, functions).function(function, functions[function.name])
    put(out.preamble, Code.EXTENSION, *string("SPV_KHR_storage_buffer_storage_class"))
    if out.glsl:
        put(out.preamble, Code.EXT_INST_IMPORT, out.glsl, *string("GLSL.std.450"))
    put(out.preamble, Code.MEMORY_MODEL, _LOGICAL, _GLSL450)
    put(out.preamble, Code.ENTRY_POINT, _GL_COMPUTE, main, *string("main"), invocation)
    put(out.preamble, Code.EXECUTION_MODE, main, _LOCAL_SIZE, WORKGROUP_SIZE, 1, 1)
    return out.binary()


def _layout(module: Module) -> list[tuple[Block, bool]]:
    """Returns the blocks in reverse postorder, with each merge after its construct.

    So a block's dominators come before it, as SPIR-V requires. A block that opens a loop is listed
    a second time, with True, where the loop's latch goes. Blocks that neither an edge nor a merge
    leads to are left out.
    """
    blocks = module.by_label()

    def following(label: str, is_latch: bool) -> list[tuple[str, bool]]:
        terminator = blocks[label].terminator
        if is_latch:
            return []
        found = [(target, False) for target in successors(terminator)]
        if isinstance(terminator, Loop):
            found.append((label, True))
        merge = merge_of(terminator)
        return found if merge is None else [*found, (merge, False)]

    root = (module.entry, False)
    seen, stack, postorder = {root}, [(root, following(*root))], []
    while stack:
        (label, is_latch), waiting = stack[-1]
        if not waiting:
            postorder.append((blocks[label], is_latch))
            stack.pop()
            continue
        node = waiting.pop()
        if node not in seen:
            seen.add(node)
            stack.append((node, following(*node)))
    return postorder[::-1]


class _BodyWriter:
    """Writes the kernel, or one of its functions."""

    def __init__(self, out: Assembler, module: Module, functions: dict[str, int]) -> None:
        self._out, self._module, self._layout = out, module, _layout(module)
        self._functions = functions
        self._hints = {block.label: block.unroll for block in module.blocks}
        self._labels = {b.label: out.fresh(b.label) for b, is_latch in self._layout if not is_latch}
        self._headers: dict[str, int] = {}
        self._latches: dict[str, int] = {}
        """The two blocks that each loop gains, by the label at which the loop starts."""
        for block, is_latch in self._layout:
            if is_latch:
                start = successors(block.terminator)[0]
                self._headers[start] = out.fresh(f"{start}.header")
                self._latches[start] = out.fresh(f"{start}.latch")

    def kernel(self) -> tuple[int, int]:
        """Writes `main`. Returns its id, and that of the one input that it reads."""
        out = self._out
        main, void = out.fresh("main"), out.type(Code.TYPE_VOID)
        out.emit(Code.FUNCTION, void, main, _NO_CONTROL, out.type(Code.TYPE_FUNCTION, void))
        out.emit(Code.LABEL, out.fresh())
        self._payload = Payload(out, self._module, self._functions)
        self._payload.declare_globals()
        self._payload.declare_variables()
        self._prologue()
        self._blocks()
        return main, self._payload.invocation

    def function(self, function: Function, name: int) -> None:
        out = self._out
        result_type = out.result_type_of(function.results)
        takes = [out.scalar(parameter.type) for parameter in function.parameters]
        signature = out.type(Code.TYPE_FUNCTION, result_type, *takes)
        out.emit(Code.FUNCTION, result_type, name, _INLINING[function.inlining], signature)
        arguments = [out.value(Code.FUNCTION_PARAMETER, type_) for type_ in takes]
        out.emit(Code.LABEL, out.fresh())
        self._payload = Payload(out, self._module, self._functions)
        self._payload.declare_variables(arguments)
        self._blocks()

    def _blocks(self) -> None:
        out = self._out
        out.emit(Code.BRANCH, self._labels[self._module.entry])
        for block, is_latch in self._layout:
            if is_latch:
                start = successors(block.terminator)[0]
                out.emit(Code.LABEL, self._latches[start])
                out.emit(Code.BRANCH, self._headers[start])
                continue
            out.emit(Code.LABEL, self._labels[block.label])
            for instruction in block.instructions:
                self._payload.write(instruction)
            self._terminate(block)
        out.emit(Code.FUNCTION_END)

    def _prologue(self) -> None:
        """Writes the code that reads a thread's entry of the work list, or else returns."""
        out = self._out
        has_work, idle, busy = self._payload.has_work_entry(), out.fresh(), out.fresh()
        out.emit(Code.SELECTION_MERGE, busy, _NO_CONTROL)
        out.emit(Code.BRANCH_CONDITIONAL, has_work, busy, idle)
        out.emit(Code.LABEL, idle)
        out.emit(Code.RETURN)
        out.emit(Code.LABEL, busy)
        self._payload.read_work_entry()

    def _edge(self, target: str) -> int:
        """Returns the label to branch to for an edge.

        Every edge to a loop's start, but the one that enters the loop, is a continue.
        """
        return self._latches.get(target) or self._labels[target]

    def _declare_merge(self, merge: str | None) -> None:
        if merge is not None:
            self._out.emit(Code.SELECTION_MERGE, self._labels[merge], _NO_CONTROL)

    def _terminate(self, block: Block) -> None:
        emit, edge = self._out.emit, self._edge
        match terminator := block.terminator:
            case Branch(condition, then, otherwise, merge):
                value = self._payload.read(condition)
                self._declare_merge(merge)
                emit(Code.BRANCH_CONDITIONAL, value, edge(then), edge(otherwise))
            case Switch(selector, default, cases, merge):
                value = self._payload.read(selector)
                self._declare_merge(merge)
                arms = [word for literal, target in cases for word in (literal, edge(target))]
                emit(Code.SWITCH, value, edge(default), *arms)
            case Loop(start, merge):
                emit(Code.BRANCH, self._headers[start])
                emit(Code.LABEL, self._headers[start])
                # SPIR-V 1.0 has no place for a factor.
                control = {None: _NO_CONTROL, NEVER: _DONT_UNROLL}.get(self._hints[start], _UNROLL)
                emit(Code.LOOP_MERGE, self._labels[merge], self._latches[start], control)
                emit(Code.BRANCH, self._labels[start])
            case Return(values) if values:
                emit(Code.RETURN_VALUE, self._payload.packed(values))
            case Return():
                emit(Code.RETURN)
            case Unreachable():
                emit(Code.UNREACHABLE)
            case _:
                emit(Code.BRANCH, edge(terminator.target))
