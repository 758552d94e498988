"""Workers that stay warm between uses."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ..target import TargetSpec
from .worker import Limits, Worker

_MOST_IDLE = 64
"""The oldest idle worker is closed once there are this many, since each holds several processes."""


class WorkerCache:
    """Lends workers, to any thread. Each concurrent user of a target gets a worker of its own."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._idle: list[Worker] = []
        self._closed = False
        self._lock = threading.Lock()

    @contextmanager
    def worker(self, spec: TargetSpec) -> Iterator[Worker]:
        """Lends a worker for this target, which is an idle one if there is any."""
        with self._lock:
            worker = next((idle for idle in reversed(self._idle) if idle.spec == spec), None)
            if worker is not None:
                self._idle.remove(worker)
        worker = worker or Worker(spec, self._limits)
        try:
            yield worker
        finally:
            with self._lock:
                self._idle.append(worker)
                spare = self._closed or len(self._idle) > _MOST_IDLE
                dismissed = self._idle.pop(0) if spare else None
            if dismissed is not None:
                dismissed.close()

    def close(self) -> None:
        """Closes the idle workers. One that is in use is closed when it comes back."""
        with self._lock:
            self._closed, idle, self._idle = True, self._idle, []
        for worker in idle:
            worker.close()
