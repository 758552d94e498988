"""Lists every small control-flow graph, once.

Number the blocks in the order that a breadth-first walk finds them, slot by slot. Each graph has
exactly one such numbering. So choosing every successor among the blocks found so far, or the next
new one, lists the graphs up to renaming with no isomorphism test.

Every block is reachable, a block with no successor returns, and the order of slots matters.
"""

from collections.abc import Iterator

from ...base.control_flow import Ending, Node
from ...compiler.ir import (
    Block,
    Buffer,
    Compute,
    Instruction,
    Load,
    Module,
    Op,
    Role,
    Store,
    Type,
    Variable,
    u32,
)
from .topology import Topology, plain_terminator

_Rows = tuple[tuple[int, ...], ...]


def every_topology(blocks: int, successors: int = 2) -> Iterator[Topology]:
    """Yields the graphs of up to `blocks` blocks with up to `successors` edges each, smallest
    first."""
    for size in range(1, blocks + 1):
        # The finished blocks' successors, those of the block in hand, and how many are found.
        work: list[tuple[_Rows, tuple[int, ...], int]] = [((), (), 1)]
        while work:
            rows, row, found = work.pop()
            if len(row) < successors:
                targets = range(min(found + 1, size))
                work += [(rows, (*row, to), max(found, to + 1)) for to in targets]
            if len(rows) + 1 < found:
                work.append(((*rows, row), (), found))
            elif found == size:
                yield tuple(_node(at, each) for at, each in enumerate((*rows, row)))


def every_module(blocks: int, successors: int = 2) -> Iterator[Module]:
    """Yields each topology as a defined module, with no block added. Its instances may
    never end."""
    return map(_hashing_module, every_topology(blocks, successors))


def _node(at: int, successors: tuple[int, ...]) -> Node[int]:
    return Node(f"b{at}", Ending.plain(len(successors)), successors)


def _hashing_module(topology: Topology) -> Module:
    """Fills each block with code that updates a hash of the path, and branches on it.

    The hash lives in the output, so that even an entry in a loop needs no set-up.
    """
    blocks = []
    for at, node in enumerate(topology):
        code: list[Instruction] = [
            Load("h", "out", u32(0)),
            Load("t", "in", u32(0)),
            Compute("h", Op.ADD, ("h", "t")),
            Compute("h", Op.MUL, ("h", u32(0x9E3779B1 + 2 * at))),
            Store("out", u32(0), "h"),
        ]
        if node.ending is Ending.BRANCH:
            code.append(Compute("c", Op.LT, ("h", u32(1 << 31))))
        elif node.ending is Ending.SWITCH:
            code.append(Compute("t", Op.DIV, ("h", u32((1 << 32) // len(node.successors) + 1))))
        labels = [topology[to].label for to in node.successors]
        operand = "c" if node.ending is Ending.BRANCH else "t"
        blocks.append(
            Block(node.label, tuple(code), plain_terminator(node.ending, labels, operand))
        )
    return Module(tuple(blocks), _VARIABLES, _BUFFERS)


_VARIABLES = (Variable("h", Type.U32), Variable("t", Type.U32), Variable("c", Type.BOOL))
_BUFFERS = (Buffer("in", Role.INPUT, 1), Buffer("out", Role.OUTPUT, 1))
