"""Records results: each call is one transaction, after which a kill loses none of it."""

import hashlib
import json
import math
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from ...base.files import write_atomically
from ...base.text import printable
from ...compiler.clock import Part
from ...compiler.ir.text import render
from ...corpus.store import add_fixture
from ...targets.target import TargetSpec
from ...targets.verdict import Kind, Outcome, Verdict, failure
from ..causes.evidence import VAGUE, Evidence
from ..guidance.advice import KnownCause
from ..guidance.avoidance import remedies
from .cases import Case
from .causes import causes_of
from .folder import FIXTURES, FLAKY, STAGING, is_whole, publish, recover
from .history import History
from .reduction import NotReduced, Reduce, Reduced, Repeat
from .search import Searched, absorbed, key_of
from .store import FINDINGS
from .summary import read_findings

Known: TypeAlias = Mapping[tuple[str, str, str], Path]
"""From a target, kind and signature to the open fixture that has them."""

_MOST_FLAKY_FILES = 20
# A busy machine can do these to any case.
_BY_LOAD = re.compile("SIGKILL|memory limit|out of memory|bad_alloc|MemoryError", re.I)
_TIMELINE_STEP = 0.01
_SMALL_CASE = 30
_MOST_AVOIDED = 24
_TRIES = 4
_SPECIFIC = (Kind.CRASH, Kind.HANG)


@dataclass(frozen=True, slots=True)
class Sample:
    finding: int
    target: str
    failure: Verdict
    first: bool
    """The finding has no fixture yet, or has lost one."""


def is_sampled(hit: int, kind: str, is_small: bool = False) -> bool:
    """Whether a finding's `hit`-th case is to be examined.

    Hits 1, 2, 4, 8 and so on are; of a vague kind, such as a wrong result, four in each doubling. A
    small case is cheap to examine and seldom holds two bugs, so those are sampled more densely.
    """
    digits = (3 if kind in VAGUE else 1) + (4 if is_small and kind not in _SPECIFIC else 0)
    return hit.bit_length() - (hit & -hit).bit_length() < digits


def _file_name(key: tuple[str, str, str]) -> str:
    target, kind, _ = key
    stem = re.sub(r"[^A-Za-z0-9]+", "-", Path(target).stem)[:40]
    return f"{stem}-{kind}-{hashlib.sha256(ascii(key).encode()).hexdigest()[:8]}.cfg"


class Ledger:
    """Writes searches and reductions to the store, and chooses the cases to reduce."""

    def __init__(
        self,
        folder: Path,
        store: sqlite3.Connection,
        known: Known,
        tell: Callable[[str], None],
        started: float,
    ) -> None:
        self._folder, self._store, self._known, self._tell = folder, store, known, tell
        self._zero: float = started - store.execute("SELECT seconds FROM campaign").fetchone()[0]
        self._next_point = 0.0
        self._recover()
        with store:
            self._rebuild()
            store.execute("UPDATE findings SET known = NULL")
            store.executemany(
                "UPDATE findings SET known = ? WHERE (target, kind, signature) = (?, ?, ?)",
                [(str(fixture), *key) for key, fixture in known.items()],
            )

    @property
    def findings(self) -> int:
        """Known ones apart."""
        query = "SELECT count(*) FROM findings WHERE known IS NULL"
        return int(self._store.execute(query).fetchone()[0])

    def confirmed(self, target: str) -> set[tuple[str, str]]:
        query = "SELECT kind, signature FROM findings WHERE target = ?"
        return {(kind, signature) for kind, signature in self._store.execute(query, (target,))}

    def record_search(
        self, history: History, cases: Sequence[Case], searched: Searched, most_findings: int | None
    ) -> None:
        """Stops at the case that brings the findings up to `most_findings`."""
        sums = Counter[str]()
        last_invalid = None
        news: list[str] = []
        with self._store:
            for case, result in zip(cases, searched.results, strict=False):
                verdict = result.verdict
                history.record(case, result.features)
                is_flaky = result.flaky and not self._recurs(history.target, verdict)
                sums.update(dict(verdict.counters, cases=1, flaky=is_flaky))
                if verdict.outcome is Outcome.INVALID:
                    sums["invalid"] += 1
                    last_invalid = printable(verdict.detail)
                elif is_flaky:
                    self._keep_flaky(history.target, case, verdict)
                elif verdict.failed:
                    self._count(history, case, verdict, news)
                    if most_findings and self.findings >= most_findings:
                        break
            counts = [sums[key] for key in ("cases", "invalid", "flaky", "edges", "edges_executed")]
            times = (searched.timed_seconds, searched.spent.get(Part.COMPILER, 0.0))
            self._store.execute(
                """UPDATE targets SET cases = cases + ?, invalid = invalid + ?, flaky = flaky + ?,
                edges = edges + ?, edges_executed = edges_executed + ?,
                timed_seconds = timed_seconds + ?, compiler_seconds = compiler_seconds + ?,
                last_invalid = coalesce(?, last_invalid) WHERE name = ?""",
                (*counts, *times, last_invalid, history.target),
            )
            self._store.executemany(
                """INSERT INTO spent VALUES (?, ?, ?)
                ON CONFLICT (target, part) DO UPDATE SET seconds = seconds + excluded.seconds""",
                [
                    (history.target, *row)
                    for row in searched.spent.items()
                    if row[0] != Part.COMPILER
                ],
            )
            self._mark_time()
        for line in news:  # only now, or Ctrl-C at the sight of a finding would roll it back
            self._tell(line)

    def samples(self) -> list[Sample]:
        """A sample for each finding that has cases waiting to be reduced. The least reduced come
        first, and then the smallest, since the others may be seen in smaller cases meanwhile."""
        rows = self._store.execute(
            """SELECT id, target, kind, signature,
                (SELECT total(count) * min(fixture != '') FROM shapes WHERE shapes.finding = id)
                AS reductions
            FROM samples JOIN findings ON id = samples.finding WHERE known IS NULL
            GROUP BY id ORDER BY reductions, blocks, id"""
        )
        return [
            Sample(finding, target, failure(Kind(kind), signature), not reductions)
            for finding, target, kind, signature, reductions in rows
        ]

    def shapes(self, finding: int) -> frozenset[str]:
        query = "SELECT shape FROM shapes WHERE finding = ? AND fixture != ''"
        return frozenset(row[0] for row in self._store.execute(query, (finding,)))

    def job_for(self, sample: Sample, spec: TargetSpec, history: History, seconds: float) -> Reduce:
        """The job that reduces the smallest of a finding's waiting cases.

        Unguided, one repeat is reduced in each doubling, so that one cause cannot hide another.
        """
        findings, key = read_findings(self._folder, self._store), key_of(sample.failure)
        (finding,) = (f for f in findings if (f.target, f.kind, f.signature) == (spec.name, *key))
        causes: dict[Evidence, str] = {}
        for cause in () if sample.first else causes_of(findings):
            for shape in [shape for shape in cause.shapes if shape in finding.shapes][:1]:
                # Any case with a crash's signature repeats it, whatever it has.
                causes[Evidence() if finding.kind in _SPECIFIC else cause.evidence] = (
                    shape.fixture.name
                )
        is_due = sum(shape.count for shape in finding.shapes) < finding.count.bit_length()
        query = "SELECT number FROM samples WHERE finding = ? ORDER BY number LIMIT 64"
        waiting = [history.recall(row[0]) for row in self._store.execute(query, (sample.finding,))]
        lost = [case for case in waiting if sample.first and case.number in self._lost(sample)]
        return Reduce(
            spec,
            sample.finding,
            min(lost or waiting, key=lambda case: case.blocks),
            sample.failure,
            self.shapes(sample.finding),
            seconds,
            causes,
            is_due and not history.guided,
            history.versus,
        )

    def _lost(self, sample: Sample) -> list[int]:
        """The cases whose fixtures are to be made again."""
        query = "SELECT number FROM shapes WHERE finding = ? AND fixture = ''"
        return [row[0] for row in self._store.execute(query, (sample.finding,))]

    def advise(self, history: History) -> None:
        """Tells guidance which causes to steer away from. Their shares are rounded up to powers of
        two, so that the advice seldom changes."""
        causes = causes_of(read_findings(self._folder, self._store))
        causes = tuple(cause for cause in causes if cause.first.target == history.target)
        total = max(1, history.recorded)
        advice = [
            KnownCause(
                2.0 ** math.ceil(math.log2(max(1, c.count) / total)), remedies(c.evidence), c.graph
            )
            for c in sorted(causes[:_MOST_AVOIDED], key=lambda cause: cause.fixture)
        ]
        with self._store:
            history.advise(tuple(sorted(advice, key=lambda each: -each.share)))

    def record_reduction(self, job: Reduce, reduced: Reduced | Repeat | NotReduced) -> None:
        name, sample = "", (job.finding, job.case.number)
        with self._store as store:
            store.execute("DELETE FROM samples WHERE (finding, number) = (?, ?)", sample)
            store.execute(
                "DELETE FROM shapes WHERE (finding, number, fixture) = (?, ?, '')", sample
            )
            self._mark_time()
            if isinstance(reduced, NotReduced):
                self._tell(f"case {job.case.number} was not reduced: {reduced.reason}")
                return
            if isinstance(reduced, Repeat):
                query = "UPDATE shapes SET repeats = repeats + 1 WHERE (finding, fixture) = (?, ?)"
                store.execute(query, (job.finding, reduced.fixture))
                return
            if reduced.fixture is not None:
                name = add_fixture(self._folder / STAGING, reduced.fixture).name
            curve, evidence = json.dumps(reduced.curve), reduced.evidence.to_json()
            # A shape that an earlier release named may be this very fixture.
            query = """UPDATE OR IGNORE shapes SET shape = ?, evidence = ?
                WHERE (finding, fixture) = (?, ?)"""
            if name:
                store.execute(query, (reduced.shape, evidence, job.finding, name))
            store.execute(
                """INSERT INTO shapes (finding, number, shape, fixture, curve, seconds, evidence)
                VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (finding, shape)
                DO UPDATE SET count = count + 1, fixture = max(fixture, excluded.fixture)""",
                (*sample, reduced.shape, name, curve, reduced.seconds, evidence),
            )
        if name:
            publish(self._folder, name)
            before, after = reduced.curve[0][1], reduced.curve[-1][1]
            sizes = f"{before} blocks to {after}{'' if reduced.finished else ', out of time'}"
            self._tell(f"reduced from {sizes}: {self._folder / FIXTURES / name}")

    def close(self) -> None:
        self._recover()  # an interrupt may have come between two steps
        with self._store:
            self._next_point = 0.0
            self._mark_time()

    def _recover(self) -> None:
        rows = self._store.execute("SELECT fixture FROM shapes WHERE fixture != ''")
        recover(self._folder, [name for (name,) in rows])

    def _rebuild(self) -> None:
        """Replaces what the user has deleted: an example at once, and a fixture by reducing its
        case again."""
        store = self._store
        for row in store.execute("SELECT * FROM findings").fetchall():
            if not (self._folder / FINDINGS / row["example"]).is_file():
                module = History(store, row["target"]).recall(row["first_case"]).build()
                key = (row["target"], row["kind"], row["signature"])
                change = (self._write(FINDINGS, key, render(module)), len(module.blocks), row["id"])
                store.execute("UPDATE findings SET example = ?, blocks = ? WHERE id = ?", change)
        query = """SELECT shapes.rowid, fixture, finding, coalesce(number, first_case)
            FROM shapes JOIN findings ON id = finding"""
        for row, name, finding, number in store.execute(query).fetchall():
            if not is_whole(self._folder / FIXTURES / name):
                store.execute(
                    "UPDATE shapes SET fixture = '', number = ? WHERE rowid = ?", (number, row)
                )
                store.execute("INSERT OR IGNORE INTO samples VALUES (?, ?)", (finding, number))

    def _count(self, history: History, case: Case, verdict: Verdict, news: list[str]) -> None:
        """Records one failing case under its finding."""
        target = history.target
        kind, signature = key_of(absorbed(verdict, self.confirmed(target)))
        key = (target, kind, signature)
        known = self._known.get(key)
        self._store.execute(
            """INSERT INTO findings (target, kind, signature, first_case, first_seen_s, known)
            VALUES (?, ?, ?, ?, ?, ?)
            ON CONFLICT (target, kind, signature) DO UPDATE SET count = count + 1""",
            (*key, case.number, self._seconds(), known and str(known)),
        )
        query = "SELECT id, count, blocks FROM findings WHERE (target, kind, signature) = (?, ?, ?)"
        finding, count, blocks = self._store.execute(query, key).fetchone()
        if count == 1:
            news.append(f"{'known' if known else 'new'} {kind} in {Path(target).name}: {signature}")
        is_repeat = history.guided and kind in _SPECIFIC and count > _TRIES
        is_cheaper = count > 1 and case.blocks < blocks and not self.shapes(finding)
        if is_cheaper or (not is_repeat and is_sampled(count, kind, case.blocks <= _SMALL_CASE)):
            self._store.execute("INSERT INTO samples VALUES (?, ?)", (finding, case.number))
        if count == 1 or case.blocks < blocks:
            module = case.build()
            if count == 1 or len(module.blocks) < blocks:
                example = self._write(FINDINGS, key, render(module))
                self._store.execute(
                    "UPDATE findings SET example = ?, blocks = ?, detail = ? WHERE id = ?",
                    (example, len(module.blocks), printable(verdict.detail), finding),
                )

    def _recurs(self, target: str, verdict: Verdict) -> bool:
        """Whether a failure that did not repeat on its own case was seen on an earlier one."""
        key = (target, *key_of(verdict))
        by_load = verdict.kind is Kind.HANG or _BY_LOAD.search(key[2])
        return not by_load and (self._folder / FLAKY / _file_name(key)).exists()

    def _keep_flaky(self, target: str, case: Case, verdict: Verdict) -> None:
        if len(list((self._folder / FLAKY).glob("*.cfg"))) < _MOST_FLAKY_FILES:
            kind, signature = key_of(verdict)
            notes = [f"case {case.number}, {kind}: {signature}", *verdict.detail.splitlines()]
            text = render(case.build()) + "".join(f"# {printable(line)}\n" for line in notes)
            self._write(FLAKY, (target, kind, signature), text)

    def _write(self, parent: str, key: tuple[str, str, str], text: str) -> str:
        name = _file_name(key)
        (self._folder / parent).mkdir(exist_ok=True)
        write_atomically(self._folder / parent / name, text.encode())
        return name

    def _seconds(self) -> float:
        return time.monotonic() - self._zero

    def _mark_time(self) -> None:
        """The timeline's points spread out as it grows, so it grows with the log of the time."""
        seconds = self._seconds()
        self._store.execute("UPDATE campaign SET seconds = ?", (seconds,))
        if seconds >= self._next_point:
            self._next_point = seconds + max(0.5, seconds * _TIMELINE_STEP)
            self._store.execute(
                """INSERT INTO timeline SELECT ?, sum(cases), (SELECT count(*) FROM features),
                sum(edges), sum(edges_executed) FROM targets""",
                (seconds,),
            )
