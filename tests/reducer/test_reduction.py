import time
import zlib
from dataclasses import replace
from itertools import islice, pairwise
from random import Random

import pytest

from cfgcut.base.graph import distances, find_loops, is_reducible, predecessors, reachable
from cfgcut.compiler.ir.text import parse
from cfgcut.compiler.ir.validate import validate
from cfgcut.compiler.oracle.interpreter import Interpreter, Status
from cfgcut.compiler.structure import restructure
from cfgcut.fuzz.generator import generate
from cfgcut.reducer.edits import Abstract, Strength
from cfgcut.reducer.errors import DoesNotFail, ReducerError
from cfgcut.reducer.formats import lines
from cfgcut.reducer.formats.cfg import CfgDocument
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.outline import Ending
from cfgcut.reducer.passes.planning import Planner
from cfgcut.reducer.reduction import reduce


def graph_of(document):
    return document.outline()[0].graph()


def has_nested_loops(document):
    loops = find_loops(graph_of(document))
    return loops.reducible and max(loops.depth.values(), default=0) > 1


def examples(test, count, blocks=60, profile="reducible"):
    documents = (CfgDocument(generate(seed, blocks, profile)) for seed in range(200))
    found = list(islice(filter(test, documents), count))
    assert len(found) == count
    return found


def effects(module):
    traces = [Interpreter(module).run(instance, fuel=2000) for instance in range(8)]
    return all(t.status is Status.RETURNED for t in traces) and [t.effects for t in traces]


def is_miscompiled(document):
    """By a compiler that drops what stands in a latch that only jumps."""
    module, graph = document.module, graph_of(document)
    latches = {a for a, b in find_loops(graph).back_edges if a != b and len(graph[a]) == 1}
    blocks = [replace(b, instructions=()) if b.label in latches else b for b in module.blocks]
    expected = effects(module)
    return bool(expected) and effects(replace(module, blocks=tuple(blocks))) not in (
        expected,
        False,
    )


def test_a_large_graph_takes_few_tests_and_none_twice():
    (document,) = examples(has_nested_loops, 1, blocks=1000)
    seen = []
    result = reduce(document, lambda d: seen.append(d.render()) or has_nested_loops(d))
    assert result.after.blocks <= 3
    assert result.tests == len(seen) == len(set(seen)) < 60
    assert all(later.size < earlier.size for earlier, later in pairwise(result.history))
    assert result.minimal and result.history[-1].size == result.after


def test_a_wrong_result_shrinks_to_a_few_blocks_that_are_still_defined():
    for document in examples(is_miscompiled, 3, blocks=30):
        result = reduce(document, is_miscompiled)
        assert is_miscompiled(result.best)
        assert result.after.blocks <= 4 and result.after.instructions <= 14


def test_a_result_has_no_move_left():
    for document in examples(has_nested_loops, 3):
        best = reduce(document, has_nested_loops).best
        assert len(reduce(best, has_nested_loops).history) == 1


def test_jobs_do_not_change_the_steps():
    def erratic(document):
        time.sleep(zlib.crc32(document.render()) % 3 / 1000)
        return has_nested_loops(document)

    for document in examples(has_nested_loops, 3):
        one, many = reduce(document, has_nested_loops), reduce(document, erratic, jobs=4)
        assert many.best.render() == one.best.render()
        assert [step.size for step in many.history] == [step.size for step in one.history]


@pytest.mark.parametrize("profile", ["mixed", "coroutines", "structured"])
def test_every_candidate_is_a_valid_module(profile):
    for seed in range(4):
        module = generate(seed, 20, profile.replace("structured", "reducible"))
        original = CfgDocument(restructure(module).module if profile == "structured" else module)

        def at_random(document, original=original):
            validate(document.module)
            assert parse(document.render().decode(), "x.cfg") == document.module
            return document is original or zlib.crc32(document.render()) % 4 == 0

        assert reduce(original, at_random, max_tests=80).after < original.size()


@pytest.mark.parametrize("strength", [Strength.CONDITIONS, Strength.PAYLOAD, Strength.VALUES])
def test_a_stand_in_payload_is_defined_and_ends(strength):
    for seed in range(10):
        document = CfgDocument(generate(seed, 30, "loops"))
        abstraction = document.apply(Abstract(strength))
        assert graph_of(abstraction) == graph_of(document)
        statuses = {Interpreter(abstraction.module).run(k, fuel=5000).status for k in range(8)}
        assert statuses <= {Status.RETURNED, Status.UNREACHABLE}


def test_deleting_blocks_leaves_the_rest_reachable_and_with_a_way_out():
    for seed in range(40):
        document = CfgDocument(generate(seed, 40, "mixed"))
        planner = Planner(document.outline()[0])
        doomed = set(Random(seed).sample(list(planner.graph), len(planner.graph) // 2))
        function = document.apply(planner.delete(doomed)).outline()[0]
        returns = [block.label for block in function.blocks if block.ending is Ending.RETURN]
        survivors = planner.depth.keys() - doomed
        assert survivors <= reachable(function.graph())
        free = distances(predecessors(function.graph()), returns)
        assert survivors & planner.to_exit.keys() <= free.keys()


def test_a_test_that_insists_on_reducibility_is_soon_spared_the_question():
    """Merging any preheader `p` with its latch `l` would give the loop a second entry."""
    loops = "".join(
        f"a{n} -> {{p{n} h{n}}}; p{n} -> h{n} -> l{n} -> h{n} -> a{n + 1};" for n in range(5)
    )
    document = parse_document(f"digraph {{ {loops} }}".encode())
    irreducible = []

    def needs_every_edge(candidate):
        if not is_reducible(graph_of(candidate)):
            irreducible.append(candidate)
        return candidate is document

    result = reduce(document, needs_every_edge)
    assert len(irreducible) == 2
    assert "Moves that make the graph irreducible were left out" in result.minimality


def test_lines_are_the_fallback():
    document = lines.read(b"".join(b"line %d\n" % number for number in range(500)))
    result = reduce(document, lambda d: b"line 17\n" in d.render() and b"e 333\n" in d.render())
    assert result.best.render() == b"line 17\nline 333\n"
    assert result.tests < 40


def test_budgets_and_skipped_passes_are_owned_up_to():
    (document,) = examples(has_nested_loops, 1)
    short = reduce(document, has_nested_loops, max_tests=4)
    assert (short.tests, short.minimal) == (4, False)
    assert not reduce(document, has_nested_loops, max_seconds=0).minimal
    partial = reduce(document, has_nested_loops, skip=["abstract"])
    assert "abstract" in partial.minimality
    assert "abstract" not in {step.name for step in partial.history}


def test_misuse_is_refused():
    document = CfgDocument(generate(0, 10))
    with pytest.raises(DoesNotFail):
        reduce(document, lambda _: False)
    with pytest.raises(ReducerError, match="no pass 'polish'"):
        reduce(document, lambda _: True, skip=["polish"])
