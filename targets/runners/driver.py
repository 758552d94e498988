"""Runs a kernel through one of the driver scripts, in a child that may die.

The child stays from case to case, since a driver is slow to start. Miscompiled code may damage it,
so a failure counts only once a new child has shown it too.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from ...base.errors import MissingTool, Trouble
from ...base.process import Run
from ...base.programs import limited
from ...base.resident import Resident
from ...compiler.clock import Part
from ...compiler.devices import BeyondLimits, Limits, Work, lavapipe
from ...compiler.devices.drivers import adapters, run
from ...compiler.devices.drivers.adapters import choose_adapter
from ...compiler.devices.guard import loop_heads
from ...compiler.emit.shader import structured
from ...compiler.ir import Module
from ...compiler.ir.groups import (
    LARGEST,
    SUBGROUP,
    WORKGROUP,
    is_cooperative,
    size_of,
    uses_subgroups,
)
from ..chain.batch import Batch, Case
from ..chain.runner import Runner, wrong_result
from ..chain.stages import Shell, tool_failure
from ..oracles.expectation import INSTANCES, Expectation, expect
from ..verdict import PASSED, Verdict, invalid

_RUN_SECONDS = 1.0
"""A kernel runs for well under a millisecond, so one that takes this long does not end."""
IMPATIENT = 1.0
"""`compile_seconds` for a second opinion. Invalid code can make a driver loop for ever."""
_WIDEST_VECTOR = 16
"""The most lanes that lavapipe runs together, as it does with AVX-512."""
_BYTES_PER_LIMIT = 40_000
"""A file of this size gets twice `compile_seconds`."""
_MOST_CALLS = 1_000
"""Drivers leak memory, so a child is replaced after so many calls."""
# No kernel is seen twice, so a cache would only fill the disk. Mesa's layer looks for a display.
DRIVER_ENVIRONMENT = {
    "MESA_SHADER_CACHE_DISABLE": "true",
    "__GL_SHADER_DISK_CACHE": "0",
    "CUDA_CACHE_DISABLE": "1",
    "POCL_KERNEL_CACHE": "0",
    "PYOPENCL_NO_CACHE": "1",
    "NODEVICE_SELECT": "1",
}


class DriverRunner(Runner):
    """`arguments` are the adapter, and what else the script's `Driver` takes.

    In `environment`, an empty value unsets a variable.
    """

    script: ModuleType
    remedy: str
    """What to install if it does not open."""
    package = ""
    """The slow import of the script's, which each child would otherwise repeat."""
    instances = INSTANCES
    compile_seconds = 20.0
    """The time after which the driver hangs on a small kernel."""
    tested = True
    """Whether the driver is itself under test. If it is not, its crash is no finding."""
    together = True
    """Whether the instances run in one dispatch. A driver that only judges runs them one at a time,
    since divergence is where drivers err."""

    def __init__(self, *arguments: str, environment: Mapping[str, str] | None = None) -> None:
        self.arguments, self.environment = arguments, environment or {}
        os.environ.update(DRIVER_ENVIRONMENT)
        with suppress(ImportError):  # the child says so
            import_module(self.package or self.script.__name__)
        start = partial(_open, self.script.__name__, arguments, self.environment, self.remedy)
        self._child = Resident(start)
        about = self._child.call(_RUN_SECONDS, _about)
        self._child.close()  # a worker with a child could not be forked
        if isinstance(about, Run):
            raise MissingTool(f"the {self.name} driver dies as it starts; {self.remedy}")
        self.about = about
        """The driver's attributes that are plain data."""

    def version(self) -> str:
        return f"run on {self.about['version']}"

    @property
    def has_subgroups(self) -> bool:
        return 0 < int(self.about.get("subgroup_size", 0)) <= LARGEST[SUBGROUP]

    @property
    def smallest_workgroup(self) -> int:
        """The fewest instances that a workgroup may have, if the module uses subgroups."""
        return 1

    def expect(self, module: Module) -> Expectation | Verdict:
        return self._refusal(module) or expect(
            module, self.instances, subgroup=self.about.get("subgroup_size") or None
        )

    def judge(self, batches: Sequence[Batch]) -> dict[Case, Verdict]:
        found = {}
        for batch in batches:
            (case,), was_used = batch.cases, self._child.calls
            if refusal := self._refusal(case.module):  # another runner may have expected it
                found[case] = refusal
                continue
            if (verdict := self._verdict(batch)).failed and was_used and case.is_final:
                self._child.close()
                verdict = self._verdict(batch)
            if verdict != PASSED:
                found[case] = self._beyond_limits(case) or verdict
            if self.is_worn:
                self.restart()
        return found

    @property
    def is_worn(self) -> bool:
        return self._child.calls > _MOST_CALLS

    def restart(self) -> None:
        """Ends the child, so that the next call gets a new one."""
        self._child.close()

    def seconds_to_compile(self, data: bytes) -> float:
        return self.compile_seconds * (1 + len(data) / _BYTES_PER_LIMIT)

    def command(self, file: str, case: Case) -> Shell | None:
        together = self._runs_together(case)
        return scripted(self.name, self.script, file, case.expectation, self.arguments, together)

    def not_loaded(self, run: Run) -> Verdict:
        """Returns the verdict on a file that the driver refused, or died on."""
        return self._death(run, tool_failure(run))

    def _runs_together(self, case: Case) -> bool:
        return self.together or is_cooperative(case.module)

    def _refusal(self, module: Module) -> Verdict | None:
        if uses_subgroups(*module.blocks) and not self.has_subgroups:
            return invalid("the device has no subgroup operations that cfgcut can judge")
        if uses_subgroups(*module.blocks) and size_of(module, WORKGROUP) < self.smallest_workgroup:
            return invalid(f"a workgroup must hold a whole subgroup of {self.smallest_workgroup}")
        most = self.about.get("most_buffers")
        limits = Limits(u64=self.about.get("has_u64", True), buffers=most and most - 1)
        try:
            limits.check(module, self.name)
        except BeyondLimits as error:
            return invalid(str(error))
        return None

    def _verdict(self, batch: Batch) -> Verdict:
        wanted = batch.cases[0].expectation
        before = wanted.all_before()
        with self.timing(Part.COMPILER if self.tested else Part.EXECUTE):
            refusal = self._call(self.seconds_to_compile(batch.data), _load, batch.data, before)
        if refusal:
            return self.not_loaded(refusal)
        launches = _launches(wanted, self._runs_together(batch.cases[0]))
        after = self._call(_RUN_SECONDS, _dispatch, launches, before)
        if isinstance(after, Run):
            how = "does not end" if after.timed_out else f"dies: {tool_failure(after).signature}"
            return self._death(after, wrong_result(f"the compiled kernel {how}"))
        return wrong_result(wanted.table(after)) if wanted.difference_in(after) else PASSED

    def _call(self, seconds: float, *call: Any) -> Any:
        try:
            result = self._child.call(seconds, *call)
        except RuntimeError as error:
            result = Run(1, log=str(error))
        except MissingTool as error:
            raise Trouble(f"the {self.name} driver no longer starts: {error}") from None
        if isinstance(result, Run) and not result.timed_out:
            result.refuse_exhaustion(name := f"the {self.name} driver")
            try:
                result.refuse_trouble(name)
            except Trouble:
                if not self._starts_afresh():
                    raise
        return result

    def _starts_afresh(self) -> bool:
        """Whether a new child can open the driver, which shows that the machine is sound."""
        self._child.close()
        try:
            return not isinstance(self._child.call(_RUN_SECONDS, _about), Run)
        except MissingTool:
            return False

    def _death(self, death: Run, verdict: Verdict) -> Verdict:
        said = death.messages[-200:]
        return verdict if self.tested else invalid(f"the driver gives up on the output: {said}")

    def _beyond_limits(self, case: Case) -> Verdict | None:
        if lavapipe.NAME not in self.about["name"]:
            return None
        # It also goes once round each loop that no lane enters.
        steps = case.expectation.steps * _WIDEST_VECTOR // case.expectation.instances
        if steps * len(loop_heads(case.module)) > lavapipe.ITERATIONS:
            return invalid("lavapipe ends loops that run this long")
        if lavapipe.predicated_depth(structured(case.module)) > lavapipe.NESTING:
            return invalid("lavapipe ignores conditions that are nested this deep")
        return None


def scripted(
    name: str,
    script: ModuleType,
    file: str,
    wanted: Expectation,
    arguments: Sequence[str],
    together: bool = True,
) -> Shell:
    """Returns a command that runs the file with a copy of the script, called `name`."""
    case = wanted.as_json(open=arguments, launches=_launches(wanted, together))
    files = (("case.json", case), copy_of(script, name), copy_of(run), copy_of(adapters))
    return Shell(limited(f"python3 run.py {name} {file} case.json", 60), files)


def copy_of(script: ModuleType, name: str = "") -> tuple[str, bytes]:
    """Returns a script as a reproducer's file, by default under its own name."""
    path = Path(script.__file__ or "")
    return f"{name or path.stem}.py", path.read_bytes()


def _launches(wanted: Expectation, together: bool) -> list[list[int]]:
    everyone = range(wanted.instances)
    groups: Sequence[Sequence[int]] = [everyone] if together else [[k] for k in everyone]
    return [list(Work(group).encoded()) for group in groups]


class _Opened:
    """What the child holds."""

    def __init__(self, driver: Any) -> None:
        self.driver, self.kernel = driver, None


def _open(
    script: str, arguments: Sequence[str], environment: Mapping[str, str], remedy: str
) -> _Opened:
    for key, value in environment.items():
        os.environ[key] = value
        if not value:
            del os.environ[key]
    try:
        choose = partial(choose_adapter, arguments[0])
        return _Opened(import_module(script).Driver(choose, *arguments[1:]))
    except (ImportError, OSError, RuntimeError) as error:
        raise MissingTool(f"{str(error).splitlines()[0]}; {remedy}") from None


def _about(opened: _Opened) -> dict[str, Any]:
    return {k: v for k, v in vars(opened.driver).items() if isinstance(v, str | int | tuple | dict)}


def _load(opened: _Opened, code: bytes, buffers: list[Sequence[int]]) -> None:
    """Some drivers compile at the first dispatch, so one with no work is part of this."""
    opened.kernel = opened.driver.load(code, 1 + len(buffers))
    opened.driver.dispatch(opened.kernel, [Work(()).encoded(), *buffers])


def _dispatch(opened: _Opened, launches: list[list[int]], buffers: list[Sequence[int]]) -> Any:
    for launch in launches:
        buffers = opened.driver.dispatch(opened.kernel, [launch, *buffers])[1:]
    return buffers
