"""Tells a tool that broke down from one that refused its input."""

import re

from ...base.process import Run

_REAL_TIME_SIGNALS = 32  # the first of them, where there are any: macOS has no SIGRTMIN
# A driver or a sanitizer reports a crash and then exits with an ordinary status.
_REPORT = re.compile(
    r"^(?:PLEASE submit a bug report|Stack dump:|LLVM ERROR: |UNREACHABLE executed|panic: "
    r"|Assertion failed|SUMMARY: \w+Sanitizer|terminate called|thread .* panicked at )"
    r"|^\S.*(?:: Assertion .* failed|internal compiler error|error in backend: "
    r"|command failed due to signal)"
    r"|^Traceback \(most recent call last\):\n(?>(?: .*\n)+)"
    r"(?![\w.]*(?:Syntax|Indentation|Parse|Decode))",
    re.MULTILINE,
)


def is_crash(run: Run) -> bool:
    """A hang counts. A shell adds 128 to the number of a signal."""
    is_killed = run.status < 0 or 128 < run.status < 128 + _REAL_TIME_SIGNALS
    return run.timed_out or is_killed or bool(_REPORT.search(run.text))


def is_fault(symptom: str) -> bool:
    """Whether a symptom is that of a tool which a signal ended."""
    return symptom.startswith(("memory fault", "SIG"))
