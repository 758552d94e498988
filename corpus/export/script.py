"""What the forms share: the files and the command that make a fixture a test."""

import inspect
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from ...base import shell
from ...base.errors import UserError
from ...base.programs import without_timeout
from ...reducer.formats.table import parse_document
from ...reducer.running import answers
from ...reducer.running.recorded import up_to_date
from ..fixture import Fixture
from ..record import file_name

_JUDGE = "cfgcut_judge.py"


@dataclass(frozen=True, slots=True)
class Exported:
    name: str
    text: str
    command: str = ""
    """What the test will run. It comes from the record, so the user should see it first."""
    companions: tuple[tuple[str, str], ...] = ()
    """Files that go beside the test, by name."""
    suite: tuple[tuple[str, str], ...] = ()
    """Files that make a new folder a suite of its own."""
    text_for_other_suite: str = ""
    """The test with its tools named in full, for a suite that was made for another LLVM."""


def check_arguments(fixture: Fixture) -> list[str]:
    """For `cfgcut`. No fault is among them: a test judges the compiler as it ships."""
    options = [f"--option={key}={value}" for key, value in fixture.options]
    options += [f"--timeout={fixture.timeout:g}"] if fixture.timeout else []
    options += [f"--memory={fixture.memory}"] if fixture.memory else []
    options += [f"--require={check}" for check in fixture.required_checks]
    return ["check", file_name("module", fixture.module), f"--target={fixture.target}", *options]


def script_of(fixture: Fixture) -> tuple[dict[str, bytes], str]:
    """Files, and a shell command that exits with 0 on a good compiler when run beside them.

    The compiler's input is the first file. It needs no cfgcut, where the fixture allows.
    """
    name = file_name("module", fixture.module)
    if fixture.reproducer_command:
        return dict(fixture.reproducer_files), without_timeout(fixture.reproducer_command)
    if fixture.target:
        return {name: fixture.module.data}, shlex.join(["cfgcut", *check_arguments(fixture)])
    if not fixture.test:
        raise UserError("this fixture names neither a target nor a test, so nothing can judge it")
    parse_document(fixture.module.data, name)  # a script says no to a damaged module too
    name = fixture.test_input or name
    command = shlex.join(["python3", _JUDGE, name, up_to_date(fixture.test)])
    return {name: fixture.module.data, _JUDGE: _judge_source()}, command


def shown_command(fixture: Fixture, command: str) -> str:
    """The part of a test's command that comes from the record, and that the user should read."""
    return fixture.test if command.startswith(f"python3 {_JUDGE} ") else command


def _judge_source() -> bytes:
    """A program that judges a script's run by the rules of `cfgcut replay`, and needs no cfgcut."""
    parts = [inspect.getsource(module) for module in (shell, answers)]
    parts.append(Path(__file__).with_name("judge.py.txt").read_text())
    return re.sub(r"^from \.+base\.shell import .*\n", "", "\n\n".join(parts), flags=re.M).encode()


def identifier(name: str) -> str:
    return "_".join(re.findall(r"[A-Za-z0-9]+", name)).lower() or "fixture"


def lit_word(word: str) -> str:
    return shlex.quote(word).replace("%", "%%")


def description(fixture: Fixture) -> list[str]:
    """Lines that are safe in a comment of any form: printable, with no line continuation."""
    failure = ": ".join(filter(None, (fixture.kind, fixture.signature)))
    lines = [
        fixture.summary,
        failure and f"The failure was {failure}",
        fixture.target_version and f"Seen with {fixture.target_version}",
        fixture.fault and f"Shown by the fault {fixture.fault}",
        fixture.upstream,
        "Reduced and exported by cfgcut.",
    ]
    printable = ("".join(c if c.isprintable() else " " for c in line) for line in lines if line)
    return [line[:300].rstrip("\\ ") for line in printable]


def as_text(data: bytes) -> str | None:
    """The file as whole lines of plain text, if it is that."""
    text = data.decode(errors="replace")
    is_plain = text.replace("\n", "").replace("\t", "").isprintable() and "\ufffd" not in text
    return text if is_plain and text.endswith("\n") else None
