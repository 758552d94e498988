"""Exports a fixture as one lit test, with one RUN line.

A reproducer of `opt` or `llc` becomes a FileCheck test. Any other runs as it is, on files that
`sed` takes out of the test: LLVM IR is its body, and other files ride in comments. There `END.`
follows the RUN line, so that lit reads no directive from the rest.
"""

import base64
import re
import shlex
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path, PurePath
from typing import NamedTuple

from ...base.checkouts import CHECKOUT
from ...base.reproducer_steps import ToolStep
from ..fixture import Fixture
from ..paths import for_test
from .filecheck import LLVM_TOOL, FileCheckTest, as_filecheck, steps_of
from .finding import LAUNCHER, launcher_source, way_from
from .script import (
    Exported,
    Script,
    as_text,
    description,
    digest_of,
    identifier,
    lit_word,
    script_of,
)

_DIRECTIVE = re.compile(r"(?<=[A-Z}])[:.]")
"""The punctuation that could make a comment a directive for lit or FileCheck, as in `RUN:`."""
_FAILED_ASSERTION = re.compile("Assertion .* failed|UNREACHABLE executed")
_BODY_BEGINS, _BODY_ENDS = "; The module begins", "; The module ends"


def as_lit(fixture: Fixture, name: str, folder: Path | None = None) -> Exported:
    """Returns the test, with the `lit.cfg.py` that would make a new folder a suite."""
    fixture = for_test(fixture)
    stem, opt = identifier(name).replace("_", "-"), _failing_opt(fixture)
    way, digest = way_from(folder, fixture), digest_of(fixture, folder)
    configuration = Path(__file__).with_name("lit.cfg.py.txt").read_text()
    found_with = repr(opt.replace(CHECKOUT, way))
    suite = (("lit.cfg.py", configuration.replace('"@FOUND_WITH@"', found_with)),)
    test = as_filecheck(fixture)
    if test is None or CHECKOUT in test.run:
        script = script_of(fixture)
        launcher = launcher_source(fixture, folder) if CHECKOUT in script.command else None
        suffix, text = _script_test(script, description(fixture), launcher)
        return Exported(stem + suffix, text, digest, ";", script.shown, suite=suite)
    in_full = as_filecheck(fixture, lambda tool: _sibling(opt, tool)) or test
    # `lit_word` has put single quotes around each word that holds the checkout.
    from_test = "%S/" + way.replace("%", "%%").replace("'", "'\"'\"'")
    in_full = replace(in_full, run=in_full.run.replace(CHECKOUT, from_test))
    text, text_in_full = _filecheck_text(fixture, test), _filecheck_text(fixture, in_full)
    return Exported(
        f"{stem}.ll", text, digest, ";", test.run, suite=suite, text_for_other_suite=text_in_full
    )


def _failing_opt(fixture: Fixture) -> str:
    """Returns the `opt` of the LLVM that failed: a path, or a name such as `opt-19`.

    If the reproducer names no particular one, the tool's own version line may.
    """
    tools = (step for step in steps_of(fixture) if isinstance(step, ToolStep))
    for word in chain.from_iterable(tool.words for tool in tools):
        if LLVM_TOOL.fullmatch(PurePath(word).name) and word not in ("opt", "llc"):
            return _sibling(word, "opt")
    release = re.search(r"\bLLVM (\d+)", fixture.target_version)
    return f"opt-{release[1]}" if release else "opt"


def _sibling(program: str, tool: str) -> str:
    """Returns another tool of the same LLVM: `/usr/bin/lli-19` for `/usr/bin/opt-19` and `lli`."""
    return re.sub(r"(?:opt|llc)(?=(?:-\d+)?$)", tool, program)


def _filecheck_text(fixture: Fixture, test: FileCheckTest) -> str:
    lines = ["; REQUIRES: asserts"] if _FAILED_ASSERTION.search(fixture.output) else []
    lines += [
        f"; RUN: {test.run}",
        "",
        *(f"; {_DIRECTIVE.sub('', line)}" for line in description(fixture)),
        "",
        *(f"; {check}" for check in test.checks),
        "",
        test.body,
    ]
    return "\n".join(lines) + "\n"


def _script_test(script: Script, comments: list[str], launcher: bytes | None) -> tuple[str, str]:
    """Returns the suffix and the text of a test that unpacks a script's files, and runs it.

    The command gets the module alone. In the test's own file, a `grep` would find its own pattern.
    A `launcher` is the program that fills the checkout into the command.
    """
    files = dict(script.files)
    if launcher:
        files[LAUNCHER] = launcher
        given = lit_word(script.command)
        if not script.command.isprintable():
            files["command.sh"], given = (
                script.command.encode(errors="replace") + b"\n",
                "< command.sh",
            )
        commands = [f'python3 {LAUNCHER} "%S" {given}']
    elif steps := _plain_steps(script.command):
        commands = [" ".join(map(lit_word, step)) for step in steps]
    elif script.command.isprintable():
        commands = [f"sh -c {lit_word(script.command)}"]
    else:
        files["command.sh"] = script.command.encode(errors="replace") + b"\n"
        commands = ["sh command.sh"]

    packed = []
    suffix, first = ".test", next(iter(files), "")
    body = as_text(files[first]) if first.endswith(".ll") else None
    if body is not None and _BODY_ENDS not in body:
        del files[first]
        suffix = ".ll"
        packed.append(_packed_as_body(first, body))
    packed += [_packed_in_comments(name, data) for name, data in files.items()]
    unpacking = ['rm -rf "%t" && mkdir -p "%t" && cd "%t"', *(file.unpack for file in packed)]
    lines = [f"; RUN: {' && '.join(unpacking + commands)}", "; END."]
    lines += (f"; {line}" for line in comments)
    for file in packed:
        lines += ["", *file.lines]
    return suffix, "\n".join(lines) + "\n"


class _Packed(NamedTuple):
    """A file as lines of the test, and the command that takes it out again."""

    lines: list[str]
    unpack: str


def _packed_as_body(name: str, text: str) -> _Packed:
    cut = f"-e '1,/^{_BODY_BEGINS}$/d' -e '/^{_BODY_ENDS}$/,$d'"
    lines = [_BODY_BEGINS, text.removesuffix("\n"), _BODY_ENDS]
    return _Packed(lines, f'sed {cut} "%s" > {lit_word(name)}')


def _packed_in_comments(name: str, data: bytes) -> _Packed:
    """Puts `;NAME|` before each line of a file, which is in Base64 unless it is text."""
    text, tag = as_text(data), re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII)
    command = f"sed -n 's/^;{tag}|//p' \"%s\""
    if text is None:
        text = base64.encodebytes(data).decode()
        command += " | base64 -d"
    lines = [f";{tag}|{line}" for line in text.split("\n")[:-1]]
    return _Packed(lines, f"{command} > {lit_word(name)}")


def _plain_steps(command: str) -> list[list[str]] | None:
    """Returns the words of each part of `a && b && c`, which lit's own shell can run.

    Returns None if the command uses any other feature of a shell.
    """
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    groups = groupby(words, key=lambda word: word == "&&")
    steps = [list(step) for is_separator, step in groups if not is_separator]
    is_plain = command.isprintable() and " && ".join(map(shlex.join, steps)) == command
    sets_variable = any("=" in step[0] for step in steps)
    return steps if is_plain and not sets_variable else None
