"""Runs compiled code on the host's processor, in a forked child, since it may die or never end."""

import signal
from collections.abc import Callable, Sequence

from ...base.forked import each_in_child
from ...base.process import Run
from ...compiler.devices import Work
from ...compiler.devices.drivers import host
from ...compiler.devices.drivers.adapters import first_adapter
from ..chain.batch import Batch, Case
from ..chain.runner import Runner, lost_interface, wrong_result
from ..chain.stages import Shell
from ..verdict import PASSED, Verdict
from .driver import scripted

RUN_SECONDS = 10
"""How long a reproducer waits for compiled code, which needs milliseconds if it ends."""

# The time limit for a library includes loading it, and perhaps the C++ runtime.
_START_SECONDS, _SECONDS_PER_BLOCK = 1.0, 2e-5


def run_natively(
    cases: Sequence[Case],
    verdict_on: Callable[[Case], Verdict],
    start_seconds: float,
    seconds_per_block: float,
) -> dict[Case, Verdict]:
    """Calls `verdict_on` for each case, and returns the failures.

    A case's time limit grows with the number of blocks that the interpreter entered.
    """
    results = each_in_child(
        verdict_on, cases, lambda case: start_seconds + seconds_per_block * case.expectation.steps
    )
    return {
        case: _died(result) if isinstance(result, Run) else result
        for case, result in zip(cases, results, strict=True)
        if result != PASSED
    }


class SharedLibrary(Runner):
    """Calls each case's function in a shared library. `symbol` names it, if the case does not."""

    name, suffixes = "host", (".so",)

    def __init__(self, symbol: str | None = None) -> None:
        self._symbol = symbol

    def judge(self, batches: Sequence[Batch]) -> dict[Case, Verdict]:
        code_of = {case: batch.data for batch in batches for case in batch.cases}

        def verdict_on(case: Case) -> Verdict:
            wanted, driver = (
                case.expectation,
                host.Driver(first_adapter, self._symbol or case.entry),
            )
            buffers = [Work(range(wanted.instances)).encoded(), *wanted.all_before()]
            try:
                kernel = driver.load(code_of[case], len(buffers))
            except RuntimeError as error:
                return lost_interface(f"the library does not load: {error}")
            _, *after = driver.dispatch(kernel, buffers)
            return wrong_result(wanted.table(after)) if wanted.difference_in(after) else PASSED

        return run_natively(list(code_of), verdict_on, _START_SECONDS, _SECONDS_PER_BLOCK)

    def command(self, file: str, case: Case) -> Shell:
        return scripted(self.name, host, file, case.expectation, ["", self._symbol or case.entry])


def cause_of_death(run: Run) -> str:
    if run.timed_out:
        return "the compiled function does not end"
    how = signal.Signals(-run.status).name if run.status < 0 else f"exit status {run.status}"
    return f"the compiled function dies with {how}"


def _died(run: Run) -> Verdict:
    verdict = wrong_result(cause_of_death(run))
    return verdict.stopped_after(RUN_SECONDS) if run.timed_out else verdict
