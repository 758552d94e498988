"""Writes a fixture as a Markdown report, ready to file against the compiler."""

import re
import shlex

from .fixture import Fixture
from .record import ARTIFACTS, REPRODUCER, file_name

_LONGEST_QUOTE = 20_000
"""A longer file is attached, and longer output is cut, so that the report fits in an issue."""
_LANGUAGES = {"ll": "llvm", "cl": "c", "cu": "cuda"} | {
    name: name for name in ("c", "glsl", "hlsl", "wgsl", "mlir")
}
"""By a file's extension, the language to name on its code fence."""


def bug_report(fixture: Fixture) -> str:
    """Returns the text of `report.md`."""
    title = fixture.summary or ": ".join(filter(None, (fixture.kind, fixture.signature)))
    parts = [f"# {_inline(title or 'Failure')}"]
    if fixture.target_version:
        parts.append(f"Seen with {_inline(fixture.target_version)}.")
    if fixture.upstream:
        parts.append(f"Related report: {_inline(fixture.upstream)}")
    parts += ["## To reproduce", *_how_to_reproduce(fixture)]
    if fixture.output:
        parts += ["## What happens", _fenced(fixture.output[:_LONGEST_QUOTE])]
    shown = dict(fixture.reproducer_files) if fixture.reproducer_command else {}
    if not shown:
        shown[file_name("module", fixture.module)] = fixture.module.data
    if files := [(name, data) for name, data in fixture.artifacts if data not in shown.values()]:
        parts.append("## The compiler's files")
        parts += [_quoted(f"{ARTIFACTS}/{name}", data) for name, data in files]
    if fixture.diagnosis:
        parts += ["## Diagnosis", _fenced(fixture.diagnosis)]
    if fixture.before and fixture.after:
        sizes = f"{fixture.before.blocks:,} blocks to {fixture.after.blocks:,}"
        parts.append(f"Reduced by cfgcut from {sizes}.")
    return "\n\n".join(parts) + "\n"


def _how_to_reproduce(fixture: Fixture) -> list[str]:
    """Returns the paragraphs with the input and the command. One that needs no cfgcut is best."""
    if fixture.reproducer_command:
        files = [_quoted(name, data) for name, data in fixture.reproducer_files]
        where = f", run in `{REPRODUCER}/`," if fixture.checkout else ""
        command = fixture.reproducer_command
    else:
        files = [_quoted(file_name("module", fixture.module), fixture.module.data)]
        where, command = ", run in the fixture's folder,", fixture.command
        if not command and fixture.judge:
            option = f"--{fixture.judge.option}"
            command = shlex.join(["cfgcut", "replay", ".", option, fixture.judge.command])
    if not command:
        return files
    return [*files, f"This{where} exits with 0 once the bug is fixed:", _fenced(command, "sh")]


def _quoted(name: str, data: bytes) -> str:
    """Returns a file with its name, or only its name and size if it is not fit to be read here."""
    if b"\0" in data or len(data) > _LONGEST_QUOTE or name.endswith(".py"):
        return f"`{name}` is attached ({len(data):,} bytes)."
    language = _LANGUAGES.get(name.rpartition(".")[2], "")
    return f"`{name}`:\n\n{_fenced(data.decode(errors='replace'), language)}"


def _inline(text: str) -> str:
    """Returns text on one line, with all that Markdown would act on escaped."""
    return re.sub(r"([\\`*_<>\[\]&])", r"\\\1", " ".join(text.split()))


def _fenced(text: str, language: str = "") -> str:
    """Returns a code block whose fence is longer than any run of backticks in the text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
