"""Calls native code that often dies, in a forked copy of this process.

One child works through the items and sends back each result. When it dies, the item that it was
on is known, and a new child takes the rest. So a crash costs a fork, an endless loop costs its
own allowance of processor time, and neither leaks nor wild stores outlive the call.
"""

import contextlib
import faulthandler
import gc
import io
import os
import pickle
import resource
import signal
import tempfile
import warnings
from collections.abc import Callable, Sequence
from typing import NoReturn, TypeVar

from .process import Run

Item = TypeVar("Item")
Result = TypeVar("Result")

_FATAL = (signal.SIGPROF, signal.SIGINT, signal.SIGTERM)
"""The signals that must kill a child even in native code. `SIGPROF` is its time limit."""


def each_in_child(
    function: Callable[[Item], Result], items: Sequence[Item], seconds: Callable[[Item], float]
) -> list[Result | Run]:
    """Calls `function` on each item, with `seconds(item)` of processor time.

    Returns each item's result, or the `Run` of the child that died on it.
    """
    results: list[Result | Run] = []
    while len(results) < len(items):
        results += _until_death(function, items[len(results) :], seconds)
    return results


def in_child(function: Callable[[], Result], seconds: float) -> Result | Run:
    """Calls `function` in a child, and returns its result, or the `Run` of the child if
    that died."""
    return each_in_child(lambda _: function(), [None], lambda _: seconds)[0]


def logged() -> str:
    """Returns what the present item has printed so far. It is to be called in a child."""
    return os.pread(2, os.fstat(2).st_size, 0).decode(errors="replace")


def scratch_file() -> io.FileIO:
    """Returns a temporary file, in memory where possible, since LLVM writes its log a word at a
    time."""
    with contextlib.suppress(AttributeError, OSError):
        return io.FileIO(os.memfd_create("log"), "r+")
    return tempfile.TemporaryFile(buffering=0)


def fork(log: int) -> int:
    """Forks as `os.fork` does. The child prints to `log`, dies of signals, and leaves no core."""
    with warnings.catch_warnings():
        # Python warns of forks beside threads. The child takes no lock that one could hold.
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if child == 0:
        gc.freeze()  # a collection would touch, and so copy, the whole heap
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for number in _FATAL:
            signal.signal(number, signal.SIG_DFL)
        os.dup2(log, 1)
        os.dup2(log, 2)
    return child


def _until_death(
    function: Callable[[Item], Result], items: Sequence[Item], seconds: Callable[[Item], float]
) -> list[Result | Run]:
    """Runs one child on the items. If it dies, its `Run` is the last of the results."""
    with scratch_file() as log:
        reader, writer = os.pipe()
        child = fork(log.fileno())
        if child == 0:
            os.close(reader)
            _serve(function, items, seconds, writer, log.fileno())
        os.close(writer)
        try:
            with os.fdopen(reader, "rb") as pipe:
                sent = pipe.read()
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        finally:
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        results: list[Result | Run] = []
        stream = io.BytesIO(sent)
        while stream.tell() < len(sent):
            try:
                raised, value = pickle.load(stream)
            except (EOFError, pickle.UnpicklingError):
                break  # killed in the middle of sending
            if raised:
                raise value
            results.append(value)
        if len(results) < len(items):
            log.seek(0)
            said = log.readall().decode(errors="replace")
            results.append(Run(status, log=said, timed_out=status == -signal.SIGPROF))
    return results


def _serve(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    seconds: Callable[[Item], float],
    writer: int,
    log: int,
) -> NoReturn:
    """Works through the items in the child, and sends back each result or exception."""
    try:
        with os.fdopen(writer, "wb") as pipe:
            for item in items:
                os.ftruncate(log, 0)
                os.lseek(log, 0, os.SEEK_SET)
                signal.setitimer(signal.ITIMER_PROF, seconds(item))
                try:
                    reply: tuple[bool, object] = (False, function(item))
                except Exception as error:
                    reply = (True, error)
                signal.setitimer(signal.ITIMER_PROF, 0)
                pipe.write(pickle.dumps(reply))
                pipe.flush()
    finally:
        os._exit(1)  # the status is read only if a result is missing
