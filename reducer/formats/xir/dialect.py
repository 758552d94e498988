"""XIR's constants, instructions and scopes, as far as edits must know them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress

from ...outline import Ending
from ..ssa.dialect import Dialect
from ..ssa.model import Exit, Function, Literal, Program, Statement, cached
from . import suspend
from .annotations import METADATA
from .coroutines import (
    SUSPENDS,
    carrying_suspends,
    suspends,
    with_paired_resumes,
    with_suspends,
)
from .reader import NULL

_SCALAR_BYTES = {
    **dict.fromkeys(("bool", "byte", "ubyte"), 1),
    **dict.fromkeys(("short", "ushort", "half"), 2),
    **dict.fromkeys(("int", "uint", "float"), 4),
    **dict.fromkeys(("long", "ulong", "double"), 8),
}
_DATA = re.compile('"(?:' + "|".join(_SCALAR_BYTES) + '|(?:vector|matrix|array|struct)<.*)"')
_VECTOR = re.compile(r'"vector<(\w+),([234])>"')
_VOID, _BOOL, _UINT = '"void"', '"bool"', '"uint"'
_WIDTHS = {_BOOL: 1, _UINT: 32, '"int"': 32}
_PURE = frozenset(
    {"alloca", "load", "gep", "arithmetic", "cast", "phi", "resource_query", "resource_read"}
)
# The orders and divisions depend on the type's sign, so they are not folded.
_WORDS = {
    "add": "binary_add",
    "sub": "binary_sub",
    "mul": "binary_mul",
    "shl": "binary_shift_left",
    "and": "binary_bit_and",
    "or": "binary_bit_or",
    "xor": "binary_bit_xor",
    "eq": "binary_equal",
    "ne": "binary_not_equal",
    "select": "select",
}
_OPERATIONS = {Literal(word): name for name, word in _WORDS.items()}
_DIVISIONS = (Literal("binary_div"), Literal("binary_mod"))
_NO_WORD, _NO_TAIL, _BY_VALUE = Literal(NULL), Literal("0"), Literal("value")
_KERNEL, _CALLABLE = Literal("kernel"), Literal("callable")


class Xir(Dialect):
    """XIR's dialect of the SSA model."""

    local = "alloca"
    argument = "argument"
    markers = frozenset({"coro_resume"})
    simplifiers = (SUSPENDS, METADATA)

    def void(self) -> str:
        return _VOID

    def boolean(self) -> str:
        return _BOOL

    def word(self) -> str:
        return _UINT

    def is_void(self, type_: str | None) -> bool:
        return type_ == _VOID

    def width(self, type_: str | None) -> int | None:
        return _WIDTHS.get(type_ or "")

    def constant(self, value: str) -> int | None:
        added = (s for s in self.added if s.result == value)
        match self.program.definitions().get(value) or next(added, None):
            case Statement(op="constant", operands=(Literal(str() as digits),)):
                if re.fullmatch(r'"(?:[0-9a-fA-F]{2}){1,8}"', digits):
                    return int.from_bytes(bytes.fromhex(digits[1:-1]), "little")
        return None

    @cached_property
    def _by_content(self) -> dict[tuple[object, ...], str | None]:
        return {(s.op, s.type, *s.operands): s.result for s in reversed(self.program.globals)}

    def _declare(self, type_: str, data: bytes | None) -> str:
        """Returns the id of a constant with these bytes, or with None, of an `undefined`."""
        op, operands = ("constant", (Literal(f'"{data.hex()}"'),)) if data else ("undefined", ())
        if not (result := self._by_content.get((op, type_, *operands))):
            result = self._by_content[op, type_, *operands] = self.fresh()
            self.added.append(Statement(op, result, type_, operands, result))
        return result

    def integer(self, type_: str, number: int) -> str:
        return self._declare(type_, number.to_bytes(_SCALAR_BYTES[type_[1:-1]], "little"))

    def zero(self, type_: str) -> str | None:
        """Returns zero for a scalar or a vector.

        An aggregate's layout is not known here, so it gets one of the module's constants, or else
        `undefined`.
        """
        if not _DATA.fullmatch(type_):
            return None
        vector = _VECTOR.fullmatch(type_)
        scalar, count = (vector[1], int(vector[2])) if vector else (type_[1:-1], 1)
        if scalar in _SCALAR_BYTES:
            return self._declare(type_, bytes(count * _SCALAR_BYTES[scalar]))
        known = (s.result for s in self.program.globals if (s.op, s.type) == ("constant", type_))
        return next(known, None) or self._declare(type_, None)

    def is_replaceable(self, definition: Statement) -> bool:
        """Goes by the opcode too, since a pointer has the type of what it points to."""
        if definition.op == "argument" and definition.operands != (_BY_VALUE,):
            return False
        is_data = _DATA.fullmatch(definition.type or "")
        return bool(is_data) and definition.op not in ("alloca", "gep", "function")

    def is_pure(self, statement: Statement) -> bool:
        return statement.op in _PURE

    def operation(self, statement: Statement) -> tuple[str, Sequence[str]] | None:
        if statement.op != "arithmetic" or statement.operands[0] not in _OPERATIONS:
            return None
        name, values = _OPERATIONS[statement.operands[0]], statement.ids()
        if name == "select":  # XIR has the false value first, and the condition last.
            return (name, values[::-1]) if len(values) == 3 else None
        return (name, values) if len(values) == 2 else None

    def access(self, statement: Statement) -> tuple[str, str | None] | None:
        match statement.op, statement.ids():
            case "load", [address]:
                return address, None
            case "store", [address, value]:
                return address, value
        return None

    def call(self, statement: Statement) -> Sequence[str] | None:
        return statement.ids() if statement.op == "call" else None

    def _statement(self, op: str, type_: str, word: Literal, *values: str) -> Statement:
        result = self.fresh()
        return Statement(op, result, type_, (word, *values, _NO_TAIL), result)

    def compute(self, operation: str, left: str, right: str) -> Statement:
        type_, word = (_BOOL, "binary_less") if operation == "ult" else (_UINT, _WORDS[operation])
        return self._statement("arithmetic", type_, Literal(word), left, right)

    def select(self, type_: str, condition: str, if_true: str, if_false: str) -> Statement | None:
        if type_[1:-1] not in _SCALAR_BYTES:
            return None
        return self._statement("arithmetic", type_, Literal("select"), if_false, if_true, condition)

    def phi(self, result: str, type_: str | None) -> Statement:
        return Statement("phi", result, type_, (), result, sources=())

    def parameter(self, function: Function, result: str, type_: str) -> Statement:
        return Statement("argument", result, type_, (_BY_VALUE,), result)

    def unknown(
        self, type_: str, function: Function, known: Sequence[Statement]
    ) -> tuple[str | None, Sequence[Statement]]:
        """Returns a parameter, which is added if need be, or zero if the signature is fixed."""
        for s in known:
            if s.op == "argument" and s.type == type_ and self.is_replaceable(s):
                return s.result, ()
        is_named = any(function.name in self.symbols(f) for f in self.program.functions)
        if is_named or self.has_fixed_parameters(function):
            return self.zero(type_), ()
        added = self.parameter(function, self.fresh(), type_)
        return added.result, [added]

    def scratch(self) -> Sequence[Statement]:
        return [self._statement("alloca", _UINT, Literal("local"))]

    def store(self, scratch: Sequence[Statement], word: str) -> Statement:
        return self._statement("store", _VOID, _NO_WORD, scratch[0].result or "", word)

    def with_arguments(self, call: Statement, kept: Sequence[bool], void: bool) -> Statement:
        operands = tuple(compress(call.operands, (True, True, *kept, True)))
        return call._replace(operands=operands, type=_VOID if void else call.type)

    def prepare_to_inline(
        self, caller: Function, callee: Function, call: Statement
    ) -> Function | None:
        """Refuses to inline a coroutine, since its suspend tokens are unique only within it."""
        return None if any(suspends(callee)) else caller

    def accepts(self, user: Statement, index: int, value: str) -> bool:
        return not (index == 2 and user.operands[0] in _DIVISIONS and self.constant(value) == 0)

    def without_operand(self, user: Statement, index: int) -> Statement | None:
        """Drops the frame of a resume, which need not name one."""
        is_resume = user.op == "coro_resume"
        return user._replace(operands=(_NO_WORD, _NO_WORD, user.operands[2])) if is_resume else None

    def is_entry_point(self, function: Function) -> bool:
        return function.definition.operands[0] != _CALLABLE and bool(function.blocks)

    def has_fixed_parameters(self, function: Function) -> bool:
        return function.definition.operands[0] not in (_KERNEL, _CALLABLE)

    def restore_rules(self, old: Function, function: Function) -> Function | None:
        had_entry_edge = any(old.entry in block.exit.targets for block in old.blocks.values())
        exits = function.exits()
        if not had_entry_edge and any(function.entry in e.targets for e in exits.values()):
            return None
        strays = set(_stray_jumps(function)) - set(_stray_jumps(old))
        plain = {label: exits[label]._replace(op="") for label in strays}
        return with_paired_resumes(
            old, self._without_lost_pointers(old, function.with_exits(plain))
        )

    def _without_lost_pointers(self, old: Function, function: Function) -> Function:
        """Drops each binding of a suspend whose pointer is gone, since no other can replace it."""
        if not any(carrying_suspends(function)):
            return function
        definitions = self.program.definitions() | old.definitions()
        present = {s.result for s in (*self.program.globals, *function.statements())}

        def is_lost(value: str) -> bool:
            seen = set()
            while value in present and value not in seen:
                seen.add(value)
                match definitions.get(value):
                    case Statement(op="gep", operands=(_, str() as base, *_)):
                        value = base  # an element's address goes with its variable
            definition = definitions.get(value)
            return value not in present and not (definition and self.is_replaceable(definition))

        return with_suspends(function, lambda _, each: suspend.without(each, is_lost=is_lost))

    def well_formed(self, function: Function) -> bool:
        """Checks that one header dominates each role, and that a loop leads to its body."""
        exits = function.exits()
        if any(n > 1 for n in Counter(e.merge for e in exits.values() if e.merge).values()):
            return False
        dominators = function.structural_dominators()
        for label in dominators.preorder:
            exit_ = exits[label]
            if any(role == label or not dominators.dominates(label, role) for role in exit_.roles):
                return False
            if exit_.body and exit_.body not in exits[exit_.targets[0]].targets:
                return False
        return True

    def finish(self, program: Program) -> Program | None:
        if self.program.functions and not program.functions:
            return None
        was_paired = all(map(_ray_queries_pair, self.program.functions))
        if was_paired and not all(map(_ray_queries_pair, program.functions)):
            return None
        return program._replace(globals=(*program.globals, *self.added))


def _stray_jumps(function: Function) -> Iterator[str]:
    """Yields the blocks whose `break` or `continue` does not name the nearest scope's target."""
    exits = function.exits()
    if not any(exit_.op in ("break", "continue") for exit_ in exits.values()):
        return
    dominators = function.structural_dominators()
    scope: dict[str, dict[str, str | None]] = {function.entry: {}}
    for label in dominators.preorder:
        exit_ = exits[label]
        if exit_.op in ("break", "continue") and scope[label].get(exit_.op) != exit_.targets[0]:
            yield label
        inner = scope[label] | _scope_of(exit_)
        for child in dominators.children[label]:
            scope[child] = scope[label] if child == exit_.merge else inner


def _scope_of(exit_: Exit) -> dict[str, str | None]:
    """Returns where `break` and `continue` lead within the construct that an exit starts."""
    if exit_.op in ("loop", "simple_loop"):
        return {"break": exit_.merge, "continue": exit_.continue_target or exit_.targets[0]}
    return {"break": exit_.merge} if exit_.ending is Ending.SWITCH and exit_.merge else {}


@cached
def _ray_queries_pair(function: Function) -> bool:
    """Whether exactly the blocks that a ray query loop enters end in a dispatch."""
    exits = function.exits()
    entered = {exit_.targets[0] for exit_ in exits.values() if exit_.op == "ray_query_loop"}
    return entered == {label for label, e in exits.items() if e.op == "ray_query_dispatch"}
