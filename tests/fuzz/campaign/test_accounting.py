"""Every failing case is accounted for, and a green campaign has tested something."""

import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from campaign_support import THREE_FUNCTIONS, WRONG_LE, WRONG_XOR, Notes, cures, junit, run

from cfgcut.base.errors import Trouble, UserError
from cfgcut.corpus.store import find_fixtures, read_fixture
from cfgcut.fuzz.campaign import dispatch
from cfgcut.fuzz.campaign.settings import Settings
from cfgcut.fuzz.campaign.summary import read_summary
from cfgcut.fuzz.replay import Request, Result, replay
from cfgcut.targets.triage.subjects import parse_subject
from cfgcut.targets.workers.worker import Limits
from support import cfgcut


def test_a_known_miscompile_hides_no_other(compiler):
    settings, known = compiler(f"sed '{WRONG_LE}' \"$1\""), (Path("known/fixtures"),)
    assert cures(run("known", settings, max_findings=1)) == ["avoiding le"]

    alone = run("alone", replace(settings, seed=1), cases=24, known=known, reduce=False)
    (cause,) = alone.causes
    assert cause.known and cause.count == alone.findings[0].count > 1
    assert (alone.new_findings, alone.unexamined, junit("alone").get("failures")) == ([], 0, "0")

    compiler(f"sed '{WRONG_LE}; {WRONG_XOR}' \"$1\"")
    both = run("both", replace(settings, seed=1), cases=24, known=known, max_findings=1)
    assert [finding.signature for finding in both.new_findings] == [alone.findings[0].signature]
    assert cures(both) == ["avoiding xor"] and junit("both").get("failures") == "1"

    # Once it is filed too, the same folder is green, though many cases hold both bugs.
    filed = run("both", Settings(), cases=24, known=(*known, Path("both/fixtures")))
    assert (filed.new_findings, filed.unexamined) == ([], 0)


def test_a_known_crash_hides_no_other_with_the_same_message(compiler):
    def crashing_on(pattern):
        return compiler(f"! grep -qE '{pattern}' \"$1\" || kill -SEGV $$", "")

    run("known", crashing_on(" lshr "), max_findings=1)
    known = (Path("known/fixtures"),)
    assert not run("alone", crashing_on(" lshr "), cases=6, known=known).new_findings
    both = run("both", crashing_on(" lshr | mul "), cases=6, known=known, max_findings=1)
    assert cures(both) == ["avoiding mul"]


def test_cases_wait_as_unexamined_until_a_later_run_gives_each_a_cause(compiler):
    settings = compiler(f"sed '{WRONG_LE}; {WRONG_XOR}' \"$1\"")
    searched = run("x", settings, cases=20, reduce=False)
    assert searched.unexamined == searched.findings[0].count > 4 and not searched.causes
    examined = run("x", Settings(), cases=0)
    assert (examined.unexamined, cures(examined)) == (0, ["avoiding le", "avoiding xor"])
    assert sum(cause.count for cause in examined.causes) == searched.unexamined


@pytest.mark.parametrize(
    ("misdeed", "kind"),
    [
        ("echo 'error: corrupt' >&2; exit 1", "crash"),
        ("exec sed '/ store /d' \"$1\"", "wrong-result"),
    ],
)
def test_a_failure_that_needs_a_batch_is_kept_as_the_smallest_batch(compiler, misdeed, kind):
    settings = compiler(f'if {THREE_FUNCTIONS}; then {misdeed}; fi; cat "$1"')
    (unreduced,) = run("x", settings, max_findings=1, reduce=False).findings
    assert cfgcut("check", unreduced.module, "--target", "t.toml").returncode == 1

    (found,) = run("x", Settings(), max_findings=1).findings
    batch = parse_subject(found.module.read_bytes(), str(found.module))
    assert (found.kind, len(batch.modules), found.blocks) == (kind, 3, 3)
    request = Request(target=settings.targets[0])
    assert [each.result for each in replay([found.fixture], request)] == [Result.OPEN]

    def reproduce():
        command, folder = (
            read_fixture(found.fixture).reproducer_command,
            found.fixture / "reproducer",
        )
        return subprocess.run(command, shell=True, cwd=folder, capture_output=True).returncode

    assert reproduce() != 0
    compiler('cat "$1"')
    assert [each.result for each in replay([found.fixture], request)] == [Result.NOW_PASSES]


def test_a_batch_that_kills_its_worker_is_a_finding(toy, tmp_path):
    settings = Settings(targets=("toy",), blocks=3, options=(("how", "crowded"),))
    (found,) = run(tmp_path, settings, max_findings=1).findings
    assert (found.kind, found.module.suffix, found.blocks) == ("crash", ".cfgs", 2)


def test_a_campaign_of_invalid_cases_is_trouble_until_a_run_tests_something(compiler):
    compiler("echo 'error: licence expired' >&2; exit 1", "invalid_status = 1")
    words = ("fuzz", "--target", "t.toml", "--blocks", 4, "--out", "x", "-j", 1)
    done = cfgcut(*words, "--cases", 6)
    assert done.returncode == 2 and "6 of 6 cases were invalid" in done.stderr
    assert "licence expired" in junit("x").find(".//error").get("message")
    assert run("x", Settings(), cases=0).troubles
    compiler("true", "invalid_status = 1")
    assert not run("x", Settings(), cases=8).troubles and junit("x").get("errors") == "0"


def test_a_campaign_that_runs_no_case_is_trouble(compiler):
    assert "nothing was tested" in run("x", compiler("true", ""), cases=0).troubles[0]


def test_trouble_names_its_case_and_reaches_the_report(compiler):
    settings = compiler("true", "")
    run("x", settings, cases=2)
    # The compiler crashes on case 2, and the machine gives out for good at the next large file.
    full = "echo 'mycc: error: out: Too many open files' >&2; exit 1"
    compiler(
        f'[ -e {Path.cwd()}/broken ] && {{ {full}; }}\ngrep -q " mul " "$1" || exit 0\n'
        f'[ -e {Path.cwd()}/first ] || cp "$1" {Path.cwd()}/first\n'
        f'cmp -s "$1" {Path.cwd()}/first && {{ echo "error: real bug" >&2; exit 1; }}\n'
        f"touch {Path.cwd()}/broken; {full}",
        "",
    )
    with pytest.raises(Trouble, match=r"^case 3: .*Too many open files"):
        run("x", settings, cases=8, reduce=False)
    assert (junit("x").get("failures"), junit("x").get("errors")) == ("1", "1")
    assert "Too many open files" in Path("x/report.html").read_text()


@pytest.mark.parametrize(
    ("slowly", "limits", "flags"),
    [
        ("sleep 30", Limits(0.15), "--timeout 0.15"),
        ("dd if=/dev/zero bs=200M count=1 | sleep 30", Limits(memory=200 << 20), "--memory 200"),
    ],
)
def test_a_case_is_examined_and_kept_with_the_limit_that_it_failed_under(
    compiler, slowly, limits, flags
):
    settings = replace(compiler(f'! grep -q " mul " "$1" || {slowly}', ""), blocks=1)
    run("x", settings, max_findings=1, reduce=False, limits=limits)
    assert flags in junit("x").find(".//failure").text

    (found,) = run("x", Settings(), max_findings=1).findings
    fixture = read_fixture(found.fixture)
    assert fixture.command.endswith(flags) and "does not end" not in fixture.signature
    assert "timeout " not in fixture.reproducer_command
    request = Request(target=settings.targets[0])
    assert [each.result for each in replay([found.fixture], request)] == [Result.OPEN]


def test_a_limit_that_a_failure_does_not_need_is_not_kept(compiler):
    settings = compiler('! grep -q " mul " "$1"', "")
    (found,) = run("x", settings, max_findings=1, limits=Limits(5.0, 900 << 20)).findings
    assert (read_fixture(found.fixture).timeout, read_fixture(found.fixture).memory) == (None, None)


def test_a_stuck_case_is_named_and_waited_for(compiler, monkeypatch):
    monkeypatch.setattr(dispatch, "_STALL_SECONDS", 0.0)
    monkeypatch.setattr(dispatch, "_LEAST_GRACE_SECONDS", 0.0)
    settings, notes = compiler('! grep -q " mul " "$1" || sleep 30', ""), Notes()
    summary = run("x", settings, notes, seconds=0.2, limits=Limits(0.7))
    assert any(
        line.startswith("stalled for") and "case 0 of t.toml" in line for line in notes.lines
    )
    assert [finding.kind for finding in summary.findings] == ["hang"]


def test_the_next_nights_seed_starts_afresh_and_loses_nothing(compiler):
    settings = replace(compiler('! grep -q " mul " "$1"', ""), seed=1)
    (found,) = run("nightly", settings, max_findings=1).findings
    compiler("true", "")
    tonight = run("nightly", replace(settings, seed=2), cases=3)
    assert (tonight.cases, tonight.findings, tonight.settings.seed) == (3, (), 2)
    assert find_fixtures(Path("nightly/fixtures")) == [found.fixture]
    (earlier,) = read_summary(Path("nightly/earlier/seed-1")).findings
    assert (earlier.signature, earlier.fixture.name) == (found.signature, found.fixture.name)
    with pytest.raises(UserError, match="seed 2, not 0"):
        run("nightly", replace(settings, seed=None), cases=3)


def test_a_campaign_on_private_seeds_is_private(compiler):
    Path("seed.cfg").write_text("cfg 1\na:\n  return\n")
    Path("seed.cfg").chmod(0o600)
    run("x", replace(compiler("true", ""), seeds=(str(Path("seed.cfg").absolute()),)), cases=1)
    assert Path("x").stat().st_mode & 0o077 == 0
