"""The caller's handle on a worker: calls go in, and a death comes out as a verdict."""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import send_handle
from typing import Self, TypeVar

from ...compiler.errors import MissingTool
from ..targets.base import TargetSpec
from ..targets.verdict import Verdict
from . import deaths
from .checking import Subject, blocks_in, check_one
from .protocol import Died, Ended, Reply, TargetInfo
from .usage import Usage, family_of, usage_of

T = TypeVar("T")

_OPEN_SECONDS = 120.0
_MARGIN_SECONDS = 5.0
_WARMING_SECONDS = 5.0
_POLL_SECONDS = 0.25
_OUTPUT_BYTES = 32 << 10
_SMALL_CASE_BLOCKS = 200


@dataclass(frozen=True, slots=True)
class Limits:
    seconds: float | None = None
    """For one case, in place of the target's own limit."""
    memory: int = 4 << 30
    """Resident bytes of the runner and its tools. They are polled, since a limit on address space
    would break CUDA and Vulkan, which reserve far more than they use."""


DEFAULT_LIMITS = Limits()


class Worker:
    """Holds one target. It starts on first use, and is for one thread at a time."""

    def __init__(self, spec: TargetSpec, limits: Limits = DEFAULT_LIMITS) -> None:
        self.spec, self.limits = spec, limits
        self._host: _Host | None = None
        self._runner: tuple[Connection, int] | None = None
        self._imported: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def info(self) -> TargetInfo:
        """Raises `MissingTool` if the target cannot run here."""
        return self._started().info

    def check(
        self, subject: Subject, seconds: float | None = None, sought: Verdict | None = None
    ) -> Verdict:
        """If one failure is `sought`, the target may overlook others."""
        try:
            limit = seconds or self.time_limit([blocks_in(subject)])
            return self.call(check_one, subject, sought, seconds=limit)
        except Died as death:
            return death.verdict

    def time_limit(self, sizes: Sequence[int]) -> float:
        """For one call on cases with these numbers of blocks.

        By default it is later than the target's own limit, whose verdict names the tool that hung.
        """
        base = self.limits.seconds or self.info.seconds_per_case + _MARGIN_SECONDS
        largest = 1.0 if self.limits.seconds else max(1.0, max(sizes) / _SMALL_CASE_BLOCKS)
        return base * largest * (1 + (len(sizes) - 1) / 16)

    def call(self, function: Callable[..., T], *arguments: object, seconds: float) -> T:
        """`function(target, *arguments)` in the runner. Raises `Died`, or what it raised."""
        channel, pid = self._running()
        self._started().forget_output()
        try:
            channel.send((function, arguments))
            self._wait(channel, pid, seconds + (0 if self._started().warm else _WARMING_SECONDS))
            reply: Reply = channel.recv()
        except (EOFError, ConnectionError):
            output = self._started().output()
            raise Died(deaths.crashed(self._bury(), output)) from None
        except Died:
            raise
        except BaseException:
            self.close()  # or the next call would get this one's reply
            raise
        self._started().warm = True
        self._imported += reply.imported
        if reply.retiring:
            self._bury()
        if reply.error is not None:
            raise reply.error
        result: T = reply.value
        return result

    def close(self) -> None:
        """Returns once none of the worker's processes is left."""
        runner, host, self._runner, self._host = self._runner, self._host, None, None
        if runner is not None:
            runner[0].close()
        if host is not None:
            host.close()

    def _started(self) -> "_Host":
        if self._host is None:
            self._host = _Host(self.spec)
        return self._host

    def _running(self) -> tuple[Connection, int]:
        if self._runner is not None and self._runner[0].poll():
            self._bury()  # killed from outside while idle, which is no case's fault
        if self._runner is None:
            try:
                self._runner = self._started().fork(self._imported)
            except (EOFError, ConnectionError):
                self.close()
                self._runner = self._started().fork(())
            self._imported = []
        return self._runner

    def _wait(self, channel: Connection, pid: int, seconds: float) -> None:
        charged, polled, before = 0.0, time.monotonic(), Usage()
        while not channel.poll(min(_POLL_SECONDS, seconds)):
            usage, now = usage_of(pid), time.monotonic()
            charged += usage.charge_since(before, now - polled)
            polled, before = now, usage
            if usage.resident > self.limits.memory:
                raise Died(deaths.out_of_memory(self.limits.memory, self._stop(pid)))
            if charged >= seconds:
                raise Died(deaths.hung(seconds, self._stop(pid)))

    def _stop(self, pid: int) -> str:
        """Kills the runner and its tools, and returns its output, which ends with its stack."""
        import psutil

        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGUSR1)
            time.sleep(0.02)
        output = self._started().output()
        for process in family_of(pid):
            with contextlib.suppress(psutil.Error):
                process.kill()
        self._bury()
        return output

    def _bury(self) -> int:
        """Waits for the runner's end, and returns its status."""
        assert self._runner is not None
        self._runner[0].close()
        self._runner = None
        ended = self._started().wait_for_runner()
        if not ended.host_lives:
            self.close()
        return ended.status


class _Host:
    """The processes that outlive a crash, and the file that takes all that they print."""

    def __init__(self, spec: TargetSpec) -> None:
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)  # so that emptying it rewinds writers
        self.warm = False
        """Until one call has returned, a call may spend its time on imports."""
        self._control, theirs = Pipe()
        # -P keeps the working folder off sys.path: it may hold anything, a `select.py` too.
        self._keeper = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.keeper", str(theirs.fileno())],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            pass_fds=[theirs.fileno()],
            process_group=0,  # not a session: Linux would schedule that apart, ignoring `nice`
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
        )
        theirs.close()
        try:
            self.info = self._open(spec)
        except BaseException:
            self.close()
            raise

    def _open(self, spec: TargetSpec) -> TargetInfo:
        reply = None
        with contextlib.suppress(EOFError, ConnectionError):
            self._control.send((spec, sys.path))
            reply = self._control.recv() if self._control.poll(_OPEN_SECONDS) else None
        if not isinstance(reply, Reply):
            raise MissingTool(
                f"target {spec.name} crashed or hung while starting:\n{self.output().strip()}"
            )
        if reply.error is not None:
            raise reply.error
        info: TargetInfo = reply.value
        return info

    def fork(self, imports: Sequence[str]) -> tuple[Connection, int]:
        """A channel to a new runner, and its process id."""
        ours, theirs = Pipe()
        with theirs:
            self._control.send(imports)
            send_handle(self._control, theirs.fileno(), self._keeper.pid)
        return ours, ours.recv()

    def wait_for_runner(self) -> Ended:
        try:
            ended: Ended = self._control.recv()
        except (EOFError, ConnectionError):
            return Ended(-signal.SIGKILL, host_lives=False)
        return ended

    def forget_output(self) -> None:
        os.ftruncate(self._log.fileno(), 0)

    def output(self) -> str:
        start = max(0, os.fstat(self._log.fileno()).st_size - _OUTPUT_BYTES)
        return os.pread(self._log.fileno(), _OUTPUT_BYTES, start).decode(errors="replace")

    def close(self) -> None:
        self._control.close()
        self._keeper.communicate()
        self._log.close()
