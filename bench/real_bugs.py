"""How soon a new campaign finds real bugs in LLVM, and how small it makes them.

    python bench/real_bugs.py [--only structurize|spirv] [--keep DIR]

Each campaign has default settings and one worker. The clock starts before its process does.
"""

import argparse
import json
import math
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from measure import environment_of, table

CFGCUT = [sys.executable, "-m", "cfgcut.cli"]
STRUCTURIZE = ["--target", "llvm-structurize", "--tool", "opt-22"]
LIMIT = "60s"
SEEDS = range(1, 6)


def cfgcut(*arguments: object) -> Any:
    command = [*CFGCUT, *map(str, arguments), "-j", "1", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def waited(out: Path, seed: int, python: str = sys.executable) -> float:
    """Seconds until a new campaign reports a wrong result."""
    command = [python, *CFGCUT[1:], "fuzz", "--out", str(out), *STRUCTURIZE, "--seed", str(seed)]
    start = time.perf_counter()
    with subprocess.Popen(
        [*command, "--time", LIMIT, "--no-reduce", "-j", "1"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=environment_of(python),
    ) as campaign:
        found = any(b"new wrong-result" in line for line in campaign.stderr or ())
        seconds = time.perf_counter() - start
        campaign.send_signal(signal.SIGINT)
        campaign.communicate()
    return seconds if found else math.inf


def first_wrong_result(out: Path, seed: int) -> tuple[object, ...]:
    if (seconds := waited(out, seed)) == math.inf:
        return seed, seconds, "", "nothing", ""
    findings = cfgcut("fuzz", "--out", out, "--cases", 0, "--no-reduce")["findings"]
    finding = next(each for each in findings if each["kind"] == "wrong-result")
    reduced = cfgcut("reduce", finding["module"], *STRUCTURIZE, "-o", out / "reduced.cfg")
    sizes = f"{reduced['before']['blocks']} to {reduced['after']['blocks']}"
    return seed, seconds, finding["first_case"] + 1, finding["signature"].split()[0], sizes


def structurize(scratch: Path) -> None:
    if not shutil.which("opt-22"):
        print("Skipped llvm-structurize: opt-22 is not on the PATH.\n")
        return
    rows = [first_wrong_result(scratch / f"structurize-{seed}", seed) for seed in SEEDS]
    median = ("median", statistics.median(float(str(row[1])) for row in rows), "", "", "")
    table(("Seed", "Seconds to a wrong result", "Cases", "Pass", "Blocks"), [*rows, median])


def spirv(scratch: Path) -> None:
    out = scratch / "spirv"
    found = cfgcut("fuzz", "--out", out, "--target", "llvm-spirv", "--time", LIMIT, "--no-reduce")
    blocks = [each["blocks"] for each in cfgcut("fuzz", "--out", out, "--cases", 0)["findings"]]
    failing = sum(each["count"] for each in found["findings"])
    sizes = (statistics.median(blocks), max(blocks)) if blocks else ("", "")
    row = (found["targets"][0]["version"], found["cases"], failing, len(blocks), *sizes)
    table(("Tools", "Cases", "Failing", "Signatures", "Median blocks", "Most blocks"), [row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("structurize", "spirv"))
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the campaigns")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in (structurize, spirv):
            if arguments.only in (None, part.__name__):
                part(arguments.keep or Path(scratch))


if __name__ == "__main__":
    main()
