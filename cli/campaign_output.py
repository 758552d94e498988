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

_LOG_SECONDS = 10.0
_LOG_SPACING = 0.05
_RATE_WINDOW = 40
_LISTED_FINDINGS = 40
_WASTE_WORTH_TELLING = 0.1


class Status(Observer):
    """A bar on a terminal. Elsewhere, plain lines that thin out as the run goes on."""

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
            self._deadline = self._options.seconds and elapsed + self._options.seconds
        if not self.started and summary.cases:
            fault = summary.settings.fault and f", with the fault {summary.settings.fault}"
            self.note(f"resuming after {counted(summary.cases, 'case')}{fault or ''}")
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

    def _seconds_left(self, elapsed: float, cases: int, rate: float) -> float | None:
        estimates = []
        if self._deadline is not None:
            estimates.append(self._deadline - elapsed)
        if self._options.cases is not None and rate:
            estimates.append((self._options.cases - cases) / rate)
        return max(0.0, min(estimates)) if estimates else None

    def _draw(self, text: str, done: float | None) -> None:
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
    rate = summary.cases / max(summary.seconds, 1e-3)
    lines = [
        f"{counted(summary.cases, 'case')} in {duration(summary.seconds)} ({per_second(rate)}): "
        f"{_findings(summary)}"
    ]
    for tally in summary.targets:
        causes = [cause for cause in summary.causes if cause.first.target == tally.name]
        unreduced = [finding for finding in summary.unreduced if finding.target == tally.name]
        lines += ["", *_about_target(summary, tally), *_table(summary, causes, unreduced)]
    lines += ["", "Next:", *(f"  {step}" for step in _next_steps(summary, options))]
    return printable("\n".join(lines))


def _about_target(summary: Summary, tally: TargetTotals) -> list[str]:
    parts = [counted(tally.cases, "case"), f"{tally.invalid:,} invalid"]
    parts.append(counted(tally.features, "feature"))
    if tally.edges_executed is not None:
        parts.append(f"{tally.edges_executed:.0%} of edges executed")
    lines = [f"{Path(tally.name).name}: {', '.join(parts)}"]
    if tally.checked:
        lines.append(f"  checked: {', '.join(tally.checked)}")
    lines += [f"  {check.negated}: {reason}" for check, reason in tally.unchecked.items()]
    if not tally.trouble and tally.invalid > _WASTE_WORTH_TELLING * tally.cases:
        reason = tally.last_invalid.partition("\n")[0]
        lines.append(f"  Another --profile may waste fewer. The last was invalid for: {reason}")
    if tally.flaky:
        kept = f": see {summary.folder / FLAKY}" if (summary.folder / FLAKY).exists() else ""
        lines.append(f"  {tally.flaky:,} failed once but not on a rerun{kept}")
    return lines


def _table(summary: Summary, causes: list[Cause], unreduced: list[Finding]) -> list[str]:
    rows = []
    for cause in causes:
        first = f"{cause.first.kind}: {cause.first.signature}"
        text = "".join(f"\n{'':20}{note}" for note in [*cause.lines(), f"Fixture: {cause.fixture}"])
        rows.append((cause.count, cause.blocks, "(known) " * cause.known + first + text))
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
    return {
        "cases": summary.cases,
        "seconds": round(summary.seconds, 3),
        "causes": [_cause_fields(cause) for cause in summary.causes],
        "findings": [_finding_fields(finding) for finding in summary.findings],
        "unexamined": summary.unexamined,
        "trouble": summary.troubles,
        "reduced_cases": summary.shapes,
        "targets": [asdict(tally) for tally in summary.targets],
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
        "fixture": finding.fixture and str(finding.fixture.absolute()),
        "known": finding.known is not None,
        "shapes": [
            {"fixture": str(shape.fixture.absolute()), "blocks": shape.blocks, "count": shape.count}
            for shape in finding.shapes
        ],
    }
