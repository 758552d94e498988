"""A fixture as one lit test, with one RUN line.

A reproducer of `opt` or `llc` becomes a FileCheck test. Any other runs as it is: LLVM IR is the
body of the test, and other files ride in comments and are unpacked by `sed`. There `END.` follows
the RUN line, so that lit reads no directive from the rest.
"""

import base64
import re
import shlex
from itertools import groupby
from pathlib import Path

from ..fixture import Fixture
from .filecheck import as_filecheck
from .script import Exported, as_text, description, identifier, lit_word, script_of

_DIRECTIVE = re.compile(r"(?<=[A-Z}])[:.]")  # what would make a comment one, for lit or FileCheck


def as_lit(fixture: Fixture, name: str) -> Exported:
    stem = identifier(name).replace("_", "-")
    release = re.search(
        r"\b(?:opt-|llc-|LLVM )(\d+)", fixture.reproducer_command + " " + fixture.target_version
    )
    configuration = Path(__file__).with_name("lit.cfg.py.txt").read_text()
    suite = (
        ("lit.cfg.py", configuration.replace("-@MAJOR@", f"-{release[1]}" if release else "")),
    )
    test = as_filecheck(fixture)
    if test is None:
        suffix, text, command = _as_it_is(fixture)
        return Exported(stem + suffix, text, command, suite=suite)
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
    return Exported(f"{stem}.ll", "\n".join(lines) + "\n", test.run, suite=suite)


def _as_it_is(fixture: Fixture) -> tuple[str, str, str]:
    """The suffix, the text, and the command that it runs."""
    files, command = script_of(fixture)
    first = next(iter(files), "")
    body = as_text(files[first]) if first.endswith(".ll") else None
    steps = _plain_steps(command)
    runs = ['rm -rf "%t" && mkdir -p "%t" && cd "%t"']
    if body is not None:
        del files[first]
        runs += [] if steps else [f'cp "%s" {first}']
    if steps:
        own = first if body is not None else None
        commands = [" ".join('"%s"' if w == own else lit_word(w) for w in step) for step in steps]
    elif command.isprintable():
        commands = [f"sh -c {lit_word(command)}"]
    else:
        files["command.sh"] = command.encode(errors="replace") + b"\n"
        commands = ["sh command.sh"]

    packed = []
    for file, data in files.items():
        text = as_text(data)
        decode = "" if text else " | base64 -d"
        runs.append(f"sed -n 's/^;{file}|//p' \"%s\"{decode} > {file}")
        lines = (text or base64.encodebytes(data).decode()).split("\n")[:-1]
        packed += ["", *(f";{file}|{line}" for line in lines)]
    lines = [
        f"; RUN: {' && '.join(runs + commands)}",
        "; END.",
        *(f"; {line}" for line in description(fixture)),
        *(["", body.rstrip("\n")] if body else []),
        *packed,
    ]
    return ".ll" if body else ".test", "\n".join(lines) + "\n", command


def _plain_steps(command: str) -> list[list[str]] | None:
    """The words of each step of `a && b && c`, if the command uses no more of a shell than that."""
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    steps = [list(step) for joins, step in groupby(words, "&&".__eq__) if not joins]
    is_plain = command.isprintable() and " && ".join(map(shlex.join, steps)) == command
    return steps if is_plain and not any("=" in step[0] for step in steps) else None
