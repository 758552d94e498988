"""A DOT graph as a document of one function. A node's edges are its slots, in file order.

What a picture does not say is kept in four node attributes that Graphviz ignores: `entry`,
`ending`, `payload` and `constant`.
"""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from ...document import Size, remembered, size_of
from ...edits import Aspect, Edit, Join, Part, Reshape, Simplify, Unwrap
from ...outline import Block, Ending, Function, Outline
from .syntax import Attributes, Edge, bracketed
from .words import quoted, unquoted

LLVM_TITLE = re.compile(r"CFG for '(.*)' function")


class Node(NamedTuple):
    """A block, with the attributes that its node and edges had in the file."""

    name: str  # as DOT spells it
    attributes: Attributes
    edges: tuple[Edge, ...]  # their targets are labels
    ending: Ending
    payload: bool
    constant: int | None


@dataclass(frozen=True, eq=False)
class DotDocument:
    name: str
    settings: tuple[str, ...]
    nodes: Mapping[str, Node]  # by label, with the entry first
    source: str | None = None
    format: str = "dot"

    def render(self) -> bytes:
        return (self.source or self._text()).encode(errors="surrogateescape")

    def _text(self) -> str:
        lines = list(self.settings)
        for index, node in enumerate(self.nodes.values()):
            ours = {
                "entry": "true" if index == 0 else "",
                "ending": node.ending if node.ending is not Ending.plain(len(node.edges)) else "",
                "payload": "" if node.payload else "false",
                "constant": "" if node.constant is None else str(node.constant),
            }
            stated = {key: value for key, value in ours.items() if value}
            lines.append(node.name + bracketed(node.attributes | stated))
        lines += (
            _statement(node.name, self.nodes[edge.target].name, dict(edge.attributes))
            for node in self.nodes.values()
            for edge in node.edges
        )
        head = " ".join(filter(None, ("digraph", self.name, "{")))
        return "\n".join([head, *(f"  {line};" for line in lines), "}\n"])

    def size(self) -> Size:
        detail = len(self.settings)
        for node in self.nodes.values():
            detail += len(node.attributes) + sum(len(edge.attributes) for edge in node.edges)
            if node.payload:
                detail += 1
            if node.ending is not Ending.plain(len(node.edges)):
                detail += 1
        return size_of(self.outline(), detail)

    @remembered
    def outline(self) -> Outline:
        blocks = tuple(
            Block(label, n.ending, tuple(e.target for e in n.edges), n.payload, n.constant)
            for label, n in self.nodes.items()
        )
        name = unquoted(self.name)
        return (Function(LLVM_TITLE.sub(r"\1", name) or "graph", blocks),)

    def parts(self, aspect: Aspect) -> Sequence[Part]:
        """Lists the nodes that have attributes, after None for the graph's own settings."""
        if aspect is not Aspect.METADATA:
            return ()
        parts: list[Part] = [None] if self.settings else []
        for label, node in self.nodes.items():
            if node.attributes or any(edge.attributes for edge in node.edges):
                parts.append(label)
        return parts

    def apply(self, edit: Edit) -> Self | None:
        nodes, settings = self.nodes, self.settings
        match edit:
            case Reshape():
                nodes = _reshaped(nodes, edit)
            case Join(_, labels):
                nodes = _joined(nodes, labels)
            case Unwrap(_, labels):
                nodes = {
                    label: n._replace(ending=Ending.plain(len(n.edges))) if label in labels else n
                    for label, n in nodes.items()
                }
            case Simplify(Aspect.METADATA, parts):
                bare = set(parts)
                settings = () if None in bare else settings
                nodes = {label: _bare(n) if label in bare else n for label, n in nodes.items()}
            case _:
                return None
        return replace(self, nodes=nodes, settings=settings, source=None)


def _statement(source: str, target: str, attributes: Attributes) -> str:
    """Returns the DOT statement for an edge, with its ports beside the nodes' names."""
    tail, head = (
        f":{attributes.pop(key)}" if key in attributes else "" for key in ("tailport", "headport")
    )
    return f"{source}{tail} -> {target}{head}{bracketed(attributes)}"


def of_function(function: Function) -> DotDocument:
    """Returns the graph of a function from any format."""
    nodes = {
        b.label: Node(
            quoted(b.label),
            {},
            tuple(map(Edge, b.successors)),
            fitting_ending(b.ending, len(b.successors)),
            b.payload,
            b.constant,
        )
        for b in function.blocks
    }
    return DotDocument(quoted(function.name), (), nodes)


def fitting_ending(ending: Ending, slots: int) -> Ending:
    """Returns `ending` if it suits this many edges, and otherwise the usual one for them."""
    return ending if ending is not Ending.OTHER and ending.fits(slots) else Ending.plain(slots)


def _bare(node: Node) -> Node:
    return node._replace(attributes={}, edges=tuple(Edge(edge.target) for edge in node.edges))


def _reshaped(nodes: Mapping[str, Node], edit: Reshape) -> dict[str, Node]:
    kept = {}
    for label in (edit.entry or next(iter(nodes)), *nodes):
        node = nodes[label]
        if label in edit.successors:
            slots = edit.successors[label]
            old = (*node.edges, *[Edge("")] * len(slots))
            edges = tuple(
                e if t == e.target else e.without("headport")._replace(target=t)
                for e, t in zip(old, slots, strict=False)
                if t is not None
            )
            if len(edges) != len(node.edges):
                stays = node.ending is Ending.SWITCH and len(edges) > 1
                ending = node.ending if stays else Ending.plain(len(edges))
                node = node._replace(ending=ending, constant=None)
            node = node._replace(edges=edges)
        if label not in edit.dropped:
            kept[label] = node
    return kept


def _joined(nodes: Mapping[str, Node], labels: Container[str]) -> dict[str, Node]:
    kept = dict(nodes)
    for head, node in nodes.items():
        if head in labels:
            continue
        while node.ending is Ending.JUMP and node.edges[0].target in labels:
            tail = kept.pop(node.edges[0].target)
            node = tail._replace(
                name=node.name,
                attributes=node.attributes,
                edges=tuple(edge.without("tailport") for edge in tail.edges),
                payload=node.payload or tail.payload,
            )
        kept[head] = node
    return kept
