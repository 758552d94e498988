import sys
from xml.etree import ElementTree

import pytest
from formats_support import SAMPLES, sample

from cfgcut.compiler.errors import MissingTool
from cfgcut.corpus.fixture import Source
from cfgcut.corpus.picture import MOST_BLOCKS, draw, draw_function

SVG = "{http://www.w3.org/2000/svg}"


def picture(dot, place=None):
    return ElementTree.fromstring(draw(Source(".dot", dot.encode()), place))


def texts(root):
    return [
        (element.text or "").replace("\xa0", " ").strip() for element in root.iter(f"{SVG}text")
    ]


def count(root, kind):
    return sum(group.get("class") == kind for group in root.iter(f"{SVG}g"))


def test_each_mark_is_drawn_and_named_only_where_it_applies():
    marked = " ".join(
        texts(picture("digraph { a -> b -> c -> b; b [ending=suspend]; d -> c }", "c"))
    )
    plain = " ".join(texts(picture("digraph { a [payload=false] }")))
    for mark in ("back edge", "suspend", "payload", "fails here", "dead"):
        assert mark in marked
        assert mark not in plain
    assert "irreducible edge" in " ".join(texts(picture("digraph { a -> {b c}; b -> c -> b }")))
    shader = ElementTree.fromstring(draw(Source(".spv", (SAMPLES / "shader.spv").read_bytes())))
    assert texts(shader).count("merge") == 3


def test_labels_stay_text():
    root = picture(r'digraph { "<script>x</script>" -> "a&amp;\N" -> "\"]; x [" -> "' + '\x01" }')
    assert {"<script>x</script>", r"a&amp;\N", '"]; x [', "?"} <= set(texts(root))
    assert count(root, "node") == 4
    assert not list(root.iter(f"{SVG}script"))


def test_parallel_edges_are_drawn_apart_until_there_are_many():
    assert count(picture("digraph { a -> b; a -> b }"), "edge") == 2
    assert "500 cases" in texts(picture("digraph {" + "a -> b;" * 500 + "}"))


def test_a_huge_graph_is_cut_down_to_the_blocks_around_the_failure():
    root = picture("digraph {" + " -> ".join(f"b{n}" for n in range(5000)) + "}", "b4000")
    assert count(root, "node") == MOST_BLOCKS
    assert {"b3990", "b4010", "The 150 blocks nearest the failure, of 5,000"} <= set(texts(root))


def test_a_file_with_no_graph_has_no_picture():
    assert draw(Source(".txt", b"words")) is None


def test_without_graphviz_a_fixture_goes_without_and_show_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert draw(Source(".dot", b"digraph { a }")) is None
    with pytest.raises(MissingTool, match="install libglib"):
        draw_function(sample("styles.dot").outline()[0])
