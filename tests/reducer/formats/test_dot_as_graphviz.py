"""Graphviz is the oracle: for random files, and for what the reducer makes of them."""

import random
from collections import Counter
from contextlib import suppress

import pygraphviz
import pytest
from formats_support import candidates, shape

from cfgcut.reducer.edits import Reshape
from cfgcut.reducer.errors import FormatError
from cfgcut.reducer.formats.dot import syntax
from cfgcut.reducer.formats.dot.words import quoted, unquoted
from cfgcut.reducer.formats.table import parse_document

NAMES = [
    *("a", '"a"', "<a>", '"<a>"', "<<a>>", "b", "ab", '"a" + "b"', '<a>+"b"', '"a\\\nb"'),
    *(
        "1",
        '"1"',
        "01",
        "-.5",
        '"node"',
        "é→",
        '"é\xa0"',
        r'"q\""',
        r'"q\\"',
        '"q\\\\\nr"',
        r"<q\>",
    ),
]
PORTS = ["", "", "", ":p", ":p:n", ':"x y"']
NODE = ["ending=unreachable", "ending=<suspend>", 'ending=""', '"payload"=false', "color=red"]
EDGE = ["style=invis", 'style="bold,invis"', "style=solid", "color=red", "color=blue", "tailport=t"]
KEYS = ["key=1", 'key="1"', "key=2"]
COMPARED = ("ending", "payload", "style", "color", "tailport", "headport")


def random_dot(seed):
    rng = random.Random(seed)
    names, strict = rng.sample(NAMES, 7), rng.random() < 0.4

    def attributes(pool):
        return (
            "[" + rng.choice([",", ";", " ", "]["]).join(rng.sample(pool, rng.randrange(3))) + "]"
        )

    def nodes():
        return ", ".join(
            rng.choice(names) + rng.choice(PORTS) for _ in range(rng.choice([1, 1, 2]))
        )

    def end(depth):
        if depth < 3 and rng.random() < 0.25:
            head = rng.choice(["", "subgraph", "subgraph s", 'SubGraph "s"', "subgraph t"])
            return f"{head} {{ {body(depth + 1, rng.randrange(4))} }}"
        return nodes()

    def statement(depth):
        match rng.randrange(7):
            case 0:
                return "Node " + attributes(NODE)
            case 1:
                return "edge " + attributes(EDGE + KEYS)
            case 2 | 3:
                return end(depth) + attributes(NODE)
        # By giving keys in subgraphs, one can get parallel edges past Graphviz's `strict`.
        pool = EDGE if strict and depth else EDGE + KEYS
        return " -> ".join(end(depth) for _ in range(rng.choice([2, 2, 3]))) + attributes(pool)

    def body(depth, count):
        ends = [";", "\n", " # }\n", " /* } */ "]
        return "".join(statement(depth) + rng.choice(ends) for _ in range(count))

    return f"{'strict ' * strict}digraph {{ {body(0, 9)} {names[0]} }}"


def stated(pairs):
    return frozenset((key, value) for key, value in pairs if value and key in COMPARED)


def as_graphviz_reads(text):
    """Each node's name, attributes and visible edges. Graphviz does not list edges in file order.

    This goes by handles: pygraphviz finds a node by its text, which `a` and `<a>` share, and leaves
    out an attribute that equals the graph's last default.
    """
    graph, lib = pygraphviz.AGraph(string=text), pygraphviz.graphviz

    def attributes(handle):
        values = ((key, lib.agget(handle, key.encode())) for key in COMPARED)
        return stated((key, v.decode() if isinstance(v, bytes) else v) for key, v in values)

    nodes = Counter()
    for node in graph.nodes():
        edges, edge = Counter(), lib.agfstout(graph.handle, node.handle)
        with suppress(StopIteration):
            while edge is not None:
                if "invis" not in dict(attributes(edge)).get("style", ""):
                    edges[str(pygraphviz.Node(graph, nh=lib.aghead(edge))), attributes(edge)] += 1
                edge = lib.agnxtout(graph.handle, edge)
        nodes[str(node), attributes(node.handle), frozenset(edges.items())] += 1
    return nodes


def as_we_read(text):
    def plain(pairs):
        return stated((key, unquoted(value)) for key, value in pairs)

    graph, nodes = syntax.parse(text, "random.dot"), Counter()
    for name, attributes in graph.nodes.items():
        edges = Counter((unquoted(e.target), plain(e.attributes)) for e in graph.edges[name])
        nodes[unquoted(name), plain(attributes.items()), frozenset(edges.items())] += 1
    return nodes


def meaning(document):
    (function,) = document.outline()
    nodes = [(n.name, n.attributes, n.payload, n.constant) for n in document.nodes.values()]
    edges = [[dict(e.attributes) for e in n.edges] for n in document.nodes.values()]
    return shape(function), nodes, edges


def test_random_files_are_read_as_graphviz_reads_them():
    for seed in range(300):
        text = random_dot(seed)
        assert as_we_read(text) == as_graphviz_reads(text), text


def test_every_candidate_is_written_as_it_is_meant():
    for seed in range(40):
        for candidate in candidates(parse_document(random_dot(seed).encode()), seed, count=8):
            text = candidate.render().decode()
            assert as_we_read(text) == as_graphviz_reads(text), text
            assert meaning(parse_document(text.encode())) == meaning(candidate), text


@pytest.mark.parametrize(
    ("body", "graph"),
    [
        ("a -> b; edge [style=invis]; b -> a", {"a": ("b",), "b": ()}),
        ("{ edge [style=invis] } a -> a", {"a": ("a",)}),
        ('x -> <a>; "<a>" -> x', {"x": ("a",), "a": (), "<a>": ("x",)}),
        ('<a> -> a -> "<a>"', {"<a>'": ("a",), "a": ("<a>",), "<a>": ()}),
        (r'"" -> "\"\""', {'""\'': ('""',), '""': ()}),
        ("subgraph s { b } a -> subgraph s { c }", {"a": ("b", "c"), "b": (), "c": ()}),
        ("a -> 1b", {"a": ("1",), "1": (), "b": ()}),
    ],
)
def test_labels_and_successors(body, graph):
    assert parse_document(f"digraph {{ {body} }}".encode()).outline()[0].graph() == graph


def test_a_node_default_reaches_only_the_nodes_that_are_new():
    text = b"digraph { entry -> a; node [ending=unreachable]; entry -> b; a }"
    endings = [block.ending for block in parse_document(text).outline()[0].blocks]
    assert endings == ["branch", "return", "unreachable"]


@pytest.mark.parametrize(
    "text",
    ["digraph { a:p -> b:q [key=1]; a -> c:r [key=1] }", "strict digraph { a:p -> b:q; a -> c:r }"],
)
def test_a_moved_edge_loses_its_port_and_is_not_merged(text):
    document = parse_document(text.encode())
    moved = document.apply(Reshape("graph", {"a": ("b", "b")}, frozenset({"c"}))).render()
    assert b"a:p -> b:q;\n  a -> b;" in moved
    assert pygraphviz.AGraph(string=moved.decode()).number_of_edges() == 2


@pytest.mark.parametrize("text", ["a\\", 'a\\"b', "a\\\nb", "\\\\\\", "Edge", "<a>", "1a", ""])
def test_any_text_is_spelt_as_one_name(text):
    assert len(pygraphviz.AGraph(string=f"digraph {{ {quoted(text)} }}")) == 1


@pytest.mark.parametrize("body", ["a -> edge", "node -> a", "a [color=Graph]", '"a" + b'])
def test_what_graphviz_refuses_is_refused(body):
    with pytest.raises(pygraphviz.DotError):
        pygraphviz.AGraph(string=f"digraph {{ {body} }}")
    with pytest.raises(FormatError, match=r":1:\d+: .*(keyword|expected a string)"):
        parse_document(f"digraph {{ {body} }}".encode())


def test_defaults_cannot_multiply_without_limit(monkeypatch):
    monkeypatch.setattr(syntax, "_MAX_ATTRIBUTES", 7)
    with pytest.raises(FormatError, match="limit of 7 attributes"):
        parse_document(b"digraph { node [x=1, y=2]; a; b; c }")
