"""Judges a fixture's module again, by a command of the kind that it was reduced with.

The command is the user's, given anew. The fixture adds only data, such as the message that was
expected, so nothing that a record says is ever run.
"""

import re
from collections.abc import Sequence
from contextlib import closing
from enum import Enum, auto
from typing import NamedTuple

from ...base.environment import Secrets
from ...base.errors import MissingTool, Trouble, UserError
from ..errors import DoesNotFail
from ..formats.table import parse_document
from ..meaning.given import parse_inputs
from ..meaning.outputs import OutputKind
from ..noise import fits
from ..symptoms import symptom
from . import recorded
from .answers import PLAIN_NO, why_incomplete
from .command import Command
from .external import TIMED_OUT
from .judge import NotJudged
from .recorded import JudgeOption, RecordedJudge
from .script import ask_script, hidden_failure, refuse_unset_variables


class Seen(Enum):
    NO_FAILURE = auto()
    THE_FAILURE = auto()
    ANOTHER_FAILURE = auto()


class Answer(NamedTuple):
    seen: Seen
    output: str = ""
    signature: str = ""
    """The signature of another failure."""


def judge_again(
    judge: RecordedJudge,
    signature: str | None,
    file_name: str,
    data: bytes,
    seconds: float | None,
    kinds: Sequence[OutputKind] = (),
) -> Answer:
    """Runs `judge.command` on a module. Raises `Trouble` if that gives no answer.

    `signature` is that of the recorded failure, and `seconds` is the user's time limit. `kinds`
    are those of the outputs that a comparison can run.
    """
    refuse_unset_variables(judge.command)
    with closing(Command(judge.command, file_name, judge.here)) as command:
        if judge.option is JudgeOption.TEST:
            return _by_script(command, judge, data, seconds)
        if judge.option is JudgeOption.RUN:
            return _by_tool(command, judge, signature, data, seconds or judge.hangs_after)
        return _by_comparison(command, judge, data, seconds, kinds)


def _by_script(
    command: Command, judge: RecordedJudge, data: bytes, seconds: float | None
) -> Answer:
    needs_more = judge.expect is not None or judge.refusal != PLAIN_NO
    if needs_more and not recorded.is_wrapped(command.text):
        run = recorded.shell_text(command.way_that(judge.takes_path))
        if judge.expect is not None:
            script = recorded.saying(run, judge.expect, recorded.FailureSign.SCRIPT_SAYS_YES)
        else:
            script = recorded.refusing_with(run, judge.refusal)
        command.become(recorded.as_test(script))
    fails, output = ask_script(command, data, seconds)
    return Answer(Seen.THE_FAILURE if fails else Seen.NO_FAILURE, output)


def _by_tool(
    command: Command,
    judge: RecordedJudge,
    signature: str | None,
    data: bytes,
    seconds: float | None,
) -> Answer:
    name, words = f"`{command.text}`", command.way_that(judge.takes_path)
    run = command.run(data, seconds, words)
    says_it = judge.expect is not None and any(
        re.search(judge.expect, text, re.MULTILINE) for text in (run.text, run.messages)
    )
    if run.ok and says_it and not signature:
        return Answer(Seen.THE_FAILURE, run.text)
    if run.ok:
        cause = why_incomplete(recorded.shell_text(words), run.messages, command.folder)
        if cause := cause or hidden_failure(command, words, data, seconds):
            raise Trouble(f"{name} gives no answer: {cause}")
        return Answer(Seen.NO_FAILURE)
    own = symptom(run.status, Secrets(command.text).out_of_message(run.text, "_"))
    if run.timed_out:
        own = TIMED_OUT
    if signature and fits(signature, own) and (says_it or judge.expect is None):
        return Answer(Seen.THE_FAILURE, run.text)
    try:
        run.refuse_trouble(name)
    except MissingTool as error:  # which would only skip the fixture
        raise Trouble(str(error)) from None
    return Answer(Seen.ANOTHER_FAILURE, run.text, own)


def _by_comparison(
    command: Command,
    judge: RecordedJudge,
    data: bytes,
    seconds: float | None,
    kinds: Sequence[OutputKind],
) -> Answer:
    from .miscompile import Miscompile

    document = parse_document(data, command.file_name)
    given = parse_inputs(judge.input, "judge.input") if judge.input else []
    comparison = Miscompile(command, judge.entry, seconds, given=given, kinds=kinds)
    try:
        document = comparison.start(document)
    except UserError as error:
        if isinstance(error, DoesNotFail) and not isinstance(error, NotJudged):
            return Answer(Seen.NO_FAILURE)
        raise Trouble(str(error)) from None
    return Answer(Seen.THE_FAILURE, str(comparison.witness(document) or ""))
