"""Writing files so that no reader ever sees half of one."""

import os
import threading
from pathlib import Path

from .errors import ReducerError


def write_atomically(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # a pipe or a device, which a rename would replace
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
        if output.exists() and source.exists() and output.samefile(source):
            raise ReducerError(f"{output}: this is an input; choose another name for the output")
