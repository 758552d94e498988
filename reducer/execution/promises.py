"""Removes the promises that the interpreter does not check, such as `noalias` and `!tbaa`.

A compiler may do anything with a module that breaks a promise, so it is blamed only for what it
does to a module that makes none unchecked. All goes that `allowed.py` does not list. The rest of
the text stays as it was written, with its names, comments and order.
"""

import re
from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

from ..formats.llvm.model import Kind, of_kind, source
from ..formats.llvm.reader import read_module
from ..formats.llvm.syntax import NAME, WORD_END, WORD_START, closing, mask, unmask
from ..formats.ssa.model import Program
from . import allowed
from .module import LOCAL_LINKAGE, is_intrinsic

_BRACKETS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_NODE = r"(?:distinct\s+)?!(?:\d+|\{(?:[^{}]|\{[^{}]*\})*\}|\w+" + _BRACKETS + ")"
_ITEM = re.compile(
    # What is passed over whole, since the words and strings in it are no attributes. The word
    # after an `=` is an opcode or a linkage, and one of a later version must stay.
    rf"[%@$]{NAME}(?:\s*=\s*(?!(?:(?:must)?tail|available_externally|atomicrmw)\b)[a-z]\w*)?"
    rf"|{WORD_START}musttail(?=\s[^\n]*\.\.\.\s*\)[^(\n]*(?:\n|$))"  # it passes its `...` on
    rf"|{WORD_START}atomicrmw\s+(?:volatile\s+)?\w+"
    rf'|{WORD_START}(?:section|partition|gc|code_model|c|asm[\w\s]*"[^"]*"\s*,)\s*"[^"]*"'
    rf"|{WORD_START}(?:syncscope|target|addrspace)\s*{_BRACKETS}|#dbg_\w+\s*{_BRACKETS}"
    # What may be removed.
    rf"|(?P<attachment>(?:,\s*)?!(?P<kind>[-a-zA-Z$._][-\w$.]*)\s*(?P<node>{_NODE}))"
    rf"|{_NODE}"
    r"|(?P<group>#\d+)"
    r'|(?<![!\ud800-\udbff])(?P<string>"[^"]*")(?!\s*[(:])(?:\s*=\s*"[^"]*")?'
    r'|"[^"]*"'
    rf"|{WORD_START}(?P<word>[a-z_]\w*){WORD_END}"
)
_ARGUMENTS = re.compile(rf"\s*{_BRACKETS}|\s*=\s*\w+")
_TYPE_OR_NUMBER = re.compile(r"[ib]\d+|[usf]0x\w+")
_ASSUMED_BUNDLES = re.compile(rf"(@llvm\.assume\s*{_BRACKETS}(?:\s*#\d+)?)(\s*)\[")
_NAMED_FUNCTION = re.compile(rf"(@{NAME})\s*\(")
_GROUP = re.compile(r"#\d+")


class _Permitted(NamedTuple):
    """The attributes that may stay in a piece of code, besides those that may stay anywhere."""

    of_function: frozenset[str] = frozenset()
    of_parameter: frozenset[str] = frozenset()


_BODY = _Permitted()
_DECLARATION = _Permitted(allowed.OF_A_DECLARED_FUNCTION, allowed.OF_A_DECLARED_PARAMETER)
_ENTRY = _Permitted(of_parameter=frozenset(["noalias"]))
"""Each pointer argument of the entry gets a buffer of its own."""


class _Cut(NamedTuple):
    start: int
    end: int
    replacement: str = ""


def without_unchecked(text: str, entry: str) -> tuple[str, list[str]]:
    """Returns the module with its entry made external, and the names of the promises that went."""
    text = with_external_entry(text, entry)
    return stripped(read_module(text, "<input>"), entry)


def with_external_entry(text: str, entry: str) -> str:
    """Takes a local linkage off the entry.

    The entry is called with arguments that the module does not pass, so a compiler must not
    think that it sees every call.
    """
    code = mask(text)
    head = re.search(rf"{WORD_START}define\b[^@]*{re.escape(entry)}\s*\(", code)
    local = head and LOCAL_LINKAGE.search(code, head.start(), head.end() - len(entry))
    return text[: local.start()] + text[local.end() :].lstrip(" ") if local else text


def with_own_definitions(text: str) -> str:
    """Makes a compiler keep the definitions that are `available_externally`.

    It would leave them to a library that has the same ones, and a stand-in is not that library.
    """
    if "available_externally" not in text:
        return text
    found = re.finditer(rf"(?:=|{WORD_START}define)\s+(available_externally){WORD_END}", mask(text))
    return _applied(text, [_Cut(*match.span(1), "linkonce_odr") for match in found])


def stripped(program: Program, entry: str) -> tuple[str, list[str]]:
    """Does as `without_unchecked` does, for a program that has just been read and whose entry is
    external."""
    stripper = _Stripper(program, entry)
    pieces = [(s.key, stripper.of_global(s.op, s.result or "", s.note)) for s in program.globals]
    for function in program.functions:
        text = stripper.of_function(function.name, source(function) or "")
        pieces.append((function.definition.key, text))
    ordered = (text for _, text in sorted(pieces, key=itemgetter(0)))
    return "".join((*ordered, program.form.trailer)), sorted(stripper.gone)


class _Stripper:
    """Removes promises from the pieces of one module, and collects their names in `gone`."""

    def __init__(self, program: Program, entry: str) -> None:
        self.gone: set[str] = set()
        self._program, self._entry = program, entry
        self._groups = {s.result: s.form for s in of_kind(program, Kind.ATTRIBUTES)}
        # A group is written for its most lenient user. Others get their part of it in line.
        self._users: dict[str, _Permitted | None] = {}
        declarations = sorted(
            of_kind(program, Kind.DECLARATION), key=lambda s: is_intrinsic(s.result)
        )
        for s in declarations:
            # LLVM gives an intrinsic its own attributes, whatever the declaration says.
            place = None if is_intrinsic(s.result) else _DECLARATION
            self._users.update(dict.fromkeys(_GROUP.findall(s.form), place))

    def of_global(self, kind: str, name: str, text: str) -> str:
        if kind is Kind.NAMED_METADATA and not allowed.NAMED_METADATA.fullmatch(name[1:]):
            self.gone.add(name)
            return ""
        if kind is Kind.ATTRIBUTES and (place := self._users.get(name, _BODY)) is not None:
            code = mask(text)
            start, end = code.index("{") + 1, code.rindex("}")
            kept = self._without(text[start:end], place.of_function)
            # LLVM refuses an empty group.
            return text[:start] + (kept if kept.strip() else " nounwind ") + text[end:]
        if kind is Kind.DECLARATION and not is_intrinsic(name):
            return self._in_parts(text, _DECLARATION)
        return self._without(text) if kind is Kind.VARIABLE else text

    def of_function(self, name: str, text: str) -> str:
        is_only_called_by_us = name == self._entry and self._uses_of_the_entry() == 1
        return self._in_parts(
            self._without_bundles(text), _ENTRY if is_only_called_by_us else _BODY
        )

    def _uses_of_the_entry(self) -> int:
        codes = [s.form for s in of_kind(self._program, Kind.VARIABLE, Kind.DECLARATION)]
        codes += [mask(source(function) or "") for function in self._program.functions]
        return sum(re.findall(f"@{NAME}", code).count(self._entry) for code in codes)

    def _in_parts(self, text: str, place: _Permitted) -> str:
        """Treats the result, the parameters and the rest of a function each by its own list."""
        code = mask(text)
        name = _NAMED_FUNCTION.search(code)
        assert name, "the reader has found it"
        end = closing(code, name.end() - 1)
        return (
            self._without(text[: name.end()])
            + self._without(text[name.end() : end], place.of_parameter)
            + self._without(text[end:], place.of_function)
        )

    def _without_bundles(self, text: str) -> str:
        """Removes what an `llvm.assume` says in operand bundles, such as an alignment."""
        if "@llvm.assume" not in text:
            return text
        code = mask(text)
        found = _ASSUMED_BUNDLES.finditer(code)
        cuts = [_Cut(match.start(2), closing(code, match.end() - 1)) for match in found]
        if cuts:
            self.gone.add("the bundles of llvm.assume")
        return _applied(text, cuts)

    def _without(self, text: str, also: frozenset[str] = frozenset()) -> str:
        return _applied(text, list(self._cuts(mask(text), also)))

    def _cuts(self, code: str, also: frozenset[str]) -> Iterator[_Cut]:
        """Yields the cuts that remove what may not stay. `also` is what this place
        permits besides."""
        position = 0
        while match := _ITEM.search(code, position):
            position, name = match.end(), None
            if word := match["word"]:
                if _is_grammar(word):
                    continue
                if arguments := _ARGUMENTS.match(code, position):
                    position = arguments.end()
                if not _may_stay(word, code[match.end() : position], also):
                    name = word
            elif match["string"]:
                if not allowed.STRING_ATTRIBUTE.fullmatch(unmask(match["string"][1:-1])):
                    name = unmask(match["string"])
            elif match["attachment"]:
                name = self._forbidden_attachment(match["kind"], match["node"])
            elif match["group"] and (own := self._own_part(match["group"], also)) is not None:
                yield _with_its_space(code, match.start(), position, own)
            if name:
                self.gone.add(name)
                yield _with_its_space(code, match.start(), position)

    def _own_part(self, group: str, also: frozenset[str]) -> str | None:
        """Returns the attributes that replace a group which says more than may be said in this
        place."""
        if group not in self._users or group not in self._groups:
            return None
        whole, place = self._groups[group].partition("{")[2].rpartition("}")[0], self._users[group]
        theirs = whole if place is None else self._without(unmask(whole), place.of_function)
        ours = self._without(unmask(whole), also)
        if ours == unmask(theirs):
            return None
        return re.sub(r"\balignstack=(\d+)", r"alignstack(\1)", ours.strip())

    def _forbidden_attachment(self, kind: str, node: str) -> str | None:
        if not allowed.ATTACHMENT.fullmatch(kind):
            return f"!{kind}"
        hints = self._strings_under(node) if kind == "llvm.loop" else ()
        return next((f"!{hint}" for hint in hints if not allowed.LOOP_HINT.fullmatch(hint)), None)

    def _strings_under(self, code: str) -> Iterator[str]:
        """Yields the strings of a node and of those that it names, but for debug information."""
        definitions, pending, seen = self._program.definitions(), [code], set[str]()
        while pending:
            code = pending.pop()
            yield from map(unmask, re.findall(r'!"([^"]*)"', code))
            for name in sorted(set(re.findall(r"!\d+", code)) - seen):
                seen.add(name)
                if name in definitions and "!DI" not in definitions[name].form:
                    pending.append(definitions[name].form)


def _is_grammar(word: str) -> bool:
    return word in allowed.GRAMMAR or bool(
        _TYPE_OR_NUMBER.fullmatch(word) or allowed.CONVENTION.fullmatch(word)
    )


def _may_stay(word: str, arguments: str, also: frozenset[str]) -> bool:
    if word == "memory" and "write" in arguments:
        return False
    return word in allowed.ANYWHERE or word in also


def _with_its_space(code: str, start: int, end: int, replacement: str = "") -> _Cut:
    """Widens a deletion by the space before it, unless that would join two tokens."""
    if replacement:
        return _Cut(start, end, replacement)
    is_set_apart = code[end : end + 1] in (" ", ",", ")", "\n", "")
    if code[start - 1 : start] == " " and is_set_apart:
        return _Cut(start - 1, end)
    return _Cut(start, end)


def _applied(text: str, cuts: list[_Cut]) -> str:
    pieces, position = [], 0
    for start, end, replacement in cuts:
        pieces += [text[position:start], replacement]
        position = end
    return "".join([*pieces, text[position:]])
