"""The caller's handle on a worker: calls go in, and a death comes out as a verdict."""

import contextlib
import fcntl
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import send_handle
from operator import methodcaller
from pathlib import Path
from typing import Self, TypeVar, cast

from ...base.errors import MissingTool, Trouble
from ...base.process import Sandbox
from ...base.usage import Stopwatch, signal_family
from ..target import Input, TargetSpec, TimeLimit
from ..verdict import Check, Verdict
from . import deaths
from .checking import check_one, sizes_of
from .protocol import Died, Reply, TargetInfo

T = TypeVar("T")

_OPEN_SECONDS = 120.0
"""The time that a target has to open. It is only there to end a driver that is stuck."""
_MARGIN_SECONDS = 5.0
"""A call's limit is this much later than the target's own, whose verdict names the tool
that hung."""
_WARMING_SECONDS = 5.0
"""A worker's first call gets this much more time, for imports."""
_BACKSTOP_FACTOR, _BACKSTOP_SECONDS = 20, 120.0
"""An isolated target times its own tools. Its calls get this many times their limit, and this many
seconds more, so that only a hang of cfgcut's own is stopped here."""
_OUTPUT_BYTES = 32 << 10
"""This much is read from the end of a dead runner's output, where its last message and
stack are."""
_SMALL_CASE_BLOCKS = 200
"""A case with more blocks than this gets more time, in proportion."""
_SHARE_FOR_EACH_FURTHER_CASE = 1 / 16
"""Each further case of a batch adds this share of the limit, since a case seldom needs much
of it."""


@dataclass(frozen=True, slots=True)
class Limits:
    """The time and the memory that a case may use."""

    seconds: float | None = None
    """The time for one case, in place of the target's own limit."""
    memory: int = 4 << 30
    """Resident bytes of the runner and its tools. They are polled, since a limit on address space
    would break CUDA and Vulkan, which reserve far more than they use."""

    def replacing(self, seconds: float | None, mebibytes: int | None) -> "Limits":
        """Returns these limits, with each one that is given in place of its own."""
        return Limits(seconds or self.seconds, mebibytes << 20 if mebibytes else self.memory)

    def flags(self) -> list[str]:
        """Returns the words of a command line that sets these limits."""
        words = ["--timeout", f"{self.seconds:g}"] if self.seconds else []
        if self.memory != DEFAULT_LIMITS.memory:
            words += ["--memory", str(self.memory >> 20)]
        return words


DEFAULT_LIMITS = Limits()


class _RunnerDied(Died):
    """The runner itself died, and not a tool that it started."""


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
        """What the target says of itself. Raises `MissingTool` if it cannot run here."""
        return self._started().info

    @contextlib.contextmanager
    def under(self, limits: Limits) -> Iterator[None]:
        """Puts other limits in force for a while, such as those that a failure was found under."""
        usual, self.limits = self.limits, limits
        try:
            yield
        finally:
            self.limits = usual

    def check(
        self,
        subject: Input,
        seconds: float | None = None,
        sought: Verdict | None = None,
        exact: bool | None = None,
    ) -> Verdict:
        """Returns the verdict on a subject, which is a crash or a hang if the runner dies.

        If one failure is `sought`, the target may overlook others. `exact` is as in `TimeLimit`.
        """
        time_limit = TimeLimit(seconds or self.limits.seconds, exact)
        sizes = sizes_of(subject)
        limit = time_limit.limit(self.time_limit([max(sizes)])).seconds * len(sizes)
        try:
            return self.call(check_one, subject, sought, seconds=limit, time_limit=time_limit)
        except Died as death:
            return death.verdict.resting_on([Check.COMPILED], {})

    def probe(self) -> None:
        """Raises `Trouble` if the target is in no state to give true verdicts."""
        if self.info.isolated:
            self.call(methodcaller("probe"), seconds=self.time_limit([1]))

    def time_limit(self, sizes: Sequence[int]) -> float:
        """Returns the seconds for one call on cases with these numbers of blocks.

        By default it is later than the target's own limit, whose verdict names the tool that hung.
        """
        base = self.limits.seconds or self.info.seconds_per_case + _MARGIN_SECONDS
        scale = 1.0 if self.limits.seconds else max(1.0, max(sizes) / _SMALL_CASE_BLOCKS)
        return base * scale * (1 + (len(sizes) - 1) * _SHARE_FOR_EACH_FURTHER_CASE)

    def call(
        self,
        function: Callable[..., T],
        *arguments: object,
        seconds: float,
        time_limit: TimeLimit | None = None,
    ) -> T:
        """Calls `function(target, *arguments)` in the runner. Raises `Died`, or what
        that raised."""
        request = (function, arguments, time_limit or TimeLimit(self.limits.seconds))
        if not self.info.isolated:
            return cast(T, self._call(request, seconds))
        for _ in range(2):  # it may have been killed from outside
            try:
                return cast(T, self._call(request, _BACKSTOP_SECONDS + _BACKSTOP_FACTOR * seconds))
            except _RunnerDied as death:
                said = f"{death.verdict.signature}\n{death.verdict.detail}"
        raise Trouble(f"cfgcut's own worker died, and not the compiler under test: {said}")

    def close(self) -> None:
        """Ends the worker, and returns once none of its processes is left."""
        runner, host, self._runner, self._host = self._runner, self._host, None, None
        if runner is not None:
            runner[0].close()
        if host is not None:
            host.close()

    def _call(self, request: object, seconds: float) -> object:
        channel, pid = self._running()
        self._started().forget_output()
        try:
            channel.send(request)
            self._wait(channel, pid, seconds + (0 if self._started().warm else _WARMING_SECONDS))
            reply: Reply = channel.recv()
        except (EOFError, ConnectionError):
            output = self._started().output()
            raise _RunnerDied(deaths.crashed(self._reap(), output)) from None
        except Died:
            raise
        except BaseException:
            self.close()  # or the next call would get this one's reply
            raise
        self._started().warm = True
        self._imported += reply.imported
        if reply.retiring:
            self._reap()
        if reply.error is not None:
            raise reply.error
        return reply.value

    def _started(self) -> "_Host":
        if self._host is None:
            self._host = _Host(self.spec)
        return self._host

    def _running(self) -> tuple[Connection, int]:
        """Returns the channel and the id of a live runner, and starts one if need be."""
        if self._runner is not None and self._runner[0].poll():
            self._reap()  # killed from outside while idle, which is no case's fault
        if self._runner is None:
            try:
                self._runner = self._started().fork(self._imported)
            except (EOFError, ConnectionError):
                self.close()
                self._runner = self._started().fork(())
            self._imported = []
        return self._runner

    def _wait(self, channel: Connection, pid: int, seconds: float) -> None:
        """Waits for a reply. Kills the runner and raises `Died` if it goes over a limit."""
        watch = Stopwatch(pid)
        while not channel.poll(watch.until_sample(seconds)):
            watch.sample()
            if sum(watch.resident) > self.limits.memory:
                runner, *tools = watch.resident
                death = Died if sum(tools) > runner else _RunnerDied
                raise death(deaths.out_of_memory(self.limits.memory, self._stop(pid)))
            if watch.seconds >= seconds:
                raise _RunnerDied(deaths.hung(seconds, self._stop(pid)))

    def _stop(self, pid: int) -> str:
        """Kills the runner and its tools, and returns its output, which ends with its stack."""
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGUSR1)
            time.sleep(0.02)
        output = self._started().output()
        signal_family(pid, signal.SIGKILL)
        self._reap()
        return output

    def _reap(self) -> int:
        """Waits for the runner's end, and returns its status."""
        assert self._runner is not None
        self._runner[0].close()
        self._runner = None
        host = self._started()
        try:
            return int(host.control.recv())
        except (EOFError, ConnectionError):  # the host served the calls itself
            status = host.box.wait()
            self.close()
            return status


class _Host:
    """The processes that outlive a crash, and the file that takes all that they print."""

    def __init__(self, spec: TargetSpec) -> None:
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)  # so that emptying it rewinds writers
        self.warm = False
        """Whether a call has returned. Until then, a call may spend its time on imports."""
        (self.control, theirs), self.box = Pipe(), Sandbox()
        # -P keeps the working folder off sys.path: it may hold anything, a `select.py` too.
        command = [sys.executable, "-P", "-X", "utf8", "-m", f"{__package__}.host"]
        threads = {"OPENBLAS_NUM_THREADS": os.environ.get("OPENBLAS_NUM_THREADS", "1")}
        try:
            with theirs, Path(os.devnull).open("rb") as nothing:
                files = [file.fileno() for file in (nothing, self._log, self._log, theirs)]
                self.box.start(command, files, Path.cwd(), threads)
            self.info = self._open(spec)
        except BaseException:
            self.close()
            raise

    def _open(self, spec: TargetSpec) -> TargetInfo:
        reply = None
        with contextlib.suppress(EOFError, ConnectionError):
            self.control.send((spec, sys.path))
            reply = self.control.recv() if self.control.poll(_OPEN_SECONDS) else None
        if not isinstance(reply, Reply):
            raise MissingTool(
                f"target {spec.name} crashed or hung while starting:\n{self.output().strip()}"
            )
        if reply.error is not None:
            raise reply.error
        info: TargetInfo = reply.value
        return info

    def fork(self, imports: Sequence[str]) -> tuple[Connection, int]:
        """Starts a runner, and returns a channel to it and its process id."""
        ours, theirs = Pipe()
        with theirs:
            self.control.send(imports)
            send_handle(self.control, theirs.fileno(), self.box.pid)
        return ours, ours.recv()

    def forget_output(self) -> None:
        os.ftruncate(self._log.fileno(), 0)

    def output(self) -> str:
        start = max(0, os.fstat(self._log.fileno()).st_size - _OUTPUT_BYTES)
        return os.pread(self._log.fileno(), _OUTPUT_BYTES, start).decode(errors="replace")

    def close(self) -> None:
        self.control.close()
        self.box.close()
        self._log.close()
