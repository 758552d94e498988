"""Where a reduction's result goes, without costing the user an input or a better result."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...base.errors import UserError
from ...base.files import (
    is_stream,
    read_bytes,
    refuse_overwrite,
    require_writable,
    write_atomically,
)
from ...base.text import encode
from ..document import Document
from ..errors import ReducerError
from ..formats import lines
from ..formats.table import parse_document
from .journal import digest


class Output:
    def __init__(self, path: Path, source: Path, notify: Callable[[str], None]) -> None:
        refuse_overwrite(path, source)
        if path.is_dir() or not path.absolute().parent.is_dir():
            cause = "this is a folder" if path.is_dir() else "its folder does not exist"
            raise ReducerError(f"{path}: cannot write the result, as {cause}")
        beside = Path(source.name) if is_stream(path) else path
        self.path, self.folder = path, beside.with_name(f"{beside.name}.work")
        require_writable(self.folder)
        if source.resolve().is_relative_to(self.folder.resolve()):
            raise ReducerError(f"{source}: this run would write there; choose another output")
        self._notify = notify
        self._earlier: Document | None = None

    def begin(
        self, document: Document, test: str, convert: Callable[[Document], bytes] | None = None
    ) -> None:
        """Notes the result that an earlier run left, which stays until this one has caught up.

        Unless that run had the same input and `test`, a copy is set aside too. With `convert`, only
        the final result goes to the output, and the tested files stay in `folder`.
        """
        self._convert = convert
        self.folder.mkdir(exist_ok=True)
        is_apart = self._convert or is_stream(self.path)
        self.best = self.folder / f"best.{document.format}" if is_apart else self.path
        record = self.folder / "input"
        run = [digest(document).encode(), hashlib.sha256(encode(test)).hexdigest().encode()]
        if self.best.is_file():
            last = record.read_bytes().split() if record.exists() else []
            with suppress(UserError):
                read = lines.read if document.format == "lines" else parse_document
                earlier = read(read_bytes(self.best), str(self.best))
                if last[:1] in ([], run[:1]) and earlier.format == document.format:
                    self._earlier = earlier
            if last != run or self._earlier is None:
                self._set_aside(self.best)
        write_atomically(record, b" ".join(run))

    def save(self, document: Document) -> None:
        if self._earlier and _rank(document) <= _rank(self._earlier):
            self._earlier = None
        if self._earlier is None:
            write_atomically(self.best, document.render())

    def finish(self, document: Document, fails: Callable[[Document], bool]) -> Document:
        """Gives the result, which is the earlier one if that is smaller and still fails."""
        if self._earlier and fails(self._earlier):
            self._notify(f"{self.best} holds a smaller result from before, which stays")
            document = self._earlier
        elif self._earlier:
            self._set_aside(self.best)
            write_atomically(self.best, document.render())
        if self.best is not self.path:
            data = self._convert(document) if self._convert else document.render()
            if self.path.is_file() and not is_stream(self.path) and self.path.read_bytes() != data:
                self._set_aside(self.path)
            write_atomically(self.path, data)
        return document

    def _set_aside(self, path: Path) -> None:
        data = path.read_bytes()
        copy = self.folder / f"previous-{hashlib.sha256(data).hexdigest()[:8]}{path.suffix}"
        if data and not copy.exists():
            write_atomically(copy, data)
            self._notify(f"what {path} held is kept as {copy}")


def _rank(document: Document) -> tuple[int, ...]:
    return (*document.size()[:3], len(document.render()))
