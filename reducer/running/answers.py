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
CANNOT_START = (126, 127)  # a shell's statuses for a program that is not executable, or not there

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
_DEEPEST = 8  # Scripts within scripts are followed only so far, since one may name itself.
_LARGEST_SCRIPT = 1 << 20  # Only so many characters are read, since a file may be a large program.


def why_not_plain(command: str, status: int, output: str, folder: Path) -> str:
    """Says why a run of `command` in `folder` does not show that the failure is gone.

    Returns "" if it does show that. A negative `status` is the number of a signal.
    """
    if cause := why_broken(command, status, output, folder):
        return cause
    if match := _TOOL_FAILED.search(output):
        return f"a program in it failed: {match[0]}"
    if status != PLAIN_NO:
        return f"it exits with {status}, and only {PLAIN_NO} says that the failure is gone"
    return ""


def why_broken(command: str, status: int, output: str, folder: Path) -> str:
    """Says how a run shows that the script itself does not work, or returns ""."""
    if match := _BROKEN.search(output):
        return f"it is broken: {match[0].splitlines()[-1]}"
    if status < 0 or 128 < status < 160:  # a shell adds 128
        return f"it was ended by signal {abs(status) % 128}"
    if status in CANNOT_START:
        return f"a program in it could not start (exit status {status})"
    return why_incomplete(command, output, folder)


def why_incomplete(command: str, output: str, folder: Path) -> str:
    """Names a program that the script needs and that is missing, or returns "".

    Such a script's yes means nothing either, as `! opt` shows.
    """
    if match := _NOT_FOUND.search(output):
        return f"it is broken: {match[0]}"
    for program in _silenced_programs(command, folder, dict(os.environ), _DEEPEST):
        if not shutil.which(str(folder / program) if "/" in program else program):
            return f"it runs {program}, which is missing"
    return ""


def may_hide_failures(command: str) -> bool:
    """Whether a command's no must be checked by a run under `hidden_failures.watch`.

    That is so for all but cfgcut's own comparison of two modules, whose control runs may crash.
    """
    return not command.startswith("sh -c 'cfgcut reduce ")


def unset_variables(command: str) -> list[str]:
    """Lists the variables that a saved command needs, and that are not set now."""
    return sorted(set(_REQUIRED_VARIABLE.findall(command)) - set(os.environ))


def _silenced_programs(
    script: str, folder: Path, variables: dict[str, str], depth: int
) -> Iterator[str]:
    """Yields the programs that a script, or one that it calls, runs with errors redirected.

    In `opt "$1" 2>&1 | grep -q Assertion`, nobody sees the shell's complaint that `opt` is missing.
    """

    def value_of(match: re.Match[str]) -> str:
        return variables.get(match[1] or match[2]) or match[3] or match[0]

    if depth == 0:
        return
    for command in commands(script):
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
            # A variable may hold a program and its arguments, but a path may hold a space.
            program = words[0] if shutil.which(words[0]) else (words[0].split() or [""])[0]
            is_silenced = any(operator[0] in "2&" for operator, _ in command.redirections)
            if is_silenced and _must_exist(program, script):
                yield program
        for text in inner:
            yield from _silenced_programs(text.replace('="$(', "=$("), folder, variables, depth - 1)


def _scripts_run_by(words: list[str], folder: Path) -> list[str]:
    """Returns the text of the shell script that a command runs, if it runs one."""
    is_given_to_shell = is_shell(words[0]) and len(words) > 1
    path = folder / words[1 if is_given_to_shell else 0]
    try:
        with path.open(errors="replace") as file:
            text = file.read(_LARGEST_SCRIPT)
    except (OSError, ValueError):
        return []
    interpreter = text.partition("\n")[0].split() if text.startswith("#!") else ["sh"]
    return [text] if "\0" not in text and any(map(is_shell, interpreter)) else []


def _must_exist(program: str, script: str) -> bool:
    """Whether a program must be installed for the script to work.

    It need not be if the script builds it, defines it, checks for it or changes where it is sought.
    """
    if not re.fullmatch(r"[\w./+-]+", program) or _BUILT_IN.fullmatch(program):
        return False
    name = re.escape(Path(program).name)
    provides = rf"\b{name} *\(\)|(?:function|command -v|which|type|-o|-x|>) *\S*\b{name}\b"
    if "/" not in program:
        provides += r"|\bPATH=|^\s*(?:source|\.) "
    elif not program.startswith("/"):
        provides += r"|\bcd "
    return not re.search(provides, script, re.MULTILINE)
