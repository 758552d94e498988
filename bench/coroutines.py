"""Generated coroutines with no fault, which should find nothing: `coroutines.py [CASES]`.

Each case has 5 to 60 blocks and runs on the interpreter under its own drawn settings. Every tenth
is also compiled at O2, and run on the processor under all ten schedules of the matrix.
"""

import sys
from collections import Counter
from dataclasses import replace

from measure import cpu_seconds, table

from cfgcut.compiler.devices import open_device
from cfgcut.compiler.passes import STANDARD
from cfgcut.fuzz.generate import generate
from cfgcut.fuzz.targets.coroutines import check_coroutine
from cfgcut.fuzz.targets.verdict import Outcome


def main(cases: int) -> int:
    devices = {name: open_device(name) for name in ("interp", "cpu")}
    totals = {name: Counter[str]() for name in devices}
    seconds = dict.fromkeys(devices, 0.0)
    for seed in range(cases):
        blocks = 5 + seed // 10 % 56
        runs = {"interp": (module := generate(seed, blocks, "coroutines"))}
        if seed % 10 == 0:
            runs["cpu"] = replace(module, settings=(*module.settings, ("matrix", "on")))
        for name, case in runs.items():
            start = cpu_seconds()
            verdict = check_coroutine(case, STANDARD, [devices[name]])
            seconds[name] += cpu_seconds() - start
            totals[name].update({"cases": 1, "bad": verdict.outcome is not Outcome.PASS})
            totals[name].update(dict(verdict.counters))
            if verdict.outcome is not Outcome.PASS:
                print(f"seed {seed}, {blocks} blocks: {verdict}", file=sys.stderr)
    table(
        [
            "Device",
            "Coroutines",
            "Stages",
            "Dispatches",
            "With a tail",
            "Not passed",
            "CPU ms each",
        ],
        (
            [
                name,
                *(total[key] for key in ("cases", "stages")),
                *(total[f"{name}_{key}"] for key in ("dispatches", "tail_runs")),
                int(total["bad"]),
                1000 * seconds[name] / total["cases"],
            ]
            for name, total in totals.items()
        ),
    )
    return int(any(total["bad"] for total in totals.values()))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 20_000))
