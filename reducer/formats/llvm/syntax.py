"""LLVM's lexical level: masking, tokens, brackets, and where a type starts and ends.

All editing is done on *masked* text. In it, comments are blank, and each character of a string is
moved to a code point that no decoded file holds. So is the `%` of a named type. A regular
expression then cannot be misled by what a string says, and each `%name` is a value or a label.
"""

import codecs
import re
from functools import lru_cache

_SHIFT = 0xD800  # lone high surrogates
_MASK = {code: _SHIFT + code for code in range(128) if chr(code) != '"'}
_MASK_TABLE = "".join(chr(_MASK.get(code, code)) for code in range(256))
_UNMASK = {masked: code for code, masked in _MASK.items()}

TYPE_SIGIL = chr(_MASK[ord("%")])
NAME = r'(?:[-\w$.]++|"[^"]*+")'
WORD_START = rf"(?<![-\w$.%@!#{TYPE_SIGIL}])"
WORD_END = r"(?![-\w$.:])"
LOCAL = re.compile(rf"%{NAME}")

_STRING_OR_COMMENT = re.compile(r'"([^"]*)"(:?)|;[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_PLAIN_NAME = re.compile(r"[-a-zA-Z$._][-a-zA-Z$._0-9]*")
_BRACKET = re.compile(r"[][(){}<>]")
_BRACKET_OR_COMMA = re.compile(r"[][(){}<>,]")
TOKEN = re.compile(
    rf'\s*+((?:[%@!#{TYPE_SIGIL}]|c(?="))?(?:"[^"]*+"|[-\w$.\\]++(?:(?<=\d[eE])\+\d+)?)|\S)'
)
_TYPE = re.compile(
    r"(?:[ib]\d+|void|ptr|half|b?float|double|(?:ppc_)?fp128|x86_(?:fp80|amx|mmx)|token|label"
    rf"|metadata|target){WORD_END}|[%{TYPE_SIGIL}]{NAME}|(?P<bracket>\[(?=\s*\d+\s*x)|[<{{])"
)
_TYPE_SUFFIX = re.compile(r"\s*(?:\*|addrspace\s*\([^)]*\)|\()")
_ADJOINING = re.compile(r'(?<=[\w)>\]}*])(?=[%@<{\[])|(?<=")(?=[%@])|(?<=[)>\]}*])(?=[-\w])')
_TIGHT = re.compile(r"(?<=[(\[<]) | (?=[,)\]>*])|(?<=addrspace) |(?<=target) ")


def mask(text: str) -> str:
    """Masks the strings and blanks the comments of a text. Every offset stays the same."""
    return _STRING_OR_COMMENT.sub(_masked, text)


def _masked(match: re.Match[str]) -> str:
    string, colon = match.groups()
    if string is None:
        return re.sub(".", " ", match[0]) if "\n" in match[0] else " " * len(match[0])
    is_name = colon or match.string.endswith(("%", "@"), 0, match.start())
    if is_name and _PLAIN_NAME.fullmatch(string):  # %"a" is %a
        return f"{string}{colon}  "
    if string.isascii():  # the same as below, and much quicker
        return f'"{codecs.charmap_decode(string.encode(), "strict", _MASK_TABLE)[0]}"{colon}'
    return f'"{string.translate(_MASK)}"{colon}'


def unmask(code: str) -> str:
    """Restores the strings and the named types of masked code."""
    return code if code.isascii() else code.translate(_UNMASK)


def spaced(code: str) -> str:
    """Returns code with single spaces, and one between any tokens that an edit could join."""
    return " ".join(_ADJOINING.sub(" ", code).split())


def closing(code: str, opening: int) -> int:
    """Returns the offset after the bracket that closes the one at `opening`, or else the end."""
    depth = 0
    for match in _BRACKET.finditer(code, opening):
        depth += 1 if match[0] in "([{<" else -1
        if not depth:
            return match.end()
    return len(code)


def split(code: str) -> list[str]:
    """Splits code at the commas that are outside all brackets."""
    pieces, start, depth = [], 0, 0
    for match in _BRACKET_OR_COMMA.finditer(code):
        if match[0] != ",":
            depth += 1 if match[0] in "([{<" else -1
        elif not depth:
            pieces.append(code[start : match.start()].strip())
            start = match.end()
    last = code[start:].strip()
    return [*pieces, last] if pieces or last else []


def type_end(code: str, start: int) -> int | None:
    """Returns the end of the type that starts at this offset, or None if no type does."""
    if not (match := _TYPE.match(code, start)):
        return None
    end = closing(code, start) if match["bracket"] else match.end()
    while suffix := _TYPE_SUFFIX.match(code, end):
        end = closing(code, suffix.end() - 1) if suffix[0].endswith("(") else suffix.end()
    return end


def type_span(code: str, start: int = 0) -> tuple[int, int] | None:
    """Returns the span of the first type past any keywords and attributes, if it is a known one."""
    while (token := TOKEN.match(code, start)) and token[1][0] not in ",@":
        if end := type_end(code, token.start(1)):
            return token.start(1), end
        if token[1] == "[":
            break
        start = closing(code, token.start(1)) if token[1] == "(" else token.end()
    return None


@lru_cache(maxsize=4096)
def canonical(type_: str) -> str:
    """Returns the one spelling of a type, however it was spaced."""
    return _TIGHT.sub("", " ".join(TOKEN.findall(type_.replace("%", TYPE_SIGIL))))


def first_type(code: str) -> str | None:
    """Returns the canonical spelling of the first type in some code, if it is a known one."""
    span = type_span(code)
    return canonical(code[span[0] : span[1]]) if span else None


def returned_type(type_: str) -> str:
    """Returns the result of a function type: `i32` for `i32 (ptr)`. Any other type stays."""
    if not type_.endswith(")"):
        return type_
    depth = 0
    for offset in reversed(range(len(type_))):
        if type_[offset] == ")":
            depth += 1
        elif type_[offset] == "(":
            depth -= 1
        if not depth:
            before = type_[:offset].rstrip()
            return type_ if before.endswith(("addrspace", "target")) else before
    return type_
