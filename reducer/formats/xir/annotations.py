"""Drops metadata and comments. A part is the id of what has some."""

from collections.abc import Sequence

from ...edits import Aspect, Part
from ..ssa.dialect import Dialect, Simplifier
from ..ssa.model import Block, Program, Statement
from .reader import essential_metadata


def _owners(dialect: Dialect) -> list[Part]:
    noted = (s for s in dialect.program.statements() if s.note)
    owners: list[Part] = [s.key for s in noted if s.note != essential_metadata(s.note)]
    owners += (label for label, block in dialect.program.blocks() if block.note)
    return owners + [block.exit.result for _, block in dialect.program.blocks() if block.exit.note]


def _drop(dialect: Dialect, owners: Sequence[Part]) -> Program:
    def bare(s: Statement) -> Statement:
        return s._replace(note=essential_metadata(s.note)) if s.key in chosen else s

    def bare_block(label: str, block: Block) -> Block:
        if block.exit.result in chosen:
            block = block.with_exit(block.exit._replace(note=""))
        return block._replace(note="") if label in chosen else block

    chosen = set(owners)
    program = dialect.program.rewritten(bare)
    return program.with_functions(
        function.with_blocks({label: bare_block(label, b) for label, b in function.blocks.items()})
        for function in program.functions
    )


METADATA = Simplifier(Aspect.METADATA, _owners, _drop)
