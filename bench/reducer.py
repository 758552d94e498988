"""cfgcut against llvm-reduce and spirv-reduce, one test at a time, behind one counting wrapper.

    python bench/reducer.py [CASES] [--only TEXT] [--no-peer] [--large MODULE.ll] [--corpus FOLDER]

CASES holds a folder for each case, with `input.ll` or `input.spv`, and a `test.sh FILE` that exits
with 0 while the failure is there and with 2 on invalid input. Without it, those of
`own_captures.py` are used.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from measure import table
from own_captures import make

from cfgcut.reducer.formats.table import read_document

PEER, OPT = shutil.which("llvm-reduce-22"), shutil.which("opt-22")
WRAPPER = """#!/bin/bash
start=$EPOCHREALTIME
{test} "$1"
status=$?
echo "$(cksum < "$1" | tr ' ' -) $status $start $EPOCHREALTIME" >> {log}
exit $status
"""
VERIFIES_AND_HAS = """#!/bin/sh
{opt} -passes=verify -disable-output "$1" 2>/dev/null || exit 2
grep -qE {pattern} "$1"
"""


class Outcome(NamedTuple):
    calls: int
    distinct: int
    invalid: int
    seconds: float
    cpu_seconds: float
    own_seconds: float
    blocks: int
    instructions: int
    bytes: int


COSTS_AND_SIZES = {
    "calls": "test calls",
    "distinct": "distinct calls",
    "seconds": "wall seconds",
    "cpu_seconds": "CPU seconds",
    "blocks": "blocks left",
    "instructions": "instructions left",
    "bytes": "bytes left",
}


def script(path: Path, text: str) -> Path:
    path.write_text(text)
    path.chmod(0o755)
    return path


def verifying_test(folder: Path, pattern: str) -> Path:
    return script(
        folder / "test.sh", VERIFIES_AND_HAS.format(opt=OPT, pattern=shlex.quote(pattern))
    )


def measure(reducer: str, module: Path, test: Path) -> tuple[Outcome, int]:
    """With the peak memory, in MB, of the largest process."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        log, output = folder / "log", folder / f"out{module.suffix}"
        wrapping = WRAPPER.format(test=shlex.quote(str(test)), log=shlex.quote(str(log)))
        wrapper = script(folder / "wrapper.sh", wrapping)
        options = [module, f"--test={wrapper}", "-j", "1", "-o", output]
        if reducer == "cfgcut":
            command = [sys.executable, "-m", "cfgcut.cli", "reduce", *options]
        elif module.suffix == ".spv":
            command = ["spirv-reduce", module, "-o", output, "--", wrapper]
        else:
            command = [PEER, *options]
        started = time.monotonic()
        with (folder / "said").open("w") as said:
            process = subprocess.Popen(command, cwd=folder, stdout=said, stderr=said)
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        if status or subprocess.run([test, output], capture_output=True, check=False).returncode:
            sys.exit(f"{reducer} lost the failure of {module}:\n{(folder / 'said').read_text()}")
        runs = [line.split() for line in log.read_text().splitlines()]
        in_tests = sum(float(end) - float(start) for _, _, start, end in runs)
        distinct, invalid = len({run[0] for run in runs}), sum(run[1] == "2" for run in runs)
        size = read_document(output).size()
        processor = usage.ru_utime + usage.ru_stime
        costs = (len(runs), distinct, invalid, seconds, processor, seconds - in_tests)
        outcome = Outcome(*costs, *size[:2], output.stat().st_size)
        return outcome, usage.ru_maxrss >> 10


def compare(cases: list[tuple[str, Path, Path]], reducers: list[str]) -> None:
    outcomes: dict[str, list[Outcome]] = {reducer: [] for reducer in reducers}

    def rows():
        for name, module, test in cases:
            for reducer in reducers:
                outcome, megabytes = measure(reducer, module, test)
                outcomes[reducer].append(outcome)
                yield (name, reducer, *outcome, megabytes)
        for reducer, found in outcomes.items() if len(cases) > 1 else ():
            yield ("total", reducer, *map(sum, zip(*found, strict=True)), "")

    header = "Case|Reducer|Calls|Distinct|Invalid|Seconds|CPU|Outside tests|Blocks|Instructions"
    table([*header.split("|"), "Bytes", "Peak MB"], rows())


def corpus(folder: Path, scratch: Path) -> None:
    """Each file must be written back as it was read, and reduce if it verifies."""
    files = sorted(folder.glob("*.ll"))
    same = sum(read_document(path).render() == path.read_bytes() for path in files)
    test = verifying_test(scratch, r"^ +(br|ret|switch) ")
    valid = [path for path in files if not subprocess.run([test, path], check=False).returncode]
    outcomes = [measure("cfgcut", path, test)[0] for path in valid]
    calls, invalid = sum(o.calls for o in outcomes), sum(o.invalid for o in outcomes)
    header = ["Files", "Written back unchanged", "Valid", "Reduced", "Calls", "Invalid"]
    table(header, [(len(files), same, len(valid), len(outcomes), calls, invalid)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="?", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", default="", help="just the cases with this in their name")
    parser.add_argument("--no-peer", action="store_true", help="leave the peers out")
    parser.add_argument("--large", type=Path, help="a big module, reduced while it has a switch")
    parser.add_argument("--corpus", type=Path, help="a folder of .ll files to read and reduce")
    options = parser.parse_args()
    if not (PEER and OPT):
        print("skipped: llvm-reduce-22 and opt-22 are not both on the PATH")
        return
    reducers = ["cfgcut"] + ["peer"] * (not options.no_peer)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if not (options.cases or options.large or options.corpus):
            make(scratch)
            options.cases = scratch
        if options.cases:
            inputs = sorted(
                p for p in options.cases.glob("*/input.*") if options.only in p.parent.name
            )
            compare([(p.parent.name, p, p.with_name("test.sh")) for p in inputs], reducers)
        if options.large:
            test = verifying_test(scratch, "^ +switch ")
            compare([(options.large.name, options.large.resolve(), test)], reducers)
        if options.corpus:
            corpus(options.corpus.resolve(), scratch)


if __name__ == "__main__":
    main()
