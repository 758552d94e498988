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
from ..oracles.gates.files import objection
from ..oracles.gates.promises import Gate
from .outputs import OUTPUTS

VERSION = 2
MAX_BYTES = 1 << 20
INPUTS = tuple(suffix[1:] for suffix in FORMS)
_BUNDLING = ("ll", "mlir", "cpp")
"""The inputs of which one file can hold many cases."""
_BATCHED_OUTPUTS = ("ll", "bc", "so", "o")
_LLVM = ("ll", "bc")
_EXTENSION = re.compile(r"\.?\w{1,16}")
_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w*)\}")
"""After a `$`, a name in braces is a variable of the shell's."""


class InvalidDescription(BadInput):
    """A target's file is not one that this version can read."""


class Step(Record, frozen=True):
    """A `[[stage]]` table."""

    name: str
    command: str
    output: str | None = None
    gates: tuple[str, ...] = ()


class Description(Record, frozen=True):
    """Each field is a key of the file."""

    input: str
    command: str | None = None
    validator: str | None = None
    output: str | None = None
    run: str | None = None
    lowers: str | None = None
    gates: tuple[str, ...] = ()
    version_command: str | None = None
    profiles: tuple[str, ...] = ()
    reducible: bool | None = None
    """By default true only for OpenCL C, which leaves other graphs to the implementation."""
    invalid_status: int | None = None
    timeout: float = 10.0
    platform: str | None = None
    """For LLVM IR. By default the one that suits the output, or else the host."""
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
    found = _with_defaults(file.read(Description, VERSION))
    _check_values(file, found)
    _check_commands(file, found)
    _check_lowering(file, found)
    _check_output(file, found)
    _check_batch(file, found)
    _check_gates(file, found)
    return found


def _with_defaults(found: Description) -> Description:
    input_ = found.input.lstrip(".").lower()
    output = (found.output or "").lstrip(".").lower() or None
    if found.lowers:
        found = replace(found, profiles=found.profiles or ("coroutines",))
        written = [step.output.lstrip(".").lower() for step in found.stage if step.output]
        output = output or [input_, *written][-1]
    reducible, platform = found.reducible, found.platform
    if reducible is None:
        reducible = input_ == "cl" and "irreducible" not in found.profiles
    if platform is None and input_ in _LLVM and output in OUTPUTS:
        platform = OUTPUTS[output].platforms[0]
    profiles = found.profiles or (REDUCIBLE_PROFILES if reducible else ("mixed",))
    return replace(
        found,
        input=input_,
        output=output,
        reducible=reducible,
        platform=platform,
        profiles=profiles,
    )


def _check_values(file: TomlFile, found: Description) -> None:
    check, status = file.check, found.invalid_status
    check("input", found.input in INPUTS, f"must be one of {', '.join(INPUTS)}")
    is_known = found.platform in (None, *PLATFORMS)
    check("platform", is_known, f"must be one of {', '.join(PLATFORMS)}")
    is_known = set(found.profiles) <= set(PROFILE_NAMES)
    check("profiles", is_known, f"may hold only {', '.join(PROFILE_NAMES)}")
    for name in found.without or ():
        cause = f"has {name!r}, which is no feature or type; choose from {', '.join(LACKABLE)}"
        check("without", name in LACKABLE, cause)
    check("timeout", 0 < found.timeout <= 86_400, "must be above 0, and at most a day")
    check("llvm", 14 <= found.llvm < 1000, "must be a major version of LLVM, from 14 on")
    check("invalid_status", status is None or 0 < status < 126, "must be from 1 to 125")


def _check_commands(file: TomlFile, found: Description) -> None:
    check = file.check
    check("command", found.stage or found.command is not None, "is missing, and so is a [[stage]]")
    check("command", not found.stage or found.command is None, "does not go with [[stage]] tables")
    keys = ("command", "validator", "run", "version_command")
    commands = {key: getattr(found, key) for key in keys}
    taken = {"", "validator"}
    if found.run:
        taken.add("run")
    for k, step in enumerate(found.stage):
        commands[f"stage[{k}].command"] = step.command
        check(f"stage[{k}].name", step.name not in taken, "must be a name that no other stage has")
        taken.add(step.name)
        is_extension = _EXTENSION.fullmatch(step.output or "out")
        check(f"stage[{k}].output", is_extension, "must be an extension, such as ll")
    for key, command in commands.items():
        if command is None:
            continue
        check(key, command.strip() and "\0" not in command, "must be a command")
        for name in _PLACEHOLDER.findall(command):
            cause = f"has {{{name}}}, but knows only {{input}}, {{output}} and {{here}}"
            cause += "; to keep the braces for a program, put a space or '' between them"
            check(key, name in ("input", "output", "here"), cause)
    if "input" in (names := _PLACEHOLDER.findall(found.validator or "")):
        cause = "has {input}, which is the compiler's input; the file to validate is {output}"
        check("validator", "output" in names, cause)
        cause = "has {input}, but after [[stage]] tables only {output} is left for it to read"
        check("validator", not found.stage, cause)
    if found.run:
        names = _PLACEHOLDER.findall(found.run)
        check("run", "input" not in names, "has {input}, but the file to run is {output}")
        cause = "must name {output}, the file to run; its standard input holds the buffers"
        check("run", "output" in names, cause)


def _check_lowering(file: TomlFile, found: Description) -> None:
    if found.lowers is None:
        return
    check, formats = file.check, ("cfg", "xir", *_LLVM)
    check("lowers", found.lowers == "coroutines", 'must be "coroutines"')
    cause = f"must be one of {', '.join(formats)} for a compiler that lowers coroutines"
    check("input", found.input in formats, cause)
    check("output", found.output in formats, cause)
    cause = "does not go with `lowers`, since cfgcut runs the stages itself, on the host"
    check("run", found.run is None, cause)
    check("platform", found.platform in (None, "host"), cause)
    check("batch", found.batch == 1, "does not go with `lowers`")
    check("gates", not found.gates, "does not go with `lowers`")
    for k, step in enumerate(found.stage):
        check(f"stage[{k}].gates", not step.gates, "does not go with `lowers`")
    suspends = {"coroutines", "mixed"}.intersection(found.profiles)
    check("profiles", suspends, "must have coroutines or mixed, or no case would suspend")


def _check_output(file: TomlFile, found: Description) -> None:
    check = file.check
    if found.lowers or (found.output is None and found.run is None):
        return
    cause = "is dot, which computes nothing, so the output cannot be run; try cfg"
    check("input", found.input != "dot", cause)
    if found.run or found.output is None:
        is_extension = _EXTENSION.fullmatch(found.output or "out")
        check("output", is_extension, "must be an extension, such as js")
        return
    cause = f'must be one of {", ".join(OUTPUTS)}; to run any other, add run = "COMMAND"'
    check("output", found.output in OUTPUTS, cause)
    platforms = OUTPUTS[found.output].platforms if found.input in _LLVM else ("host",)
    cause = f"must be {' or '.join(platforms)} for {found.input} to be run as {found.output}"
    check("platform", found.platform in (None, *platforms), cause)


def _check_batch(file: TomlFile, found: Description) -> None:
    check = file.check
    check("batch", 0 < found.batch <= 1024, "must be from 1 to 1024")
    if found.batch == 1:
        return
    cause = f"needs an input that holds many cases: {', '.join(_BUNDLING)}"
    check("batch", found.input in _BUNDLING, cause)
    check("batch", found.platform != "vulkan", "does not go with `vulkan`")
    cause = f"needs `run`, or an output that holds many cases: {', '.join(_BATCHED_OUTPUTS)}"
    check("batch", found.run or found.output in (None, *_BATCHED_OUTPUTS), cause)


def _check_gates(file: TomlFile, found: Description) -> None:
    suffix = found.input
    for k, step in enumerate(found.stage):
        source, suffix = suffix, (step.output or suffix).lstrip(".")
        if k == len(found.stage) - 1:
            suffix = found.output or (step.output or "").lstrip(".")
        _check_gates_of(file, f"stage[{k}].gates", step.gates, source, suffix)
    output = suffix if found.stage else found.output
    _check_gates_of(file, "gates", found.gates, found.input, output)


def _check_gates_of(
    file: TomlFile, key: str, names: tuple[str, ...], source: str, output: str | None
) -> None:
    for name in names:
        cause = f"has {name!r}, which is no gate; choose from {', '.join(Gate)}"
        file.check(key, name in list(Gate), cause)
        cause = 'needs to know the format to read; add output = "cfg", "xir" or "spv"'
        file.check(key, output, cause)
        cause = objection(Gate(name), source, output or "") or ""
        file.check(key, not cause, f"has {name!r}, which {cause}")
