"""The oracles share no code with the analyses and passes that they judge."""

import subprocess
import sys
from random import Random

from cfgcut.compiler.analysis.convergence import Order
from cfgcut.compiler.ir import Block, Module, Switch, u32
from cfgcut.compiler.oracle.lockstep_order import LockstepOrder

JUDGED = ("compiler.analysis", "compiler.structure", "base.graph", "base.loop_forest")

# An import of a module that is None in `sys.modules` fails, however indirect or late it is.
SCRIPT = f"""
import sys

sys.modules.update(dict.fromkeys("cfgcut." + name for name in {JUDGED}))

from cfgcut.compiler.ir import *
from cfgcut.compiler.oracle.lockstep import Lockstep
from cfgcut.compiler.oracle.verifier import verify

assert "networkx" not in sys.modules, "it is slow to import, so it must wait until it is used"

module = Module(
    (
        Block("entry", (), Branch(TRUE, "a", "b")),
        Block("a", (), Jump("b")),
        Block("b", (), Branch(FALSE, "a", "exit")),
        Block("exit", (Compute("", Op.BARRIER),), Return()),
    )
)
print(verify(module).violations[-1].rule, *Lockstep(module).run(range(64))[0].trace.path)
"""


def test_the_verifier_and_the_lockstep_oracle_run_without_what_they_judge():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("reducible entry a b exit\n", "")


def random_module(rng):
    labels = [str(number) for number in range(rng.randint(1, 10))]
    blocks = []
    for label in labels:
        default, *others = rng.choices(labels, k=rng.randint(1, 3))
        blocks.append(Block(label, (), Switch(u32(0), default, tuple(enumerate(others)))))
    return Module(tuple(blocks))


def test_the_oracle_and_the_uniformity_analysis_order_the_edges_alike():
    irreducible = 0
    for seed in range(300):
        module = random_module(Random(seed))
        oracle, analysis = LockstepOrder(module), Order(module)
        assert oracle.irreducible == set(map(str, analysis.tangled))
        irreducible += bool(oracle.irreducible)
        edges = [(node, to) for node in analysis.forest.order for to in analysis.graph[node]]
        by_oracle = sorted(edges, key=lambda edge: oracle.position_after(*map(str, edge)))
        assert by_oracle == sorted(edges, key=lambda edge: analysis.destination(*edge))
    assert 30 < irreducible < 270
