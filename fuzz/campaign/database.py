"""Opens a campaign's SQLite file, and turns whatever goes wrong with it into one message."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ...base.errors import UserError
from .folder import STORE, has_results
from .schema import VERSION, upgrade
from .store import CampaignStore

_PRIMARY_CODE_MASK = 0xFF
"""The low byte of one of SQLite's extended result codes is its primary code."""


class _Damage(sqlite3.DatabaseError):
    """Damage that SQLite does not notice, raised as if it had."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


@contextmanager
def writing(folder: Path) -> Iterator[CampaignStore]:
    """Opens the store of a folder that the caller has locked. An earlier release's is upgraded."""
    with _connected(folder) as database:
        _refuse_damage(database)
        if 0 < _version(database) < VERSION:
            with database:
                database.execute("BEGIN")
                upgrade(database)
        yield CampaignStore(database)


@contextmanager
def reading(folder: Path) -> Iterator[CampaignStore]:
    """Opens one consistent view of an existing campaign, even of one that is running.

    An earlier release's store is upgraded in memory, and its file is left as it is.
    """
    missing = UserError(f"{folder}: no campaign here; `cfgcut fuzz --out DIR` starts one")
    if not (folder / STORE).is_file():
        raise missing
    with _connected(folder) as database:
        database.execute("BEGIN")
        _refuse_damage(database)
        if (version := _version(database)) == 0:
            raise missing
        if version == VERSION:
            yield CampaignStore(database)
            return
        with closing(sqlite3.connect(":memory:")) as copy:
            database.backup(copy)
            upgrade(copy)
            yield CampaignStore(copy)


def disk_full(place: object, cause: str) -> UserError:
    """Returns the error that says that a campaign cannot write, and how to go on."""
    return UserError(
        f"{place}: cannot write ({cause}). What was recorded is safe: "
        "free some disk space, and run the same command to resume"
    )


@contextmanager
def _connected(folder: Path) -> Iterator[sqlite3.Connection]:
    """Opens the SQLite file. Refuses a damaged or a newer one, and turns SQLite's errors into
    messages."""
    path = folder / STORE
    had_begun = path.exists() and has_results(folder)
    try:
        if had_begun and path.stat().st_size == 0:  # to open it would delete its log
            raise _Damage("it is empty")
        with closing(sqlite3.connect(path.absolute(), timeout=30)) as database:
            version = _version(database)
            if had_begun and version == 0:
                raise _Damage("it holds no campaign")
            if version > VERSION:
                raise UserError(
                    f"{folder}: a newer cfgcut wrote this campaign (store version {version}, and "
                    f"this one reads {VERSION}); upgrade cfgcut, or choose another folder"
                )
            database.execute("PRAGMA synchronous = NORMAL")
            database.execute("PRAGMA wal_autocheckpoint = 64")
            yield database
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE_MASK
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise disk_full(folder, str(error)) from error
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
            raise UserError(f"{path}: damaged, or not a campaign's store ({error})") from error
        raise UserError(f"{path}: {error}") from error


def _version(database: sqlite3.Connection) -> int:
    """Returns the store's version, which is 0 until a campaign has been created in it."""
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _refuse_damage(database: sqlite3.Connection) -> None:
    if (problem := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise _Damage(" ".join(problem.split()))
