"""Reads the TOML file in which a user describes a compiler. Every error has its line."""

import re
import tomllib
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from ....compiler.errors import UserError
from ...generator import PROFILE_NAMES
from ..preconditions import REDUCIBLE_PROFILES

VERSION = 1
MAX_BYTES = 1 << 20

INPUTS = ("ll", "bc", "spv", "spvasm", "wgsl", "cfg", "xir", "dot")
PLATFORMS = ("host", "vulkan", "amdgpu", "nvptx", "wasm32")
# For each format that can be run, the inputs whose calling convention it keeps.
OUTPUTS = {
    "ll": ("ll", "bc"),
    "bc": ("ll", "bc"),
    "spv": ("spv", "spvasm", "wgsl"),
    "cfg": ("cfg",),
}

_TYPES = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    list: "a list",
}
_PLACE = re.compile(r" \(at (?:line (\d+), column (\d+)|end of document)\)$")
T = TypeVar("T")
U = TypeVar("U")


class InvalidDescription(UserError):
    def __init__(self, cause: str, path: str, line: int = 1, column: int = 1) -> None:
        super().__init__(cause, path, line, column)

    def __str__(self) -> str:
        cause, path, line, column = self.args
        return f"{path}:{line}:{column}: {cause}"


@dataclass(frozen=True, slots=True)
class Description:
    """Each field is a key of the file."""

    input: str
    command: str
    validator: str | None = None
    output: str | None = None
    version_command: str | None = None
    profiles: tuple[str, ...] = ("mixed",)
    reducible: bool = False
    invalid_status: int | None = None
    timeout: float = 10.0
    platform: str = "host"
    llvm: int = 22


def load_description(path: Path) -> Description:
    with path.open("rb") as file:
        return parse_description(file.read(MAX_BYTES + 1), str(path))


def parse_description(data: bytes, path: str) -> Description:
    keys = _Keys(data, path)
    version = keys.get("version", int, VERSION)
    keys.check("version", version == VERSION, f"is {version}, and this cfgcut reads {VERSION}")
    found = Description(
        input=keys.require("input", f"one of {', '.join(INPUTS)}").lstrip("."),
        command=keys.require("command", 'such as "mycc {input} -o {output}"'),
        validator=keys.get("validator", str, None),
        output=(keys.get("output", str, None) or "").lstrip(".") or None,
        version_command=keys.get("version_command", str, None),
        profiles=tuple(keys.get("profiles", list, ())),
        reducible=bool(keys.get("reducible", bool, False)),
        invalid_status=keys.get("invalid_status", int, None),
        timeout=keys.get("timeout", float, 10.0),
        platform=keys.get("platform", str, "host"),
        llvm=keys.get("llvm", int, 22),
    )
    _check(found, keys)
    usual = REDUCIBLE_PROFILES if found.reducible else ("mixed",)
    return replace(found, profiles=found.profiles or usual)


def _check(found: Description, keys: "_Keys") -> None:
    keys.check("input", found.input in INPUTS, f"must be one of {', '.join(INPUTS)}")
    keys.check("platform", found.platform in PLATFORMS, f"must be one of {', '.join(PLATFORMS)}")
    known = all(profile in PROFILE_NAMES for profile in found.profiles)
    keys.check("profiles", known, f"may hold only {', '.join(PROFILE_NAMES)}")
    keys.check("timeout", 0 < found.timeout <= 86_400, "must be above 0, and at most a day")
    keys.check("llvm", 14 <= found.llvm < 1000, "must be a major version of LLVM, from 14 on")
    status = found.invalid_status
    keys.check("invalid_status", status is None or 0 < status < 126, "must be from 1 to 125")
    for key in ("command", "validator", "version_command"):
        command = getattr(found, key)
        if command is not None:
            keys.check(key, bool(command.strip()) and "\0" not in command, "must be a command")
            stray = re.search(r"(?<!\$)\{(?!(?:input|output|here)\})\w*\}", command)
            cause = f"has {stray and stray[0]}, but knows only {{input}}, {{output}} and {{here}}"
            keys.check(key, not stray, cause)
    if found.output is not None:
        keys.check("output", found.output in OUTPUTS, f"must be one of {', '.join(OUTPUTS)}")
        inputs = OUTPUTS[found.output]
        keys.check("output", found.input in inputs, f"can be run only from {' or '.join(inputs)}")
        keys.check("platform", found.platform == "host", "must be host for the output to be run")


class _Keys:
    def __init__(self, data: bytes, path: str) -> None:
        self._path = path
        if len(data) > MAX_BYTES:
            raise InvalidDescription(f"a description is at most {MAX_BYTES:,} bytes", path)
        try:
            self._text = data.decode("utf-8-sig")
            self._table: dict[str, Any] = tomllib.loads(self._text)
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise InvalidDescription("not UTF-8", path, line) from None
        except (ValueError, RecursionError) as error:
            place = _PLACE.search(str(error))
            line = int(place[1]) if place and place[1] else self._text.count("\n") + 1
            column = int(place[2]) if place and place[2] else len(self._text.split("\n")[-1]) + 1
            cause = f"not valid TOML: {_PLACE.sub('', str(error))}"
            raise InvalidDescription(cause, path, line, column) from None
        known = ("version", *[field.name for field in fields(Description)])
        if self._table.get("version", VERSION) == VERSION:
            for key in self._table:
                self.check(key, key in known, f"is not a key; the keys are {', '.join(known)}")

    def get(self, key: str, kind: type[T], default: U) -> T | U:
        if key not in self._table:
            return default
        value = self._table[key]
        if kind is float and type(value) is int and abs(value) < 1 << 63:
            value = float(value)
        self.check(key, type(value) is kind, f"must be {_TYPES[kind]}")
        return cast(T, value)

    def require(self, key: str, hint: str) -> str:
        self.check(key, key in self._table, f"is missing; it is {hint}")
        return self.get(key, str, "")

    def check(self, key: str, holds: bool, cause: str) -> None:
        if holds:
            return
        match = re.search(
            rf"""^[ \t\[]*(["']?{re.escape(key)})["']?[ \t]*[=.\]]""", self._text, re.M
        )
        at = match.start(1) if match else 0
        line, column = self._text.count("\n", 0, at) + 1, at - self._text.rfind("\n", 0, at)
        raise InvalidDescription(f"{key!r} {cause}", self._path, line, column)
