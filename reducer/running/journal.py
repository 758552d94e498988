"""What a reduction keeps beside its output: its steps, its answers, and other failures met.

The search is deterministic, so to resume is to run it again with the answers already known. The
answers are deleted at the end: they hold only for as long as the compiler stays as it is.
"""

import hashlib
import re
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...base.environment import Secrets
from ...base.files import write_atomically
from ...base.privacy import PUBLIC, Privacy
from ..document import Document
from ..result import Step

HISTORY = "history.tsv"
_ANSWERS = "cfgcut answers 1"
_HISTORY = "# cfgcut history 1\ntests\tseconds\tpass\tblocks\tinstructions\tedges\n"
BOOKKEEPING = {HISTORY: r"(?s)# cfgcut history .*", "answers": r"(?s)cfgcut answers .*"}
"""The records that a journal starts afresh, each with a regular expression that it matches."""
_ANSWER = re.compile(r"^([0-9a-f]{32}) ([01])$", re.MULTILINE)
# A noisy tool could have a new signature for each candidate, so only this many files are kept.
_MOST_OTHERS = 20
# The characters of a signature that go in a file's name: enough to recognise it in a listing.
_LONGEST_NAME = 60


def digest(document: Document) -> str:
    """Returns the name under which a document's answer is kept."""
    return hashlib.blake2b(document.render(), digest_size=16).hexdigest()


class Journal:
    """The record of one reduction in its work folder. It may be used from several threads.

    `identity` describes the input and the test, and saved answers with another identity are
    ignored. No value of `secrets` gets into the name of a file. With no folder, answers are only
    held in memory. `write` saves the candidates that fail in other ways.
    """

    def __init__(
        self,
        folder: Path | None = None,
        identity: str = "",
        resume: bool = True,
        privacy: Privacy = PUBLIC,
        secrets: Secrets | None = None,
        write: Callable[[Path, bytes], None] | None = None,
    ) -> None:
        self.folder, self._privacy, self._secrets = folder, privacy, secrets or Secrets()
        self._write = write or partial(write_atomically, privacy=privacy)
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
        self._write_answers()
        self.resumed = bool(self.known)
        if folder:
            write_atomically(folder / HISTORY, _HISTORY.encode(), privacy)

    def add_answer(self, key: str, fails: bool) -> None:
        with self._lock:
            self.known[key] = fails
            self._append("answers", f"{key} {fails:d}\n")

    def forget_accepted(self) -> None:
        """Forgets that any candidate failed, so that each is tested again."""
        self._forget(True)

    def forget_refused(self) -> None:
        """Forgets that any candidate passed, so that each is tested again."""
        self._forget(False)

    def add_step(self, step: Step) -> None:
        fields = (step.tests, f"{step.seconds:.2f}", step.name, *step.size[:3])
        self._append(HISTORY, "\t".join(map(str, fields)) + "\n")

    def add_other(self, document: Document, signature: str) -> None:
        """Saves a candidate that fails in another way, if it is the smallest with its signature."""
        data, signature = document.render(), self._secrets.out_of_message(signature)
        with self._lock:
            is_full = signature not in self.others and len(self.others) >= _MOST_OTHERS
            if is_full or self.folder is None:
                return
            if len(data) < self._smallest.get(signature, len(data) + 1):
                words = "-".join(re.findall(r"[a-z0-9]+", signature.lower()))[:_LONGEST_NAME]
                mark = hashlib.sha256(signature.encode()).hexdigest()[:6]
                path = self.folder / "others" / f"{words}-{mark}.{document.format}"
                self._privacy.make_folder(path.parent)
                if not path.exists() or len(data) <= path.stat().st_size:  # of an earlier run
                    self._write(path, data)
                self.others[signature], self._smallest[signature] = path, len(data)

    def finish(self) -> None:
        """Deletes the saved answers, once there is nothing left to resume."""
        if self.folder:
            (self.folder / "answers").unlink(missing_ok=True)

    def _forget(self, answer: bool) -> None:
        with self._lock:
            self.known = {key: fails for key, fails in self.known.items() if fails != answer}
            self.resumed = False
            self._write_answers()

    def _write_answers(self) -> None:
        if self.folder:
            rows = "".join(f"{key} {fails:d}\n" for key, fails in self.known.items())
            write_atomically(self.folder / "answers", (self._header + rows).encode(), self._privacy)

    def _append(self, name: str, line: str) -> None:
        if self.folder:
            with (self.folder / name).open("a") as file:
                file.write(line)
