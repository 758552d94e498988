"""What a process and its descendants are using, and how much of their time counts as their own."""

import contextlib
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process

POLL_SECONDS = 0.25
_LEAST_CHARGE = 0.02


class Stopwatch:
    """Leaves out the wait for a core or a disk, since a busy machine must not make a hang.

    Of the time for which every process sleeps, the share `idle` counts.
    """

    def __init__(self, pid: int, idle: float = 1.0) -> None:
        self.seconds = 0.0
        self.resident: list[int] = []
        """Bytes of each process at the last sample, the root's first."""
        self._pid, self._idle = pid, idle
        self._sampled, self._processor = time.monotonic(), 0.0

    def until_sample(self, limit: float) -> float:
        pause = min(POLL_SECONDS, max(limit - self.seconds, 0.01))
        return max(0.0, self._sampled + pause - time.monotonic())

    def sample(self) -> None:
        import psutil

        self.resident, processor, busy = [], 0.0, False
        for process in family_of(self._pid):
            with contextlib.suppress(psutil.Error), process.oneshot():
                self.resident.append(process.memory_info().rss)
                processor += sum(process.cpu_times()[:4])
                busy |= process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        now = time.monotonic()
        passed, share = now - self._sampled, _LEAST_CHARGE if busy else self._idle
        self.seconds += min(passed, max(processor - self._processor, share * passed))
        self._sampled, self._processor = now, processor


def family_of(pid: int) -> list["Process"]:
    import psutil

    try:
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    except psutil.Error:
        return []


def signal_family(pid: int, number: int) -> None:
    import psutil

    for process in reversed(family_of(pid)):
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)
