"""The HTML report: one file that loads nothing.

The template escapes all text. Pictures go in as images, in which a browser runs no script, since
a fixture's SVG may have come from anyone.
"""

import base64
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from ...base.text import counted
from ...corpus.fixture import Fixture
from ...corpus.record import InvalidFixture
from ...corpus.store import PICTURE, module_path, read_fixture
from ...targets.target import TargetSpec
from ...targets.triage.commands import check_command
from ..campaign.causes import Cause
from ..campaign.findings import Finding, Shape
from ..campaign.summary import Summary
from ..replay import limits_of
from . import charts
from .charts import Chart
from .wording import duration

if TYPE_CHECKING:
    from jinja2 import Template

_SHAPES_SHOWN = 6
"""A cause shows only its smallest reduced cases, since each adds a picture to the page."""
_LONGEST_TEXT = 20_000
"""A module or an output is cut after this many characters. The folder has the whole of it."""
_RATE_INTERVALS = 40
"""The most points in the chart of cases a second. More would show only noise."""


@dataclass(frozen=True, slots=True)
class Exhibit:
    """One module of a finding: a reduced case, a known fixture, or an unreduced example."""

    module: str
    output: str
    command: str
    """The command that shows its failure, to be run in the campaign's folder."""
    fixture: Fixture | None = None
    folder: Path | None = None
    picture: str = ""
    shape: Shape | None = None
    curve: Chart | None = None


@dataclass(frozen=True, slots=True)
class Entry:
    """A cause, or a finding that is not yet reduced."""

    finding: Finding
    cause: Cause | None
    exhibits: list[Exhibit]

    @property
    def whole(self) -> Cause | Finding:
        return self.cause or self.finding

    @property
    def anchor(self) -> str:
        return self.cause.fixture.name if self.cause else self.finding.example.stem


def report_page(summary: Summary) -> bytes:
    specs = {spec.name: spec for spec in summary.settings.specs()}
    entries = [
        Entry(finding, cause, _exhibits(summary.folder, specs[finding.target], finding, cause))
        for finding, cause in summary.entries
    ]
    order = list(specs)
    entries.sort(key=lambda e: (order.index(e.finding.target), e.finding.kind, e.whole.blocks))
    page = _template().render(summary=summary, entries=entries, charts=_charts(summary))
    return page.encode(errors="replace")


@cache
def _template() -> "Template":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["frame"] = charts
    environment.filters.update(
        clipped=_clipped,
        counted=counted,
        duration=duration,
        number="{:,.0f}".format,
        share=lambda value: "\N{EN DASH}" if value is None else f"{value:.0%}",
        base_name=lambda path: Path(path).absolute().name,
    )
    return environment.get_template("page.html.jinja")


def _exhibits(root: Path, spec: TargetSpec, finding: Finding, cause: Cause | None) -> list[Exhibit]:
    """Returns the modules to show for an entry.

    The user may have moved its fixtures away, so the unreduced example is the last resort.
    """
    sources: list[tuple[Path, Shape | None]] = []
    if cause and cause.known:
        sources = [(cause.fixture, None)]
    elif cause:
        sources = [(shape.fixture, shape) for shape in cause.shapes[:_SHAPES_SHOWN]]
    exhibits = []
    for folder, shape in sources:
        with suppress(InvalidFixture, OSError):
            exhibits.append(_of_fixture(root, spec, folder, shape))
    if exhibits:
        return exhibits
    text = finding.example.read_bytes() if finding.example.is_file() else b""
    command = check_command(spec, str(finding.example.relative_to(root)), finding.example_limits)
    return [Exhibit(_clipped(text), _clipped(finding.detail), command)]


def _of_fixture(root: Path, spec: TargetSpec, folder: Path, shape: Shape | None) -> Exhibit:
    fixture, picture = read_fixture(folder), folder / PICTURE
    shown = folder.relative_to(root) if shape else folder
    sizes = [step[:2] for step in shape.curve] if shape else []
    svg = picture.read_bytes() if picture.is_file() and not picture.is_symlink() else b""
    return Exhibit(
        module=_clipped(fixture.module.data),
        output=_clipped(fixture.output),
        command=check_command(spec, str(module_path(shown, fixture)), limits_of(fixture)),
        fixture=fixture,
        folder=shown,
        picture=base64.b64encode(svg).decode(),
        shape=shape,
        curve=charts.over_tests("Blocks, by tests run", sizes) if sizes else None,
    )


def _clipped(content: bytes | str) -> str:
    text = content.decode(errors="replace") if isinstance(content, bytes) else content
    if "\0" in text:
        return "(binary)"
    return text.rstrip() if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}\n[cut short]"


def _charts(summary: Summary) -> list[Chart]:
    seconds, timeline = summary.seconds, summary.timeline
    seen = sorted(finding.first_seen_s for finding in summary.findings)
    found = [(0.0, 0), *((moment, count) for count, moment in enumerate(seen, 1))]
    features = [(0.0, 0), *((moment.seconds, moment.features) for moment in timeline)]
    drawn = [
        charts.over_time("Cases a second", _rates(summary), seconds),
        charts.over_time("Findings", found, seconds, steps=True),
        charts.over_time("Structural features seen", features, seconds),
    ]
    if shares := [(m.seconds, 100 * m.edges_executed / m.edges) for m in timeline if m.edges]:
        drawn.append(charts.over_time("Edges executed", shares, seconds, percent=True))
    return drawn


def _rates(summary: Summary) -> list[tuple[float, float]]:
    """Returns the cases a second, over intervals long enough to hide the ranges in which results
    arrive."""
    least = max(2.0, summary.seconds / _RATE_INTERVALS)
    marks = [(0.0, 0)]
    for moment in summary.timeline:
        if moment.seconds - marks[-1][0] >= least and summary.seconds - moment.seconds >= least:
            marks.append((moment.seconds, moment.cases))
    marks.append((max(summary.seconds, 1e-3), summary.cases))
    rates = [((t0 + t1) / 2, (n1 - n0) / (t1 - t0)) for (t0, n0), (t1, n1) in pairwise(marks)]
    return [(0.0, rates[0][1]), *rates]
