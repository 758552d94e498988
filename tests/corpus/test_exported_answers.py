"""An exported test passes only on a positive answer, from the compiler that was asked for."""

import ast
import errno
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from cfgcut.base import guard
from cfgcut.base.errors import UserError
from cfgcut.corpus.export import EXPORTERS, write_exported
from cfgcut.corpus.export.script import script_of
from cfgcut.corpus.fixture import Fixture, Source
from cfgcut.corpus.store import BUILT_IN, find_fixtures, read_fixture
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.running.command import Command
from cfgcut.reducer.running.external import ExternalTest
from support import CFGCUT, ROOT, SAMPLES, cfgcut, needs, needs_package

MODULE = Source(".ll", (SAMPLES / "two-blocks.ll").read_bytes())
REPORTS = 'grep -q sdiv "$1" || exit 0; echo "error: cannot select"; exit 1'
NO_ANSWERS = ["kill -SEGV $$", "echo 'error: expected a type'; exit 1", "if true; then", None]
OLD_SEARCH = "import re, sys; sys.exit(not re.search(sys.argv[1], sys.stdin.read(), re.MULTILINE))"
RELEASED = {  # what each release recorded for `--run mycc --expect select`
    "first": '! said=$(TOOL "$1" 2>&1) && echo "$said" | grep -qP -- select',
    "second": '! said=$(TOOL "$1" 2>&1) && printf %s "$said" | '
    + shlex.join(["python3", "-c", OLD_SEARCH, "select"]),
    "hang": "perl -e '$child = fork or setpgrp(0, 0), exec @ARGV; "
    """$SIG{ALRM} = sub { kill 9, -$child; exit }; alarm 60; wait; exit 1' TOOL "$1\"""",
}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(CFGCUT).parent), prepend=os.pathsep)


def tool(body, name="mycc"):
    """Writes a program, or with no body, deletes it."""
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).unlink(missing_ok=True)
    if body is not None:
        Path(name).write_text(f"#!/bin/sh\n{body}\n")
        Path(name).chmod(0o755)
    return str(Path(name).absolute())


def exported(form, fixture, name="case"):
    return write_exported(EXPORTERS[form](fixture, name), Path("suite"), Path("no fixture"))[0]


def passes_pytest(test):
    Path("run").mkdir(exist_ok=True)
    try:
        runpy.run_path(str(test))["test_case"](Path("run").absolute())
    except AssertionError:
        return False
    return True


def passes_lit(test, *flags):
    done = subprocess.run(["lit", "-v", "-j1", test, *flags], capture_output=True, text=True)
    assert re.search("(Passed|Failed): 1", done.stdout), done.stdout + done.stderr
    return done.returncode == 0


def recorded(command, **options):
    with closing(Command(command, "in.ll")) as opened:
        judge = ExternalTest(opened, **options)
        return Fixture(MODULE, **judge.facts(judge.start(parse_document(MODULE.data))))


def only_the_fix_passes(fixture, fix="exit 0"):
    test = exported("pytest", fixture)
    assert not passes_pytest(test)
    for body in NO_ANSWERS:
        tool(body)
        assert not passes_pytest(test), body
    tool(fix)
    assert passes_pytest(test)


@pytest.mark.parametrize("expect", [None, "select"])
def test_a_tool_must_succeed(expect):
    only_the_fix_passes(recorded(tool(REPORTS), learn=True, expect=expect))


def test_a_tool_that_printed_the_message_must_succeed_without_it():
    only_the_fix_passes(recorded(tool('cat "$1"'), learn=True, expect="sdiv"))


@pytest.mark.parametrize("expect", [None, "sdiv"])
def test_a_script_must_plainly_say_no(expect):
    only_the_fix_passes(recorded(tool('grep sdiv "$1"'), expect=expect), fix="exit 1")


HIDING_SCRIPTS = {
    "bash": '#!/bin/bash\nCC "$1" | grep -q select',
    "sh": '#!/bin/sh\nexec 2>/dev/null\nsaid=$(timeout 60 CC "$1"); echo "$said" | grep -q select',
    "python": f"#!{sys.executable} -S\nimport subprocess, sys\n"
    "sys.exit(b'select' not in subprocess.run(['CC', sys.argv[1]], capture_output=True).stdout)",
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets cfgcut trace a script")
@pytest.mark.parametrize("script", [*HIDING_SCRIPTS, "inline"])
def test_a_script_cannot_hide_that_its_compiler_died(script):
    compiler = tool(REPORTS)
    command = f"{compiler} {{}} 2>&1 | grep -q select"
    if script != "inline":
        command = tool("", "t")
        Path(command).write_text(HIDING_SCRIPTS[script].replace("CC", compiler) + "\n")
    test = exported("pytest", recorded(command))
    for body in ("kill -SEGV $$", "exit 127"):
        tool(body)
        assert not passes_pytest(test), body
    tool("exit 0")
    assert passes_pytest(test)


@pytest.mark.parametrize("release", RELEASED)
def test_a_record_of_an_earlier_release(release):
    script = RELEASED[release].replace("TOOL", tool(REPORTS))
    only_the_fix_passes(Fixture(MODULE, test=shlex.join(["sh", "-c", script, "test"])))


def test_the_parts_of_the_exported_judge_define_no_name_twice():
    body = ast.parse(script_of(Fixture(MODULE, test="true")).files["cfgcut_judge.py"]).body
    assigned = (node.targets[0] for node in body if isinstance(node, ast.Assign))
    names = [each.id for target in assigned for each in ast.walk(target) if hasattr(each, "id")]
    names += [node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    assert "watch" in names and len(names) == len(set(names))


def test_a_damaged_module_is_not_exported():
    with pytest.raises(UserError, match="truncated"):
        exported("pytest", Fixture(Source(".ll", MODULE.data[:-5]), test="grep -q sdiv"))


@needs_package("lit")
def test_a_lit_test_gives_its_command_the_module_and_not_itself():
    stored = read_fixture(ROOT / "tests/released/0.1.0/fixtures/test-cc4fc9ab")
    assert not passes_lit(exported("lit", stored))
    assert passes_lit(exported("lit", replace(stored, test="grep -q urem", test_input="it's.ll")))
    command = "sh -c '! grep -q sdiv input.ll'"
    files = (("input.ll", MODULE.data),)
    fixture = Fixture(MODULE, reproducer_files=files, reproducer_command=command)
    assert not passes_lit(exported("lit", fixture))


@needs("opt-22")
@needs_package("lit")
def test_the_lit_test_of_a_wrong_result_needs_a_compiler_that_gets_it_right():
    shutil.copy(SAMPLES / "two-blocks.ll", "in.ll")
    tool('sed s/sdiv/srem/ "$2"', "my bin/opt")
    words = ("in.ll", "--miscompile", "'my bin/opt' -S {} | cat", "--lit", "suite/t.ll")
    done = cfgcut("reduce", *words, "--skip", "abstract,statements,operands,blocks,edges")
    assert done.returncode == 0, done.stderr
    assert not passes_lit("suite")
    assert passes_lit("suite", "--param", "opt=opt-22")
    for body in ("kill -SEGV $$", None):
        tool(body, "my bin/opt")
        assert not passes_lit("suite")


@needs("opt-22", "llc-22")
@needs_package("lit")
@pytest.mark.parametrize("test", ["/no/bin/llc-19 -o /dev/null", "llc-14 -o /dev/null"])
def test_the_chosen_llvm_stands_in_for_any_that_a_test_names(test):
    script = tool(f'! {test} "$1"') if test.startswith("llc") else f"""sh -c '! {test} "$1"' -"""
    Path("new").mkdir()
    chosen = tool('exec opt-22 "$@"', "new/opt")
    suite = exported("lit", Fixture(MODULE, test=script))
    for body, passes in (("exit 0", True), ("exit 1", False)):
        tool(body, "new/llc")
        assert passes_lit(suite, "--param", f"opt={chosen}") is passes


@needs("opt-14", "opt-19", "opt-22", "FileCheck-22")
@needs_package("lit")
def test_a_suite_runs_each_test_with_the_llvm_that_failed():
    exported("lit", read_fixture(BUILT_IN / "coro-split-19-suspend-result"), "first")
    second = exported("lit", read_fixture(BUILT_IN / "structurizecfg-hoisted-value"), "second")
    assert not passes_lit(second)
    assert passes_lit(second, "--param", "opt=opt-19")


@needs("opt-22", "FileCheck-22")
@needs_package("lit")
def test_a_lit_test_does_not_pass_with_another_llvm_or_by_being_skipped():
    def passes(program, output=""):
        shutil.rmtree("suite", ignore_errors=True)
        files, command = (("input.ll", MODULE.data),), f"{program} -passes=sroa input.ll"
        fixture = Fixture(MODULE, output=output, reproducer_files=files, reproducer_command=command)
        return (
            subprocess.run(["lit", exported("lit", fixture)], capture_output=True).returncode == 0
        )

    assert passes("opt-22") and not passes("opt-39") and not passes("/no/bin/opt")
    no_asserts = tool('[ "$1" = --version ] && echo LLVM version 22 || opt-22 "$@"', "bin/opt")
    assert not passes(no_asserts, "a.cpp:1: Assertion `x' failed.")


@pytest.mark.parametrize("written", [0, 1])
def test_an_export_after_a_full_disk_still_makes_a_suite(monkeypatch, written):
    def write_until_full(path, data, privacy):
        if len(list(Path("suite").glob("[!.]*"))) == written:
            raise OSError(errno.ENOSPC, "No space left on device")
        path.write_bytes(data)

    fixture = Fixture(MODULE, test="true")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(guard, "write_atomically", write_until_full)
        exported("lit", fixture)
    exported("lit", fixture)
    assert sorted(path.name for path in Path("suite").iterdir()) == ["case.ll", "lit.cfg.py"]


def test_nothing_calls_timeout():
    calls = re.compile(r"(?:^|[\s'\"])timeout \d", re.MULTILINE)
    for folder in find_fixtures(BUILT_IN):
        for path in (folder / "fixture.toml", *folder.glob("report.md")):
            assert not calls.search(path.read_text()), path
    for name in ("amdgpu-dead-loop-hang", "spirv-cross-dropped-merge"):
        record = shutil.copytree(BUILT_IN / name, Path(name)) / "fixture.toml"
        record.write_text(re.sub(r"perl -e '[^']*'", "timeout 10", record.read_text()))
        assert calls.search(record.read_text())
        text = EXPORTERS["lit"](read_fixture(Path(name)), "case").text
        assert text == EXPORTERS["lit"](read_fixture(BUILT_IN / name), "case").text
        assert "alarm 10" in text
