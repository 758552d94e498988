"""Reads XIR interchange text: a stream of tokens in which every list starts with its length.

A statement's operands are its operation word, then its ids, then the rest of its record as one
literal. A suspend's target is the block that holds the resume with its token.
"""

import re
import sys
from collections.abc import Container
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from ...errors import FormatError
from ...outline import Ending
from ..ssa.model import MISSING, Block, Exit, Function, Literal, Operand, Program, Statement, titles
from . import suspend

VERSION = 1
NULL = "-1"
_TOKEN = re.compile(r';[^\n]*|"(?:[^"\\\n]|\\.)*+"?|[{}]|[^\s;"{}]+')
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_INTEGER = re.compile(r"-?[0-9]{1,20}")
# Nearly every count in a file is one of these, and looking it up is quicker than checking it.
_SMALL_COUNTS = {str(count): count for count in range(16)}
_NAME = re.compile(r'md name "(\w+)"')
_METADATA = {  # what follows each kind: strings and words
    "name": "s",
    "comment": "s",
    "location": "sw",
    "curve_basis": "w",
    "signature_constraint": "",
    "reg2mem_spill": "w",
    "no_inline": "",
}
_DESCRIPTORS = ("contiguous_copy", "strided_mma")  # these say what an external function does
_DESCRIPTOR = re.compile(rf"{_STRING.pattern}|;.*|(md (?:{'|'.join(_DESCRIPTORS)}) \w+(?: \d+)+)")

_literal = lru_cache(1024)(Literal)  # a few serve millions of instructions


class _Record(NamedTuple):
    """The fields of one `instruction`, and the index of its first token."""

    result: str
    opcode: str
    type: str
    word: str
    operands: list[str]
    aux: list[str]
    payloads: list[str]
    note: str
    at: int

    @property
    def tail(self) -> Literal:
        """The fields after the operands, as one literal."""
        words = [str(len(self.aux)), *self.aux]
        if self.payloads:
            words += ["payloads", str(len(self.payloads)), *self.payloads]
        return _literal(" ".join(words))

    @property
    def values(self) -> list[Operand]:
        return [_literal(NULL) if operand == NULL else operand for operand in self.operands]


def resume_token(statement: Statement) -> Operand | None:
    """Returns a resume's token, as it is written in the suspend that leads to it."""
    return statement.operands[-1] if statement.op == "coro_resume" else None


def name_in(note: str) -> str:
    """Returns the name that a record's metadata gives it, or else nothing."""
    return "".join(_NAME.findall(note)[:1])


def essential_metadata(note: str) -> str:
    """Returns what must stay of a note when its metadata is dropped."""
    items = list(filter(None, _DESCRIPTOR.findall(note)))
    return " ".join(["metadata", str(len(items)), *items]) if items else ""


class Reader:
    """A recursive-descent parser of one file."""

    def __init__(self, text: str, path: str) -> None:
        self._text, self._path = text, path
        self._tokens: list[str] = []
        self._comments: dict[int, str] = {}  # by the number of tokens before
        for token in map(sys.intern, map(itemgetter(0), _TOKEN.finditer(text))):
            if token[0] == ";":
                self._comments.setdefault(len(self._tokens), token)
            else:
                self._tokens.append(token)
        self._at = 0
        self._inside = "the module"
        self._defined: set[str] = set()
        self._first_use: dict[str, int] = {}

    def program(self) -> Program:
        self._expect("xir.text")
        if (version := self._integer()) != str(VERSION):
            raise self._error(f"this is interchange version {version}; cfgcut reads {VERSION}")
        self._expect("module")
        self._expect("{")
        module = Statement("module", None, None, (), "module", self._note())
        globals_ = [self._global() for _ in self._counted("globals")]
        functions = [self._function() for _ in self._counted("functions")]
        self._expect("}")
        if self._at < len(self._tokens):
            raise self._error("there is text after the module", self._at)
        for value, at in self._first_use.items():
            if value not in self._defined:
                raise self._error(f"this instruction uses {value}, which is not defined", at)
        names = {f.title: name_in(f.definition.note) for f in functions}
        title = titles(names)
        named = tuple(function._replace(title=title[function.title]) for function in functions)
        return Program((module, *globals_), named, max(map(int, self._defined), default=-1) + 1)

    def _error(self, cause: str, at: int | None = None) -> FormatError:
        """Returns an error at the token with this index, or by default at the last one taken."""
        matches = (m for m in _TOKEN.finditer(self._text) if m.group()[0] != ";")
        match = next(islice(matches, self._at - 1 if at is None else at, None))
        return FormatError.at(cause, self._path, self._text, match.start())

    def _next(self) -> str:
        if self._at == len(self._tokens):
            raise FormatError.truncated(self._inside, self._path, self._text)
        self._at += 1
        return self._tokens[self._at - 1]

    def _unexpected(self, wanted: str) -> FormatError:
        found = self._tokens[self._at - 1]
        if self._at == len(self._tokens) and found != "}":
            return FormatError.truncated(self._inside, self._path, self._text)
        return self._error(f"expected {wanted}, found {found[:40]!r}")

    def _expect(self, *words: str) -> str:
        if (token := self._next()) not in words:
            raise self._unexpected(" or ".join(f"`{word}`" for word in words))
        return token

    def _next_is(self, word: str) -> bool:
        """Whether the next token is this word. It is not taken."""
        return self._at < len(self._tokens) and self._tokens[self._at] == word

    def _integer(self) -> str:
        token = self._next()
        if token.isdigit() and token.isascii() and token[0] != "0" and len(token) <= 20:
            return token
        if not _INTEGER.fullmatch(token):
            raise self._unexpected("a number")
        return str(int(token)) if token[0] in "0-" else token

    def _string(self) -> str:
        if not _STRING.fullmatch(token := self._next()):
            raise self._unexpected("a string in quotes")
        return token

    def _word(self) -> str:
        if (token := self._next())[0] in '"{}':
            raise self._unexpected("a word")
        return token

    def _counted(self, keyword: str | None = None) -> range:
        """Reads the length of a list, after its keyword if it has one."""
        if keyword:
            self._expect(keyword)
        if (count := _SMALL_COUNTS.get(self._next())) is not None:
            return range(count)
        self._at -= 1
        if (count := int(self._integer())) < 0:
            raise self._unexpected("a count")
        return range(count)

    def _definition(self) -> str:
        """Reads an id that is being defined."""
        identifier = self._integer()
        if identifier[0] == "-":
            raise self._unexpected("an id")
        if identifier in self._defined:
            raise self._error(f"id {identifier} is defined twice")
        self._defined.add(identifier)
        return identifier

    def _note(self, *, of_external: bool = False) -> str:
        """Reads any metadata and comment that follow, and returns them as text."""
        start = self._at
        for _ in self._counted("metadata") if self._next_is("metadata") else ():
            self._expect("md")
            kind = self._expect(*_METADATA, *_DESCRIPTORS)
            if kind in _METADATA:
                for field in _METADATA[kind]:
                    if field == "s":
                        self._string()
                    else:
                        self._word()
            elif of_external:
                self._descriptor(kind)
            else:
                raise self._error(f"only an external function can have {kind} metadata")
        words = self._tokens[start : self._at]
        if self._at in self._comments:
            words.append(self._comments[self._at])
        return " ".join(words)

    def _unsigned(self, what: str, least: int = 0, bits: int = 64) -> int:
        token = self._next()
        is_number = token[0] != "-" and _INTEGER.fullmatch(token)
        if not is_number or not least <= int(token) < 2**bits:
            raise self._unexpected(f"{what} from {least} to {2**bits - 1}")
        return int(token)

    def _descriptor(self, kind: str) -> None:
        """Checks the fields of the metadata that says what an external function does."""
        if kind == "contiguous_copy":
            self._unsigned("an element count", 1)
            self._unsigned("a vector width", 1, 32)
            return
        mode = self._expect("output", "contraction")
        self._unsigned("a vector width", 1, 32)
        if not self._unsigned("a reassociation flag", bits=1) and mode == "contraction":
            raise self._error("a strided_mma in contraction mode must allow reassociation")
        for what in ("a contraction extent", "a stride", "a stride"):
            self._unsigned(what)
        for _ in range(self._unsigned("a rank", 1, 32)):
            self._unsigned("an extent", 1)
            self._unsigned("a stride")
            self._unsigned("a stride")

    def _global(self) -> Statement:
        op = self._expect("constant", "undefined", "special")
        result = self._definition()
        type_ = None if op == "special" else self._string()
        content = {"constant": self._string, "special": self._word}.get(op)
        operands = (Literal(content()),) if content else ()
        return Statement(op, result, type_, operands, result, self._note())

    def _function(self) -> Function:
        self._expect("function")
        result = self._definition()
        self._inside = f"function {result}"
        kind, type_ = self._word(), self._string()
        size = " ".join(self._integer() for _ in range(3))
        self._expect("{")
        header = (Literal(kind), Literal(size))
        note = self._note(of_external=kind == "external")
        definition = Statement("function", result, type_, header, result, note)
        arguments = tuple(self._argument() for _ in self._counted("arguments"))
        labels: dict[str, tuple[int, str]] = {}
        for _ in self._counted("blocks"):
            self._expect("block")
            label = self._definition()
            labels[label] = (self._at - 1, self._note())
        self._expect("body")
        entry = self._integer()
        if entry not in labels and (labels or entry != NULL):
            raise self._error(f"the body, {entry}, is not a block of this function")
        records: dict[str, list[_Record]] = {label: [] for label in labels}
        for _ in self._counted("instructions"):
            self._instruction(records)
        self._expect("}")
        self._inside = "the module"
        resumes = self._resumes(records)
        blocks = {}
        for label, (at, note) in labels.items():
            held = records[label]
            if not held or held[-1].opcode not in _TERMINATORS:
                raise self._error(f"block {label} does not end in a terminator", at)
            exit_ = self._exit(held.pop(), labels, resumes)
            blocks[label] = Block(tuple(self._statement(r, labels) for r in held), exit_, note)
        return Function(result, definition, arguments, blocks, entry if blocks else "")

    def _resumes(self, records: dict[str, list[_Record]]) -> dict[str, str]:
        """Returns the block that resumes each token."""
        resumes: dict[str, str] = {}
        for label, held in records.items():
            for record in held:
                if record.opcode != "coro_resume":
                    continue
                if len(record.operands) != 1 or len(record.aux) != 1 or record.payloads:
                    raise self._error("a coro_resume takes one frame and one token", record.at)
                if record.aux[0] in resumes:
                    raise self._error(f"token {record.aux[0]} is resumed twice", record.at)
                resumes[record.aux[0]] = label
        return resumes

    def _argument(self) -> Statement:
        self._expect("argument")
        result = self._definition()
        passing = Literal(self._expect("value", "reference", "resource"))
        return Statement("argument", result, self._string(), (passing,), result, self._note())

    def _instruction(self, records: dict[str, list[_Record]]) -> None:
        at = self._at
        self._expect("instruction")
        result, label = self._definition(), self._integer()
        if label not in records:
            raise self._error(f"{label} is not a block of this function")
        opcode, type_, word = self._word(), self._string(), self._word()
        operands = [self._integer() for _ in self._counted()]
        aux = [self._integer() for _ in self._counted()]
        counted = self._counted("payloads") if self._next_is("payloads") else ()
        payloads = [self._string() for _ in counted]
        for operand in operands:
            if operand != NULL:
                self._first_use.setdefault(operand, at)
        record = _Record(result, opcode, type_, word, operands, aux, payloads, self._note(), at)
        records[label].append(record)

    def _check_values(self, record: _Record, values: list[str], labels: Container[str]) -> None:
        """Raises if a block is used as a value, since no edit would update that hidden edge."""
        for value in values:
            if value in labels:
                raise self._error(f"this {record.opcode} uses block {value} as a value", record.at)

    def _check_fixed_fields(self, record: _Record) -> None:
        """Raises if a phi or a terminator has a field that the model would lose."""
        op = record.opcode
        if record.word != NULL:
            raise self._error(f"this {op} has the operation {record.word[:40]}, not -1", record.at)
        if record.payloads and op not in ("unreachable", "coro_suspend"):
            raise self._error(f"this {op} has payloads, but takes none", record.at)
        if op != "phi" and record.type != '"void"':
            raise self._error(f'this {op} has the type {record.type[:40]}, not "void"', record.at)

    def _statement(self, record: _Record, labels: Container[str]) -> Statement:
        operands: tuple[Operand, ...]
        if record.opcode in _TERMINATORS:
            raise self._error(f"this {record.opcode} is not the last of its block", record.at)
        self._check_values(record, record.operands, labels)
        sources = None
        if record.opcode != "phi":
            operands = (_literal(record.word), *record.values, record.tail)
        elif len(record.operands) == len(record.aux):
            self._check_fixed_fields(record)
            operands = tuple(MISSING if value == NULL else value for value in record.operands)
            sources = tuple(record.aux)
        else:
            raise self._error("a phi needs one block for each value", record.at)
        result = record.result
        return Statement(record.opcode, result, record.type, operands, result, record.note, sources)

    def _exit(
        self, record: _Record, labels: dict[str, tuple[int, str]], resumes: dict[str, str]
    ) -> Exit:
        self._check_fixed_fields(record)
        try:
            exit_ = _exit(record, resumes)
        except suspend.MalformedSuspend as cause:
            raise self._error(f"this coro_suspend {cause}", record.at) from None
        if exit_ is None:
            raise self._error(f"this {record.opcode} has the wrong operands", record.at)
        if record.opcode == "coro_suspend":
            self._check_values(record, record.operands, labels)
        for target in exit_.targets + exit_.roles:
            if target not in labels:
                raise self._error(f"{target} is not a block of this function", record.at)
        return exit_._replace(result=record.result, note=record.note)


_SCOPES = {"simple_loop", "ray_query_loop", "outline", "autodiff_scope"}
_TERMINATORS = _SCOPES | {
    *("branch", "break", "continue", "conditional_branch", "if", "indexed_branch", "switch"),
    *("loop", "return", "unreachable", "raster_discard"),
    *("coro_suspend", "coro_terminate", "ray_query_dispatch"),
}


def _exit(record: _Record, resumes: dict[str, str]) -> Exit | None:
    """Returns a terminator's record as an exit, or None if it has the wrong operands."""
    op = record.opcode
    value = record.operands[0] if record.operands and record.operands[0] != NULL else None
    others = tuple(record.operands[1:])
    match op, record.operands, record.aux:
        case "branch" | "break" | "continue", [target], []:
            return Exit(Ending.JUMP, "" if op == "branch" else op, (target,))
        case "conditional_branch", [_, _, _], []:
            return Exit(Ending.BRANCH, "", others, value)
        case "if", [_, _, _], [merge]:
            return Exit(Ending.BRANCH, op, others, value, merge=None if merge == NULL else merge)
        case "indexed_branch", [_, _, *arms], cases if len(cases) == len(arms):
            return Exit(Ending.SWITCH, "", others, value, tuple(map(Literal, cases)))
        case "switch", [_, _, *arms], [merge, *cases] if len(cases) == len(arms):
            return Exit(Ending.SWITCH, "", others, value, tuple(map(Literal, cases)), merge=merge)
        case "loop", [prepare], [body, update, merge]:
            return Exit(Ending.JUMP, op, (prepare,), merge=merge, continue_target=update, body=body)
        case _, [start], [merge, *more] if op in _SCOPES:
            return Exit(Ending.JUMP, op, (start,), merge=merge, controls=tuple(map(Literal, more)))
        case "ray_query_dispatch", [_, _, _, _], []:
            return Exit(Ending.OTHER, op, others, value)
        case "return", [_], []:
            return Exit(Ending.RETURN, value=value)
        case "unreachable", [], []:
            return Exit(Ending.UNREACHABLE, rest=(record.tail,) if record.payloads else ())
        case "coro_suspend", [_, *values], [token, *_] if NULL not in values:
            rest = suspend.pack(suspend.decode(values, record.aux, record.payloads))
            if token not in resumes:
                raise suspend.MalformedSuspend(f"has the token {token}, which no coro_resume has")
            return Exit(Ending.SUSPEND, op, (resumes[token],), value, rest=rest)
        case "coro_terminate" | "raster_discard", [], []:
            return Exit(Ending.RETURN, op, rest=(record.tail,))
        case _:
            return None
