"""What the exporters share: the files and the command that make a fixture a test."""

import hashlib
import inspect
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...base import hidden_failures, shell
from ...base.errors import UserError
from ...reducer.formats.table import parse_document
from ...reducer.running import answers
from ...reducer.running.recorded import up_to_date
from ..fixture import Fixture
from ..record import file_name
from .finding import way_from

_JUDGE = "cfgcut_judge.py"
_LONGEST_COMMENT = 300
"""A line of description is cut here, since a signature may quote a very long message."""


@dataclass(frozen=True, slots=True)
class Exported:
    """A test that is ready to be written: its file's name, its text, and what goes with it."""

    name: str
    text: str
    fixture: str
    """A digest of the fixture that it tests, from `digest_of`."""
    comment: str
    """What starts a comment in its language."""
    command: str = ""
    """What the test will run. It comes from the record, so the user should see it first."""
    companions: tuple[tuple[str, str], ...] = ()
    """The files that go beside the test, each with its name."""
    suite: tuple[tuple[str, str], ...] = ()
    """The files that make a new folder a suite of its own."""
    text_for_other_suite: str = ""
    """The test with its tools named in full, for a suite that was made for another LLVM."""
    displaced_by: Path | None = None
    """The file that has the name which this test would have had."""


class Script(NamedTuple):
    """A shell command that exits with 0 on a good compiler, when it is run beside these files."""

    files: dict[str, bytes]
    """The compiler's input is the first."""
    command: str
    shown: str
    """The part of the command that comes from the record, and that the user should read."""


def digest_of(fixture: Fixture, folder: Path | None) -> str:
    """Returns a digest that two tests in a folder share if they test the same thing."""
    return hashlib.sha256(ascii((fixture.identity, way_from(folder, fixture))).encode()).hexdigest()


def check_arguments(fixture: Fixture) -> list[str]:
    """Returns the arguments with which `cfgcut` checks the fixture's module against its target.

    The fault is left out, since a test judges the compiler as it ships.
    """
    arguments = ["check", file_name("module", fixture.module), f"--target={fixture.target}"]
    arguments += [f"--option={key}={value}" for key, value in fixture.options]
    if fixture.timeout:
        arguments.append(f"--timeout={fixture.timeout:g}")
    if fixture.memory:
        arguments.append(f"--memory={fixture.memory}")
    return arguments + [f"--require={check}" for check in fixture.required_checks]


def script_of(fixture: Fixture) -> Script:
    """Returns a script that runs the fixture's reproducer, or else its target, or else its test."""
    name = file_name("module", fixture.module)
    if fixture.reproducer_command:
        command = fixture.reproducer_command
        return Script(dict(fixture.reproducer_files), command, command)
    if fixture.target:
        command = shlex.join(["cfgcut", *check_arguments(fixture)])
        return Script({name: fixture.module.data}, command, command)
    if not fixture.test:
        raise UserError("this fixture names neither a target nor a test, so nothing can judge it")
    # A test would say no to a damaged module too, and so pass. This raises an error for one.
    parse_document(fixture.module.data, name)
    name = fixture.test_input or name
    command = shlex.join(["python3", _JUDGE, name, up_to_date(fixture.test)])
    return Script({name: fixture.module.data, _JUDGE: _judge_source()}, command, fixture.test)


def _judge_source() -> bytes:
    """Returns a program that judges a test's run as `cfgcut replay` does, but needs no cfgcut.

    It is the source of the modules that hold those rules, followed by a `main`.
    """
    sources = (inspect.getsource(module) for module in (shell, hidden_failures, answers))
    parts = [source.partition('\n\nif __name__ == "__main__":')[0] for source in sources]
    parts.append(Path(__file__).with_name("judge.py.txt").read_text())
    return re.sub(r"^from \.+base\.shell import .*\n", "", "\n\n".join(parts), flags=re.M).encode()


def identifier(name: str) -> str:
    """Returns a name with only lower-case letters, digits and underscores."""
    return "_".join(re.findall(r"[A-Za-z0-9]+", name)).lower() or "fixture"


def lit_word(word: str) -> str:
    """Quotes a word for a RUN line, in which `%` would start a substitution."""
    return shlex.quote(word).replace("%", "%%")


def description(fixture: Fixture) -> list[str]:
    """Returns the lines of the comment that says what a test is for."""
    failure = ": ".join(filter(None, (fixture.kind, fixture.signature)))
    facts = {
        "The failure was ": failure,
        "Seen with ": fixture.target_version,
        "Shown by the fault ": fixture.fault,
    }
    lines = [
        fixture.summary,
        *(words + fact for words, fact in facts.items() if fact),
        fixture.upstream,
        "Reduced and exported by cfgcut.",
    ]
    return [_comment_text(line) for line in lines if line]


def _comment_text(line: str) -> str:
    """Makes a line safe in a comment of any language: printable, with no line continuation."""
    printable = "".join(c if c.isprintable() else " " for c in line)
    return printable[:_LONGEST_COMMENT].rstrip("\\ ")


def as_text(data: bytes) -> str | None:
    """Returns a file as text if it is whole lines of printable UTF-8, and otherwise None."""
    text = data.decode(errors="replace")
    is_plain = text.replace("\n", "").replace("\t", "").isprintable() and "\ufffd" not in text
    return text if is_plain and text.endswith("\n") else None
