"""Writes expressions, so that each is defined in its language and means what it does in the IR.

Variables are unsigned, and a signed operation converts its operands and its result. C computes
narrow values as `int`, so a result that may have grown is cast back. Divisors and shift amounts are
brought into range, unless they plainly are. Brackets go where a careful person puts them.
"""

from typing import NamedTuple

from ...ir import BITS, NARROW, Const, Op, Right, Type, as_signed
from .languages import BY_HELPER, SPELLINGS, Language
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
    Routine,
    apply,
)
from .translation import upper_bound

_UNARY = "unary"
_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">="}
_PRODUCTS, _SUMS = ("*", "/", "%"), ("+", "-")
_MAY_GROW = (Op.ADD, Op.SUB, Op.MUL, Op.SHL, Op.NOT)
"""The operations whose result on narrow operands, computed as `int`, may not fit their type."""
_LARGEST_DECIMAL = 0xFFFF
"""A larger integer is usually a pattern of bits, which reads better in hexadecimal."""


class Text(NamedTuple):
    """The text of an expression, and what is needed to decide whether it needs brackets."""

    text: str
    operator: str = ""
    """The outermost operator, if it has one."""

    def under(self, outer: str, is_left: bool = False) -> str:
        """Returns the text as an operand of the `outer` operator, in brackets if it needs them."""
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


class ExpressionWriter:
    """Writes the expressions of one file. Call it on an expression to get the text."""

    def __init__(self, language: Language, prefix: str = "") -> None:
        self._language, self._prefix = language, prefix
        self._spellings = {**SPELLINGS, **language.spellings}
        self.helpers: dict[str, Routine] = {}
        """The functions that the expressions so far have needed."""
        self.types: set[Type] = set()
        """The types that have been named so far, or have had a literal."""
        self.has_subgroup_operations = False

    def __call__(self, value: Expression) -> str:
        return self._text(value).text

    def type(self, type_: Type) -> str:
        """Returns a type's name, and notes that the file uses it."""
        self.types.add(type_)
        return self._language.types[type_].name

    def _text(self, value: Expression) -> Text:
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
                return _binary(self._text(left), symbol, self._text(right))
            case Invoke(callee, operands, _, outs):
                passed = [Text(self._language.out.passed.format(each.text)) for each in outs]
                return self._call(callee, *map(self._text, operands), *passed)
        text, is_signed = self._operation(value)
        may_grow = value.type in NARROW and value.op in _MAY_GROW
        return self._convert(text, self.type(value.type)) if is_signed or may_grow else text

    def _literal(self, literal: Const) -> Text:
        self.types.add(literal.type)
        if literal.type is Type.BOOL:
            return Text("true" if literal.value else "false")
        value, suffix = literal.value, self._language.types[literal.type].suffix
        if value > _LARGEST_DECIMAL and literal.type is not Type.F32:
            return Text(f"{value:#x}{suffix}")
        return _number(f"{value}{suffix}", value)

    def _signed(self, value: Expression) -> Text:
        """Writes an integer value as one of the signed type of its size."""
        scalar = self._language.types[value.type]
        self.types.add(value.type)
        if isinstance(value, Const):
            number, suffix = as_signed(value.value, value.type), scalar.signed_suffix
            if value.type not in NARROW and number == -(2 ** (BITS[value.type] - 1)):
                # A minus sign is an operator, and the least integer's magnitude fits no literal.
                return Text(f"{number + 1}{suffix} - 1", "-")
            return _number(f"{number}{suffix}", number)
        if isinstance(value, Apply) and value.type not in NARROW:
            text, is_signed = self._operation(value)
            return text if is_signed else self._convert(text, scalar.signed)
        return self._convert(self._text(value), scalar.signed)

    def _convert(self, value: Text, name: str) -> Text:
        if self._language.casts:
            return Text(f"({name}){value.under(_UNARY)}", _UNARY)
        return Text(f"{name}({value.text})")

    def _call(self, callee: str, *values: Text) -> Text:
        """Writes a call of a function."""
        texts = [each.text for each in values]
        if self._language.dialect == "wgsl":  # which would read `f(a < b, c > d)` as a template
            for k, value in enumerate(values[:-1]):
                if value.operator in ("<", "&&", "||"):
                    texts[k] = f"({value.text})"
        return Text(f"{callee}({', '.join(texts)})")

    def _operation(self, value: Apply) -> tuple[Text, bool]:
        """Writes an operation, and says whether the text has a signed integer type."""
        op, operands, language = value.op, value.operands, self._language
        if language.cooperation and op in language.cooperation.spellings:
            if op is not Op.BARRIER:
                self.has_subgroup_operations = True
            template = language.cooperation.spellings[op]
            is_cast = template.startswith("(")
            return Text(template.format(*map(self, operands)), _UNARY if is_cast else ""), False
        operand_type, spelling = operands[-1].type, self._spellings[op]
        if spelling is None:
            return self._conversion(value)
        if op.right is Right.DIVISOR and not value.is_safe:
            divisor = self._safe_divisor(value)
            if divisor is None:
                spelling = BY_HELPER
            else:
                operands = (operands[0], divisor)
        if spelling == BY_HELPER:
            return self._call(
                self._helper(op, operand_type), *map(self._text, value.operands)
            ), False
        if op is Op.NOT and isinstance(operands[0], Apply) and _compares(operands[0]):
            return self._comparison(operands[0], is_negated=True), False
        if _compares(value):
            return self._comparison(value), False
        if operand_type is Type.BOOL:
            spelling = language.on_bools.get(op, spelling)
        read = self._signed if op.signed else self._text
        if op.right is Right.AMOUNT:
            return _binary(read(operands[0]), spelling, self._shift_amount(value)), op.signed
        return self._applied(op, spelling, operand_type, [*map(read, operands)]), op.signed

    def _applied(self, op: Op, spelling: str, operand_type: Type, texts: list[Text]) -> Text:
        """Applies an operator or a function to operands that have been written."""
        if op is Op.SELECT and spelling == "?:":
            return Text("{} ? {} : {}".format(*(each.under("?:") for each in texts)), "?:")
        if op is Op.SELECT:
            return self._call(spelling, *reversed(texts))
        if spelling.isidentifier():
            if operand_type in NARROW:  # or no overload would fit best
                texts = [self._convert(each, "int") for each in texts]
            return self._call(spelling, *texts)
        if len(texts) == 1:
            inner = texts[0].under(_UNARY)
            if inner.startswith("-"):  # `--1` would be a decrement
                inner = f"({inner})"
            return Text(spelling + inner, _UNARY)
        left, right = texts
        if op is Op.MUL and operand_type is Type.U16:  # the product of two could overflow an int
            left = self._convert(left, self.type(Type.U32))
        if op is Op.SREM and not self._language.signed_remainder:
            return _binary(left, "-", _binary(_binary(left, "/", right), "*", right))
        return _binary(left, spelling, right)

    def _comparison(self, value: Apply, is_negated: bool = False) -> Text:
        """Writes a comparison or its opposite, with any literal on the right."""
        operator, read = SPELLINGS[value.op] or "", self._signed if value.op.signed else self._text
        left, right = value.operands
        if isinstance(left, Const):
            left, operator, right = right, _MIRRORED[operator], left
        return _binary(read(left), _OPPOSITE[operator] if is_negated else operator, read(right))

    def _conversion(self, value: Apply) -> tuple[Text, bool]:
        """Writes a conversion, and says whether the text has a signed integer type."""
        (operand,), result = value.operands, value.type
        if result is Type.BOOL:
            one = Const(operand.type, 1)
            return self._text(apply(Op.EQ, apply(Op.AND, operand, one), one)), False
        text = self._signed(operand) if value.op.signed else self._text(operand)
        if value.op is Op.FTOI or (value.op is Op.SEXT and result is Type.U64):
            return self._convert(text, self._language.types[result].signed), True
        return self._convert(text, self.type(result)), False

    def _shift_amount(self, shift: Apply) -> Text:
        """Writes a shift's amount, in range and in the type that the language wants."""
        amount, bits, rule = shift.operands[1], BITS[shift.type], self._language.shift_amount
        if isinstance(amount, Const):
            suffix = "u" if rule == "u32" else ""
            return Text(f"{amount.value % bits}{suffix}")
        is_in_range = upper_bound(amount) < bits
        if rule == "u32":
            amount = apply(Op.CAST, amount, result=Type.U32)
        if not is_in_range:
            amount = apply(Op.AND, amount, Const(amount.type, bits - 1))
        return self._signed(amount) if rule == "alike" and shift.op.signed else self._text(amount)

    def _safe_divisor(self, division: Apply) -> Expression | None:
        """Returns a divisor that makes the division defined, or None if that takes a function."""
        (dividend, divisor), op, language = division.operands, division.op, self._language
        one = Const(divisor.type, 1)
        if divisor == Const(divisor.type, 0):
            divisor = one
        # Then the remainder is written as `a - a / b * b`, which repeats both operands.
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
        """Returns the name of a function that does the operation, which it adds on first use."""
        name = f"{self._prefix}{op}_{type_}"
        if name not in self.helpers:
            a, b = Name("a", type_), Name("b", type_)
            if op.right is Right.DIVISOR:
                body = _division(op, a, b)
            elif SPELLINGS[op] in ("min", "max"):
                body = _min_or_max(op, a, b)
            else:
                raise NotImplementedError(f"no helper function is written for {op}")
            self.helpers[name] = Routine(name, [a, b], body, type_)
        return name


def _min_or_max(op: Op, a: Name, b: Name) -> Body:
    less = Op.SLT if op.signed else Op.LT
    if a.type is Type.F32:
        less = Op.FLT
    first, second = (a, b) if SPELLINGS[op] == "min" else (b, a)
    return [Return(apply(Op.SELECT, apply(less, a, b), first, second))]


def _division(op: Op, a: Name, b: Name) -> Body:
    """Returns a signed division or remainder that divides by 1 where it would be undefined."""
    type_, modulus = a.type, 2 ** BITS[a.type]
    least, minus_one, zero, one = (Const(type_, n) for n in (modulus // 2, modulus - 1, 0, 1))
    overflows = Logic("&&", (apply(Op.EQ, a, least), apply(Op.EQ, b, minus_one)))
    is_undefined = Logic("||", (apply(Op.EQ, b, zero), overflows))
    divisor = Name("d", type_)
    return [
        Assign(divisor, apply(Op.SELECT, is_undefined, one, b), declares=True),
        Return(Apply(op, (a, divisor), type_, is_safe=True)),
    ]


def _number(text: str, value: int) -> Text:
    """Returns a literal. A negative one binds like a unary operator."""
    return Text(text, _UNARY if value < 0 else "")


def _compares(value: Apply) -> bool:
    return SPELLINGS.get(value.op) in _MIRRORED
