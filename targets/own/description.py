"""Reads the TOML file in which a user describes a compiler. Every error has its line."""

import re
from pathlib import Path

from msgspec.structs import replace

from ...base.errors import BadInput
from ...base.files import read_bytes
from ...base.records import Record, TomlFile
from ...compiler.compiling import PLATFORMS
from ...compiler.ir.features import LACKABLE, PROFILE_NAMES
from ..chain.definition import REDUCIBLE_PROFILES
from ..forms import FORMS

VERSION = 2
MAX_BYTES = 1 << 20
INPUTS = tuple(suffix[1:] for suffix in FORMS)
# For each format that can be run, the inputs whose calling convention it keeps.
OUTPUTS = {
    "ll": ("ll", "bc", "c"),
    "bc": ("ll", "bc", "c"),
    "spv": ("spv", "spvasm", "wgsl", "glsl", "hlsl"),
    "cfg": ("cfg",),
}


class InvalidDescription(BadInput):
    """A target's file is not one that this version can read."""


class Step(Record, frozen=True):
    """A `[[stage]]` table."""

    name: str
    command: str
    output: str | None = None


class Description(Record, frozen=True):
    """Each field is a key of the file."""

    input: str
    command: str | None = None
    validator: str | None = None
    output: str | None = None
    version_command: str | None = None
    profiles: tuple[str, ...] = ()
    reducible: bool | None = None
    """By default true only for OpenCL C, which leaves other graphs to the implementation."""
    invalid_status: int | None = None
    timeout: float = 10.0
    platform: str = "host"
    llvm: int = 22
    version: int = 1
    stage: tuple[Step, ...] = ()
    batch: int = 1
    without: tuple[str, ...] | None = None
    """By default, what the input's standard language lacks."""


def load_description(path: Path) -> Description:
    return parse_description(read_bytes(path, InvalidDescription, MAX_BYTES), str(path))


def parse_description(data: bytes, path: str) -> Description:
    file = TomlFile(data, path, InvalidDescription)
    found = file.read(Description, VERSION)
    found = replace(found, input=found.input.lstrip(".").lower())
    if found.reducible is None:
        is_asked_for = "irreducible" in found.profiles
        found = replace(found, reducible=found.input == "cl" and not is_asked_for)
    found = replace(
        found,
        output=(found.output or "").lstrip(".").lower() or None,
        profiles=found.profiles or (REDUCIBLE_PROFILES if found.reducible else ("mixed",)),
    )
    check, status = file.check, found.invalid_status
    check("input", found.input in INPUTS, f"must be one of {', '.join(INPUTS)}")
    check("platform", found.platform in PLATFORMS, f"must be one of {', '.join(PLATFORMS)}")
    known = set(found.profiles) <= set(PROFILE_NAMES)
    check("profiles", known, f"may hold only {', '.join(PROFILE_NAMES)}")
    for name in found.without or ():
        cause = f"has {name!r}, which is no feature or type; choose from {', '.join(LACKABLE)}"
        check("without", name in LACKABLE, cause)
    check("timeout", 0 < found.timeout <= 86_400, "must be above 0, and at most a day")
    check("llvm", 14 <= found.llvm < 1000, "must be a major version of LLVM, from 14 on")
    check("invalid_status", status is None or 0 < status < 126, "must be from 1 to 125")
    check("batch", 0 < found.batch <= 1024, "must be from 1 to 1024")
    check("batch", found.batch == 1 or found.input == "ll", "needs `ll` input, to hold many cases")
    check("batch", found.batch == 1 or found.platform != "vulkan", "does not go with `vulkan`")
    check("command", found.stage or found.command is not None, "is missing, and so is a [[stage]]")
    check("command", not found.stage or found.command is None, "does not go with [[stage]] tables")
    commands = {key: getattr(found, key) for key in ("command", "validator", "version_command")}
    taken = {"", "validator"}
    for k, step in enumerate(found.stage):
        commands[f"stage[{k}].command"] = step.command
        check(f"stage[{k}].name", step.name not in taken, "must be a name that no other stage has")
        taken.add(step.name)
        is_suffix = re.fullmatch(r"\.?\w{1,16}", step.output or "out")
        check(f"stage[{k}].output", is_suffix, "must be an extension, such as ll")
    for key, command in commands.items():
        if command is not None:
            check(key, command.strip() and "\0" not in command, "must be a command")
            stray = re.search(r"(?<!\$)\{(?!(?:input|output|here)\})\w*\}", command)
            cause = f"has {stray and stray[0]}, but knows only {{input}}, {{output}} and {{here}}"
            check(key, not stray, cause)
    if found.validator and _names("input", found.validator):
        cause = "has {input}, which is the compiler's input; the file to validate is {output}"
        check("validator", _names("output", found.validator), cause)
        cause = "has {input}, but after [[stage]] tables only {output} is left for it to read"
        check("validator", not found.stage, cause)
    if found.output is not None:
        check("output", found.output in OUTPUTS, f"must be one of {', '.join(OUTPUTS)}")
        inputs = OUTPUTS[found.output]
        check("output", found.input in inputs, f"can be run only from {' or '.join(inputs)}")
        check("platform", found.platform == "host", "must be host for the output to be run")
    return found


def _names(placeholder: str, command: str) -> bool:
    """Whether a command has `{placeholder}`. After a `$`, that is a variable of the shell's."""
    return bool(re.search(rf"(?<!\$)\{{{placeholder}\}}", command))
