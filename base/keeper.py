"""The parent of every program that cfgcut starts: `python keeper.py CALLER FOLDER PATH...`.

It starts one program at a time. When that ends it kills all that the program left, and on Linux it
adopts orphans, so `setsid` is no way out. Its standard input is a socket to the caller, which the
system closes however the caller ends: the keeper then kills the program and deletes the folder.

A request is a length, sent with the program's open files, and then its arguments, working folder
and environment. The replies are the process id (or a negated errno), and later the exit status.
It imports nothing of cfgcut's, so that it starts quickly.
"""

import contextlib
import ctypes
import marshal
import os
import signal
import socket
import struct
import sys
import threading

NUMBER = struct.Struct("q")
"""The form of a request's length, and of each reply."""
_MOST_FILES = 4
"""A program gets its three standard streams, and a worker's host also its control socket."""
_PR_SET_CHILD_SUBREAPER = 36
"""The `prctl` by which a process adopts its orphaned descendants on Linux."""
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _serve(caller: socket.socket) -> None:
    """Starts a program for each request. Once the caller is gone, it kills the one that
    is running."""
    pid, watcher = 0, None
    try:
        while True:
            header, files, _, _ = socket.recv_fds(caller, NUMBER.size, _MOST_FILES)
            if not header:
                return
            (length,) = NUMBER.unpack(header)
            body = caller.recv(length, socket.MSG_WAITALL)
            pid = _spawn(files, *marshal.loads(body))
            watcher = threading.Thread(target=_watch, args=(pid, caller))
            try:
                caller.sendall(NUMBER.pack(pid))
            finally:
                watcher.start()
    finally:
        if pid > 0 and watcher and watcher.is_alive():
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
            watcher.join()


def _spawn(files: list[int], words: list[bytes], folder: bytes, env: dict[bytes, bytes]) -> int:
    """Starts a program in a process group of its own. Returns its id, or a negated errno."""
    for file in files:
        os.set_inheritable(file, False)
    try:
        os.chdir(folder)
        return os.posix_spawnp(
            words[0],
            words,
            env,
            file_actions=[(os.POSIX_SPAWN_DUP2, file, k) for k, file in enumerate(files)],
            setpgroup=0,  # not a session: Linux would schedule that apart, ignoring `nice`
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
    except OSError as error:
        return -(error.errno or 1)
    finally:
        for file in files:
            os.close(file)


def _watch(pid: int, caller: socket.socket) -> None:
    """Waits for the program, kills all that it left behind, and then sends its exit status."""
    if pid < 0:
        return
    ended, status = os.wait()
    while ended != pid:  # an adopted orphan
        ended, status = os.wait()
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                _kill_descendants()
                os.wait()
    with contextlib.suppress(OSError):
        caller.sendall(NUMBER.pack(os.waitstatus_to_exitcode(status)))


def _kill_descendants() -> None:
    import psutil

    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.kill()


def _main(caller: str, folder: str, *path: str) -> None:
    sys.path += path
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def pass_on(number: int, _: object) -> None:
        if os.getppid() == int(caller):  # a script that signals its parent means cfgcut
            os.kill(int(caller), number)

    for number in _INTERRUPTS:
        signal.signal(number, pass_on)
    with contextlib.suppress(OSError, EOFError):
        _serve(socket.socket(fileno=0))
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    _main(*sys.argv[1:])
