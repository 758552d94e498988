"""Cases a second through LLVM's structurizing pipeline on one core, beside other ways to fuzz it;
and where each target's time goes.

    python bench/throughput.py [--seconds S] [--only peers|shares]
"""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measure import cpu_seconds, environment_of, keep_to_one_core, table

from cfgcut.compiler.emit.llvm import emit_llvm, emit_main
from cfgcut.fuzz.generator import generate
from cfgcut.targets.builtin.llvm_structurize import PROMISES, LlvmStructurize
from cfgcut.targets.oracles.expectation import INSTANCES
from cfgcut.targets.table import TARGETS

OPT = ["opt-22", "-S", f"-passes={','.join(PROMISES)}"]
LLI = ["lli-22", "-O0", "-"]
BLOCKS, PROFILES = 60, LlvmStructurize.profiles
PARTS = ("compiler", "generate", "interpret", "emit", "validate", "execute", "other")
PASSED, SKIPPED = "pass", "skipped"
Tally = tuple[int, Counter[str]]


def tool(command: list[str], data: bytes = b"", seconds: float = 10.0) -> bytes | None:
    """Its output, or None if it fails or does not end."""
    environment = os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}
    try:
        done = subprocess.run(
            command, input=data, capture_output=True, timeout=seconds, env=environment, check=False
        )
    except subprocess.TimeoutExpired:
        return None
    return done.stdout if done.returncode == 0 else None


def differential(source: bytes | None) -> str:
    """Runs a program before and after the passes, with one process for each step."""
    start = time.perf_counter()
    if source is None or (expected := tool(LLI, source, 2.0)) is None:
        return SKIPPED
    patience = 4 * (time.perf_counter() - start)
    if (output := tool(OPT, source)) is None:
        return "crash or invalid IR"
    return PASSED if tool(LLI, output, patience) == expected else "wrong result"


def scripted(seed: int) -> str:
    module = generate(seed, BLOCKS, PROFILES[seed % len(PROFILES)])
    main = emit_main("kernel", module.buffers, range(INSTANCES))
    return differential((emit_llvm({"kernel": module}) + main).encode())


def csmith(seed: int) -> str:
    program = tool(["csmith", "--seed", str(seed)]) or b""
    clang = ["clang-22", "-w", "-O0", "-Xclang", "-disable-O0-optnone", "-I/usr/include/csmith"]
    source = tool([*clang, "-S", "-emit-llvm", "-xc", "-", "-o", "-"], program)
    return differential(source and tool(["opt-22", "-S", "-passes=mem2reg"], source))


def stress(seed: int) -> str:
    source = tool(["llvm-stress-22", f"-seed={seed}", "-size=300"])
    if source is None:
        return SKIPPED
    return PASSED if tool([*OPT, "-disable-output"], source) is not None else "crash or invalid IR"


def repeat(case: Callable[[int], str], seconds: float) -> Tally:
    deadline = time.perf_counter() + seconds
    seeds = itertools.takewhile(lambda _: time.perf_counter() < deadline, itertools.count(1))
    outcomes = Counter(map(case, seeds))
    del outcomes[SKIPPED]
    cases = outcomes.total()
    del outcomes[PASSED]
    return cases, outcomes


def fuzz(target: str, *flags: str, python: str = sys.executable) -> Any:
    """The campaign's report, or what stopped it from starting."""
    with tempfile.TemporaryDirectory() as out:
        command = [python, "-m", "cfgcut.cli", "fuzz", "--out", out, "--target", target]
        command += ["--blocks", str(BLOCKS), "--no-reduce", "-j", "1", "--json", *flags]
        env = environment_of(python)
        done = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    with contextlib.suppress(ChildProcessError):
        while os.wait():  # the workers that outlived it, so that their time is counted
            pass
    return json.loads(done.stdout) if done.returncode < 2 else done.stderr.strip()


def ours(seconds: float) -> Tally:
    report = fuzz("llvm-structurize", f"--time={seconds}s", "--tool", OPT[0], "--unguided")
    found: Counter[str] = Counter()
    for finding in report["findings"]:
        found[finding["kind"]] += finding["count"]
    return report["cases"], found


def peers(seconds: float) -> None:
    fuzzers: list[tuple[str, list[str], Callable[[], Tally]]] = [
        ("one process per tool per case", [LLI[0]], lambda: repeat(scripted, seconds)),
        ("cfgcut", [], lambda: ours(seconds)),
        ("Csmith", ["csmith", "clang-22", LLI[0]], lambda: repeat(csmith, seconds)),
        ("llvm-stress, not run", ["llvm-stress-22"], lambda: repeat(stress, seconds)),
    ]
    rows, baseline = [], None
    for name, tools, run in fuzzers:
        if missing := [each for each in (OPT[0], *tools) if not shutil.which(each)]:
            print(f"Skipped {name}: {missing[0]} is not on the PATH.\n")
            continue
        wall, processor = time.perf_counter(), cpu_seconds()
        cases, found = run()
        rate = cases / (time.perf_counter() - wall)
        processor_rate = cases / (cpu_seconds() - processor)
        baseline = baseline or processor_rate
        what = ", ".join(f"{count} {kind}" for kind, count in found.most_common()) or "nothing"
        rows.append((name, cases, rate, processor_rate, processor_rate / baseline, what))
    table(("Fuzzer", "Cases", "Per second", "Per CPU second", "Ratio", "Failing cases"), rows)


def shares() -> None:
    """A GPU's targets are among them where there is one."""
    rows, skipped = [], []
    for row in TARGETS:
        report = fuzz(row.name, "--seed=1", "--cases=256", "--time=8s")
        spent = {} if isinstance(report, str) else report["targets"][0]["seconds_in"]
        if whole := sum(spent.values()):
            parts = (f"{spent[part] / whole:.0%}" for part in PARTS)
            rows.append((f"`{row.name}`", report["cases"], *parts))
        else:
            skipped.append(row.name)
    table(("Target", "Cases", *map(str.capitalize, PARTS)), rows)
    if skipped:
        print(f"Not run here: {', '.join(skipped)}.\n")


def rate(target: str, python: str, seconds: float) -> float | None:
    """Cases a second of wall time, start-up included."""
    flags = [f"--time={seconds}s", "--seed", "1", "--unguided"]
    flags += ["--tool", OPT[0]] * (target == "llvm-structurize")
    start = time.perf_counter()
    report = fuzz(target, *flags, python=python)
    return None if isinstance(report, str) else report["cases"] / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="for each peer")
    parser.add_argument("--only", choices=("peers", "shares"))
    arguments = parser.parse_args()
    keep_to_one_core()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(Path(scratch)):  # for Csmith
        if arguments.only in (None, "peers"):
            peers(arguments.seconds)
        if arguments.only in (None, "shares"):
            shares()


if __name__ == "__main__":
    main()
