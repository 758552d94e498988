"""Targets and `--miscompile` on captured compute shaders."""

import json
import subprocess

import pytest
from shader_support import STEPS, compiled, drivers, meaning, needs_glslang, sample, shader

from cfgcut.corpus.store import BUILT_IN
from cfgcut.reducer.errors import ReducerError
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.meaning.given import GivenInput
from cfgcut.reducer.meaning.runs import End
from cfgcut.reducer.running.command import Command
from cfgcut.reducer.running.miscompile import Miscompile
from cfgcut.targets.outputs import OUTPUT_KINDS
from cfgcut.targets.table import open_target
from cfgcut.targets.target import Capture, TargetSpec
from cfgcut.targets.triage.reruns import is_sought
from cfgcut.targets.verdict import Check, Kind, Outcome
from support import cfgcut, needs

pytestmark = needs_glslang


def planted(edit):
    return f"spirv-dis - | sed '{edit}' | spirv-as --target-env vulkan1.1 - -o -"


def checked(name, code, **options):
    drivers()
    target = open_target(TargetSpec(name, None, tuple(options.items())))
    return target, target.check_capture(Capture(".spv", code))


@pytest.fixture
def own(tmp_path):
    def write(edit):
        path = tmp_path / "own.toml"
        path.write_text(f'input = "spv"\noutput = "spv"\ncommand = {json.dumps(planted(edit))}\n')
        return str(path)

    return write


def has_bug_5815():
    version = subprocess.run(["spirv-opt", "--version"], capture_output=True, text=True, check=True)
    if "v2023.1" not in version.stdout + version.stderr:
        pytest.skip("this is a bug of spirv-opt 2023.1")


def reduced(tmp_path, code, *flags):
    """Returns the result's size. It must be defined, and end, on every input."""
    (tmp_path / "a.spv").write_bytes(code)
    done = cfgcut("reduce", "a.spv", "-o", "b.spv", "-j", "1", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    result = meaning((tmp_path / "b.spv").read_bytes())
    assert {result.run(GivenInput(seed), STEPS).end for seed in range(16)} == {End.RETURNED}
    return result.document.size().instructions


def test_a_wrong_constant_of_spirv_opt_reduces_and_stays_defined(tmp_path):
    has_bug_5815()
    code = sample("wrong-constant.comp")
    size = reduced(tmp_path, code, "--miscompile", "spirv-opt -O {} -o -")
    assert size <= 32 < parse_document(code).size().instructions


def test_a_planted_minimum_reduces_and_stays_within_its_buffer(tmp_path):
    command = f"spirv-opt -O {{}} -o - | {planted('s/UMax/UMin/')}"
    assert reduced(tmp_path, sample("collatz.comp"), "--miscompile", command) <= 16
    result = meaning((tmp_path / "b.spv").read_bytes())
    assert len(result.run(GivenInput(), STEPS).execution.inputs.buffers[0, 1]) <= 8 * 4


def reproduces(target, code, verdict, folder):
    reproducer = target.reproducer(Capture(".spv", code), verdict)
    for name, data in reproducer.files:
        (folder / name).write_bytes(data)
    return subprocess.run(
        reproducer.command, shell=True, cwd=folder, capture_output=True, text=True
    )


def test_the_spirv_opt_target_names_the_pass_and_has_a_reproducer(tmp_path):
    has_bug_5815()
    code = sample("wrong-constant.comp")
    target, verdict = checked("spirv-opt", code)
    assert verdict.signature == "ssa-rewrite changes what the shader computes"
    assert "w.result" in verdict.detail
    done = reproduces(target, code, verdict, tmp_path)
    assert done.returncode == 1 and "the bytes are 00000000, and should be 04000000" in done.stdout
    right = ["python3", "run_shader.py", "input.spv", "case.json"]
    assert subprocess.run(right, cwd=tmp_path, check=False).returncode == 0


def test_a_drivers_wrong_result_is_found_from_the_shader_alone(tmp_path):
    if "Mesa 22.3" not in drivers()[0].title:
        pytest.skip("this is a bug of Mesa 22.3")
    source = BUILT_IN / "lavapipe-22-divergent-loop" / "reproducer" / "input.glsl"
    code = compiled(source.read_text())
    target, verdict = checked("vulkan", code, adapter="llvmpipe")
    assert verdict.signature == "the driver changes what the shader computes"
    assert "On SwiftShader" in verdict.detail
    assert reproduces(target, code, verdict, tmp_path).returncode == 1


@needs("spirv-cross")
@pytest.mark.parametrize("name", ["vulkan", "spirv-opt", "spirv-cross"])
@pytest.mark.parametrize("vulkan", ["1.1", "1.2"])
def test_a_pass_says_what_was_run(name, vulkan):
    source = """#version 450
        layout(std140, set = 1, binding = 2) uniform U { vec4 scale; };
        layout(push_constant) uniform P { uint n; };
        layout(binding = 0) buffer B { vec4 v[]; };
        void main() { v[n & 3u] *= scale / 3.0; }"""
    _, verdict = checked(name, compiled(source, flags=f"--target-env vulkan{vulkan}"))
    assert verdict.outcome is Outcome.PASS and Check.RAN in verdict.checked
    assert verdict.detail.startswith("ran 32 inputs")


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: compiled("#version 450\nvoid main() {}", "frag"), "the Fragment shader main"),
        (lambda: shader("o[0] = id;", 2), "a race"),
        (lambda: shader("y[0] = sin(x[0] + 99.0);"), "every result is left open"),
    ],
)
def test_a_capture_that_cannot_be_run_is_not_said_to_have_been(make, reason):
    _, verdict = checked("spirv-opt", make())
    assert verdict.outcome is Outcome.PASS and Check.RAN not in verdict.checked
    assert reason in dict(verdict.unchecked)[Check.RAN]
    _, verdict = checked("vulkan", make())
    assert verdict.outcome is Outcome.INVALID and reason in verdict.detail


def test_a_target_file_runs_a_capture(own):
    code = sample("collatz.comp")
    assert Check.RAN in checked(own("s/x/x/"), code)[1].checked
    assert checked(own("s/UMax/UMin/"), code)[1].kind is Kind.WRONG_RESULT


def test_a_candidate_that_is_less_defined_than_the_input_is_not_the_failure(own):
    def verdict(more):
        return checked(own("s/UMax/UMin/"), shader(f"o[0] = max(a[0], 7u); {more}"))[1]

    sought = verdict("o[1] = 1u;")
    assert is_sought(verdict(""), sought)
    for more in ("o[9] = 1u;", "while (a[0] == 3u || a[0] == 1u);", "o[1] = 1u / (a[0] & 3u);"):
        assert verdict(more).same_failure(sought) and not is_sought(verdict(more), sought)


def test_a_compiler_is_not_blamed_for_what_no_driver_shows():
    """An addition of an undefined value that is then subtracted is right on every driver."""
    drivers()
    code = shader("uint u = 0u; if (a[0] == 77u) u = a[1]; o[0] = 5u + (u - u);")
    command = f"cat {{}} | {planted('/OpStore %u %uint_0/d')}"
    judge = Miscompile(Command(command, "a.spv"), kinds=OUTPUT_KINDS)
    with pytest.raises(ReducerError, match="compiled module gives the right result"):
        judge.start(parse_document(code))
