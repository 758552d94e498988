"""Pins down a failure that its case does not show alone: the smallest batch that does show it."""

from collections.abc import Sequence

from ...base.minimise import minimise
from ...compiler.ir import Module
from ..module_batch import ModuleBatch
from ..verdict import Verdict
from ..workers.worker import Worker
from .reruns import is_sought


def smallest_batch(
    worker: Worker, modules: Sequence[Module], failure: Verdict
) -> tuple[ModuleBatch, Verdict] | None:
    """Returns some of the modules, none of which can be spared, and their verdict.

    None if the failure does not come back. Modules that fail so alone are left out first, since
    their own failures would pass for the batch's.
    """

    def verdict_on(some: Sequence[Module]) -> Verdict | None:
        verdict = worker.check(ModuleBatch(tuple(some)), sought=failure)
        return verdict if is_sought(verdict, failure) else None

    if len(modules) < 2 or not verdict_on(modules):
        return None
    kept = [m for m in modules if not is_sought(worker.check(m, sought=failure), failure)]
    verdict = verdict_on(kept) if len(kept) > 1 else None
    if verdict is None:
        return None

    def fails(some: list[Module]) -> bool:
        nonlocal verdict
        found = verdict_on(some) if len(some) > 1 else None
        verdict = found or verdict
        return found is not None

    return ModuleBatch(tuple(minimise(kept, fails))), verdict
