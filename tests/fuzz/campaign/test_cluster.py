import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from cfgcut.fuzz.campaign.run import Observer, run_campaign
from cfgcut.fuzz.campaign.settings import RunOptions, Settings
from support import CFGCUT, eventually, needs_package

pytestmark = [needs_package("distributed"), pytest.mark.usefixtures("toy")]

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def dask(folder, *arguments):
    command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", "contact", *LOOPBACK]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_cluster_that_loses_a_worker_finds_what_one_machine_does(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    settings, contact = Settings(targets=("toy",), blocks=6, guided=False), tmp_path / "contact"
    worker = ("worker", "--nthreads", "1", "--no-nanny")
    with dask(tmp_path, "scheduler", "--port", "0"), ExitStack() as workers:
        first = workers.enter_context(dask(tmp_path, *worker))

        class Saboteur(Observer):
            def note(self, text):
                if text.startswith("new ") and first.poll() is None:
                    first.kill()
                    first.wait()
                    workers.enter_context(dask(tmp_path, *worker))

        assert eventually(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        options = RunOptions(cases=30, reduce=False, cluster=address)
        remote = run_campaign(tmp_path / "remote", settings, options, Saboteur())
        assert first.poll() is not None
    local = run_campaign(tmp_path / "local", settings, RunOptions(cases=30, reduce=False, jobs=1))
    tallies = [[(f.signature, f.count, f.blocks) for f in s.findings] for s in (remote, local)]
    assert tallies[0] == tallies[1] != []


def test_a_lost_scheduler_gives_one_message(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    contact, worker = tmp_path / "contact", ("worker", "--nthreads", "1", "--no-nanny")
    with dask(tmp_path, "scheduler", "--port", "0") as scheduler, dask(tmp_path, *worker):
        assert eventually(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        words = [CFGCUT, "fuzz", "--blocks", "6", "--out", tmp_path / "out", "--cluster", address]
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as campaign:
            assert any("reference: " in line for line in campaign.stderr)
            scheduler.kill()
            said = campaign.stderr.read()
    assert campaign.returncode == 2
    assert said == f"cfgcut: lost the Dask scheduler at {address}; run again to resume\n"
