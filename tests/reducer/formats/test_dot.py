import subprocess

import pygraphviz
import pytest
from formats_support import candidates, sample, shape

from cfgcut.fuzz.convert import render_module
from cfgcut.fuzz.generator import generate
from cfgcut.reducer.errors import FormatError
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.reduction import reduce
from cfgcut.reducer.summary import summarise
from support import needs


def test_chains_subgraphs_ports_and_strings():
    (function,) = sample("styles.dot").outline()
    assert function.entry == "start"
    assert function.graph() == {
        "start": ('a "b"',),
        "done": (),
        'a "b"': ("c", "d"),
        "c": ("d",),
        "d": ("c", "größe"),
        "größe": ("done",),
    }
    endings = {block.label: block.ending for block in function.blocks}
    assert (endings["größe"], endings["done"]) == ("suspend", "unreachable")


def test_parallel_edges_stay_apart_unless_the_graph_is_strict():
    assert parse_document(b"digraph { a -> b; a -> b }").size().edges == 2
    assert parse_document(b"strict digraph { a -> b; a -> b }").size().edges == 1


def test_llvm_labels_give_names_endings_and_payload():
    (function,) = sample("llvm.dot").outline()
    assert function.name == "f"
    assert [(b.label, b.ending, b.payload) for b in function.blocks] == [
        ("entry", "jump", False),
        ("loop head", "branch", False),
        ("0", "switch", True),
        ("trap", "unreachable", False),
        ("exit", "return", False),
    ]


@needs("opt-22")
@pytest.mark.parametrize("printer", ["dot-cfg", "dot-cfg-only"])
def test_what_opt_prints_has_the_edges_of_the_ir(tmp_path, printer):
    ir = render_module(generate(2, 40, "irreducible"), ".ll")
    command = ["opt-22", f"-passes={printer}", "-disable-output"]
    subprocess.run(command, input=ir, cwd=tmp_path, capture_output=True, check=True)
    (printed,) = parse_document((tmp_path / ".kernel.dot").read_bytes()).outline()
    function = parse_document(ir).outline()[0]
    assert [edges for _, edges in shape(printed)] == [edges for _, edges in shape(function)]


@pytest.mark.parametrize("name", ["styles.dot", "llvm.dot"])
def test_graphviz_reads_every_candidate_as_we_do(name):
    for candidate in candidates(sample(name), seed=0, count=25):
        graph = pygraphviz.AGraph(string=candidate.render().decode())
        size = candidate.size()
        assert (graph.number_of_nodes(), graph.number_of_edges()) == (size.blocks, size.edges)
        assert shape(parse_document(candidate.render()).outline()[0]) == shape(
            candidate.outline()[0]
        )


def test_an_irreducible_graph_reduces_to_its_triangle():
    document = parse_document(render_module(generate(3, 200, "irreducible"), ".dot"))
    best = reduce(document, lambda d: not summarise(d.outline()[0]).reducible).best
    assert (best.size().blocks, best.size().edges) == (3, 4)


def test_subgraphs_nested_deeper_than_the_python_stack():
    assert parse_document(b"digraph {" + b"{" * 5000 + b"a -> b" + b"}" * 5001).size().blocks == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("digraph {\n a -> b", ":2:8: the file ends inside the graph; it looks truncated"),
        ('digraph {\n a [label="x]\n}', ':2:11: this " is never closed'),
        ("graph { a -- b }", "undirected"),
        ("digraph { a -> ; }", ":1:16: expected a name, found ';'"),
        ("digraph { }", "no nodes"),
        ("digraph { a }\ndigraph { b }", ":2:1: a second graph"),
    ],
)
def test_a_broken_file_gets_its_cause_and_place(text, message):
    with pytest.raises(FormatError, match=message):
        parse_document(text.encode())


def test_a_blank_line_in_an_llvm_label_is_no_instruction():
    text = b"""digraph "CFG for 'f' function" { a [label="{x:\\l  unreachable\\l  \t\\l}"] }"""
    assert parse_document(text).outline()[0].blocks[0].ending == "unreachable"
