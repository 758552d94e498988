"""The inside of a worker: open the target once, then serve calls from forked runners.

A fork takes a few milliseconds, where starting Python and LLVM takes hundreds. A target that has
threads or child processes once it is open, as GPU drivers do, would not survive a fork. The host
then serves the calls itself, and a death costs a whole new worker.
"""

import contextlib
import faulthandler
import gc
import importlib
import os
import resource
import shutil
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import NoReturn

import psutil

from ...base.limits import GC_THRESHOLD
from ...base.process import close_idle
from ..table import open_target
from ..target import Target
from .protocol import CONTROL, Reply, TargetInfo, portable

_RETIRE_AFTER_GROWING = 128 << 20
"""A runner that has grown by this many bytes is replaced, so that a compiler's leaks never add up
to the memory limit and get blamed on a case."""


def _exit_after(work: Callable[[], None]) -> NoReturn:
    """Does some work and exits. It skips Python's finalisers, which belong to the process that this
    one was forked from."""
    try:
        with contextlib.suppress(EOFError, ConnectionError):
            work()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _host(control: Connection) -> None:
    """Opens the target, and then starts a runner for each channel that the caller sends. After each
    runner it sends that one's exit status."""
    os.set_inheritable(control.fileno(), False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.set_threshold(GC_THRESHOLD)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1, all_threads=False)
    spec, sys.path[:] = control.recv()
    try:
        target = open_target(spec)
        control.send(Reply(TargetInfo.of(target)))
    except Exception as error:
        control.send(Reply(error=portable(error)))
        return
    close_idle()
    while True:
        for name in control.recv():
            with contextlib.suppress(Exception):  # only a head start; a runner can import it again
                importlib.import_module(name)
        channel = Connection(recv_handle(control))
        os.set_inheritable(channel.fileno(), False)
        if not _can_fork():
            _serve(target, channel)
            return
        control.send(_fork_runner(target, channel))


def _can_fork() -> bool:
    """Whether this process has neither children nor other threads."""
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return psutil.Process().num_threads() == 1
    return False


def _fork_runner(target: Target, channel: Connection) -> int:
    """Runs one runner to its end in a temporary folder of its own, and returns its exit status."""
    folder = tempfile.mkdtemp()
    gc.freeze()  # a collection in the runner would copy every page that it visits
    runner = os.fork()
    if runner == 0:
        os.environ["TMPDIR"] = tempfile.tempdir = folder
        _exit_after(lambda: _serve(target, channel))
    channel.close()
    status = os.waitstatus_to_exitcode(os.waitpid(runner, 0)[1])
    shutil.rmtree(folder, ignore_errors=True)
    return status


def _serve(target: Target, channel: Connection) -> None:
    """Answers calls on the target, until the channel closes or this process has grown too much."""
    channel.send(os.getpid())
    known = set(sys.modules)
    baseline = None
    while True:
        value = error = None
        function, arguments, target.time_limit = channel.recv()
        try:
            value = function(target, *arguments)
        except Exception as raised:
            error = portable(raised)
        imported: tuple[str, ...] = ()
        if len(sys.modules) != len(known):
            imported = tuple(name for name in list(sys.modules) if name not in known)
            known = set(sys.modules)
        baseline = baseline or _peak_memory()
        retiring = _peak_memory() - baseline > _RETIRE_AFTER_GROWING
        channel.send(Reply(value, error, imported, retiring))
        if retiring:
            return


def _peak_memory() -> int:
    """Returns this process's peak resident bytes. Linux counts in KiB, and macOS in bytes."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak << 10


if __name__ == "__main__":
    _exit_after(lambda: _host(Connection(CONTROL)))
