"""Puts every small graph, and many generated ones, through all of restructuring's gates.

usage: totality.py [GENERATED [BLOCKS]]    (100,000 and 5 take about half an hour on one core)
"""

import sys
from collections.abc import Iterable
from random import Random

from measure import cpu_seconds, table

from cfgcut.compiler.ir import Module, successors
from cfgcut.compiler.ir.text import render
from cfgcut.fuzz.generator import PROFILES, generate
from cfgcut.fuzz.generator.exhaustive import every_module
from cfgcut.targets.oracles.gates import Gates


def survey(name: str, modules: Iterable[Module], instances: int, fuel: int | None = None):
    start, count, failures, growth = cpu_seconds(), 0, 0, 0.0
    for module in modules:
        gates = Gates(module, instances=instances, fuel=fuel)
        verdict = gates.verdict()
        if verdict.outcome != "pass":
            failures += 1
            print(verdict, render(module), sep="\n", file=sys.stderr)
        size = sum(1 + len(successors(block.terminator)) for block in module.blocks)
        count, growth = count + 1, max(growth, len(gates.output.blocks) / size)
    return name, count, failures, growth, cpu_seconds() - start


def rows(generated: int, blocks: int):
    yield survey(f"every graph of up to {blocks} blocks", every_module(blocks), 2, fuel=16)
    for number, profile in enumerate(PROFILES):
        seeds = range(number, generated, len(PROFILES))
        modules = (generate(s, round(6 * 10 ** Random(s).random()), profile) for s in seeds)
        yield survey(f"`{profile}`, 6 to 60 blocks", modules, 4)


if __name__ == "__main__":
    generated, blocks = [*map(int, sys.argv[1:]), *(100_000, 5)[len(sys.argv) - 1 :]]
    header = ("Graphs", "Count", "Failures", "Most blocks out per block or edge in", "CPU s")
    table(header, rows(generated, blocks))
