"""A campaign as it stands, read from its store: what the status, the JSON and the report show."""

import json
import sqlite3
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...compiler.clock import Part
from ..causes.evidence import Evidence
from .causes import Cause, causes_of
from .folder import FIXTURES, is_whole
from .settings import Settings
from .store import FINDINGS, reading, stored_settings

# In the order of a tally's fields. To SQLite, a share of nothing is NULL.
_TALLIES = """
SELECT name, coalesce((SELECT tools FROM versions WHERE target = name ORDER BY rowid DESC), ''),
    profiles, cases, invalid, last_invalid, flaky,
    (SELECT count(*) FROM features WHERE target = name),
    1.0 * edges_executed / edges, nullif(compiler_seconds, 0) / timed_seconds
FROM targets ORDER BY rowid
"""


@dataclass(frozen=True, slots=True)
class Shape:
    """One distinct reduced case."""

    fixture: Path
    count: int
    """How many of the finding's reduced samples came to this shape."""
    curve: tuple[tuple[int, int, int], ...]
    """Tests so far, blocks and instructions, at each step of its reduction."""
    seconds: float
    evidence: Evidence | None = None
    repeats: int = 0
    """How many more samples had its needs and cures, and were not reduced."""

    @property
    def blocks(self) -> int:
        return self.curve[-1][1]

    @property
    def module(self) -> Path:
        return self.fixture / "module.cfg"


@dataclass(frozen=True, slots=True)
class Finding:
    """All the cases on which one target fails with one kind and signature."""

    target: str
    kind: str
    signature: str
    count: int
    first_case: int
    first_seen_s: float
    known: Path | None
    example: Path
    """The smallest of its cases, unreduced."""
    example_blocks: int
    detail: str
    shapes: tuple[Shape, ...]
    """Smallest first."""

    @property
    def blocks(self) -> int:
        return self.shapes[0].blocks if self.shapes else self.example_blocks

    @property
    def module(self) -> Path:
        return self.shapes[0].module if self.shapes else self.example

    @property
    def fixture(self) -> Path | None:
        return self.shapes[0].fixture if self.shapes else self.known


@dataclass(frozen=True, slots=True)
class Tally:
    """The counts of one target."""

    name: str
    version: str
    profiles: tuple[str, ...]
    cases: int
    invalid: int
    last_invalid: str
    flaky: int
    features: int
    edges_executed: float | None
    """The share of the cases' edges that some instance took, where the target runs them."""
    compiler_share: float | None
    """Of the search's time, the share inside the compiler under test."""
    seconds_in: dict[str, float] = field(default_factory=dict)
    """The search's time by `Part`, and in `other`."""


@dataclass(frozen=True, slots=True)
class Moment:
    seconds: float
    cases: int
    features: int
    edges: int
    edges_executed: int


@dataclass(frozen=True, slots=True)
class Summary:
    folder: Path
    settings: Settings
    seconds: float
    targets: tuple[Tally, ...]
    findings: tuple[Finding, ...]
    timeline: tuple[Moment, ...]
    causes: tuple[Cause, ...] = ()

    @property
    def new_causes(self) -> list[Cause]:
        return [cause for cause in self.causes if not cause.known]

    @property
    def cases(self) -> int:
        return sum(target.cases for target in self.targets)

    @property
    def features(self) -> int:
        return sum(target.features for target in self.targets)

    @property
    def new_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.known is None]

    @property
    def unreduced(self) -> list[Finding]:
        return [finding for finding in self.new_findings if not finding.shapes]

    @property
    def entries(self) -> list[tuple[Finding, Cause | None]]:
        """What a report lists: each cause with its first finding, then the unreduced findings."""
        return [*((c.first, c) for c in self.causes), *((f, None) for f in self.unreduced)]

    @property
    def shapes(self) -> int:
        return sum(len(finding.shapes) for finding in self.findings)


def read_summary(folder: Path) -> Summary:
    with reading(folder) as store:
        return summarise(folder, store)


def summarise(folder: Path, store: sqlite3.Connection) -> Summary:
    settings = stored_settings(store)
    assert settings is not None
    findings = read_findings(folder, store)
    return Summary(
        folder,
        settings,
        store.execute("SELECT seconds FROM campaign").fetchone()[0],
        tuple(
            replace(
                Tally(name, version, tuple(dict.fromkeys(profiles.split())), *counts),
                seconds_in=_spent(store, name),
            )
            for name, version, profiles, *counts in store.execute(_TALLIES)
        ),
        findings,
        tuple(Moment(*row) for row in store.execute("SELECT * FROM timeline ORDER BY rowid")),
        causes_of(findings),
    )


def _spent(store: sqlite3.Connection, target: str) -> dict[str, float]:
    query = "SELECT timed_seconds, compiler_seconds FROM targets WHERE name = ?"
    whole, compiler = store.execute(query, (target,)).fetchone()
    spent = {str(part): 0.0 for part in Part} | {str(Part.COMPILER): compiler}
    if store.execute("PRAGMA table_info(spent)").fetchone():  # versions 1 and 2 have none
        spent.update(store.execute("SELECT part, seconds FROM spent WHERE target = ?", (target,)))
    return spent | {"other": max(0.0, whole - sum(spent.values()))}


def read_findings(folder: Path, store: sqlite3.Connection) -> tuple[Finding, ...]:
    shapes: dict[int, list[Shape]] = {}
    for row in map(dict, store.execute("SELECT * FROM shapes ORDER BY rowid")):
        shape = Shape(
            folder / FIXTURES / row["fixture"],
            row["count"],
            tuple(map(tuple, json.loads(row["curve"]))),
            row["seconds"],
            Evidence.from_json(row["evidence"]) if row.get("evidence") else None,
            row.get("repeats", 0),
        )
        if is_whole(shape.fixture):
            shapes.setdefault(row["finding"], []).append(shape)
    rows = store.execute("SELECT * FROM findings ORDER BY id")
    return tuple(_finding(folder, row, shapes.get(row["id"], [])) for row in rows)


def _finding(folder: Path, row: sqlite3.Row, shapes: list[Shape]) -> Finding:
    return Finding(
        target=row["target"],
        kind=row["kind"],
        signature=row["signature"],
        count=row["count"],
        first_case=row["first_case"],
        first_seen_s=row["first_seen_s"],
        known=row["known"] and Path(row["known"]),
        example=folder / FINDINGS / row["example"],
        example_blocks=row["blocks"],
        detail=row["detail"],
        shapes=tuple(sorted(shapes, key=lambda shape: shape.curve[-1][1:])),
    )
