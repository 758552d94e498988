"""What a runner and its tools are using, sampled while a call is under way."""

import contextlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process

_LEAST_CHARGE = 0.02


@dataclass(frozen=True, slots=True)
class Usage:
    resident: int = 0
    cpu_seconds: float = 0.0
    runnable: bool = False

    def charge_since(self, earlier: "Usage", seconds: float) -> float:
        """How much of that time counts towards a hang: not the wait for a busy core."""
        if not self.runnable:
            return seconds
        return min(seconds, max(self.cpu_seconds - earlier.cpu_seconds, _LEAST_CHARGE * seconds))


def usage_of(pid: int) -> Usage:
    import psutil

    resident, cpu_seconds, runnable = 0, 0.0, False
    for process in family_of(pid):
        with contextlib.suppress(psutil.Error), process.oneshot():
            resident += process.memory_info().rss
            cpu_seconds += sum(process.cpu_times()[:4])
            runnable |= process.status() == psutil.STATUS_RUNNING
    return Usage(resident, cpu_seconds, runnable)


def family_of(pid: int) -> list["Process"]:
    import psutil

    try:
        runner = psutil.Process(pid)
        return [runner, *runner.children(recursive=True)]
    except psutil.Error:
        return []
