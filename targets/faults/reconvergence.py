"""Faults that leave each instance's own path as it was, and change only which instances run a
convergent operation together."""

from dataclasses import replace
from functools import partial

from ...compiler.ast.translation import Translator
from ...compiler.ast.tree import Body, If, Statement, StraightLine
from ...compiler.ir.groups import is_convergent
from ...compiler.structure.layout import Layout
from .fault import Fault, listing

RECONVERGENCE_FAULTS: list[Fault] = []
_fault = partial(listing, RECONVERGENCE_FAULTS, "reconvergence")


@_fault("late-merge", "puts a loop's merge after an exit's subgroup operation, not before it")
class _LateMerge(Layout):
    def must_follow_loop(self, node: int) -> bool:
        return False


@_fault("duplicated-convergent", "copies a join into both arms, though instances meet in it")
class _DuplicatedConvergent(Translator):
    def sequence(self, statements: list[Statement]) -> Body:
        kept: list[Statement] = []
        for each in statements:
            has_convergent = isinstance(each, StraightLine) and any(
                map(is_convergent, each.instructions)
            )
            fork = kept[-1] if kept else None
            if has_convergent and isinstance(fork, If):
                kept[-1] = replace(fork, then=(*fork.then, each), otherwise=(*fork.otherwise, each))
            else:
                kept.append(each)
        return tuple(kept)
