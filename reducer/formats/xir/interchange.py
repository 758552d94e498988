"""Opens and writes XIR interchange text. Ids and owned block order survive every edit."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from ...outline import Ending
from ..ssa.document import SsaDocument
from ..ssa.model import Exit, Function, Literal, Operand, Program, Statement, cached
from .dialect import Xir
from .reader import NULL, VERSION, Reader
from .suspend import values_and_tail

_LEADING_COMMENTS = re.compile(r"(?>(?:\s*+;[^\n]*+\n)*)")


def read(text: str, path: str) -> SsaDocument:
    program = Reader(text, path).program()
    comments = match.group() if (match := _LEADING_COMMENTS.match(text)) else ""
    source = text.encode(errors="surrogateescape")
    return SsaDocument("xir", program, Xir, partial(_write, comments), source)


def _write(comments: str, program: Program) -> bytes:
    return (comments + "\n".join(_lines(program)) + "\n").encode(errors="surrogateescape")


def _line(depth: int, *words: Operand | int | None) -> str:
    texts = [str(w.value if isinstance(w, Literal) else w) for w in words if w not in (None, "")]
    return "  " * depth + " ".join(texts)


def _lines(program: Program) -> Iterator[str]:
    module, *globals_ = program.globals
    yield f"xir.text {VERSION}"
    yield _line(0, "module {", module.note)
    yield f"  globals {len(globals_)}"
    for s in globals_:
        yield _line(1, s.op, s.result, s.type, *s.operands, s.note)
    yield f"  functions {len(program.functions)}"
    for function in program.functions:
        yield _function_text(function)
    yield "}"


@cached
def _function_text(function: Function) -> str:
    return "\n".join(_function_lines(function))


def _function_lines(function: Function) -> Iterator[str]:
    head, blocks = function.definition, function.blocks
    kind, size = head.operands
    yield _line(1, "function", head.result, kind, head.type, size, "{", head.note)
    yield f"    arguments {len(function.parameters)}"
    for s in function.parameters:
        yield _line(2, "argument", s.result, *s.operands, s.type, s.note)
    yield f"    blocks {len(blocks)}"
    for label, block in blocks.items():
        yield _line(2, "block", label, block.note)
    yield f"    body {function.entry or NULL}"
    yield f"    instructions {sum(len(block.statements) + 1 for block in blocks.values())}"
    for label, block in blocks.items():
        for s in (*block.statements, _terminator(block.exit)):
            word, *values, tail = _phi_record(s) if s.op == "phi" else s.operands
            record = (s.result, label, s.op, s.type, word, len(values), *values, tail, s.note)
            yield _line(2, "instruction", *record)
    yield "  }"


def _counted(aux: Sequence[Operand]) -> Literal:
    """Returns a list as the format writes it, with its length first."""
    return Literal(_line(0, len(aux), *aux))


def _phi_record(phi: Statement) -> tuple[Operand, ...]:
    return (NULL, *[value or NULL for value in phi.operands], _counted(phi.sources or ()))


def opcode_of(exit_: Exit) -> str:
    """Returns a terminator's opcode, which for a branch depends on whether it has a merge."""
    match exit_.ending:
        case _ if exit_.op:
            return exit_.op
        case Ending.BRANCH:
            return "if" if exit_.merge else "conditional_branch"
        case Ending.SWITCH:
            return "switch" if exit_.merge else "indexed_branch"
        case Ending.JUMP:
            return "branch"
        case ending:
            return str(ending)


def _terminator(exit_: Exit) -> Statement:
    """Returns an exit as a statement whose operands are the fields of its record."""
    op, value = opcode_of(exit_), exit_.value or NULL
    operands: tuple[Operand, ...]
    match exit_.ending:
        case Ending.JUMP:
            roles = [role for role in (exit_.body, exit_.continue_target, exit_.merge) if role]
            operands = (*exit_.targets, _counted([*roles, *exit_.controls]))
        case Ending.SUSPEND:
            values, tail = values_and_tail(exit_.rest)
            operands = (value, *values, Literal(" ".join(tail)))
        case Ending.UNREACHABLE:
            operands = exit_.rest or (Literal('0 payloads 1 ""'),)
        case Ending.RETURN:
            operands = exit_.rest or (value, _counted([]))
        case _:
            merge = [exit_.merge or NULL] if op in ("if", "switch") else []
            operands = (value, *exit_.targets, _counted([*merge, *exit_.cases]))
    return Statement(op, exit_.result, '"void"', (NULL, *operands), 0, exit_.note)
