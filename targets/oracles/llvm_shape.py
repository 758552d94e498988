"""The graphs in IR that `opt` printed, and the shapes that its structurizing passes promise.

Each check gives the broken promise, or None. All look at reachable blocks only, and all take time
close to linear in the graph.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from ...base.graph import Graph, find_loops, predecessors, reachable

IRREDUCIBLE = "an irreducible cycle"

_NAME = r'"[^"]*"|[-\w$.]+'
_HEAD = re.compile(rf"[^@\n]*@({_NAME})\(.*")
_MARK = re.compile(rf"\n(?:({_NAME}):|  (br|switch|ret|unreachable)\b([^\[\n]*(?:\[\n[^\]]*)?))")
_TARGET = re.compile(rf"label %({_NAME})")
_UNUSUAL = re.compile(r"^  (?:%\S+ = )?(invoke|callbr|indirectbr|resume|catchswitch)\b", re.M)


@dataclass(frozen=True, slots=True)
class Shape:
    graph: Graph
    terminators: dict[str, str]
    """Each block's opcode."""


Promise: TypeAlias = Callable[[Shape], str | None]


def unusual_terminator(text: str) -> str | None:
    """One that the structurizing passes do not take, and that `shapes` does not read."""
    match = _UNUSUAL.search(text)
    return match[1] if match else None


def shapes(text: str) -> Iterator[tuple[str, Shape]]:
    """Each function that is defined, by name."""
    for definition in f"\n{text}".split("\ndefine ")[1:]:
        if (head := _HEAD.match(definition)) is None:
            continue
        graph, terminators, block = {}, {}, ""
        for label, opcode, rest in _MARK.findall(definition, head.end(), definition.find("\n}")):
            if label:
                block = label
            else:
                graph[block], terminators[block] = _TARGET.findall(rest), opcode
        live = reachable(graph)
        if len(live) < len(graph):
            graph = {label: targets for label, targets in graph.items() if label in live}
            terminators = {label: terminators[label] for label in graph}
        yield head[1], Shape(graph, terminators)


def no_switch(shape: Shape) -> str | None:
    return "a switch" if "switch" in shape.terminators.values() else None


def one_return(shape: Shape) -> str | None:
    return "several returns" if list(shape.terminators.values()).count("ret") > 1 else None


def reducible(shape: Shape) -> str | None:
    return None if find_loops(shape.graph).reducible else IRREDUCIBLE


def one_exit_per_loop(shape: Shape) -> str | None:
    loops = find_loops(shape.graph)
    if not loops.reducible:
        return reducible(shape)
    exits: dict[str, str] = {}
    for label, targets in shape.graph.items():
        for target in targets:
            left, entered = loops.innermost.get(label), loops.innermost.get(target)
            while left is not None and left != entered:
                if entered is not None and loops.depth[entered] > loops.depth[left]:
                    entered = loops.parent[entered]
                    continue
                if exits.setdefault(left, target) != target:
                    return "a loop with several exit blocks"
                left = loops.parent[left]
    return None


def structured(shape: Shape) -> str | None:
    return one_return(shape) or nested(shape)


def nested(shape: Shape) -> str | None:
    """Sequences, conditionals and loops collapse to one block.

    The pass works on regions, which have one exit, so it promises nothing more of a function with
    several ends or with an endless loop.
    """
    if left := no_switch(shape):
        return left
    after = {label: set(targets) for label, targets in shape.graph.items()}
    before = {label: set(sources) for label, sources in predecessors(shape.graph).items()}
    pending = list(after)
    while pending:
        block = pending.pop()
        if block in after and (touched := _collapse(block, after, before)):
            pending += touched
    if len(after) == 1:
        return None
    ends = [label for label, targets in shape.graph.items() if not targets]
    backwards = {"": ends, **predecessors(shape.graph)}
    if len(ends) != 1 or len(reachable(backwards)) < len(backwards):
        return reducible(shape)
    return "a branch that is neither a conditional nor a loop"


def _collapse(block: str, after: dict[str, set[str]], before: dict[str, set[str]]) -> list[str]:
    """Folds `block` into its only predecessor, if that keeps the nesting. Gives what to revisit."""
    if block in after[block] and len(after[block]) <= 2:
        after[block].remove(block)
        before[block].remove(block)
        return [*after[block], block]  # with one edge fewer, it may now take in its successor
    if len(before[block]) != 1 or block in before[block]:
        return []
    (source,) = before[block]
    if len(after[source]) > 1 and len(after[block]) > 1:
        return []
    targets = after.pop(block)
    after[source].remove(block)
    after[source] |= targets
    for target in targets:
        before[target].remove(block)
        before[target].add(source)
    return [*after[source], source]
