"""How well causes stand for bugs, and what guidance gains.

    python bench/causes.py faults F,G,... [--seconds 360]
    python bench/causes.py guidance TARGET [--seconds 60] [--seeds 1 2 3 4 5]

Each campaign has one worker, and is interrupted once it has used that many CPU-seconds, so that a
busy machine gives the same figures. The first puts several faults on together, and then runs each
cause's fixture under each fault alone. The second also counts the causes whose fixtures have unlike
signatures, a figure that splitting one signature into several causes cannot raise.
"""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from measure import table

from cfgcut.compiler import load
from cfgcut.fuzz.campaign.summary import Summary, read_summary
from cfgcut.targets.table import open_target
from cfgcut.targets.target import TargetSpec


def campaign(out: Path, seconds: float, *flags: object) -> Summary:
    command = [sys.executable, "-m", "cfgcut.cli", "fuzz", "--out", out, "-j", 1, *flags]
    log = out.with_suffix(".log")
    log.parent.mkdir(exist_ok=True)
    with log.open("w") as file:
        run = psutil.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=file)
    while run.poll() is None and _used(run) < seconds:
        time.sleep(0.5)
    if run.poll() is None:
        run.send_signal(signal.SIGINT)
    if run.wait() != 130:
        sys.exit(log.read_text())
    return read_summary(out)


def _used(root: psutil.Process) -> float:
    total = 0.0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def faults(folder: Path, names: str, seconds: float) -> None:
    summary = campaign(folder / "faults", seconds, "--fault", names)
    alone = {name: open_target(TargetSpec("reference", name)) for name in names.split(",")}
    print(f"{summary.cases:,} cases, {len(summary.findings)} signatures\n")
    rows = [
        (
            ", ".join(name for name, each in alone.items() if each.check(module).failed),
            cause.count,
            "; ".join(cause.evidence.lines()),
        )
        for cause in summary.causes
        for module in [load(cause.shapes[0].module)]
    ]
    table(("Fails under", "Cases", "Evidence"), rows)


def guidance(folder: Path, target: str, seconds: float, seeds: list[int]) -> None:
    def row(seed: int, mode: str) -> tuple[object, ...]:
        flags = ("--target", target, "--seed", seed, f"--{mode}")
        summary = campaign(folder / f"{mode}-{seed}", seconds, *flags)
        failing = sum(finding.count for finding in summary.findings)
        named = {cause.first.signature for cause in summary.causes}
        counts = len(summary.findings), len(summary.causes), len(named)
        return seed, mode, summary.cases, failing, *counts

    rows = (row(seed, mode) for seed in seeds for mode in ("unguided", "guided"))
    table(("Seed", "Mode", "Cases", "Failing", "Signatures", "Causes", "Unlike"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("faults", "guidance"))
    parser.add_argument("name")
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the campaigns")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        if arguments.what == "faults":
            faults(folder, arguments.name, arguments.seconds or 360)
        else:
            guidance(folder, arguments.name, arguments.seconds or 60, arguments.seeds)


if __name__ == "__main__":
    main()
