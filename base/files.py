"""Reading files within a limit, and writing them so that no reader ever sees half of one."""

import hashlib
import os
import re
import stat
import sys
from contextlib import suppress
from pathlib import Path

from .errors import BadInput, UserError
from .limits import MAX_BYTES
from .privacy import PUBLIC, Privacy

STANDARD_OUTPUT = Path("-")
SCRATCH_PREFIX = ".cfgcut-"
"""Starts the name of each file that exists only while cfgcut runs."""
# These may lead to a file that the shell has opened with `>>`, and which must keep what it holds.
_OPEN_FILE = re.compile(r"/dev/(?:stdout|stderr|fd/\d+)")


def read_bytes(path: Path, error: type[BadInput] = BadInput, limit: int = MAX_BYTES) -> bytes:
    """Returns a file's bytes. Raises `error` if there are more than `limit`."""
    with path.open("rb") as file:
        too_large = os.fstat(file.fileno()).st_size > limit
        data = b"" if too_large else file.read(limit + 1)  # a pipe has no size
    if too_large or len(data) > limit:
        raise error(f"the file is over the limit of {limit >> 20:,} MiB", str(path))
    return data


def is_file(path: str | Path) -> bool:
    """Whether a word from a user's text names a file. One that is too long to be a name
    does not."""
    return os.path.isfile(path)  # noqa: PTH113


def is_stream(path: Path) -> bool:
    """Whether a path is standard output, a pipe or a device, which is written to and never
    replaced."""
    if path == STANDARD_OUTPUT or _OPEN_FILE.fullmatch(str(path)):
        return True
    return path.exists() and not path.is_file() and not path.is_dir()


def write_atomically(path: Path, data: bytes, privacy: Privacy = PUBLIC) -> None:
    """Writes a file under another name, and then renames it into place.

    A file that is replaced keeps its owner and its mode, as far as `privacy` allows.
    """
    if path == STANDARD_OUTPUT:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    if is_stream(path):
        with path.open("ab") as stream:
            stream.write(data)
        return
    path = resolved(path)
    partial = path.with_name(f"{SCRATCH_PREFIX}{os.urandom(8).hex()}.partial")
    try:
        replaced = path.stat() if os.path.lexists(path) else None
        # The file has its final permissions before it has any content.
        mode = 0o600 if replaced else 0o666 & privacy.allowed()
        with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            if replaced:
                _take_permissions(file.fileno(), replaced, privacy)
            else:
                privacy.restrict(partial)
            file.write(data)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def keep_copy(path: Path, stem: Path, suffix: str, privacy: Privacy = PUBLIC) -> Path:
    """Copies a file to `STEM-DIGEST` and the suffix, and returns the copy's path.

    The same contents are kept once. A copy that has since been edited is left alone.
    """
    data = path.read_bytes()
    name = f"{stem.name}-{hashlib.sha256(data).hexdigest()[:8]}"
    copy, number = stem.with_name(name + suffix), 1
    while os.path.lexists(copy) and not (is_file(copy) and copy.read_bytes() == data):
        number += 1
        copy = stem.with_name(f"{name}-{number}{suffix}")
    write_atomically(copy, data, privacy.including(path))
    return copy


def _take_permissions(descriptor: int, replaced: os.stat_result, privacy: Privacy) -> None:
    """Gives a new file the group, the owner and the mode of the one that it will replace."""
    with suppress(OSError):  # only a member may set the group, and only root the owner
        os.fchown(descriptor, -1, replaced.st_gid)
        os.fchown(descriptor, replaced.st_uid, -1)
    group = os.fstat(descriptor).st_gid
    mode = replaced.st_mode & privacy.allowed(group)
    if group != replaced.st_gid and not mode & stat.S_IROTH:
        mode &= ~stat.S_IRWXG
    os.fchmod(descriptor, mode)


def resolved(path: Path) -> Path:
    """Returns the absolute path with no links in it. `Path.resolve` would raise on a loop
    of links."""
    return Path(os.path.realpath(path))


def nearest_existing(path: Path) -> Path:
    """Returns the path itself, or else the innermost of its folders that exists."""
    return next(each for each in (path, *path.absolute().parents) if os.path.lexists(each))


def require_writable(folder: Path) -> None:
    """Raises `UserError` if a folder, which need not exist yet, cannot be written to.

    A command calls this at its start, so as not to find out after a long run.
    """
    nearest = nearest_existing(folder)
    if not nearest.is_dir():
        raise UserError(f"{nearest}: this is a file, and a folder is needed")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UserError(f"{nearest}: this folder cannot be written to")
