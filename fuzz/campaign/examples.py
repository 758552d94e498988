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
# A busy machine can do these to any case.
_BY_LOAD = re.compile("SIGKILL|memory limit|out of memory|bad_alloc|MemoryError", re.I)


def keep_example(folder: Path, key: tuple[str, str, str], program: Program) -> str:
    """Writes the example of the finding with this target, kind and signature. Gives its name."""
    suffix, data = file_of(program)
    path = _write(folder / FINDINGS / f"{_stem(key)}{suffix}", data)
    path.with_suffix(".cfg" if suffix == SUFFIX else SUFFIX).unlink(missing_ok=True)
    return path.name


def keep_flaky(folder: Path, target: str, case: Case, verdict: Verdict) -> None:
    if len(list((folder / FLAKY).glob("*.cfg"))) < _MOST_FLAKY_FILES:
        kind, signature = key_of(verdict)
        notes = [f"case {case.number}, {kind}: {signature}", *verdict.detail.splitlines()]
        comments = "".join(f"# {printable(line)}\n" for line in notes).encode()
        path = folder / FLAKY / f"{_stem((target, kind, signature))}.cfg"
        _write(path, file_of(case.build())[1] + comments)


def recurs(folder: Path, target: str, verdict: Verdict) -> bool:
    """Whether a failure that did not repeat on its own case was seen on an earlier one."""
    key = (target, *key_of(verdict))
    by_load = verdict.kind is Kind.HANG or _BY_LOAD.search(key[2])
    return not by_load and (folder / FLAKY / f"{_stem(key)}.cfg").exists()


def _stem(key: tuple[str, str, str]) -> str:
    target, kind, _ = key
    name = re.sub(r"[^A-Za-z0-9]+", "-", Path(target).stem)[:40]
    return f"{name}-{kind}-{hashlib.sha256(ascii(key).encode()).hexdigest()[:8]}"


def _write(path: Path, data: bytes) -> Path:
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, data)
    return path
