"""A control-flow graph with nothing in it: what generators grow and captures are abstracted to."""

from enum import StrEnum
from typing import TypeAlias

from ...compiler.analysis.edges import block_graph
from ...compiler.ir import (
    Branch,
    Jump,
    Module,
    Operand,
    Return,
    Suspend,
    Switch,
    Terminator,
    Unreachable,
    raw,
)
from ...compiler.ir.frozen import frozen
from ...compiler.ir.terminators import constant_slot


class End(StrEnum):
    JUMP = "jump"
    BRANCH = "branch"
    SWITCH = "switch"
    SUSPEND = "suspend"
    RETURN = "return"
    UNREACHABLE = "unreachable"


@frozen
class Node:
    label: str
    end: End
    successors: tuple[int, ...] = ()
    """Positions in the topology, one per slot. A switch's default is slot 0."""
    payload: bool = True
    constant: int | None = None
    """The slot that a constant predicate always takes."""

    @property
    def ways(self) -> tuple[int, ...]:
        """The successors that can be taken."""
        return self.successors if self.constant is None else (self.successors[self.constant],)


Topology: TypeAlias = tuple[Node, ...]
"""In block order. The first node is the entry."""

_ENDS = {
    Jump: End.JUMP,
    Branch: End.BRANCH,
    Switch: End.SWITCH,
    Suspend: End.SUSPEND,
    Return: End.RETURN,
    Unreachable: End.UNREACHABLE,
}


def topology_of(module: Module) -> Topology:
    return tuple(
        Node(
            block.label,
            _ENDS[type(raw(block.terminator))],
            tuple(targets),
            bool(block.instructions),
            constant_slot(block.terminator),
        )
        for block, targets in zip(module.blocks, block_graph(module.blocks), strict=True)
    )


def plain_terminator(end: End, labels: list[str], operand: Operand) -> Terminator:
    """With `operand` as the condition or selector, and cases that count from 0."""
    match end:
        case End.JUMP:
            return Jump(labels[0])
        case End.BRANCH:
            return Branch(operand, labels[0], labels[1])
        case End.SWITCH:
            return Switch(operand, labels[0], tuple(enumerate(labels[1:])))
        case End.SUSPEND:
            return Suspend(labels[0])
        case End.RETURN:
            return Return()
        case End.UNREACHABLE:
            return Unreachable()
