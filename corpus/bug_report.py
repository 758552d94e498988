"""Writes a fixture as a Markdown report, ready to file against the compiler."""

import re

from .fixture import Fixture

_LONGEST_QUOTE = 20_000
"""A longer file is attached, and longer output is cut, so that the report fits in an issue."""
_LANGUAGES = {"ll": "llvm", "cl": "c", "cu": "cuda"} | {
    name: name for name in ("c", "glsl", "hlsl", "wgsl", "mlir")
}
"""By a file's extension, the language to name on its code fence."""


def bug_report(fixture: Fixture) -> str:
    """Returns the text of `report.md`, for a fixture that has a reproducer."""
    title = fixture.summary or ": ".join(filter(None, (fixture.kind, fixture.signature)))
    parts = [f"# {_inline(title or 'Failure')}"]
    if fixture.target_version:
        parts.append(f"Seen with {_inline(fixture.target_version)}.")
    if fixture.upstream:
        parts.append(f"Related report: {_inline(fixture.upstream)}")
    parts.append("## To reproduce")
    for name, data in fixture.reproducer_files:
        if b"\0" in data or len(data) > _LONGEST_QUOTE or name.endswith(".py"):
            parts.append(f"`{name}` is attached ({len(data):,} bytes).")
        else:
            language = _LANGUAGES.get(name.rpartition(".")[2], "")
            parts += [f"`{name}`:", _fenced(data.decode(errors="replace"), language)]
    parts += ["This exits with 0 once the bug is fixed:", _fenced(fixture.reproducer_command, "sh")]
    if fixture.output:
        parts += ["## What happens", _fenced(fixture.output[:_LONGEST_QUOTE])]
    if fixture.diagnosis:
        parts += ["## Diagnosis", _fenced(fixture.diagnosis)]
    if fixture.before and fixture.after:
        sizes = f"{fixture.before.blocks:,} blocks to {fixture.after.blocks:,}"
        parts.append(f"Reduced by cfgcut from {sizes}.")
    return "\n\n".join(parts) + "\n"


def _inline(text: str) -> str:
    """Returns text on one line, with all that Markdown would act on escaped."""
    return re.sub(r"([\\`*_<>\[\]&])", r"\\\1", " ".join(text.split()))


def _fenced(text: str, language: str = "") -> str:
    """Returns a code block whose fence is longer than any run of backticks in the text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
