"""Inlines a function, for the reducer and for the pass that flattens events.

A call becomes copies of its arguments to the parameters, a jump to a copy of the function's blocks,
and at each return, copies of the results and a jump back. All the calls in one body share one copy
of the function's variables, since no two of them are ever under way at once.
"""

from collections.abc import Sequence
from dataclasses import replace

from .module import Block, Function, Module, Names
from .renaming import rename
from .terminators import Jump, Return
from .values import Call, Instruction, Variable, copies


class Inliner:
    """Makes the pieces that replace the calls to one function in one body."""

    def __init__(self, function: Function, names: Names, labels: Names) -> None:
        """`names` and `labels` hand out what is still free in the calling body."""
        self._function, self._labels = function, labels
        self._names = {each.name: names.fresh(each.name) for each in function.body.variables}
        self.variables: Sequence[Variable] = [
            replace(each, name=self._names[each.name]) for each in function.body.variables
        ]
        """The variables that the calling body must declare."""

    def pass_arguments(self, call: Call) -> list[Instruction]:
        parameters = self.variables[: self._function.arity]
        return copies([each.name for each in parameters], call.operands)

    def copy_body(self) -> Module:
        """Returns the function's blocks under fresh labels. Its returns are still returns."""
        body = self._function.body
        labels = {block.label: self._labels.fresh(block.label) for block in body.blocks}
        return rename(body, self._names, labels)

    def pass_results(self, call: Call, end: Return) -> list[Instruction]:
        return copies(call.results, end.values)


def inline(body: Module, function: Function) -> tuple[Module, set[str]]:
    """Inlines every call to the function. Returns the new body, and the labels of the blocks at
    which it enters a copy or comes back from one."""
    labels = Names(body.by_label())
    inliner = Inliner(function, Names(body.storage()), labels)
    blocks: list[Block] = []
    seams: set[str] = set()
    for block in body.blocks:
        label, unroll, code = block.label, block.unroll, list[Instruction]()
        for step in block.instructions:
            if not isinstance(step, Call) or step.callee != function.name:
                code.append(step)
                continue
            copy, rest = inliner.copy_body(), labels.fresh(block.label)
            code += inliner.pass_arguments(step)
            blocks.append(Block(label, tuple(code), Jump(copy.entry), unroll))
            for each in copy.blocks:
                if isinstance(each.terminator, Return):
                    returning = (*each.instructions, *inliner.pass_results(step, each.terminator))
                    each = replace(each, instructions=returning, terminator=Jump(rest))
                blocks.append(each)
            seams |= {copy.entry, rest}
            label, unroll, code = rest, None, []
        blocks.append(Block(label, tuple(code), block.terminator, unroll))
    if not seams:
        return body, seams
    variables = (*body.variables, *inliner.variables)
    return replace(body, blocks=tuple(blocks), variables=variables), seams
