"""The guard through which a command writes its outputs, so that none costs the user a file.

A command tells the guard what it reads and what it will write, in any order, before its long work.
The guard refuses an output that

- is one of the inputs, or a folder that holds one;
- is, holds or lies in another output of the same command;
- is being written by another run of cfgcut.

Paths are compared by the file that they reach, so links, hard links and `..` make no difference.
"""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from .errors import UserError
from .files import (
    SCRATCH_PREFIX,
    is_stream,
    nearest_existing,
    require_writable,
    resolved,
    write_atomically,
)
from .privacy import PUBLIC


class _Identity(NamedTuple):
    """What identifies a file. A path that does not exist yet has its nearest folder's, and the rest
    of the path."""

    device: int
    inode: int
    rest: str


class _GuardedPath(NamedTuple):
    """A path that a command reads or writes."""

    path: Path
    """The path as the user gave it."""
    real: Path
    role: str
    """What it is to the command, in words that complete "this is ...", such as "an input"."""

    def lies_in(self, other: "_GuardedPath") -> bool:
        """Whether this is the other place, or is somewhere below it."""
        return _identity(other.real) in map(_identity, (self.real, *self.real.parents))


class Guard:
    """Checks a command's paths, and holds its outputs against other runs until its `with` block
    ends."""

    def __init__(self) -> None:
        self.privacy = PUBLIC
        """Who may read all the sources so far."""
        self._kept: dict[Path, _GuardedPath] = {}
        self._outputs: list[_GuardedPath] = []
        self._locks = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._locks.close()

    def add_sources(self, *paths: Path) -> None:
        """Protects the files that the outputs are made from. Those become no more readable."""
        self.privacy = self.privacy.including(*paths)
        self.protect(*paths)

    def protect(self, *paths: Path, role: str = "an input") -> None:
        """Names files or folders that no output may replace."""
        for path in paths:
            if is_stream(path):
                continue
            place = _GuardedPath(path, resolved(path), role)
            if place.real in self._kept:
                continue
            for output in self._outputs:
                _refuse_overlap(output, place)
            self._kept[place.real] = place

    def claim(self, path: Path, role: str = "the output", makes_folder: bool = False) -> None:
        """Reserves a file. With `makes_folder`, the caller will make its folder if need be."""
        if is_stream(path):
            return
        folder = resolved(path).parent
        if path.is_dir():
            raise UserError(f"{path}: cannot write {role}, as this is a folder")
        if not makes_folder and not folder.is_dir():
            raise UserError(f"{path}: cannot write {role}, as its folder does not exist")
        require_writable(folder)
        self._reserve(path, role)

    def claim_folder(self, path: Path, role: str) -> None:
        """Reserves a folder and all that is in it, and whatever the links in it lead to."""
        require_writable(path)
        self._reserve(path, role)
        for entry in path.rglob("*"):
            if entry.is_symlink() and not resolved(entry).is_relative_to(resolved(path)):
                raise UserError(f"{entry}: this link leads out of {role}; remove it")

    def write(self, path: Path, data: bytes) -> None:
        """Writes a file that has been claimed, or one in a folder that has."""
        write_atomically(path, data, self.privacy)

    def _reserve(self, path: Path, role: str) -> None:
        """Refuses an output that overlaps another path, and locks it.

        A second claim of the same path for the same role changes nothing.
        """
        place = _GuardedPath(path, resolved(path), role)
        if place in self._outputs:
            return
        for other in (*self._kept.values(), *self._outputs):
            _refuse_overlap(place, other)
        for other in self._outputs:
            _refuse_overlap(other, place)
        for folder in place.real.parents:
            if os.path.lexists(_lock_file(folder)):
                with _locked(folder, path):
                    pass  # the run that made the lock is gone
        self._locks.enter_context(_locked(place.real, path))
        self._outputs.append(place)


@contextmanager
def guarded(output: Path, *sources: Path) -> Iterator[Guard]:
    """Opens the guard of a command that writes one file."""
    with Guard() as guard:
        guard.add_sources(*sources)
        guard.claim(output)
        yield guard


def _refuse_overlap(output: _GuardedPath, other: _GuardedPath) -> None:
    """Raises `UserError` if writing the output would replace the other path."""
    if not other.lies_in(output):
        return
    if output.lies_in(other):
        cause = f"{output.path}: this is {other.role}"
    else:
        cause = f"{other.path}: this is {other.role}, and it lies in {output.path}"
    raise UserError(f"{cause}; choose another name for {output.role}")


def _identity(real: Path) -> _Identity:
    existing = nearest_existing(real)
    status = existing.lstat()
    # Names that differ only in case are one file on macOS.
    return _Identity(status.st_dev, status.st_ino, str(real.relative_to(existing)).casefold())


def _lock_file(real: Path) -> Path:
    """Returns the lock file of a path, which lies beside it, or as near as its folders exist."""
    folder = nearest_existing(real.parent)
    name = hashlib.sha256(bytes(real.relative_to(folder))).hexdigest()[:16]
    return folder / f"{SCRATCH_PREFIX}{name}.lock"


@contextmanager
def _locked(real: Path, shown: Path) -> Iterator[None]:
    """Holds the lock of a path, or raises `UserError` if another run has it.

    The system drops the lock however its holder ends, so a file that is left holds up nobody.
    """
    lock = _lock_file(real)
    while True:
        try:
            descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(shown)) from error
        is_held_elsewhere = False
        try:
            try:
                # Unlike flock, this lock does not pass to forked children.
                fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                is_held_elsewhere = True
                raise UserError(
                    f"{shown}: another run of cfgcut is writing there; "
                    "wait for it, or choose another name"
                ) from None
            if os.fstat(descriptor).st_nlink:  # or else its last holder has just deleted it
                yield
                return
        finally:
            if not is_held_elsewhere and os.fstat(descriptor).st_nlink:
                with suppress(OSError):
                    lock.unlink()
            os.close(descriptor)
