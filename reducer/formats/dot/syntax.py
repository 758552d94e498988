"""The DOT language, flattened: nodes and edges with their attributes, in file order.

Names and values keep their quotes, so that they can be written back. Subgraphs are opened on an
explicit stack, and only their members are kept.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from ....base.limits import MAX_BLOCKS, MAX_NESTING
from ...errors import FormatError

Attributes: TypeAlias = dict[str, str]

_TOKEN = re.compile(
    r"""(?:\s|//[^\n]*+|/\*.*?\*/|^[ \t]*\#[^\n]*+)*+
    ( "(?:[^"\\]|\\.)*+" | -> | -- | -?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?!\w)
    | (?:\w|[^\x00-\x7f\s])+ | /\* | . | \Z )""",
    re.DOTALL | re.VERBOSE | re.MULTILINE,
)
_ANGLE = re.compile("[<>]")
_PLAIN_NAME = re.compile(r"[^\W\d]\w*|[0-9]+")
_KEYWORDS = frozenset({"strict", "graph", "digraph", "subgraph", "node", "edge"})
_MAX_EDGES = 10 * MAX_BLOCKS


class Edge(NamedTuple):
    target: str
    port: str = ""  # at the source, with its colon
    attributes: tuple[tuple[str, str], ...] = ()


@dataclass(slots=True)
class Digraph:
    name: str = ""
    settings: list[str] = field(default_factory=list)  # the outermost attribute statements
    nodes: dict[str, Attributes] = field(default_factory=dict)
    edges: dict[str, list[Edge]] = field(default_factory=dict)


def unquoted(word: str) -> str:
    return word[1:-1].replace('\\"', '"').replace("\\\n", "") if word[:1] == '"' else word


def quoted(name: str) -> str:
    if _PLAIN_NAME.fullmatch(name) and name.lower() not in _KEYWORDS:
        return name
    return '"' + name.replace('"', '\\"') + '"'


def bracketed(attributes: Attributes) -> str:
    pairs = ", ".join(f"{quoted(key)}={value}" for key, value in attributes.items())
    return f" [{pairs}]" if pairs else ""


def parse(text: str, path: str) -> Digraph:
    return _Parser(text, path).graph()


@dataclass(slots=True)
class _Level:
    """An open pair of braces, and the statement that is being read inside it."""

    first_mention: int
    chain: list[list[tuple[str, str]]] = field(default_factory=list)  # each end's nodes and ports


class _Parser:
    def __init__(self, text: str, path: str) -> None:
        self._text, self._path = text, path
        self._graph = Digraph()
        self._declared: dict[str, None] = {}
        self._mentions: list[str] = []
        self._work = 0
        self._tokens = self._scan()
        self._start = 0
        self._token = next(self._tokens)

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
        found = len(self._token) < 9 and self._token.lower() in words
        if found:
            self._token = next(self._tokens)
        return found

    def _expect(self, word: str) -> None:
        if not self._accept(word):
            raise self._unexpected(f"`{word}`")

    def _word(self) -> str:
        word = self._token
        if word in ("", "->", "--") or (
            len(word) == 1 and word.isascii() and not re.match(r"\w", word)
        ):
            raise self._unexpected("a name")
        self._token = next(self._tokens)
        pieces = [word]
        while word[0] == '"' and self._accept("+"):
            if self._token[:1] != '"':
                raise self._unexpected("a string")
            pieces[-1:] = [pieces[-1][:-1], self._token[1:]]
            self._token = next(self._tokens)
        return "".join(pieces)

    def graph(self) -> Digraph:
        strict = self._accept("strict")
        if self._token.lower() == "graph":
            raise self._error("this graph is undirected; control flow needs a `digraph`")
        self._expect("digraph")
        graph = self._graph
        graph.name = "" if self._token == "{" else self._word()
        self._expect("{")
        stack = [_Level(0)]
        while stack:
            self._step(stack)
        if self._token.lower() in ("strict", "digraph"):
            raise self._error("a second graph starts here; put each in a file of its own")
        if not graph.nodes:
            raise FormatError.at("the graph has no nodes", self._path, self._text, self._start - 1)
        # An edge may mention a node early. The nodes' own statements give the block order.
        if len(self._declared) == len(graph.nodes):
            graph.nodes = {name: graph.nodes[name] for name in self._declared}
        if strict:
            graph.edges = {
                n: list({e.target: e for e in es}.values()) for n, es in graph.edges.items()
            }
        return graph

    def _step(self, stack: list[_Level]) -> None:
        """Reads one end of an edge, a brace, or a statement that sets attributes."""
        level, keyword = stack[-1], self._token.lower()
        if not level.chain and self._accept(";", ","):
            return
        if not level.chain and self._accept("}"):
            stack.pop()
            if stack:
                is_end = stack[-1].chain or self._token == "->"
                members = self._mentions[level.first_mention :] if is_end else []
                self._spend(len(members))
                self._after_end(stack[-1], [(name, "") for name in dict.fromkeys(members)], False)
        elif keyword in ("subgraph", "{"):
            if self._accept("subgraph") and self._token != "{":
                self._word()
            if len(stack) == MAX_NESTING:
                raise self._error(f"subgraphs nest past the limit of {MAX_NESTING:,}")
            self._expect("{")
            stack.append(_Level(len(self._mentions)))
        elif not level.chain and self._accept("graph", "node", "edge"):
            if (attributes := bracketed(self._attributes())) and len(stack) == 1:
                self._graph.settings.append(keyword + attributes)
        else:
            word = self._word()
            if not level.chain and self._accept("="):
                setting = f"{word}={self._word()}"
                self._graph.settings += [setting] if len(stack) == 1 else []
            else:
                self._after_end(level, self._nodes(word), True)

    def _nodes(self, word: str) -> list[tuple[str, str]]:
        nodes = []
        while True:
            name, port = unquoted(word), list[str]()
            while self._accept(":"):
                port += (":", self._word())
            self._graph.nodes.setdefault(name, {})
            self._graph.edges.setdefault(name, [])
            self._mentions.append(name)
            nodes.append((name, "".join(port)))
            if not self._accept(","):
                return nodes
            word = self._word()

    def _after_end(self, level: _Level, end: list[tuple[str, str]], declares: bool) -> None:
        level.chain.append(end)
        if self._token == "--":
            raise self._error("`--` is an undirected edge; write `->`")
        if self._accept("->"):
            return
        attributes, chain, level.chain = self._attributes(), level.chain, []
        for name, _ in end if declares and len(chain) == 1 else ():
            self._declared[name] = None
            self._graph.nodes[name].update(attributes)
        if "invis" in attributes.get("style", ""):  # it is there only for the layout
            return
        pairs = tuple(attributes.items())
        for sources, targets in pairwise(chain):
            self._spend(len(sources) * len(targets))
            for source, port in sources:
                self._graph.edges[source] += (Edge(target, port, pairs) for target, _ in targets)

    def _spend(self, edges: int) -> None:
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
