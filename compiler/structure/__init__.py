"""Turns any control-flow graph into nested ifs, switches and loops.

`pipeline` runs three passes: `erase`, `irreducible` and `nest`. `layout` plans for the last, and
`flow` holds its working values. docs/reference-compiler.md has a worked example.
"""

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
