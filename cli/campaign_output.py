"""What `cfgcut fuzz` prints: a live status, and a summary as text or JSON."""

import shlex
import sys
import time
from collections import deque
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..base.text import counted, printable
from ..fuzz.campaign.causes import Cause
from ..fuzz.campaign.findings import Finding
from ..fuzz.campaign.folder import FIXTURES, FLAKY, REPORT
from ..fuzz.campaign.run import Observer
from ..fuzz.campaign.settings import RunOptions
from ..fuzz.campaign.summary import Summary, TargetTotals
from ..fuzz.report.wording import duration, per_second, unexamined
from ..targets.triage.commands import check_command

if TYPE_CHECKING:
    from tqdm import tqdm

_LOG_SECONDS, _LOG_SPACING = 10.0, 0.05
"""In a log, status lines are this many seconds apart, or this share of the run so far if that is
longer. So a run of days still prints only a few hundred."""
_RATE_WINDOW = 40
"""The rate is taken over this many updates, about 20 seconds, since results come in bursts."""
_LISTED_FINDINGS = 40
"""The most rows in a target's table, so that it can be read in a terminal. The report has all."""
_WASTE_WORTH_TELLING = 0.1
"""If more than this share of the cases is invalid, the summary suggests another profile."""


class StatusLine(Observer):
    """Shows how a run is going: as a bar on a terminal, and elsewhere as plain lines that
    thin out."""

    def __init__(self, options: RunOptions) -> None:
        self._options, self._start = options, time.monotonic()
        self._recent: deque[tuple[float, int]] = deque(maxlen=_RATE_WINDOW)
        self._next_line = _LOG_SECONDS
        self._deadline: float | None = None
        self._bar: tqdm[Any] | None = None

    @property
    def started(self) -> bool:
        return bool(self._recent)

    def note(self, text: str) -> None:
        line = f"[{duration(time.monotonic() - self._start)}] {printable(text)}"
        if self._bar is None:
            print(line, file=sys.stderr, flush=True)
        else:
            self._bar.write(line, file=sys.stderr)

    def status(self, summary: Summary, searching: bool, unrecorded: int) -> None:
        elapsed, cases = time.monotonic() - self._start, summary.cases + unrecorded
        if not self.started:
            self._begin(summary, elapsed)
        self._recent.append((elapsed, cases))
        then, cases_then = self._recent[0]
        rate = (cases - cases_then) / max(elapsed - then, 1e-3)
        parts = [f"{counted(cases, 'case')}, {per_second(rate)}", _findings(summary)]
        parts.append(counted(summary.features, "feature"))
        left = self._seconds_left(elapsed, cases, rate)
        if not searching:
            parts.append("the search is over")
        elif left is not None:
            parts.append(f"{duration(left)} left")
        if sys.stderr.isatty():
            self._draw(" | ".join(parts), None if left is None else elapsed / (elapsed + left))
        elif elapsed >= self._next_line:
            self._next_line = elapsed + max(_LOG_SECONDS, elapsed * _LOG_SPACING)
            self.note(" | ".join(parts))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _begin(self, summary: Summary, elapsed: float) -> None:
        """Starts the countdown, and says so if the campaign is being resumed."""
        seconds = self._options.seconds
        if seconds is not None:
            self._deadline = elapsed + seconds
        if summary.cases:
            fault = f", with the fault {summary.settings.fault}" if summary.settings.fault else ""
            self.note(f"resuming after {counted(summary.cases, 'case')}{fault}")

    def _seconds_left(self, elapsed: float, cases: int, rate: float) -> float | None:
        """Estimates the time until the first of the run's limits. Returns None if it cannot."""
        estimates = []
        if self._deadline is not None:
            estimates.append(self._deadline - elapsed)
        if self._options.cases is not None and rate:
            estimates.append((self._options.cases - cases) / rate)
        return max(0.0, min(estimates)) if estimates else None

    def _draw(self, text: str, done: float | None) -> None:
        """Draws the status. `done` is the share of the run that is over, if that is known."""
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(total=1.0, bar_format="{desc}", leave=False, dynamic_ncols=True)
        self._bar.bar_format = "{desc}" if done is None else "{desc} |{bar}|"
        self._bar.n = done or 0.0
        self._bar.set_description_str(text)


def _findings(summary: Summary) -> str:
    known = len(summary.causes) - len(summary.new_causes)
    text = counted(sum(finding.is_new for finding in summary.findings), "finding")
    text += f", {counted(len(summary.new_causes), 'cause')}"
    if known:
        text += f" and {known} known"
    if summary.unexamined:
        text += f", {counted(summary.unexamined, 'unexamined case')}"
    return text


def closing_summary(summary: Summary, options: RunOptions) -> str:
    """Returns the text that ends a run: each target's counts and causes, and what to do next."""
    rate = summary.cases / max(summary.seconds, 1e-3)
    lines = [
        f"{counted(summary.cases, 'case')} in {duration(summary.seconds)} ({per_second(rate)}): "
        f"{_findings(summary)}"
    ]
    for totals in summary.targets:
        causes = [cause for cause in summary.causes if cause.first.target == totals.name]
        unreduced = [finding for finding in summary.unreduced if finding.target == totals.name]
        lines += ["", *_about_target(summary, totals), *_table(summary, causes, unreduced)]
    lines += ["", "Next:", *(f"  {step}" for step in _next_steps(summary, options))]
    return printable("\n".join(lines))


def _about_target(summary: Summary, totals: TargetTotals) -> list[str]:
    parts = [counted(totals.cases, "case"), f"{totals.invalid:,} invalid"]
    parts.append(counted(totals.features, "feature"))
    if totals.edges_executed is not None:
        parts.append(f"{totals.edges_executed:.0%} of edges executed")
    lines = [f"{Path(totals.name).name}: {', '.join(parts)}"]
    if totals.checked:
        lines.append(f"  checked: {', '.join(totals.checked)}")
    lines += [f"  {check.negated}: {reason}" for check, reason in totals.unchecked.items()]
    if not totals.trouble and totals.invalid > _WASTE_WORTH_TELLING * totals.cases:
        reason = totals.last_invalid.partition("\n")[0]
        lines.append(f"  Another --profile may waste fewer. The last was invalid for: {reason}")
    if totals.flaky:
        kept = f": see {summary.folder / FLAKY}" if (summary.folder / FLAKY).exists() else ""
        lines.append(f"  {totals.flaky:,} failed once but not on a rerun{kept}")
    return lines


def _table(summary: Summary, causes: list[Cause], unreduced: list[Finding]) -> list[str]:
    """Returns the lines of a target's table: its causes, and then its unreduced findings."""
    rows = []
    for cause in causes:
        first = f"{cause.first.kind}: {cause.first.signature}"
        if cause.known:
            first = f"(known) {first}"
        text = "".join(f"\n{'':20}{note}" for note in [*cause.lines(), f"Fixture: {cause.fixture}"])
        rows.append((cause.count, cause.blocks, first + text))
    for finding in unreduced:
        title = f"{finding.kind}: {finding.signature}"
        if finding.is_new:
            rows.append((finding.count, finding.blocks, f"(unreduced) {title}"))
        else:
            text = f"(unexamined) {title}\n{'':20}{unexamined(finding, summary.folder)}"
            rows.append((finding.unexamined, finding.blocks, text))
    lines = ["   cases  blocks  failure"] if rows else []
    lines += [f"{count:>8,}{blocks:>8,}  {text}" for count, blocks, text in rows[:_LISTED_FINDINGS]]
    if len(rows) > _LISTED_FINDINGS:
        lines.append(f"  and {len(rows) - _LISTED_FINDINGS:,} more in the report")
    return lines


def _next_steps(summary: Summary, options: RunOptions) -> list[str]:
    known = [word for corpus in options.known for word in ("--known", str(corpus))]
    resume = shlex.join(
        ["cfgcut", "fuzz", "--out", str(summary.folder), *known, *options.limits.flags()]
    )
    steps = [f"read the report:    {summary.folder / REPORT}"]
    if new := [finding for finding in summary.findings if finding.is_new]:
        first = min(new, key=lambda finding: (finding.blocks, -finding.count))
        spec = next(spec for spec in summary.settings.specs() if spec.name == first.target)
        steps.append(f"see the smallest:   {check_command(spec, str(first.module), first.limits)}")
    if summary.new_causes:
        steps.append(f"keep as tests:      copy folders from {summary.folder / FIXTURES}")
    if summary.unexamined:
        steps.append(f"examine the rest:   {resume} --cases 0")
    steps.append(f"search further:     {resume} --time 10m")
    return steps


def summary_fields(summary: Summary) -> dict[str, object]:
    """Returns the object that `fuzz --json` prints."""
    return {
        "cases": summary.cases,
        "seconds": round(summary.seconds, 3),
        "causes": [_cause_fields(cause) for cause in summary.causes],
        "findings": [_finding_fields(finding) for finding in summary.findings],
        "unexamined": summary.unexamined,
        "trouble": summary.troubles,
        "reduced_cases": summary.shapes,
        "targets": [asdict(totals) for totals in summary.targets],
        "report": str((summary.folder / REPORT).absolute()),
    }


def _cause_fields(cause: Cause) -> dict[str, object]:
    return {
        "target": cause.first.target,
        "fixture": str(cause.fixture.absolute()),
        "count": cause.count,
        "blocks": cause.blocks,
        "known": cause.known,
        **cause.evidence.fields(),
        "signatures": [{"kind": f.kind, "signature": f.signature} for f in cause.findings],
        "fixtures": [str(shape.fixture.absolute()) for shape in cause.shapes],
    }


def _finding_fields(finding: Finding) -> dict[str, object]:
    return {
        "target": finding.target,
        "kind": finding.kind,
        "signature": finding.signature,
        "count": finding.count,
        "unexamined": finding.unexamined,
        "first_case": finding.first_case,
        "first_seen_s": round(finding.first_seen_s, 3),
        "blocks": finding.blocks,
        "module": str(finding.module.absolute()),
        "fixture": str(finding.fixture.absolute()) if finding.fixture else None,
        "known": finding.known is not None,
        "shapes": [
            {"fixture": str(shape.fixture.absolute()), "blocks": shape.blocks, "count": shape.count}
            for shape in finding.shapes
        ],
    }
