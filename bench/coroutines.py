"""Generated coroutines with no fault, which should find nothing: `coroutines.py [CASES]`.

Each case runs on the interpreter under its own drawn settings. Every tenth is also compiled at O2
and run on the processor.
"""

import sys
from collections import Counter, defaultdict

from measure import cpu_seconds, table

from cfgcut.compiler.devices import open_device
from cfgcut.compiler.passes import STANDARD
from cfgcut.compiler.settings import Schedule
from cfgcut.fuzz.generator import generate
from cfgcut.targets.oracles.coroutines import check_coroutine
from cfgcut.targets.verdict import Outcome

BLOCKS = (4, 5, 6, 7, 8, 10, 12, 14, 16, 24, 48)
COLUMNS = ("Coroutines", "Stages", "Dispatches", "With a tail", "Not passed")


def main(cases: int) -> int:
    interp, cpu = open_device("interp"), open_device("cpu")
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for seed in range(cases):
        blocks = BLOCKS[seed % len(BLOCKS)]
        module = generate(seed, blocks, "coroutines")
        for device in (interp, cpu) if seed % 10 == 0 else (interp,):
            verdict = check_coroutine(module, STANDARD, [device])
            counters, bad = Counter(dict(verdict.counters)), verdict.outcome is not Outcome.PASS
            runs = (counters[f"{device.name}_{key}"] for key in ("dispatches", "tail_runs"))
            row = totals[device.name, Schedule.read(module.settings).scheduler]
            row.update(dict(zip(COLUMNS, (1, counters["stages"], *runs, int(bad)), strict=True)))
            if bad:
                print(f"seed {seed}, {blocks} blocks: {verdict}", file=sys.stderr)
    rows = ([*key, *(row[name] for name in COLUMNS)] for key, row in sorted(totals.items()))
    table(["Device", "Scheduler", *COLUMNS], rows)
    print(f"{cpu_seconds():.0f} s of processor time.")
    return int(any(row["Not passed"] for row in totals.values()))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 20_000))
