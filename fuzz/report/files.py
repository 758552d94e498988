"""Writes both reports into the campaign's folder."""

from pathlib import Path

from ...reducer.files import write_atomically
from ..campaign.folder import JUNIT, REPORT
from ..campaign.summary import Summary
from .junit import junit_xml


def write_report(summary: Summary) -> Path:
    """Returns the page's path."""
    write_atomically(summary.folder / JUNIT, junit_xml(summary))
    return summary.folder / REPORT
