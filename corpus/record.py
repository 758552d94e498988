"""`fixture.toml`: everything about a fixture but the contents of its files.

A record holds suffixes and base names, never a path, so it cannot point outside its folder.
"""

import re
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import tomli_w
from msgspec import field
from msgspec.structs import astuple

from ..base.errors import BadInput
from ..base.records import Record, TomlFile
from ..base.text import printable
from .fixture import Fixture, Size, Source, Status

VERSION = 3
RECORD = "fixture.toml"
OUTPUT = "output.txt"
REPRODUCER = "reproducer"

_BASE_NAME = re.compile(r"\w[\w.+-]{0,99}", re.ASCII)
_CHECKS = ("compiled", "validated", "structure", "ran")
_SUFFIX = r"(\.[A-Za-z0-9]{1,16})?"


class InvalidFixture(BadInput):
    """A folder is not a fixture that this version can read."""


class _Target(Record, frozen=True):
    name: str | None = None
    version: str = ""
    options: dict[str, str] = field(default_factory=dict)
    timeout: float | None = None
    memory: int | None = None


class _Fault(Record, frozen=True):
    name: str | None = None
    expect: str = "fail"


class _Failure(Record, frozen=True):
    kind: str | None = None
    signature: str | None = None
    symptom: str = ""
    stage: str = ""
    guilty: str = field(default="", name="pass")
    device: str = ""
    checked: tuple[str, ...] = ()
    place: str | None = None
    diagnosis: str = ""
    output: str = ""


class _Size(Record, frozen=True):
    blocks: int
    instructions: int


class _Reproducer(Record, frozen=True):
    files: tuple[str, ...] = ()
    command: str = ""


class _Record(Record, frozen=True):
    version: int
    module: str
    summary: str = ""
    status: str = Status.OPEN
    original: str = ""
    origin: str = ""
    upstream: str = ""
    command: str = ""
    test: str = ""
    test_input: str = ""
    target: _Target = _Target()
    fault: _Fault = _Fault()
    failure: _Failure = _Failure()
    before: _Size | None = None
    after: _Size | None = None
    reproducer: _Reproducer = _Reproducer()


_TEXTS = ("summary", "origin", "upstream", "command", "test", "test_input")
_FAILURE = ("kind", "signature", "symptom", "stage", "guilty", "device", "place", "diagnosis")


def file_name(stem: str, source: Source) -> str:
    return stem + (source.suffix if re.fullmatch(_SUFFIX, source.suffix) else "")


def render_record(fixture: Fixture) -> str:
    record = {
        "version": VERSION,
        "summary": fixture.summary,
        "status": str(fixture.status),
        "module": file_name("module", fixture.module),
        "original": fixture.original and file_name("original", fixture.original),
        "origin": fixture.origin,
        "upstream": fixture.upstream,
        "command": fixture.command,
        "test": fixture.test,
        "test_input": fixture.test_input if _BASE_NAME.fullmatch(fixture.test_input) else "",
        "target": {
            "name": fixture.target,
            "version": fixture.target_version,
            "options": dict(fixture.options),
            "timeout": fixture.timeout,
            "memory": fixture.memory,
        },
        "fault": fixture.fault
        and {"name": fixture.fault, "expect": "fail" if fixture.fails_under_fault else "pass"},
        "failure": {
            "kind": fixture.kind and str(fixture.kind),
            "signature": fixture.signature,
            "symptom": fixture.symptom,
            "stage": fixture.stage,
            "pass": fixture.guilty,
            "device": fixture.device,
            "checked": list(fixture.checked),
            "place": fixture.place,
            "diagnosis": printable(fixture.diagnosis),
            "output": fixture.output and OUTPUT,
        },
        "before": fixture.before and asdict(fixture.before),
        "after": fixture.after and asdict(fixture.after),
        "reproducer": {
            "files": [name for name, _ in fixture.reproducer_files],
            "command": fixture.reproducer_command,
        },
    }
    return tomli_w.dumps(_without_blanks(record), multiline_strings=True)


def _without_blanks(table: dict[str, Any]) -> dict[str, Any]:
    inner = {k: _without_blanks(v) if isinstance(v, dict) else v for k, v in table.items()}
    return {key: value for key, value in inner.items() if value not in (None, "", [], {})}


def parse_record(data: bytes, path: str, read: Callable[[str], bytes]) -> Fixture:
    """`read` gives the contents of a file of the fixture, by its name within the folder."""
    file = TomlFile(data, path, InvalidFixture)
    top, check = file.read(_Record, VERSION), file.check
    names, timeout = top.reproducer.files, top.target.timeout
    check("status", top.status in ("", *Status), 'must be "open" or "fixed"')
    check("fault.expect", top.fault.expect in ("", "fail", "pass"), 'must be "fail" or "pass"')
    check("failure.output", top.failure.output in ("", OUTPUT), f'must be "{OUTPUT}"')
    check("reproducer.files", all(map(_BASE_NAME.fullmatch, names)), "must hold plain base names")
    check("test_input", _BASE_NAME.fullmatch(top.test_input or "_"), "must be a plain base name")
    check("target.timeout", timeout is None or 0 < timeout < 1e9, "must be above 0")
    check("target.memory", (top.target.memory or 64) >= 64, "must be at least 64, in MiB")
    is_known = set(top.failure.checked) <= set(_CHECKS)
    check("failure.checked", is_known, f"may hold only {', '.join(_CHECKS)}")

    def source(stem: str, name: str) -> Source:
        cause = f"must be `{stem}` and a suffix, such as `{stem}.cfg`"
        check(stem, re.fullmatch(stem + _SUFFIX, name), cause)
        return Source(name.removeprefix(stem), read(name))

    return Fixture(
        module=source("module", top.module),
        original=source("original", top.original) if top.original else None,
        status=Status(top.status or Status.OPEN),
        target=top.target.name,
        target_version=top.target.version,
        options=tuple(top.target.options.items()),
        timeout=timeout,
        memory=top.target.memory,
        checked=top.failure.checked,
        fault=top.fault.name,
        fails_under_fault=top.fault.expect != "pass",
        before=Size(*astuple(top.before)) if top.before else None,
        after=Size(*astuple(top.after)) if top.after else None,
        output=read(OUTPUT).decode(errors="replace") if top.failure.output else "",
        reproducer_files=tuple((n, read(f"{REPRODUCER}/{n}")) for n in dict.fromkeys(names)),
        reproducer_command=top.reproducer.command,
        **{key: getattr(top, key) for key in _TEXTS},
        **{key: getattr(top.failure, key) for key in _FAILURE},
    )
