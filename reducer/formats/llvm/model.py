"""How an LLVM module is held as a `Program`.

Only function bodies have structure. Every other top-level entity is a global whose `op` is its
kind, whose `form` is its masked code, and whose `note` is its source, comments and all, until it
is edited. The `key` of a global, or of a function's definition, is its place in the file.
"""

import re
from collections.abc import Callable, Container, Iterator
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from ..ssa.model import Block, Function, Literal, Operand, Program, Statement, cached
from .library import Verifier
from .syntax import NAME, TYPE_SIGIL, WORD_END, WORD_START

UNKNOWN = "@cfgcut.any"
"""The variable from which unknown values are loaded."""
UNWINDS = Literal("unwind")
"""Stands in the `rest` of a catchswitch whose last target is its unwind edge, not a handler."""
END_OF_FILE = 1 << 62
"""The place of a new global that is written last. It is beyond any real offset."""

_SYMBOL = re.compile(rf"[@{TYPE_SIGIL}$!#]{NAME}")
_OWN_COMDAT = re.compile(rf"{WORD_START}comdat{WORD_END}(?!\s*\()")


class Kind(StrEnum):
    """The kinds of top-level entity other than a function definition."""

    DECLARATION = "declaration"
    VARIABLE = "variable"  # or an alias
    TYPE = "type"
    COMDAT = "comdat"
    ATTRIBUTES = "attributes"
    NODE = "node"
    NAMED_METADATA = "named metadata"
    DIRECTIVE = "directive"  # target, source_filename, module asm and the like


class Form(NamedTuple):
    """How an instruction or a parameter is written, apart from its operands and its name."""

    text: str  # with `%s` for each operand; of a phi or a parameter, up to the operands or name
    types: tuple[str | None, ...] = ()  # of the operands
    arguments: int = 0  # of a call, whose operands are its callee, these, and its bundles'


class Head(NamedTuple):
    """How a function's definition is written, apart from its name, parameters and body."""

    before: str  # from `define` up to the name
    after: str  # between the parameters and the body
    variadic: bool
    short_names: bool = False  # written as v0, b0 and so on, whatever the names here


class ModuleForm(NamedTuple):
    """What a program's `form` holds."""

    unknown: str  # the definition of `UNKNOWN`
    pointer: str  # and its type
    stack: str  # the address space of allocas, if they have one of their own
    trailer: str  # the comments after the last entity
    verifier: Verifier


def entity(kind: Kind, name: str, code: str, place: str | int, source: str = "") -> Statement:
    """Makes a global from its masked code."""
    return Statement(kind, name, None, (), place, source, None, code)


def unused_name(stem: str, numbers: Iterator[int], taken: Container[str | None]) -> str:
    """Returns `stem` with the next of the `numbers` that gives a name which is not `taken`."""
    names = (f"{stem}{number}" for number in numbers)
    return next(name for name in names if name not in taken)


def of_kind(program: Program, *kinds: Kind) -> Iterator[Statement]:
    return (s for s in program.globals if s.op in kinds)


@cached
def source(function: Function) -> str | None:
    """Returns a function's text in the file, or None once it has been edited.

    The reader puts the text in this function's cache, which an edited copy does not inherit.
    """
    return None


def callee(statement: Statement) -> str:
    """Returns the name of what a statement calls, or "" if it is no call."""
    return str(statement.operands[0]) if statement.op == "call" and statement.operands else ""


def with_head(function: Function, **changes: object) -> Function:
    head = function.definition
    return function._replace(definition=head._replace(form=head.form._replace(**changes)))


def symbols_in(code: str, owner: str | None) -> list[str]:
    """Lists the globals, types, comdats, attribute groups and nodes that some code may name.

    `owner` is the global that the code defines, whose name a bare `comdat` takes.
    """
    found = _SYMBOL.findall(code)
    return [*found, f"${owner[1:]}"] if owner and has_own_comdat(code) else found


def has_own_comdat(code: str) -> bool:
    """Whether the code has a bare `comdat`, which takes the name of its global."""
    return "comdat" in code and _OWN_COMDAT.search(code) is not None


def rewrite_global(old: Statement, change: Callable[[str], str]) -> Statement:
    """Applies `change` to a global's code. If that differs, its source text is dropped."""
    code = change(old.form)
    return old if code == old.form else old._replace(form=code, note="")


def rewrite_function(function: Function, change: Callable[[str], str]) -> Function:
    """Applies `change` to each piece of a function's code, but not to its local names."""
    piece = cache(lambda code: code and change(code))

    @cache
    def form(old: Form | Head) -> Form | Head:
        if isinstance(old, Head):
            return old._replace(before=piece(old.before), after=piece(f" {old.after}").strip())
        return old._replace(text=piece(old.text), types=tuple(map(piece, old.types)))

    def value(old: Operand | None) -> Operand | None:
        return piece(old) if isinstance(old, str) and old[:1] != "%" else old

    def statement(old: Statement) -> Statement:
        operands = tuple(filter(None, map(value, old.operands)))
        new = old._replace(
            type=piece(old.type), operands=operands, note=piece(old.note), form=form(old.form)
        )
        return old if new == old else new

    def ending(block: Block) -> Block:
        old = block.exit
        returned = old.value if old.value is None or old.value[0] == "%" else piece(old.value)
        new = old._replace(value=returned, type=piece(old.type), note=piece(old.note))
        return block if new == old else block.with_exit(new)

    function = function.rewritten(statement)
    return function.with_blocks({label: ending(block) for label, block in function.blocks.items()})


def rewrite_program(program: Program, change: Callable[[str], str]) -> Program:
    """Applies `change` to the code of every global and function."""
    return program._replace(
        globals=tuple(rewrite_global(s, change) for s in program.globals),
        functions=tuple(rewrite_function(function, change) for function in program.functions),
    )
