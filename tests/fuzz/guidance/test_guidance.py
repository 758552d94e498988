from random import Random

import pytest

from cfgcut.base.graph import is_reducible
from cfgcut.compiler.ir.validate import validate
from cfgcut.compiler.oracle.interpreter import Interpreter, Status
from cfgcut.fuzz.generator import Ending, Node, draw_mix, fill, generate, topology_of
from cfgcut.fuzz.guidance.features import features_of
from cfgcut.fuzz.guidance.mutation import mutate


def graph_of(topology):
    return [node.successors for node in topology]


@pytest.mark.parametrize("profile", ["reducible", "mixed"])
def test_mutants_are_new_valid_and_within_their_profile(profile):
    changed = 0
    for seed in range(60):
        rng = Random(seed)
        parent = topology_of(generate(seed, 400 if seed == 0 else 12, profile))
        mutant = mutate(parent, topology_of(generate(seed + 100, 12)), rng, profile)
        if mutant is None:
            continue
        changed += graph_of(mutant) != graph_of(parent)
        module = fill(mutant, rng, draw_mix(rng, profile))
        validate(module)
        assert len(module.blocks) < 250
        assert Interpreter(module).run(3).status is Status.RETURNED
        if profile == "reducible":
            assert is_reducible(graph_of(mutant))
            assert not module.is_coroutine
    assert changed > 50


def nested_loops(way_out, name="b"):
    successors = [(1,), (2, 5), (3, 4), (2, way_out), (1,), ()]
    ends = {0: Ending.RETURN, 1: Ending.JUMP, 2: Ending.BRANCH}
    return tuple(Node(f"{name}{k}", ends[len(ways)], ways) for k, ways in enumerate(successors))


def test_features_tell_exits_apart_and_ignore_labels():
    inner_break, outer_continue, double_break = (features_of(nested_loops(k)) for k in (4, 1, 5))
    assert len({inner_break, outer_continue, double_break}) == 3
    assert features_of(nested_loops(4, "other")) == inner_break
