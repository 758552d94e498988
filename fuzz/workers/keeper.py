"""A worker's first process: `python -m ...keeper CONTROL_FD`.

It runs no target code, so it cannot crash or hang with one. Its standard input is a pipe that the
caller never writes to, and which the system closes however the caller ends. Then, or when the host
ends, it kills every process below it and removes their temporary folder.
"""

import contextlib
import os
import resource
import shutil
import signal
import sys
import tempfile
import threading
from multiprocessing.connection import Connection

from .protocol import Ended

_PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    control = Connection(int(sys.argv[1]))
    os.set_inheritable(control.fileno(), False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _adopt_orphans()
    scratch = tempfile.mkdtemp(prefix="cfgcut-worker-")
    host = os.fork()
    if host == 0:
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        from .host import run_host

        run_host(control, scratch)
    threading.Thread(target=_kill_when_caller_goes, args=(host,), daemon=True).start()
    while (ended := os.wait())[0] != host:
        pass
    _kill_the_rest(host)
    shutil.rmtree(scratch, ignore_errors=True)
    with contextlib.suppress(OSError):
        control.send(Ended(os.waitstatus_to_exitcode(ended[1]), host_lives=False))
    os._exit(0)


def _adopt_orphans() -> None:
    """On Linux, a tool that left the process group is still ours after its parent has crashed."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _kill_when_caller_goes(host: int) -> None:
    os.read(0, 1)
    with contextlib.suppress(ProcessLookupError):
        os.kill(host, signal.SIGKILL)


def _kill_the_rest(group: int) -> None:
    import psutil

    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    process.kill()
            os.wait()


if __name__ == "__main__":
    main()
