"""A campaign's findings as causes. They are worked out afresh from the store's evidence."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ...base.errors import UserError
from ...compiler.ir import Module
from ...compiler.ir.text import parse
from ...corpus.store import read_fixture
from ..causes.evidence import Evidence
from ..causes.grouping import Member, group
from ..causes.needs import needs_of
from ..generator import Topology, topology_of

if TYPE_CHECKING:
    from .summary import Finding, Shape


@dataclass(frozen=True, slots=True)
class Cause:
    """The failures that the evidence does not tell apart."""

    evidence: Evidence
    fixture: Path
    count: int
    """Of cases. A finding with several causes is shared out as its examined cases were."""
    findings: tuple["Finding", ...]
    shapes: tuple["Shape", ...]
    """The first of each is the fixture's. A known cause has no shape."""

    @property
    def first(self) -> "Finding":
        return self.findings[0]

    @property
    def known(self) -> bool:
        return all(finding.known is not None for finding in self.findings)

    @property
    def blocks(self) -> int:
        return self.shapes[0].blocks if self.shapes else self.first.blocks

    @property
    def graph(self) -> Topology:
        module = _read(self.fixture)[1]
        return topology_of(module) if module else ()

    def lines(self) -> list[str]:
        """The evidence, and the signatures besides the first."""
        others = (f"Also shows as {f.kind}: {f.signature}" for f in self.findings[1:])
        return [*self.evidence.lines(), *others]


def causes_of(findings: Sequence["Finding"]) -> tuple[Cause, ...]:
    """Commonest first. A finding that is not yet reduced has none."""
    causes = []
    for target in dict.fromkeys(finding.target for finding in findings):
        own = [finding for finding in findings if finding.target == target]
        for members in group([m for f in own if f.known is None for m in _members(f)]):
            found, shapes, counts = zip(*(member.item for member in members), strict=True)
            evidence, distinct = members[0].evidence, {id(f): f for f in found}.values()
            causes.append(Cause(evidence, shapes[0].fixture, sum(counts), (*distinct,), shapes))
        for fixture in dict.fromkeys(finding.known for finding in own if finding.known):
            same = tuple(finding for finding in own if finding.known == fixture)
            causes.append(Cause(_on_sight(fixture), fixture, sum(f.count for f in same), same, ()))
    return tuple(sorted(causes, key=lambda cause: -cause.count))


def _members(finding: "Finding") -> Iterator[Member[tuple["Finding", "Shape", int]]]:
    examined, left = sum(shape.count + shape.repeats for shape in finding.shapes), finding.count
    for shape in finding.shapes:
        count = left * (shape.count + shape.repeats) // examined
        examined, left = examined - shape.count - shape.repeats, left - count
        evidence = shape.evidence or _on_sight(shape.fixture)
        item = (finding, shape, count)
        yield Member(item, finding.kind, finding.signature, evidence, shape.blocks, shape.count)


def _on_sight(folder: Path) -> Evidence:
    """What a fixture shows with no experiment: a known one, or one of an earlier release."""
    guilty, module = _read(folder)
    return Evidence(guilty, needs_of(module) if module else frozenset())


@lru_cache(maxsize=4096)
def _read(folder: Path) -> tuple[str, Module | None]:
    """The guilty pass, and the module if it is a `.cfg` one."""
    with suppress(UserError, OSError):
        fixture = read_fixture(folder)
        text = fixture.module.data.decode(errors="replace")
        return fixture.guilty, parse(text) if fixture.module.suffix == ".cfg" else None
    return "", None
