"""Holds a target to the lockstep oracle, on cases that all have barriers or subgroup operations.

    python bench/convergence.py TARGET FIRST_SEED CASES SECONDS [MOST_BLOCKS]

It stops at either limit. A case that does not pass is written to the current folder.
"""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from random import Random

from cfgcut.compiler.ir import Module, Op
from cfgcut.compiler.ir.groups import convergent_in, uses_subgroups
from cfgcut.compiler.ir.text import render
from cfgcut.fuzz.generator import Feature, draw_mix, generate
from cfgcut.targets.table import open_target
from cfgcut.targets.target import Target, TargetSpec


def cases_with_convergent_operations(
    target: Target, first: int, most_blocks: int
) -> Iterator[tuple[int, Module]]:
    for seed in count(first):
        rng = Random(seed)
        mix = draw_mix(rng, rng.choice(target.profiles), (*Feature, *target.convergent))
        if mix.convergent:
            module = generate(seed, round(8 * (most_blocks / 8) ** rng.random()), mix=mix)
            if any(convergent_in(*module.blocks)):
                yield seed, module


def main(name: str, first: int, cases: int, seconds: int, most_blocks: int = 120) -> None:
    target, tally = open_target(TargetSpec(name)), Counter[str]()
    source = islice(cases_with_convergent_operations(target, first, most_blocks), cases)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and (batch := dict(islice(source, target.batch_size))):
        verdicts = target.check_batch(list(batch.values()))
        for (seed, module), verdict in zip(batch.items(), verdicts, strict=True):
            tally.update(["cases", verdict.outcome.value])
            tally["barriers"] += Op.BARRIER in convergent_in(*module.blocks)
            tally["subgroups"] += uses_subgroups(*module.blocks)
            if verdict.outcome != "pass":
                print(seed, module.size, verdict.outcome, verdict.signature, verdict.detail[:160])
                Path(f"{name}-{seed}.cfg").write_text(render(module))
    print(f"{target.version()}: {dict(tally)}")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
