"""Turns a captured function into a runnable module of the same shape.

It keeps the block order, the edges, constant predicates, suspends, and which blocks have payload.
The payload itself and the conditions are the generator's.
"""

import re
from pathlib import Path
from random import Random

from ...base.control_flow import Node
from ...compiler.ir import Module, Names
from ...compiler.ir.validate import LITERAL_WORDS, NAME
from ...reducer.document import Document
from ...reducer.formats.cfg import CfgDocument
from ...reducer.formats.table import read_document
from ...reducer.outline import Ending, Function
from ...reducer.summary import choose_function
from ..generator.fill import fill
from ..generator.mix import Mix
from ..generator.topology import Topology

_PLAIN_PAYLOAD = Mix(lone=0.0, arrays=0, allows_u64=False)
"""Asks for a payload that every form can express: no arrays, no u64 and no features."""


_LONGEST_LABEL = 64
"""Keeps the text readable where a capture has mangled names. The exact value matters little."""


def load_module(path: Path, function: str | None = None, seed: int = 0) -> Module:
    """Reads a file of any format, and returns `module_of` it."""
    return module_of(read_document(path), function, seed)


def module_of(document: Document, function: str | None = None, seed: int = 0) -> Module:
    """Returns the module of a `.cfg` document, or one with the shape of another format's function.

    That function is the one named, or else the largest.
    """
    chosen = choose_function(document.outline(), function)
    if isinstance(document, CfgDocument):
        return document.module
    return fill(topology_of_function(chosen), Random(seed), _PLAIN_PAYLOAD)


def topology_of_function(function: Function) -> Topology:
    """Numbers a function's blocks, and gives them labels and endings that the IR has."""
    position = {block.label: index for index, block in enumerate(function.blocks)}
    names = Names(LITERAL_WORDS)
    nodes = []
    for block in function.blocks:
        ending, targets = block.ending, block.successors
        if ending is Ending.OTHER:
            ending = Ending.plain(len(targets))
        elif ending is Ending.SUSPEND:
            targets = targets[:1]
        constant = block.constant if ending in (Ending.BRANCH, Ending.SWITCH) else None
        successors = tuple(position[target] for target in targets)
        label = names.fresh(_valid_label(block.label))
        nodes.append(Node(label, ending, successors, block.payload, constant))
    return tuple(nodes)


def _valid_label(label: str) -> str:
    name = re.sub(r"[^\w.]+", "_", label.strip('%"'))[:_LONGEST_LABEL]
    return name if NAME.fullmatch(name) else f"b{name}"
