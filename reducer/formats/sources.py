"""Tells a log that holds a module from MIR, MLIR or source code with a line that looks like one."""

import re

from . import brackets

_SUFFIX = re.compile(
    r"\.(?:c|h|i|cc|cp|cpp|cxx|c\+\+|cppm|hh|hpp|hxx|ii|inc|m|mm|cu|cuh|hip|cl|ispc|glsl|vert|"
    r"frag|comp|geom|tesc|tese|mesh|task|rgen|rchit|rahit|rmiss|rint|rcall|hlsl|hlsli|fx|"
    r"slang|metal|wgsl|rs|go|swift|zig|java|cs|js|ts|py|td|mir|mlir)$"
)
_MIR = re.compile(r"^(?:---|body:)[ \t]+\|[-+]?[ \t]*$", re.MULTILINE)
_SOURCE_LINE = re.compile(
    r"^(?:#[ \t]*(?:include|define|version|pragma|ifn?def)\b|# Machine code for function "
    r"|(?:typedef|struct|class|enum|namespace|template|using|cbuffer|layout)\b[^\n]*[;{][ \t]*$"
    r"|(?:module|\w+\.(?:func|module)) [^\n]*\{[ \t]*$)",
    re.MULTILINE,
)
_C_STATEMENT = re.compile(r"[^\n;]*[^\s;];[ \t]*(?://.*)?$", re.MULTILINE)
# Brackets that enclose the opening line are sought within this many characters on each side. That
# is more than a source file has, and spares a scan of the whole of a huge log.
_NEAR = 1 << 20


def holds_opening(text: str, start: int, path: str, is_named_as_module: bool) -> bool:
    """Whether the line at `start` is part of other code, even if a module can be read from it."""
    if _MIR.search(text, 0, start):
        return True
    if is_named_as_module or not text[:start].strip():
        return False
    if _is_named_as_source(path):
        return any(line.strip()[:1] not in ";#" for line in text[:start].split("\n"))
    near = text[max(0, start - _NEAR) : start]
    data = (near + text[start : start + _NEAR]).encode("ascii", "replace")
    return any(group.start < len(near) < group.end for group in brackets.scan(data))


def resembles_source(text: str, start: int, path: str) -> bool:
    """Whether a text from which no module can be read is other code, not a broken module."""
    if _is_named_as_source(path) or _SOURCE_LINE.match(text.lstrip()):
        return True
    is_declaration = text[start:].lstrip().startswith(("Op", "Graph", "module;"))
    return is_declaration and bool(
        "OpCapability " not in text
        and (_SOURCE_LINE.search(text) or ("%" not in text and _C_STATEMENT.match(text, start)))
    )


def _is_named_as_source(path: str) -> bool:
    return bool(_SUFFIX.search(path.lower()))
