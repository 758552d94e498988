"""Keeps each suspend with its resume, and thins what a suspend carries."""

from collections.abc import Callable, Iterator, Sequence

from ...edits import Aspect
from ...outline import Ending
from ..ssa.dialect import Dialect, Simplifier
from ..ssa.model import Exit, Function, Program
from . import suspend
from .reader import resume_token

_Part = tuple[str | None, suspend.Part]


def suspends(function: Function) -> Iterator[Exit]:
    return (b.exit for b in function.blocks.values() if b.exit.ending is Ending.SUSPEND)


def carrying_suspends(function: Function) -> Iterator[tuple[str, Exit]]:
    """Yields the suspends that have exports or extensions, with their blocks."""
    exits = ((label, block.exit) for label, block in function.blocks.items())
    return ((label, e) for label, e in exits if e.op == "coro_suspend" and len(e.rest) > 2)


def with_suspends(
    function: Function, change: Callable[[Exit, suspend.SuspendRecord], suspend.SuspendRecord]
) -> Function:
    """Applies `change` to the record of each suspend that has exports or extensions."""
    exits = {
        label: exit_._replace(rest=suspend.pack(change(exit_, suspend.unpack(exit_.rest))))
        for label, exit_ in carrying_suspends(function)
    }
    return function.with_exits(exits)


def with_paired_resumes(old: Function, new: Function) -> Function | None:
    """Moves each resume to its suspend's new target, and drops it if the suspend has gone.

    Returns None if two suspends now share a target, or if a target has a phi.
    """
    paired = {exit_.rest[0] for exit_ in suspends(old)}
    if not paired:
        return new
    resumes = {resume_token(s): s for s in old.statements()}
    token_at = {exit_.targets[0]: exit_.rest[0] for exit_ in suspends(new)}
    if len(token_at) != sum(1 for _ in suspends(new)):
        return None
    blocks = {}
    for label, block in new.blocks.items():
        token = token_at.get(label)
        kept = []
        for statement in block.statements:
            resumed = resume_token(statement)
            if resumed == token or resumed not in paired:
                kept.append(statement)
        if token and token not in map(resume_token, kept):
            kept.insert(0, resumes[token])
        if token and any(statement.op == "phi" for statement in kept):
            return None
        blocks[label] = block.with_statements(kept)
    return new.with_blocks(blocks)


def _parts(dialect: Dialect) -> list[_Part]:
    exits = (e for f in dialect.program.functions for _, e in carrying_suspends(f))
    return [(e.result, part) for e in exits for part in suspend.parts(suspend.unpack(e.rest))]


def _drop(dialect: Dialect, parts: Sequence[_Part]) -> Program:
    def thinned(exit_: Exit, old: suspend.SuspendRecord) -> suspend.SuspendRecord:
        return suspend.without(old, lambda part: (exit_.result, part) in chosen)

    chosen, program = set(parts), dialect.program
    return program.with_functions(
        with_suspends(function, thinned) for function in program.functions
    )


SUSPENDS = Simplifier(Aspect.ATTRIBUTES, _parts, _drop)
