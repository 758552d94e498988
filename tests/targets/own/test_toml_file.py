import subprocess
from pathlib import Path

import pytest

from cfgcut.compiler.errors import MissingTool, UserError
from cfgcut.compiler.ir.text import parse
from cfgcut.targets.own.description import INPUTS, parse_description
from cfgcut.targets.table import open_target
from cfgcut.targets.target import Capture, TargetSpec
from cfgcut.targets.verdict import Kind, Outcome
from support import needs

MODULE = parse(
    "cfg 1\noutput out[1]\nvar x: u32\na:\n x = id\n x = add x, 77\n out[0] = x\n return\n", "a.cfg"
)
BASE = 'input = "ll"\ncommand = "cat"\n'


@pytest.fixture
def own(script):
    def opened(text, compiler="cat"):
        path = Path(script("mycc", compiler)).with_name("mine.toml")
        path.write_text(text)
        return open_target(TargetSpec(str(path)))

    return opened


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1:1: 'input' is missing"),
        (BASE + "output = ", "3:10: not valid TOML"),
        (
            BASE + "  comand = 1\n",
            "3:3: 'comand' is not a key of this file; did you mean 'command'?",
        ),
        (BASE + "version = 3\nnew = 1\n", "3:1: 'version' is 3"),
        (BASE + 'timeout = "5"\n', "3:1: 'timeout' must be a number"),
        (BASE + "timeout = nan\n", "3:1: 'timeout' must be above 0"),
        (BASE + 'profiles = ["all"]\n', "3:1: 'profiles' may hold only"),
        (BASE + 'profiles = ["loops", 1]\n', "3:1: 'profiles[1]' must be a string"),
        (BASE + '[[stage]]\nname = "a"\ncommand = "cat"\n', "2:1: 'command' does not go with"),
        ('input = "ll"\n' + '[[stage]]\nname = "a"\ncommand = "cat"\n' * 2, "6:1: 'stage[1].name'"),
        (
            'input = "spv"\ncommand = "cat"\nbatch = 2',
            "3:1: 'batch' needs an input that holds many",
        ),
        (BASE + 'validator = "x {file}"\n', "3:1: 'validator' has {file}"),
        (BASE + 'output = "js"\n', "3:1: 'output' must be one of ll, bc, so, o, wasm, spv, ptx"),
        (BASE + 'run = "node {input}"\n', "3:1: 'run' has {input}, but the file to run is"),
        (BASE + 'run = "node"\n', "3:1: 'run' must name {output}"),
        (BASE + 'output = "wasm"\nbatch = 2\n', "4:1: 'batch' needs `run`, or an output that"),
        ('input = "dot"\ncommand = "cat"\noutput = "ll"', "1:1: 'input' is dot, which computes"),
        (BASE + "[[stage]]\nnmae = 1", "4:1: 'stage[0].nmae' is not a key of this file; did you"),
        (
            BASE + "zzz = 1",
            "3:1: 'zzz' is not a key of this file; the keys here are input, command",
        ),
        (BASE + 'output = "ll"\nplatform = "vulkan"\n', "4:1: 'platform' must be host"),
        (BASE + "[llvm]\n", "3:2: 'llvm' must be an integer"),
        (BASE + "x = " + "[" * 5000, "3:5005: not valid TOML"),
        (BASE + '"\udcff" = 1', "3:2: not UTF-8"),
    ],
)
def test_errors_have_a_place_and_a_cause(text, message):
    with pytest.raises(UserError) as caught:
        parse_description(text.encode(errors="surrogateescape"), "t.toml")
    assert str(caught.value).startswith(f"t.toml:{message}")


@pytest.mark.parametrize("form", INPUTS)
def test_every_input_format_reaches_the_command(own, form):
    chosen = own(
        f'input = "{form}"\ncommand = "test -s {{input}} && test {{input}} = input.{form}"'
    )
    assert chosen.check(MODULE).outcome is Outcome.PASS


@pytest.mark.parametrize(
    ("form", "compiler", "kind", "signature"),
    [
        ("ll", "cat", None, None),
        ("cfg", "cat", None, None),
        ("bc", "cat", None, None),
        ("ll", "sed s/77/78/", Kind.WRONG_RESULT, "the compiler changes what the module computes"),
        ("cfg", "sed s/77/78/", Kind.WRONG_RESULT, "the compiler changes what the module computes"),
        ("ll", "sed s/add/bad/", Kind.INVALID_OUTPUT, "broken IR: expected instruction opcode"),
        ("ll", "true", Kind.INVALID_OUTPUT, "the output cannot be called"),
        ("ll", 'echo "$PWD/x.ll:$$: error: no %b$$" >&2; exit 1', Kind.CRASH, "no %_"),
        ("ll", "kill -SEGV $$", Kind.CRASH, "memory fault"),
    ],
)
def test_the_output_is_run(own, form, compiler, kind, signature):
    text = f'input = "{form}"\noutput = "{form}"\ncommand = "{{here}}/mycc"'
    verdict = own(text, compiler).check(MODULE)
    assert verdict.outcome is not Outcome.INVALID
    assert (verdict.kind, verdict.signature) == (kind, signature)


def test_a_hang_and_a_refusal(own):
    text = 'input = "dot"\ncommand = "{here}/mycc"\ntimeout = 0.1\ninvalid_status = 7'
    assert own(text, "while :; do :; done").check(MODULE).kind is Kind.HANG
    assert own(text, "exit 7").check(MODULE).outcome is Outcome.INVALID


def test_the_validator_judges_modules_and_captures(own, script, reproduce):
    text = 'input = "ll"\ncommand = "{here}/mycc {input} {output}"\nvalidator = "grep -q store"'
    chosen = own(text, 'grep -v store "$1" > "$2"')
    verdict = chosen.check(MODULE)
    assert verdict.kind is Kind.INVALID_OUTPUT
    found = chosen.reproducer(MODULE, verdict)
    assert chosen.check_capture(Capture(".ll", found.files[0][1])).same_failure(verdict)
    assert reproduce(found.files, found.command) == 1
    script("mycc", 'cp "$1" "$2"')
    assert reproduce(found.files, found.command) == 0


@needs("lli-22")
def test_a_wrong_result_has_a_reproducer(own, script, reproduce):
    chosen = own('input = "ll"\noutput = "ll"\ncommand = "{here}/mycc"', "sed s/77/78/")
    found = chosen.reproducer(MODULE, chosen.check(MODULE))
    assert reproduce(found.files, found.command) == 1
    script("mycc", "cat")
    assert reproduce(found.files, found.command) == 0


def test_a_missing_compiler_is_no_finding(own):
    with pytest.raises(MissingTool, match=r"\{here\}/PROGRAM"):
        own('input = "ll"\ncommand = "./mycc"').check(MODULE)


@pytest.mark.parametrize(
    "commands",
    [
        'command = "{here}/mycc | cat"',
        'command = "{here}/mycc; echo done"',
        'command = "sh {here}/wrapper.sh"',
        'command = "cat"\nvalidator = "{here}/mycc | cat"',
        'stage = [{name = "a", command = "cat"}, {name = "b", command = "{here}/mycc | cat"}]',
    ],
)
def test_a_reproducer_shows_a_crash_that_the_shell_hides(own, script, tmp_path, commands):
    target = own(f'input = "ll"\n{commands}', "kill -SEGV $$")
    compiler = Path(target.spec.name).with_name("mycc")
    compiler.with_name("wrapper.sh").write_text('"${0%/*}/mycc" | cat\n')
    verdict = target.check(MODULE)
    assert verdict.failed
    reproducer = target.reproducer(MODULE, verdict)
    for name, data in reproducer.files:
        (tmp_path / name).write_bytes(data)
    for body, is_fixed in [("kill -SEGV $$", False), ("cat", True)]:
        script("mycc", body)
        done = subprocess.run(reproducer.command, shell=True, cwd=tmp_path, check=False)
        assert (done.returncode == 0) == is_fixed
