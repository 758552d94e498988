"""A campaign's findings and their reduced cases, as the store and the folder have them."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from ...base.errors import UserError
from ...compiler.ir import Module
from ...compiler.ir.text import parse
from ...corpus.fixture import Fixture
from ...corpus.store import read_fixture
from ...targets.workers.worker import DEFAULT_LIMITS, Limits
from ..causes.evidence import Evidence
from ..causes.needs import needs_of
from ..replay import limits_of
from .folder import FINDINGS, FIXTURES, is_whole, module_in
from .known import KnownFailure, known_bug_of
from .schema import WAITING, CaseState
from .store import CampaignStore, Row, limits_in


@dataclass(frozen=True, slots=True)
class Shape:
    """One distinct reduced case."""

    name: str
    fixture: Path
    count: int
    """How many of the finding's reductions came to this shape."""
    curve: tuple[tuple[int, int, int], ...]
    """Tests so far, blocks and instructions, at each step of its reduction."""
    seconds: float
    evidence: Evidence
    cases: int
    """How many failing cases have been given to it, reduced or not."""
    known: Path | None
    """The known fixture whose bug it shows, if the user has filed that since."""

    @property
    def blocks(self) -> int:
        return self.curve[-1][1]

    @property
    def module(self) -> Path:
        return module_in(self.fixture)

    @property
    def limits(self) -> Limits:
        fixture = kept_in(self.fixture)[0]
        return limits_of(fixture) if fixture else DEFAULT_LIMITS


@dataclass(frozen=True, slots=True)
class Finding:
    """All the cases on which one target fails with one kind and signature."""

    id: int
    target: str
    kind: str
    signature: str
    count: int
    first_case: int
    first_seen_s: float
    example: Path
    """The smallest of its cases, unreduced."""
    example_blocks: int
    example_limits: Limits
    detail: str
    shapes: tuple[Shape, ...]
    """Its distinct reduced cases, smallest first."""
    alike: tuple[Path, ...]
    """The known fixtures that have its signature."""
    known_cases: Mapping[Path, int]
    """How many of its cases each known fixture explains."""
    unexamined: int
    """How many of its cases have not yet been given to a cause."""
    next_case: int | None
    """The number of one of the unexamined cases."""
    unlisted: int
    """How many of its cases an earlier release counted without keeping their numbers."""

    @property
    def new_shapes(self) -> list[Shape]:
        return [shape for shape in self.shapes if shape.known is None]

    @property
    def is_new(self) -> bool:
        """Whether no known fixture has its signature, or one of its reduced cases is no
        known bug."""
        return not self.alike or bool(self.new_shapes)

    @property
    def known(self) -> Path | None:
        """A known fixture, if such fixtures explain every one of its cases."""
        return None if self.is_new or self.unexamined else self.alike[0]

    @property
    def smallest(self) -> Shape | None:
        return self.new_shapes[0] if self.new_shapes else None

    @property
    def blocks(self) -> int:
        return self.smallest.blocks if self.smallest else self.example_blocks

    @property
    def module(self) -> Path:
        return self.smallest.module if self.smallest else self.example

    @property
    def limits(self) -> Limits:
        """The limits under which `module` fails."""
        return self.smallest.limits if self.smallest else self.example_limits

    @property
    def fixture(self) -> Path | None:
        return self.smallest.fixture if self.smallest else self.known


def read_findings(folder: Path, store: CampaignStore) -> tuple[Finding, ...]:
    """Reads every finding from the store, with the fixtures that are still in the folder."""
    known = store.known()
    return tuple(_finding(folder, store, row, known) for row in store.findings())


@lru_cache(maxsize=4096)
def kept_in(folder: Path) -> tuple[Fixture | None, Module | None]:
    """Reads a fixture, and its module if that is a `.cfg` one. Each is None if the user has deleted
    it."""
    with suppress(UserError, OSError):
        fixture = read_fixture(folder)
        text = fixture.module.data.decode(errors="replace")
        return fixture, parse(text) if fixture.module.suffix == ".cfg" else None
    return None, None


def _finding(
    folder: Path, store: CampaignStore, row: Row, known: Sequence[KnownFailure]
) -> Finding:
    """Builds a finding from its row, and counts which shape or known fixture each case was given
    to."""
    key = (row["target"], row["kind"], row["signature"])
    alike = [each for each in known if each.has_signature(*key)]
    states, given = Counter[CaseState](), Counter[str]()
    for state, cause, count in store.count_failures(row["id"]):
        states[state] += count
        if cause:
            given[cause] += count
    whole = [
        each for each in store.shapes(row["id"]) if is_whole(folder / FIXTURES / each["fixture"])
    ]
    shapes = [_shape(folder, each, given.pop(each["shape"], 0), key, known) for each in whole]
    known_cases = {
        fixture: given.pop(str(fixture), 0)
        for fixture in dict.fromkeys(each.fixture for each in known)
    }
    # What is left in `given` went to a shape whose fixture has been deleted.
    unexamined = sum(states[state] for state in WAITING) + given.total()
    unlisted = max(0, row["count"] - states.total())
    if any(shape.known is None for shape in shapes):  # so the verdict does not rest on them
        shares = _share_out(unlisted, whole)
        shapes = [replace(shape, cases=shape.cases + shares[shape.name]) for shape in shapes]
    else:
        unexamined += unlisted
    waiting = (case for state in WAITING for case in store.smallest_failures(row["id"], state, 1))
    return Finding(
        id=row["id"],
        target=row["target"],
        kind=row["kind"],
        signature=row["signature"],
        count=row["count"],
        first_case=row["first_case"],
        first_seen_s=row["first_seen_s"],
        example=folder / FINDINGS / row["example"],
        example_blocks=row["blocks"],
        example_limits=limits_in(row) or DEFAULT_LIMITS,
        detail=row["detail"],
        shapes=tuple(sorted(shapes, key=lambda shape: shape.curve[-1][1:])),
        alike=tuple(each.fixture for each in alike),
        known_cases={fixture: count for fixture, count in known_cases.items() if count},
        unexamined=unexamined,
        next_case=next((case.number for case in waiting), None),
        unlisted=unlisted,
    )


def _share_out(cases: int, shapes: Sequence[Row]) -> Counter[str]:
    """Shares out a new finding's unlisted cases among its shapes, as the listed samples went."""
    weights = {shape["shape"]: shape["count"] + shape["repeats"] for shape in shapes}
    shares, left = Counter[str](), sum(weights.values())
    for name, weight in weights.items():
        shares[name] = cases * weight // left
        cases, left = cases - shares[name], left - weight
    return shares


def _shape(
    folder: Path, row: Row, cases: int, key: tuple[str, str, str], known: Sequence[KnownFailure]
) -> Shape:
    """Builds a shape from its row, and looks for a known fixture that shows the same bug."""
    place = folder / FIXTURES / row["fixture"]
    evidence = (
        Evidence.from_json(row["evidence"])
        if row["evidence"]
        else _evidence_without_experiments(place)
    )
    copies = (k for k in known if k.has_signature(*key) and _have_the_same_module(k.fixture, place))
    bug = next(copies, None) or known_bug_of(known, *key, evidence)
    return Shape(
        name=row["shape"],
        fixture=place,
        count=row["count"],
        curve=tuple(map(tuple, json.loads(row["curve"]))),
        seconds=row["seconds"],
        evidence=evidence,
        cases=cases,
        known=bug.fixture if bug else None,
    )


def _have_the_same_module(one: Path, other: Path) -> bool:
    ours, theirs = kept_in(one)[0], kept_in(other)[0]
    return ours is not None and theirs is not None and ours.module == theirs.module


def _evidence_without_experiments(folder: Path) -> Evidence:
    """Returns what a fixture shows with no experiment, for one whose evidence was not stored."""
    fixture, module = kept_in(folder)
    return Evidence(fixture.guilty if fixture else "", needs_of(module) if module else frozenset())
