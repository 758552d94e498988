from dataclasses import replace
from random import Random

import pytest
from toy_target import BAD, GOOD

from cfgcut.compiler.ir import Block, Module, Unreachable
from cfgcut.fuzz.campaign.shape import shape_of
from cfgcut.fuzz.generator import generate
from cfgcut.reducer.errors import DoesNotFail
from cfgcut.reducer.formats.cfg import CfgDocument
from cfgcut.reducer.outline import Block as Outlined
from cfgcut.reducer.outline import Ending, Function
from cfgcut.targets.target import TargetSpec
from cfgcut.targets.triage.failure_test import failure_test


def shape(**graph):
    blocks = tuple(Outlined(label, Ending.OTHER, tuple(ways)) for label, ways in graph.items())
    return shape_of((Function("f", blocks),))


def test_a_shape_ignores_labels_and_order_but_not_parallel_edges():
    assert shape(a="bc", b="c", c="") == shape(x="zy", z="", y="z")
    assert shape(a="bc", b="c", c="") != shape(a="bc", b="cc", c="")
    assert shape(a="b", b="ac", c="") != shape(a="b", b="bc", c="")


def test_shuffled_modules_keep_their_shapes_and_others_differ():
    shapes = set()
    for seed in range(20):
        module = generate(seed, 20)
        blocks = (module.blocks[0], *Random(seed).sample(module.blocks[1:], 19))
        (both,) = {
            shape_of(CfgDocument(m).outline()) for m in (module, replace(module, blocks=blocks))
        }
        shapes.add(both)
    assert len(shapes) == 20


def test_only_the_same_failure_is_interesting(toy):
    other_failure = CfgDocument(Module((Block("entry", (), Unreachable()),)))
    bad, good = CfgDocument(BAD), CfgDocument(GOOD)
    with failure_test(TargetSpec("toy"), bad) as test:
        assert [test(document) for document in (bad, good, other_failure)] == [True, False, False]
        assert test.settle(bad).failed and test.settle(other_failure) is None
    with pytest.raises(DoesNotFail), failure_test(TargetSpec("toy"), good):
        pass
