"""Decides which of the commands that `replay` was given is the judge of each fixture.

A fixture takes the command that it was reduced with. Failing that, it takes the only one of its
option, which may name another build. But a command that some fixture recorded is no judge of the
fixtures that recorded another: they would pass only because their own bug was never tried.
"""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..base.errors import UserError
from ..corpus.fixture import Fixture
from ..corpus.paths import runnable
from ..corpus.store import read_fixture
from ..reducer.running.arguments import absolute_script
from ..reducer.running.recorded import JudgeOption, RecordedJudge


class Given(NamedTuple):
    """A command from the command line."""

    option: JudgeOption
    text: str
    is_claimed: bool = False
    """Whether one of the fixtures was reduced with it."""


def claimed(commands: Sequence[Given], folders: Sequence[Path]) -> tuple[Given, ...]:
    """Marks the commands with which any of these fixtures was reduced."""
    own = set[Given]()
    for folder in folders if commands else ():
        with suppress(UserError):  # the replay itself reports this
            fixture = read_fixture(folder)
            own.update(given for given in commands if _is_own(given, fixture))
    return tuple(given._replace(is_claimed=given in own) for given in commands)


def judge_for(fixture: Fixture, commands: Sequence[Given]) -> RecordedJudge | None:
    """Returns the fixture's judge with one of the commands in it, or None if none is for it."""
    candidates = [given for given in commands if _is_own(given, fixture)][:1]
    free = [given for given in commands if not given.is_claimed]
    if not candidates and fixture.judge:
        candidates = [given for given in free if given.option is fixture.judge.option]
        # A script can stand in for a judge of any kind.
        candidates = candidates or [given for given in free if given.option is JudgeOption.TEST]
    elif not candidates:
        candidates = free
    if len(candidates) != 1:
        return None
    option, text, _ = candidates[0]
    if text == fixture.test:
        return RecordedJudge(JudgeOption.TEST, runnable(fixture, text))
    if fixture.judge and fixture.judge.option is option:
        return replace(fixture.judge, command=text)
    return RecordedJudge(option, text)


def flag_for(fixture: Fixture) -> str:
    """Returns the flag with which the user can give the command that a fixture recorded."""
    judge = fixture.judge or RecordedJudge(JudgeOption.TEST, fixture.test)
    return f"--{judge.option} {shlex.quote(runnable(fixture, judge.command) or 'COMMAND')}"


def _is_own(given: Given, fixture: Fixture) -> bool:
    judge = fixture.judge
    if given.option is JudgeOption.TEST and given.text == fixture.test:
        return True
    if judge is None or judge.option is not given.option:
        return False
    own = runnable(fixture, judge.command)
    return _words(own, fixture.test_input) == _words(given.text, fixture.test_input)


def _words(command: str, file_name: str) -> list[str]:
    """Returns a command in a form that does not depend on how its files were named."""
    try:
        words = shlex.split(absolute_script(command, file_name))
    except ValueError:
        return [command]
    return [os.path.normpath(word) for word in words if word != "{}"]
