"""Appends blocks to their only predecessor."""

from collections.abc import Iterator, Mapping

from ...edits import Join
from ...outline import Ending
from .dialect import Dialect
from .model import Block, Function, Statement
from .reshaping import renamed_roles


def join(dialect: Dialect, function: Function, edit: Join) -> Iterator[Function]:
    """Yields the function with the blocks joined, if any can be.

    A join that would give up a declared role is made only if no other is possible.
    """
    exits = function.exits()
    roles = {role for exit_ in exits.values() for role in exit_.roles}
    into = {
        label: above[0]
        for label, above in function.sources().items()
        if label in edit.labels
        and label != function.entry
        and len(above) == 1
        and len(exits[above[0]].targets) == 1
        and exits[above[0]].ending in (Ending.JUMP, Ending.SWITCH)
    }
    plain = {b: above for b, above in into.items() if b not in roles and not exits[above].roles}
    if into:
        yield _joined(function, plain or into)


def _joined(function: Function, into: Mapping[str, str]) -> Function:
    """Appends each block in `into` to the block that it maps to."""
    following = {above: label for label, above in into.items()}
    blocks: dict[str, Block] = {}
    heads: dict[str, str] = {}
    for head, block in function.blocks.items():
        if head in into:
            continue
        statements, exit_, label = list(block.statements), block.exit, head
        trailer = block.trailer
        while label in following:
            label = following[label]
            heads[label] = head
            tail = function.blocks[label]
            # Its phis are lost, and the repair finds their only values.
            statements += (s for s in tail.statements if s.sources is None)
            trailer += tail.trailer
            loops_on = exit_.continue_target and not exit_.body and not tail.exit.roles
            if loops_on and tail.exit.ending in (Ending.JUMP, Ending.BRANCH):
                exit_ = tail.exit._replace(
                    merge=exit_.merge,
                    continue_target=exit_.continue_target,
                    controls=exit_.controls,
                )
            else:
                exit_ = tail.exit
        blocks[head] = (
            block if label == head else Block(tuple(statements), exit_, block.note, trailer)
        )
    # A dead cycle of jumps has no head, and stays as it is.
    blocks |= {label: function.blocks[label] for label in into if label not in heads}
    for label, block in blocks.items():
        exit_ = renamed_roles(block.exit, heads) if block.exit.roles else block.exit
        blocks[label] = with_renamed_sources(block, heads).with_exit(exit_)
    return function._replace(blocks=blocks)


def with_renamed_sources(block: Block, names: Mapping[str, str]) -> Block:
    """Renames the predecessors that a block's phis name."""

    def renamed(s: Statement) -> Statement:
        if not s.sources or names.keys().isdisjoint(s.sources):
            return s
        return s._replace(sources=tuple(names.get(source, source) for source in s.sources))

    return block.with_statements(map(renamed, block.statements))
