import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from on_devices import CUDA, device_or_skip

from cfgcut.compiler.devices import Limits, Rejected
from cfgcut.compiler.ir.text import load, parse, render
from cfgcut.fuzz.generator import generate
from cfgcut.targets.table import open_target
from cfgcut.targets.target import TargetSpec
from cfgcut.targets.verdict import Kind, Outcome
from support import ROOT

FIXTURES = ROOT / "corpus/fixtures"

LATE = """cfg 1
output out[1]
var x, unset: u32
var c: bool
entry:
  x = id
  c = eq x, 4000
  branch c, rare, usual
rare:
  out[0] = 111
  return
usual:
  out[0] = x
  return
"""


def target(name, fault=None):
    device_or_skip(name)
    return open_target(TargetSpec(name, fault))


def miscompiling(opened, old, new):
    """The chain's file, and what its device compiles, hold another program than the case's."""

    def changed(module):
        return parse(render(module).replace(old, new))

    honest = opened.device.compile
    opened.with_fault = changed
    opened.device.compile = lambda modules: honest([changed(module) for module in modules])
    return opened


@pytest.mark.parametrize("name", ["wgpu", CUDA])
def test_a_batch_keeps_each_verdict_in_its_place(name):
    undefined = parse(LATE.replace("out[0] = x", "out[0] = unset"))
    endless = parse(LATE.replace("111\n  return", "111\n  jump rare"))
    modules = [generate(1, 8, "coroutines"), undefined, generate(2, 20, "irreducible"), endless]
    opened = target(name)
    outcomes = [verdict.outcome for verdict in opened.check_batch(modules)]
    assert outcomes == [Outcome.PASS, Outcome.INVALID, Outcome.PASS, Outcome.INVALID]
    assert opened.compiler_seconds > 0


@pytest.mark.parametrize("name", ["wgpu", CUDA])
def test_one_wrong_instance_in_thousands_is_found(name):
    opened = miscompiling(target(name), "111", "112")
    verdict = opened.check(parse(LATE))
    assert verdict.kind is Kind.WRONG_RESULT and "instance 4000" in verdict.detail
    assert opened.check_for(parse(LATE), verdict).same_failure(verdict)


def test_a_difference_is_no_finding_if_any_instance_is_undefined():
    opened = miscompiling(target("wgpu"), "out[0] = x", "out[0] = 5")
    assert opened.check(parse(LATE.replace("111", "unset"))).outcome is Outcome.INVALID


@pytest.mark.parametrize("name", ["wgpu", CUDA])
def test_a_miscompiled_loop_runs_out_of_fuel_and_is_a_hang(name):
    opened = miscompiling(target(name), "111\n  return", "111\n  jump rare")
    assert opened.check(parse(LATE)).kind is Kind.HANG


def test_a_limit_is_no_finding_and_a_refusal_is_one():
    opened = target("wgpu")
    usual, opened.device.limits = opened.device.limits, Limits(buffers=0)
    assert opened.check(parse(LATE)).outcome is Outcome.INVALID
    opened.device.limits = usual

    def refuse(code, buffers):
        raise Rejected("Validation Error\n\nShader parsing error: no such thing at 12:3")

    opened.runner.load = refuse
    assert (
        opened.check(parse(LATE)).signature
        == "rejected: Shader parsing error: no such thing at N:N"
    )


def test_a_fault_in_restructuring_reaches_the_target():
    module = parse(
        "cfg 1\nvar c: bool\nhead:\n c = false\n branch c, early, latch\nearly:\n return\n"
        "latch:\n c = true\n branch c, done, head\ndone:\n return\n"
    )
    assert target("wgpu", "epoch-merge").check(module).kind is Kind.UNSTRUCTURED


def test_the_reproducer_needs_only_wgpu_and_fails_only_on_a_wrong_shader(tmp_path):
    opened = miscompiling(target("wgpu"), "111", "112")
    module = parse(LATE.replace("4000", "20"))
    verdict = opened.check(module)
    reproducer = opened.reproducer(module, verdict)
    for name, data in reproducer.files:
        (tmp_path / name).write_bytes(data)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def status():
        options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "capture_output": True}
        return subprocess.run(reproducer.command, shell=True, check=False, **options).returncode

    assert status() == 1
    shader = tmp_path / "input.wgsl"
    shader.write_text(shader.read_text().replace("112u", "111u"))
    assert status() == 0


@pytest.mark.parametrize(
    ("name", "instances"),
    [("wgpu", 48), pytest.param("cuda", 4096, marks=pytest.mark.gpu)],
)
def test_the_packed_word_fixture_passes_all_forty_dispatches(name, instances):
    module = load(FIXTURES / "dormant-boolean/module.cfg")
    if instances < 4096:
        smaller = dict(module.settings) | {"instances": str(instances), "pool": "32", "tail": "8"}
        module = replace(module, settings=tuple(smaller.items()))
    verdict = target(name).check(module)
    assert verdict.outcome is Outcome.PASS, verdict.detail
    assert dict(verdict.counters)[f"{name}_dispatches"] == 40


@pytest.mark.gpu
def test_the_packed_seed_fault_shows_on_cuda():
    module = load(FIXTURES / "dormant-boolean/module.cfg")
    assert target("cuda", "packed-seed").check(module).failed
