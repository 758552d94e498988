"""Holds a target to the lockstep oracle, on cases that all have barriers or subgroup operations.

    python bench/meetings.py TARGET FIRST_SEED CASES SECONDS [MOST_BLOCKS]

It stops at either limit. A case that does not pass is written to the current folder.
"""

import sys
import time
from collections import Counter
from itertools import count
from pathlib import Path
from random import Random

from cfgcut.compiler.ir import Op
from cfgcut.compiler.ir.groups import convergent_in, uses_subgroups
from cfgcut.compiler.ir.text import render
from cfgcut.fuzz.generator import Feature, draw_mix, generate
from cfgcut.targets.table import open_target
from cfgcut.targets.target import TargetSpec


def main(name: str, first: int, cases: int, seconds: int, most_blocks: int = 120) -> None:
    target, tally = open_target(TargetSpec(name)), Counter[str]()
    deadline = time.monotonic() + seconds
    for seed in count(first):
        if tally["cases"] == cases or time.monotonic() > deadline:
            break
        rng = Random(seed)
        mix = draw_mix(rng, rng.choice(target.profiles), (*Feature, *target.meetings))
        if not mix.meetings:
            continue
        module = generate(seed, round(8 * (most_blocks / 8) ** rng.random()), mix=mix)
        if not (ops := set(convergent_in(*module.blocks))):
            continue
        verdict = target.check(module)
        tally.update(["cases", verdict.outcome.value])
        tally.update(barriers=int(Op.BARRIER in ops), subgroups=int(uses_subgroups(*module.blocks)))
        if verdict.outcome != "pass":
            print(seed, module.size, verdict.outcome, verdict.signature, repr(verdict.detail[:160]))
            Path(f"{name}-{seed}.cfg").write_text(render(module))
    print(f"{target.version()}: {dict(tally)}")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
