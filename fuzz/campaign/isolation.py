"""Turns a coroutine that fails in one of its kernels into a plain module that fails."""

from random import Random

from ...compiler.ir import Module
from ...targets.triage.diagnosis import suspect_kernels
from ...targets.verdict import Verdict
from ...targets.workers.worker import Worker
from ..generator.fill import fill
from ..generator.topology import topology_of

# A payload may happen not to take the path that is compiled wrongly, so several are tried.
_PAYLOADS = 6


def isolated(worker: Worker, module: Module, failure: Verdict) -> tuple[Module, Verdict] | None:
    """Returns a failing module that has the graph of one of the kernels, and its verdict.

    A kernel cannot run without its frame, so its graph is given a new payload.
    """
    graphs = sorted(map(topology_of, suspect_kernels(worker, module, failure)), key=len)
    for seed in range(_PAYLOADS):
        for graph in graphs:
            plain = fill(graph, Random(seed))
            verdict = worker.check(plain)
            if verdict.failed:
                return plain, verdict
    return None
