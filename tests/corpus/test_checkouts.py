"""Fixtures and exported tests hold relative paths, and test the checkout in which they lie."""

import os
import runpy
import shutil
import subprocess
import tempfile
import tomllib
from contextlib import chdir, closing
from dataclasses import replace
from pathlib import Path

import pytest

from cfgcut.corpus.export import EXPORTERS, write_exported
from cfgcut.corpus.export.placing import export_to
from cfgcut.corpus.fixture import Fixture, Source
from cfgcut.corpus.record import render_record
from cfgcut.corpus.store import BUILT_IN, add_fixture, read_fixture
from cfgcut.fuzz.campaign.known import rechecks_of
from cfgcut.fuzz.replay import Request, Result, replay
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.running.command import Command
from cfgcut.reducer.running.external import ExternalTest
from cfgcut.targets.target import TargetSpec
from cfgcut.targets.triage.failure_test import failure_test
from support import CFGCUT, needs, needs_package

MODULE = Source(".cfg", b"cfg 1\noutput out[1]\nvar x: u32\na:\n  x = 77\n  out[0] = x\n  return\n")
BUGGY = 'grep -q 77 "$1" && { echo "$0: error: cannot select" >&2; exit 1; }; cat "$1"'
FIXED = 'cat "$1"'
TARGETS = {
    "cc.toml": 'version = 2\ninput = "cfg"\ncommand = "{here}/../bin/cc {input}"\n',
    "cc.py": """\
import shlex
from pathlib import Path
from cfgcut.targets.chain.chain import Chain
from cfgcut.targets.chain.stages import command
from cfgcut.targets.forms import FORMS

class Mine(Chain):
    def __init__(self, spec):
        line = shlex.quote(str(Path(__file__).parent.parent / "bin/cc")) + " {input}"
        super().__init__(spec, FORMS[".cfg"], [command(line, ".cfg")], None)
""",
}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(CFGCUT).parent), prepend=os.pathsep)


def install(checkout, body, name="bin/cc"):
    (checkout / name).parent.mkdir(parents=True, exist_ok=True)
    (checkout / name).write_text(f"#!/bin/sh\n{body}\n")
    (checkout / name).chmod(0o755)


def new_checkout(name="old", has_git=True):
    checkout = Path(name).absolute()
    install(checkout, BUGGY)
    install(checkout, '! "$(dirname "$0")/bin/cc" "$1" 2>/dev/null', "t.sh")
    (checkout / "ci").mkdir()
    for file, text in TARGETS.items():
        (checkout / "ci" / file).write_text(text)
    if has_git:
        (checkout / ".git").mkdir()
    return checkout


def fixed_copy(checkout, name="new"):
    copy = shutil.copytree(checkout, Path(name).absolute())
    install(copy, FIXED)
    return copy


def found(checkout, judge):
    """Returns the fixture that a reduction in the checkout would make, with absolute paths."""
    document = parse_document(MODULE.data)
    if judge in TARGETS:
        with failure_test(TargetSpec(str(checkout / "ci" / judge)), document) as test:
            return Fixture(MODULE, **test.facts(document))
    with chdir(checkout), closing(Command(judge, "in.cfg")) as command:
        test = ExternalTest(command, learn="cc" in judge)
        return Fixture(MODULE, **test.facts(test.start(document)))


def export(folder, form, output):
    exported = export_to(output, EXPORTERS[form], read_fixture(folder), "case")
    return write_exported(exported, output, folder)[0]


def passes(test, *flags):
    if test.suffix != ".py":
        done = subprocess.run(["lit", "-vj1", test, *flags], capture_output=True, text=True)
        assert "Passed: 1" in done.stdout or "Failed: 1" in done.stdout, done.stdout + done.stderr
        return done.returncode == 0
    try:
        runpy.run_path(str(test))["test_case"](Path(tempfile.mkdtemp(dir=".")).absolute())
    except AssertionError:
        return False
    return True


def files_that_name(checkout, folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if bytes(checkout.parent) in path.read_bytes()]


@needs_package("lit")
@pytest.mark.parametrize(
    ("judge", "old_name", "new_name", "has_git"),
    [
        ("cc.toml", "old", "new one", True),
        ("cc.toml", "it's old", "new", False),
        ("cc.py", "old", "new", True),
        ("bin/cc {} | cat >&2 && bin/cc {}", "old one", "it's new", True),
        ("./t.sh", "old", "new", False),
    ],
)
def test_an_exported_test_tests_its_own_checkout(judge, old_name, new_name, has_git):
    old = new_checkout(old_name, has_git)
    fixture = found(old, judge)
    with chdir(old):
        folder = add_fixture(Path("kept"), fixture)
        tests = [export(folder, form, Path("tests", form)) for form in ("pytest", "lit")]
    assert files_that_name(old, old / "kept") + files_that_name(old, old / "tests") == []
    new = fixed_copy(old, new_name)
    assert [passes(old / test) for test in tests] == [False, False]
    with chdir(old):
        assert [passes(new / test) for test in tests] == [True, True]


@pytest.mark.parametrize("has_git", [True, False])
@pytest.mark.parametrize("made_in", ["old/hunt/fixtures", "outside/fixtures"])
def test_a_fixture_that_is_moved_belongs_to_its_new_checkout(made_in, has_git):
    old = new_checkout(has_git=has_git)
    fixture = found(old, "cc.toml")
    with chdir(old):
        folder = add_fixture(old.parent / made_in, fixture)
    assert read_fixture(folder).target == str(old / "ci/cc.toml")
    new = fixed_copy(old)
    for place in ("case", "tests/case", "tests/cfgcut/open/case"):
        moved = shutil.copytree(folder, new / place)
        assert read_fixture(moved).target == str(new / "ci/cc.toml")
        assert read_fixture(moved).identity == read_fixture(folder).identity


def test_a_test_with_no_checkout_fails_until_one_is_named(monkeypatch):
    old = new_checkout()
    with chdir(old):
        test = export(add_fixture(Path("kept"), found(old, "./t.sh")), "pytest", Path("tests"))
    new = fixed_copy(old)
    assert passes(Path(shutil.copy(new / test, new)))
    stray = Path(shutil.copy(new / test, "."))
    assert not passes(stray)
    monkeypatch.setenv("CFGCUT_CHECKOUT", str(new))
    assert passes(stray)


def test_the_record_runs_and_replays_in_a_copy():
    old = new_checkout()
    folder = add_fixture(old / "kept", found(old, "cc.toml")).relative_to(old)
    assert add_fixture(old / "kept", found(old, "cc.toml")) == old / folder
    record = tomllib.loads((old / folder / "fixture.toml").read_text())
    assert record["target"]["name"] == "../../ci/cc.toml"
    moved = old.rename(old.with_name("moved"))
    new = fixed_copy(moved)
    for checkout, result in ((moved, Result.OPEN), (new, Result.NOW_PASSES)):
        reproducer = record["reproducer"]["command"]
        status = subprocess.call(reproducer, shell=True, cwd=checkout / folder / "reproducer")
        assert (status == 0) == (checkout == new)
        (replayed,) = replay([checkout / folder], Request(str(checkout / "ci/cc.toml")))
        assert replayed.result is result
    (unasked,) = replay([new / folder], Request())
    assert unasked.result is Result.SKIPPED and "--target new/ci/cc.toml" in unasked.note
    assert list(rechecks_of([moved / "kept"], [TargetSpec(str(moved / "ci/cc.toml"))]))


@needs_package("lit")
def test_a_record_with_absolute_paths_is_exported_for_the_checkout_that_holds_it():
    old = new_checkout()
    fixture, folder = found(old, "cc.toml"), old / "kept"
    shutil.move(add_fixture(Path("scratch"), fixture), folder)
    record = render_record(fixture).replace("version = 3", "version = 2")
    assert str(old) in record and "[checkout]" not in record
    (folder / "fixture.toml").write_text(record)
    new = fixed_copy(old)
    for checkout in (old, new):
        test = export(checkout / "kept", "lit", checkout / "tests")
        assert files_that_name(old, checkout / "tests") == []
        assert passes(test) == (checkout == new)


def test_the_users_own_dots_are_not_taken_for_the_checkout():
    old = new_checkout()
    with chdir(old):
        folder = add_fixture(Path(), Fixture(MODULE, test=f"{old}/t.sh .. ../.."))
    exported = EXPORTERS["pytest"](read_fixture(old / folder), "case", old)
    assert exported.command == "{checkout}/t.sh .. ../.."


@needs("opt-19", "opt-22", "FileCheck-22")
@needs_package("lit")
@pytest.mark.parametrize("joins_a_suite", [False, True])
def test_a_filecheck_test_runs_the_llvm_of_its_own_checkout(joins_a_suite):
    old, suite = new_checkout(), Path("tests")
    install(old, 'exec opt-22 "$@"', "bin/opt")
    install(old, 'exec lli-22 "$@"', "bin/lli")
    fixture = read_fixture(BUILT_IN / "structurizecfg-hoisted-value")
    first, *rest = fixture.reproducer_steps
    steps = (replace(first, words=(f"{old}/bin/opt", *first.words[1:])), *rest)
    command = fixture.reproducer_command.replace(first.words[0], f"{old}/bin/opt")
    with chdir(old):
        if joins_a_suite:
            export(BUILT_IN / "coro-split-19-suspend-result", "lit", suite)
        own = replace(fixture, reproducer_steps=steps, reproducer_command=command)
        test = export(add_fixture(Path("kept"), own), "lit", suite)
    assert "FileCheck" in (old / test).read_text() and files_that_name(old, old / suite) == []
    new = fixed_copy(old)
    install(new, 'exec opt-19 "$@"', "bin/opt")
    assert (passes(old / test), passes(new / test)) == (False, True)
    assert passes(old / test, "--param", "opt=opt-19")
