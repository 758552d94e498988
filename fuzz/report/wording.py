"""Writes rates, times and notes as the status line and the reports show them."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from ...base.text import counted

if TYPE_CHECKING:
    from ..campaign.findings import Finding


def per_second(rate: float) -> str:
    return f"{rate:.1f}/s" if rate < 10 else f"{rate:,.0f}/s"


def duration(seconds: float) -> str:
    """Writes a time in its two largest units, such as `1h05m`."""
    if seconds < 10:
        return f"{seconds:.1f}s".replace(".0", "")
    whole = round(seconds)
    for large, name, small, minor in (
        (86400, "d", 3600, "h"),
        (3600, "h", 60, "m"),
        (60, "m", 1, "s"),
    ):
        if whole >= large:
            rest = whole % large // small
            return f"{whole // large}{name}" + (f"{rest:02}{minor}" if rest else "")
    return f"{whole}s"


def unexamined(finding: "Finding", folder: Path) -> str:
    """Says why a finding with a known signature is not green, and how to see one of its cases."""
    said = f"No known fixture has been shown to explain {counted(finding.unexamined, 'case')}."
    if finding.next_case is None:
        return said
    words = ["cfgcut", "case", str(folder), str(finding.next_case), "--target", finding.target]
    return f"{said} This prints one: {shlex.join(words)}"
