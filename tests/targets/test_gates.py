from dataclasses import replace

import pytest

from cfgcut.compiler.ast import translate
from cfgcut.compiler.ir import Block, Jump, Unreachable
from cfgcut.compiler.ir.text import parse
from cfgcut.compiler.oracle import tree as interpreter
from cfgcut.compiler.passes import Passes
from cfgcut.compiler.structure import restructure
from cfgcut.compiler.structure.nest import Nest
from cfgcut.fuzz.generator import generate
from cfgcut.reducer.formats.cfg import CfgDocument
from cfgcut.reducer.reduction import reduce
from cfgcut.targets.faults import find_fault
from cfgcut.targets.faults.restructuring import RESTRUCTURING_FAULTS
from cfgcut.targets.oracles.gates import Gates
from cfgcut.targets.table import open_target
from cfgcut.targets.target import TargetSpec

MODULE = generate(2, 20, "loops")


def spoiled(spoil):
    class Spoiled(Nest):
        def run(self):
            super().run()
            spoil(self.draft.blocks)

    return Gates(MODULE, Passes((Spoiled,))).verdict().signature


def test_moved_payload_is_caught_although_the_effects_are_the_same():
    def hoist(blocks):
        blocks[:1] = [
            Block("hoisted", blocks[0].instructions, Jump(blocks[0].label)),
            replace(blocks[0], instructions=()),
        ]

    assert spoiled(hoist) == "restructuring: payload has moved"


def test_growth_is_bounded():
    def pad(blocks):
        blocks += [Block(f"pad{k}", (), Unreachable()) for k in range(200)]

    assert spoiled(pad) == "restructuring: the output has too many blocks"


def test_an_output_that_differs_from_run_to_run_is_caught():
    numbers = iter(range(9))
    signature = spoiled(lambda blocks: blocks.append(Block(f"x{next(numbers)}", (), Unreachable())))
    assert signature == "restructuring: a second run gives another module"


def test_a_wrong_translation_is_caught(monkeypatch):
    monkeypatch.setattr(interpreter, "translate", lambda module, *_: translate(module)[:-1])
    assert Gates(MODULE).verdict().signature == "restructuring: the AST behaves differently"


@pytest.mark.parametrize("fault", RESTRUCTURING_FAULTS, ids=lambda fault: fault.name)
def test_random_modules_show_each_fault(fault):
    verdicts = (Gates(generate(seed, 40), fault.passes, 8).verdict() for seed in range(600))
    found = next(verdict for verdict in verdicts if verdict.failed)
    assert (found.kind in ("wrong-result", "undefined-value")) == fault.silent


def test_endless_and_unreachable_instances_are_valid_but_undefined_ones_are_not():
    target = open_target(TargetSpec())
    text = """cfg 1
        output out[1]
        var x, never: u32
        entry:
          x = id
          out[0] = x
          index x, 0: entry, 1: trap, default: done
        trap:
          unreachable
        done:
          out[0] = VALUE
          return"""
    assert target.check(parse(text.replace("VALUE", "7"))).outcome == "pass"
    verdict = target.check(parse(text.replace("VALUE", "never")))
    assert verdict.outcome == "invalid" and "instance 2, in block done," in verdict.detail


def test_the_reference_compiler_passes_with_no_fault():
    verdicts = open_target(TargetSpec()).check_batch([generate(seed, 25) for seed in range(24)])
    assert {verdict.outcome for verdict in verdicts} == {"pass"}


def test_one_bad_conditional_among_2027_blocks_is_reduced_to_a_few():
    module, fault = generate(197, 2027, "switches", features=()), find_fault("epoch-merge").passes
    assert restructure(module).report.succeeded
    assert list(restructure(module, fault).report.counters.values()) == [0, 1, 0, 0]

    def fails(document):
        return restructure(document.module, fault).report.counters["unstructured"] > 0

    assert reduce(CfgDocument(module), fails).after.blocks <= 8
