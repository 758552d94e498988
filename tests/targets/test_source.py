"""The targets that read source text or MLIR, each against the real tool."""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from cfgcut.base.errors import MissingTool, UserError
from cfgcut.compiler import open_device, run
from cfgcut.compiler.emit.source.program import Program
from cfgcut.compiler.ir.text import parse
from cfgcut.fuzz.generator import generate
from cfgcut.targets.table import open_target
from cfgcut.targets.target import TargetSpec
from cfgcut.targets.tools.scripts import slangc
from cfgcut.targets.verdict import PASSED, Kind, Outcome
from cfgcut.targets.verdict import failure as failed
from support import cfgcut, needs, needs_package

MODULE = parse(
    "cfg 1\noutput out[1]\nvar x: u32\nvar c: bool\na:\n x = id\n jump b\n"
    "b:\n x = add x, 77\n c = lt x, 200\n branch c, b, e\ne:\n out[0] = x\n return\n"
)
WRONG = "instance 0: out[0] is 0xea, and should be 0xe7\n"
LIE = "perl -pi -e 's/77/78/' input.*"


def target(name, **options):
    try:
        return open_target(TargetSpec(name, None, tuple(options.items())))
    except MissingTool as error:
        pytest.skip(str(error))


def with_second_driver(opened):
    if not any("SwiftShader" in other.version() for other in opened.runner.others):
        pytest.skip("SwiftShader is not installed")
    return opened


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("slang", {}),
        ("vulkan", {"input": "glsl"}),
        ("naga", {"input": "wgsl"}),
        ("opencl", {}),
        ("mlir", {}),
        pytest.param("nvrtc", {}, marks=pytest.mark.gpu),
    ],
)
def test_a_loop_is_run_and_its_reproducer_can_pass_and_fail(name, options, reproduce):
    opened = target(name, **options)
    assert opened.check(MODULE).outcome is Outcome.PASS
    found = opened.reproducer(MODULE, failed(Kind.WRONG_RESULT, "supposed"))
    assert reproduce(found.files, found.command) == 0
    other = parse("cfg 1\noutput out[1]\na:\n out[0] = 1\n return\n")
    first = opened.reproducer(other, failed(Kind.WRONG_RESULT, "supposed")).files[0]
    assert reproduce((first, *found.files[1:]), found.command) == 1


@needs_package("slangpy")
def test_a_slangc_that_miscompiles_is_blamed_and_the_driver_cleared(script):
    tool = script(
        "slangc",
        f'[ "$1" = -version ] && echo 2099.1 && exit\n{LIE}\n'
        f'exec "{sys.executable}" -P "{slangc.__file__}" "$@"',
    )
    opened = with_second_driver(target("slang", tool=tool))
    verdict = opened.check(MODULE)
    assert opened.version().startswith("Slang 2099.1")
    assert verdict.signature == "Slang changes what the shader computes"
    assert verdict.detail.startswith(WRONG)
    assert "it fails in the same way" in opened.explain(MODULE, verdict)


@needs("glslangValidator")
def test_glslang_is_blamed_only_once_another_driver_agrees(script):
    tool = script("glslang", f'{LIE}\nexec glslangValidator "$@"')
    opened = with_second_driver(target("vulkan", tool=tool))
    assert opened.check(MODULE).signature == "glslang changes what the shader computes"
    opened.runner.others = []
    verdict = opened.check(MODULE)
    assert verdict.signature == "the driver or its front end changes what the shader computes"
    assert "could not tell" in opened.explain(MODULE, verdict)


def test_a_driver_that_miscompiles_is_blamed(monkeypatch):
    opened = with_second_driver(target("vulkan", input="spv"))
    honest, words = opened.runner.judge, [n.to_bytes(4, "little") for n in (77, 78)]
    monkeypatch.setattr(
        opened.runner,
        "judge",
        lambda batches: honest([replace(b, data=b.data.replace(*words)) for b in batches]),
    )
    verdict = opened.check(MODULE)
    assert verdict.signature == "the driver changes what the shader computes"
    assert verdict.detail.startswith(WRONG)


@needs("mlir-opt-22")
@pytest.mark.parametrize(
    ("lift", "signature"),
    [
        ("sed s/77/78/g | mlir-opt-22 $1", "lift-cf-to-scf and back changes what the function"),
        ("mlir-opt-22", "a branch is left"),
    ],
)
def test_a_bad_lifting_is_blamed_in_a_batch(script, reproduce, lift, signature):
    tool = script("mlir-opt", f'case $1 in --lift*) {lift};; *) mlir-opt-22 "$@";; esac')
    Path(tool).with_name("mlir-translate").symlink_to(shutil.which("mlir-translate-22"))
    opened, straight = target("mlir", tool=tool), parse("cfg 1\na:\nreturn")
    fine, verdict = opened.check_batch([straight, MODULE])
    assert fine.outcome is Outcome.PASS and verdict.signature.startswith(signature)
    found = opened.reproducer(MODULE, verdict)
    assert reproduce(found.files, found.command) == 1


def test_generated_modules_survive_mlir():
    modules = [generate(seed, 20, "mixed") for seed in range(16)]
    assert {v.outcome for v in target("mlir").check_batch(modules)} == {PASSED.outcome}


def test_the_recipe_chooses_the_input_unless_the_option_does():
    module = replace(MODULE, settings=(("recipe.input", "wgsl"),))
    opened = target("naga")
    assert [opened.form_for(each).suffix for each in (MODULE, module)] == [".glsl", ".wgsl"]
    assert opened.recipe(module)["recipe.input"] == "wgsl"
    assert target("naga", input="spv").form_for(module).suffix == ".spv"
    with pytest.raises(UserError, match="option input is one of glsl, spv"):
        target("vulkan", input="wgsl")


@pytest.mark.parametrize(
    ("name", "lacking", "remedy"),
    [
        ("vulkan", {"VK_DRIVER_FILES": "none.json"}, "apt install mesa-vulkan-drivers"),
        ("opencl", {"OCL_ICD_VENDORS": "none"}, "cfgcut[opencl]"),
        ("nvrtc", {"CUDA_VISIBLE_DEVICES": ""}, "cfgcut[nvrtc]"),
        ("mlir", {"PATH": ""}, "apt install mlir-22-tools"),
    ],
)
def test_what_is_missing_gets_one_message(name, lacking, remedy, tmp_path):
    done = cfgcut("fuzz", "--target", name, "--out", tmp_path / "out", env=os.environ | lacking)
    assert done.returncode == 2 and remedy in done.stderr
    assert len(done.stderr.splitlines()) == 1


@needs("cc")
def test_a_mistake_of_the_printer_is_no_finding(monkeypatch):
    honest = Program.text
    monkeypatch.setattr(Program, "text", lambda self: honest(self).replace("77", "78"))
    verdict = target("vulkan").check(MODULE)
    assert verdict.outcome is Outcome.INVALID and "suspect cfgcut" in verdict.detail


@needs_package("wgpu")
def test_a_driver_that_the_caller_has_started_causes_no_hang():
    run(MODULE, open_device("wgpu"), instances=2)
    assert target("naga", input="wgsl").check(MODULE).outcome is Outcome.PASS
