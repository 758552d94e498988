"""How restructuring scales, and how it compares with LLVM's structurizing pipeline."""

import shutil
import subprocess
import tracemalloc
from dataclasses import replace
from random import Random

from measure import cpu_seconds, table

from cfgcut.compiler.emit.llvm import emit_llvm
from cfgcut.compiler.ir import Module
from cfgcut.compiler.structure import restructure
from cfgcut.fuzz.generator import PROFILES, Ending, Mix, Node, fill, generate

PIPELINE = "lower-switch,mergereturn,fix-irreducible,unify-loop-exits,structurizecfg"
PATIENCE = 40
GRAPHS = {
    "No early exits": Mix(leave=0, skip=0, early_return=0, trap=0, dead=0),
    "`reducible`": PROFILES["reducible"],
}


def generated(profile: str, blocks: int) -> Module:
    return generate(1, blocks, mix=PROFILES[profile])


def nest(depth: int, side_entries: bool) -> Module:
    """Loops inside loops. Each latch may also leave them all, or be jumped to from outside."""
    last = 3 * depth + 1
    nodes = [Node("entry", Ending.JUMP, (1,))]
    if side_entries:
        nodes = [Node("entry", Ending.SWITCH, (1, *range(depth + 1, last, 2)))]
    nodes += [Node(f"head{k}", Ending.JUMP, (k + 2,)) for k in range(depth)]
    for k in reversed(range(depth)):
        at = len(nodes)
        nodes.append(Node(f"test{k}", Ending.BRANCH, (at + 1, last)))
        nodes.append(Node(f"latch{k}", Ending.BRANCH, (k + 1, at + 2)))
    return fill((*nodes, Node("exit", Ending.RETURN)), Random(0))


def seconds(module: Module, repeats: int) -> float:
    start = cpu_seconds()
    for _ in range(repeats):
        assert restructure(module).report.succeeded
    return (cpu_seconds() - start) / repeats


def peak_and_size(module: Module) -> tuple[float, float]:
    tracemalloc.start()
    size = len(restructure(module).module.blocks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6, size / len(module.blocks)


def scaling(name: str, small: Module, large: Module):
    times = seconds(small, 10), seconds(large, 1)
    (low, grown_small), (high, grown_large) = peak_and_size(small), peak_and_size(large)
    growth = f"{grown_small:.2f}, {grown_large:.2f}"
    return name, times[1], times[1] / times[0], high, high / low, growth


def scaling_rows():
    for profile in ("loops", "switches", "irreducible"):
        modules = (generated(profile, blocks) for blocks in (5_000, 50_000))
        yield scaling(f"`{profile}`, 5,000 and 50,000 blocks", *modules)
    for name, side_entries in (("loops", False), ("irreducible loops", True)):
        modules = (nest(depth, side_entries) for depth in (200, 2_000))
        yield scaling(f"{name} nested 200 and 2,000 deep", *modules)


def beside_llvm(name: str, mix: Mix):
    module = generate(1, 20_000, mix=mix)
    source = emit_llvm({"f": replace(module, settings=())})

    def opt(passes: str) -> float:
        start = cpu_seconds()
        command = ["opt-22", f"-passes={passes}", "-disable-output"]
        subprocess.run(command, input=source, text=True, check=True, timeout=PATIENCE)
        return cpu_seconds() - start

    ours, parsing = seconds(module, 1), opt("verify")
    try:
        theirs = opt(PIPELINE) - parsing
    except subprocess.TimeoutExpired:
        return name, ours, f"stopped after {PATIENCE} s", f"under {ours / (PATIENCE - parsing):.2f}"
    return name, ours, theirs, ours / theirs


if __name__ == "__main__":
    header = ("Input", "CPU s, larger", "Time ratio", "MB, larger", "Memory ratio", "Blocks out/in")
    table(header, scaling_rows())
    if shutil.which("opt-22"):
        header = ("20,000 blocks", "cfgcut, CPU s", "opt 22 less its parsing, CPU s", "Ratio")
        table(header, (beside_llvm(*graph) for graph in GRAPHS.items()))
    else:
        print("Skipped the comparison: opt-22 is not on the PATH.")
