"""The unreduced cases that a campaign keeps as files: each finding's smallest, and flaky ones."""

import hashlib
import re
from pathlib import Path

from ...base.files import write_atomically
from ...base.text import printable
from ...targets.module_batch import SUFFIX
from ...targets.triage.subjects import file_of
from ...targets.verdict import Kind, Verdict
from ..causes.evidence import Program
from .cases import Case
from .folder import FINDINGS, FLAKY
from .search import key_of

_MOST_FLAKY_FILES = 20
"""This many are enough to look into, and an unsteady machine must not fill the disk."""
_SHORT_OF_MEMORY = re.compile("SIGKILL|memory limit|out of memory|bad_alloc|MemoryError", re.I)
"""The symptoms of a tool that ran short of memory, or that the system killed for it."""


def keep_example(folder: Path, key: tuple[str, str, str], program: Program) -> str:
    """Writes the example of the finding with this target, kind and signature, and returns the
    file's name."""
    suffix, data = file_of(program)
    path = _write(folder / FINDINGS / f"{_stem(key)}{suffix}", data)
    path.with_suffix(".cfg" if suffix == SUFFIX else SUFFIX).unlink(missing_ok=True)
    return path.name


def keep_flaky(folder: Path, target: str, case: Case, verdict: Verdict) -> None:
    """Writes a case that failed only once, with its failure in comments."""
    if len(list((folder / FLAKY).glob("*.cfg"))) < _MOST_FLAKY_FILES:
        kind, signature = key_of(verdict)
        notes = [f"case {case.number}, {kind}: {signature}", *verdict.detail.splitlines()]
        comments = "".join(f"# {printable(line)}\n" for line in notes).encode()
        path = folder / FLAKY / f"{_stem((target, kind, signature))}.cfg"
        _write(path, file_of(case.build())[1] + comments)


def recurs(folder: Path, target: str, verdict: Verdict) -> bool:
    """Whether a failure that did not repeat on its own case was seen on an earlier one."""
    earlier = folder / FLAKY / f"{_stem((target, *key_of(verdict)))}.cfg"
    return not _may_be_due_to_load(verdict) and earlier.exists()


def _may_be_due_to_load(verdict: Verdict) -> bool:
    """Whether a busy machine can make any case fail in this way."""
    if verdict.kind is Kind.HANG:
        return True
    # A plug-in target may give a verdict that has only a signature.
    symptom = verdict.failure.symptom if verdict.failure else verdict.signature
    return bool(_SHORT_OF_MEMORY.search(symptom or ""))


def _stem(key: tuple[str, str, str]) -> str:
    """Returns the file name, without a suffix, for a target, kind and signature."""
    target, kind, _ = key
    name = re.sub(r"[^A-Za-z0-9]+", "-", Path(target).stem)[:40]
    return f"{name}-{kind}-{hashlib.sha256(ascii(key).encode()).hexdigest()[:8]}"


def _write(path: Path, data: bytes) -> Path:
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, data)
    return path
