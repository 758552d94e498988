"""Tells a tool that broke down from one that refused its input."""

import re
import signal

from ...base.process import Run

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
    is_killed = run.status < 0 or 128 < run.status < 128 + signal.SIGRTMIN
    return run.timed_out or is_killed or bool(_REPORT.search(run.text))
