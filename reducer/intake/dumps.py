"""The modules in the output of `-print-after-all`, `-print-changed` and their like."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...base.text import encode
from ..formats.llvm import instructions, library
from ..formats.llvm.syntax import NAME, unmask

BANNER = re.compile(r"^(?:[;#] )?\*\*\* ((?:IR|Dump of IR) .*?) \*\*\*:?[ \t]*$", re.MULTILINE)
_END = re.compile(
    r"^(?!(?:define|declare|attributes|target|module asm|uselistorder) |source_filename"
    r"|[\s;@%!$^}]|(?:[-\w$.]+|\"[^\"]*\"): *(?:;|$))",
    re.MULTILINE,
)
_DANGLING = re.compile(
    r"^ *(?:#dbg_|(?:tail )?call void @llvm\.(?:dbg|experimental\.noalias)\.).*\n|,? ![\w.]+ !\d+"
    r"| #\d+\b| comdat(?:\([^()]*\))?(?= )",
    re.MULTILINE,
)
_CALL = re.compile(rf"^(?>[^@\n]*?\b(?=call |invoke ))([^@\n]*+(@{NAME})\(.*)", re.MULTILINE)
_MOST_TRIED = 24


class Dump(NamedTuple):
    title: str
    line: int
    text: str

    @property
    def is_whole(self) -> bool:
        return self.text.lstrip().startswith("; ModuleID")


def dumps_in(log: str) -> list[Dump]:
    """The distinct dumps of LLVM IR. Those of one loop, and of machine code, are left out."""
    banners, found, line, counted = list(BANNER.finditer(log)), dict[str, Dump](), 1, 0
    for banner, following in zip(banners, [*banners[1:], None], strict=True):
        text = log[banner.end() + 1 : following.start() if following else None]
        text = text[: end.start()] if (end := _END.search(text)) else text
        line, counted = line + log.count("\n", counted, banner.start()), banner.start()
        if re.search(r"^define ", text, re.MULTILINE):
            found.pop(text, None)
            found[text] = Dump(banner[1], line, text)
    return list(found.values())


def usable(dumps: list[Dump]) -> Iterator[tuple[Dump, bytes]]:
    """The likeliest first: the last, which a crash follows, then the first, then the rest.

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
