"""Gives a body's storage its identifiers, and turns its instructions into statements.

A value that is read once, later in its own block, is computed where it is read, unless something
that it was computed from changes in between. So `t = add a, b` and `x = mul t, c` become `x = (a +
b) * c`. The time taken is linear.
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
    names_in,
)

ID, FRAME, STRIDE = (Name(text, Type.U32) for text in ("id", "frame", "stride"))
"""The instance's number, the position of its frame, and the distance between a frame's fields."""
_MOST_OPERATIONS = 7
"""How many operations one expression may have. It only keeps a line readable."""
_UNRESERVED = re.compile(
    r"(?![uif](8|16|32|64)$)[a-z]\d*|fn\d+|skip\d*|trips|dice|entry|below|result|fuel|spent|status"
)
"""The names that no language reserves: a letter and digits, but for `u32` and its like, and the
words that cfgcut's own passes use."""
_LONGEST_STEM = 48
"""With its suffix, a name is then within the 63 characters that C must tell apart."""


class Identifiers:
    """Hands out identifiers that are distinct, and free in every language.

    No list of what the languages and their headers reserve would be complete. So a name is kept
    only if it is known to be free, and any other gets an underscore, as in `in_` or `count_2`.
    """

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken, self._clashes = set(taken), Counter[str]()

    def claim(self, name: str, is_global: bool = False) -> str:
        """Returns a new identifier that resembles `name`."""
        stem = re.sub(r"[^a-z0-9]", "", name.lower()).lstrip("0123456789")[:_LONGEST_STEM] or "v"
        if stem == "gl":  # GLSL reserves every name that starts with `gl_`
            stem = "vgl"
        may_be_in_libm = is_global and stem[0] in "jy"  # the Bessel functions, such as `j0`
        is_free = _UNRESERVED.fullmatch(stem) and not may_be_in_libm
        text = stem if is_free else f"{stem}_"
        while text in self.taken:
            self._clashes[stem] += 1
            text = f"{stem}_{self._clashes[stem] + 1}"
        self.taken.add(text)
        return text


class Translator:
    """Translates the operands and instructions of one body."""

    def __init__(
        self,
        body: ir.Module,
        functions: Mapping[str, str],
        idioms: Container[Idiom],
        results: Sequence[Type] = (),
        buffers_are_sliced: bool = False,
        precise: bool = False,
    ) -> None:
        """`functions` has the identifier of each function, and `results` the body's result types.

        With `buffers_are_sliced`, a buffer's name points at the instance's own words, and not at
        the whole buffer. With `precise`, float arithmetic is always assigned to its variable, since
        only a variable can have that qualifier.
        """
        self._precise = precise
        self._functions, self._idioms, self._buffers_are_sliced = (
            functions,
            idioms,
            buffers_are_sliced,
        )
        self._namer, self._storage = Identifiers(functions.values()), body.storage()
        self.identifiers = {name: self._namer.claim(name) for name in self._storage}
        """The identifier of each variable, array and buffer."""
        self.variables = [
            replace(each, name=self.identifiers[each.name]) for each in body.variables
        ]
        self._types = {each.name: each.type for each in body.variables}
        self.results, self._group_size = results, size_of(body, WORKGROUP)
        self.outs = tuple(
            Name(self._namer.claim(f"r{k}"), type_) for k, type_ in enumerate(results[1:], 1)
        )

    def fresh(self, stem: str, type_: Type) -> Name:
        """Adds a variable that the module does not have."""
        self.variables.append(Variable(self._namer.claim(stem), type_))
        return Name(self.variables[-1].name, type_)

    def variable(self, name: str) -> Name:
        return Name(self.identifiers[name], self._types[name])

    def read(self, operand: Operand) -> Expression:
        """Returns an operand as an expression. `undef` is zero."""
        if isinstance(operand, str):
            return self.variable(operand)
        return operand if isinstance(operand, Const) else Const(operand.type, 0)

    def returning(self, values: Sequence[Expression]) -> Body:
        """Returns the statements that return these values.

        Given none, as at an `unreachable`, a function returns zeros.
        """
        values = values or [Const(type_, 0) for type_ in self.results]
        return [*map(Assign, self.outs, values[1:]), Return(*values[:1])]

    def statements(
        self,
        code: Sequence[ir.Instruction],
        last: Sequence[Operand] = (),
        live: Container[str] = (),
    ) -> tuple[Body, list[Expression]]:
        """Returns the statements for a block's instructions, and the values of `last`.

        `last` are the operands of the block's terminator, and `live` are the variables that later
        blocks may read.
        """
        used_once = _used_once(code, last, live) if Idiom.NESTED in self._idioms else ()
        statements: dict[int, Assign] = {}  # by the position of the instruction
        movable: dict[Operand, int] = {}  # by variable, the statement that may move to its use
        sizes: dict[int, int] = {}  # how many operations each statement has
        # By identifier, the movable statements that read it, each with its variable.
        readers: dict[str, list[tuple[str, int]]] = defaultdict(list)

        def values_of(operands: Sequence[Operand], at: int) -> list[Expression]:
            """Reads operands, moving the statements that compute them here while they fit.

            Small ones move first, so that what stays a statement of its own is worth one.
            """
            sources = {each: movable.pop(each) for each in operands if each in movable}
            moved = {}
            sizes[at] = 1
            for operand, source in sorted(sources.items(), key=lambda item: sizes[item[1]]):
                if sizes[at] + sizes[source] <= _MOST_OPERATIONS:
                    sizes[at] += sizes[source]
                    moved[operand] = statements.pop(source).value
            return [moved.get(each) or self.read(each) for each in operands]

        for at, step in enumerate(code):
            statements[at] = statement = self._statement(step, values_of(ir.operands(step), at))
            changed = (step.target,) if isinstance(step, ir.Store) else ir.results(step)
            for name in changed:  # what was computed from it can no longer move past here
                for variable, source in readers.pop(self.identifiers[name], ()):
                    if movable.get(variable) == source:
                        del movable[variable]
            if at in used_once and not (
                self._involves_other_threads(step) or self._is_precise(step)
            ):
                (result,) = ir.results(step)
                movable[result] = at
                for identifier in names_in(statement.value):
                    readers[identifier].append((result, at))
        values = values_of(last, len(code))
        return list(statements.values()), values

    def _involves_other_threads(self, step: ir.Instruction) -> bool:
        """Whether an instruction is convergent, or reads shared memory.

        Such an instruction may not move past a barrier, or behind `&&` or `?:`.
        """
        item = self._storage[step.source] if isinstance(step, ir.Load) else None
        return is_convergent(step) or (isinstance(item, Variable) and item.is_shared)

    def _is_precise(self, step: ir.Instruction) -> bool:
        return self._precise and isinstance(step, ir.Compute) and step.op.is_float_arithmetic

    def _statement(self, step: ir.Instruction, values: list[Expression]) -> Assign:
        match step:
            case ir.Compute("", op):  # a barrier, which has no result
                return Assign(None, Apply(op, (), Type.U32))
            case ir.Compute(result, op):
                target = self.variable(result)
                value = apply(op, *values, result=target.type) if values else ID
                is_logic = target.type is Type.BOOL and op in (Op.AND, Op.OR)
                if is_logic and isinstance(value, Apply) and Idiom.LOGIC in self._idioms:
                    value = Logic("&&" if op is Op.AND else "||", (values[0], values[1]))
                return Assign(target, value)
            case ir.Load(result, source):
                return Assign(self.variable(result), self._element(source, values[0]))
            case ir.Store(array):
                return Assign(self._element(array, values[0]), values[1])
            case ir.Call(results, callee):
                names, function = tuple(map(self.variable, results)), self._functions[callee]
                if not names:
                    return Assign(None, Invoke(function, tuple(values)))
                return Assign(names[0], Invoke(function, tuple(values), names[0].type, names[1:]))
        raise AssertionError("events are flattened, or have become calls")

    def _element(self, name: str, index: Expression) -> Element:
        """Returns an element of an array, or of an instance's part of a buffer. The index wraps."""
        item = self._storage[name]
        length = item.length or 1
        if isinstance(item, Variable) and item.is_shared:
            length *= self._group_size
        if upper_bound(index) >= length:
            index = apply(Op.REM, index, u32(length)) if length > 1 else u32(0)
        if isinstance(item, Variable):
            return Element(self.identifiers[name], index, item.type)
        if item.role is Role.FRAME and index != u32(0):
            index = apply(Op.MUL, index, STRIDE)
        if not self._buffers_are_sliced and item.role is not Role.UNIFORM:
            first: Expression = FRAME
            if item.role is not Role.FRAME:
                first = ID if length == 1 else apply(Op.MUL, ID, u32(length))
            index = first if index == u32(0) else apply(Op.ADD, first, index)
        return Element(self.identifiers[name], index, Type.U32)


def upper_bound(value: Expression) -> int:
    """Returns the most that an unsigned value can be, as far as its last operation shows."""
    match value:
        case Const(_, most) | Apply(Op.AND | Op.MIN, (_, Const(_, most))):
            return most
        case Apply(Op.REM, (_, Const(_, divisor))):
            return max(divisor - 1, 0)
    return (1 << ir.BITS[value.type]) - 1


def _used_once(
    code: Sequence[ir.Instruction], last: Sequence[Operand], live: Container[str]
) -> set[int]:
    """Returns the positions of the instructions that have one result with one use in this block."""
    found, uses, overwritten = set[int](), Counter(last), set[str]()
    for at in reversed(range(len(code))):
        results = ir.results(code[at])
        for result in results:
            is_local = result in overwritten or result not in live
            count = uses.pop(result, 0)
            if count == 1 and len(results) == 1 and is_local:
                found.add(at)
            overwritten.add(result)
        uses.update(ir.operands(code[at]))
    return found
