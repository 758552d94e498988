"""How long `cfgcut --help` takes, beside Python with Typer imported alone."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from measure import table

COMMANDS = {
    "python -c 'import typer'": [sys.executable, "-c", "import typer"],
    "cfgcut --help": [str(Path(sys.executable).with_name("cfgcut")), "--help"],
}


def milliseconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return 1000 * (time.perf_counter() - start)


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed copy has its bytecode
    rounds = [[milliseconds(command) for command in COMMANDS.values()] for _ in range(31)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    rows = [(f"`{name}`", ms, ms / medians[0]) for name, ms in zip(COMMANDS, medians, strict=True)]
    table(("Command", "Median of 31, ms", "Ratio"), rows)
