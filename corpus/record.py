"""`fixture.toml`: everything about a fixture but the contents of its files.

A record holds suffixes and base names, never a path, so it cannot point outside its folder.
"""

import re
import tomllib
from collections.abc import Callable
from typing import Any, TypeVar

import tomli_w

from ..compiler.errors import UserError
from .fixture import Fixture, Size, Source, Status

VERSION = 1
RECORD = "fixture.toml"
OUTPUT = "output.txt"
REPRODUCER = "reproducer"

_BASE_NAME = re.compile(r"\w[\w.+-]{0,99}", re.ASCII)
_SUFFIX = r"(\.[A-Za-z0-9]{1,16})?"
_TYPE_NAMES = {
    str: "a string",
    int: "an integer",
    dict: "a table",
    list: "an array",
}
T = TypeVar("T")


class InvalidFixture(UserError):
    """A folder is not a fixture that this version can read."""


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
        },
        "fault": fixture.fault
        and {"name": fixture.fault, "expect": "fail" if fixture.fails_under_fault else "pass"},
        "failure": {
            "kind": fixture.kind and str(fixture.kind),
            "signature": fixture.signature,
            "place": fixture.place,
            "diagnosis": fixture.diagnosis,
            "output": fixture.output and OUTPUT,
        },
        "before": _size_table(fixture.before),
        "after": _size_table(fixture.after),
        "reproducer": {
            "files": [name for name, _ in fixture.reproducer_files],
            "command": fixture.reproducer_command,
        },
    }
    return tomli_w.dumps(_without_blanks(record), multiline_strings=True)


def _size_table(size: Size | None) -> dict[str, int] | None:
    return None if size is None else {"blocks": size.blocks, "instructions": size.instructions}


def _without_blanks(table: dict[str, Any]) -> dict[str, Any]:
    inner = {k: _without_blanks(v) if isinstance(v, dict) else v for k, v in table.items()}
    return {key: value for key, value in inner.items() if value not in (None, "", [], {})}


def parse_record(data: bytes, path: str, read: Callable[[str], bytes]) -> Fixture:
    """`read` gives the contents of a file of the fixture, by its name within the folder."""
    top = _load(data, path)
    version = top.require("version", int)
    if version != VERSION:
        raise top.error("version", f"is {version}, but this cfgcut reads version {VERSION}")

    def source(stem: str, name: str) -> Source:
        if not re.fullmatch(stem + _SUFFIX, name):
            raise top.error(stem, f"must be `{stem}` and a suffix, such as `{stem}.cfg`")
        return Source(name.removeprefix(stem), read(name))

    target, fault, failure = top.table("target"), top.table("fault"), top.table("failure")
    options, reproducer = target.table("options"), top.table("reproducer")
    names = reproducer.get("files", list) or []
    if not all(isinstance(name, str) and _BASE_NAME.fullmatch(name) for name in names):
        raise reproducer.error("files", "must hold plain base names")
    original, test_input = top.text("original"), top.text("test_input")
    if test_input and not _BASE_NAME.fullmatch(test_input):
        raise top.error("test_input", "must be a plain base name")
    has_output = failure.choice("output", "", OUTPUT)
    fixture = Fixture(
        module=source("module", top.require("module", str)),
        target=target.get("name", str),
        target_version=target.text("version"),
        options=tuple((key, options.text(key)) for key in list(options.unread)),
        fault=fault.get("name", str),
        fails_under_fault=fault.choice("expect", "fail", "pass") == "fail",
        status=Status(top.choice("status", *Status)),
        kind=failure.get("kind", str),
        signature=failure.get("signature", str),
        place=failure.get("place", str),
        summary=top.text("summary"),
        origin=top.text("origin"),
        upstream=top.text("upstream"),
        before=_size(top.table("before")),
        after=_size(top.table("after")),
        command=top.text("command"),
        test=top.text("test"),
        test_input=test_input,
        diagnosis=failure.text("diagnosis"),
        output=read(OUTPUT).decode(errors="replace") if has_output else "",
        original=source("original", original) if original else None,
        reproducer_files=tuple((n, read(f"{REPRODUCER}/{n}")) for n in dict.fromkeys(names)),
        reproducer_command=reproducer.text("command"),
    )
    for table in (top, target, fault, failure, reproducer):
        if table.unread:
            raise table.error(next(iter(table.unread)), "is not a key of a fixture record")
    return fixture


def _load(data: bytes, path: str) -> "_Table":
    try:
        text = data.decode("utf-8-sig")
        return _Table(tomllib.loads(text), path, text, "")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidFixture(f"{path}:{line}:1: this is not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        raise InvalidFixture(f"{path}: not valid TOML: {error}") from None
    except (ValueError, RecursionError):  # tomllib gives these no place
        lengths = [len(line) for line in text.split("\n")]
        line = lengths.index(max(lengths)) + 1
        raise InvalidFixture(f"{path}:{line}:1: a value is too long, or nests too deeply") from None


def _size(table: "_Table") -> Size | None:
    if not table.unread:
        return None
    return Size(table.require("blocks", int), table.require("instructions", int))


class _Table:
    """Hands out each value once, with its type checked, so that what is left is a misspelling."""

    def __init__(self, values: dict[str, Any], path: str, text: str, prefix: str) -> None:
        self.unread, self._path, self._text, self._prefix = values, path, text, prefix

    def error(self, key: str, cause: str) -> InvalidFixture:
        """At the key's line if it is written plainly, and otherwise at its table's."""
        start = max(0, self._text.find(f"[{self._prefix[:-1]}]")) if self._prefix else 0
        match = re.compile(rf"^\[?{re.escape(key)} *[=\]]", re.MULTILINE).search(self._text, start)
        line = self._text.count("\n", 0, match.start() if match else start) + 1
        return InvalidFixture(f"{self._path}:{line}:1: {self._prefix + key!r} {cause}")

    def get(self, key: str, kind: type[T]) -> T | None:
        value: T | None = self.unread.pop(key, None)
        if value is not None and type(value) is not kind:
            raise self.error(key, f"must be {_TYPE_NAMES[kind]}")
        return value

    def require(self, key: str, kind: type[T]) -> T:
        value = self.get(key, kind)
        if value is None:
            raise self.error(key, "is missing")
        return value

    def text(self, key: str) -> str:
        return self.get(key, str) or ""

    def choice(self, key: str, default: str, *others: str) -> str:
        value = self.text(key) or default
        if value not in (default, *others):
            choices = " or ".join(f'"{choice}"' for choice in (default, *others) if choice)
            raise self.error(key, f"must be {choices}")
        return value

    def table(self, key: str) -> "_Table":
        return _Table(self.get(key, dict) or {}, self._path, self._text, f"{self._prefix}{key}.")
