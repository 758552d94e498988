"""What spares a campaign the driver and most starts of glslang may not change a verdict."""

import subprocess

import pytest

from cfgcut.compiler.devices import Work
from cfgcut.compiler.ir.text import load, parse
from cfgcut.corpus.store import BUILT_IN
from cfgcut.fuzz.convert import render_module
from cfgcut.fuzz.generator import generate
from cfgcut.reducer.shaders.values import Endless, Undecided, Undefined
from cfgcut.targets.chain.stages import Job
from cfgcut.targets.oracles.expectation import expect
from cfgcut.targets.oracles.shaders import dispatched
from cfgcut.targets.table import open_target
from cfgcut.targets.target import Limit, TargetSpec
from cfgcut.targets.tools.spirv.linking import compiled_together
from cfgcut.targets.verdict import Kind
from support import needs

pytestmark = needs("spirv-opt", "spirv-val", "spirv-as", "spirv-cross", "glslangValidator")

MODULES = [generate(seed, 12, "reducible") for seed in range(6)]
LOOP = parse(
    "cfg 1\noutput out[1]\nvar x: u32\nvar c: bool\na:\n x = id\n jump b\n"
    "b:\n x = add x, 77\n c = lt x, 200\n branch c, b, e\ne:\n out[0] = x\n return\n"
)


def tool(command, data):
    return subprocess.run(command.split(), input=data, capture_output=True, check=True).stdout


def computed(code, module):
    wanted = expect(module)
    launches = [Work([instance]).encoded() for instance in range(wanted.instances)]
    return dispatched(code, launches, wanted.all_before(), 20 * wanted.steps)


@pytest.mark.parametrize("module", MODULES)
def test_the_interpreter_runs_our_shaders_and_optimised_ones(module):
    code = render_module(module, ".spv")
    assert expect(module).difference_in(computed(code, module)) is None
    assert computed(tool("spirv-opt -O - -o -", code), module) == computed(code, module)


@pytest.mark.parametrize(
    ("old", "new", "raised"),
    [
        ("OpConstant %uint 77", "OpConstant %uint 0", Endless),
        ("OpConstant %uint 77", "OpUndef %uint", Undefined),
        ("OpReturn", "OpUnreachable", Undefined),
        ("OpIAdd", "OpOrdered", Undecided),
        ("ArrayStride 4", "ArrayStride 8", Undefined),
    ],
)
def test_the_interpreter_passes_nothing_that_it_is_not_sure_of(old, new, raised):
    text = tool("spirv-dis -", render_module(LOOP, ".spv")).replace(old.encode(), new.encode())
    with pytest.raises(raised):
        computed(tool("spirv-as - -o -", text), LOOP)


def test_linked_shaders_come_apart_valid_and_without_the_one_that_is_refused():
    glslang = open_target(TargetSpec("spirv-cross")).stages[1]
    sources = [tool("spirv-cross -V -", render_module(module, ".spv")) for module in MODULES]
    sources[2] = sources[2].replace(b"return;", b"return 1;")
    jobs = {k: Job(source, ".glsl", Limit(10, 1)) for k, source in enumerate(sources)}
    done = compiled_together(glslang, jobs)
    assert sorted(done) == [0, 1, 3, 4, 5]
    for k, code in done.items():
        tool("spirv-val --target-env vulkan1.1 -", code)
        assert computed(code, MODULES[k]) == computed(glslang.run(jobs[k]).output, MODULES[k])


@pytest.mark.parametrize(
    ("name", "fixture"),
    [("spirv-opt", "spirv-opt-licm-hoisted-load"), ("spirv-cross", "spirv-cross-dropped-merge")],
)
def test_a_batch_gets_the_verdicts_that_its_cases_get_alone(name, fixture):
    target = open_target(TargetSpec(name))
    if target.unavailable:
        pytest.skip("lavapipe is not installed")
    modules = [MODULES[0], load(BUILT_IN / fixture / "module.cfg"), MODULES[1]]
    assert target.check_batch(modules) == [target.check(module) for module in modules]


def test_a_wrong_result_in_a_batch_is_found(script):
    changed = "spirv-dis - | sed 's/%uint 77/%uint 78/' | spirv-as --target-env vulkan1.1 - -o -"
    broken = script("spirv-opt", f'[ "$1" = --version ] && exec spirv-opt --version\n{changed}')
    target = open_target(TargetSpec("spirv-opt", None, (("tool", broken),)))
    if target.unavailable:
        pytest.skip("lavapipe is not installed")
    assert target.check_batch([LOOP])[0].kind is Kind.WRONG_RESULT
