"""A campaign as it stands, read from its store: what the status, the JSON and the report show."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from ...compiler.clock import Part
from ...targets.verdict import Check
from .causes import Cause, causes_of
from .database import reading
from .findings import Finding, read_findings
from .settings import Settings
from .store import CampaignStore, Row


@dataclass(frozen=True, slots=True)
class TargetTotals:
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
    """The share of the search's time that was spent inside the compiler under test."""
    seconds_in: dict[str, float] = field(default_factory=dict)
    """The search's time by `Part`, and in `other`."""
    checked: tuple[Check, ...] = ()
    """The checks that its passing cases have had."""
    unchecked: dict[Check, str] = field(default_factory=dict)
    """The checks that none of them has had, each with the reason."""
    trouble: str = ""
    """Why its last search says too little of the compiler, if it does."""


@dataclass(frozen=True, slots=True)
class TimelinePoint:
    """The campaign's totals after so many seconds."""

    seconds: float
    cases: int
    features: int
    edges: int
    edges_executed: int


@dataclass(frozen=True, slots=True)
class Summary:
    """A campaign as it stands."""

    folder: Path
    settings: Settings
    seconds: float
    targets: tuple[TargetTotals, ...]
    findings: tuple[Finding, ...]
    timeline: tuple[TimelinePoint, ...]
    causes: tuple[Cause, ...] = ()
    stopped_by: str = ""
    """The trouble that stopped the last run, if any did."""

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
        """The findings with a case that the known fixtures do not explain, or not yet."""
        return [finding for finding in self.findings if finding.known is None]

    @property
    def unreduced(self) -> list[Finding]:
        return [finding for finding in self.new_findings if not finding.smallest]

    @property
    def unexamined(self) -> int:
        return sum(finding.unexamined for finding in self.findings)

    @property
    def troubles(self) -> list[str]:
        """Why the campaign is not green even if it has no finding."""
        own = (f"{Path(each.name).name}: {each.trouble}" for each in self.targets if each.trouble)
        return [self.stopped_by, *own] if self.stopped_by else list(own)

    @property
    def entries(self) -> list[tuple[Finding, Cause | None]]:
        """What a report lists: each cause with its first finding, then the unreduced findings."""
        return [*((c.first, c) for c in self.causes), *((f, None) for f in self.unreduced)]

    @property
    def shapes(self) -> int:
        return sum(len(finding.shapes) for finding in self.findings)


def read_summary(folder: Path) -> Summary:
    """Reads the campaign in a folder, which may be running."""
    with reading(folder) as store:
        return summarise(folder, store)


def summarise(folder: Path, store: CampaignStore) -> Summary:
    findings, campaign = read_findings(folder, store), store.campaign()
    return Summary(
        folder,
        store.settings(),
        campaign["seconds"],
        tuple(_totals(store, row) for row in store.targets().values()),
        findings,
        tuple(TimelinePoint(*row) for row in store.timeline()),
        causes_of(findings, store.known()),
        campaign["trouble"],
    )


def _totals(store: CampaignStore, row: Row) -> TargetTotals:
    name, whole, compiler = row["name"], row["timed_seconds"], row["compiler_seconds"]
    spent = {str(part): 0.0 for part in Part} | {str(Part.COMPILER): compiler} | store.spent(name)
    reasons = json.loads(row["checks"])
    checks = {check: reasons[check] for check in Check if check in reasons}
    return TargetTotals(
        name=name,
        version=(store.versions(name) or ("", ""))[1],
        profiles=tuple(dict.fromkeys(row["profiles"].split())),
        cases=row["cases"],
        invalid=row["invalid"],
        last_invalid=row["last_invalid"],
        flaky=row["flaky"],
        features=store.count_features(name),
        edges_executed=row["edges_executed"] / row["edges"] if row["edges"] else None,
        compiler_share=compiler / whole if compiler and whole else None,
        seconds_in=spent | {"other": max(0.0, whole - sum(spent.values()))},
        checked=tuple(check for check, reason in checks.items() if reason is None),
        unchecked={check: reason for check, reason in checks.items() if reason is not None},
        trouble=row["trouble"],
    )
