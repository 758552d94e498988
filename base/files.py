"""Reading files within a limit, and writing them so that no reader ever sees half of one."""

import os
import sys
import threading
from pathlib import Path

from .errors import BadInput, UserError
from .limits import MAX_BYTES

STANDARD_OUTPUT = Path("-")


def read_bytes(path: Path, error: type[BadInput] = BadInput, limit: int = MAX_BYTES) -> bytes:
    """Raises `error` if the file is larger than `limit`."""
    with path.open("rb") as file:
        too_large = os.fstat(file.fileno()).st_size > limit
        data = b"" if too_large else file.read(limit + 1)  # a pipe has no size
    if too_large or len(data) > limit:
        raise error(f"the file is over the limit of {limit >> 20:,} MiB", str(path))
    return data


def is_file(path: str | Path) -> bool:
    """For any word from a user's text: one that is too long to be a name is no file."""
    return os.path.isfile(path)  # noqa: PTH113


def is_stream(path: Path) -> bool:
    """Standard output, a pipe or a device: written once, and never replaced."""
    return path == STANDARD_OUTPUT or (path.exists() and not path.is_file() and not path.is_dir())


def write_atomically(path: Path, data: bytes) -> None:
    if path == STANDARD_OUTPUT:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    if is_stream(path):
        path.write_bytes(data)
        return
    path = path.resolve()
    partial = path.with_name(f".cfgcut-{os.getpid()}-{threading.get_ident()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def refuse_overwrite(output: Path, *inputs: Path) -> None:
    for source in inputs:
        if (
            not is_stream(output)
            and output.is_file()
            and source.exists()
            and output.samefile(source)
        ):
            raise UserError(f"{output}: this is an input; choose another name for the output")


def require_writable(folder: Path) -> None:
    """Says now what writing into a folder, which need not exist yet, would say after a long run."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise UserError(f"{nearest}: this is a file, and a folder is needed")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UserError(f"{nearest}: this folder cannot be written to")
