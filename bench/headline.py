"""The manual's two tables: cfgcut beside its peers, and where a campaign's time goes.

    python bench/headline.py [--against PYTHON] [--only PART]...

With PYTHON, which has another release installed, that release is a peer too. Every pair is measured
side by side, on one core, with one worker, 60-block cases and default options. A pair whose tool is
missing is left out.
"""

import argparse
import contextlib
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import generator
import own_captures
import real_bugs
import throughput
from measure import keep_to_one_core, table

import reducer

Pair = tuple[str, float, float, str]
"""What is measured, cfgcut's figure, the peer's, and the peer."""

RELEASE = "the other release"
SECONDS = 30
_SMALL_CAMPAIGN = 200


def reducing(_: str | None) -> Iterator[Pair]:
    if not (reducer.PEER and reducer.OPT):
        return
    own_captures.make(Path.cwd())
    inputs = sorted(Path.cwd().glob("*/input.*"))
    ours, theirs = (
        [reducer.measure(who, path, path.with_name("test.sh"))[0] for path in inputs]
        for who in ("cfgcut", "peer")
    )
    for field, title in reducer.COSTS_AND_SIZES.items():
        totals = (sum(getattr(each, field) for each in side) for side in (ours, theirs))
        yield f"Reducing {len(inputs)} captures: {title}", *totals, "llvm-reduce, spirv-reduce"


def fuzzing(release: str | None) -> Iterator[Pair]:
    if not shutil.which("opt-22"):
        return
    ours = _per_second(lambda: throughput.ours(SECONDS))
    script = _per_second(lambda: throughput.repeat(throughput.scripted, SECONDS))
    yield "`llvm-structurize`: cases a second", ours, script, "a process for each tool and case"
    if release:
        medians = map(_seconds_to_a_wrong_result, (sys.executable, release))
        yield "Seconds to its first wrong result, median of 5 seeds", *medians, RELEASE


def rates(release: str | None) -> Iterator[Pair]:
    for target in ("llvm-structurize", "spirv-opt", "spirv-cross") if release else ():
        pair = [
            throughput.rate(target, python, 2 * SECONDS) for python in (sys.executable, release)
        ]
        if all(pair):
            yield f"`{target}`: cases a second", *pair, RELEASE


def generating(release: str | None) -> Iterator[Pair]:
    if release:
        before, now = generator.compared(200, release)
        yield "Milliseconds to generate, interpret and emit a case", now[-1], before[-1], RELEASE


def resuming(_: str | None) -> Iterator[Pair]:
    command = ("fuzz", "--out", "resumed", "--target", "llvm-spirv", "--seed", 1, "--no-reduce")
    laps = []
    for cases in (_SMALL_CAMPAIGN, 10 * _SMALL_CAMPAIGN):
        if (held := real_bugs.cfgcut(*command, "--cases", cases)["cases"]) != cases:
            sys.exit(f"the campaign holds {held} cases, not {cases}")
        start = time.perf_counter()
        real_bugs.cfgcut(*command, "--cases", 0)
        laps.append(time.perf_counter() - start)
    yield f"Seconds to resume and report {cases:,} cases", *laps[::-1], "a tenth of the cases"


def _per_second(run: Callable[[], throughput.Tally]) -> float:
    start = time.perf_counter()
    return run()[0] / (time.perf_counter() - start)


def _seconds_to_a_wrong_result(python: str) -> float:
    folders = {seed: Path(tempfile.mkdtemp(dir="."), "out") for seed in real_bugs.SEEDS}
    return statistics.median(real_bugs.waited(out, seed, python) for seed, out in folders.items())


PARTS = {part.__name__: part for part in (reducing, fuzzing, rates, generating, resuming)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="PYTHON", type=lambda text: str(Path(text).absolute()))
    parser.add_argument("--only", action="append", choices=(*PARTS, "shares"))
    options = parser.parse_args()
    wanted = options.only or (*PARTS, "shares")
    keep_to_one_core()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        pairs = (pair for name in PARTS if name in wanted for pair in PARTS[name](options.against))
        rows = ((what, ours, theirs, ours / theirs, peer) for what, ours, theirs, peer in pairs)
        table(("Measure", "cfgcut", "Peer", "Ratio", "The peer"), rows)
        if "shares" in wanted:
            throughput.shares()


if __name__ == "__main__":
    main()
