"""A captured function as a runnable module of the same shape.

Block order, edges, constant predicates, suspends and which blocks have payload are kept. The
payload itself and the conditions are the generator's.
"""

import re
from pathlib import Path
from random import Random

from ...compiler.ir import Module, Names
from ...compiler.ir.validate import LITERAL_WORDS, NAME
from ...reducer.document import Document
from ...reducer.formats.cfg import CfgDocument
from ...reducer.formats.table import read_document
from ...reducer.outline import Block, Ending, Function
from ...reducer.summary import choose_function
from ..generator.fill import fill
from ..generator.mix import Mix
from ..generator.topology import End, Node, Topology

_PLAIN_PAYLOAD = Mix(lone=0.0, arrays=0, allows_u64=False)


def load_module(path: Path, function: str | None = None, seed: int = 0) -> Module:
    return module_of(read_document(path), function, seed)


def module_of(document: Document, function: str | None = None, seed: int = 0) -> Module:
    """A `.cfg` document's own module; for any other, the named function or else the largest."""
    chosen = choose_function(document.outline(), function)
    if isinstance(document, CfgDocument):
        return document.module
    return fill(topology_of_function(chosen), Random(seed), _PLAIN_PAYLOAD)


def topology_of_function(function: Function) -> Topology:
    position = {block.label: index for index, block in enumerate(function.blocks)}
    names = Names(LITERAL_WORDS)
    nodes = []
    for block in function.blocks:
        end = _end(block)
        targets = block.successors[:1] if end is End.SUSPEND else block.successors
        constant = block.constant if end in (End.BRANCH, End.SWITCH) else None
        successors = tuple(position[target] for target in targets)
        nodes.append(
            Node(names.fresh(_name(block.label)), end, successors, block.payload, constant)
        )
    return tuple(nodes)


def _end(block: Block) -> End:
    if block.ending is Ending.OTHER:
        return End(Ending.plain(len(block.successors)))
    return End(block.ending)


def _name(label: str) -> str:
    name = re.sub(r"[^\w.]+", "_", label.strip('%"'))[:64]
    return name if NAME.fullmatch(name) else f"b{name}"
