from dataclasses import replace

import pytest

from cfgcut.base.errors import UserError
from cfgcut.compiler.ir.text import parse
from cfgcut.compiler.ir.validate import validate
from cfgcut.compiler.oracle.interpreter import Interpreter
from cfgcut.compiler.structure import restructure
from cfgcut.fuzz.campaign.isolation import isolated
from cfgcut.fuzz.causes.cures import OF_OPERATIONS, REWRITES
from cfgcut.fuzz.causes.evidence import Evidence, gather, repeated
from cfgcut.fuzz.causes.grouping import GroupedCase, group
from cfgcut.fuzz.causes.needs import needs_of
from cfgcut.fuzz.generator import Feature, generate, topology_of
from cfgcut.fuzz.guidance.advice import KnownCause
from cfgcut.fuzz.guidance.avoidance import avoiding
from cfgcut.fuzz.guidance.neighbours import neighbour
from cfgcut.targets.faults import passes_with
from cfgcut.targets.oracles.gates import Gates
from cfgcut.targets.target import TargetSpec
from cfgcut.targets.workers.worker import Worker

BOTH = "outer-continue,shared-case-missed"
HEAD = "cfg 1\nvar x: u32\nvar c: bool\n"
OUTER = parse(HEAD + "a:\nx = id\nc = lt x, 1\njump b\nb:\nbranch c, a, b\n")
SHARED = parse(
    HEAD + "a:\nx = id\nindex x, 0: d, 1: b, 2: c, default: d\nb:\njump c\nc:\njump d\nd:\nreturn\n"
)


def test_faults_of_one_pass_are_on_together():
    def failing(fault):
        return [Gates(module, passes_with(fault)).verdict().failed for module in (OUTER, SHARED)]

    assert failing(BOTH) == [True, True]
    assert (failing("outer-continue"), failing("shared-case-missed")) == (
        [True, False],
        [False, True],
    )
    with pytest.raises(UserError, match="replace the same rule"):
        passes_with("packed-seed,packed-clobber")


@pytest.mark.parametrize("name", [name for name in REWRITES if name not in OF_OPERATIONS])
def test_a_rewrite_changes_the_graph_and_not_the_result(name):
    changed = 0
    for seed in range(25):
        module = generate(seed, 16)
        rewritten = module.with_bodies(REWRITES[name])
        validate(rewritten)
        changed += rewritten != module
        before, after = (Interpreter(each).run(seed) for each in (module, rewritten))
        assert (after.status, after.effects) == (before.status, before.effects)
    assert changed


def test_experiments_tell_two_faults_apart():
    with Worker(TargetSpec("reference", BOTH)) as worker:
        outer, shared = (gather(worker, each, worker.check(each)) for each in (OUTER, SHARED))
        assert outer.needs == {"branch", "loop", "nested-loops", "outer-continue"}
        assert "giving each loop one latch" in outer.cures - shared.cures
        assert "splitting parallel edges" in shared.cures - outer.cures
        assert repeated(worker, SHARED, worker.check(SHARED), [outer, shared]) == shared
        assert (
            repeated(worker, SHARED, worker.check(SHARED), [replace(outer, needs=frozenset())])
            is None
        )


def test_a_coroutine_that_is_badly_restructured_gives_a_plain_case():
    def isolated_with(fault):
        with Worker(TargetSpec("reference", fault)) as worker:
            for module in (generate(seed, 10, "coroutines", features=()) for seed in range(200)):
                verdict = worker.check(module)
                if verdict.failed and verdict.failure.stage != "restructuring":
                    return isolated(worker, module, verdict)
        raise AssertionError("no coroutine fails")

    plain, verdict = isolated_with("outer-continue")
    assert not plain.is_coroutine and verdict.failure.stage == "restructuring"
    assert isolated_with("no-reload") is None


def test_so_does_one_with_events():
    module = parse("cfg 2\nset tail auto\nvar t: u32\na:\n t = suspend\n t = suspend\n return\n")
    with Worker(TargetSpec("reference", "outer-continue")) as worker:
        plain, _ = isolated(worker, module, worker.check(module))
    assert not plain.is_coroutine
    assert needs_of(module) >= {"suspend", "several-suspends"}


def test_outer_continue_takes_every_edge_on_which_continue_breaks_acts():
    modules = [generate(seed, 14, "loops", features=()) for seed in range(150)]

    def outputs(faults):
        return [restructure(each, passes_with(faults)).module for each in modules]

    assert outputs("continue-breaks") != outputs(None)
    assert outputs("continue-breaks,outer-continue") == outputs("outer-continue")


def member(name, needs, cures="", kind="wrong-result", says="differs", seen=2, **facts):
    evidence = Evidence(needs=frozenset(needs.split()), cures=frozenset(cures.split()), **facts)
    return GroupedCase(name, kind, says, evidence, len(evidence.needs), seen)


@pytest.mark.parametrize(
    ("other", "causes"),
    [
        (member("b", "loop switch branch", "x y"), 1),  # a reduction that got stuck
        (member("b", "loop switch", "x", "undefined-value", "poison"), 1),
        (member("b", "loop switch", "x", "crash", "another message"), 1),
        (member("b", "loop switch branch", "x", "crash", "another message"), 2),
        (member("b", "loop switch branch", "y"), 2),
        (member("b", "loop switch branch", "y", seen=1), 1),
        (member("b", "loop branch arrays", "x", seen=1), 2),
        (member("b", "loop switch", "x", guilty="licm"), 2),
        (member("b", "loop switch sort=on", "x"), 2),
        (member("b", "loop switch", "x", passes_with=frozenset({"opt-19"})), 2),
    ],
)
def test_grouping_follows_the_evidence(other, causes):
    groups = group([member("a", "loop switch", "x"), other])
    assert (len(groups), groups[0][0].item) == (causes, "a")


def test_guided_cases_lack_what_a_known_cause_needs():
    needs = ("loop", "switch")
    made = [
        avoiding((KnownCause(1.0, needs),), seed, 20, "switches", tuple(Feature))
        for seed in range(40)
    ]
    kept = [needs_of(module) & set(needs) for module in made]
    assert {*map(frozenset, kept)} >= {frozenset({"loop"}), frozenset({"switch"})}
    assert sum(len(each) == 2 for each in kept) < 3
    assert sum(needs_of(generate(seed, 20, "switches")) >= set(needs) for seed in range(40)) > 10


def test_a_neighbour_is_an_edit_of_a_known_cause_with_the_features_that_it_needs():
    advice = (KnownCause(0.5, ("floats",), topology_of(SHARED)),)
    made = [neighbour(advice, seed, 90, "reducible", tuple(Feature)) for seed in range(30)]
    sizes = {len(module.blocks) for module in made}
    assert len(sizes) > 3 and max(sizes) < 90
    assert {need for module in made for need in needs_of(module)} & set(Feature) == {"floats"}
    for module in made:
        validate(module)


def test_an_idiom_that_a_cause_needs_is_tried_on_new_graphs():
    def written_so(*remedies):
        advice = (KnownCause(0.5, remedies, topology_of(SHARED)),)
        made = [neighbour(advice, seed, 40, "mixed", tuple(Feature)) for seed in range(20)]
        return sum(len(m.blocks) == 40 and "idiom=once-continue" in needs_of(m) for m in made)

    assert written_so("idiom=once-continue") > written_so() + 5
