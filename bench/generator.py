"""What it costs to generate, interpret and emit a 60-block case, as a ratio to a baseline.

python bench/generator.py [--cases N] [--against PYTHON]

The baseline is this tree with every feature left out, or the cfgcut that another Python imports.
"""

import argparse
import json
import subprocess
import sys
import time

from measure import environment_of, table

STEPS = ("generate", "interpret 16 instances", "emit LLVM IR")
ROUNDS = 5


def seconds(cases: int, plain: bool) -> list[float]:
    """Uses only what every release has."""
    from cfgcut.compiler import Interpreter
    from cfgcut.fuzz import generate, render_module

    clock, spent = time.process_time, [0.0] * len(STEPS)
    render_module(generate(0), ".ll")
    for seed in range(cases):
        start = clock()
        module = generate(seed, 60, features=("u64",)) if plain else generate(seed, 60)
        generated, interpreter = clock(), Interpreter(module)
        for instance in range(16):
            interpreter.run(instance)
        interpreted = clock()
        render_module(module, ".ll")
        laps = (generated - start, interpreted - generated, clock() - interpreted)
        spent = [before + lap for before, lap in zip(spent, laps, strict=True)]
    return spent


def compared(cases: int, against: str | None) -> list[list[float]]:
    """Milliseconds for each step and for all, before and now: the best of several rounds."""

    def run(python: str, child: str) -> list[float]:
        command = [python, __file__, f"--cases={cases}", "--child", child]
        laps = json.loads(subprocess.check_output(command, env=environment_of(python)))
        return [1000 * each / cases for each in (*laps, sum(laps))]

    baseline = (against, "default") if against else (sys.executable, "plain")
    rounds = [(run(*baseline), run(sys.executable, "default")) for _ in range(ROUNDS)]
    return [min(side, key=lambda laps: laps[-1]) for side in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--against", metavar="PYTHON")
    parser.add_argument("--child", choices=("plain", "default"), help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(seconds(options.cases, options.child == "plain")))
        return
    before, now = compared(options.cases, options.against)
    rows = zip((*STEPS, "all"), before, now, strict=True)
    table(("Step", "Baseline, ms", "Now, ms", "Ratio"), [(s, b, n, n / b) for s, b, n in rows])


if __name__ == "__main__":
    main()
