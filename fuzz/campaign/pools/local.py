"""One lane for each core: a forked process that runs jobs against its own workers.

Lanes are processes because reducing is Python code. A lane and its worker take turns, so together
they keep one core busy.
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
from .pool import MOST_LOSSES, Job, run_job

_SECONDS_TO_STOP = 1.5


@dataclass(slots=True)
class _Lane:
    process: BaseProcess
    channel: Connection
    job: Job | None = None
    losses: int = 0

    def send(self, job: Job, losses: int) -> None:
        self.job, self.losses = job, losses
        with contextlib.suppress(ConnectionError):  # the loss shows when the reply is read
            self.channel.send(job)


class LocalPool:
    def __init__(self, lanes: int, limits: Limits) -> None:
        self._limits = limits
        self._lanes = [self._start() for _ in range(lanes)]

    @property
    def slots(self) -> int:
        return len(self._lanes)

    def submit(self, job: Job) -> None:
        next(lane for lane in self._lanes if lane.job is None).send(job, losses=0)

    def finished(self, timeout: float) -> list[tuple[Job, Any]]:
        ready = wait([lane.channel for lane in self._lanes if lane.job is not None], timeout)
        done = []
        for position, lane in enumerate(self._lanes):
            if lane.job is None or lane.channel not in ready:
                continue
            try:
                result = lane.channel.recv()
            except (EOFError, ConnectionError):
                if lane.losses >= MOST_LOSSES:
                    raise UserError("workers keep being killed; is memory short?") from None
                _stop([lane])
                self._lanes[position] = self._start()
                self._lanes[position].send(lane.job, lane.losses + 1)
                continue
            if isinstance(result, Exception):
                raise result
            done.append((lane.job, result))
            lane.job = None
        return done

    def close(self) -> None:
        _stop(self._lanes)

    def _start(self) -> _Lane:
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, self._limits), daemon=True)
        process.start()
        theirs.close()
        return _Lane(process, ours)


def _stop(lanes: list[_Lane]) -> None:
    for lane in lanes:
        lane.process.terminate()
    for lane in lanes:
        lane.process.join(_SECONDS_TO_STOP)
        lane.process.kill()
        lane.channel.close()


def _serve(channel: Connection, limits: Limits) -> None:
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
