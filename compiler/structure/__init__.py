"""Turns any control-flow graph into nested ifs, switches and loops."""

from .pipeline import Mode, Report, Restructured, restructure
from .verifier import Rule, Verification, Violation, is_structured, verify

__all__ = [
    "Mode",
    "Report",
    "Restructured",
    "Rule",
    "Verification",
    "Violation",
    "is_structured",
    "restructure",
    "verify",
]
