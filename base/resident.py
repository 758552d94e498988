"""Keeps a forked child for native code that is slow to start, such as a driver, and may die.

The child works in a folder of its own, since some compilers write dumps as they abort. Its time
limit counts some sleep too, because a thread that waits for a GPU uses no processor.
"""

import contextlib
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, Generic, NoReturn, TypeVar

from .forked import fork, scratch_file
from .process import Run
from .usage import Stopwatch, signal_family

State = TypeVar("State")
Result = TypeVar("Result")

_START_SECONDS = 60.0
"""The time that a child has to make its state. It is only there to end a driver that is stuck."""
_IDLE_SHARE = 0.2
"""The share of a child's sleep that counts towards its limit. A kernel that never ends on a GPU is
then stopped, while a wait behind another process's kernel is seldom taken for a hang."""
_AFRESH = f"import sys; from {__name__} import serve_afresh; serve_afresh(*sys.argv[1:])"
"""The program of a child that is a new interpreter."""

driver_started = threading.Event()
"""Set by a device that runs a GPU driver in this process. A fork of such a driver hangs or refuses
to start, so each child is then a new interpreter, and `start` must pickle."""


class Resident(Generic[State]):
    """A child process that keeps its state from call to call.

    It is forked at the first call, and again after each death. `start` makes the state in each
    child.
    """

    def __init__(self, start: Callable[[], State]) -> None:
        self._start = start
        self._child: _Child | None = None

    @property
    def calls(self) -> int:
        """How many calls the present child has answered."""
        return self._child.calls if self._child and self._child.parent == os.getpid() else 0

    def call(self, seconds: float, function: Callable[..., Result], *given: object) -> Result | Run:
        """Calls `function(state, *given)` in the child. Returns the result, or the `Run` of a child
        that died. The function, its arguments and its result must pickle."""
        try:
            if self._child is None or not self.calls:
                self._child = _Child(self._start)
                if isinstance(death := self._child.reply(_START_SECONDS), Run):
                    self.close()
                    return death
            result: Result | Run = self._child.ask((function, given), seconds)
        except BaseException:
            self.close()
            raise
        if not self._child.end.alive:
            self.close()
        return result

    def close(self) -> None:
        """Ends the child. The next call gets a new one."""
        child, self._child = self._child, None
        if child:
            child.end()


class _Child:
    """One forked child, with its channel, its log and its folder."""

    def __init__(self, start: Callable[[], object]) -> None:
        self.parent, self.calls = os.getpid(), 0
        self._channel, theirs = Pipe()
        self._log, folder = scratch_file(), tempfile.mkdtemp(prefix="cfgcut-")
        self._pid = fork(self._log.fileno())
        if self._pid == 0:
            self._channel.close()
            if driver_started.is_set():
                _become_new_interpreter(theirs, folder)
            _serve(start, theirs, folder)
        theirs.close()
        if driver_started.is_set():
            self._channel.send(start)
        self.end = weakref.finalize(self, _end, self.parent, self._pid, folder, self._log.close)

    def ask(self, request: object, seconds: float) -> Any:
        with contextlib.suppress(ConnectionError):  # the loss shows when the reply is read
            self._channel.send(request)
        self.calls += 1
        return self.reply(seconds)

    def reply(self, seconds: float) -> Any:
        """Waits for the child's answer. Returns its `Run` if it dies or runs out of time."""
        watch = Stopwatch(self._pid, _IDLE_SHARE)
        while watch.seconds < seconds and not self._channel.poll(watch.until_sample(seconds)):
            watch.sample()
        try:
            if watch.seconds >= seconds:
                raise EOFError
            raised, value = self._channel.recv()
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            self._log.seek(0)
            said = self._log.readall().decode(errors="replace")
            return Run(self.end() or 0, log=said, timed_out=watch.seconds >= seconds)
        if raised:
            raise value
        return value


def _end(parent: int, pid: int, folder: str, close_log: Callable[[], None]) -> int:
    """Kills a child, deletes its folder, and returns its exit status.

    In a later fork of the parent it leaves the child alone.
    """
    close_log()
    if os.getpid() != parent:
        return 0
    signal_family(pid, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    shutil.rmtree(folder, ignore_errors=True)
    return status


def _become_new_interpreter(channel: Connection, folder: str) -> NoReturn:
    try:
        os.set_inheritable(channel.fileno(), True)
        words = [sys.executable, "-P", "-c", _AFRESH, str(channel.fileno()), folder]
        os.execve(sys.executable, words, os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})
    finally:
        os._exit(1)


def serve_afresh(descriptor: str, folder: str) -> NoReturn:
    """Serves calls in a child that has become a new interpreter."""
    channel = Connection(int(descriptor))
    _serve(channel.recv(), channel, folder)


def _serve(start: Callable[[], object], channel: Connection, folder: str) -> NoReturn:
    """Makes the state, and then answers calls until the channel closes."""

    def attempt(function: Callable[..., object], *given: object) -> tuple[bool, object]:
        os.ftruncate(2, 0)
        os.lseek(2, 0, os.SEEK_SET)
        try:
            return False, function(*given)
        except Exception as error:
            return True, error

    try:
        os.environ["TMPDIR"] = os.environ["XDG_CACHE_HOME"] = tempfile.tempdir = folder
        raised, state = attempt(start)  # the user may have named its files by relative paths
        os.chdir(folder)
        channel.send((raised, state if raised else None))
        while True:
            function, given = channel.recv()
            channel.send(attempt(function, state, *given))
    finally:
        os._exit(1)
