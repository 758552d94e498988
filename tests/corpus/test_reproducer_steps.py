"""A lit test comes from a reproducer's steps, and never from the text of its scripts."""

from dataclasses import replace

import pytest

from cfgcut.base.reproducer_steps import ReducibleStep, RunStep, ToolStep
from cfgcut.compiler.ir.text import parse
from cfgcut.corpus.export import EXPORTERS
from cfgcut.corpus.fixture import Fixture, Source
from cfgcut.corpus.store import BUILT_IN, add_fixture, read_fixture
from cfgcut.targets import Chain, Cpu, LlvmIr, TargetSpec, command
from cfgcut.targets.table import open_target
from support import needs


def saved_afresh(target, module_text, folder):
    """Saves the failure as a fixture whose command and scripts say nothing, and reads it back."""
    module = parse(module_text)
    verdict = target.check(module)
    assert verdict.failed
    reproducer = target.reproducer(module, verdict)
    source, *scripts = reproducer.files
    fixture = Fixture(
        Source(".cfg", module_text.encode()),
        reproducer_files=(source, *((name, b"\n") for name, _ in scripts)),
        reproducer_command="false",
        reproducer_steps=reproducer.steps,
    )
    return read_fixture(add_fixture(folder, fixture))


@needs("opt-22", "spirv-val")
@pytest.mark.parametrize(
    ("name", "kinds", "in_test"),
    [
        ("llvm-spirv-no-candidate", [ToolStep], "; RUN: llc -O"),
        ("llvm-spirv-back-edge", [ToolStep, ToolStep], "| spirv-val --target-env vulkan1.3 -"),
        ("fix-irreducible-cycle-left", [ToolStep, ReducibleStep], "; CHECK-NOT: entries("),
        ("structurizecfg-hoisted-value", [ToolStep, RunStep], "| lli -O0 | FileCheck"),
    ],
)
def test_a_target_and_an_old_record_give_the_same_kinds_of_step(name, kinds, in_test, tmp_path):
    old = read_fixture(BUILT_IN / name)
    target = open_target(TargetSpec(old.target, None, old.options))
    new = saved_afresh(target, old.module.data.decode(), tmp_path)
    for fixture in (old, new):
        assert [type(step) for step in fixture.reproducer_steps] == kinds
        text = EXPORTERS["lit"](fixture, name).text
        assert in_test in text and "; CHECK" in text


def test_compiled_code_gets_a_time_limit_only_if_it_did_not_end(tmp_path):
    def lit_test(edit):
        opt = tmp_path / "opt"
        opt.write_text(f'#!/bin/sh\nsed \'{edit}\' "$1" > "$3"\n')
        opt.chmod(0o755)
        stage = command(f"{opt} {{input}} -o {{output}}", ".ll")
        target = Chain(TargetSpec("mine"), LlvmIr(), [stage], Cpu())
        module = f"cfg 1\n# {edit}\noutput out[1]\na:\njump b\nb:\nout[0] = 77\nreturn\n"
        return EXPORTERS["lit"](saved_afresh(target, module, tmp_path / "fixtures"), "x").text

    endless, wrong = lit_test("s/ret void/br label %b/"), lit_test("s/77/78/")
    assert "; CHECK: 0: 77\n" in endless and "; CHECK: 0: 77\n" in wrong
    assert "alarm 10" in endless and "alarm" not in wrong


def test_an_old_fixture_exports_alike_once_it_is_saved_as_a_new_record(tmp_path):
    old = read_fixture(BUILT_IN / "coro-split-14-escaped-local")
    assert old.reproducer_steps[-1].typed_pointers
    new = read_fixture(add_fixture(tmp_path, old))
    assert EXPORTERS["lit"](new, "x") == EXPORTERS["lit"](old, "x")


def test_a_reproducer_of_several_commands_and_no_steps_runs_as_it_is():
    fixture = replace(read_fixture(BUILT_IN / "structurizecfg-hoisted-value"), reproducer_steps=())
    exported = EXPORTERS["lit"](fixture, "x")
    assert exported.command == fixture.reproducer_command and "; CHECK" not in exported.text
