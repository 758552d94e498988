"""One target's cases: drawing the next ones, and rebuilding any that was run."""

import json
from pathlib import Path

from ...base.errors import UserError
from ...compiler.ir import Module
from ...targets.table import most_blocks
from ..generator import Ending, Node, Topology, topology_of
from ..guidance.advice import Advice, KnownCause
from .cases import Case, CasePlan
from .database import reading
from .store import CampaignStore

_MOST_GRAPHS = 2000
"""Guidance keeps no more graphs than this, since every run reads them all into memory."""


class History:
    """Mirrors the store's record of the features seen, the graphs kept, and the advice."""

    def __init__(self, store: CampaignStore, target: str) -> None:
        self._store, self.target = store, target
        settings, row = store.settings(), store.targets()[target]
        self.guided, self.blocks = bool(settings.guided), settings.blocks
        self.versus = settings.versus_for(target)
        self._plan = CasePlan(
            settings.seed or 0,
            tuple(row["profiles"].split()),
            self.blocks,
            store.campaign()["seed_modules"],
            tuple(json.loads(row["features"])),
            most_blocks(target),
        )
        self._features = store.features(target)
        self._graphs = [_topology(text) for text in store.graphs(target)]
        self._advice = [_advice(text) for text in store.advice(target)]
        self._kept = store.kept_at(target, self.recorded)

    @property
    def recorded(self) -> int:
        """How many cases the store has recorded."""
        return int(self._store.targets()[self.target]["cases"])

    def draw(self, number: int) -> Case:
        """Draws a new case, with all that guidance knows now."""
        return self._plan.case(number, self._graphs, len(self._graphs), self._advice)

    def recall(self, number: int) -> Case:
        """Draws a recorded case again, with what guidance knew at the time."""
        kept, advised = self._store.kept_at(self.target, number)
        return self._plan.case(number, self._graphs, kept, self._advice[:advised])

    def advise(self, advice: Advice) -> None:
        """Sets the advice for the cases that are drawn from now on."""
        text = json.dumps([(share, names, _as_json(graph)) for share, names, graph in advice])
        if [_advice(text)] != self._advice[-1:]:
            self._store.add_advice(self.target, text)
            self._advice.append(_advice(text))

    def record(self, case: Case, features: frozenset[int]) -> None:
        """Records what guidance knew when a case was drawn, and keeps its graph if it has a new
        feature."""
        if (case.kept, case.advised) != self._kept:
            self._kept = (case.kept, case.advised)
            self._store.set_kept(self.target, case.number, *self._kept)
        if new := features - self._features:
            self._features |= new
            self._store.add_features(self.target, new)
            if self.guided and len(self._graphs) < _MOST_GRAPHS:
                self._graphs.append(topology_of(case.build()))
                keep_graph(self._store, self.target, self._graphs[-1])


def keep_graph(store: CampaignStore, target: str, topology: Topology) -> None:
    store.add_graph(target, _as_json(topology))


def _advice(text: str) -> Advice:
    rows = json.loads(text)
    return tuple(KnownCause(share, tuple(names), _topology(graph)) for share, names, graph in rows)


def _as_json(topology: Topology) -> str:
    nodes = [(node.ending, node.successors, int(node.payload), node.constant) for node in topology]
    return json.dumps(nodes, separators=(",", ":"))


def _topology(text: str) -> Topology:
    return tuple(
        Node(f"b{position}", Ending(end), tuple(successors), bool(payload), constant)
        for position, (end, successors, payload, constant) in enumerate(json.loads(text))
    )


def rebuild_case(folder: Path, number: int, target: str | None = None) -> Module:
    """Returns the module that a campaign ran as this case, given the same version of cfgcut."""
    with reading(folder) as store:
        names = list(store.targets())
        if target not in names and (target is not None or len(names) > 1):
            raise UserError(f"{folder}: name one of its targets: {', '.join(names)}")
        history = History(store, target or names[0])
        if not 0 <= number < history.recorded:
            raise UserError(f"{folder}: it has run {history.recorded:,} cases, numbered from 0")
        return history.recall(number).build()
