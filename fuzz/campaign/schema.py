"""The tables of a campaign's store, and the upgrade of a store that an earlier release wrote."""

import json
import sqlite3
from enum import StrEnum

VERSION = 4


class CaseState(StrEnum):
    """How far the examination of one failing case has come."""

    NEW = "new"  # it has not been compared with the causes
    UNEXPLAINED = "unexplained"  # no cause explains it, so it waits to be reduced
    LOST = "lost"  # it was reduced, but its fixture has been deleted and must be made again
    REPEAT = "repeat"  # it has a cause's needs, and that cause's cures remove its failure
    REDUCED = "reduced"
    GONE = "gone"  # it no longer failed in this way when it was examined


WAITING = (CaseState.NEW, CaseState.UNEXPLAINED, CaseState.LOST)

_TABLES = {
    "campaign": """(
        settings TEXT NOT NULL,           -- JSON
        seed_modules INTEGER NOT NULL,
        seconds REAL NOT NULL DEFAULT 0,  -- of all runs together
        trouble TEXT NOT NULL DEFAULT ''  -- what stopped the last run, if anything did
    )""",
    "targets": """(
        name TEXT PRIMARY KEY,
        profiles TEXT NOT NULL,
        features TEXT NOT NULL DEFAULT '[]',  -- JSON: the generator features of its cases
        cases INTEGER NOT NULL DEFAULT 0,     -- the cases numbered below this are recorded
        relisted INTEGER NOT NULL DEFAULT 0,  -- of an earlier release's cases, those run again
        invalid INTEGER NOT NULL DEFAULT 0,
        last_invalid TEXT NOT NULL DEFAULT '',
        flaky INTEGER NOT NULL DEFAULT 0,
        edges INTEGER NOT NULL DEFAULT 0,
        edges_executed INTEGER NOT NULL DEFAULT 0,
        timed_seconds REAL NOT NULL DEFAULT 0,
        compiler_seconds REAL NOT NULL DEFAULT 0,
        checks TEXT NOT NULL DEFAULT '{}',  -- JSON: for each check, null or why it was left out
        trouble TEXT NOT NULL DEFAULT ''    -- why its last search proves nothing, if so
    )""",
    "spent": """(  -- of timed_seconds, the parts other than the compiler's
        target TEXT, part TEXT, seconds REAL, PRIMARY KEY (target, part)
    )""",
    "versions": "(target TEXT, from_case INTEGER, cfgcut TEXT, tools TEXT)",
    "features": "(target TEXT, feature INTEGER, PRIMARY KEY (target, feature)) WITHOUT ROWID",
    "graphs": """(  -- kept by guidance, in rowid order
        target TEXT, topology TEXT
    )""",
    "advice": """(  -- JSON: what guidance avoids, in rowid order
        target TEXT, causes TEXT
    )""",
    "kept": """(  -- how many graphs and rows of advice the cases from this number on had
        target TEXT, from_case INTEGER, count INTEGER, advice INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (target, from_case)
    ) WITHOUT ROWID""",
    "known": """(  -- the last run's known fixtures that failed as recorded
        target TEXT, fixture TEXT, kind TEXT, signature TEXT,
        evidence TEXT  -- JSON; versions 1 to 3 have none
    )""",
    "findings": """(
        id INTEGER PRIMARY KEY,
        target TEXT NOT NULL,
        kind TEXT NOT NULL,
        signature TEXT NOT NULL,
        count INTEGER NOT NULL DEFAULT 1,
        first_case INTEGER NOT NULL,
        first_seen_s REAL NOT NULL,
        example TEXT NOT NULL DEFAULT '',  -- the file that holds the smallest case, unreduced
        blocks INTEGER NOT NULL DEFAULT 0,
        detail TEXT NOT NULL DEFAULT '',
        timeout REAL,  -- this and the next are the limits under which the example failed
        memory INTEGER,
        UNIQUE (target, kind, signature)
    )""",
    "failures": """(  -- a row for each failing case; versions 1 to 3 kept only samples of them
        finding INTEGER NOT NULL,
        number INTEGER NOT NULL,
        state TEXT NOT NULL,
        cause TEXT,  -- the shape, or the known fixture, that it has been given to
        blocks INTEGER NOT NULL DEFAULT 0,
        batch_start INTEGER NOT NULL DEFAULT 0,  -- the cases that it was compiled with
        batch_size INTEGER NOT NULL DEFAULT 0,
        timeout REAL,  -- this and the next are the limits under which it failed
        memory INTEGER,
        PRIMARY KEY (finding, number)
    ) WITHOUT ROWID""",
    "shapes": """(  -- the distinct reduced cases
        finding INTEGER NOT NULL,
        shape TEXT NOT NULL,
        fixture TEXT NOT NULL,             -- empty while it waits to be made again
        count INTEGER NOT NULL DEFAULT 1,  -- of the reductions that came to it
        curve TEXT NOT NULL,               -- JSON: tests, blocks and instructions at each step
        seconds REAL NOT NULL,
        number INTEGER,  -- of the case that was reduced to it; version 1 has none
        evidence TEXT,   -- JSON; versions 1 and 2 have none
        repeats INTEGER NOT NULL DEFAULT 0,  -- of version 3's samples, those taken for this one
        UNIQUE (finding, shape)
    )""",
    "timeline": """(
        seconds REAL, cases INTEGER, features INTEGER, edges INTEGER, edges_executed INTEGER
    )""",
}
_INDEX = "CREATE INDEX failures_by_state ON failures (finding, state, blocks)"
_CONVERGENT_FEATURES = ("barriers", "subgroups", "reconvergence")


def create_tables(database: sqlite3.Connection) -> None:
    for name, definition in _TABLES.items():
        database.execute(f"CREATE TABLE {name} {definition}")
    database.execute(_INDEX)
    database.execute(f"PRAGMA user_version = {VERSION}")


def upgrade(database: sqlite3.Connection) -> None:
    """Rebuilds a store of versions 1 to 3, within the caller's transaction.

    Each table is made afresh and filled from the old one, so the schema is exactly a new store's.
    A column that the old table lacks takes its default.
    """
    old = [row[0] for row in database.execute("SELECT name FROM sqlite_master WHERE type='table'")]
    for name in old:
        database.execute(f'ALTER TABLE "{name}" RENAME TO "old_{name}"')
    create_tables(database)
    for name in _TABLES.keys() & old:
        shared = ", ".join(_columns(database, name) & _columns(database, f"old_{name}"))
        database.execute(f"INSERT INTO {name} ({shared}) SELECT {shared} FROM old_{name}")
    # In the table `meetings`, an old store lists the convergent features of each target.
    _name_each_targets_features(database, lists_convergent="meetings" in old)
    database.execute(
        """INSERT INTO known SELECT target, known, kind, signature, NULL FROM old_findings
        WHERE known IS NOT NULL"""
    )
    database.execute(
        """INSERT INTO failures (finding, number, state, cause)
        SELECT finding, number, CASE WHEN known IS NULL THEN ? ELSE ? END, known
        FROM old_samples JOIN old_findings ON id = finding""",
        (CaseState.NEW, CaseState.REPEAT),
    )
    database.execute(
        """UPDATE findings SET signature = replace(signature, ?, ?) WHERE kind = 'hang'
        AND signature LIKE 'does not end%'""",
        ("does not end", "runs past the time limit"),
    )
    for name in old:
        database.execute(f'DROP TABLE "old_{name}"')


def _columns(database: sqlite3.Connection, table: str) -> set[str]:
    return {row[1] for row in database.execute(f"PRAGMA table_info({table})")}


def _name_each_targets_features(database: sqlite3.Connection, lists_convergent: bool) -> None:
    """Stores the generator features of each target, so that its cases stay what they were.

    They could all use `u64`, which was not yet a feature.
    """
    settings = json.loads(database.execute("SELECT settings FROM campaign").fetchone()[0])
    features = settings.get("features", [])  # version 1 had none
    defined = set()
    if lists_convergent:
        defined = {tuple(row) for row in database.execute("SELECT * FROM old_meetings")}
    for (name,) in database.execute("SELECT name FROM targets").fetchall():
        own = [f for f in features if f not in _CONVERGENT_FEATURES or (name, f) in defined]
        change = (json.dumps([*own, "u64"]), name)
        database.execute("UPDATE targets SET features = ? WHERE name = ?", change)
    # The settings must equal those that the same command gives today, `--without all` included.
    settings["features"] = [*features, "u64"] if features else []
    database.execute("UPDATE campaign SET settings = ?", (json.dumps(settings),))
