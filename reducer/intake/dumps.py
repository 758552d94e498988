"""Finds the modules in the output of `-print-after-all`, `-print-changed` and their like."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...base.text import encode
from ..formats.llvm import instructions, library
from ..formats.llvm.syntax import NAME, unmask

BANNER = re.compile(r"^(?:[;#] )?\*\*\* ((?:IR|Dump of IR) .*?) \*\*\*:?[ \t]*$", re.MULTILINE)
# The first line that cannot be part of a module.
_END = re.compile(
    r"^(?!(?:define|declare|attributes|target|module asm|uselistorder) |source_filename"
    r"|[\s;@%!$^}]|(?:[-\w$.]+|\"[^\"]*\"): *(?:;|$))",
    re.MULTILINE,
)
# What a function's dump refers to and does not hold: metadata, attribute groups and comdats.
_DANGLING = re.compile(
    r"^ *(?:#dbg_|(?:tail )?call void @llvm\.(?:dbg|experimental\.noalias)\.).*\n|,? ![\w.]+ !\d+"
    r"| #\d+\b| comdat(?:\([^()]*\))?(?= )",
    re.MULTILINE,
)
_CALL = re.compile(rf"^(?>[^@\n]*?\b(?=call |invoke ))([^@\n]*+(@{NAME})\(.*)", re.MULTILINE)
# A log may hold thousands of dumps, and each that is tried costs a few runs of the compiler.
_MOST_TRIED = 24


class Dump(NamedTuple):
    title: str
    line: int
    text: str

    @property
    def is_whole(self) -> bool:
        """Whether it is a module, rather than one function."""
        return self.text.lstrip().startswith("; ModuleID")


def dumps_in(log: str) -> list[Dump]:
    """Lists the distinct dumps of LLVM IR. Those of one loop, and of machine code, are left out."""
    banners = list(BANNER.finditer(log))
    found: dict[str, Dump] = {}
    line, counted = 1, 0  # the line number at the offset `counted`
    for banner, following in zip(banners, [*banners[1:], None], strict=True):
        text = log[banner.end() + 1 : following.start() if following else None]
        if end := _END.search(text):
            text = text[: end.start()]
        line, counted = line + log.count("\n", counted, banner.start()), banner.start()
        if re.search(r"^define ", text, re.MULTILINE):
            found.pop(text, None)
            found[text] = Dump(banner[1], line, text)
    return list(found.values())


def usable(dumps: list[Dump]) -> Iterator[tuple[Dump, bytes]]:
    """Yields the dumps that are worth a try, each with its module.

    The last comes first, since a crash follows it, then the first, and then the rest from the end.
    Invalid ones are passed over, since a tool would only refuse them. If LLVM 22 can read none,
    they may be of a later version, and whole modules are taken as they are.
    """
    order = list(dict.fromkeys([*dumps[-1:], *dumps[:1], *reversed(dumps)]))[:_MOST_TRIED]
    is_any_valid = False
    for dump in order:
        data = encode(dump.text if dump.is_whole else _completed(dump.text))
        if library.objection(data) is None:
            is_any_valid = True
            yield dump, data
    if not is_any_valid:
        yield from ((dump, encode(dump.text)) for dump in order if dump.is_whole)


def _completed(function: str) -> str:
    """Makes a module of one function's dump: declares what it names, and drops its metadata."""
    text = _DANGLING.sub("", function)
    symbols = {name: f"{name} = external global [0 x i8]" for name in re.findall(f"@{NAME}", text)}
    for call, callee in _CALL.findall(text):
        read = instructions.read(call)
        listed = ", ".join(map(str, read.form.types[1 : 1 + read.form.arguments]))
        variadic = re.search(r"\(([^()]*\.\.\.)\) %s", read.form.text)
        parameters = variadic[1] if variadic else listed
        symbols[callee] = unmask(f"declare {read.type} {callee}({parameters})")
    for name in re.findall(rf"^define [^@\n]*(@{NAME})", text, re.MULTILINE):
        symbols.pop(name, None)
    return "\n".join([text.strip("\n"), "", *symbols.values(), ""])
