"""Chooses one function of a module, and counts its blocks, edges and loops."""

from dataclasses import dataclass

from .errors import ReducerError
from .outline import Ending, Function, Outline

_NAMES_SHOWN = 8  # about as many as fit on a line of an error message


@dataclass(frozen=True, slots=True)
class Summary:
    """The counts that `cfgcut show` prints for one function."""

    name: str
    blocks: int
    edges: int
    instructions: int  # terminators included
    dead_blocks: int
    switches: int
    suspends: int
    merges: int
    loops: int  # natural loops; a cycle with several entries is not one
    depth: int
    reducible: bool


def summarise(function: Function) -> Summary:
    blocks, dominators, loops = function.blocks, function.dominators, function.loops
    return Summary(
        name=function.name,
        blocks=len(blocks),
        edges=sum(len(block.successors) for block in blocks),
        instructions=sum(block.statements + 1 for block in blocks),
        dead_blocks=len(blocks) - len(dominators.preorder),
        switches=sum(block.ending is Ending.SWITCH for block in blocks),
        suspends=sum(block.ending is Ending.SUSPEND for block in blocks),
        merges=sum(block.merge is not None for block in blocks),
        loops=len(loops.depth),
        depth=max(loops.depth.values(), default=0),
        reducible=loops.reducible,
    )


def choose_function(outline: Outline, name: str | None = None) -> Function:
    """Returns the function of that name, or with no name, the one with the most blocks."""
    if not outline:
        raise ReducerError("the module has no function with a body")
    by_size = sorted(outline, key=lambda function: -len(function.blocks))
    for function in by_size:
        if name is None or function.name.strip('%"') == name.lstrip("@%").strip('"'):
            return function
    largest = ", ".join(function.name for function in by_size[:_NAMES_SHOWN])
    raise ReducerError(f"there is no function {name!r} with a body; the largest are: {largest}")
