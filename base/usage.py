"""Measures the time and the memory of a process together with its descendants."""

import contextlib
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process

POLL_SECONDS = 0.25
"""The time between two samples. Each lists the machine's processes, so they must not be frequent.
"""
_LEAST_SHARE = 0.02
"""The share of a wait for a core or a disk that counts all the same, so that a process which is
starved for good is stopped in the end."""


class Stopwatch:
    """Times a process and its descendants.

    It leaves out their wait for a core or a disk, since a busy machine must not make a hang.

    Of the time for which every process sleeps, the share `idle` counts.
    """

    def __init__(self, pid: int, idle: float = 1.0) -> None:
        self.seconds = 0.0
        self.resident: list[int] = []
        """The resident bytes of each process at the last sample, the root's first."""
        self._pid, self._idle = pid, idle
        self._sampled, self._processor = time.monotonic(), 0.0

    def until_sample(self, limit: float) -> float:
        """Returns the seconds until the next sample is due, which is sooner near the limit."""
        pause = min(POLL_SECONDS, max(limit - self.seconds, 0.01))
        return max(0.0, self._sampled + pause - time.monotonic())

    def sample(self) -> None:
        """Brings `seconds` and `resident` up to date."""
        import psutil

        self.resident, processor, busy = [], 0.0, False
        for process in family_of(self._pid):
            with contextlib.suppress(psutil.Error), process.oneshot():
                self.resident.append(process.memory_info().rss)
                processor += sum(process.cpu_times()[:4])  # user and system, with children's
                busy |= process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        now = time.monotonic()
        passed = now - self._sampled
        share = _LEAST_SHARE if busy else self._idle
        self.seconds += min(passed, max(processor - self._processor, share * passed))
        self._sampled, self._processor = now, processor


def family_of(pid: int) -> list["Process"]:
    """Returns a process and all its descendants, or nothing if it is gone."""
    import psutil

    try:
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    except psutil.Error:
        return []


def signal_family(pid: int, number: int) -> None:
    """Sends a signal to a process's descendants, and then to the process."""
    import psutil

    for process in reversed(family_of(pid)):
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)
