"""Asks a user's test script about one module, and takes only a clear yes or no for an answer."""

import re
import sys
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from ...base import hidden_failures
from ...base.errors import MissingTool, Trouble
from ...base.process import Run
from .answers import may_hide_failures, unset_variables, why_incomplete, why_not_plain
from .command import NO_TIME_LIMIT, Command
from .crashes import is_crash
from .recorded import shell_text, up_to_date

_REFUSES_ARGUMENTS = re.compile(r"usage|\bargument", re.IGNORECASE)
_TRACED_SLOWDOWN = 4
"""A traced run gets this many times the limit, since each new process waits for its tracer."""


class ScriptAnswer(NamedTuple):
    fails: bool
    output: str


def ask_script(command: Command, data: bytes, seconds: float | None = None) -> ScriptAnswer:
    """Runs a script on a module. Raises `Trouble` if the script gives no answer.

    A script that refuses its file as an argument gets none, as in `reduce`.
    """
    name = f"the test `{command.text}`"
    refuse_unset_variables(command.text)
    try:
        with closing(Command(up_to_date(command.text), command.file_name, command.here)) as test:
            run, words = _deciding_run(test, data, seconds)
        if run.timed_out:
            raise Trouble(f"{name} ran out of its {seconds or NO_TIME_LIMIT:g} seconds")
        if not run.ok:
            run.refuse_trouble(name)
    except MissingTool as error:  # which would only skip the fixture
        raise Trouble(str(error)) from None
    if run.ok:
        cause = why_incomplete(shell_text(words), run.messages, command.folder)
    else:
        cause = why_not_plain(shell_text(words), run.status, run.messages, command.folder)
        if not cause and may_hide_failures(test.text):
            cause = hidden_failure(command, words, data, seconds)
    if cause:
        raise Trouble(f"{name} gives no answer: {cause}")
    return ScriptAnswer(run.ok, run.text)


def refuse_unset_variables(command: str) -> None:
    if unset := unset_variables(command):
        raise Trouble(f"`{command}` needs {', '.join(unset)} in the environment")


def hidden_failure(
    command: Command, words: Sequence[str], data: bytes, seconds: float | None
) -> str:
    """Runs a command again, and describes a program in it that crashes or cannot start.

    Returns "" if there is none.
    """
    watcher = [sys.executable, "-I", "-S", hidden_failures.__file__]
    run = command.run(data, seconds and seconds * _TRACED_SLOWDOWN, [*watcher, *words])
    if not run.ok:
        return f"a second run, which looks for hidden crashes, did not finish. {run.text}".strip()
    return run.text.strip()


def _deciding_run(command: Command, data: bytes, seconds: float | None) -> tuple[Run, list[str]]:
    """Returns the run whose answer counts, and the arguments with which it got its file."""
    first = command.run(data, seconds)
    deciding = first, command.words
    if first.ok or first.timed_out:
        return deciding
    for way in command.ways[1:]:
        run = command.run(data, seconds, way)
        # A script that finds no file this way may say yes to anything, an empty file included.
        if run.ok and not command.run(b"", seconds, way).ok:
            return run, way
        if not run.ok and _REFUSES_ARGUMENTS.search(first.text) and not is_crash(first):
            deciding = run, way
    return deciding
