"""A restructurer that gives back a graph gets the gates and the path oracle."""

from dataclasses import replace

import pytest
from restructuring_support import EXAMPLES, run_reproducer

from cfgcut.base.errors import UserError
from cfgcut.compiler.ir.text import load, parse
from cfgcut.corpus.store import BUILT_IN
from cfgcut.fuzz.generator import generate
from cfgcut.targets import GraphRestructurer, Kind, Node, Outcome, TargetSpec, failure
from cfgcut.targets.table import open_target
from support import needs_package

# Two blocks that lead to each other, and are both entered from outside.
MODULE = parse("cfg 2\nvar c: bool\ne:\nbranch c, a, b\na:\njump b\nb:\nbranch c, a, x\nx:\nreturn")
RIGHT = {
    "e": Node(["to_a", "to_b"], merge="enter"),
    "to_a": Node(["enter"], sets={"next": 0}),
    "to_b": Node(["enter"], sets={"next": 1}),
    "enter": Node(["start"], merge="x"),
    "start": Node(["a", "b"], merge="b", tests="next", cases={0: "a", 1: "b"}),
    "a": Node(["b"]),
    "b": Node(["again", "x"]),
    "again": Node(["start"], sets={"next": 0}),
    "x": Node(["end"]),
    "end": Node(),
}


def verdict_on(restructure, module=MODULE, **attributes):
    methods = {"version": lambda _: "1", "restructure": lambda _, graph: restructure(graph)}
    return type("Mine", (GraphRestructurer,), methods | attributes)(TargetSpec("mine")).check(
        module
    )


def unchanged(graph):
    return {name: Node(targets) for name, targets in graph.items()}


def test_a_right_graph_passes_under_any_names():
    renamed = {name: node for name, node in RIGHT.items() if name != "a"}
    renamed["start"] = replace(RIGHT["start"], successors=["A", "b"], cases={0: "A", 1: "b"})
    renamed["A"] = Node(["b"], copy_of="a")
    assert [verdict_on(lambda _, n=n: n).outcome for n in (RIGHT, renamed)] == [Outcome.PASS] * 2


@pytest.mark.parametrize(
    ("change", "kind", "said"),
    [
        (
            {"again": Node(["start"])},
            Kind.WRONG_RESULT,
            "after e b, the input goes to a; the output goes to b",
        ),
        ({"to_b": Node(["enter"])}, Kind.UNDEFINED_VALUE, "tests next in start"),
        ({"again": Node(["start"], sets={"next": 2})}, Kind.WRONG_RESULT, "has no case"),
        ({"again": Node()}, Kind.WRONG_RESULT, "the output goes to the end"),
        ({"e": Node(["to_b", "to_a"], merge="enter")}, Kind.WRONG_RESULT, "after e,"),
        ({"e": Node(["to_a", "to_b"])}, Kind.UNSTRUCTURED, "a conditional has no merge"),
        (
            {"again": Node(["a2"]), "a2": Node(["start"], sets={"next": 1}, copy_of="a")},
            Kind.UNSTRUCTURED,
            "2 copies of a",
        ),
        ({f"p{k}": Node() for k in range(30)}, Kind.UNSTRUCTURED, "4 blocks became 40"),
        ({"a": Node(["nowhere"])}, Kind.INVALID_OUTPUT, "names one that does not exist"),
        ({"b": Node(["again"])}, Kind.INVALID_OUTPUT, "another number of successors"),
        ({"again": Node(["start", "x"])}, Kind.INVALID_OUTPUT, "tests no variable"),
    ],
)
def test_each_mistake_is_found(change, kind, said):
    verdict = verdict_on(lambda _: RIGHT | change)
    assert (verdict.kind, said in verdict.detail) == (kind, True), verdict


def test_added_nodes_that_circle_are_a_wrong_path():
    verdict = verdict_on(lambda _: RIGHT | {"again": Node(["again"])}, gates=())
    assert "circles for ever" in verdict.detail


def test_only_the_chosen_gates_are_tried():
    assert verdict_on(unchanged).kind is Kind.UNSTRUCTURED
    assert verdict_on(unchanged, gates=["payload", "fixed-point"]).outcome is Outcome.PASS

    def adds_a_flag(graph):
        return {f"flag{len(graph)}": Node([next(iter(graph))], sets={"f": 1})} | unchanged(graph)

    verdict = verdict_on(adds_a_flag, gates=["fixed-point"])
    assert verdict.signature == "a second pass changes the module"


def test_the_graph_is_in_normal_form():
    seen = []
    switch = "index 0, 1: a, 2: a, 3: b, 4: e, default: x"
    module = parse(f"cfg 2\ne:\n{switch}\na:\njump x\nb:\njump x\ndead:\njump e\nx:\nreturn")
    verdict_on(lambda g: seen.append(g) or unchanged(g), module, takes_switches=False)
    assert list(seen[0].items()) == [
        ("start", ("e",)),
        ("e", ("x", "e.1")),
        ("e.1", ("a", "e.2")),
        ("e.2", ("b", "e")),
        ("a", ("x",)),
        ("b", ("x",)),
        ("x", ()),
    ]


def test_a_mistake_in_the_class_is_no_finding():
    with pytest.raises(UserError, match="must return a dict from names to"):
        verdict_on(lambda graph: graph)
    with pytest.raises(UserError, match="'size' is no gate"):
        verdict_on(unchanged, gates=["size"])


@needs_package("numba_rvsdg")
def test_numba_rvsdg(tmp_path):
    target = open_target(TargetSpec(str(EXAMPLES / "numba_target.py")))
    for module in (MODULE, *(generate(seed, 8, "loops", features=()) for seed in range(6))):
        assert target.check(module).outcome is Outcome.PASS
    module = load(BUILT_IN / "numba-rvsdg-two-new-targets" / "module.cfg")
    with pytest.raises(AssertionError):
        target.check(module)
    reproducer = target.reproducer(module, failure(Kind.CRASH, ""))
    assert b"cfgcut" not in reproducer.files[0][1]
    assert "assert len(diff) == 1" in run_reproducer(reproducer, tmp_path / "alone").stderr
