"""Instructions that lie in no block, and so are out of the reach of SSA repair.

A valid module has non-semantic instructions there: among the globals, between functions and after
the last. An invalid one may have anything after a terminator. Each can be removed by itself, and
goes when something that it names goes.
"""

from collections import defaultdict
from collections.abc import Iterator

from ....base.graph import distances
from ..ssa.model import Program, Statement
from .layout import EXTENDED, LINES


def loose_statements(program: Program) -> Iterator[Statement]:
    """Yields the instructions that lie in no block, apart from the globals."""
    for function in program.functions:
        yield from function.preamble
        yield from (s for s in function.parameters if s.op != "OpFunctionParameter")
        for block in function.blocks.values():
            yield from block.trailer
    yield from program.trailer


def with_preambles_of(old: Program, program: Program) -> Program:
    """Keeps the instructions that stood before a deleted function, which are no part of it."""
    if len(program.functions) == len(old.functions):
        return program
    surviving = {f.title: f for f in program.functions}
    functions = []
    left_behind: list[Statement] = []
    for before in old.functions:
        if function := surviving.get(before.title):
            functions.append(function._replace(preamble=(*left_behind, *function.preamble)))
            left_behind = []
        else:
            left_behind += (s for s in before.preamble if s.op not in LINES)
    return program._replace(functions=tuple(functions), trailer=(*left_behind, *program.trailer))


def without_users(program: Program, gone: set[str]) -> tuple[Program, set[str]]:
    """Drops the instructions that depend on ids that are `gone`, however indirectly.

    Returns the program, and all the ids that are then gone. Of the globals it drops only extended
    instructions.
    """
    droppable = [s for s in program.globals if s.op in EXTENDED]
    droppable += (s for _, block in program.blocks() for s in block.statements)
    droppable += loose_statements(program)
    if all(gone.isdisjoint(s.operands) for s in droppable):
        return program, gone
    users: defaultdict[str, list[str]] = defaultdict(list)
    for statement in droppable:
        for operand in statement.ids():
            if statement.result:
                users[operand].append(statement.result)
    gone = set(distances(users, gone))
    dropped = {s.key for s in droppable if not gone.isdisjoint(s.operands)}
    return program.filtered(lambda s: s.key not in dropped), gone
