"""Keeps exception pads and the edges that unwind to them in step.

A pad that a plain edge enters becomes a plain block, and an edge that would unwind to a plain
block becomes a plain edge. So any pad can be bypassed, and what it held can outlive it.
"""

from collections.abc import Sequence

from ...outline import Ending
from ..ssa.dialect import Dialect
from ..ssa.model import Block, Exit, Function
from ..ssa.reshaping import with_plain_exit
from .instructions import PADS
from .model import UNWINDS


def is_pad(block: Block) -> bool:
    return block.exit.op == "catchswitch" or not PADS.isdisjoint([s.op for s in block.statements])


def _unwinds(exit_: Exit, slot: int) -> bool:
    """Whether the edge in this slot must lead to a pad."""
    return exit_.op in ("cleanupret", "catchswitch") or (exit_.op, slot) == ("invoke", 1)


def with_matching_pads(dialect: Dialect, function: Function) -> Function:
    """Makes pads and terminators plain, until exactly the unwind edges lead to pads."""
    blocks = dict(function.blocks)
    pads = {label for label, block in blocks.items() if is_pad(block)}

    def make_plain(label: str) -> None:
        targets = blocks[label].exit.targets
        blocks[label] = with_plain_exit(
            dialect, blocks[label], Ending.plain(len(targets)), *targets
        )
        pending.append(label)

    def strip(label: str) -> None:
        pads.remove(label)
        block = blocks[label]
        blocks[label] = block.with_statements(s for s in block.statements if s.op not in PADS)
        pending.extend(function.sources()[label])
        if block.exit.op == "catchswitch":
            make_plain(label)

    pending = list(blocks)
    if function.entry in pads:
        strip(function.entry)
    while pending:
        label = pending.pop()
        exit_ = blocks[label].exit
        for slot, target in enumerate(exit_.targets):
            if target in pads and not _unwinds(exit_, slot):
                strip(target)
            elif target not in pads and _unwinds(exit_, slot) and blocks[label].exit is exit_:
                if exit_.op == "catchswitch":
                    strip(label)
                else:
                    make_plain(label)
    return function.with_blocks(blocks)


def without_slots(exit_: Exit, slots: Sequence[str | None]) -> Exit | None:
    """Returns a terminator such as a catchswitch without some slots, if it can do without them."""
    targets = tuple(filter(None, slots))
    if exit_.op == "catchswitch":
        unwinds = bool(exit_.rest and slots[-1])
        handlers = targets[:-1] if unwinds else targets
        if not handlers:
            return None
        return exit_._replace(targets=targets, rest=(UNWINDS,) if unwinds else ())
    stays = exit_.op == "cleanupret" or (exit_.op == "indirectbr" and len(targets) > 1)
    return exit_._replace(targets=targets) if stays else None
