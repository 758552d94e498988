"""Groups a campaign's findings into causes, which are worked out afresh from the
stored evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..causes.evidence import Evidence
from ..causes.grouping import GroupedCase, group
from ..generator import Topology, topology_of
from .findings import Finding, Shape, kept_in
from .known import KnownFailure


@dataclass(frozen=True, slots=True)
class Cause:
    """The failures that the evidence does not tell apart."""

    evidence: Evidence
    fixture: Path
    count: int
    """How many failing cases have been given to it."""
    findings: tuple[Finding, ...]
    shapes: tuple[Shape, ...]
    """Its distinct reduced cases. The first finding and the first shape are those of `fixture`. A
    known cause has no shape."""

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def known(self) -> bool:
        return not self.shapes

    @property
    def blocks(self) -> int:
        if self.shapes:
            return self.shapes[0].blocks
        module = kept_in(self.fixture)[1]
        return module.size if module else self.first.example_blocks

    @property
    def graph(self) -> Topology:
        module = kept_in(self.fixture)[1]
        return topology_of(module) if module else ()

    def lines(self) -> list[str]:
        """Returns the evidence and the signatures besides the first, a line each."""
        others = (f"Also shows as {f.kind}: {f.signature}" for f in self.findings[1:])
        return [*self.evidence.lines(), *others]


def causes_of(findings: Sequence[Finding], known: Sequence[KnownFailure]) -> tuple[Cause, ...]:
    """Returns the causes, commonest first. A case that has not been examined is in none of them."""
    causes = list(_known_causes(findings, known))
    for target in dict.fromkeys(finding.target for finding in findings):
        members = [
            GroupedCase((f, shape), f.kind, f.signature, shape.evidence, shape.blocks, shape.count)
            for f in findings
            if f.target == target
            for shape in f.new_shapes
        ]
        for cause in group(members):
            found, shapes = zip(*(member.item for member in cause), strict=True)
            distinct = tuple({finding.id: finding for finding in found}.values())
            count = sum(shape.cases for shape in shapes)
            causes.append(Cause(cause[0].evidence, shapes[0].fixture, count, distinct, shapes))
    return tuple(sorted(causes, key=lambda cause: -cause.count))


def _known_causes(findings: Sequence[Finding], known: Sequence[KnownFailure]) -> Iterator[Cause]:
    """Yields a cause for each known fixture that explains some case."""
    for fixture, failure in {each.fixture: each for each in known}.items():
        counts = [
            finding.known_cases.get(fixture, 0)
            + sum(shape.cases for shape in finding.shapes if shape.known == fixture)
            for finding in findings
        ]
        if found := [finding for finding, count in zip(findings, counts, strict=True) if count]:
            found.sort(key=lambda finding: fixture not in finding.alike)
            yield Cause(failure.evidence, fixture, sum(counts), tuple(found), ())
