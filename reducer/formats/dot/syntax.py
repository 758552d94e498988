"""The DOT language, flattened: nodes and edges with their attributes, in file order.

Values keep their quotes, so that they can be written back, and names are spelt canonically. As in
Graphviz, a node or an edge takes the defaults in force where it first appears; they become its own
attributes, and so do an edge's ports. Subgraphs are opened on an explicit stack, and are not kept.

Graphviz 14's other rules hold too. Defaults reach into nested subgraphs, and a subgraph that is
opened again by name still has its defaults and members. `a` and `"a"` are one node, but `<a>` and
`"<a>"` are two others. Edges with the same ends are one if they share a `key`, or if the graph is
`strict`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import NamedTuple, TypeAlias

from ....base.limits import MAX_BLOCKS, MAX_NESTING
from ...errors import FormatError
from .words import BARE, KEYWORDS, canonical, quoted, unquoted

Attributes: TypeAlias = dict[str, str]

_TOKEN = re.compile(
    rf"""(?:\s|(?://|\#)[^\n]*+|/\*.*?\*/)*+
    ( "(?:[^"\\]|\\.)*+" | -> | -- | -?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)
    | {BARE} | /\* | . | \Z )""",
    re.DOTALL | re.VERBOSE,
)
_WORD_START = re.compile(r'["<\w]|[^\x00-\x7f]|-?\.?[0-9]')
_ANGLE = re.compile("[<>]")
_INVISIBLE = re.compile(r"\binvis(?:ible)?\b")
# A short file can ask for very many edges, as `{a b c} -> {d e f}` does, and defaults multiply the
# attributes in the same way. Ten edges a block and ten attributes an edge are ample for a compiler.
_MAX_EDGES = 10 * MAX_BLOCKS
_MAX_ATTRIBUTES = 10 * _MAX_EDGES
_LONGEST_KEYWORD = max(map(len, KEYWORDS))


class Edge(NamedTuple):
    target: str
    attributes: tuple[tuple[str, str], ...] = ()

    def without(self, key: str) -> "Edge":
        return Edge(self.target, tuple(pair for pair in self.attributes if pair[0] != key))


@dataclass(slots=True)
class Digraph:
    name: str = ""
    settings: list[str] = field(default_factory=list)  # the attributes of the graph itself
    nodes: dict[str, Attributes] = field(default_factory=dict)
    edges: dict[str, list[Edge]] = field(default_factory=dict)


def bracketed(attributes: Attributes) -> str:
    """Returns attributes as DOT writes them after a node or an edge."""
    pairs = ", ".join(f"{quoted(key)}={value}" for key, value in attributes.items())
    return f" [{pairs}]" if pairs else ""


def parse(text: str, path: str) -> Digraph:
    return _Parser(text, path).graph()


@dataclass(slots=True)
class _Subgraph:
    """What a subgraph still has when its parent opens it again by name."""

    defaults: dict[str, Attributes] = field(default_factory=dict)  # for "node" and for "edge"
    children: dict[str, "_Subgraph"] = field(default_factory=dict)
    bodies: list[slice] = field(default_factory=list)  # of the parser's list of mentions


_Ports: TypeAlias = list[tuple[str, str]]  # nodes, each with its port or ""


@dataclass(slots=True)
class _Level:
    """An open pair of braces, and the statement that is being read inside it."""

    subgraph: _Subgraph
    first_mention: int
    defaults: dict[str, Attributes]  # with the inherited ones; the values are shared, not changed
    chain: list[_Ports | _Subgraph] = field(default_factory=list)


class _Parser:
    def __init__(self, text: str, path: str) -> None:
        self._text, self._path = text, path
        self._graph = Digraph()
        self._declared: dict[str, None] = {}
        self._mentions: list[str] = []
        self._edges: list[tuple[str, str, Attributes]] = []
        self._named_edges: dict[tuple[str, str, str | None], Attributes] = {}
        self._work = self._copied = 0
        self._tokens = self._scan()
        self._start = 0
        self._token = next(self._tokens)
        self._strict = self._accept("strict")

    def _scan(self) -> Iterator[str]:
        text, at = self._text, 0
        while match := _TOKEN.match(text, at):
            token, self._start, at = match[1], match.start(1), match.end()
            if token in ('"', "/*"):
                cause = f"this {token} is never closed; the file looks truncated"
                raise self._error(cause)
            if token == "<":
                at = self._end_of_html()
                token = text[self._start : at]
            yield token

    def _end_of_html(self) -> int:
        depth = 0
        for match in _ANGLE.finditer(self._text, self._start):
            depth += 1 if match.group() == "<" else -1
            if not depth:
                return match.end()
        raise self._error("this < is never closed; the file looks truncated")

    def _error(self, cause: str) -> FormatError:
        return FormatError.at(cause, self._path, self._text, self._start)

    def _unexpected(self, wanted: str) -> FormatError:
        if not self._token:
            return FormatError.truncated("the graph", self._path, self._text)
        return self._error(f"expected {wanted}, found {self._token[:40]!r}")

    def _accept(self, *words: str) -> bool:
        """Takes the next token if it is one of these words, in any case. Says whether it was."""
        found = len(self._token) <= _LONGEST_KEYWORD and self._token.lower() in words
        if found:
            self._token = next(self._tokens)
        return found

    def _expect(self, word: str) -> None:
        if not self._accept(word):
            raise self._unexpected(f"`{word}`")

    def _word(self) -> str:
        """Takes an identifier, and joins the strings of `"a" + "b"`."""
        word = self._token
        if not _WORD_START.match(word):
            raise self._unexpected("a name")
        if word.lower() in KEYWORDS:
            raise self._error(f"`{word}` is a keyword; as a name it needs quotes")
        self._token = next(self._tokens)
        pieces = [word]
        while word[0] in '"<' and self._accept("+"):
            if not self._token.startswith(('"', "<")):
                raise self._unexpected("a string")
            pieces.append(self._token)
            self._token = next(self._tokens)
        return quoted("".join(map(unquoted, pieces))) if pieces[1:] else word

    def graph(self) -> Digraph:
        if self._token.lower() == "graph":
            raise self._error("this graph is undirected; control flow needs a `digraph`")
        self._expect("digraph")
        graph = self._graph
        graph.name = "" if self._token == "{" else self._word()
        self._expect("{")
        stack = [_Level(_Subgraph(), 0, {"node": {}, "edge": {}})]
        while stack:
            self._step(stack)
        if self._token.lower() in ("strict", "digraph"):
            raise self._error("a second graph starts here; put each in a file of its own")
        if not graph.nodes:
            raise FormatError.at("the graph has no nodes", self._path, self._text, self._start - 1)
        # An edge may mention a node early. The nodes' own statements give the block order.
        if len(self._declared) == len(graph.nodes):
            graph.nodes = {name: graph.nodes[name] for name in self._declared}
        for source, target, attributes in self._edges:
            if not _INVISIBLE.search(unquoted(attributes.get("style", ""))):  # only for the layout
                graph.edges[source].append(Edge(target, tuple(attributes.items())))
        return graph

    def _step(self, stack: list[_Level]) -> None:
        """Reads one end of an edge, a brace, or a statement that sets attributes."""
        level, keyword = stack[-1], self._token.lower()
        if not level.chain and self._accept(";", ","):
            return
        if not level.chain and self._accept("}"):
            stack.pop()
            level.subgraph.bodies.append(slice(level.first_mention, len(self._mentions)))
            if stack:
                self._after_end(stack[-1], level.subgraph)
        elif keyword in ("subgraph", "{"):
            subgraph = _Subgraph()
            if self._accept("subgraph") and self._token != "{":
                subgraph = level.subgraph.children.setdefault(canonical(self._word()), subgraph)
            if len(stack) == MAX_NESTING:
                raise self._error(f"subgraphs nest past the limit of {MAX_NESTING:,}")
            self._expect("{")
            stack.append(_Level(subgraph, len(self._mentions), dict(level.defaults)))
            for kind, attributes in subgraph.defaults.items():
                self._set_defaults(stack[-1], kind, attributes)
        elif not level.chain and self._accept("graph", "node", "edge"):
            if self._token != "[":
                raise self._unexpected(f"`[` after the keyword `{keyword}`")
            attributes = self._attributes()
            if keyword != "graph":
                level.subgraph.defaults.setdefault(keyword, {}).update(attributes)
                self._set_defaults(level, keyword, attributes)
            elif attributes and len(stack) == 1:
                self._graph.settings.append(keyword + bracketed(attributes))
        else:
            word = self._word()
            if not level.chain and self._accept("="):
                setting = f"{word}={self._word()}"
                if len(stack) == 1:
                    self._graph.settings.append(setting)
            else:
                self._after_end(level, self._nodes(level, word))

    def _set_defaults(self, level: _Level, kind: str, attributes: Attributes) -> None:
        defaults = self._update({}, level.defaults[kind] | attributes)
        if kind == "edge":
            defaults.pop("key", None)  # it names one edge, and has no default
        level.defaults[kind] = defaults

    def _nodes(self, level: _Level, word: str) -> _Ports:
        """Reads a list of nodes with their ports, of which `word` is the first."""
        nodes = []
        while True:
            name, port = canonical(word), list[str]()
            while self._accept(":"):
                port.append(unquoted(self._word()))
            if name not in self._graph.nodes:
                self._graph.nodes[name] = self._update({}, level.defaults["node"])
                self._graph.edges[name] = []
            self._mentions.append(name)
            nodes.append((name, quoted(":".join(port)) if port else ""))
            if not self._accept(","):
                return nodes
            word = self._word()

    def _after_end(self, level: _Level, end: _Ports | _Subgraph) -> None:
        """Adds one end to the statement that is being read, and finishes it unless `->` follows."""
        level.chain.append(end)
        if self._token == "--":
            raise self._error("`--` is an undirected edge; write `->`")
        if self._accept("->"):
            return
        attributes, chain, level.chain = self._attributes(), level.chain, []
        if len(chain) > 1:
            self._connect(level, chain, attributes)
        elif isinstance(end, list):
            for name, _ in end:
                self._declared[name] = None
                self._update(self._graph.nodes[name], attributes)

    def _connect(self, level: _Level, chain: list[_Ports | _Subgraph], stated: Attributes) -> None:
        """Makes the edges of a statement, from every node of each end to every node of the next."""
        key = canonical(stated.pop("key")) if "key" in stated else None
        for sources, targets in pairwise(map(self._members, chain)):
            self._spend(len(sources) * len(targets))
            for (source, tail), (target, head) in product(sources, targets):
                if (edge := self._edge(level, source, target, key)) is not None:
                    ports = {
                        k: port for k, port in (("tailport", tail), ("headport", head)) if port
                    }
                    self._update(edge, ports | stated)

    def _members(self, end: _Ports | _Subgraph) -> _Ports:
        if isinstance(end, list):
            return end
        self._spend(sum(body.stop - body.start or 1 for body in end.bodies))
        names = dict.fromkeys(name for body in end.bodies for name in self._mentions[body])
        return [(name, "") for name in names]

    def _edge(self, level: _Level, source: str, target: str, key: str | None) -> Attributes | None:
        """Returns the attributes of the edge that a statement means, which is made if it is new.

        An earlier edge is meant if it has the same ends and key. In a strict graph the ends are
        enough, and a statement that asks for a second edge by giving another key is ignored.
        """
        named = self._named_edges
        if (source, target, key) in named:
            return named[source, target, key]
        if (source, target, None) in named:
            return None
        edge = self._update({}, level.defaults["edge"])
        self._edges.append((source, target, edge))
        if key is not None:
            named[source, target, key] = edge
        if self._strict:
            named[source, target, None] = edge
        return edge

    def _update(self, attributes: Attributes, more: Attributes) -> Attributes:
        """Adds attributes, and counts them against the limit."""
        self._copied += len(more)
        if self._copied > _MAX_ATTRIBUTES:
            raise self._error(f"the graph is over the limit of {_MAX_ATTRIBUTES:,} attributes")
        attributes.update(more)
        return attributes

    def _spend(self, edges: int) -> None:
        """Counts edges against the limit, before they are made."""
        self._work += edges
        if self._work > _MAX_EDGES:
            raise self._error(f"the graph is over the limit of {_MAX_EDGES:,} edges")

    def _attributes(self) -> Attributes:
        attributes = {}
        while self._accept("["):
            while not self._accept("]"):
                key = unquoted(self._word())
                attributes[key] = self._word() if self._accept("=") else "true"
                self._accept(",", ";")
        return attributes
