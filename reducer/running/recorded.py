"""Writes the `test` of a fixture: a shell command that takes a file as its last argument.

It exits with 0 if the file fails, with 1 if it was judged and passes, and with any other status if
it could not be judged. Stored fixtures may have a test that exits with 1 in both of the last two
cases, which `up_to_date` rewrites as it is read.
"""

import re
import shlex
from collections.abc import Sequence, Set
from dataclasses import dataclass
from enum import Enum, StrEnum

from ...base.programs import outlasts, split_limit
from .answers import PLAIN_NO

# A Python program that searches its standard input, with and without colours, for a pattern.
_SEARCH = (
    "import re, sys; said = sys.stdin.buffer.read().decode(errors='replace'); "
    r"plain = re.sub(r'\x1b\[[0-9;]*[mK]', '', said); "
    "sys.exit(not any(re.search(sys.argv[1], each, re.MULTILINE) for each in (said, plain)))"
)
_SAME_RESULT = 3  # the exit status of `cfgcut reduce` for an input that it judged, and that passes
# A stored test with two answers, which searches a command's output.
_RELEASED_SEARCH = re.compile(
    r"(?P<negated>! )?said=\$\((?P<run>.*) 2>&1\)(?P<joint> &&|;) "
    r"""(?:printf %s|echo) "\$said" \| (?P<search>(?:python3 -c|grep -qP) .*)""",
    re.DOTALL,
)


class JudgeOption(StrEnum):
    """The options of `reduce` and `replay` that give a command as the judge."""

    TEST = "test"
    RUN = "run"
    MISCOMPILE = "miscompile"


@dataclass(frozen=True, slots=True)
class RecordedJudge:
    """How a module was reduced: enough to judge it again, once the user gives a command."""

    option: JudgeOption
    command: str = ""
    expect: str | None = None
    entry: str | None = None
    here: bool = False
    takes_path: bool = True
    """False if the command is not told its file, and reads it by name or from standard input."""
    refusal: int = PLAIN_NO
    """The exit status by which a script says no."""
    hangs_after: float | None = None
    """If the failure is a hang, the seconds to wait for it."""
    input: str | None = None
    """The JSON of the input that shows a wrong result, if the user gave one."""


class FailureSign(Enum):
    """How a command shows the failure.

    Each value is the body of a shell's `case` on two exit statuses: the command's, and that of the
    search for the expected message.
    """

    TOOL_FAILS = "0,*) exit 1;; *,0) exit 0;;"
    TOOL_SUCCEEDS = "0,0) exit 0;; 0,1) exit 1;;"
    SCRIPT_SAYS_YES = "0,0) exit 0;; 0,1|1,*) exit 1;;"


def shell_text(words: Sequence[str]) -> str:
    """Returns a command as shell text, with `$1` in place of `{}`."""
    return " ".join(
        '"$1"' if w == "{}" else shlex.quote(w).replace("{}", "'\"$1\"'") for w in words
    )


def as_test(script: str) -> str:
    """Wraps a script in a command, whose last argument becomes the script's `$1`."""
    return shlex.join(["sh", "-c", script, "test"])


def is_wrapped(command: str) -> bool:
    """Whether a command is in the form of `as_test`, as a record's `test` is."""
    return command.startswith("sh -c ") and command.endswith(" test")


def failing(run: str, may_not_start: bool = False) -> str:
    """Returns the script for a tool that shows the failure by failing.

    `may_not_start` is for a tool whose own status on the input is 126 or 127.
    """
    unstarted = "" if may_not_start else " 126|127) exit 2;;"
    return f"{run}; case $? in 0) exit 1;;{unstarted} esac"


def saying(run: str, pattern: str, failure: FailureSign) -> str:
    """Returns the script for a command whose output must match a regular expression."""
    search = shlex.join(["python3", "-c", _SEARCH, pattern])
    return (
        f'said=$({run} 2>&1); status=$?; echo "$said"; printf %s "$said" | {search}; '
        f"case $status,$? in {failure.value} esac; exit 2"
    )


def refusing_with(run: str, status: int) -> str:
    """Returns the script for a command that says no with `status` rather than with 1."""
    return f"{run}; case $? in 0) exit 0;; {status}) exit 1;; esac; exit 2"


def refusal_status(refusals: Set[int]) -> int:
    """Returns the status by which a script says no: 1, unless all its `refusals` had one other.

    From 124 on, statuses are those of `timeout` and the shell, except that `exit -1` gives 255.
    """
    if len(refusals) == 1:
        (status,) = refusals
        if 0 < status < 124 or status == 255:
            return status
    return PLAIN_NO


def up_to_date(test: str) -> str:
    """Returns a stored test of any release in the form that has three answers."""
    try:
        words = shlex.split(test)
    except ValueError:
        return test
    if words[:2] == ["cfgcut", "reduce"]:
        return as_test(refusing_with(f'{test} "$1"', _SAME_RESULT))
    if len(words) != 4 or words[:2] != ["sh", "-c"]:
        return test
    seconds, run = split_limit(words[2])
    if seconds and "; wait; exit 1' " in words[2]:
        return as_test(outlasts(run, seconds))
    if (match := _RELEASED_SEARCH.fullmatch(words[2])) is None:
        return test
    pattern = shlex.split(match["search"])[-1]
    if match["negated"] and not pattern:
        return as_test(failing(match["run"]))
    if match["negated"]:
        return as_test(saying(match["run"], pattern, FailureSign.TOOL_FAILS))
    failure = FailureSign.TOOL_SUCCEEDS if match["joint"] == ";" else FailureSign.SCRIPT_SAYS_YES
    return as_test(saying(match["run"], pattern, failure))


def judge_of_released(test: str) -> RecordedJudge:
    """Returns the judge of a record of version 1 or 2, which has only the `test` made from it."""
    try:
        words = shlex.split(test)
    except ValueError:
        words = []
    if words[:3] == ["cfgcut", "reduce", "--miscompile"] and len(words) > 3:
        entries = (word.partition("=")[2] for word in words if word.startswith("--entry="))
        return RecordedJudge(JudgeOption.MISCOMPILE, words[3], entry=next(entries, None))
    if len(words) != 4 or words[:2] != ["sh", "-c"]:
        return RecordedJudge(JudgeOption.TEST, test)
    seconds, run = split_limit(words[2])
    option, pattern = JudgeOption.RUN, ""
    if match := _RELEASED_SEARCH.fullmatch(words[2]):
        run, pattern = match["run"], shlex.split(match["search"])[-1]
        if not match["negated"] and match["joint"] != ";":
            option = JudgeOption.TEST
    elif not seconds:
        return RecordedJudge(JudgeOption.TEST, test)
    command = run.replace("''\"$1\"''", "{}")
    return RecordedJudge(
        option, command, pattern or None, takes_path="$1" in run, hangs_after=seconds
    )
