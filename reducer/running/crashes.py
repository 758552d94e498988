"""Tells a tool that broke down from one that refused its input."""

import re

from ...base.process import Run
from ..symptoms import signal_of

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
    """Whether a tool hung, was killed by a signal, or reported a crash of its own."""
    return run.timed_out or signal_of(run.status) is not None or bool(_REPORT.search(run.text))
