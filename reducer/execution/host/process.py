"""Links a compiled module into a program, and drives one process of it. See `runtime.c`."""

import os
import socket
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import cache
from io import FileIO
from pathlib import Path

from ....base.errors import Trouble
from ....base.forked import scratch_file
from ....base.process import Sandbox, sandbox
from ....base.programs import Program, require
from ...meaning.interface import BadOutput

_PAGE = 4096
_SILENT_SECONDS = 120.0
"""A process has its own limit of processor time, so this only ends one that waits for ever."""
_MOST_PRINTED = 1 << 22
"""No interpreted run prints more bytes than this, but an endless loop may."""
_ORDER, _NEWS, _NUMBER = struct.Struct("qQq"), struct.Struct("qq"), struct.Struct("q")


class _Order(IntEnum):
    GO_ON = 0
    READ = 1
    WRITE = 2
    ALLOCATE = 3
    NEXT_INTEGER = 4
    NEXT_DOUBLE = 5
    LIMIT_TIME = 6


class Event(IntEnum):
    """Why a process has stopped. An event of 0 or more is a call to the stand-in of that number."""

    STARTED = -1
    ENTERING = -2
    RETURNED = -3
    TRAPPED = -4


class Died(Exception):
    """The process has ended by itself, with this exit status or negated signal."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


def _c_compiler() -> Program:
    return require("cc", "install a C compiler, which assembles and links a back end's output")


@cache
def _runtime() -> bytes:
    """Returns the object file of `runtime.c`."""
    source = Path(__file__).with_name("runtime.c")
    with tempfile.TemporaryDirectory(prefix="cfgcut-") as folder:
        path = Path(folder, "runtime.o")
        run = _c_compiler().run(["-c", "-w", "-fno-stack-protector", str(source), "-o", str(path)])
        if not run.ok:
            raise Trouble(f"cc cannot compile {source}: {run.messages.strip()}")
        return path.read_bytes()


class LinkedProgram:
    """A program in a temporary folder, which lasts as long as this object.

    `suffix` says whether `code` is assembly or an object. Raises `BadOutput` if it does not link.
    """

    def __init__(self, code: bytes, suffix: str, shim: bytes) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="cfgcut-")
        folder = Path(self._folder.name)
        # The runtime comes last, so that its last constructor follows the module's.
        files = {f"output{suffix}": code, "shim.o": shim, "runtime.o": _runtime()}
        for name, data in files.items():
            (folder / name).write_bytes(data)
        self._path = folder / "program"
        words = [*(str(folder / name) for name in files), "-o", str(self._path), "-lm"]
        if sys.platform == "linux":  # where llc's default is code for a fixed address
            words += ["-no-pie", "-ldl"]
        run = _c_compiler().run(words)
        if not run.ok:
            run.refuse_trouble("cc")
            lines = run.messages.replace(f"{folder}/", "").strip().splitlines()
            said = next((line for line in lines if not line.endswith(":")), "")
            raise BadOutput(f"prints code that `cc` cannot assemble and link for this host: {said}")

    @contextmanager
    def started(self) -> Iterator["Process"]:
        """Starts a process, which is ended on the way out."""
        ours, theirs = socket.socketpair()
        with sandbox() as box, scratch_file() as output, ours:
            with theirs:
                files = [*[output.fileno()] * 3, theirs.fileno()]
                box.start([str(self._path)], files, box.folder, {})
            ours.settimeout(_SILENT_SECONDS)
            yield Process(box, ours, output)
            if box.pid:
                box.kill()
                box.wait()


class Process:
    """A running program. Each method raises `Died` if it has ended."""

    def __init__(self, box: Sandbox, channel: socket.socket, output: FileIO) -> None:
        self._box, self._channel, self._output = box, channel, output
        self.block = 0
        """The address of the block through which values pass."""

    def next_event(self) -> int:
        """Lets the process go on, if it has stopped, and waits until it stops again."""
        if self.block:
            self._send(_Order.GO_ON)
        event, self.block = _NEWS.unpack(self._receive(_NEWS.size))
        return int(event)

    def limit_time(self, seconds: float) -> None:
        """Has the process killed, by `SIGVTALRM`, once its own code has run for so long."""
        self._send(_Order.LIMIT_TIME, size=round(seconds * 1e6))

    def allocate(self, size: int) -> int:
        # The spare page keeps the address just past one buffer from being another's.
        self._send(_Order.ALLOCATE, size=size + _PAGE)
        return int(_NUMBER.unpack(self._receive(_NUMBER.size))[0])

    def read(self, address: int, size: int) -> bytes:
        self._send(_Order.READ, address, size)
        return self._receive(size)

    def write(self, address: int, data: bytes) -> None:
        self._send(_Order.WRITE, address, len(data), data)

    def next_argument(self, is_double: bool) -> bytes:
        """Returns the next variadic argument of the stand-in that has been called."""
        self._send(_Order.NEXT_DOUBLE if is_double else _Order.NEXT_INTEGER)
        return self._receive(_NUMBER.size)

    def printed(self) -> bytes:
        return os.pread(self._output.fileno(), _MOST_PRINTED, 0)

    def _send(self, order: _Order, address: int = 0, size: int = 0, data: bytes = b"") -> None:
        try:
            self._channel.sendall(_ORDER.pack(order, address % (1 << 64), size) + data)
        except ConnectionError:
            raise Died(self._box.wait()) from None

    def _receive(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            try:
                chunk = self._channel.recv(size - len(data))
            except ConnectionError:
                chunk = b""
            except TimeoutError:
                raise Trouble("the compiled code neither runs nor ends") from None
            if not chunk:
                raise Died(self._box.wait())
            data += chunk
        return bytes(data)
