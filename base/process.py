"""Runs a program within a time limit, and leaves neither processes nor files behind.

Every program starts under a keeper, which holds to that even if cfgcut itself is killed. Starting
a keeper costs as much as starting Python, so idle ones are used again.
"""

import atexit
import contextlib
import errno
import marshal
import os
import re
import resource
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakSet

from . import keeper
from .errors import MissingTool, Trouble
from .keeper import NUMBER
from .text import encode, printable
from .usage import Stopwatch, signal_family

_KEPT_MESSAGES = 1 << 20
"""The bytes that are kept from each end of merged output, since a looping tool prints for ever."""
_LONGEST_LOG = 64 << 20
"""The bytes that are read from the end of standard error, for the same reason."""
_LAST_WORDS = 4000
"""Trouble is looked for in this many characters at the end of a tool's messages, since a tool stops
when it meets any."""
_FULL_DISK_BYTES = 1 << 20
"""With less free space than this, no failure of a tool is believed."""
_NEARLY_FULL_DISK_BYTES = 64 << 20
"""With less than this, a tool that says that the disk is full is believed."""
_SECONDS_TO_ABORT = 1.0
"""How long a tool that has run out of time may take to print its stack before it is killed."""
_CANNOT_START = (126, 127)
"""A shell's exit statuses for a program that it cannot run, or cannot find."""
_FILE_TOO_LARGE = (-signal.SIGXFSZ, 128 + signal.SIGXFSZ)
"""The status of a program that outgrew `ulimit -f`: its own, and as a shell reports it."""
_TOO_LARGE = re.compile("File too large|File size limit exceeded")
_MACHINE_TROUBLE = re.compile(
    r"^.*(?:[:\]] (?:No space left on device|Disk quota exceeded|File too large"
    r"|Too many open files)(?:: '.*'| \(os error \d+\).*)?"
    r"|File size limit exceeded.*|: error while loading shared libraries: .*|: Cannot fork"
    r"|: can't open file '.*': \[Errno 2\] .*|sh: 0: cannot open .*)$",
    re.M,
)


@dataclass(frozen=True, slots=True)
class Run:
    """How a program ended, and what it printed."""

    status: int
    """The exit status, or the negated number of the signal that ended it."""
    output: bytes = b""
    log: str = ""
    """Standard error."""
    timed_out: bool = False
    seconds: float = field(default=0.0, compare=False)
    """How much of its time limit it used, to within a quarter of a second."""

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.timed_out

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")

    @property
    def messages(self) -> str:
        """What it said, as plain text: its log, or if that is empty, its standard output."""
        return printable(self.log if self.log.strip() or b"\0" in self.output else self.text)

    def refuse_trouble(self, tool: str) -> None:
        """Raises if a run that went wrong shows, or speaks of, a fault of the machine.

        A tool's own bug can have the same words. A caller that can try the tool on a trivial input
        should believe them only if that fails too.
        """
        said = self.messages[-_LAST_WORDS:].strip()
        if self.status in _CANNOT_START:
            last = said.rpartition("\n")[2] or f"exit status {self.status}"
            raise MissingTool(f"{tool} could not start: {last}")
        self.refuse_exhaustion(tool)
        if self.status in _FILE_TOO_LARGE:
            raise _cannot_write(tool)
        if match := _MACHINE_TROUBLE.search(said):
            raise Trouble(f"{tool} could not do its work: {match[0]}")

    def refuse_exhaustion(self, tool: str) -> None:
        """Raises if the machine itself confirms that the run had no room to write.

        A trivial input would still fit, so it is no control for this kind of trouble.
        """
        is_limited = resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY
        said = self.messages[-_LAST_WORDS:]
        if is_limited and (self.status in _FILE_TOO_LARGE or _TOO_LARGE.search(said)):
            raise _cannot_write(tool)
        # A tool that runs out of room usually deletes what it has written.
        says_so = os.strerror(errno.ENOSPC) in said
        refuse_full_disk(_NEARLY_FULL_DISK_BYTES if says_so else _FULL_DISK_BYTES)


def _cannot_write(tool: str) -> Trouble:
    return Trouble(f"{tool} could not write: {os.strerror(errno.EFBIG)} (see `ulimit -f`)")


def refuse_full_disk(least_free: int = _FULL_DISK_BYTES) -> None:
    """Raises `OSError` if the temporary folder's disk is full.

    Tools fail in all sorts of ways then, and none of those is a finding.
    """
    if shutil.disk_usage(folder := tempfile.gettempdir()).free < least_free:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), folder)


class Sandbox:
    """A keeper and its folder, for one program at a time. The folder also holds its `TMPDIR`."""

    def __init__(self) -> None:
        self._root = tempfile.mkdtemp(prefix="cfgcut-")
        self.folder, self.pid = Path(tempfile.mkdtemp(dir=self._root)), 0
        self._socket, theirs = socket.socketpair()
        _all.add(self)
        with theirs:
            # -P keeps the working folder off sys.path: it may hold anything, a `select.py` too.
            python = [sys.executable, "-S", "-P", keeper.__file__]
            self._keeper = subprocess.Popen(
                [*python, str(os.getpid()), self._root, *filter(None, sys.path)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                process_group=0,
            )

    def start(
        self, command: Sequence[str], files: Sequence[int], cwd: Path, env: Mapping[str, str]
    ) -> None:
        """Starts a program. `files` become its descriptors 0, 1, 2 and so on."""
        added = {encode(key): encode(value) for key, value in env.items()}
        environment = {**os.environb, b"TMPDIR": bytes(self.folder), **added}
        request = marshal.dumps((list(map(encode, command)), bytes(cwd), environment))
        with contextlib.suppress(ConnectionError):  # the loss shows when the reply is read
            socket.send_fds(self._socket, [NUMBER.pack(len(request))], files)
            self._socket.sendall(request)
        if (reply := self._reply()) < 0:
            raise MissingTool(f"cannot start {command[0]}: {_why_not(command[0], -reply)}")
        self.pid = reply

    def wait(self) -> int:
        """Returns the program's exit status, once none of its descendants is left."""
        status, self.pid = self._reply(), 0
        return status

    def kill(self) -> None:
        """Ends the program, from any thread."""
        if pid := self.pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def run(
        self,
        command: Sequence[str],
        data: bytes,
        seconds: float,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        idle: float = 1.0,
        merged: bool = False,
    ) -> Run:
        """Runs a program to its end, with `data` as its standard input.

        `seconds` and `idle` are as a `Stopwatch` counts. By default it runs in cfgcut's own folder.

        With `merged`, standard error goes to the output too, of which only the ends are kept.
        """
        # LLVM writes standard error a word at a time, which through a pipe would wake us for each.
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as log:
            given.write(data)
            given.seek(0)
            reader, writer = os.pipe()
            with os.fdopen(reader, "rb", buffering=0) as pipe:
                with os.fdopen(writer, "wb"):
                    files = (given.fileno(), writer, writer if merged else log.fileno())
                    self.start(command, files, cwd or Path.cwd(), env or {})
                output, timed_out, used = self._collect(pipe.fileno(), seconds, idle, merged)
            status = self.wait()
            log.seek(max(0, log.seek(0, os.SEEK_END) - _LONGEST_LOG))
            return Run(status, output, log.read().decode(errors="replace"), timed_out, used)

    def tidy(self) -> None:
        """Empties the folder. It is replaced only if it was used, as a new one costs
        a millisecond."""
        with contextlib.suppress(OSError):
            if not any(self.folder.iterdir()) and self.folder.stat().st_mode & 0o777 == 0o700:
                return
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder = Path(tempfile.mkdtemp(dir=self._root))

    def close(self) -> None:
        """Ends the keeper, and returns once the program, its descendants and the folder
        are gone."""
        self._socket.close()
        self._keeper.wait()
        shutil.rmtree(self._root, ignore_errors=True)

    def _collect(
        self, pipe: int, seconds: float, idle: float, merged: bool
    ) -> tuple[bytes, bool, float]:
        """Reads until the program ends. Returns its output, whether it ran out of time, and the
        time that it used."""
        output, timed_out = bytearray(), False
        watch = whole = Stopwatch(self.pid, idle)
        events = select.poll()
        for file in (pipe, self._socket.fileno()):
            events.register(file, select.POLLIN)
        while True:
            ready = dict(events.poll(1000 * watch.until_sample(seconds)))
            if pipe in ready:
                chunk = os.read(pipe, 1 << 16)
                output += chunk
                if not chunk:
                    events.unregister(pipe)
                elif merged and len(output) > 4 * _KEPT_MESSAGES:
                    del output[_KEPT_MESSAGES:-_KEPT_MESSAGES]
            elif ready:
                return bytes(output), timed_out, whole.seconds
            if watch.until_sample(seconds):
                continue
            watch.sample()
            if watch.seconds >= seconds:
                # On SIGABRT, LLVM's tools name the pass that they were in.
                must_kill = timed_out or merged
                signal_family(self.pid, signal.SIGKILL if must_kill else signal.SIGABRT)
                watch, seconds, timed_out = Stopwatch(self.pid), _SECONDS_TO_ABORT, True

    def _reply(self) -> int:
        """Returns the keeper's next reply. Raises `Trouble` if the keeper has died."""
        with contextlib.suppress(ConnectionError):
            if reply := self._socket.recv(NUMBER.size, socket.MSG_WAITALL):
                return int(NUMBER.unpack(reply)[0])
        if self.pid:
            signal_family(self.pid, signal.SIGKILL)
        raise Trouble("a helper process of cfgcut's was killed, or could not start")


_all: WeakSet[Sandbox] = WeakSet()
_idle: list[Sandbox] = []


@contextlib.contextmanager
def sandbox() -> Iterator[Sandbox]:
    """Lends a sandbox with an empty folder. Any thread may call this."""
    try:
        box = _idle.pop()
    except IndexError:
        box = Sandbox()
    try:
        yield box
        box.tidy()
    except BaseException:
        box.close()
        raise
    _idle.append(box)


@atexit.register
def close_idle() -> None:
    while _idle:
        _idle.pop().close()


def _disown() -> None:
    """Closes the keepers' sockets in a forked child, whose copies would keep a keeper from seeing
    its caller go."""
    for box in _all:
        box._socket.close()
    _idle.clear()


os.register_at_fork(after_in_child=_disown)


def _why_not(program: str, number: int) -> str:
    """Says why a program could not start, given the errno."""
    with contextlib.suppress(OSError), Path(program).open("rb") as file:
        if number == errno.ENOENT and (line := file.readline(256)).startswith(b"#!"):
            return f"its interpreter is missing: {line.decode(errors='replace').strip()}"
    return os.strerror(number)
