"""What the forms share: the files and the command that make a fixture a test."""

import re
import shlex
from dataclasses import dataclass

from ...base.errors import UserError
from ..fixture import Fixture
from ..record import file_name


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


def check_arguments(fixture: Fixture) -> list[str]:
    """For `cfgcut`. No fault is among them: a test judges the compiler as it ships."""
    options = [f"--option={key}={value}" for key, value in fixture.options]
    options += [f"--timeout={fixture.timeout:g}"] if fixture.timeout else []
    options += [f"--memory={fixture.memory}"] if fixture.memory else []
    options += [f"--require={check}" for check in fixture.required_checks]
    return ["check", file_name("module", fixture.module), f"--target={fixture.target}", *options]


def script_of(fixture: Fixture) -> tuple[dict[str, bytes], str]:
    """Files, and a shell command that exits with 0 on a good compiler when run beside them.

    It needs no cfgcut, where the fixture allows.
    """
    name = file_name("module", fixture.module)
    if fixture.reproducer_command:
        return dict(fixture.reproducer_files), fixture.reproducer_command
    if fixture.target:
        return {name: fixture.module.data}, shlex.join(["cfgcut", *check_arguments(fixture)])
    if not fixture.test:
        raise UserError("this fixture names neither a target nor a test, so nothing can judge it")
    # A reducer's test exits with 0 on the bug, and with 126 or 127 if it could not start.
    name = fixture.test_input or name
    path = f'"$PWD"/{shlex.quote(name)}'
    command = f"{fixture.test} {path} <{path}; case $? in 0|126|127) exit 1;; esac"
    return {name: fixture.module.data}, command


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
