"""What a reduction keeps beside its output: its steps, its answers, and other failures met.

The search is deterministic, so to resume is to run it again with the answers already known. The
answers are deleted at the end: they hold only for as long as the compiler stays as it is.
"""

import hashlib
import re
import threading
from pathlib import Path

from ...base.environment import Secrets
from ...base.files import write_atomically
from ...base.privacy import PUBLIC, Privacy
from ..document import Document
from ..result import Step

HISTORY = "history.tsv"
_ANSWERS = "cfgcut answers 1"
_HISTORY = "# cfgcut history 1\ntests\tseconds\tpass\tblocks\tinstructions\tedges\n"
_ANSWER = re.compile(r"^([0-9a-f]{32}) ([01])$", re.MULTILINE)
_MOST_OTHERS = 20


def digest(document: Document) -> str:
    return hashlib.blake2b(document.render(), digest_size=16).hexdigest()


class Journal:
    """Thread-safe. `identity` names the input and the test; other answers are not believed.

    With no folder it only remembers.
    """

    def __init__(
        self,
        folder: Path | None = None,
        identity: str = "",
        resume: bool = True,
        privacy: Privacy = PUBLIC,
        secrets: Secrets | None = None,
    ) -> None:
        """No value of `secrets` gets into the name of a file."""
        self.folder, self._privacy, self._secrets = folder, privacy, secrets or Secrets()
        self.others: dict[str, Path] = {}
        self._smallest: dict[str, int] = {}
        self._lock = threading.Lock()
        self._header = f"{_ANSWERS} {hashlib.sha256(ascii(identity).encode()).hexdigest()}\n"
        text = ""
        if folder:
            privacy.make_folder(folder)
        if folder and resume and (folder / "answers").is_file():
            text = (folder / "answers").read_text(errors="replace")
        answers = _ANSWER.findall(text) if text.startswith(self._header) else []
        self.known: dict[str, bool] = {key: answer == "1" for key, answer in answers}
        self.forget()
        self.resumed = bool(self.known)
        if folder:
            write_atomically(folder / HISTORY, _HISTORY.encode(), privacy)

    def add_answer(self, key: str, fails: bool) -> None:
        with self._lock:
            self.known[key] = fails
            self._append("answers", f"{key} {fails:d}\n")

    def forget(self, *answers: bool) -> None:
        with self._lock:
            self.known = {key: fails for key, fails in self.known.items() if fails not in answers}
            self.resumed = False
            if self.folder:
                rows = "".join(f"{key} {fails:d}\n" for key, fails in self.known.items())
                text = self._header + rows
                write_atomically(self.folder / "answers", text.encode(), self._privacy)

    def add_step(self, step: Step) -> None:
        fields = (step.tests, f"{step.seconds:.2f}", step.name, *step.size[:3])
        self._append(HISTORY, "\t".join(map(str, fields)) + "\n")

    def add_other(self, document: Document, signature: str) -> None:
        """Keeps the smallest file for each signature."""
        data, signature = document.render(), self._secrets.out_of_message(signature)
        with self._lock:
            is_full = signature not in self.others and len(self.others) >= _MOST_OTHERS
            if is_full or self.folder is None:
                return
            if len(data) < self._smallest.get(signature, len(data) + 1):
                words = "-".join(re.findall(r"[a-z0-9]+", signature.lower()))[:60]
                mark = hashlib.sha256(signature.encode()).hexdigest()[:6]
                path = self.folder / "others" / f"{words}-{mark}.{document.format}"
                self._privacy.make_folder(path.parent)
                if not path.exists() or len(data) <= path.stat().st_size:  # of an earlier run
                    write_atomically(path, data, self._privacy)
                self.others[signature], self._smallest[signature] = path, len(data)

    def finish(self) -> None:
        if self.folder:
            (self.folder / "answers").unlink(missing_ok=True)

    def _append(self, name: str, line: str) -> None:
        if self.folder:
            with (self.folder / name).open("a") as file:
                file.write(line)
