"""Tells a test script's plain "no" from its failure to give an answer.

A script says with exit status 0 that the failure is there, and with 1 that it is gone. But a
broken script often exits with 1 too, so its output and its text are searched for signs of that.
Exported tests hold a copy of this file, so it imports only the standard library and `shell`.
"""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from ...base.shell import KEYWORDS, commands, inner_scripts, is_shell

PLAIN_NO = 1

# What shells, interpreters and the loader say when they cannot do as a script asks.
_BROKEN = re.compile(
    r"^Traceback \(most recent call last\):(?:\n .*)*\n.*|^\w*(?:Syntax|Indentation|Tab)Error: .*"
    r"|^.*: (?:(?:command )?not found$|No such file or directory|Permission denied|Is a directory"
    r"|[Ss]yntax error|unexpected (?:EOF|operator)|[Bb]ad (?:substitution|interpreter)"
    r"|unbound variable|parameter (?:null or )?not set|(?:unary|binary) operator expected"
    r"|integer expression expected|Illegal number|No module named|cannot (?:open|execute|create)"
    r"|error while loading shared libraries|No space left on device).*",
    re.MULTILINE,
)
# A tool that crashed or refused the module has not shown that it compiles it. FileCheck's
# complaint that a line is missing is how a script that ends in FileCheck says no.
_TOOL_FAILED = re.compile(
    r"^(?:.*: line \d+: +\d+ )?(?:Segmentation fault|Aborted|Abort trap|Bus error|Killed|Terminated"
    r"|Illegal instruction|Floating point exception|Trace/\w+ trap)\b.*"
    r"|^(?:Stack dump:|LLVM ERROR: |UNREACHABLE executed|\S.*: Assertion .* failed).*"
    r"|^(?:\S+: )*(?:fatal )?[Ee]rror: (?!CHECK|.*(?:expected|excluded) string).*",
    re.MULTILINE,
)
_NOT_FOUND = re.compile(r"^.*: (?:line )?\d+: \S+: (?:command )?not found$", re.MULTILINE)
_REQUIRED_VARIABLE = re.compile(r"\$\{(\w+)\?\}")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?[-=]([^}]*))?\}")
_ASSIGNED = re.compile(r"(\w+)=(.*)", re.DOTALL)
# Words that stand before the program: wrappers, with their options and their time limits.
_WRAPPER = re.compile(
    r"(?:\S*/)?(?:exec|env|nice|nohup|g?timeout|not(?:-\d+)?)|-.*|[\d.]+[smh]?|KILL"
)
_BUILT_IN = re.compile(
    r"\W+|cd|command|done|esac|eval|export|fi|hash|kill|pushd|popd|read|set|source|trap|type"
    r"|ulimit|unset|wait"
)
_DEEPEST = 8  # scripts within scripts; a script may well name itself


def why_not_plain(command: str, status: int, output: str, folder: Path) -> str:
    """Why a run of `command` in `folder` does not show that the failure is gone. Empty if it does.

    A negative `status` is the number of a signal.
    """
    if cause := why_broken(command, status, output, folder):
        return cause
    if match := _TOOL_FAILED.search(output):
        return f"a program in it failed: {match[0]}"
    if status != PLAIN_NO:
        return f"it exits with {status}, and only {PLAIN_NO} says that the failure is gone"
    return ""


def why_broken(command: str, status: int, output: str, folder: Path) -> str:
    """Why a run shows that the script itself does not work. Empty if nothing shows that."""
    if match := _BROKEN.search(output):
        return f"it is broken: {match[0].splitlines()[-1]}"
    if status < 0 or 128 < status < 160:  # a shell adds 128
        return f"it was ended by signal {abs(status) % 128}"
    if status in (126, 127):
        return f"a program in it could not start (exit status {status})"
    return why_incomplete(command, output, folder)


def why_incomplete(command: str, output: str, folder: Path) -> str:
    """Names a program that the script lacks. Then even its yes means nothing, as in `! opt`."""
    if match := _NOT_FOUND.search(output):
        return f"it is broken: {match[0]}"
    for program in _silenced_programs(command, folder, dict(os.environ), _DEEPEST):
        if not shutil.which(str(folder / program) if "/" in program else program):
            return f"it runs {program}, which is missing"
    return ""


def unset_variables(command: str) -> list[str]:
    """Those whose values were left out when the command was saved, and which are not set now."""
    return sorted(set(_REQUIRED_VARIABLE.findall(command)) - set(os.environ))


def _silenced_programs(
    script: str, folder: Path, variables: dict[str, str], depth: int
) -> Iterator[str]:
    """The programs that a script, or one that it calls, runs with standard error redirected.

    In `opt "$1" 2>&1 | grep -q Assertion`, nobody sees the shell's complaint that `opt` is missing.
    """

    def value_of(match: re.Match[str]) -> str:
        return variables.get(match[1] or match[2]) or match[3] or match[0]

    for command in commands(script) if depth else ():
        words = [_VARIABLE.sub(value_of, word.value) for word in command.words]
        for word in words:
            if assigned := _ASSIGNED.fullmatch(word):
                variables[assigned[1]] = assigned[2]
        inner = [word.value for word in inner_scripts(command.words)]
        inner += [word.text.strip('"') for word in command.words if '"$(' in word.text]
        while words and (
            words[0] in KEYWORDS or _ASSIGNED.fullmatch(words[0]) or _WRAPPER.fullmatch(words[0])
        ):
            del words[0]
        if words:
            inner += _scripts_run_by(words, folder)
        is_silenced = any(operator[0] in "2&" for operator, _ in command.redirections)
        if words and is_silenced and _must_exist(program := (words[0].split() or [""])[0], script):
            yield program
        for text in inner:
            yield from _silenced_programs(text.replace('="$(', "=$("), folder, variables, depth - 1)


def _scripts_run_by(words: list[str], folder: Path) -> list[str]:
    """The text of the shell script that a command runs, if it runs one."""
    is_given_to_shell = is_shell(words[0]) and len(words) > 1
    path = folder / words[1 if is_given_to_shell else 0]
    try:
        with path.open(errors="replace") as file:
            text = file.read(1 << 20)
    except (OSError, ValueError):
        return []
    interpreter = text.partition("\n")[0].split() if text.startswith("#!") else ["sh"]
    return [text] if "\0" not in text and any(map(is_shell, interpreter)) else []


def _must_exist(program: str, script: str) -> bool:
    """False for what the script builds, defines or looks for itself, or finds in its own way."""
    if not re.fullmatch(r"[\w./+-]+", program) or _BUILT_IN.fullmatch(program):
        return False
    name = re.escape(Path(program).name)
    own = rf"\b{name} *\(\)|(?:function|command -v|which|type|-o|-x|>) *\S*\b{name}\b"
    if "/" not in program:
        own += r"|\bPATH=|^\s*(?:source|\.) "
    elif not program.startswith("/"):
        own += r"|\bcd "
    return not re.search(own, script, re.MULTILINE)
