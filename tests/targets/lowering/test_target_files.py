"""The example lowerings, from their target files, and what a campaign makes of them."""

import os
import subprocess
from pathlib import Path

import pytest

from cfgcut.base.errors import Trouble
from cfgcut.compiler.ir.text import load, parse, render
from cfgcut.fuzz.generator import generate
from cfgcut.targets.own.description import InvalidDescription
from cfgcut.targets.table import open_target
from cfgcut.targets.target import TargetSpec
from cfgcut.targets.verdict import Check, Kind, Outcome
from support import CFGCUT, ROOT, cfgcut, needs

EXAMPLES = ROOT / "docs" / "examples"
SPLIT = "opt-22 -S -passes='coro-early,cgscc(coro-split),coro-cleanup'"
MODULE = parse(
    "cfg 2\noutput out[1]\nvar x: u32\nvar b: bool\n"
    "a:\nx = id\nb = cast x\nsuspend c\nc:\nx = select b, 7, 9\nout[0] = x\nreturn"
)


def written(folder, form, command, more=""):
    text = f'version = 2\ninput = "{form}"\nlowers = "coroutines"\n{more}\n'
    if command:
        text += f'command = """{command}"""\n'
    (folder / "mine.toml").write_text(text)
    return folder / "mine.toml"


def opened(path):
    return open_target(TargetSpec(str(path)))


def example(form, flag=""):
    return f"python3 {EXAMPLES}/lower_{form}.py {flag}"


@pytest.mark.parametrize(
    "name", ["lower-cfg", "lower-xir", pytest.param("coro-split", marks=needs("opt-22"))]
)
def test_the_examples_pass(name):
    target = opened(EXAMPLES / f"{name}.toml")
    assert target.profiles == ("coroutines",)
    target.probe()
    for seed in range(5):
        verdict = target.check(generate(seed, 8, "coroutines"))
        assert verdict.outcome is Outcome.PASS and Check.RAN in verdict.checked, (seed, verdict)


@pytest.mark.parametrize(
    ("form", "command", "more"),
    [
        pytest.param("bc", "opt-22 -O2", "", marks=needs("opt-22")),
        pytest.param("ll", "opt-19 -S -O2", "llvm = 19", marks=needs("opt-19")),
        pytest.param("ll", "opt-14 -S -O2", "llvm = 14", marks=needs("opt-14")),
    ],
)
def test_other_versions_and_pipelines_of_llvm_pass(tmp_path, form, command, more):
    target = opened(written(tmp_path, form, command, more))
    for seed in range(2):
        assert target.check(generate(seed, 8, "coroutines")).outcome is Outcome.PASS


@pytest.mark.parametrize("form", ["cfg", "xir"])
def test_the_packed_word_bug_is_diagnosed_and_reproduced(tmp_path, form):
    target = opened(written(tmp_path, form, example(form, "--bug")))
    verdict = target.check(MODULE)
    assert verdict.kind is Kind.UNDEFINED_VALUE
    diagnosis = target.explain(MODULE, verdict)
    assert "word 2 (byte 8), of which later stages read bits 0x00000001" in diagnosis

    reproducer = target.reproducer(MODULE, verdict)
    for name, data in reproducer.files:
        (tmp_path / name).write_bytes(data)
    environment = os.environ | {"PATH": f"{Path(CFGCUT).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, status in ((reproducer.command, 1), (reproducer.command.replace("--bug", ""), 0)):
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, env=environment, capture_output=True, check=False
        )
        assert done.returncode == status, done.stderr
        assert (b"word 2 (byte 8)" in done.stdout) == bool(status)


@needs("opt-22")
@pytest.mark.parametrize("other", ["g = fneg f", "g = itof 5"])
def test_the_sign_of_a_zero_leaves_no_case_undecided(other):
    module = parse(
        "cfg 2\noutput out[1]\nvar x: u32\nvar f, g: f32\n"
        f"a:\nf = itof 0\n{other}\nf = fmin f, g\nsuspend b\nb:\nx = ftoi f\nout[0] = x\nreturn"
    )
    assert opened(EXAMPLES / "coro-split.toml").check(module).outcome is Outcome.PASS


@needs("opt-22")
def test_a_spill_that_llvm_loses_is_named_by_its_word(tmp_path):
    target = opened(written(tmp_path, "ll", f"{SPLIT} | sed '/store i32 %id.*spill/d'"))
    verdict = target.check(MODULE)
    assert verdict.failed
    assert "is read before it is written" in target.explain(MODULE, verdict)


@needs("opt-22")
def test_an_earlier_stage_is_not_blamed_for_leaving_the_coroutine_whole(tmp_path):
    stages = {"early": "opt-22 -S -passes=sroa", "split": SPLIT, "late": "sed 's/i32 7,/i32 8,/'"}
    tables = "".join(f'[[stage]]\nname = "{k}"\ncommand = "{v}"\n' for k, v in stages.items())
    verdict = opened(written(tmp_path, "ll", "", tables)).check(MODULE)
    assert verdict.kind is Kind.WRONG_RESULT and "late" in verdict.failure.suspects


def test_a_compiler_that_lowers_nothing_does_not_pass(tmp_path):
    for form in ("cfg", "xir", "ll"):
        verdict = opened(written(tmp_path, form, "cat")).check(MODULE)
        assert verdict.signature == "the output still suspends"
    with pytest.raises(Trouble, match="the output still suspends"):
        opened(written(tmp_path, "ll", "cat")).probe()


@pytest.mark.parametrize(
    ("code", "outcome"),
    [("", Outcome.PASS), ("f = itof 0x7fffffff\nunread = flt f, f\n", Outcome.INVALID)],
)
def test_xir_is_not_blamed_for_packing_a_boolean_that_is_poison_in_the_source(code, outcome):
    text = render(MODULE).replace("var b:", "var f: f32\nvar b, unread:")
    module = parse(text.replace("suspend", f"{code}suspend"))
    assert opened(EXAMPLES / "lower-xir.toml").check(module).outcome is outcome


def test_the_output_may_have_another_format_than_the_input(tmp_path):
    to_xir = f"{CFGCUT} convert {{input}} -o a.xir && sed s/co_frame/frame_3/ a.xir"
    tables = f'[[stage]]\nname = "lower"\ncommand = "{example("cfg")}"\n'
    tables += f'[[stage]]\nname = "write"\ncommand = "{to_xir}"\noutput = "xir"\n'
    assert opened(written(tmp_path, "cfg", "", tables)).check(MODULE).outcome is Outcome.PASS


def test_the_input_has_only_plain_suspends():
    module = generate(3, 5, "coroutines")
    assert all(word in render(module) for word in ("guard", "hint", "set scheduler", "= suspend"))
    text = opened(EXAMPLES / "lower-cfg.toml").input_text(module)
    assert "suspend" in text
    assert not any(word in text for word in ("guard", "hint", "\nset ", "= suspend"))


def test_a_campaign_reduces_the_bug_and_replays_it(tmp_path):
    target = written(tmp_path, "cfg", example("cfg", "--bug"))
    options = ("--blocks", 3, "--without", "all", "--max-findings", 1, "-j", 1)
    assert cfgcut("fuzz", "--target", target, *options, "--out", tmp_path / "out").returncode == 1
    (fixture,) = (tmp_path / "out" / "fixtures").iterdir()
    assert len(load(fixture / "module.cfg").blocks) <= 4
    assert "left stale:\n  word " in (fixture / "report.md").read_text()
    replayed = cfgcut("replay", fixture.parent, "--target", target, "--strict")
    assert replayed.returncode == 1, replayed.stdout + replayed.stderr


def test_a_campaign_in_which_nothing_suspends_is_not_green(tmp_path):
    options = ("--target", EXAMPLES / "lower-cfg.toml", "--blocks", 6, "--cases", 2, "-j", 1)
    done = cfgcut("fuzz", *options, "--profile", "loops", "--out", tmp_path / "plain")
    assert done.returncode == 2 and "no case suspended" in done.stderr


@pytest.mark.parametrize(
    ("form", "more", "message"),
    [
        ("spv", "", "'input' must be one of cfg, xir, ll, bc"),
        ("ll", 'output = "so"', "'output' must be one of cfg, xir, ll, bc"),
        ("ll", 'run = "x {output}"', "'run' does not go with `lowers`"),
        ("ll", 'platform = "amdgpu"', "'platform' does not go with `lowers`"),
        ("ll", "batch = 4", "'batch' does not go with `lowers`"),
        ("cfg", 'gates = ["structure"]', "'gates' does not go with `lowers`"),
        ("cfg", 'profiles = ["loops"]', "no case would suspend"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, form, more, message):
    with pytest.raises(InvalidDescription, match=message):
        opened(written(tmp_path, form, "cat", more))
