"""A command's answer counts only if it is one, and only if it is about the input."""

import shlex
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from cfgcut.base.errors import Trouble
from cfgcut.reducer.errors import DoesNotFail
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.formats.verifiers import objection
from cfgcut.reducer.running.command import Command
from cfgcut.reducer.running.external import ExternalTest
from cfgcut.reducer.running.judge import Blind, NotJudged
from cfgcut.reducer.running.script import ask_script
from cfgcut.reducer.running.trivial import trivial_module
from support import SAMPLES, needs

DATA = (SAMPLES / "two-blocks.ll").read_bytes()
MODULE = parse_document(DATA)
FORMATS = ["ll", "bc", "spv", "spvasm", "xir", "cfg", "dot"]
HAS_SDIV = 'grep -q sdiv "$1"'


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def script(body, name="t.sh", interpreter="/bin/sh"):
    Path(name).write_text(f"#!{interpreter}\n{body}\n")
    Path(name).chmod(0o755)
    return str(Path(name).absolute())


def fails(command, data=DATA):
    with closing(Command(command, "in.ll")) as test:
        return ask_script(test, data).fails


def started(command, document=MODULE, **options):
    judge = ExternalTest(Command(command, f"in.{document.format}"), **options)
    judge.start(document)
    return judge


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("if true; then", "yntax error"),
        ('nosuchcc "$1" | grep -q x', "not found"),
        ('nosuchcc "$1" 2>&1 | grep -q x', "nosuchcc, which is missing"),
        ('CC=${CC_0:-/no/cc}\ntimeout 5 "$CC" "$1" 2>/dev/null || exit 1', "/no/cc, which is"),
        ('said="$(./cc "$1" 2>&1)"; echo "$said" | grep -q x', "./cc, which is missing"),
        ("python3 -c 'import nosuchmodule'", "ModuleNotFoundError"),
        ("python3 -c 'def'", "SyntaxError"),
        ('! nosuchcc "$1"', "not found"),
        ('nosuchcc "$1" 2>&1 | grep -q found', "nosuchcc, which is missing"),
        ("kill -KILL $$", "signal 9"),
        ("sh -c 'kill -SEGV $$' || exit 1", "Segmentation fault"),
        ("echo 'opt: in.ll:1:1: error: expected top-level entity'; exit 1", "top-level"),
        ("exit 2", "exits with 2"),
        ('[ -z "$1" ] && exit 1; exit 3', "exits with 3"),
        ("exit 127", "could not start"),
    ],
)
def test_a_broken_script_is_trouble(body, cause):
    with pytest.raises(Trouble, match=cause) as raised:
        fails(script(body))
    assert type(raised.value) is Trouble  # a missing tool would only skip the fixture


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets cfgcut trace a script")
@pytest.mark.parametrize("interpreter", ["/bin/sh", "/bin/bash"])
@pytest.mark.parametrize(
    ("compiler", "cause"),
    [
        ("kill -SEGV $$", "cc was ended by SIGSEGV"),
        ("sh -c 'kill -ABRT $$'; exit 1", "ended by SIGABRT"),
        ("trap 'exit 1' SEGV; kill -SEGV $$", "cc was ended by SIGSEGV"),
        ("exit 139", "cc was ended by SIGSEGV"),
        ("kill -KILL $$", "cc was ended by SIGKILL"),
        ("exit 127", "could not start: cc exits with 127"),
        ("exec timeout 0.01 sleep 60", "ran out of the time"),
        ("nosuch$$", "could not start"),
    ],
)
def test_a_compiler_that_dies_in_a_pipeline_is_trouble(interpreter, compiler, cause):
    body = f'exec 2>/dev/null; {script(compiler, "cc")} "$1" 2>&1 | grep -q Assertion'
    with pytest.raises(Trouble, match=cause):
        fails(script(body, interpreter=interpreter))


@pytest.mark.parametrize(
    "body",
    [
        HAS_SDIV,
        f"yes | grep -q y; cache=$(command -v noccache); {HAS_SDIV}",
        f"sleep 60 & watchdog=$!; sleep 0.05; kill -KILL $watchdog; {HAS_SDIV}",
        'cd "$(dirname "$1")" 2>/dev/null; cat "$1" 2>&1 | grep -qE "sdiv|nosuchcc" 2>/dev/null',
        f"mine() {{ true; }}; mine 2>&1; command -v nocc >/dev/null && nocc 2>&1; {HAS_SDIV}",
        '[ $# = 0 ] || { echo "usage: t.sh"; exit 2; }; grep -q sdiv in.ll',
        f"{HAS_SDIV} || {{ echo 'c:1:8: error: CHECK: expected string not found'; exit 1; }}",
    ],
)
def test_a_sound_script_answers(body):
    assert (fails(script(body)), fails(script(body), b"; nothing\n")) == (True, False)


def test_a_variable_that_was_left_out_must_be_set(monkeypatch):
    command = 'MY_MODE="${MY_MODE?}" grep -q sdiv {} 2>/dev/null'
    with pytest.raises(Trouble, match="needs MY_MODE"):
        fails(command)
    monkeypatch.setenv("MY_MODE", "on")
    assert fails(command)


def test_a_script_with_its_own_way_to_say_no_is_recorded_with_it():
    judge = started(script(f"{HAS_SDIV} || exit 77"))
    assert not judge(parse_document(trivial_module("ll")))
    assert (fails(judge.as_shell()), fails(judge.as_shell(), b"")) == (True, False)


def test_a_script_that_runs_here_is_recorded_with_its_folder():
    Path("pattern").write_text("sdiv\n")
    judge = ExternalTest(Command(script('grep -qf pattern "$1"'), "in.ll", here=True))
    judge.start(MODULE)
    assert (fails(judge.as_shell()), fails(judge.as_shell(), b"")) == (True, False)


def test_an_input_that_was_not_judged_is_not_said_to_pass():
    for body in ("if true; then", "nosuchcc 2>&1 | grep -q x", "kill -KILL $$"):
        with pytest.raises(NotJudged):
            started(script(body))
    with pytest.raises(NotJudged, match="ran out"):
        started(script("sleep 600"), timeout=0.1)
    with pytest.raises(DoesNotFail) as raised:
        started(script("exit 1"))
    assert type(raised.value) is DoesNotFail


@needs("spirv-as", "spirv-val")
@pytest.mark.parametrize("format", FORMATS)
def test_a_trivial_module_is_valid(format):
    document = parse_document(trivial_module(format))
    assert (document.format, document.size().blocks, objection(document)) == (format, 1, None)


@pytest.mark.parametrize("format", FORMATS)
def test_a_tool_that_refuses_every_module_is_refused(format):
    tool = script('[ -s "$1" ] && echo "error: no licence" || echo "error: empty"; exit 1')
    with pytest.raises(Blind, match="no licence"):
        started(tool, parse_document(trivial_module(format)), learn=True)


@needs("llc-22", "opt-22")
@pytest.mark.parametrize(
    "command",
    ["llc-22 -no-such-flag {}", "llc-22 -mtriple=nosuch", "opt-22 -S {} | opt-22 -passes=nosuch"],
)
def test_a_mistyped_option_is_refused(command):
    with pytest.raises(Blind, match="fails whatever its input"):
        started(command, learn=True)


@needs("llvm-as-14", "llvm-dis-14", "opt-14")
def test_also_for_the_bitcode_of_an_older_llvm():
    bitcode = parse_document(subprocess.check_output(["llvm-as-14"], input=DATA))
    with pytest.raises(Blind, match="unknown pass"):
        started("opt-14 -passes=nosuch {} -o /dev/null", bitcode, learn=True)


def test_a_crash_on_a_trivial_module_is_real_unless_it_needs_no_module():
    started(script('[ -s "$1" ] && kill -SEGV $$; exit 1'), learn=True).refuse_if_blind(MODULE)
    with pytest.raises(Blind, match="even on an empty file"):
        started(script("kill -SEGV $$"), learn=True).refuse_if_blind(MODULE)


def test_only_a_test_that_means_to_accept_everything_may():
    for command in ("true", script("sleep 0"), "grep -q define {}"):
        started(command).refuse_if_blind(MODULE)
    with pytest.raises(Blind, match="accepts every file"):
        started("! cat --no-such-flag {}").refuse_if_blind(MODULE)


@pytest.mark.parametrize(
    "failure",
    [
        'echo "LLVM ERROR: IO failure: Too many open files"; exit 1',
        'echo "error: section: File too large"; exit 1',
        "exit 127",
    ],
)
def test_a_failure_that_only_sounds_like_trouble_is_reduced(failure):
    judge = started(script(f"{HAS_SDIV} && {{ {failure}; }}; exit 0"), learn=True)
    assert judge(MODULE) and not judge(parse_document(trivial_module("ll")))
    recorded = f"{judge.as_shell()} {shlex.quote(str(SAMPLES / 'two-blocks.ll'))}"
    assert subprocess.run(recorded, shell=True).returncode == 0
    with pytest.raises(Trouble):
        started(script(failure), learn=True)
