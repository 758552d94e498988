"""How soon the fuzzer finds each fault of the reference compiler, and how far it reduces it.

    python bench/faults.py [FAULT]... [--seeds 5] [--limit 60] [--no-reduce]

Each figure is a median over seeds. Every run is `cfgcut fuzz -j 1 --max-findings 1` from a cold
start, with the default profile and no seed module. Seconds include starting Python.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from statistics import geometric_mean, median
from typing import Any

from measure import cpu_seconds, table

from cfgcut.targets.faults import FAULTS, find_fault


@dataclass(frozen=True)
class Hunt:
    cases: float = math.inf
    seconds: float = math.inf
    cpu: float = math.inf
    blocks: float = math.inf


def fuzz(out: str, *flags: object) -> Any:
    command = [sys.executable, "-m", "cfgcut.cli", "fuzz", "--out", out, "--json", "-j", 1, *flags]
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    return json.loads(done.stdout)["findings"]


def hunt(fault: str, seed: int, mode: str, limit: float, reduce: bool) -> Hunt:
    with tempfile.TemporaryDirectory() as out:
        start, cpu = time.monotonic(), cpu_seconds()
        flags = ("--fault", fault, "--seed", seed, mode, "--time", limit, "--max-findings", 1)
        findings = fuzz(out, *flags, "--no-reduce")
        seconds, cpu = time.monotonic() - start, cpu_seconds() - cpu
        if not findings:
            return Hunt()
        blocks = fuzz(out, "--cases", 0)[0]["blocks"] if reduce else math.nan
        return Hunt(findings[0]["first_case"] + 1, seconds, cpu, blocks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", default=[fault.name for fault in FAULTS])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--limit", type=float, default=60.0, help="seconds for one search")
    parser.add_argument("--no-reduce", action="store_true")
    arguments = parser.parse_args()
    seeds, limit = range(1, arguments.seeds + 1), arguments.limit
    hunts: dict[str, list[Hunt]] = {"--unguided": []}

    def row(name: str) -> tuple[object, ...]:
        reduce = not arguments.no_reduce
        plain = [hunt(name, seed, "--unguided", limit, reduce) for seed in seeds]
        hunts["--unguided"] += plain
        return (
            f"`{name}`" + " (silent)" * find_fault(name).silent,
            median(h.cases for h in plain),
            median(h.cpu for h in plain),
            median(h.seconds for h in plain),
            max(h.seconds for h in plain),
            median(h.blocks for h in plain),
            max(h.blocks for h in plain),
        )

    header = ("Fault", "Cases", "CPU-seconds", "Seconds", "Slowest", "Reduced blocks", "Largest")
    table(header, map(row, arguments.faults))
    header = ("All runs", "Found", "Median seconds", "Median CPU-seconds")
    table((*header, "Cases, geometric mean"), (_overall(*item) for item in hunts.items()))


def _overall(mode: str, hunts: list[Hunt]) -> tuple[object, ...]:
    found = [h.cases for h in hunts if h.cases < math.inf]
    return (
        mode.removeprefix("--"),
        f"{len(found)} of {len(hunts)}",
        median(h.seconds for h in hunts),
        median(h.cpu for h in hunts),
        geometric_mean(found) if found else math.nan,
    )


if __name__ == "__main__":
    main()
