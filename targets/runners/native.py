"""Runs compiled code on the host's processor, in a forked child, since it may die or never end."""

import signal
from collections.abc import Callable, Sequence

from ...base.forked import each_in_child
from ...base.process import Run
from ...compiler.devices import Work
from ...compiler.devices.drivers import host
from ...compiler.devices.drivers.adapters import first_adapter
from ..chain.batch import Batch, Case
from ..chain.runner import Runner, wrong_result
from ..verdict import Verdict

RUN_SECONDS = 10
"""How long a reproducer waits for compiled code, which needs milliseconds if it ends."""

# The time limit for a library includes loading it, and perhaps the C++ runtime.
_START_SECONDS, _SECONDS_PER_BLOCK = 1.0, 2e-5


def run_natively(
    cases: Sequence[Case],
    difference: Callable[[Case], str | None],
    start_seconds: float,
    seconds_per_block: float,
) -> dict[Case, Verdict]:
    """Returns the failures. `difference` runs one case, and describes its first wrong word.

    A case's time limit grows with the number of blocks that the interpreter entered.
    """
    results = each_in_child(
        difference, cases, lambda case: start_seconds + seconds_per_block * case.expectation.steps
    )
    return {
        case: _death(result) if isinstance(result, Run) else wrong_result(result)
        for case, result in zip(cases, results, strict=True)
        if result is not None
    }


class SharedLibrary(Runner):
    """Calls each case's function in a shared library. `entry` names it, if the case does not."""

    name, suffixes = "host", (".so",)

    def __init__(self, entry: str | None = None) -> None:
        self._entry = entry

    def judge(self, batches: Sequence[Batch]) -> dict[Case, Verdict]:
        code_of = {case: batch.data for batch in batches for case in batch.cases}

        def difference(case: Case) -> str | None:
            wanted, driver = case.expectation, host.Driver(first_adapter, self._entry or case.entry)
            buffers = [Work(range(wanted.instances)).encoded(), *wanted.all_before()]
            _, *after = driver.dispatch(driver.load(code_of[case], len(buffers)), buffers)
            return wanted.difference_in(after)

        return run_natively(list(code_of), difference, _START_SECONDS, _SECONDS_PER_BLOCK)


def _death(run: Run) -> Verdict:
    if run.timed_out:
        endless = wrong_result("the compiled function does not end")
        return endless.stopped_after(RUN_SECONDS)
    how = signal.Signals(-run.status).name if run.status < 0 else f"exit status {run.status}"
    return wrong_result(f"the compiled function dies with {how}")
