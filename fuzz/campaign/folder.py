"""The campaign folder: its lock, and the files beside the store.

A fixture is written to a staging folder, then recorded in the store, and then moved into place.
So after a kill, a staged fixture is complete if the store names it, and is otherwise dropped.
"""

import fcntl
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ...base.errors import UserError
from ...base.privacy import PUBLIC, Privacy
from ...corpus.record import RECORD
from ...targets.module_batch import SUFFIX as BATCH_SUFFIX

STORE = "campaign.sqlite"
REPORT = "report.html"
JUNIT = "junit.xml"
FINDINGS = "findings"
EARLIER = "earlier"
FIXTURES = "fixtures"
FLAKY = "flaky"
STAGING = ".staging"
_LOCK = ".cfgcut.lock"


def has_results(folder: Path) -> bool:
    return any((folder / name).exists() for name in (REPORT, JUNIT, FINDINGS))


@contextmanager
def locked(folder: Path, privacy: Privacy = PUBLIC) -> Iterator[None]:
    """Holds the folder's lock, which the system drops however its holder ends.

    A new folder is made with `privacy`.
    """
    existed = folder.exists()
    if existed and not folder.is_dir():
        raise UserError(f"{folder}: not a folder")
    if not (folder / STORE).exists():
        for name in (REPORT, JUNIT, STAGING):
            if (folder / name).exists():
                raise UserError(
                    f"{folder}: a campaign would overwrite {name}; choose another folder"
                )
    if not existed:
        folder.parent.mkdir(parents=True, exist_ok=True)
        privacy.make_folder(folder)
    with (folder / _LOCK).open("ab+") as lock:
        _take(lock)
        lock.truncate(0)
        os.write(lock.fileno(), str(os.getpid()).encode())
        try:
            yield
        finally:
            _tidy_unless_begun(folder, existed)


def _take(lock: BinaryIO) -> None:
    try:
        # Unlike flock, this lock does not pass to forked processes, which may outlive this one.
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        holder = os.pread(lock.fileno(), 20, 0)
        raise UserError(
            f"{Path(lock.name).parent}: in use by another campaign "
            f"(process {holder.decode() if holder.isdigit() else 'unknown'}); "
            "stop that one, or choose another folder"
        ) from None


def _tidy_unless_begun(folder: Path, existed: bool) -> None:
    """Removes what a run made if it never created a campaign, as after a mistyped target."""
    store = folder / STORE
    if not store.exists() or (store.stat().st_size == 0 and not has_results(folder)):
        store.unlink(missing_ok=True)
        (folder / _LOCK).unlink(missing_ok=True)
        if not existed:
            with suppress(OSError):
                folder.rmdir()


def set_aside(folder: Path, seed: int, fixtures: Collection[str]) -> Path:
    """Moves a campaign into a folder of its own under `earlier`, to make room for the next.

    Its fixtures are copied, and not moved, since `--known` or a bug report may name them. The store
    goes last, so after a kill the campaign is still here, and makes again what it has lost.
    """
    place, count = folder / EARLIER / f"seed-{seed}", 1
    while place.exists():
        count += 1
        place = folder / EARLIER / f"seed-{seed}-{count}"
    place.mkdir(parents=True)
    for name in fixtures:
        if (folder / FIXTURES / name).is_dir():
            shutil.copytree(folder / FIXTURES / name, place / FIXTURES / name, symlinks=True)
    for name in (REPORT, JUNIT, FINDINGS, FLAKY, f"{STORE}-wal", f"{STORE}-shm", STORE):
        if (folder / name).exists():
            (folder / name).rename(place / name)
    return place


def module_in(fixture: Path) -> Path:
    """Returns the reduced file of one of a campaign's fixtures, which holds a module or a batch."""
    batch = fixture / f"module{BATCH_SUFFIX}"
    return batch if batch.exists() else fixture / "module.cfg"


def is_whole(fixture: Path) -> bool:
    """Whether a fixture still has its record and its module."""
    return not (_is_lost(fixture / RECORD) or _is_lost(module_in(fixture)))


def _is_lost(path: Path) -> bool:
    return not path.exists() or (path.is_file() and path.stat().st_size == 0)


def publish(folder: Path, name: str) -> None:
    """Moves a staged fixture into place. If one of that name is there, only its lost files are
    replaced."""
    (folder / FIXTURES).mkdir(exist_ok=True)
    staged, final = folder / STAGING / name, folder / FIXTURES / name
    if not final.exists():
        staged.rename(final)
    for path in sorted(staged.rglob("*")):  # one of that name holds the same module, or did
        if path.exists() and _is_lost(final / path.relative_to(staged)):
            path.rename(final / path.relative_to(staged))
    shutil.rmtree(folder / STAGING)


def recover(folder: Path, recorded: Collection[str]) -> None:
    """Finishes or undoes whatever a killed run was writing."""
    for name in recorded:
        if (folder / STAGING / name).is_dir():
            publish(folder, name)
    shutil.rmtree(folder / STAGING, ignore_errors=True)
    for parent in (folder, folder / FINDINGS, folder / FLAKY):
        for partial in parent.glob(".cfgcut-*.partial"):
            partial.unlink(missing_ok=True)
