import json
import signal
import subprocess
from pathlib import Path

import psutil
from toy_target import BAD

from cfgcut.compiler.ir.text import render
from cfgcut.corpus.fixture import Fixture, Source
from cfgcut.corpus.store import add_fixture
from cfgcut.fuzz.campaign.summary import read_summary
from support import CFGCUT, cfgcut, eventually, is_gone

TOY = ("--target", "toy", "--blocks", "6", "-j", "1")


def test_from_a_fault_to_a_fixture_that_catches_it(tmp_path):
    for package in ("compiler", "fuzz"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("raise SystemExit('the wrong package')")
    flags = ("--fault", "epoch-merge", "--max-findings", 1, "-j", 1, "--profile", "loops")
    done = cfgcut("fuzz", *flags, "--out", "a 'b' é", "--json", cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    (finding,) = json.loads(done.stdout)["findings"]
    assert (finding["target"], finding["kind"]) == ("reference", "unstructured")
    assert finding["blocks"] <= 8
    (cause,) = json.loads(done.stdout)["causes"]
    assert (cause["fixture"], cause["count"]) == (finding["fixture"], finding["count"])
    assert "loop" in cause["needs"]
    assert Path(finding["module"]).parent == Path(finding["fixture"])

    assert cfgcut("replay", finding["fixture"], "--original").returncode == 0
    assert cfgcut("replay", finding["fixture"], "--fault", "epoch-merge").returncode == 1
    checked = cfgcut("check", finding["module"], "--fault", "epoch-merge", "--json")
    assert checked.returncode == 1
    assert json.loads(checked.stdout)["signature"] == finding["signature"]


def running(out):
    """A campaign with no limit, once it has recorded something."""
    command = [CFGCUT, "fuzz", "--out", out, *TOY, "--no-reduce", "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert any("] new " in line or "resuming" in line for line in process.stderr)
    assert eventually(lambda: read_summary(out).cases)
    return process


def test_a_campaign_is_locked_then_killed_then_resumed_then_interrupted(toy, tmp_path):
    with running(tmp_path) as first:
        family = psutil.Process(first.pid).children(recursive=True)
        first.send_signal(signal.SIGSTOP)  # so that it costs nothing meanwhile
        second = cfgcut("fuzz", "--out", tmp_path, *TOY)
        first.kill()
    assert second.returncode == 2
    assert f"in use by another campaign (process {first.pid})" in second.stderr
    assert eventually(lambda: all(is_gone(process.pid) for process in family))

    cases = read_summary(tmp_path).cases
    with running(tmp_path) as resumed:
        grew = eventually(lambda: read_summary(tmp_path).cases > cases)
        resumed.send_signal(signal.SIGINT)
        report = json.loads(resumed.communicate()[0])
    assert grew
    assert (resumed.returncode, report["cases"]) == (130, read_summary(tmp_path).cases)
    assert (tmp_path / "report.html").exists()


def test_a_lock_file_of_the_users_is_left_alone(toy, tmp_path):
    (tmp_path / ".lock").write_text("mine")
    assert cfgcut("fuzz", "--out", tmp_path, "--target", "nosuch").returncode == 2
    sound = cfgcut("fuzz", "--out", tmp_path, "--cases", "1", *TOY, "--option", "how=fine")
    assert sound.returncode == 0, sound.stdout
    assert (tmp_path / ".lock").read_text() == "mine"


def test_an_open_fixture_fails_alone_but_not_in_a_corpus(toy, tmp_path):
    module, signature = Source(".cfg", render(BAD).encode()), "assertion in Toy::lower: no switches"
    folder = add_fixture(tmp_path, Fixture(module, "toy", kind="crash", signature=signature))
    assert cfgcut("replay", folder).returncode == 1
    corpus = cfgcut("replay", tmp_path, "--json")
    assert (corpus.returncode, json.loads(corpus.stdout)["open"]) == (0, 1)


def test_bad_usage_gets_one_message(tmp_path):
    (tmp_path / "bad.cfg").write_text("cfg 1\nentry:\n  jump nowhere\n")
    for arguments, message in (
        (("check", "bad.cfg"), "bad.cfg:3:8"),
        (("fuzz", "--out", "d", "--time", "soon"), "such as 90s"),
        (("report", "."), "no campaign here"),
        (("replay", "."), "holds no fixture"),
    ):
        done = cfgcut(*arguments, cwd=tmp_path)
        assert (done.returncode, done.stdout) == (2, "")
        assert message in done.stderr
        assert "Traceback" not in done.stderr
