from functools import cache

import pytest

from cfgcut.compiler.devices import open_device
from cfgcut.compiler.passes import STANDARD
from cfgcut.fuzz.generator import generate
from cfgcut.targets.faults.coroutines import COROUTINE_FAULTS
from cfgcut.targets.faults.schedulers import SCHEDULER_FAULTS
from cfgcut.targets.oracles.coroutines import check_coroutine
from cfgcut.targets.verdict import Kind, Outcome

DEVICES = [open_device("interp")]
SILENT = {Kind.WRONG_RESULT, Kind.UNDEFINED_VALUE, Kind.REPLAY_MISMATCH}


@cache
def case(seed):
    return generate(seed, 30, "coroutines")


@pytest.mark.parametrize("fault", COROUTINE_FAULTS + SCHEDULER_FAULTS, ids=lambda f: f.name)
def test_generated_coroutines_find_the_fault(fault):
    for seed in range(300):
        verdict = check_coroutine(case(seed), fault.passes, DEVICES)
        if verdict.failed and (verdict.kind in SILENT) == fault.silent:
            assert check_coroutine(case(seed), STANDARD, DEVICES).outcome is Outcome.PASS
            return
    pytest.fail("not found in 300 coroutines")
