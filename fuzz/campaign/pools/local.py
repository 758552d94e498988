"""Runs jobs on this machine. Each slot is a forked process that has its own workers.

Slots are processes, and not threads, because reducing is Python code. A slot and its worker take
turns, so together they keep one core busy.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from ....base.errors import UserError
from ....targets.workers.cache import WorkerCache
from ....targets.workers.protocol import portable
from ....targets.workers.worker import Limits
from .pool import MOST_LOSSES, PoolJob, run_job

_SECONDS_TO_STOP = 1.5
"""How long a slot may take to close its workers before it is killed. Ctrl-C waits for this."""


@dataclass(slots=True)
class _Slot:
    """One forked process, and the job that it is running."""

    process: BaseProcess
    channel: Connection
    job: PoolJob | None = None
    losses: int = 0
    """How many processes have died while they ran this job."""

    def send(self, job: PoolJob, losses: int) -> None:
        self.job, self.losses = job, losses
        with contextlib.suppress(ConnectionError):  # the loss shows when the reply is read
            self.channel.send(job)


class LocalPool:
    """A `JobPool` of forked processes. One that dies is replaced, and its job is run again."""

    def __init__(self, slots: int, limits: Limits) -> None:
        self._limits = limits
        self._slots = [self._start() for _ in range(slots)]

    @property
    def slots(self) -> int:
        return len(self._slots)

    def submit(self, job: PoolJob) -> None:
        next(slot for slot in self._slots if slot.job is None).send(job, losses=0)

    def finished(self, timeout: float) -> list[tuple[PoolJob, Any]]:
        ready = wait([slot.channel for slot in self._slots if slot.job is not None], timeout)
        done = []
        for position, slot in enumerate(self._slots):
            if slot.job is None or slot.channel not in ready:
                continue
            try:
                result = slot.channel.recv()
            except (EOFError, ConnectionError):
                if slot.losses >= MOST_LOSSES:
                    raise UserError("workers keep being killed; is memory short?") from None
                _stop([slot])
                self._slots[position] = self._start()
                self._slots[position].send(slot.job, slot.losses + 1)
                continue
            if isinstance(result, Exception):
                raise result
            done.append((slot.job, result))
            slot.job = None
        return done

    def close(self) -> None:
        _stop(self._slots)

    def _start(self) -> _Slot:
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, self._limits), daemon=True)
        process.start()
        theirs.close()
        return _Slot(process, ours)


def _stop(slots: list[_Slot]) -> None:
    for slot in slots:
        slot.process.terminate()
    for slot in slots:
        slot.process.join(_SECONDS_TO_STOP)
        slot.process.kill()
        slot.channel.close()


def _serve(channel: Connection, limits: Limits) -> None:
    """Runs jobs in a slot's process until the channel closes."""
    os.setpgid(0, 0)  # Ctrl-C is for the campaign to handle
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with (
        contextlib.closing(WorkerCache(limits)) as workers,
        contextlib.suppress(EOFError, ConnectionError),
    ):
        while True:
            job = channel.recv()
            try:
                result = run_job(workers, job)
            except Exception as error:
                result = portable(error)
            channel.send(result)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
