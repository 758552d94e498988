"""Reads and writes a fixture's *record*, `fixture.toml`, which has all but its files' contents.

A record names the fixture's own files by suffixes and base names, so nothing outside its folder is
read. `paths` describes how it names the files of the user's checkout.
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
from ..reducer.running.answers import PLAIN_NO
from ..reducer.running.recorded import JudgeOption, RecordedJudge
from .fixture import Checkout, Fixture, Size, Source, Status
from .record_steps import StepTable, parse_step, render_step
from .upgrade import upgraded

VERSION = 3
RECORD = "fixture.toml"
OUTPUT = "output.txt"
REPRODUCER = "reproducer"
ARTIFACTS = "artifacts"

_BASE_NAME = re.compile(r"\w[\w.+-]{0,99}", re.ASCII)
_CHECKS = ("compiled", "validated", "structure", "ran")
_SUFFIX = r"(\.[A-Za-z0-9]{1,16})?"
_LEAST_MEMORY = 64
"""The lowest memory limit in MiB, as for the flag `--memory`."""
_LONGEST_TIMEOUT = 1e9
"""A bound in seconds that only refuses `inf`, and numbers that no timer takes."""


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
    step: tuple[StepTable, ...] = ()


class _Judge(Record, frozen=True):
    option: str
    command: str = ""
    expect: str | None = None
    entry: str | None = None
    here: bool = False
    takes_path: bool = True
    refusal: int = PLAIN_NO
    hangs_after: float | None = None
    input: str | None = None


class _Checkout(Record, frozen=True):
    path: str
    landmark: str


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
    artifacts: tuple[str, ...] = ()
    checkout: _Checkout | None = None
    judge: _Judge | None = None
    target: _Target = _Target()
    fault: _Fault = _Fault()
    failure: _Failure = _Failure()
    before: _Size | None = None
    after: _Size | None = None
    reproducer: _Reproducer = _Reproducer()


# The fields that have the same name in a `Fixture` as in the record, and in its `[failure]`.
_TEXTS = ("summary", "origin", "upstream", "command", "test", "test_input")
_FAILURE = ("kind", "signature", "symptom", "stage", "guilty", "device", "place", "diagnosis")


def file_name(stem: str, source: Source) -> str:
    """Returns the name under which a module is stored, such as `module.ll`."""
    return stem + (source.suffix if re.fullmatch(_SUFFIX, source.suffix) else "")


def render_record(fixture: Fixture) -> str:
    """Returns a fixture's record in the newest version, without the keys that have no value."""
    fault = None
    if fixture.fault:
        fault = {"name": fixture.fault, "expect": "fail" if fixture.fails_under_fault else "pass"}
    checkout = None
    if fixture.checkout:
        checkout = {"path": fixture.checkout.way, "landmark": fixture.checkout.landmark}
    record = {
        "version": VERSION,
        "summary": fixture.summary,
        "status": str(fixture.status),
        "module": file_name("module", fixture.module),
        "original": file_name("original", fixture.original) if fixture.original else None,
        "origin": fixture.origin,
        "upstream": fixture.upstream,
        "command": fixture.command,
        "test": fixture.test,
        "test_input": fixture.test_input if _BASE_NAME.fullmatch(fixture.test_input) else "",
        "artifacts": [name for name, _ in fixture.artifacts],
        "checkout": checkout,
        "judge": _render_judge(fixture.judge) if fixture.judge else None,
        "target": {
            "name": fixture.target,
            "version": fixture.target_version,
            "options": dict(fixture.options),
            "timeout": fixture.timeout,
            "memory": fixture.memory,
        },
        "fault": fault,
        "failure": {
            "kind": str(fixture.kind) if fixture.kind else None,
            "signature": fixture.signature,
            "symptom": fixture.symptom,
            "stage": fixture.stage,
            "pass": fixture.guilty,
            "device": fixture.device,
            "checked": list(fixture.checked),
            "place": fixture.place,
            "diagnosis": printable(fixture.diagnosis),
            "output": OUTPUT if fixture.output else None,
        },
        "before": asdict(fixture.before) if fixture.before else None,
        "after": asdict(fixture.after) if fixture.after else None,
        "reproducer": {
            "files": [name for name, _ in fixture.reproducer_files],
            "command": fixture.reproducer_command,
            "step": [render_step(step) for step in fixture.reproducer_steps],
        },
    }
    return tomli_w.dumps(_without_blanks(record), multiline_strings=True)


def _render_judge(judge: RecordedJudge) -> dict[str, Any]:
    usual = asdict(RecordedJudge(judge.option))
    unusual = {key: value for key, value in asdict(judge).items() if value != usual[key]}
    return {"option": str(judge.option), **unusual}


def _parse_judge(table: _Judge, file: TomlFile) -> RecordedJudge:
    cause = f"must be one of {', '.join(JudgeOption)}"
    file.check("judge.option", table.option in tuple(JudgeOption), cause)
    file.check("judge.refusal", 0 < table.refusal < 256, "must be an exit status other than 0")
    if table.hangs_after is not None:
        file.check("judge.hangs_after", 0 < table.hangs_after < _LONGEST_TIMEOUT, "must be above 0")
    try:
        re.compile(table.expect or "")
    except re.error as error:
        file.check("judge.expect", False, f"is no regular expression: {error}")
    return RecordedJudge(JudgeOption(table.option), *astuple(table)[1:])


def _without_blanks(table: dict[str, Any]) -> dict[str, Any]:
    inner = {k: _without_blanks(v) if isinstance(v, dict) else v for k, v in table.items()}
    return {key: value for key, value in inner.items() if value not in (None, "", [], {})}


def parse_record(data: bytes, path: str, read: Callable[[str], bytes]) -> Fixture:
    """Returns the fixture that a record of any version describes, or raises `InvalidFixture`.

    `path` is for messages. `read` gives the contents of a file, by its name within the folder.
    """
    file = TomlFile(data, path, InvalidFixture)
    top = file.read(_Record, VERSION)
    _check_values(top, file)
    steps = tuple(
        parse_step(table, file, f"reproducer.step[{k}]")
        for k, table in enumerate(top.reproducer.step)
    )
    names = top.reproducer.files

    def source(stem: str, name: str) -> Source:
        cause = f"must be `{stem}` and a suffix, such as `{stem}.cfg`"
        file.check(stem, re.fullmatch(stem + _SUFFIX, name), cause)
        return Source(name.removeprefix(stem), read(name))

    fixture = Fixture(
        module=source("module", top.module),
        original=source("original", top.original) if top.original else None,
        status=Status(top.status or Status.OPEN),
        target=top.target.name,
        target_version=top.target.version,
        options=tuple(top.target.options.items()),
        timeout=top.target.timeout,
        memory=top.target.memory,
        checked=top.failure.checked,
        fault=top.fault.name,
        fails_under_fault=top.fault.expect != "pass",
        before=Size(*astuple(top.before)) if top.before else None,
        after=Size(*astuple(top.after)) if top.after else None,
        output=read(OUTPUT).decode(errors="replace") if top.failure.output else "",
        reproducer_files=tuple((n, read(f"{REPRODUCER}/{n}")) for n in dict.fromkeys(names)),
        reproducer_command=top.reproducer.command,
        reproducer_steps=steps,
        artifacts=tuple((n, read(f"{ARTIFACTS}/{n}")) for n in dict.fromkeys(top.artifacts)),
        judge=_parse_judge(top.judge, file) if top.judge else None,
        checkout=Checkout(top.checkout.path, top.checkout.landmark) if top.checkout else None,
        **{key: getattr(top, key) for key in _TEXTS},
        **{key: getattr(top.failure, key) for key in _FAILURE},
    )
    return upgraded(fixture) if top.version < 3 else fixture


def _check_values(top: _Record, file: TomlFile) -> None:
    """Refuses the values that have the right type, and are still not allowed."""
    check, names, target = file.check, top.reproducer.files, top.target
    check("status", top.status in ("", *Status), 'must be "open" or "fixed"')
    check("fault.expect", top.fault.expect in ("", "fail", "pass"), 'must be "fail" or "pass"')
    check("failure.output", top.failure.output in ("", OUTPUT), f'must be "{OUTPUT}"')
    check("reproducer.files", all(map(_BASE_NAME.fullmatch, names)), "must hold plain base names")
    check("artifacts", all(map(_BASE_NAME.fullmatch, top.artifacts)), "must hold plain base names")
    if top.checkout:
        for key, path in (("path", top.checkout.path), ("landmark", top.checkout.landmark)):
            is_relative = path and "\0" not in path and not path.startswith("/")
            check(f"checkout.{key}", is_relative, "must be a relative path")
    if top.test_input:
        check("test_input", _BASE_NAME.fullmatch(top.test_input), "must be a plain base name")
    if target.timeout is not None:
        check("target.timeout", 0 < target.timeout < _LONGEST_TIMEOUT, "must be above 0")
    if target.memory:
        cause = f"must be at least {_LEAST_MEMORY}, in MiB"
        check("target.memory", target.memory >= _LEAST_MEMORY, cause)
    is_known = set(top.failure.checked) <= set(_CHECKS)
    check("failure.checked", is_known, f"may hold only {', '.join(_CHECKS)}")
