"""Gives a body's storage its identifiers, and turns its instructions into statements.

A value that is read once, later in its own block, is written where it is read, unless something
that it was computed from changes in between. Linear.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace

from ... import ir
from ...ir import Const, Op, Operand, Role, Type, Variable, u32
from ...ir.groups import WORKGROUP, is_convergent, size_of
from ...recipe import Idiom
from .syntax import (
    Apply,
    Assign,
    Body,
    Element,
    Expression,
    Invoke,
    Logic,
    Name,
    Return,
    apply,
    mentions,
)

ID, FRAME, STRIDE = (Name(text, Type.U32) for text in ("id", "frame", "stride"))
_MOST_OPERATIONS = 7  # in one expression
_UNRESERVED = re.compile(
    r"(?![uif](8|16|32|64)$)[a-z]\d*|fn\d+|skip\d*|trips|dice|entry|below|result|fuel|spent|status"
)
_LONGEST_STEM = 48
"""With its suffix, a name is then within the 63 characters that C must tell apart."""


class Identifiers:
    """No list of what the languages and their headers reserve would be complete. So a name is kept
    only if it is known to be free, and any other gets an underscore, as in `in_` or `count_2`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken, self._clashes = set(taken), Counter[str]()

    def claim(self, name: str, is_global: bool = False) -> str:
        stem = re.sub(r"[^a-z0-9]", "", name.lower()).lstrip("0123456789")[:_LONGEST_STEM] or "v"
        if stem == "gl":  # GLSL reserves every name that starts with `gl_`
            stem = "vgl"
        is_free = _UNRESERVED.fullmatch(stem) and not (is_global and stem[0] in "jy")  # libm's
        text = stem if is_free else f"{stem}_"
        while text in self.taken:
            self._clashes[stem] += 1
            text = f"{stem}_{self._clashes[stem] + 1}"
        self.taken.add(text)
        return text


class Scope:
    def __init__(
        self,
        body: ir.Module,
        functions: Mapping[str, str],
        idioms: Container[Idiom],
        results: Sequence[Type] = (),
        own_words: bool = False,
        precise: bool = False,
    ) -> None:
        """With `own_words`, a buffer's name points at the instance's words, not at everyone's.

        With `precise`, float arithmetic is always assigned to its variable, since only a variable
        can have that qualifier.
        """
        self._precise = precise
        self._functions, self._idioms, self._own_words = functions, idioms, own_words
        self._identifiers, self._storage = Identifiers(functions.values()), body.storage()
        self.names = {name: self._identifiers.claim(name) for name in self._storage}
        self.variables = [replace(each, name=self.names[each.name]) for each in body.variables]
        self._types = {each.name: each.type for each in body.variables}
        self.results, self._group_size = results, size_of(body, WORKGROUP)
        self.outs = tuple(
            Name(self._identifiers.claim(f"r{k}"), type_) for k, type_ in enumerate(results[1:], 1)
        )

    def fresh(self, stem: str, type_: Type) -> Name:
        self.variables.append(Variable(self._identifiers.claim(stem), type_))
        return Name(self.variables[-1].name, type_)

    def name(self, variable: str) -> Name:
        return Name(self.names[variable], self._types[variable])

    def read(self, operand: Operand) -> Expression:
        if isinstance(operand, str):
            return self.name(operand)
        return operand if isinstance(operand, Const) else Const(operand.type, 0)

    def returning(self, values: Sequence[Expression]) -> Body:
        """Given no values, as at an `unreachable`, a function returns zeros."""
        values = values or [Const(type_, 0) for type_ in self.results]
        return [*map(Assign, self.outs, values[1:]), Return(*values[:1])]

    def statements(
        self,
        code: Sequence[ir.Instruction],
        last: Sequence[Operand] = (),
        live: Container[str] = (),
    ) -> tuple[Body, list[Expression]]:
        """Also the values of `last`, which are read after the code. So are the `live` variables."""
        movable = _read_once(code, last, live) if Idiom.NESTED in self._idioms else ()
        written: dict[int, Assign] = {}
        held: dict[Operand, int] = {}  # by variable, the statement that may still be moved
        sizes: dict[int, int] = {}
        readers: dict[str, list[tuple[str, int]]] = defaultdict(list)

        def take(operands: Sequence[Operand], at: int) -> list[Expression]:
            """Small values first, so that what stays a statement is worth one."""
            sources = {each: held.pop(each) for each in operands if each in held}
            moved, sizes[at] = {}, 1
            for operand, source in sorted(sources.items(), key=lambda item: sizes[item[1]]):
                if sizes[at] + sizes[source] <= _MOST_OPERATIONS:
                    sizes[at] += sizes[source]
                    moved[operand] = written.pop(source).value
            return [moved.get(each) or self.read(each) for each in operands]

        for at, step in enumerate(code):
            written[at] = statement = self._statement(step, take(ir.operands(step), at))
            for changed in (step.target,) if isinstance(step, ir.Store) else ir.results(step):
                for variable, source in readers.pop(self.names[changed], ()):
                    if held.get(variable) == source:
                        del held[variable]
            if at in movable and not (self._involves_others(step) or self._is_precise(step)):
                (result,) = ir.results(step)
                held[result] = at
                for text in mentions(statement.value):
                    readers[text].append((result, at))
        values = take(last, len(code))
        return list(written.values()), values

    def _involves_others(self, step: ir.Instruction) -> bool:
        """Then it may not move past a barrier, or behind a condition."""
        item = self._storage[step.source] if isinstance(step, ir.Load) else None
        return is_convergent(step) or (isinstance(item, Variable) and item.is_shared)

    def _is_precise(self, step: ir.Instruction) -> bool:
        return self._precise and isinstance(step, ir.Compute) and step.op.is_float_arithmetic

    def _statement(self, step: ir.Instruction, values: list[Expression]) -> Assign:
        match step:
            case ir.Compute("", op):
                return Assign(None, Apply(op, (), Type.U32))
            case ir.Compute(result, op):
                target = self.name(result)
                value = apply(op, *values, gives=target.type) if values else ID
                is_logic = target.type is Type.BOOL and op in (Op.AND, Op.OR)
                if is_logic and isinstance(value, Apply) and Idiom.LOGIC in self._idioms:
                    value = Logic("&&" if op is Op.AND else "||", (values[0], values[1]))
                return Assign(target, value)
            case ir.Load(result, source):
                return Assign(self.name(result), self._element(source, values[0]))
            case ir.Store(array):
                return Assign(self._element(array, values[0]), values[1])
            case ir.Call(results, callee):
                names, function = tuple(map(self.name, results)), self._functions[callee]
                if not names:
                    return Assign(None, Invoke(function, tuple(values)))
                return Assign(names[0], Invoke(function, tuple(values), names[0].type, names[1:]))
        raise AssertionError("events are flattened, or have become calls")

    def _element(self, name: str, index: Expression) -> Element:
        item = self._storage[name]
        length = item.length or 1
        if isinstance(item, Variable) and item.is_shared:
            length *= self._group_size
        if largest(index) >= length:
            index = apply(Op.REM, index, u32(length)) if length > 1 else u32(0)
        if isinstance(item, Variable):
            return Element(self.names[name], index, item.type)
        first: Expression = ID if length == 1 else apply(Op.MUL, ID, u32(length))
        if item.role is Role.FRAME:
            first, index = FRAME, index if index == u32(0) else apply(Op.MUL, index, STRIDE)
        if not self._own_words and item.role is not Role.UNIFORM:
            index = first if index == u32(0) else apply(Op.ADD, first, index)
        return Element(self.names[name], index, Type.U32)


def largest(value: Expression) -> int:
    """The most that an unsigned value can be, as far as its last operation shows."""
    match value:
        case Const(_, most) | Apply(Op.AND | Op.MIN, (_, Const(_, most))):
            return most
        case Apply(Op.REM, (_, Const(_, divisor))):
            return max(divisor - 1, 0)
    return (1 << ir.BITS[value.type]) - 1


def _read_once(
    code: Sequence[ir.Instruction], last: Sequence[Operand], live: Container[str]
) -> set[int]:
    """The positions of the instructions whose one result has one use."""
    found, uses, overwritten = set[int](), Counter(last), set[str]()
    for at in reversed(range(len(code))):
        results = ir.results(code[at])
        for result in results:
            is_local = result in overwritten or result not in live
            if uses.pop(result, 0) == 1 == len(results) and is_local:
                found.add(at)
            overwritten.add(result)
        uses.update(ir.operands(code[at]))
    return found
