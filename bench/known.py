"""Checks that known bugs keep a nightly run green, and hide no new bug with their signature.

    known.py green [--time 10m] [--seeds N ...]
    known.py planted [--seeds N ...]

Both run `llvm-structurize` on `opt-22`, with cfgcut's own corpus as `--known`. `planted` adds a
second miscompile after `structurizecfg`, where it has the signature of a known one.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from cfgcut.corpus.store import BUILT_IN

PLANTS = {
    "in the payload": "s/ ashr i32 / lshr i32 /",
    "in the graph": (
        r"s/^\(  br i1 [^,]*\), label \(%Flow9\), label \(.*\)$/\1, label \3, label \2/"
    ),
}
WRAPPER = """#!/bin/sh
case "$*" in
*structurizecfg*) output=$(opt-22 "$@") || exit; printf '%s\\n' "$output" | sed '{}' ;;
*) exec opt-22 "$@" ;;
esac
"""


def campaign(tool: str, seed: int, *limits: str) -> tuple[int, float, dict[str, Any]]:
    """Its exit status, its wall time and its summary."""
    with tempfile.TemporaryDirectory() as folder:
        words = [sys.executable, "-m", "cfgcut.cli", "fuzz", "--target", "llvm-structurize"]
        words += ["--tool", tool, "--known", str(BUILT_IN), "--seed", str(seed), *limits]
        start = time.monotonic()
        done = subprocess.run(
            [*words, "--out", f"{folder}/out", "--json"], stdout=subprocess.PIPE, check=False
        )
        return done.returncode, time.monotonic() - start, json.loads(done.stdout)


def row(title: str, status: int, seconds: float, summary: dict[str, Any]) -> str:
    known = sum(cause["count"] for cause in summary["causes"] if cause["known"])
    new = [
        f"{cause['signatures'][0]['signature']} (cured by: {', '.join(cause['cures'])})"
        for cause in summary["causes"]
        if not cause["known"]
    ]
    cells = (title, status, f"{seconds:.0f}", summary["cases"], known, "; ".join(new))
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["green", "planted"])
    parser.add_argument("--time", default="10m")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    arguments = parser.parse_args()
    print("| Run | Exit status | Seconds | Cases | Known failures | New causes |")
    print("|---|---|---|---|---|---|")
    for seed in arguments.seeds:
        if arguments.mode == "green":
            result = campaign("opt-22", seed, "--time", arguments.time)
            print(row(f"Seed {seed}", *result), flush=True)
            continue
        for name, edit in PLANTS.items():
            with tempfile.TemporaryDirectory() as folder:
                (tool := Path(folder, "planted-opt")).write_text(WRAPPER.format(edit))
                tool.chmod(0o755)
                result = campaign(str(tool), seed, "--time", "5m", "--max-findings", "1")
            print(row(f"Seed {seed}, a bug {name}", *result), flush=True)


if __name__ == "__main__":
    main()
