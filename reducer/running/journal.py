"""What a reduction keeps beside its output: its steps, its answers, and other failures met.

The search is deterministic, so to resume is to run it again with the answers already known. The
answers are deleted at the end: they hold only for as long as the compiler stays as it is.
"""

import hashlib
import re
import threading
from pathlib import Path

from ..document import Document, Size
from ..files import write_atomically
from ..result import Step

_ANSWERS = "cfgcut answers 1"
_HISTORY = "# cfgcut history 1\ntests\tseconds\tpass\tblocks\tinstructions\tedges\n"
_ANSWER = re.compile(r"^([0-9a-f]{32}) ([01])$", re.MULTILINE)
_SAVED = re.compile(r"^saved (\d+) (\d+) (\d+) (\d+);$", re.MULTILINE)
_MOST_OTHERS = 20


def digest(document: Document) -> str:
    return hashlib.blake2b(document.render(), digest_size=16).hexdigest()


class Journal:
    """Thread-safe. `identity` names the input and the test; other answers are not believed."""

    def __init__(self, folder: Path, identity: str, resume: bool) -> None:
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.others: dict[str, Path] = {}
        self._smallest: dict[str, int] = {}
        self._answers, self.history = folder / "answers", folder / "history.tsv"
        self._lock = threading.Lock()
        header = f"{_ANSWERS} {hashlib.sha256(identity.encode(errors='replace')).hexdigest()}\n"
        text = self._answers.read_text(errors="replace") if self._answers.is_file() else ""
        text = text if resume and text.startswith(header) else header
        self.known: dict[str, bool] = {key: answer == "1" for key, answer in _ANSWER.findall(text)}
        self.saved = min((Size(*map(int, size)) for size in _SAVED.findall(text)), default=None)
        write_atomically(self._answers, f"{text.rstrip()}\n".encode())
        write_atomically(self.history, _HISTORY.encode())

    def add_answer(self, key: str, fails: bool) -> None:
        self._append(self._answers, f"{key} {fails:d}\n")

    def add_step(self, step: Step) -> None:
        self._append(self._answers, f"saved {' '.join(map(str, step.size))};\n")
        fields = (step.tests, f"{step.seconds:.2f}", step.name, *step.size[:3])
        self._append(self.history, "\t".join(map(str, fields)) + "\n")

    def add_other(self, document: Document, signature: str) -> None:
        """Keeps the smallest file for each signature."""
        data = document.render()
        with self._lock:
            if signature not in self.others and len(self.others) >= _MOST_OTHERS:
                return
            if len(data) < self._smallest.get(signature, len(data) + 1):
                words = "-".join(re.findall(r"[a-z0-9]+", signature.lower()))[:60]
                mark = hashlib.sha256(signature.encode()).hexdigest()[:6]
                path = self.folder / "others" / f"{words}-{mark}.{document.format}"
                path.parent.mkdir(exist_ok=True)
                write_atomically(path, data)
                self.others[signature], self._smallest[signature] = path, len(data)

    def finish(self) -> None:
        with self._lock:
            self._answers.unlink(missing_ok=True)

    def _append(self, path: Path, line: str) -> None:
        with self._lock, path.open("a") as file:
            file.write(line)
