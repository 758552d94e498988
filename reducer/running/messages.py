"""Tells the user why a command did not show a failure on the input."""

import re

from ...base.process import Run
from ..errors import DoesNotFail
from .answers import why_broken
from .command import NO_TIME_LIMIT, Command
from .judge import NotJudged
from .recorded import shell_text

# The end of a tool's output holds its error, and this many lines fit on a screen.
_SHOWN_LINES = 40


def shown_output(run: Run) -> str:
    """Returns the end of a run's output, as the last sentence of a message."""
    shown = run.text.strip().splitlines()[-_SHOWN_LINES:]
    return "\n".join(["Its output:", *shown]) if shown else "It printed nothing."


def does_not_fail(
    command: Command,
    run: Run,
    is_tool: bool,
    expect: re.Pattern[str] | None,
    timeout: float | None,
) -> DoesNotFail:
    """Returns the error for a run on the input that showed no failure.

    It is a `NotJudged` if the command ran out of time or is broken.
    """
    output = shown_output(run)
    hint = "" if command.here else " (a script that uses relative paths needs --here)"
    if run.timed_out:
        limit = f"{timeout or NO_TIME_LIMIT:g} seconds"
        return NotJudged(f"`{command.text}` ran out of its {limit} on the input. {output}")
    status = 0 if is_tool else run.status  # a tool's crash is no fault of the command's
    if cause := why_broken(shell_text(command.words), status, run.text, command.folder):
        return NotJudged(f"`{command.text}` cannot judge the input: {cause}{hint}. {output}")
    if expect and not expect.search(run.text):
        cause = f"its output does not match {expect.pattern!r}"
    elif is_tool:
        cause = "it exits with 0; to keep a message, name it with --expect"
    else:
        cause = f"it exits with {run.status}, where 0 means that the failure is there{hint}"
    return DoesNotFail(f"the input does not fail `{command.text}`: {cause}. {output}")
