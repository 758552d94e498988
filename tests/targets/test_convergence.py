"""Convergent operations: the lockstep oracle, and everything that is held to it."""

import re
from contextlib import nullcontext
from dataclasses import replace
from itertools import count, islice
from random import Random

import pytest

from cfgcut.base.errors import MissingTool, UserError
from cfgcut.compiler.devices import open_device
from cfgcut.compiler.emit.llvm import Amdgpu, Nvptx, Vulkan, emit_llvm
from cfgcut.compiler.emit.masks import with_masks
from cfgcut.compiler.ir import TRUE, Buffer, Compute, Op, Role, Store, Type, Variable, u32
from cfgcut.compiler.ir.features import Convergent, Feature
from cfgcut.compiler.ir.groups import convergent_in, is_convergent, is_cooperative
from cfgcut.compiler.ir.text import parse, render
from cfgcut.compiler.oracle.lockstep import Lockstep
from cfgcut.compiler.running import run
from cfgcut.compiler.structure import is_structured
from cfgcut.fuzz.generator import draw_mix, generate, mix_with
from cfgcut.reducer import reduce
from cfgcut.reducer.formats.cfg import CfgDocument
from cfgcut.reducer.formats.llvm.library import objection
from cfgcut.targets.faults.reconvergence import RECONVERGENCE_FAULTS
from cfgcut.targets.forms import render_module
from cfgcut.targets.oracles.expectation import expect
from cfgcut.targets.oracles.gates import Gates
from cfgcut.targets.table import open_target
from cfgcut.targets.target import TargetSpec


def kernel(text):
    return parse(
        "cfg 2\nset workgroup-size 8\nset subgroup-size 4\noutput out[1]\nuniform u[1]\n"
        "shared s[1]\nvar i, n, x: u32\nvar c: bool\n"
        f"entry:\ni = id\nn = and i, 3\nc = cast i\n{text}"
    )


def outputs(module):
    return [word for (word,) in run(module, open_device("interp"), instances=8).outputs["out"]]


def cases(convergent, blocks=24, profile="mixed"):
    for seed in count():
        mix = draw_mix(Random(seed), profile, (*Feature, *convergent))
        if mix.convergent and is_cooperative(module := generate(seed, blocks, mix=mix)):
            yield module


@pytest.mark.parametrize(
    ("code", "odd"),
    [
        ("x = ballot true", [0b1010] * 4),
        ("c = eq i, 3\nc = any c\nx = cast c", [1, 1, 0, 0]),
        ("c = ne i, 3\nc = all c\nx = cast c", [0, 0, 1, 1]),
        ("x = xor i, 2\nx = shuffle i, x", [3, 1, 7, 5]),
        ("x = reduce.add i", [4, 4, 12, 12]),
        ("x = reduce.min i", [1, 1, 5, 5]),
        ("x = reduce.max i", [3, 3, 7, 7]),
        ("x = reduce.and i", [1, 1, 5, 5]),
        ("x = reduce.or i", [3, 3, 7, 7]),
        ("x = reduce.xor i", [2] * 4),
    ],
)
def test_an_operation_sees_the_active_lanes_of_its_subgroup(code, odd):
    module = kernel(f"branch c, odd, end\nodd:\n{code}\nout[0] = x\njump end\nend:\nreturn")
    assert parse(render(module)) == module
    assert outputs(module)[1::2] == odd


LEAVES = """loop head, merge end
head:
  c = eq n, 0
  if c, left, stay, merge stay
left:
  x = ballot true
  out[0] = x
  break end
stay:
  n = sub n, 1
  c = eq n, 9
  branch c, end, head
end:
  return"""


def test_instances_that_leave_a_loop_reconverge_wherever_its_merge_is_declared():
    module = kernel(LEAVES)
    assert is_structured(module) and outputs(module) == [0b1111] * 8
    assert (gates := Gates(module)).verdict().outcome == "pass" and gates.output != module


def test_a_barrier_orders_shared_memory():
    text = "s[i] = i\nbarrier\ni = add i, 1\nx = s[i]\nout[0] = x\nreturn"
    assert outputs(kernel(text)) == [1, 2, 3, 4, 5, 6, 7, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("branch c, a, b\na:\nbarrier\njump b\nb:\nreturn", "only 4 of a workgroup's 8"),
        ("branch c, a, b\na:\nreturn\nb:\nbarrier\nreturn", "only 4 of a workgroup's 8"),
        ("s[i] = i\nx = s[0]\nreturn", r"race on s[0]"),
        ("s[i] = i\nbarrier\nx = s[0]\ns[i] = x\nreturn", r"race on s[0]"),
        ("branch c, a, b\na:\nx = shuffle i, 0\nout[0] = x\njump b\nb:\nreturn", "undefined value"),
        ("branch c, a, b\na:\nc = all c\njump b\nb:\nbranch false, a, z\nz:\nreturn", "entries"),
    ],
)
def test_what_has_no_meaning_is_invalid(text, cause):
    for verdict in (expect(kernel(text)), Gates(kernel(text)).verdict()):
        assert verdict.outcome == "invalid" and cause in verdict.detail


@pytest.mark.parametrize("suffix", [".ll", ".spv", ".mlir", ".xir", ".c", ".wgsl", ".hlsl", ".cl"])
def test_a_form_declines_what_it_lacks(suffix):
    with pytest.raises(UserError, match="has no"):
        render_module(kernel(LEAVES), suffix)


@pytest.mark.parametrize("platform", [Vulkan(), Amdgpu(), Nvptx()], ids=lambda each: each.triple)
def test_llvm_verifies_each_platforms_convergent_operations(platform):
    assert platform.convergent
    features = set(Convergent) - {Convergent.RECONVERGENCE} if platform.has_masks else Convergent
    for module in islice(cases(features, 14, "irreducible"), 8):
        text = emit_llvm({"main": module}, platform)
        assert objection(text.encode()) is None
        assert ("convergencectrl" in text) != platform.has_masks


def test_an_operation_names_the_token_of_its_own_loop():
    text = emit_llvm({"main": kernel(LEAVES.replace("n = sub", "c = any c\nn = sub"))}, Vulkan())
    outer, inner = re.findall(r"(%token\S+) = call", text)
    assert re.search(rf"call .*wave.ballot.*token {outer}\)", text)
    assert re.search(rf"call .*wave.any.*token {inner}\)", text)


@pytest.mark.parametrize(
    ("text", "is_uniform"),
    [
        ("branch c, a, b\na:\nx = 1\njump b\nb:\nbarrier\nreturn", True),
        ("branch c, a, b\na:\nunreachable\nb:\nbarrier\nreturn", True),
        ("x = u[0]\nc = cast x\nbranch c, a, b\na:\nreturn\nb:\nbarrier\nreturn", True),
        ("branch c, a, b\na:\nreturn\nb:\nbarrier\nreturn", False),
        ("x = s[0]\nc = cast x\nbranch c, a, b\na:\nreturn\nb:\nbarrier\nreturn", False),
        ("x = 0\njump a\na:\nbarrier\nc = cast x\nx = 1\nbranch c, b, a\nb:\nreturn", True),
        ("x = 0\njump a\na:\nbarrier\nc = cast x\nx = i\nbranch c, b, a\nb:\nreturn", False),
    ],
)
def test_wgsl_has_only_barriers_that_its_rules_prove_uniform(text, is_uniform):
    with nullcontext() if is_uniform else pytest.raises(UserError, match="cannot prove"):
        assert b"workgroupBarrier" in render_module(kernel(text), ".wgsl")


def test_version_1_may_still_name_a_variable_barrier():
    module = parse("cfg 1\nvar barrier, x: u32\na:\nbarrier = 1\nx = barrier\nreturn")
    assert module.blocks[0].instructions[1] == Compute("x", Op.COPY, ("barrier",))


def test_a_case_has_the_features_that_are_asked_for():
    mixes = (mix_with(seed, "mixed", [*Feature, *Convergent], ["barriers"]) for seed in range(8))
    assert all(Op.BARRIER in convergent_in(*generate(0, 12, mix=mix).blocks) for mix in mixes)


def test_generated_cases_are_defined_and_restructuring_keeps_their_convergent_operations():
    assert not any(is_cooperative(generate(seed, 12)) for seed in range(30))
    for module in islice(cases(Convergent), 25):
        assert Gates(module, instances=2).verdict().outcome == "pass"


def test_each_explicit_mask_is_the_lanes_that_are_there():
    def checked(step):
        if not (is_convergent(step) and step.operands):
            return [step]
        return [
            Compute("there", Op.BALLOT, (TRUE,)),
            Compute("there", Op.XOR, ("there", step.operands[0])),
            Store("wrong", u32(0), "there"),
            replace(step, operands=step.operands[1:]),
        ]

    there, wrong, found = Variable("there", Type.U32), Buffer("wrong", Role.OUTPUT, 1), set()
    for module in map(with_masks, islice(cases([Convergent.SUBGROUPS], 40), 25)):
        code = ([new for old in b.instructions for new in checked(old)] for b in module.blocks)
        blocks = (replace(b, instructions=tuple(next(code))) for b in module.blocks)
        module = replace(module, blocks=tuple(blocks), variables=(*module.variables, there))
        members = Lockstep(replace(module, buffers=(*module.buffers, wrong))).run(range(64))
        found |= {
            word for each in members for name, _, word in each.trace.effects if name == "wrong"
        }
    assert found == {0}


@pytest.mark.parametrize("fault", RECONVERGENCE_FAULTS, ids=lambda fault: fault.name)
def test_only_the_lockstep_gate_sees_a_reconvergence_fault(fault):
    def fails(module):
        return Gates(module, fault.passes, 4).verdict().failed

    module = next(filter(fails, islice(cases([Convergent.RECONVERGENCE], 12, "loops"), 200)))
    alone = Gates(module, fault.passes)
    alone._keeps_reconvergence = lambda: None
    assert alone.verdict().outcome == "pass"
    small = reduce(CfgDocument(module), lambda document: fails(document.module)).best.module
    assert small.size <= 8 and int(dict(small.settings)["workgroup-size"]) <= 8


@pytest.mark.parametrize(
    "name",
    [
        *("opencl", "vulkan", "slang", "naga", "llvm-amdgpu", "llvm-spirv"),
        *(pytest.param(name, marks=pytest.mark.gpu) for name in ("nvrtc", "cuda")),
    ],
)
def test_a_target_agrees_on_what_it_defines_and_declines_the_rest(name):
    try:
        target = open_target(TargetSpec(name, options=(("input", "wgsl"),) * (name == "naga")))
    except MissingTool as error:
        pytest.skip(str(error))
    exchange = kernel("s[i] = i\nbarrier\nn = add i, 1\nx = s[n]\nout[0] = x\nreturn")
    assert target.check(exchange).outcome == "pass"
    split = kernel("branch c, a, b\na:\nbarrier\njump b\nb:\nreturn")
    assert target.check(split).outcome == "invalid"
    module = kernel("branch c, a, b\na:\nn = reduce.xor i\njump b\nb:\nout[0] = n\nreturn")
    module = replace(module, settings=(("workgroup-size", "32"),))
    is_defined = Convergent.SUBGROUPS in target.convergent
    assert target.check(module).outcome == ("pass" if is_defined else "invalid")
