"""Reads and writes SPIR-V assembly, with numbered or friendly names.

Comments above the module are kept.
"""

import re
import sys
from collections.abc import Iterable
from functools import partial

from ...errors import FormatError
from ..ssa.document import SsaDocument
from ..ssa.model import Function, Literal, Operand, Program, Statement, cached
from .dialect import Spirv
from .grammar import grammar
from .layout import MalformedModule, build, flatten_function

_TOKEN = re.compile(r';[^\n]*|"(?:[^"\\]|\\.)*+"?|[^\s;"]+', re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"', re.DOTALL)
_OPCODE = re.compile(r"Op[A-Z]\w*")
# The column in which `spirv-dis` starts an opcode.
_INDENT = 15
_VERSION = re.compile(rb"^; Version: (1\.[0-6])\b", re.MULTILINE)


def assembly_version(text: bytes) -> str:
    """Returns the version of SPIR-V that `spirv-dis` has noted above a module, or Vulkan 1.1's."""
    match = _VERSION.search(text)
    return match[1].decode() if match else "1.3"


def read(text: str, path: str) -> SsaDocument:
    tokens: list[str] = []
    starts: list[int] = []  # of each instruction, in `tokens`
    offsets: list[int] = []  # of each instruction, in the text
    previous = before_previous = 0
    for match in _TOKEN.finditer(text):
        token = match.group()
        if token[0] == ";":
            continue
        if token[0] == '"' and not _STRING.fullmatch(token):
            cause = "this string has no end; the file looks truncated"
            raise FormatError.at(cause, path, text, match.start())
        if token[0] == "O" and _OPCODE.fullmatch(token):
            if len(tokens) > 1 and tokens[-1] == "=" and tokens[-2][0] == "%":
                starts.append(len(tokens) - 2)
                offsets.append(before_previous)
            else:
                starts.append(len(tokens))
                offsets.append(match.start())
        tokens.append(sys.intern(token))
        previous, before_previous = match.start(), previous
    if not starts or starts[0]:
        first = next((m.start() for m in _TOKEN.finditer(text) if m.group()[0] != ";"), 0)
        raise FormatError.at("expected an instruction", path, text, first)
    try:
        ends = [*starts[1:], len(tokens)]
        statements = [
            _statement(tokens[start:end], index)
            for index, (start, end) in enumerate(zip(starts, ends, strict=True))
        ]
        numbers = (token[1:] for token in tokens if token[0] == "%" and len(token) < 20)
        bound = max((int(n) for n in numbers if n.isascii() and n.isdigit()), default=0) + 1
        program = build(statements, bound)
    except MalformedModule as error:
        offset = [*offsets, len(text.rstrip())][error.index]
        raise FormatError.at(str(error), path, text, offset) from None
    comments = text[: offsets[0]].rstrip(" \t")
    write = partial(_write, comments)
    return SsaDocument("spvasm", program, Spirv, write, text.encode(errors="surrogateescape"))


def _statement(tokens: list[str], index: int) -> Statement:
    result = None
    if tokens[0][0] == "%":
        result, tokens = tokens[0][1:], tokens[2:]
    op, *words = tokens
    if "=" in words or "%" in words or result == "":
        raise MalformedModule("expected `%name = Opcode` after this instruction", index)
    operands: list[Operand] = [
        sys.intern(word[1:]) if word[0] == "%" else Literal(word) for word in words
    ]
    entry = grammar().by_name.get(op)
    if entry and ("result" in entry.kinds) != bool(result):
        raise MalformedModule(f"{op} {'has no' if result else 'needs a'} result id", index)
    type_ = None
    if entry and "type" in entry.kinds:
        first = operands.pop(0) if operands else None
        if not isinstance(first, str):
            raise MalformedModule(f"{op} needs a result type", index)
        type_ = first
    return Statement(op, result, type_, tuple(operands), result or index)


def _write(comments: str, program: Program) -> bytes:
    functions = "".join(map(_function_listing, program.functions))
    text = comments + listing(program.globals) + functions + listing(program.trailer)
    return text.encode(errors="surrogateescape")


@cached
def _function_listing(function: Function) -> str:
    return listing(flatten_function(function))


def listing(statements: Iterable[Statement]) -> str:
    """Returns statements as lines of assembly. Their literals must be text already."""
    lines = []
    for statement in statements:
        head = f"%{statement.result} = " if statement.result else ""
        operands = (statement.type, *statement.operands) if statement.type else statement.operands
        words = [f"%{o}" if isinstance(o, str) else str(o.value) for o in operands]
        lines.append(" ".join([f"{head:>{_INDENT}}{statement.op}", *words]) + "\n")
    return "".join(lines)
