"""Whether campaigns survive kills, scale, agree with a cluster, and last.

    python bench/campaigns.py [kills] [scaling] [cluster] [soak [--minutes 30] [--target T]]

With no argument it runs all but the soak. The target is `llvm-spirv`, which often crashes.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import random
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil
from measure import table

from cfgcut.compiler.errors import UserError
from cfgcut.corpus.store import read_fixture
from cfgcut.fuzz.campaign.summary import Summary, read_summary

TARGET = "llvm-spirv"
MARK = ("CFGCUT_BENCH", secrets.token_hex(8))
MIB = 1 << 20


def start(out: Path, *flags: object, target: str = TARGET, **env: str) -> subprocess.Popen[bytes]:
    command = [
        sys.executable,
        "-m",
        "cfgcut.cli",
        "fuzz",
        "--json",
        "--out",
        out,
        "--target",
        target,
    ]
    return subprocess.Popen(
        [*map(str, command), *map(str, flags)],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, MARK[0]: MARK[1], **env},
    )


def result(campaign: subprocess.Popen[bytes]) -> Any:
    return json.loads(campaign.communicate()[0])


def tally(report: Any) -> list[tuple[str, str, int, int]]:
    return sorted(
        (f["kind"], f["signature"], f["count"], f["first_case"]) for f in report["findings"]
    )


def so_far(out: Path) -> Summary | None:
    try:
        return read_summary(out)
    except UserError:  # not created yet
        return None


def recorded_seconds(out: Path) -> float:
    summary = so_far(out)
    return summary.seconds if summary else 0.0


def survivors() -> int:
    """Processes that a campaign started and that are alive two seconds from now."""
    deadline = time.monotonic() + 2
    while True:
        everyone = psutil.process_iter(["environ"])
        alive = sum((p.info["environ"] or {}).get(MARK[0]) == MARK[1] for p in everyone)
        if not alive or time.monotonic() > deadline:
            return alive
        time.sleep(0.05)


def broken_fixtures(out: Path) -> int:
    broken = 0
    for folder in (out / "fixtures").glob("*"):
        try:
            read_fixture(folder)
        except UserError:
            broken += 1
    return broken


def kills(scratch: Path, count: int = 20) -> None:
    out, temporary, rng = scratch / "killed", scratch / "tmp", random.Random(0)
    temporary.mkdir()
    left = broken = lost = 0
    seen: set[str] = set()
    for _ in range(count):
        campaign = start(out, "-j", 2, "--time", "10m", TMPDIR=str(temporary))
        if rng.random() < 0.8:  # past the start, however slow this machine is
            before = recorded_seconds(out)
            while recorded_seconds(out) == before:
                time.sleep(0.05)
        time.sleep(rng.uniform(0, 4))
        campaign.kill()
        campaign.communicate()
        left += survivors()
        broken += broken_fixtures(out)
        summary = so_far(out)
        now = {finding.signature for finding in summary.findings} if summary else set()
        lost, seen = lost + len(seen - now), now
    resumed = result(start(out, "--cases", 0, "-j", 2))
    control = result(start(scratch / "control", "--cases", resumed["cases"], "--no-reduce"))
    recorded = {shape["fixture"] for finding in resumed["findings"] for shape in finding["shapes"]}
    on_disk = {str(folder) for folder in (out / "fixtures").iterdir()}
    rows = [
        ("Kills", count),
        ("Cases, findings, fixtures", f"{resumed['cases']}, {len(tally(resumed))}, {len(on_disk)}"),
        ("Same findings and counts as a run with no kill", tally(resumed) == tally(control)),
        ("Findings lost", lost),
        ("Fixtures half-written", broken + broken_fixtures(out)),
        ("Fixtures doubled or missing", len(recorded ^ on_disk)),
        ("Processes left behind", left),
        ("Temporary files left behind", len(list(temporary.iterdir()))),
    ]
    table(("After `kill -9` and resume", ""), [(name, str(value)) for name, value in rows])


def scaling(scratch: Path, seconds: int = 20) -> None:
    rows = []
    for target in ("reference", TARGET):
        rates = []
        for jobs in (1, 2):
            flags = ("--time", seconds, "--no-reduce", "-j", jobs)
            report = result(start(scratch / f"{target}-{jobs}", *flags, target=target))
            rates.append(report["cases"] / report["seconds"])
        rows.append((target, *rates, rates[1] / rates[0]))
    table(("Target", "Cases a second, one worker", "Two workers", "Ratio"), rows)


@contextlib.contextmanager
def dask(folder: Path, *arguments: object) -> Iterator[subprocess.Popen[bytes]]:
    folder.mkdir()
    command = [sys.executable, "-m", "dask", *map(str, arguments), "--host", "127.0.0.1"]
    with subprocess.Popen(
        [*command, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
        cwd=folder,
        stderr=subprocess.DEVNULL,
        env={**os.environ, MARK[0]: MARK[1], "TMPDIR": str(folder)},
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def cluster(scratch: Path, cases: int = 600) -> None:
    if importlib.util.find_spec("distributed") is None:
        print("Skipped the cluster: Dask is not installed.\n")
        return
    out, contact = scratch / "clustered", scratch / "scheduler.json"
    flags = ("--cases", cases, "--unguided", "--no-reduce")
    worker = ("worker", "--scheduler-file", contact, "--nthreads", 1, "--no-nanny")
    with (
        dask(scratch / "scheduler", "scheduler", "--port", 0, "--scheduler-file", contact),
        dask(scratch / "first", *worker) as first,
        dask(scratch / "second", *worker),
    ):
        while not (contact.exists() and contact.read_text().endswith("}")):
            time.sleep(0.1)
        campaign = start(out, *flags, "--cluster", json.loads(contact.read_text())["address"])
        while campaign.poll() is None and not ((now := so_far(out)) and now.cases >= cases // 2):
            time.sleep(0.05)
        was_working, killed_at = bool(psutil.Process(first.pid).children()), read_summary(out).cases
        first.kill()
        remote = result(campaign)
    left = survivors()
    local = result(start(scratch / "local", *flags))
    rows = [
        ("Cases", remote["cases"]),
        ("One killed after case", killed_at),
        ("It had taken part", was_working),
        ("Findings on the cluster, and locally", f"{len(tally(remote))}, {len(tally(local))}"),
        ("Same signatures, counts and first cases", tally(remote) == tally(local)),
        ("Processes left behind", left),
    ]
    table(("Two Dask workers", ""), [(name, str(value)) for name, value in rows])


def soak(scratch: Path, minutes: float, out: Path | None, target: str) -> None:
    out, temporary = out or scratch / "soak", scratch / "soak-tmp"
    temporary.mkdir()
    campaign = start(out, "-j", 1, "--time", 60 * minutes + 5, target=target, TMPDIR=str(temporary))
    header = ("Minute", "Cases", "Cases a CPU-second", "Memory, MiB", "Store, MiB")
    header += ("Temporary, MiB", "Fixtures and report, MiB", "Findings", "Shapes")
    table(header, _soak_rows(psutil.Process(campaign.pid), out, temporary, minutes))
    result(campaign)


def _soak_rows(
    campaign: psutil.Process, out: Path, temporary: Path, minutes: float, periods: int = 6
) -> Iterator[tuple[object, ...]]:
    begun, cases, cpu = time.monotonic(), 0, 0.0
    for period in range(1, periods + 1):
        memory = []
        while time.monotonic() < begun + 60 * minutes * period / periods:
            time.sleep(2)
            memory.append(_total(campaign, _resident))
        summary, cpu_now = read_summary(out), _total(campaign, lambda p: sum(p.cpu_times()[:4]))
        store = _size(out, "campaign.sqlite*")
        yield (
            minutes * period / periods,
            summary.cases,
            (summary.cases - cases) / (cpu_now - cpu),
            sorted(memory)[len(memory) // 2] / MIB,
            store,
            _size(temporary, "*"),
            _size(out, "*") - store,
            len(summary.findings),
            summary.shapes,
        )
        cases, cpu = summary.cases, cpu_now


def _resident(process: psutil.Process) -> float:
    """With shared pages divided among their users, where the system can tell."""
    memory = process.memory_full_info()
    return float(getattr(memory, "pss", memory.rss))


def _total(root: psutil.Process, measure: Any) -> float:
    total = 0.0
    for process in (root, *root.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += measure(process)
    return total


def _size(folder: Path, pattern: str) -> float:
    total = 0
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with contextlib.suppress(FileNotFoundError):
                total += path.stat().st_size if path.match(pattern) else 0
    return total / MIB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=["kills", "scaling", "cluster"])
    parser.add_argument("--minutes", type=float, default=30.0, help="of the soak")
    parser.add_argument("--target", default=TARGET, help="of the soak")
    parser.add_argument("--out", type=Path, help="where to keep the soak's campaign")
    arguments = parser.parse_args()
    checks = {
        "kills": kills,
        "scaling": scaling,
        "cluster": cluster,
        "soak": lambda scratch: soak(scratch, arguments.minutes, arguments.out, arguments.target),
    }
    if unknown := set(arguments.checks) - set(checks):
        parser.error(f"no check is called {unknown.pop()}; choose from {', '.join(checks)}")
    for name in arguments.checks:
        with tempfile.TemporaryDirectory() as scratch:
            checks[name](Path(scratch))


if __name__ == "__main__":
    main()
