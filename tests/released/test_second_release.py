"""What release 0.2.0 wrote. It made all that is in `0.2.0/`, so never remake that.

Its two fixtures' absolute paths have been made relative, and their pictures left out.
"""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cfgcut.compiler.ir.text import render
from cfgcut.corpus import find_fixtures, read_fixture
from cfgcut.fuzz.campaign.history import rebuild_case
from cfgcut.fuzz.campaign.run import run_campaign
from cfgcut.fuzz.campaign.settings import RunOptions, Settings
from cfgcut.fuzz.campaign.summary import read_summary
from cfgcut.fuzz.replay import Request, Result, replay
from support import cfgcut, needs

RELEASE = Path(__file__).with_name("0.2.0")


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def test_a_module_computes_what_it_did():
    assert digest(cfgcut("run", RELEASE / "calls.cfg").stdout) == "5e21bec925f6"


@pytest.mark.parametrize("name", ["slow", pytest.param("steps", marks=needs("llvm-as-22"))])
def test_a_fixture_of_a_target_file_fails_as_recorded(name):
    """The first was signed "does not end", and the second blamed the last of its two stages."""
    (folder,) = (each for each in find_fixtures(RELEASE / "fixtures") if name in each.name)
    (replayed,) = replay([folder], Request(target=str(RELEASE / f"{name}.toml")))
    assert replayed.result is Result.OPEN, replayed.note
    assert replayed.verdict.signature != read_fixture(folder).signature


def test_a_guided_campaign_that_was_killed_opens_and_resumes(tmp_path):
    """After 192 cases, with three findings reduced and twelve samples waiting."""
    folder = shutil.copytree(RELEASE / "campaign", tmp_path / "campaign")
    before = read_summary(folder)
    assert (before.cases, [finding.count for finding in before.findings]) == (192, [7, 4, 4])
    assert (before.shapes, before.unexamined) == (3, 12)

    again = Settings(fault="outer-continue,shared-case-missed", blocks=10, seed=4, guided=True)
    after = run_campaign(folder, again, RunOptions(cases=200, jobs=1))
    assert (after.cases, after.unexamined) == (200, 0)
    assert sum(cause.count for cause in after.causes) == sum(f.count for f in after.findings)
    kept = {shape.fixture for finding in after.findings for shape in finding.shapes}
    assert kept >= {finding.fixture for finding in before.findings}
    for number, wanted in json.loads((RELEASE / "cases.json").read_text()).items():
        text = render(rebuild_case(folder, int(number)))
        as_version_1 = text.replace("cfg 2", "cfg 1", 1)  # that release wrote the oldest it could
        assert wanted in (digest(text), digest(as_version_1)), number


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_upgraded_store_has_a_fresh_ones_schema(tmp_path, release):
    def schema_after_a_run(folder):
        run_campaign(folder, Settings(), RunOptions(cases=0, jobs=1, reduce=False))
        with closing(sqlite3.connect(folder / "campaign.sqlite")) as store:
            return sorted(store.execute("SELECT type, name, sql FROM sqlite_master"), key=str)

    old = shutil.copytree(RELEASE.with_name(release) / "campaign", tmp_path / "old")
    assert schema_after_a_run(old) == schema_after_a_run(tmp_path / "fresh")
