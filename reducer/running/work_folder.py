"""The folder beside a reduction's output, through which it writes without losing a user's file.

The folder has a ledger with the digest of each file as cfgcut last wrote it. A file that holds
anything else has been edited, or was never cfgcut's, so it is copied before it is replaced. That is
checked at each write, since the user may edit the result while the reduction still runs.
"""

import hashlib
import os
import re
import shutil
import threading
from collections.abc import Callable
from pathlib import Path

from ...base.files import is_file, is_stream, keep_copy, resolved
from ...base.guard import Guard
from ...base.text import encode

_LEDGER = "written"
_ENTRY = re.compile(r"([0-9a-f]{64}) ([0-9a-f]{64})\n")
"""A line of the ledger: the digests of a file's path and of its contents."""


class WorkFolder:
    """Writes files that have been claimed from the guard. It may be used from several threads."""

    def __init__(self, path: Path, guard: Guard, notify: Callable[[str], None]) -> None:
        self.path, self._guard, self._notify = path, guard, notify
        self._written: dict[str, str] = {}
        self._lock = threading.Lock()
        self._is_new = False
        self._copied: set[bytes] = set()

    def open(self) -> None:
        """Makes the folder, or reads the ledger of the one that is there."""
        self._is_new = not self.path.exists()
        self._guard.privacy.make_folder(self.path)
        self._written = dict(_ENTRY.findall(self.bookkeeping(_LEDGER, f"(?:{_ENTRY.pattern})*")))

    def bookkeeping(self, name: str, form: str) -> str:
        """Returns the text of one of cfgcut's own records in the folder, or "" if there is none.

        A file of that name which does not match the regular expression `form` is set aside.
        """
        path = self.path / name
        text = path.read_text(errors="replace") if path.is_file() else ""
        if text and not re.fullmatch(form, text):
            self.set_aside(path)
            return ""
        return text

    def write(self, path: Path, data: bytes) -> None:
        """Writes a file, and first sets aside whatever it holds that cfgcut did not put there."""
        if is_stream(path):
            self._guard.write(path, data)
            return
        with self._lock:
            self.restore(path, data)
            self._written[self._key(path)] = _digest(data)
            lines = "".join(f"{key} {digest}\n" for key, digest in self._written.items())
            self._guard.write(self.path / _LEDGER, lines.encode())

    def restore(self, path: Path, data: bytes) -> None:
        """Writes a file with the same care, but does not count its contents as cfgcut's own."""
        if is_file(path):
            held = path.read_bytes()
            if held != data and not self._wrote(path, held):
                self.set_aside(path)
        self._guard.write(path, data)

    def delete(self, path: Path) -> None:
        """Deletes a file, with the same care."""
        if is_file(path) and not self._wrote(path, path.read_bytes()):
            self.set_aside(path)
        resolved(path).unlink(missing_ok=True)

    def set_aside(self, path: Path) -> None:
        """Copies a file that is about to be replaced into the folder, and says so once."""
        data = path.read_bytes()
        if data and data not in self._copied:
            copy = keep_copy(path, self.path / "previous", path.suffix, self._guard.privacy)
            self._copied.add(data)
            self._notify(f"what {path} held is kept as {copy}")

    def remove_if_new(self) -> None:
        """Deletes the folder, unless it was there before or has come to hold a user's file."""
        if self._is_new and not self._copied:
            shutil.rmtree(self.path)

    def _wrote(self, path: Path, held: bytes) -> bool:
        return self._written.get(self._key(path)) == _digest(held)

    def _key(self, path: Path) -> str:
        return _digest(encode(os.path.relpath(resolved(path), resolved(self.path))))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
