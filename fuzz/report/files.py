"""Writes both reports into the campaign's folder."""

from pathlib import Path

from ...base.files import write_atomically
from ..campaign.folder import JUNIT, REPORT
from ..campaign.summary import Summary
from .junit import junit_xml
from .page import report_page


def write_report(summary: Summary) -> Path:
    """Writes `junit.xml` and `report.html`, and returns the page's path."""
    write_atomically(summary.folder / JUNIT, junit_xml(summary))
    write_atomically(summary.folder / REPORT, report_page(summary))
    return summary.folder / REPORT
