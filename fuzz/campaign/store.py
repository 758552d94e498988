"""The campaign's SQLite database: its schema, and opening it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ...base.errors import UserError
from .settings import Settings

STORE = "campaign.sqlite"
REPORT, JUNIT, FINDINGS = "report.html", "junit.xml", "findings"
VERSION = 3

_SCHEMA = """
CREATE TABLE campaign (
    settings TEXT NOT NULL,          -- JSON
    seed_modules INTEGER NOT NULL,
    seconds REAL NOT NULL DEFAULT 0  -- of all runs together
);
CREATE TABLE targets (
    name TEXT PRIMARY KEY,
    profiles TEXT NOT NULL,
    cases INTEGER NOT NULL DEFAULT 0,  -- every case numbered below this is recorded, and no other
    invalid INTEGER NOT NULL DEFAULT 0,
    last_invalid TEXT NOT NULL DEFAULT '',
    flaky INTEGER NOT NULL DEFAULT 0,
    edges INTEGER NOT NULL DEFAULT 0,
    edges_executed INTEGER NOT NULL DEFAULT 0,
    timed_seconds REAL NOT NULL DEFAULT 0,
    compiler_seconds REAL NOT NULL DEFAULT 0
);
-- Of timed_seconds, the parts other than the compiler's.
CREATE TABLE spent (target TEXT, part TEXT, seconds REAL, PRIMARY KEY (target, part));
CREATE TABLE versions (target TEXT, from_case INTEGER, cfgcut TEXT, tools TEXT);
CREATE TABLE meetings (target TEXT, feature TEXT);  -- those of `Meeting` that the target defines
CREATE TABLE features (target TEXT, feature INTEGER, PRIMARY KEY (target, feature)) WITHOUT ROWID;
CREATE TABLE graphs (target TEXT, topology TEXT);  -- kept by guidance, in rowid order
CREATE TABLE advice (target TEXT, causes TEXT);  -- JSON: what guidance avoids, in rowid order
CREATE TABLE kept (  -- how many graphs and rows of advice the cases from this number on had
    target TEXT, from_case INTEGER, count INTEGER, advice INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (target, from_case)
) WITHOUT ROWID;
CREATE TABLE findings (
    id INTEGER PRIMARY KEY,
    target TEXT NOT NULL,
    kind TEXT NOT NULL,
    signature TEXT NOT NULL,
    count INTEGER NOT NULL DEFAULT 1,
    first_case INTEGER NOT NULL,
    first_seen_s REAL NOT NULL,
    known TEXT,                        -- the open fixture that has this failure
    example TEXT NOT NULL DEFAULT '',  -- the file that holds the smallest case, unreduced
    blocks INTEGER NOT NULL DEFAULT 0,
    detail TEXT NOT NULL DEFAULT '',
    UNIQUE (target, kind, signature)
);
CREATE TABLE samples (  -- cases that wait to be reduced
    finding INTEGER, number INTEGER, PRIMARY KEY (finding, number)
) WITHOUT ROWID;
CREATE TABLE shapes (
    finding INTEGER NOT NULL,
    shape TEXT NOT NULL,
    fixture TEXT NOT NULL,  -- empty while it waits to be made again
    count INTEGER NOT NULL DEFAULT 1,
    curve TEXT NOT NULL,  -- JSON: tests, blocks and instructions at each step
    seconds REAL NOT NULL,
    number INTEGER,       -- of the case that was reduced to it; version 1 has none
    evidence TEXT,        -- JSON; versions 1 and 2 have none
    repeats INTEGER NOT NULL DEFAULT 0,  -- cases taken for this one without being reduced
    UNIQUE (finding, shape)
);
CREATE TABLE timeline (
    seconds REAL, cases INTEGER, features INTEGER, edges INTEGER, edges_executed INTEGER
);
"""
_UPGRADES = {
    1: ["ALTER TABLE shapes ADD COLUMN number INTEGER"],
    2: [
        "ALTER TABLE shapes ADD COLUMN evidence TEXT",
        "ALTER TABLE shapes ADD COLUMN repeats INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE kept ADD COLUMN advice INTEGER NOT NULL DEFAULT 0",
        "CREATE TABLE advice (target TEXT, causes TEXT)",
        "CREATE TABLE spent (target TEXT, part TEXT, seconds REAL, PRIMARY KEY (target, part))",
    ],
}


class _Damage(sqlite3.DatabaseError):
    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


def has_results(folder: Path) -> bool:
    return any((folder / name).exists() for name in (REPORT, JUNIT, FINDINGS))


@contextmanager
def connect(folder: Path) -> Iterator[sqlite3.Connection]:
    """Whatever SQLite raises meanwhile becomes a message. `with store:` is one transaction."""
    path = folder / STORE
    had_begun = path.exists() and has_results(folder)
    try:
        if had_begun and path.stat().st_size == 0:  # to open it would delete its log
            raise _Damage("it is empty")
        with closing(sqlite3.connect(path.absolute(), timeout=30)) as store:
            store.row_factory = sqlite3.Row
            version = store.execute("PRAGMA user_version").fetchone()[0]
            if had_begun and version == 0:
                raise _Damage("it holds no campaign")
            if version > VERSION:
                raise UserError(
                    f"{folder}: a newer cfgcut wrote this campaign (store version {version}, and "
                    f"this one reads {VERSION}); upgrade cfgcut, or choose another folder"
                )
            store.execute("PRAGMA synchronous = NORMAL")
            store.execute("PRAGMA wal_autocheckpoint = 64")
            yield store
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise disk_full(folder, str(error)) from error
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
            raise UserError(f"{path}: damaged, or not a campaign's store ({error})") from error
        raise UserError(f"{path}: {error}") from error


def refuse_damage(store: sqlite3.Connection) -> None:
    if (problem := store.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise _Damage(" ".join(problem.split()))


def upgrade(store: sqlite3.Connection) -> None:
    """Migrates an older store, within the caller's transaction. Reading needs no upgrade."""
    if (version := store.execute("PRAGMA user_version").fetchone()[0]) < VERSION:
        store.execute("BEGIN")
        for step in range(version, VERSION):
            for statement in _UPGRADES[step]:
                store.execute(statement)
        store.execute(f"PRAGMA user_version = {VERSION}")


def disk_full(place: object, cause: str) -> UserError:
    return UserError(
        f"{place}: cannot write ({cause}). What was recorded is safe: "
        "free some disk space, and run the same command to resume"
    )


def stored_settings(store: sqlite3.Connection) -> Settings | None:
    """None until a campaign has been created there."""
    if store.execute("PRAGMA user_version").fetchone()[0] == 0:
        return None
    return Settings.from_json(store.execute("SELECT settings FROM campaign").fetchone()[0])


def create(store: sqlite3.Connection, settings: Settings, seed_modules: int) -> None:
    """Leaves its transaction open, so that the caller's first rows are part of it."""
    store.execute("PRAGMA journal_mode = WAL")
    store.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {VERSION};")
    store.execute(
        "INSERT INTO campaign (settings, seed_modules) VALUES (?, ?)",
        (settings.to_json(), seed_modules),
    )


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view of an existing campaign, even of one that is running."""
    missing = UserError(f"{folder}: no campaign here; `cfgcut fuzz --out DIR` starts one")
    if not (folder / STORE).is_file():
        raise missing
    with connect(folder) as store:
        store.execute("BEGIN")
        refuse_damage(store)
        if stored_settings(store) is None:
            raise missing
        yield store
