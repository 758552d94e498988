"""LLVM's lexical level: masking, brackets and types.

All editing is done on masked text, in which comments are blank and each character of a string is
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
_TYPE_WORD = (
    r"[ib]\d+|void|ptr|half|b?float|double|(?:ppc_)?fp128|x86_(?:fp80|amx|mmx)"
    r"|token|label|metadata|target"
)
_TYPE_START = re.compile(
    rf"{WORD_START}(?:(?:{_TYPE_WORD}){WORD_END}|{TYPE_SIGIL}{NAME})|\[(?=\s*\d+\s*x)|[<{{(]"
    r"|(?P<operand>[,%@\[])"
)
_TYPE_SUFFIX = re.compile(r"\s*(?:\*|addrspace\s*\([^)]*\)|\()")
_LAST_WORD = re.compile(rf"{WORD_START}[a-z]\w*\Z")
_FINAL_WORD = re.compile(
    r"(?:true|false|null|none|undef|poison|zeroinitializer|unordered|monotonic|acquire|release"
    r"|acq_rel|seq_cst|ret\s+void|unreachable|caller|opaque)\Z"
)
_INNER_WORD = re.compile(
    rf"(?:{_TYPE_WORD}|to|unwind|cleanup|catch|filter|align|addrspace|x|syncscope|section|comdat"
    r"|global|constant|(?:local_)?unnamed_addr|no[a-z]+|signext|zeroext|inreg"
    rf"|readonly|readnone|writeonly|convergent|memory|range|captures|dereferenceable\w*){WORD_END}"
)
_INTEGER = re.compile(r"i\d+")


def mask(text: str) -> str:
    """Keeps every offset."""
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
    return code if code.isascii() else code.translate(_UNMASK)


def closing(code: str, opening: int) -> int:
    """The offset after the bracket that closes the one at `opening`, or the length."""
    depth = 0
    for match in _BRACKET.finditer(code, opening):
        depth += 1 if match[0] in "([{<" else -1
        if not depth:
            return match.end()
    return len(code)


def split(code: str) -> list[str]:
    """At the commas that are outside all brackets."""
    pieces, start, depth = [], 0, 0
    for match in _BRACKET_OR_COMMA.finditer(code):
        if match[0] != ",":
            depth += 1 if match[0] in "([{<" else -1
        elif not depth:
            pieces.append(code[start : match.start()].strip())
            start = match.end()
    last = code[start:].strip()
    return [*pieces, last] if pieces or last else []


def continues(code: str, start: int) -> bool:
    """Whether the word at `start` belongs to the statement before it, despite a line break."""
    before = code[max(0, start - 200) : start].rstrip()
    if _INNER_WORD.match(code, start) or _FINAL_WORD.match(code[start:].split(None, 1)[0]):
        return True
    return _LAST_WORD.search(before) is not None and not _FINAL_WORD.search(before)


def type_span(code: str, start: int = 0) -> tuple[int, int] | None:
    """Where the first type stands, past any keywords and attributes. None if it is unknown."""
    while match := _TYPE_START.search(code, start):
        if match["operand"]:
            return None
        if match[0] != "(":
            break
        start = closing(code, match.start())
    else:
        return None
    end = closing(code, match.start()) if match[0] in "[<{" else match.end()
    while suffix := _TYPE_SUFFIX.match(code, end):
        end = closing(code, suffix.end() - 1) if suffix[0].endswith("(") else suffix.end()
    return match.start(), end


def first_type(code: str) -> str | None:
    span = type_span(code)
    return " ".join(code[span[0] : span[1]].split()) if span else None


def returned_type(type_: str) -> str:
    """What a function type returns. Any other type is left as it is."""
    if not type_.endswith(")"):
        return type_
    depth = 0
    for offset in reversed(range(len(type_))):
        depth += (type_[offset] == ")") - (type_[offset] == "(")
        if not depth:
            before = type_[:offset].rstrip()
            return type_ if before.endswith(("addrspace", "target")) else before
    return type_


def is_integer(type_: str | None) -> bool:
    return type_ is not None and _INTEGER.fullmatch(type_) is not None


@lru_cache(maxsize=1024)
def zero(type_: str | None) -> str | None:
    """A defined constant, where the type has one."""
    if type_ is None or type_ in ("void", "token", "label", "metadata", "x86_amx", "x86_mmx"):
        return None
    if is_integer(type_):
        return "false" if type_ == "i1" else "0"
    if type_.startswith("ptr") or type_.endswith("*"):
        return "null"
    if "target(" in type_:
        return "poison"
    return "0.0" if type_ in ("half", "bfloat", "float", "double") else "zeroinitializer"
