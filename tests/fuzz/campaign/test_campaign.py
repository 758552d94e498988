import errno
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from toy_target import BAD, has

from cfgcut.compiler.errors import UserError
from cfgcut.compiler.ir import Switch, Unreachable
from cfgcut.compiler.ir.text import load, render
from cfgcut.corpus.store import find_fixtures, read_fixture
from cfgcut.fuzz.campaign import recorder
from cfgcut.fuzz.campaign.history import rebuild_case
from cfgcut.fuzz.campaign.run import run_campaign
from cfgcut.fuzz.campaign.settings import RunOptions, Settings
from cfgcut.fuzz.campaign.summary import read_summary

pytestmark = pytest.mark.usefixtures("toy")

TOY = Settings(targets=("toy",), blocks=6, guided=False)


def run(folder, settings=TOY, **options):
    return run_campaign(folder, settings, RunOptions(**{"jobs": 1, "reduce": False, **options}))


def tally(summary):
    return [(f.signature, f.count, f.first_case) for f in summary.findings]


def rebuilt_counts(folder, cases):
    """What the toy must have found, worked out from the cases as `cfgcut case` rebuilds them."""
    modules = [rebuild_case(folder, number) for number in range(cases)]
    crashes = sum(has(module, Switch) for module in modules)
    traps = sum(has(module, Unreachable) and not has(module, Switch) for module in modules)
    return {kind: count for kind, count in (("crash", crashes), ("wrong-result", traps)) if count}


def test_each_crash_is_traced_to_its_case_however_the_work_is_cut(tmp_path):
    whole = run(tmp_path / "whole", cases=40)
    assert {f.kind: f.count for f in whole.findings} == rebuilt_counts(tmp_path / "whole", 40)
    run(tmp_path / "parts", cases=13)
    parts = run(tmp_path / "parts", Settings(), cases=40, jobs=2)
    assert (parts.cases, tally(parts)) == (40, tally(whole))


def test_a_guided_case_is_rebuilt_as_it_was_run(tmp_path):
    (tmp_path / "seed.cfg").write_text(render(BAD))
    settings = replace(TOY, guided=None, seeds=(str(tmp_path / "seed.cfg"),))
    run(tmp_path / "out", replace(settings, options=(("how", "markup"),)), cases=25)
    summary = run(tmp_path / "out", Settings(), cases=60)
    assert {f.kind: f.count for f in summary.findings} == rebuilt_counts(tmp_path / "out", 60)
    sizes = [len(rebuild_case(tmp_path / "out", number).blocks) for number in range(60)]
    assert sizes[0] == len(BAD.blocks)
    assert len(set(sizes)) > 3  # fresh cases all have 6 blocks


def test_a_finding_is_reduced_later_and_then_only_counted_where_it_is_known(tmp_path):
    (found,) = run(tmp_path / "a", max_findings=1).findings
    assert (found.fixture, found.count) == (None, 1)
    assert has(load(found.module), Switch)

    summary = run(tmp_path / "a", cases=0, reduce=True)
    (found,) = summary.findings
    fixture = read_fixture(found.fixture)
    assert summary.cases == found.first_case + 1
    assert found.blocks == len(load(found.module).blocks) <= 2
    assert (fixture.signature, fixture.diagnosis) == (found.signature, "the switch did it")
    assert "toycc input.cfg" in (found.fixture / "report.md").read_text()

    again = run(tmp_path / "b", cases=summary.cases, reduce=True, known=(tmp_path / "a",))
    assert (again.new_findings, again.shapes) == ([], 0)
    assert again.findings[0].fixture == found.fixture


@pytest.mark.parametrize("step", ["add_fixture", "publish"])
def test_a_full_disk_at_either_step_leaves_one_whole_fixture(tmp_path, monkeypatch, step):
    real = getattr(recorder, step)

    def fail(*arguments):
        if step == "add_fixture":
            real(*arguments)  # staged, but never recorded
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(recorder, step, fail)
        with pytest.raises(UserError, match=r"No space left.*same command to resume"):
            run(tmp_path, max_findings=1, reduce=True)
    assert not (tmp_path / "fixtures").exists()
    (found,) = run(tmp_path, max_findings=1, reduce=True).findings
    assert find_fixtures(tmp_path) == [found.fixture]
    assert not (tmp_path / ".staging").exists()


def test_a_failure_that_does_not_repeat_is_set_aside(tmp_path):
    summary = run(tmp_path, replace(TOY, options=(("how", "once"),)), cases=4)
    assert [finding for finding in summary.findings if finding.kind == "crash"] == []
    assert summary.targets[0].flaky == 1
    (kept,) = (tmp_path / "flaky").iterdir()
    assert load(kept).blocks


def test_a_folder_that_cannot_be_resumed_keeps_its_results(tmp_path):
    before = run(tmp_path / "a", cases=3)
    with pytest.raises(UserError, match="has blocks 6, not 7; seed 0, not 1"):
        run(tmp_path / "a", replace(TOY, blocks=7, seed=1), cases=9)
    with pytest.raises(UserError, match="has blocks 6, not unset"):
        run(tmp_path / "a", replace(TOY, blocks=None), cases=9)
    after = read_summary(tmp_path / "a")
    assert "has blocks 6, not unset" in after.stopped_by  # so that its report is not green
    assert replace(after, stopped_by="") == before

    shutil.copytree(tmp_path / "a", tmp_path / "b")
    with closing(sqlite3.connect(tmp_path / "a" / "campaign.sqlite")) as store:
        store.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="a newer cfgcut"):
        run(tmp_path / "a", cases=9)
    (tmp_path / "b" / "campaign.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(UserError, match="damaged"):
        run(tmp_path / "b", cases=9)
    (tmp_path / "b" / "campaign.sqlite").unlink()
    with pytest.raises(UserError, match=r"would overwrite report\.html"):
        run(tmp_path / "b", cases=9)


def test_a_mistyped_target_leaves_nothing_behind(tmp_path):
    with pytest.raises(UserError, match="no target is called"):
        run(tmp_path / "out", Settings(targets=("tyo",)), cases=1)
    assert not (tmp_path / "out").exists()


def test_among_several_targets_an_option_goes_to_those_that_have_it():
    settings = Settings(targets=("reference", "llvm-o2"), options=(("tool", "opt-19"),))
    assert [spec.option("tool") for spec in settings.specs()] == [None, "opt-19"]


def test_guidance_gets_past_a_cause_and_its_cases_can_be_rebuilt(tmp_path):
    # With `how=markup` the toy reports its crash and lives, which saves a fork for each case.
    settings = replace(TOY, guided=True, blocks=8, options=(("how", "markup"),))
    first = run(tmp_path, settings, max_findings=1, reduce=True)
    (cause,) = first.causes
    assert "switch" in cause.evidence.needs and cause.count == first.findings[0].count
    summary = run(tmp_path, Settings(), cases=160, reduce=True)
    assert {f.kind: f.count for f in summary.findings} == rebuilt_counts(tmp_path, 160)
    assert any("next" in rebuild_case(tmp_path, k).by_label() for k in range(160))  # a cure
    assert sum(shape.count for shape in summary.findings[0].shapes) == 1


def test_other_options_are_tried_as_evidence(tmp_path):
    settings = replace(TOY, versus=(("how", "fine"), ("how", "throw")))
    (cause,) = run(tmp_path, settings, max_findings=1, reduce=True).causes
    assert cause.evidence.passes_with == {"how=fine"}
    assert cause.evidence.cures == {"lowering the switches"}
