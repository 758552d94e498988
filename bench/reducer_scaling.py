"""The reducer's own time and memory, on modules of two sizes whose test costs nothing.

python bench/reducer_scaling.py [--against OTHER_CFGCUT] [--marker TEXT SMALL.ll LARGE.ll]
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import table

OURS = [sys.executable, "-m", "cfgcut.cli"]


def cost(program: list[str], module: Path, marker: str) -> tuple[float, int]:
    """Processor seconds, tests included, and the peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        command = [
            *program,
            "reduce",
            module,
            "--test",
            f"grep -qF {shlex.quote(marker)}",
            "-j",
            "1",
        ]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{program[0]} could not reduce {module}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("modules", nargs="*", type=lambda text: Path(text).resolve())
    parser.add_argument("--marker", default=" switch ", help="the text that must stay")
    parser.add_argument("--against", help="the program of another release")
    options = parser.parse_args()
    for blocks in () if options.modules else ("2000", "20000"):
        options.modules.append(scratch / f"{blocks}-blocks.ll")
        gen = ["gen", "--blocks", blocks, "--seed", "1", "--profile", "switches"]
        gen += ["-o", options.modules[-1]]
        subprocess.run([*OURS, *gen], check=True, capture_output=True)
    programs = {"this": OURS} | ({"other": [options.against]} if options.against else {})
    rows = (
        (module.name, name, *cost(program, module, options.marker))
        for module in options.modules
        for name, program in programs.items()
    )
    table(["Module", "Release", "CPU seconds", "Peak MB"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
