"""Turns any control-flow graph into nested ifs, switches and loops."""

from ..oracle.verifier import Rule, Verification, Violation, is_structured, verify
from .pipeline import Mode, Report, Restructured, restructure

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
