"""Spells expressions, so that each means in its language what it does in the IR, and is defined.

Variables are unsigned, and a signed operation converts its operands and its result. C computes
narrow values as `int`, so a result that may have grown is cast back. Divisors and shift amounts
are brought into range, unless they plainly are. Brackets go where a careful person puts them.
"""

from typing import NamedTuple

from ...ir import BITS, NARROW, Const, Op, Right, Type, as_signed
from .languages import HELPER, SPELLINGS, Language
from .scope import largest
from .syntax import Apply, Assign, Element, Expression, Invoke, Logic, Name, Return, Routine, apply

_UNARY = "unary"
_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">="}
_PRODUCTS, _SUMS = ("*", "/", "%"), ("+", "-")
_MAY_GROW = (Op.ADD, Op.SUB, Op.MUL, Op.SHL, Op.NOT)


class Text(NamedTuple):
    text: str
    operator: str = ""
    """The outermost, if it has one."""

    def under(self, outer: str, is_left: bool = False) -> str:
        inner = self.operator
        is_bare = (
            inner in ("", _UNARY)
            or (inner in _PRODUCTS and outer in _SUMS)
            or (inner in _PRODUCTS + _SUMS and outer in _OPPOSITE)
            or (inner in _OPPOSITE and outer in ("&&", "||"))
            or (is_left and inner in _SUMS and outer in _SUMS)
            or (is_left and inner == outer and outer in ("*", "&", "|", "^", "&&", "||"))
            or (outer == "?:" and inner != outer)
        )
        return self.text if is_bare else f"({self.text})"


def _binary(left: Text, operator: str, right: Text) -> Text:
    return Text(f"{left.under(operator, True)} {operator} {right.under(operator)}", operator)


class Speller:
    def __init__(self, language: Language, prefix: str = "") -> None:
        self._language, self._prefix = language, prefix
        self._spellings = {**SPELLINGS, **language.spellings}
        self.helpers: dict[str, Routine] = {}
        """The functions that the expressions so far have needed."""
        self.types: set[Type] = set()
        """Those that have been named, or have had a literal."""

    def __call__(self, value: Expression) -> str:
        return self._spell(value).text

    def type(self, type_: Type) -> str:
        self.types.add(type_)
        return self._language.types[type_].name

    def _spell(self, value: Expression) -> Text:
        match value:
            case Name():
                return Text(value.text)
            case Const():
                return self._literal(value)
            case Element(array, Const(_, position)):
                return Text(f"{array}[{position}]")
            case Element(array, index):
                return Text(f"{array}[{self(index)}]")
            case Logic(symbol, (left, right)):
                return _binary(self._spell(left), symbol, self._spell(right))
            case Invoke(callee, operands, _, outs):
                passed = [Text(self._language.out[2].format(each.text)) for each in outs]
                return self._call(callee, *map(self._spell, operands), *passed)
        text, is_signed = self._operation(value)
        may_grow = value.type in NARROW and value.op in _MAY_GROW
        return self._convert(text, self.type(value.type)) if is_signed or may_grow else text

    def _literal(self, literal: Const) -> Text:
        self.types.add(literal.type)
        if literal.type is Type.BOOL:
            return Text("true" if literal.value else "false")
        value, suffix = literal.value, self._language.types[literal.type].suffix
        is_bits = value > 0xFFFF and literal.type is not Type.F32
        return Text(f"{value:#x}{suffix}" if is_bits else f"{value}{suffix}", _UNARY * (value < 0))

    def _signed(self, value: Expression) -> Text:
        scalar = self._language.types[value.type]
        self.types.add(value.type)
        if isinstance(value, Const):
            number, suffix = as_signed(value.value, value.type), scalar.signed_suffix
            if value.type not in NARROW and number == -1 << BITS[value.type] - 1:
                return Text(f"{number + 1}{suffix} - 1", "-")
            return Text(f"{number}{suffix}", _UNARY * (number < 0))
        if isinstance(value, Apply) and value.type not in NARROW:
            text, is_signed = self._operation(value)
            return text if is_signed else self._convert(text, scalar.signed)
        return self._convert(self._spell(value), scalar.signed)

    def _convert(self, value: Text, name: str) -> Text:
        if self._language.casts:
            return Text(f"({name}){value.under(_UNARY)}", _UNARY)
        return Text(f"{name}({value.text})")

    def _call(self, callee: str, *values: Text) -> Text:
        """WGSL would read `f(a < b, c > d)` as a template."""
        texts = [each.text for each in values]
        for k, each in enumerate(values[:-1] if self._language.dialect == "wgsl" else ()):
            texts[k] = f"({each.text})" if each.operator in ("<", "&&", "||") else each.text
        return Text(f"{callee}({', '.join(texts)})")

    def _operation(self, value: Apply) -> tuple[Text, bool]:
        """Also whether what is written is a signed integer."""
        op, operands, language = value.op, value.operands, self._language
        if language.groups and op in language.groups.spellings:
            text = language.groups.spellings[op].format(*map(self, operands))
            return Text(text, _UNARY * text.startswith("(")), False
        shared, spelling = operands[-1].type, self._spellings[op]
        if spelling is None:
            return self._conversion(value)
        if op.right is Right.DIVISOR and not value.is_safe:
            if (divisor := self._divisor(value)) is None:
                spelling = HELPER
            operands = (operands[0], divisor or operands[1])
        if spelling == HELPER:
            return self._call(self._helper(op, shared), *map(self._spell, value.operands)), False
        if op is Op.NOT and isinstance(inner := operands[0], Apply) and _compares(inner):
            return self._comparison(inner, is_negated=True), False
        if _compares(value):
            return self._comparison(value), False
        if shared is Type.BOOL:
            spelling = language.on_bools.get(op, spelling)
        read = self._signed if op.signed else self._spell
        if op.right is Right.AMOUNT:
            return _binary(read(operands[0]), spelling, self._amount(value)), op.signed
        return self._applied(op, spelling, shared, [*map(read, operands)]), op.signed

    def _applied(self, op: Op, spelling: str, shared: Type, texts: list[Text]) -> Text:
        if op is Op.SELECT and spelling == "?:":
            return Text("{} ? {} : {}".format(*(each.under("?:") for each in texts)), "?:")
        if op is Op.SELECT:
            return self._call(spelling, *reversed(texts))
        if spelling.isidentifier():
            if shared in NARROW:  # or no overload would fit best
                texts = [self._convert(each, "int") for each in texts]
            return self._call(spelling, *texts)
        if len(texts) == 1:
            inner = texts[0].under(_UNARY)
            return Text(f"{spelling}({inner})" if inner[0] == "-" else spelling + inner, _UNARY)
        left, right = texts
        if op is Op.MUL and shared is Type.U16:  # the product of two could overflow an int
            left = self._convert(left, self.type(Type.U32))
        if op is Op.SREM and not self._language.signed_remainder:
            return _binary(left, "-", _binary(_binary(left, "/", right), "*", right))
        return _binary(left, spelling, right)

    def _comparison(self, value: Apply, is_negated: bool = False) -> Text:
        """A literal goes on the right."""
        operator, read = SPELLINGS[value.op] or "", self._signed if value.op.signed else self._spell
        left, right = value.operands
        if isinstance(left, Const):
            left, operator, right = right, _MIRRORED[operator], left
        return _binary(read(left), _OPPOSITE[operator] if is_negated else operator, read(right))

    def _conversion(self, value: Apply) -> tuple[Text, bool]:
        (operand,), gives = value.operands, value.type
        if gives is Type.BOOL:
            one = Const(operand.type, 1)
            return self._spell(apply(Op.EQ, apply(Op.AND, operand, one), one)), False
        text = self._signed(operand) if value.op.signed else self._spell(operand)
        if value.op is Op.FTOI or (value.op is Op.SEXT and gives is Type.U64):
            return self._convert(text, self._language.types[gives].signed), True
        return self._convert(text, self.type(gives)), False

    def _amount(self, shift: Apply) -> Text:
        amount, bits, rule = shift.operands[1], BITS[shift.type], self._language.amounts
        if isinstance(amount, Const):
            return Text(f"{amount.value % bits}{'u' * (rule == 'u32')}")
        is_in_range = largest(amount) < bits
        if rule == "u32":
            amount = apply(Op.CAST, amount, gives=Type.U32)
        if not is_in_range:
            amount = apply(Op.AND, amount, Const(amount.type, bits - 1))
        return self._signed(amount) if rule == "alike" and shift.op.signed else self._spell(amount)

    def _divisor(self, division: Apply) -> Expression | None:
        """What to divide by instead. None if that takes a function."""
        (dividend, divisor), op, language = division.operands, division.op, self._language
        one = Const(divisor.type, 1)
        if divisor == Const(divisor.type, 0):
            divisor = one
        is_repeated = op is Op.SREM and not language.signed_remainder
        if language.divides_by_zero and not is_repeated:
            return divisor
        if not op.signed:
            return divisor if isinstance(divisor, Const) else apply(Op.MAX, divisor, one)
        if is_repeated and not isinstance(dividend, Name):
            return None
        is_safe = isinstance(divisor, Const) and as_signed(divisor.value, divisor.type) != -1
        return divisor if is_safe else None

    def _helper(self, op: Op, type_: Type) -> str:
        name = f"{self._prefix}{op}_{type_}"
        if name not in self.helpers:
            a, b, by = (Name(text, type_) for text in "abd")
            self.helpers[name] = routine = Routine(name, [a, b], [], type_)
            if op.right is Right.VALUE:  # a minimum or a maximum
                less = Op.FLT if type_ is Type.F32 else Op.SLT if op.signed else Op.LT
                first, second = (a, b) if SPELLINGS[op] == "min" else (b, a)
                routine.body = [Return(apply(Op.SELECT, apply(less, a, b), first, second))]
            else:
                top = 1 << BITS[type_]
                least, minus_one, zero, one = (Const(type_, n) for n in (top // 2, top - 1, 0, 1))
                overflows = Logic("&&", (apply(Op.EQ, a, least), apply(Op.EQ, b, minus_one)))
                is_undefined = Logic("||", (apply(Op.EQ, b, zero), overflows))
                routine.body = [
                    Assign(by, apply(Op.SELECT, is_undefined, one, b), declares=True),
                    Return(Apply(op, (a, by), type_, is_safe=True)),
                ]
        return name


def _compares(value: Apply) -> bool:
    return SPELLINGS.get(value.op) in _MIRRORED
