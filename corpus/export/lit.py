"""A fixture as one lit test.

LLVM IR is the body of the test, as in LLVM's own suite. Any other file rides in comments and is
unpacked by `sed`. `END.` follows the RUN lines, so that lit reads no directive from the rest.
"""

import base64
import shlex
from itertools import groupby

from ..fixture import Fixture
from .script import Exported, as_text, description, identifier, script_of

_CONFIGURATION = """\
import lit.formats

config.name = "cfgcut"
config.test_format = lit.formats.ShTest()
config.suffixes = [".ll", ".test"]
"""


def as_lit(fixture: Fixture, name: str) -> Exported:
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
        commands = [" ".join('"%s"' if w == own else _word(w) for w in step) for step in steps]
    elif command.isprintable():
        commands = [f"sh -c {_word(command)}"]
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
        *(f"; RUN: {run}" for run in runs + commands),
        "; END.",
        *(f"; {line}" for line in description(fixture)),
        *(["", body.rstrip("\n")] if body else []),
        *packed,
    ]
    file_name = identifier(name).replace("_", "-") + (".ll" if body else ".test")
    suite = (("lit.cfg.py", _CONFIGURATION),)
    return Exported(file_name, "\n".join(lines) + "\n", command, suite=suite)


def _word(word: str) -> str:
    return shlex.quote(word).replace("%", "%%")


def _plain_steps(command: str) -> list[list[str]] | None:
    """The words of each step of `a && b && c`, if the command uses no more of a shell than that."""
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    steps = [list(step) for joins, step in groupby(words, "&&".__eq__) if not joins]
    is_plain = command.isprintable() and " && ".join(map(shlex.join, steps)) == command
    return steps if is_plain and not any("=" in step[0] for step in steps) else None
