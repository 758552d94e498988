"""A fixture as one lit test, with one RUN line.

A reproducer of `opt` or `llc` becomes a FileCheck test. Any other runs as it is, on files that
`sed` takes out of the test: LLVM IR is its body, and other files ride in comments. There `END.`
follows the RUN line, so that lit reads no directive from the rest.
"""

import base64
import re
import shlex
from itertools import groupby
from pathlib import Path, PurePath

from ..fixture import Fixture
from .filecheck import FileCheckTest, as_filecheck
from .script import Exported, as_text, description, identifier, lit_word, script_of, shown_command

_DIRECTIVE = re.compile(r"(?<=[A-Z}])[:.]")  # what would make a comment one, for lit or FileCheck
_COMPILER = re.compile(r"(?:opt|llc)(-\d+)?")
_BODY_BEGINS, _BODY_ENDS = "; The module begins", "; The module ends"


def as_lit(fixture: Fixture, name: str) -> Exported:
    stem, opt = identifier(name).replace("_", "-"), _found_with(fixture)
    configuration = Path(__file__).with_name("lit.cfg.py.txt").read_text()
    suite = (("lit.cfg.py", configuration.replace('"@FOUND_WITH@"', repr(opt))),)
    test = as_filecheck(fixture)
    if test is None:
        suffix, text, command = _as_it_is(fixture)
        return Exported(stem + suffix, text, shown_command(fixture, command), suite=suite)
    in_full = as_filecheck(fixture, lambda tool: _sibling(opt, tool)) or test
    text, text_in_full = _filecheck_text(fixture, test), _filecheck_text(fixture, in_full)
    return Exported(f"{stem}.ll", text, test.run, suite=suite, text_for_other_suite=text_in_full)


def _found_with(fixture: Fixture) -> str:
    """The `opt` of the LLVM that failed: a path, or a name such as `opt-19`."""
    try:
        words = shlex.split(fixture.reproducer_command)
    except ValueError:
        words = []
    for word in words:
        if _COMPILER.fullmatch(PurePath(word).name) and word not in ("opt", "llc"):
            return _sibling(word, "opt")
    release = re.search(r"\bLLVM (\d+)", fixture.target_version)
    return f"opt-{release[1]}" if release else "opt"


def _sibling(program: str, tool: str) -> str:
    """`/usr/bin/lli-19` for `/usr/bin/opt-19` and `lli`."""
    return re.sub(r"(?:opt|llc)(?=(?:-\d+)?$)", tool, program)


def _filecheck_text(fixture: Fixture, test: FileCheckTest) -> str:
    asserts = re.search("Assertion .* failed|UNREACHABLE executed", fixture.output)
    lines = [
        *(["; REQUIRES: asserts"] if asserts else []),
        f"; RUN: {test.run}",
        "",
        *(f"; {_DIRECTIVE.sub('', line)}" for line in description(fixture)),
        "",
        *(f"; {check}" for check in test.checks),
        "",
        test.body,
    ]
    return "\n".join(lines) + "\n"


def _as_it_is(fixture: Fixture) -> tuple[str, str, str]:
    """The suffix, the text, and the command that it runs.

    The command gets the module alone. In the test's own file, a `grep` would find its own pattern.
    """
    files, command = script_of(fixture)
    if steps := _plain_steps(command):
        commands = [" ".join(map(lit_word, step)) for step in steps]
    elif command.isprintable():
        commands = [f"sh -c {lit_word(command)}"]
    else:
        files["command.sh"] = command.encode(errors="replace") + b"\n"
        commands = ["sh command.sh"]

    runs, held = ['rm -rf "%t" && mkdir -p "%t" && cd "%t"'], list[str]()
    first = next(iter(files), "")
    body = as_text(files[first]) if first.endswith(".ll") else None
    has_body = body is not None and _BODY_ENDS not in body
    if body is not None and has_body:
        del files[first]
        cut = f"-e '1,/^{_BODY_BEGINS}$/d' -e '/^{_BODY_ENDS}$/,$d'"
        runs.append(f'sed {cut} "%s" > {lit_word(first)}')
        held += ["", _BODY_BEGINS, body.removesuffix("\n"), _BODY_ENDS]
    for file, data in files.items():
        text, tag = as_text(data), re.sub(r"[^\w.+-]", "_", file, flags=re.ASCII)
        decode = "" if text else " | base64 -d"
        runs.append(f"sed -n 's/^;{tag}|//p' \"%s\"{decode} > {lit_word(file)}")
        lines = (text or base64.encodebytes(data).decode()).split("\n")[:-1]
        held += ["", *(f";{tag}|{line}" for line in lines)]
    lines = [
        f"; RUN: {' && '.join(runs + commands)}",
        "; END.",
        *(f"; {line}" for line in description(fixture)),
        *held,
    ]
    return ".ll" if has_body else ".test", "\n".join(lines) + "\n", command


def _plain_steps(command: str) -> list[list[str]] | None:
    """The words of each step of `a && b && c`, if the command uses no more of a shell than that."""
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    steps = [list(step) for joins, step in groupby(words, "&&".__eq__) if not joins]
    is_plain = command.isprintable() and " && ".join(map(shlex.join, steps)) == command
    return steps if is_plain and not any("=" in step[0] for step in steps) else None
