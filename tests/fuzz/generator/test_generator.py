import hashlib
import itertools
import re
import statistics
from dataclasses import replace
from random import Random

import pytest
from hypothesis import find, given

from cfgcut.compiler.analysis.loops import find_loops
from cfgcut.compiler.errors import UserError
from cfgcut.compiler.ir import Switch, Type
from cfgcut.compiler.ir.features import EVERY_FEATURE
from cfgcut.compiler.ir.text import load, parse, render
from cfgcut.compiler.ir.validate import validate
from cfgcut.compiler.oracle.interpreter import Interpreter, Status
from cfgcut.fuzz.generator import (
    PROFILE_NAMES,
    Ending,
    Feature,
    Mix,
    features_without,
    generate,
    grow,
    topology_of,
)
from cfgcut.fuzz.generator.exhaustive import every_topology
from cfgcut.fuzz.generator.features import OF_COROUTINES
from cfgcut.fuzz.guidance.advice import KnownCause
from cfgcut.fuzz.guidance.avoidance import avoiding
from cfgcut.fuzz.guidance.neighbours import neighbour
from cfgcut.fuzz.strategies import modules, topologies
from cfgcut.targets.forms import render_module
from support import cfgcut


def forest_of(module):
    return find_loops([node.successors for node in topology_of(module)])


@given(modules(max_blocks=60))
def test_programs_are_valid_defined_and_end(module):
    validate(module)
    interpreter = Interpreter(module)
    assert {interpreter.run(k).status for k in range(8)} == {Status.RETURNED}


@pytest.mark.parametrize("profile", PROFILE_NAMES)
def test_a_seed_gives_one_module_of_the_size_asked_for(profile):
    for blocks in (1, 2, 3, 4, 5, 9, 200):
        module = generate(blocks, blocks, profile)
        assert len(module.blocks) == blocks and module == generate(blocks, blocks, profile)


def test_profiles_keep_their_promises():
    for seed in range(30):
        assert forest_of(generate(seed, 12, "irreducible")).side_entries
        assert generate(seed, 12, "coroutines").is_coroutine
        for profile in ("loops", "switches", "reducible"):
            module = generate(seed, 40, profile)
            assert not (forest_of(module).side_entries or module.is_coroutine)
        assert not any(isinstance(b.terminator, Switch) for b in generate(seed, 40, "loops").blocks)


def test_the_awkward_shapes_all_occur():
    seen = set()
    for module in (generate(seed, 40) for seed in range(30)):
        nodes = topology_of(module)
        shapes = {
            "dead": len(forest_of(module).order) < len(nodes),
            "shuffled": [node.label for node in nodes] != [f"b{k}" for k in range(40)],
            "forwarding": any(node.ending is Ending.JUMP and not node.payload for node in nodes),
            "constant": any(node.constant is not None for node in nodes),
            "parallel": any(len(set(n.successors)) < len(n.successors) for n in nodes),
            "unreachable": any(node.ending is Ending.UNREACHABLE for node in nodes),
        }
        seen |= {name for name, present in shapes.items() if present}
    assert seen == set(shapes)


def test_instances_diverge_and_results_follow_paths_and_values():
    paths, results, noticed = [], [], []
    for seed in range(200):  # the share that is noticed needs many more cases than the paths do
        module = generate(seed, 40, "reducible")
        traces = [Interpreter(module).run(k) for k in range(16 if seed < 20 else 1)]
        if seed < 20:
            paths.append(len({tuple(trace.path) for trace in traces}))
            results.append(len({trace.memory["out"][0] for trace in traces}))
        label = [place for place in traces[0].path if ":" not in place][-2]
        at = next(k for k, b in enumerate(module.blocks) if b.label == label)
        damaged = replace(module.blocks[at], instructions=module.blocks[at].instructions[1:])
        changed = replace(module, blocks=(*module.blocks[:at], damaged, *module.blocks[at + 1 :]))
        if changed != module:
            noticed.append(Interpreter(changed).run(0).memory != traces[0].memory)
    assert sorted(results)[1] > 8  # a rare case wipes its hash, with `v0 = h; h ^= v0`
    assert statistics.median(paths) >= 8 and statistics.mean(noticed) > 0.7


MARKS = {
    Feature.SIGNED: "= sdiv ",
    Feature.NARROW: "= (add|sub|mul) i(8|16) ",
    Feature.BOOLEANS: "br i1 %b\\d",
    Feature.MINMAX: "@llvm.[su]m(in|ax)",
    Feature.FLOATS: "= f(add|sub|mul) float %f",
    Feature.UNIFORM: "%args",
    Feature.CALLS: "define internal [^\\n]*fn0[^}]*br i1",
    Feature.COUNTED: "icmp [su]l[te] i32 %i\\d",
    Feature.UNROLL: "llvm.loop.unroll",
    Feature.ENDLESS: "mul i32 (%\\S+), \\1\\n[^\\n]* and i32 \\S+, 7",
    Feature.CALLBR: "callbr",
    Feature.IDIOMS: "recipe.idioms",
    Feature.U64: "i64 %w\\d",
}


def test_each_feature_is_drawn_by_default_and_can_be_left_out():
    def shown(features):
        modules = [generate(seed, 60, "reducible", features=features) for seed in range(40)]
        text = b"".join(render_module(module, ".ll") for module in modules).decode()
        text += str([module.settings for module in modules])
        return {feature for feature, mark in MARKS.items() if re.search(mark, text)}

    assert shown(features_without([])) == set(Feature) - {*OF_COROUTINES, Feature.NESTS}
    assert shown(features_without(["all"])) == set()
    with pytest.raises(UserError, match="no feature 'float'; choose from signed"):
        features_without(["float"])


def test_nests_make_small_graphs_deep_with_only_the_constructs_of_the_mix():
    def deep(mix):
        graphs = (grow(Random(seed), 24, mix) for seed in range(100))
        forests = (find_loops([node.successors for node in graph]) for graph in graphs)
        return sum(
            any(parent.get(parent.get(outer)) in parent for outer in parent.values())
            for parent in (forest.parent for forest in forests)
        )

    plain = Mix(nest=0.0, trap=0.0)
    nested = replace(plain, features=frozenset({Feature.NESTS}))
    assert deep(nested) > 2 * deep(plain)
    for seed in range(20):
        graph = grow(Random(seed), 40, replace(nested, loop=0.0, switch=0.0))
        assert not find_loops([node.successors for node in graph]).parent
        assert Ending.SWITCH not in {node.ending for node in graph}


def digest(modules):
    """Leaves out each module's first line, which names the format's version."""
    text = "".join(render(module).partition("\n")[2] for module in modules)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def test_with_only_u64_a_seed_gives_what_it_gave_in_the_first_release():
    modules = (generate(seed, 5 + seed % 70, features=["u64"]) for seed in range(0, 300, 9))
    assert digest(modules) == "d901d6903bbf"


# Stored campaigns rebuild their cases from seeds. These digests were taken when u64 was in every
# case's reach, and was not a feature.
@pytest.mark.parametrize(
    ("features", "recorded"),
    [(tuple(Feature), "023d3537b121"), (EVERY_FEATURE, "ca29cb4337db"), (["u64"], "a69af3c6b878")],
)
def test_with_u64_a_seed_gives_what_it_gave_before_that_was_a_feature(features, recorded):
    assert digest(generate(s, 5 + s % 40, features=features) for s in range(80)) == recorded


@pytest.mark.parametrize(
    ("make", "need", "recorded"),
    [
        (avoiding, "u64", "e8e5c6bd9c9a"),
        (avoiding, "floats", "48656c3f24fa"),
        (neighbour, "u64", "58027f4aac21"),
        (neighbour, "floats", "dd19e8f8a016"),
    ],
)
def test_so_does_the_seed_of_a_guided_case(make, need, recorded):
    advice = (KnownCause(1.0, (need,)),)
    assert digest(make(advice, s, 12, "mixed", tuple(Feature)) for s in range(40)) == recorded


@pytest.mark.parametrize("without", ["u64", "all"])
def test_no_kind_of_case_has_u64_once_it_is_left_out(without):
    features, advice = features_without([without]), (KnownCause(1.0, ("u64",)),)
    for seed in range(30):
        modules = [generate(seed, 12, "coroutines", features=features)]
        modules += [make(advice, seed, 12, "mixed", features) for make in (avoiding, neighbour)]
        assert not any(Type.U64 in module.types() for module in modules)


def test_the_name_of_a_type_leaves_out_its_feature():
    assert set(Feature) - set(features_without(["f32", "u8"])) == {"floats", "narrow"}


def test_exhaustive_mode_matches_brute_force_up_to_renaming():
    def canonical(graph):
        order = [0]
        for node in order:
            order += [to for to in dict.fromkeys(graph[node]) if to not in order]
        return tuple(tuple(order.index(to) for to in graph[node]) for node in order)

    rows = [row for n in range(3) for row in itertools.product(range(3), repeat=n)]
    listed = [tuple(node.successors for node in each) for each in every_topology(3)]
    assert sorted(listed) == sorted({canonical(g) for g in itertools.product(rows, repeat=3)})


def test_a_failing_example_shrinks():
    def has_a_loop(topology):
        return bool(find_loops([node.successors for node in topology]).parent)

    assert len(find(topologies("loops", max_blocks=20), has_a_loop)) <= 8


def test_an_unknown_profile_is_named():
    with pytest.raises(UserError, match="no profile 'loop'; choose from loops"):
        generate(0, 5, "loop")


def test_gen_prints_or_writes(tmp_path):
    assert parse(cfgcut("gen", "--seed", 4, "--blocks", 9).stdout) == generate(4, 9)
    assert cfgcut("gen", "--exhaustive", "--blocks", 2, "-o", tmp_path / "x.cfg").returncode == 0
    assert len({load(path) for path in tmp_path.iterdir()}) == 31
