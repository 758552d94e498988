"""A campaign's verdict and reports are of this run, and of all that the compiler did in it."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from campaign_support import THREE_FUNCTIONS, WRONG_LE, WRONG_XOR, Notes, cures, junit, run

from cfgcut.base.errors import UserError
from cfgcut.fuzz.campaign.settings import Settings
from cfgcut.targets.workers.worker import Limits

KNOWN = (Path("known/fixtures"),)
COUNTING = "n=$(($(cat {0}/count 2>/dev/null || echo 0) + 1)); echo $n >{0}/count"


def test_the_same_command_tests_the_compiler_as_it_is_now(compiler):
    settings = compiler('cat "$1"')
    assert not run("x", settings, cases=8).findings
    compiler(f"sed '{WRONG_XOR}' \"$1\"")
    again = run("x", settings, cases=8, reduce=False)
    assert (again.cases, [finding.kind for finding in again.new_findings]) == (8, ["wrong-result"])


def test_cases_that_an_earlier_release_only_counted_are_run_again_before_they_pass(compiler):
    settings = compiler(f"sed '{WRONG_LE}' \"$1\"")
    run("known", settings, max_findings=1)
    counted = run("x", settings, cases=6, known=KNOWN).findings[0].count

    def forget_the_list():
        with closing(sqlite3.connect("x/campaign.sqlite")) as database, database:
            database.execute("DELETE FROM failures")
            database.execute("UPDATE targets SET relisted = 0")

    forget_the_list()
    alone = run("x", Settings(), cases=0, known=KNOWN)
    assert (alone.cases, alone.new_findings, alone.findings[0].count) == (6, [], counted)
    forget_the_list()
    compiler(f"sed '{WRONG_LE}; {WRONG_XOR}' \"$1\"")
    assert cures(run("x", Settings(), cases=0, known=KNOWN, max_findings=1)) == ["avoiding xor"]


def test_a_crash_of_one_case_hides_no_other_crash_of_its_batch(compiler):
    crowded = f"if {THREE_FUNCTIONS}; then echo 'error: corrupt' >&2; exit 1; fi"
    alone = "if grep -q ' mul ' \"$1\"; then echo 'error: bad mul' >&2; exit 1; fi"
    found = run("x", compiler(f'{crowded}\n{alone}\ncat "$1"'), cases=8, reduce=False).findings
    assert sorted(finding.signature for finding in found) == ["bad mul", "corrupt"]


def test_a_hang_that_comes_now_and_then_is_counted_and_kept(compiler):
    settings = compiler(f"{COUNTING.format(Path.cwd())}; [ $n != 4 ] || sleep 30", "")
    summary = run("x", settings, cases=6, limits=Limits(0.5))
    assert (summary.targets[0].flaky, summary.findings) == (1, ())
    assert len(list(Path("x/flaky").iterdir())) == 1


def test_a_known_bug_that_shows_only_now_and_then_is_still_known(compiler):
    crash = '! grep -q " mul " "$1" || kill -SEGV $$'
    run("known", compiler(crash, ""), max_findings=1)
    settings = compiler(f"{COUNTING.format(Path.cwd())}; [ $n -gt 4 ] || exit 0; {crash}", "")
    notes = Notes()
    assert not run("x", settings, notes, cases=3, known=KNOWN).new_findings
    assert not any("does not fail here" in line for line in notes.lines)


def test_a_refused_run_leaves_no_green_report(compiler):
    settings = compiler("true", "")
    run("x", settings, cases=2)
    with pytest.raises(UserError):
        run("x", replace(settings, blocks=9), cases=4)
    assert junit("x").get("errors") == "1"


def test_no_report_holds_a_secret_that_the_compiler_prints(compiler, monkeypatch):
    monkeypatch.setenv("CI_TOKEN", "inherited-value")
    settings = compiler('! grep -q " mul " "$1" || { echo "error: $KEY $CI_TOKEN" >&2; exit 1; }')
    Path("t.toml").write_text('input = "ll"\ncommand = "KEY=assigned-value sh {here}/mycc {input}"')
    assert run("x", settings, max_findings=1).findings
    stored = b"".join(path.read_bytes() for path in Path("x").rglob("*") if path.is_file())
    assert b"inherited-value" not in stored and b"assigned-value" not in stored
