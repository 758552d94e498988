"""A topology is a control-flow graph with no instructions. The generator grows one, or takes a
capture's, and then fills it."""

from typing import TypeAlias

from ...base.control_flow import Ending, Node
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
)
from ...compiler.ir.terminators import constant_slot, ending_of

Topology: TypeAlias = tuple[Node[int], ...]
"""The nodes in block order, with successors as positions. The first node is the entry, and no
ending is `OTHER`."""


def topology_of(module: Module) -> Topology:
    """Returns the graph of a module's kernel. Any instruction counts as payload."""
    return tuple(
        Node(
            block.label,
            ending_of(block.terminator),
            tuple(targets),
            bool(block.instructions),
            constant_slot(block.terminator),
        )
        for block, targets in zip(module.blocks, block_graph(module.blocks), strict=True)
    )


def plain_terminator(ending: Ending, labels: list[str], operand: Operand) -> Terminator:
    """Makes a terminator with `operand` as its condition or selector, and cases counted from 0."""
    match ending:
        case Ending.JUMP:
            return Jump(labels[0])
        case Ending.BRANCH:
            return Branch(operand, labels[0], labels[1])
        case Ending.SWITCH:
            return Switch(operand, labels[0], tuple(enumerate(labels[1:])))
        case Ending.SUSPEND:
            return Suspend(labels[0])
        case Ending.RETURN:
            return Return()
        case Ending.UNREACHABLE:
            return Unreachable()
    raise ValueError(f"the IR has no terminator of kind {ending}")
