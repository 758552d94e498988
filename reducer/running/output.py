"""Saves a reduction's result, without costing the user an input or a better result."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...base.errors import UserError
from ...base.files import is_stream, read_bytes, resolved
from ...base.guard import Guard
from ...base.text import encode
from ..document import Document
from ..errors import ReducerError
from ..formats import lines
from ..formats.table import parse_document
from .journal import BOOKKEEPING, digest
from .work_folder import WorkFolder

_RECORD = "input"
_RECORD_FORM = r"(?:[0-9a-f]{32,}\s*)*"


class _Origin(NamedTuple):
    """What the result in the output was made from, as digests. The work folder records it."""

    module: str = ""
    test: str = ""
    source: str = ""
    """The digest of the input's path from the work folder. A stored record may lack it."""


class Output:
    """The output file and the work folder beside it. Both are claimed from the guard at once."""

    def __init__(
        self, path: Path, source: Path, guard: Guard, notify: Callable[[str], None]
    ) -> None:
        beside = Path(source.absolute().name) if is_stream(path) else path
        guard.claim(path)
        self.path, self.folder = path, beside.with_name(f"{beside.name}.work")
        guard.claim_folder(self.folder, "the work folder")
        self._guard, self._notify = guard, notify
        self._work = WorkFolder(self.folder, guard, notify)
        self._source = _hashed(os.path.relpath(resolved(source), resolved(self.folder)))
        self._earlier: Document | None = None

    def refuse_result_of_another(self, document: Document) -> None:
        """Raises if the output holds the result of another input.

        That can happen to a default name, which is the same for `a/crash.ll` and `b/crash.ll`.
        """
        last = self._last_origin()
        is_another = last.source not in ("", self._source) and last.module != digest(document)
        if is_another and self.path.is_file():
            raise ReducerError(
                f"{self.path}: this is the result of reducing another file; "
                "move it away, or name the output with -o"
            )

    def begin(
        self, document: Document, test: str, convert: Callable[[Document], bytes] | None = None
    ) -> None:
        """Notes the result that an earlier run left, which stays until this one has caught up.

        Unless that run had the same input and `test`, a copy is set aside too. With `convert`, only
        the final result goes to the output, and the tested files stay in `folder`.
        """
        self._convert = convert
        self._work.open()
        for name, form in {_RECORD: _RECORD_FORM, **BOOKKEEPING}.items():
            self._work.bookkeeping(name, form)
        is_apart = self._convert or is_stream(self.path)
        self.best = self.folder / f"best.{document.format}" if is_apart else self.path
        last, origin = self._last_origin(), _Origin(digest(document), _hashed(test), self._source)
        self._found = {
            path: path.read_bytes() if path.is_file() else None
            for path in (self.best, self.folder / _RECORD)
        }
        self._earlier = None
        if self.best.is_file():
            if last.module == origin.module:
                self._earlier = self._read_earlier(document.format)
            if last[:2] != origin[:2] or self._earlier is None:
                self.set_aside(self.best)
            self._guard.privacy.restrict(self.best)
        self._guard.write(self.folder / _RECORD, " ".join(origin).encode())

    def save(self, document: Document) -> None:
        """Writes a confirmed document, unless the result of an earlier run is still smaller."""
        if self._earlier and _rank(document) <= _rank(self._earlier):
            self._earlier = None
        if self._earlier is None:
            self.write(self.best, document.render())

    def finish(self, document: Document, fails: Callable[[Document], bool]) -> Document:
        """Writes and returns the result: the earlier one, if that is smaller and still fails."""
        if self._earlier and fails(self._earlier):
            self._notify(f"{self.best} holds a smaller result from before, which stays")
            document = self._earlier
        elif self._earlier:
            self.set_aside(self.best)
            self.write(self.best, document.render())
        if self.best is not self.path:
            self.replace(self.path, self._convert(document) if self._convert else document.render())
        return document

    def withdraw(self) -> None:
        """Puts back what `begin` found, since the reduction has proved to mean nothing."""
        best, record = self._found.values()
        if best is None:
            self._work.delete(self.best)
        else:
            self._work.restore(self.best, best)
        if record is None:
            (self.folder / _RECORD).unlink(missing_ok=True)
        else:
            self._guard.write(self.folder / _RECORD, record)
        self._work.remove_if_new()

    def write(self, path: Path, data: bytes) -> None:
        """Writes a file that has been claimed, and keeps a copy of it unless it is cfgcut's own."""
        self._work.write(path, data)

    def replace(self, path: Path, data: bytes) -> None:
        """Writes a file that has been claimed, and keeps a copy of anything else that it held."""
        if path.is_file() and not is_stream(path) and path.read_bytes() != data:
            self.set_aside(path)
        self.write(path, data)

    def set_aside(self, path: Path) -> None:
        """Copies a file that is about to be replaced into the work folder."""
        self._work.set_aside(path)

    def _last_origin(self) -> _Origin:
        record = self.folder / _RECORD
        return _Origin(*record.read_text(errors="replace").split()[:3] if record.is_file() else ())

    def _read_earlier(self, format: str) -> Document | None:
        """Reads the result of an earlier run, if it is a document of this format."""
        with suppress(UserError):
            read = lines.read if format == "lines" else parse_document
            earlier = read(read_bytes(self.best), str(self.best))
            if earlier.format == format:
                return earlier
        return None


def _hashed(text: str) -> str:
    return hashlib.sha256(encode(text)).hexdigest()


def _rank(document: Document) -> tuple[int, ...]:
    """Returns a size that holds between runs, as `Size.detail` need not once a file is reread."""
    return (*document.size()[:3], len(document.render()))
