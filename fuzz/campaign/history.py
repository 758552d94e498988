"""One target's cases: drawing the next ones, and rebuilding any that was run."""

import json
import sqlite3
from pathlib import Path
from typing import Any

from ...base.errors import UserError
from ...compiler.dressing.features import Meeting
from ...compiler.ir import Module
from ...targets.table import most_blocks
from ..generator import End, Node, Topology, topology_of
from ..guidance.advice import Advice, KnownCause
from .cases import Case, Plan
from .store import reading, stored_settings

_MOST_GRAPHS = 2000


class History:
    """Mirrors the store's record of the features seen, the graphs kept, and the advice."""

    def __init__(self, store: sqlite3.Connection, target: str) -> None:
        self._store, self.target = store, target
        settings = stored_settings(store)
        assert settings is not None
        self.guided, self.blocks = bool(settings.guided), settings.blocks
        self.versus = settings.versus_for(target)
        (seed_modules,) = store.execute("SELECT seed_modules FROM campaign").fetchone()
        (profiles,) = self._column("SELECT profiles FROM targets WHERE name = ?")
        features = settings.features or ()
        if lacking := set(Meeting).intersection(features):  # never in a store of version 1
            lacking -= set(self._column("SELECT feature FROM meetings WHERE target = ?"))
        self._plan = Plan(
            settings.seed or 0,
            tuple(profiles.split()),
            self.blocks,
            seed_modules,
            tuple(each for each in features if each not in lacking),
            most_blocks(target),
        )
        self._features = set(self._column("SELECT feature FROM features WHERE target = ?"))
        texts = self._column("SELECT topology FROM graphs WHERE target = ? ORDER BY rowid")
        self._graphs = [_topology(text) for text in texts]
        self._advice: list[Advice] = []
        if store.execute("SELECT 1 FROM sqlite_master WHERE name = 'advice'").fetchone():
            texts = self._column("SELECT causes FROM advice WHERE target = ? ORDER BY rowid")
            self._advice = [
                tuple(
                    KnownCause(share, tuple(names), _topology(graph))
                    for share, names, graph in rows
                )
                for rows in map(json.loads, texts)
            ]
        self._kept = self._kept_at(self.recorded)

    @property
    def recorded(self) -> int:
        return int(self._column("SELECT cases FROM targets WHERE name = ?")[0])

    def draw(self, number: int) -> Case:
        return self._plan.case(number, self._graphs, len(self._graphs), self._advice)

    def recall(self, number: int) -> Case:
        kept, advised = self._kept_at(number)
        return self._plan.case(number, self._graphs, kept, self._advice[:advised])

    def advise(self, advice: Advice) -> None:
        """Holds for the cases that are drawn from now on."""
        rows = [(share, names, _as_json(graph)) for share, names, graph in advice]
        advice = tuple(KnownCause(share, names, _topology(graph)) for share, names, graph in rows)
        if [advice] != self._advice[-1:]:
            self._store.execute("INSERT INTO advice VALUES (?, ?)", (self.target, json.dumps(rows)))
            self._advice.append(advice)

    def record(self, case: Case, features: frozenset[int]) -> None:
        if (case.kept, case.advised) != self._kept:
            self._kept = (case.kept, case.advised)
            row = (self.target, case.number, *self._kept)
            self._store.execute("INSERT INTO kept VALUES (?, ?, ?, ?)", row)
        if new := features - self._features:
            self._features |= new
            rows = [(self.target, feature) for feature in new]
            self._store.executemany("INSERT INTO features VALUES (?, ?)", rows)
            if self.guided and len(self._graphs) < _MOST_GRAPHS:
                self._graphs.append(topology_of(case.build()))
                keep_graph(self._store, self.target, self._graphs[-1])

    def _kept_at(self, number: int) -> tuple[int, int]:
        row = self._store.execute(
            "SELECT * FROM kept WHERE target = ? AND from_case <= ? ORDER BY from_case DESC",
            (self.target, number),
        ).fetchone()
        return (row["count"], dict(row).get("advice", 0)) if row else (0, 0)

    def _column(self, query: str) -> list[Any]:
        return [row[0] for row in self._store.execute(query, (self.target,))]


def keep_graph(store: sqlite3.Connection, target: str, topology: Topology) -> None:
    store.execute("INSERT INTO graphs VALUES (?, ?)", (target, _as_json(topology)))


def _as_json(topology: Topology) -> str:
    nodes = [(node.end, node.successors, int(node.payload), node.constant) for node in topology]
    return json.dumps(nodes, separators=(",", ":"))


def _topology(text: str) -> Topology:
    return tuple(
        Node(f"b{position}", End(end), tuple(successors), bool(payload), constant)
        for position, (end, successors, payload, constant) in enumerate(json.loads(text))
    )


def rebuild_case(folder: Path, number: int, target: str | None = None) -> Module:
    """The module that a campaign ran as this case, given the same version of cfgcut."""
    with reading(folder) as store:
        names = [row[0] for row in store.execute("SELECT name FROM targets")]
        if target not in names and (target is not None or len(names) > 1):
            raise UserError(f"{folder}: name one of its targets: {', '.join(names)}")
        history = History(store, target or names[0])
        if not 0 <= number < history.recorded:
            raise UserError(f"{folder}: it has run {history.recorded:,} cases, numbered from 0")
        return history.recall(number).build()
