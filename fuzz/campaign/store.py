"""Every query and every change that a campaign makes to its store. `schema` has the tables."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ...targets.workers.worker import Limits
from ..causes.evidence import Evidence
from .known import KnownFailure
from .schema import CaseState, create_tables
from .settings import Settings

Row: TypeAlias = sqlite3.Row

_TARGET_COUNTS = (
    "cases",
    "invalid",
    "flaky",
    "edges",
    "edges_executed",
    "timed_seconds",
    "compiler_seconds",
)


class FailingCase(NamedTuple):
    number: int
    blocks: int
    batch: range
    """The numbers of the cases that it was compiled with, its own included."""
    limits: Limits | None
    """The limits under which it failed. An earlier release did not record them."""


def limits_in(row: Row) -> Limits | None:
    return Limits(row["timeout"], row["memory"]) if row["memory"] else None


class CampaignStore:
    """A campaign's SQLite database.

    A change lasts once the `transaction` around it has ended, whatever happens afterwards.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        database.row_factory = sqlite3.Row
        self._database, self._run = database, database.execute

    def transaction(self) -> AbstractContextManager[object]:
        return self._database

    def _column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self._run(query, values)]

    # The campaign

    def create(self, settings: Settings, seed_modules: int) -> None:
        """Creates the campaign. It leaves its transaction open, so that the caller's first rows are
        part of it."""
        self._run("PRAGMA journal_mode = WAL")
        self._run("BEGIN")
        create_tables(self._database)
        query = "INSERT INTO campaign (settings, seed_modules) VALUES (?, ?)"
        self._run(query, (settings.to_json(), seed_modules))

    @property
    def exists(self) -> bool:
        """Whether a campaign has been created in it."""
        return bool(self._column("PRAGMA user_version")[0])

    def campaign(self) -> Row:
        row: Row = self._run("SELECT * FROM campaign").fetchone()
        return row

    def settings(self) -> Settings:
        return Settings.from_json(self.campaign()["settings"])

    def set_seconds(self, seconds: float) -> None:
        self._run("UPDATE campaign SET seconds = ?", (seconds,))

    def set_trouble(self, trouble: str) -> None:
        self._run("UPDATE campaign SET trouble = ?", (trouble,))

    def add_moment(self, seconds: float) -> None:
        """Adds a point to the timeline, with the totals as they stand."""
        self._run(
            """INSERT INTO timeline SELECT ?, sum(cases), (SELECT count(*) FROM features),
            sum(edges), sum(edges_executed) FROM targets""",
            (seconds,),
        )

    def timeline(self) -> list[Row]:
        return self._run("SELECT * FROM timeline ORDER BY rowid").fetchall()

    # Its targets

    def add_target(self, name: str, profiles: Sequence[str], features: Sequence[str]) -> None:
        query = "INSERT INTO targets (name, profiles, features) VALUES (?, ?, ?)"
        self._run(query, (name, " ".join(profiles), json.dumps(features)))

    def targets(self) -> dict[str, Row]:
        return {row["name"]: row for row in self._run("SELECT * FROM targets ORDER BY rowid")}

    def add_to_target(self, name: str, counts: Mapping[str, float]) -> None:
        """Adds to each of the target's counts that is named."""
        changes = ", ".join(f"{column} = {column} + ?" for column in _TARGET_COUNTS)
        amounts = [counts.get(column, 0) for column in _TARGET_COUNTS]
        self._run(f"UPDATE targets SET {changes} WHERE name = ?", (*amounts, name))

    def set_relisted(self, name: str, cases: int) -> None:
        self._run("UPDATE targets SET relisted = ? WHERE name = ?", (cases, name))

    def set_last_invalid(self, name: str, reason: str) -> None:
        self._run("UPDATE targets SET last_invalid = ? WHERE name = ?", (reason, name))

    def set_checks(self, name: str, checks: Mapping[str, str | None]) -> None:
        self._run("UPDATE targets SET checks = ? WHERE name = ?", (json.dumps(checks), name))

    def set_target_trouble(self, name: str, trouble: str) -> None:
        self._run("UPDATE targets SET trouble = ? WHERE name = ?", (trouble, name))

    def add_spent(self, target: str, part: str, seconds: float) -> None:
        self._run(
            """INSERT INTO spent VALUES (?, ?, ?)
            ON CONFLICT (target, part) DO UPDATE SET seconds = seconds + excluded.seconds""",
            (target, part, seconds),
        )

    def spent(self, target: str) -> dict[str, float]:
        return dict(self._run("SELECT part, seconds FROM spent WHERE target = ?", (target,)))

    def versions(self, target: str) -> tuple[str, str] | None:
        """Returns the versions of cfgcut and of the target's tools in the last run."""
        query = "SELECT cfgcut, tools FROM versions WHERE target = ? ORDER BY rowid DESC"
        row = self._run(query, (target,)).fetchone()
        return (row["cfgcut"], row["tools"]) if row else None

    def add_versions(self, target: str, cfgcut: str, tools: str) -> None:
        query = "INSERT INTO versions SELECT name, cases, ?, ? FROM targets WHERE name = ?"
        self._run(query, (cfgcut, tools, target))

    # Guidance

    def features(self, target: str) -> set[int]:
        """Returns the structural features that its cases have shown."""
        return set(self._column("SELECT feature FROM features WHERE target = ?", target))

    def count_features(self, target: str) -> int:
        return int(self._column("SELECT count(*) FROM features WHERE target = ?", target)[0])

    def add_features(self, target: str, features: Iterable[int]) -> None:
        rows = [(target, feature) for feature in features]
        self._database.executemany("INSERT INTO features VALUES (?, ?)", rows)

    def graphs(self, target: str) -> list[str]:
        return self._column("SELECT topology FROM graphs WHERE target = ? ORDER BY rowid", target)

    def add_graph(self, target: str, text: str) -> None:
        self._run("INSERT INTO graphs VALUES (?, ?)", (target, text))

    def advice(self, target: str) -> list[str]:
        return self._column("SELECT causes FROM advice WHERE target = ? ORDER BY rowid", target)

    def add_advice(self, target: str, text: str) -> None:
        self._run("INSERT INTO advice VALUES (?, ?)", (target, text))

    def kept_at(self, target: str, number: int) -> tuple[int, int]:
        """Returns how many graphs, and how many pieces of advice, there were when a case
        was drawn."""
        query = "SELECT * FROM kept WHERE target = ? AND from_case <= ? ORDER BY from_case DESC"
        row = self._run(query, (target, number)).fetchone()
        return (row["count"], row["advice"]) if row else (0, 0)

    def set_kept(self, target: str, from_case: int, graphs: int, advice: int) -> None:
        self._run("INSERT INTO kept VALUES (?, ?, ?, ?)", (target, from_case, graphs, advice))

    # Known fixtures

    def known(self) -> list[KnownFailure]:
        return [
            KnownFailure(
                row["target"],
                Path(row["fixture"]),
                row["kind"],
                row["signature"],
                Evidence.from_json(row["evidence"]) if row["evidence"] else Evidence(),
            )
            for row in self._run("SELECT * FROM known ORDER BY rowid")
        ]

    def set_known(self, known: Iterable[KnownFailure]) -> None:
        """Replaces the last run's known fixtures. The cases of one that is no longer known wait
        again."""
        self._run("DELETE FROM known")
        rows = [
            (k.target, str(k.fixture), k.kind, k.signature, k.evidence.to_json()) for k in known
        ]
        self._database.executemany("INSERT INTO known VALUES (?, ?, ?, ?, ?)", rows)
        self._requeue_orphans()

    # Findings

    def findings(self) -> list[Row]:
        return self._run("SELECT * FROM findings ORDER BY id").fetchall()

    def add_finding(self, key: tuple[str, str, str], first_case: int, seconds: float) -> int:
        """Adds a finding and returns its id. `key` is the target, the kind and the signature."""
        query = """INSERT INTO findings (target, kind, signature, count, first_case, first_seen_s)
            VALUES (?, ?, ?, 0, ?, ?)"""
        return self._run(query, (*key, first_case, seconds)).lastrowid or 0

    def set_example(
        self, finding: int, file: str, blocks: int, detail: str, limits: Limits
    ) -> None:
        self._run(
            """UPDATE findings SET example = ?, blocks = ?, detail = ?, timeout = ?, memory = ?
            WHERE id = ?""",
            (file, blocks, detail, limits.seconds, limits.memory, finding),
        )

    # Their failing cases

    def add_failure(self, finding: int, case: FailingCase, is_counted: bool) -> bool:
        """Lists a case under a finding, to be examined. Returns False if it is there already.

        `is_counted` says that an earlier release has counted the case without listing it.
        """
        limits = (case.limits.seconds, case.limits.memory) if case.limits else (None, None)
        row = (finding, case.number, CaseState.NEW, case.blocks, case.batch.start, len(case.batch))
        query = "INSERT OR IGNORE INTO failures VALUES (?, ?, ?, NULL, ?, ?, ?, ?, ?)"
        if not self._run(query, (*row, *limits)).rowcount:
            return False
        if not is_counted:
            self._run("UPDATE findings SET count = count + 1 WHERE id = ?", (finding,))
        return True

    def count_only_listed(self, target: str) -> None:
        """Makes each finding's count that of its listed cases, once all have been run again."""
        self._run(
            """UPDATE findings SET count = (SELECT count(*) FROM failures WHERE finding = id)
            WHERE target = ?""",
            (target,),
        )

    def set_state(
        self, finding: int, number: int, state: CaseState, cause: str | None = None
    ) -> None:
        """Sets a failing case's state and cause. Adds its row if an earlier release kept none."""
        self._run(
            """INSERT INTO failures (finding, number, state, cause) VALUES (?, ?, ?, ?)
            ON CONFLICT (finding, number)
            DO UPDATE SET state = excluded.state, cause = excluded.cause""",
            (finding, number, state, cause),
        )

    def smallest_failures(self, finding: int, state: CaseState, most: int) -> list[FailingCase]:
        query = "SELECT * FROM failures WHERE finding = ? AND state = ? ORDER BY blocks LIMIT ?"
        return [_failing_case(row) for row in self._run(query, (finding, state, most))]

    def failure(self, finding: int, number: int) -> FailingCase | None:
        query = "SELECT * FROM failures WHERE finding = ? AND number = ?"
        row = self._run(query, (finding, number)).fetchone()
        return _failing_case(row) if row else None

    def count_failures(self, finding: int) -> list[tuple[CaseState, str | None, int]]:
        """Returns how many of its cases have each state and cause."""
        query = "SELECT state, cause, count(*) FROM failures WHERE finding = ? GROUP BY 1, 2"
        return [(CaseState(state), cause, n) for state, cause, n in self._run(query, (finding,))]

    # Their reduced cases

    def shapes(self, finding: int) -> list[Row]:
        query = "SELECT * FROM shapes WHERE finding = ? ORDER BY rowid"
        return self._run(query, (finding,)).fetchall()

    def fixtures(self) -> list[str]:
        return self._column("SELECT fixture FROM shapes WHERE fixture != ''")

    def add_shape(
        self,
        finding: int,
        number: int,
        shape: str,
        fixture: str,
        curve: Sequence[Sequence[int]],
        seconds: float,
        evidence: Evidence,
    ) -> None:
        """Counts a reduction. `fixture` is empty if the finding has this shape already."""
        if fixture:  # an earlier release may have given this very fixture's shape another name
            query = """UPDATE OR IGNORE shapes SET shape = ?, evidence = ?
                WHERE finding = ? AND fixture = ?"""
            self._run(query, (shape, evidence.to_json(), finding, fixture))
        self._run(
            """INSERT INTO shapes (finding, number, shape, fixture, curve, seconds, evidence)
            VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (finding, shape)
            DO UPDATE SET count = count + 1, fixture = max(fixture, excluded.fixture)""",
            (finding, number, shape, fixture, json.dumps(curve), seconds, evidence.to_json()),
        )

    def lose_fixture(self, finding: int, shape: str, number: int) -> None:
        """Marks a shape whose fixture is gone, so that this case is reduced to make it again."""
        query = "UPDATE shapes SET fixture = '', number = ? WHERE finding = ? AND shape = ?"
        self._run(query, (number, finding, shape))
        self.set_state(finding, number, CaseState.LOST)

    def drop_lost_shape(self, finding: int, number: int) -> None:
        """Forgets a shape that its case no longer reduces to. Its other cases wait again."""
        query = "DELETE FROM shapes WHERE finding = ? AND number = ? AND fixture = ''"
        self._run(query, (finding, number))
        self._requeue_orphans()

    def _requeue_orphans(self) -> None:
        """Makes the cases wait again whose cause is no longer a shape or a known fixture."""
        self._run(
            """UPDATE failures SET state = ?, cause = NULL
            WHERE cause IS NOT NULL AND cause NOT IN (SELECT fixture FROM known)
            AND (finding, cause) NOT IN (SELECT finding, shape FROM shapes)""",
            (CaseState.NEW,),
        )


def _failing_case(row: Row) -> FailingCase:
    batch = range(row["batch_start"], row["batch_start"] + row["batch_size"])
    return FailingCase(row["number"], row["blocks"], batch, limits_in(row))
