"""Splits LLVM's text into top-level entities, whose sources add up to the file."""

import re
from collections import Counter

from ...errors import FormatError
from ..ssa.model import Function, Program, Statement, prime
from .bodies import BodyReader
from .library import Verifier
from .model import UNKNOWN, Kind, ModuleForm, entity, source
from .syntax import NAME, TYPE_SIGIL, WORD_END, WORD_START, closing, mask, spaced, unmask

# Matches any line that can be a module's first.
OPENING = (
    r"; ModuleID = |source_filename *=|target (?:datalayout|triple) *=|module asm \""
    rf"|(?:define|declare) [^\n@]*+@{NAME} *\(|attributes #\d+ *=|%{NAME} *= *type\b"
    rf"|\${NAME} *= *comdat\b|@{NAME} *=[^\n]*\b(?:global|constant|alias|ifunc) "
    r"|![-\w$.]+ *= *(?:distinct )?!"
)
# Matches a line that a module has at most once.
ONCE = r"; ModuleID = "

_ENTITY = re.compile(
    rf"(?=[@%!$^adtsmu])(?:(?P<name>(?:[@%!^]|{WORD_START}\$)(?:[-\w$.\\]++|\"[^\"]*+\"))\s*="
    rf"|{WORD_START}(?:attributes\s*(?P<group>#\d+)|(?P<word>define|declare|target(?!\s*\()"
    rf"|source_filename|module|deplibs|uselistorder(?:_bb)?){WORD_END}))"
)
_PRINTED_NODE = re.compile(r"(!\d+ = (?:distinct )?!DI[^\n]*+)(?<=\))\n(?=!\d)")
_TYPE = re.compile(rf"(%{NAME})\s*=\s*type\b")
_FUNCTION_NAME = re.compile(rf"(@{NAME})\s*\(")
_BODY = re.compile(r"(?:prefix|prologue)\s*(?=<?\{)|\{|^[ \t]*define\b", re.MULTILINE)
_BRACE = re.compile(r"[{}]|\ndefine\b")
# A line that starts as a log's does, and as no keyword does.
_STRAY_LINE = re.compile(r"(?<![,(|])\n(?=(?:[A-Z]|[a-z]+:)[^\n)]*$)", re.MULTILINE)
_STACK = re.compile(r"[-\"]A(\d+)")
_KINDS = {"@": Kind.VARIABLE, "%": Kind.TYPE, "$": Kind.COMDAT, "^": Kind.DIRECTIVE}
_OPAQUE_POINTER = re.compile(rf"{WORD_START}ptr{WORD_END}")
_MUTABLE = re.compile(r"=[^\"(\[{<]*?(addrspace\(\d+\) |)(?:externally_initialized )?global ")
# Address spaces as that pattern captures them, with the space that follows.
_WORKGROUP, _AMDGPU_GLOBAL, _VULKAN_PRIVATE = "addrspace(3) ", "addrspace(1) ", "addrspace(10) "
_AMDGPU_STACK = "addrspace(5)"


def read_module(text: str, path: str) -> Program:
    """Reads a module of any version of LLVM. Raises `FormatError` with the place of a fault."""
    return _Reader(text, path).read()


class _Reader:
    def __init__(self, text: str, path: str) -> None:
        self._text, self._path, self._code = text, path, mask(text)
        self._types = frozenset(_TYPE.findall(self._code))
        self._bodies = BodyReader(self._code, self._types, self._fail)

    def read(self) -> Program:
        code = self._code
        if code.count('"') % 2:
            raise self._fail("this string is never closed; is the file truncated?", code.rfind('"'))
        globals_: list[Statement] = []
        functions: list[Function] = []
        defined: set[str | None] = set()
        position, match = 0, _ENTITY.search(code)
        while match:
            self._expect_blank(position, match.start())
            if match["word"] == "define":
                function, position = self._definition(match.start("word"), position)
                functions.append(function)
                head = function.definition
            else:
                head, position = self._entity(match, position)
                globals_.append(head)
            if head.result in defined and head.op not in (Kind.DIRECTIVE, Kind.NAMED_METADATA):
                raise self._fail(f"{head.result} is defined twice", match.start())
            defined.add(head.result)
            match = _ENTITY.search(code, position)
        self._expect_blank(position, len(code))
        conventions = _conventions(globals_, code)
        form = ModuleForm(*conventions, self._text[position:], Verifier(self._text))
        return Program(tuple(globals_), tuple(functions), self._bodies.bound, form=form)

    def _fail(self, cause: str, offset: int) -> FormatError:
        return FormatError.at(unmask(cause), self._path, self._text, offset)

    def _expect_blank(self, start: int, end: int) -> None:
        if start < end and (found := self._code[start:end].lstrip()):
            raise self._fail("expected a definition, a declaration or metadata", end - len(found))

    def _line_end(self, offset: int) -> int:
        """Returns the start of the next line, or `offset` if more code follows on this one."""
        end = self._code.find("\n", offset) + 1 or len(self._code)
        return offset if self._code[offset:end].strip() else end

    def _entity(self, match: re.Match[str], position: int) -> tuple[Statement, int]:
        """Reads a global, and returns it with the offset of its end.

        Its source runs from `position`, and so includes the comments above it.
        """
        if node := _PRINTED_NODE.match(self._code, match.start()):  # most lines of a debug build
            code, text = node[1].replace("%", TYPE_SIGIL), self._text[position : node.end()]
            return entity(Kind.NODE, match["name"], code, position, text), node.end()
        following = _ENTITY.search(self._code, match.end())
        code = self._code[match.start() : following.start() if following else None].rstrip()
        if "\n" in code and (stray := _STRAY_LINE.search(code)):
            self._expect_blank(match.start() + stray.end(), match.start() + len(code))
        unbalanced = code.count("(") != code.count(")") or code.count("{") != code.count("}")
        if unbalanced or code.count("[") != code.count("]") or code.endswith(("=", ",")):
            if not following:
                raise FormatError.truncated("its last entry", self._path, self._text)
            raise self._fail("this entry is incomplete", match.start())
        end = self._line_end(match.start() + len(code))
        kind, name = self._identify(match, code)
        code = spaced(code).replace("%", TYPE_SIGIL)
        return entity(kind, name, code, position, self._text[position:end]), end

    def _identify(self, match: re.Match[str], code: str) -> tuple[Kind, str]:
        """Returns a global's kind and name."""
        name = match["name"]
        if match["group"]:
            return Kind.ATTRIBUTES, match["group"]
        if match["word"] == "declare":
            if not (declared := _FUNCTION_NAME.search(code)):
                raise self._fail("expected the name of a function", match.end())
            return Kind.DECLARATION, declared[1]
        if name is None:
            return Kind.DIRECTIVE, match["word"]
        if name[0] == "!":
            return Kind.NODE if name[1:].isdecimal() else Kind.NAMED_METADATA, name
        if name[0] == "%" and name not in self._types:
            raise self._fail("this instruction is outside any function", match.start("name"))
        return _KINDS[name[0]], name.replace("%", TYPE_SIGIL)

    def _definition(self, start: int, position: int) -> tuple[Function, int]:
        """Reads the function whose `define` is at `start`, and returns it with its end."""
        code = self._code
        name = _FUNCTION_NAME.search(code, start)
        body = name and _BODY.search(code, closing(code, name.end() - 1))
        while body and body[0].startswith("p"):  # prefix data: a type and a value, in braces
            value = code.find("{", closing(code, body.end()))
            body = _BODY.search(code, closing(code, value)) if value >= 0 else None
        if name is None or body is None:
            raise FormatError.truncated("the head of a function", self._path, self._text)
        if body[0] != "{" or "define " in code[start + 1 : name.start()]:
            raise self._fail("expected `define TYPE @name(...) {`", start)
        depth = 0
        for brace in _BRACE.finditer(code, body.start()):
            if brace[0] == "\ndefine":
                cause = f"the body of {name[1]} is not closed before this"
                raise self._fail(cause, brace.start() + 1)
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                end = self._line_end(brace.end())
                function = self._bodies.read(start, name, body.start(), brace.start())
                prime(function, source, self._text[position:end])
                return function, end
        raise FormatError.truncated(f"the body of {unmask(name[1])}", self._path, self._text)


def _conventions(globals_: list[Statement], code: str) -> tuple[str, str, str]:
    """Returns the definition of `UNKNOWN`, its pointer type, and the address space of allocas.

    `UNKNOWN` lives where most of the module's own variables do, unless that is workgroup memory.
    """
    variables = [s.form for s in globals_ if s.op is Kind.VARIABLE and s.form[1:6] != "llvm."]
    spaces = Counter(match[1] for match in map(_MUTABLE.search, variables) if match)
    del spaces[_WORKGROUP]
    target = "".join(unmask(s.form) for s in globals_ if s.result == "target")
    if spaces:
        space = max(spaces, key=spaces.__getitem__)
    elif "amdgcn" in target:
        space = _AMDGPU_GLOBAL
    elif "vulkan" in target:
        space = _VULKAN_PRIVATE
    else:
        space = ""
    linkage = "internal " if space == _VULKAN_PRIVATE else ""
    pointer = f"ptr {space}" if _OPAQUE_POINTER.search(code) else f"i32 {space}".strip() + "*"
    if stated := _STACK.search(target):
        stack = f"addrspace({stated[1]})"
    else:
        stack = _AMDGPU_STACK if "amdgcn" in target else ""
    return f"{UNKNOWN} = {linkage}{space}global i32 0", pointer.strip(), stack
