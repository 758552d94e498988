"""A DOT graph as one function. A node's edges are its slots, in file order.

What a picture does not say is taken from four node attributes that Graphviz ignores (`entry`,
`ending`, `payload` and `constant`), or from the instructions in a label that LLVM wrote.
"""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from ...document import Size, remembered, size_of
from ...edits import Aspect, Edit, Join, Part, Reshape, Simplify, Unwrap
from ...outline import Block, Ending, Function, Outline
from ..ssa.model import titles
from .syntax import Attributes, Edge, bracketed, parse
from .words import is_html, quoted, unquoted

_OUR_KEYS = ("entry", "ending", "payload", "constant")
_LLVM_LABEL = re.compile(r"\{%?([^\\|{}:]+)(?::[^\\|]*+\\l(.*)|[|}].*)", re.DOTALL)
_LLVM_TITLE = re.compile(r"CFG for '(.*)' function")


class Node(NamedTuple):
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
            detail += node.payload + (node.ending is not Ending.plain(len(node.edges)))
        return size_of(self.outline(), detail)

    @remembered
    def outline(self) -> Outline:
        blocks = tuple(
            Block(label, n.ending, tuple(e.target for e in n.edges), n.payload, n.constant)
            for label, n in self.nodes.items()
        )
        name = unquoted(self.name)
        return (Function(_LLVM_TITLE.sub(r"\1", name) or "graph", blocks),)

    def parts(self, aspect: Aspect) -> Sequence[Part]:
        if aspect is Aspect.METADATA:
            labelled = [
                label
                for label, node in self.nodes.items()
                if node.attributes or any(edge.attributes for edge in node.edges)
            ]
            return [None] * bool(self.settings) + labelled
        return ()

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
    tail, head = (
        f":{attributes.pop(key)}" if key in attributes else "" for key in ("tailport", "headport")
    )
    return f"{source}{tail} -> {target}{head}{bracketed(attributes)}"


def of_function(function: Function) -> DotDocument:
    nodes = {
        b.label: Node(
            quoted(b.label),
            {},
            tuple(map(Edge, b.successors)),
            _fitting(b.ending, len(b.successors)),
            b.payload,
            b.constant,
        )
        for b in function.blocks
    }
    return DotDocument(quoted(function.name), (), nodes)


def read(text: str, path: str) -> DotDocument:
    graph = parse(text, path)
    stated = {
        name: {key: unquoted(value) for key, value in attributes.items()}
        for name, attributes in graph.nodes.items()
    }
    from_llvm = _LLVM_TITLE.fullmatch(unquoted(graph.name))
    labels = {name: _LLVM_LABEL.fullmatch(said.get("label", "")) for name, said in stated.items()}
    records = {name: match for name, match in labels.items() if match and from_llvm}
    # In a graph that has been edited, and so names its entry, the instructions are out of date.
    if not any("entry" in said for said in stated.values()):
        stated |= {name: _from_llvm(match) | stated[name] for name, match in records.items()}
    own = _labels(stated)
    title = titles(
        {own[name]: records[name][1].strip('" ') if name in records else "" for name in stated}
    )
    label = {name: title[own[name]] for name in stated}
    nodes = {}
    for name, said in stated.items():
        edges = tuple(edge._replace(target=label[edge.target]) for edge in graph.edges[name])
        ending = next((e for e in Ending if e == said.get("ending")), Ending.OTHER)
        slots = [str(slot) for slot in range(len(edges))] if len(edges) > 1 else []
        nodes[label[name]] = Node(
            name,
            {key: value for key, value in graph.nodes[name].items() if key not in _OUR_KEYS},
            edges,
            _fitting(ending, len(edges)),
            said.get("payload") != "false",
            int(said["constant"]) if said.get("constant") in slots else None,
        )

    def unlikeliness(name: str) -> tuple[bool, ...]:
        said = stated[name]
        is_named = "entry" in (unquoted(name).lower(), said.get("label", "").lower())
        return (said.get("entry") != "true", not is_named, not (from_llvm or graph.edges[name]))

    entry = label[min(stated, key=unlikeliness)]
    return DotDocument(graph.name, tuple(graph.settings), {entry: nodes[entry], **nodes}, text)


def _labels(names: Iterable[str]) -> dict[str, str]:
    """Each node's text, or its spelling if the text is empty or is that of another node too."""
    labels, taken = {}, {""}
    for name in sorted(names, key=lambda name: (is_html(name), not unquoted(name))):
        label = name if unquoted(name) in taken else unquoted(name)
        while label in taken:
            label += "'"
        labels[name] = label
        taken.add(label)
    return labels


def _from_llvm(match: re.Match[str]) -> dict[str, str]:
    said = {}
    lines = (match[2] or "").replace("\\l...", "").split("\\l")
    code = [
        line[2:] for line in (line.lstrip("|") for line in lines) if re.match(r"  [^\s\]]", line)
    ]
    if code:
        last = code[-1].split()
        forks = last[0] == "switch" or last[1:2] == ["i1"]
        is_condition = forks and len(code) == 2 and " = " in code[0]
        said["ending"] = last[0]
        said["payload"] = "false" if len(code) == 1 or is_condition else "true"
        said["constant"] = {"true,": "0", "false,": "1"}.get("".join(last[2:3]), "")
    elif "<s0>def" in match.string:
        said["ending"] = "switch"
    return said


def _fitting(ending: Ending, slots: int) -> Ending:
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
