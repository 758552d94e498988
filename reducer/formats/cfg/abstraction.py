"""Replaces a kernel's payload, calls included, by a stand-in that stays defined, and ends.

Each fork takes one digit from a number that the instance's id seeds. A digit of 0 goes the way that
is nearest to a return, so once the number has run out, the instance leaves.
"""

from dataclasses import replace

from ....base.graph import distances, predecessors, reaching
from ....compiler import ir
from ...edits import Strength
from ...outline import Block, Ending, Function
from .flow import names_used

_SEED, _FLAG, _SELECTOR, _VALUE, _OUTPUT = "s", "c", "t", "v", "out"
_SPREAD = ir.u32(0x9E3779B1)
"""Turns small instance numbers into ones with many digits. Any large odd number would do."""
_NEVER = ir.u32(0xFFFFFFFF)  # the number starts as this for no instance below a billion


def abstract(module: ir.Module, function: Function, strength: Strength) -> ir.Module | None:
    """Returns the kernel with a stand-in of this strength, or None if there is no such stand-in.
    `function` is the kernel's outline."""
    if strength is Strength.SLICES:
        return None
    returns = [block.label for block in function.blocks if block.ending is Ending.RETURN]
    graph = {block.label: block.feasible for block in function.blocks}
    to_exit = distances(predecessors(graph), returns)
    can_end = reaching(graph, [label for label in graph if not graph[label]])
    blocks: list[ir.Block] = []
    for number, (block, outline) in enumerate(zip(module.blocks, function.blocks, strict=True)):
        code = [] if blocks else _prologue(function, strength)
        code += _payload(outline, number, strength)
        terminator = block.terminator
        if outline.ending is Ending.SUSPEND:
            terminator = ir.with_reads(terminator, ())
        elif _is_real_fork(outline) and strength is Strength.GRAPH:
            terminator = ir.with_reads(
                terminator, (_FLAG if outline.ending is Ending.BRANCH else _SEED,)
            )
        elif _is_real_fork(outline):
            steps = [to_exit.get(target, len(module.blocks)) for target in outline.successors]
            endless = [target not in can_end for target in outline.successors]
            if outline.ending is Ending.BRANCH and endless[0] != endless[1]:
                decision, terminator = _avoid(terminator, endless.index(True))
            else:
                decision, terminator = _decide(terminator, steps.index(min(steps)))
            code += decision
        blocks.append(ir.Block(block.label, tuple(code), terminator, block.unroll))

    module = replace(module, blocks=tuple(blocks), functions=())
    used = names_used(module)
    variables = [ir.Variable(name, ir.Type.U32) for name in (_SEED, _SELECTOR, _VALUE)]
    variables.append(ir.Variable(_FLAG, ir.Type.BOOL))
    return replace(
        module,
        variables=tuple(variable for variable in variables if variable.name in used),
        buffers=(ir.Buffer(_OUTPUT, ir.Role.OUTPUT, 1),) if _OUTPUT in used else (),
    )


def _is_real_fork(block: Block) -> bool:
    """Returns whether the block branches or switches on something other than a literal."""
    return block.ending in (Ending.BRANCH, Ending.SWITCH) and block.constant is None


def _prologue(function: Function, strength: Strength) -> list[ir.Instruction]:
    endings = {block.ending for block in function.blocks if _is_real_fork(block)}
    code: list[ir.Instruction] = [ir.Compute(_SEED, ir.Op.ID)] if endings else []
    if strength is Strength.GRAPH and Ending.BRANCH in endings:
        code.append(ir.Compute(_FLAG, ir.Op.CAST, (_SEED,)))
    if strength is not Strength.GRAPH and endings:
        code.append(ir.Compute(_SEED, ir.Op.MUL, (_SEED, _SPREAD)))
    if strength is Strength.VALUES:
        code.append(ir.Compute(_VALUE, ir.Op.ID))
    return code


def _payload(block: Block, number: int, strength: Strength) -> list[ir.Instruction]:
    code: list[ir.Instruction] = []
    if block.payload and strength is Strength.PAYLOAD:
        code.append(ir.Store(_OUTPUT, ir.u32(0), ir.u32(number)))
    if block.payload and strength is Strength.VALUES:
        op = ir.Op.ADD if number % 2 else ir.Op.MUL
        code.append(ir.Compute(_VALUE, op, (_VALUE, ir.u32(2 * number + 3))))
    if block.ending is Ending.RETURN and strength is Strength.VALUES:
        code.append(ir.Store(_OUTPUT, ir.u32(0), _VALUE))
    return code


def _avoid(branch: ir.Terminator, slot: int) -> tuple[list[ir.Instruction], ir.Terminator]:
    """Returns the code and the terminator by which a branch never takes `slot`, which leads into a
    cycle with no exit."""
    test = ir.Compute(_FLAG, ir.Op.NE if slot else ir.Op.EQ, (_SEED, _NEVER))
    return [test], ir.with_reads(branch, (_FLAG,))


def _decide(fork: ir.Terminator, exit_slot: int) -> tuple[list[ir.Instruction], ir.Terminator]:
    """Returns the code and the terminator by which a fork takes the next digit, and `exit_slot` for
    a 0."""
    base = ir.u32(max(2, len(ir.successors(fork))))
    advance = ir.Compute(_SEED, ir.Op.DIV, (_SEED, base))
    if isinstance(fork, ir.Switch):
        values = [0 if slot == exit_slot else slot for slot in range(1, len(fork.cases) + 1)]
        cases = tuple(zip(values, [target for _, target in fork.cases], strict=True))
        digit = ir.Compute(_SELECTOR, ir.Op.REM, (_SEED, base))
        return [digit, advance], replace(fork, selector=_SELECTOR, cases=cases)
    code: list[ir.Instruction] = [ir.Compute(_FLAG, ir.Op.CAST, (_SEED,)), advance]
    if exit_slot == 0:
        code.append(ir.Compute(_FLAG, ir.Op.NOT, (_FLAG,)))
    return code, ir.with_reads(fork, (_FLAG,))
