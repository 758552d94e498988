"""The values that features add to a payload: signed, narrow, float, Boolean and uniform ones.

Operations are drawn from the operation table, so a new row needs nothing here. Every update leaves
its variables defined, and each float within `_LARGEST`.
"""

from collections.abc import Callable
from functools import cache
from itertools import product
from random import Random

from ....compiler.ir import (
    BITS,
    EXACT,
    NARROW,
    Compute,
    Const,
    Effect,
    Instruction,
    Load,
    Op,
    Operand,
    Slot,
    Type,
    Variable,
    u32,
)
from ....compiler.ir.features import Feature, needed_for

HASH = "h"
TEMPORARY = "t"
CONDITION = "c"
UNIFORM = "args"
_LARGEST = 1 << 10
"""The largest magnitude that a float variable keeps. A product of two such is still exact."""
_MOVES = (Op.COPY, Op.FREEZE, Op.SELECT, Op.CAST)
"""These only move or convert a value, and are written where they are needed."""


@cache
def _operations(type_: Type, features: frozenset[Feature]) -> list[Op]:
    """Returns the operations to draw from for a type. Those that need a feature are listed three
    times, since the plain payload has the others."""
    return [
        op
        for op in Op
        if op.takes and op.effect is Effect.PURE and op not in _MOVES and type_ in op.types
        if op.gives in (Slot.T, Type.BOOL) and needed_for(op) <= features
        for _ in range(3 if needed_for(op) else 1)
    ]


class FeatureValues:
    """Declares the variables of a case's features, and offers `updates`: functions that each draw
    the code for one change. One that is listed twice is twice as likely."""

    def __init__(
        self, rng: Random, features: frozenset[Feature], words: list[str], flags: list[str]
    ) -> None:
        """`words` and `flags` are the payload's variables, which these feed and are fed by."""
        self._rng, self._words, self._flags = rng, words, flags
        self._features = features & {Feature.SIGNED, Feature.MINMAX, Feature.FLOATS}
        self.variables: list[Variable] = []
        self.updates: list[Callable[[], list[Instruction]]] = []
        self._named: dict[Type, list[str]] = {Type.U32: words}
        self.uniforms: list[str] = []
        self.booleans: list[str] = []
        if features & {Feature.SIGNED, Feature.MINMAX}:
            self.updates += [self._on_words] * 4
        if Feature.NARROW in features:
            for type_ in rng.choice((NARROW, NARROW[:1], NARROW[1:])):
                self._named[type_] = self._declare(f"n{BITS[type_]}.", type_, 2)
            self.updates += [self._on_narrow] * 4
        if Feature.FLOATS in features:
            self._named[Type.F32] = self._declare("f", Type.F32, 2)
            self.updates += [self._on_floats] * 3
        if Feature.BOOLEANS in features:
            self.booleans = self._declare("b", Type.BOOL, rng.choice((3, 5, 8, 12)))
            self._flags = flags + self.booleans
            self.updates += [self._on_booleans] * 7
        self._lasting = list(self.variables)
        if Feature.FLOATS in features:
            self._declare("ft", Type.F32, 1)
        if Feature.UNIFORM in features:
            self.uniforms = self._declare("u", Type.U32, 2)
            self._declare("g", Type.U32, 1)
            self._lasting.append(self.variables[-1])
            self.updates += [self._on_uniforms] * 3

    def _declare(self, stem: str, type_: Type, count: int) -> list[str]:
        names = [f"{stem}{k}" for k in range(count)]
        self.variables += (Variable(name, type_) for name in names)
        return names

    def prologue(self) -> list[Instruction]:
        code: list[Instruction] = [Load(u, UNIFORM, u32(k)) for k, u in enumerate(self.uniforms)]
        for variable in self._lasting:
            code += self._assign(variable.name, variable.type)
        return code

    def epilogue(self) -> list[Instruction]:
        """Folds some of the variables into the hash. Each return takes others, so that they are
        live over different stretches."""
        rng, code = self._rng, list[Instruction]()
        for variable in self._lasting:
            if rng.random() < 0.6:
                code += self._fold_into(variable.name, variable.type, HASH)
        return code

    def _assign(self, name: str, type_: Type) -> list[Instruction]:
        """Returns code that gives a variable a new value which does not depend on its old one."""
        rng = self._rng
        source = rng.choice((HASH, *self._words, *self.uniforms))
        if type_ is Type.U32:
            return [Compute(name, Op.COPY, (rng.choice(self.uniforms),))]
        if type_ in NARROW:
            return [Compute(name, Op.CAST, (source,))]
        if type_ is Type.BOOL:
            bit = Compute(TEMPORARY, Op.AND, (source, u32(1 << rng.randrange(32))))
            return [bit, Compute(name, rng.choice((Op.EQ, Op.NE)), (TEMPORARY, u32(0)))]
        shift = Op.SAR if Feature.SIGNED in self._features else Op.SHR
        # The top ten bits are within `_LARGEST`.
        return [Compute(TEMPORARY, shift, (source, u32(22))), Compute(name, Op.ITOF, (TEMPORARY,))]

    def _fold_into(self, name: str, type_: Type, word: str) -> list[Instruction]:
        """Makes a word depend on the variable."""
        rng = self._rng
        if type_ is Type.U32:
            return [Compute(word, rng.choice((Op.ADD, Op.XOR)), (word, name))]
        if type_ is Type.BOOL:
            taken = Compute(TEMPORARY, Op.SELECT, (name, u32(rng.getrandbits(12) | 1), u32(0)))
        elif type_ is Type.F32:
            taken = Compute(TEMPORARY, Op.FTOI, (name,))
        else:
            signed = Feature.SIGNED in self._features and rng.random() < 0.6
            taken = Compute(TEMPORARY, Op.SEXT if signed else Op.CAST, (name,))
        return [taken, Compute(word, Op.ADD, (word, TEMPORARY))]

    def _draw_operation(
        self, type_: Type, first: str, others: list[str]
    ) -> tuple[Op, tuple[Operand, ...]]:
        """Draws an operation on `first` and, if it takes two operands, on one of `others` or a
        literal."""
        rng = self._rng
        op = rng.choice(_operations(type_, self._features))
        others = [name for name in others if name != first]
        second = rng.choice(others) if others and rng.random() < 0.6 else self._literal(type_)
        return op, (first, second)[: len(op.takes)]

    def _literal(self, type_: Type) -> Const:
        """Draws a literal, often one at an edge of the type's signed or unsigned range."""
        rng = self._rng
        if type_ is Type.F32:
            return Const(type_, rng.randint(-40, 40))
        top = 1 << BITS[type_]
        edges = (2, 3, 4, 7, top - 1, top - 3, top // 2, top // 2 - 1)
        return Const(type_, rng.choice(edges) if rng.random() < 0.6 else rng.randrange(top))

    def _use_comparison(self, op: Op, operands: tuple[Operand, ...]) -> list[Instruction]:
        """Returns code in which a comparison sets a flag, or selects a word."""
        rng = self._rng
        if self._flags and rng.random() < 0.6:
            return [Compute(rng.choice(self._flags), op, operands)]
        word = rng.choice(self._words)
        return [Compute(CONDITION, op, operands), Compute(word, Op.SELECT, (CONDITION, word, HASH))]

    def _on_words(self) -> list[Instruction]:
        word = self._rng.choice(self._words)
        op, operands = self._draw_operation(Type.U32, word, [HASH, *self._words, *self.uniforms])
        if op.gives is Type.BOOL:
            return self._use_comparison(op, operands)
        if op.meaning in (min, max) and operands[1] == HASH:
            return [Compute(word, op, operands)]
        into = self._rng.choice(self._words)
        return [Compute(TEMPORARY, op, operands), Compute(into, Op.ADD, (into, TEMPORARY))]

    def _on_narrow(self) -> list[Instruction]:
        rng = self._rng
        type_ = rng.choice([each for each in NARROW if each in self._named])
        name, roll = rng.choice(self._named[type_]), rng.random()
        op, operands = self._draw_operation(type_, name, self._named[type_])
        code = self._assign(name, type_) if roll < 0.35 else []
        if op.gives is Type.BOOL:
            return code + self._use_comparison(op, operands)
        code.append(Compute(name, op, operands))
        return code + self._fold_into(name, type_, rng.choice(self._words)) if roll > 0.6 else code

    def _on_floats(self) -> list[Instruction]:
        """Draws one operation, or two that a compiler may fuse, as far as they stay exact."""
        rng, floats = self._rng, self._named[Type.F32]
        value, largest = rng.choice(floats), _LARGEST
        code = self._assign(value, Type.F32) if rng.random() < 0.25 else []
        for _ in range(rng.choice((1, 2))):
            op, operands = self._draw_operation(Type.F32, value, floats)
            if op.gives is Type.BOOL:
                return code + self._use_comparison(op, operands)
            ranges = ((-largest, largest), (-_LARGEST, _LARGEST))[: len(operands)]
            most = max(abs(op.meaning(*corner)) for corner in product(*ranges))
            if most <= EXACT:
                code.append(Compute("ft0", op, operands))
                value, largest = "ft0", most
        if rng.random() < 0.5:
            return code + self._fold_into(value, Type.F32, rng.choice(self._words))
        if largest > _LARGEST:
            code.append(Compute(value, Op.FMIN, (value, Const(Type.F32, _LARGEST))))
            code.append(Compute(value, Op.FMAX, (value, Const(Type.F32, -_LARGEST))))
        return [*code, Compute(rng.choice(floats), Op.COPY, (value,))]

    def _on_booleans(self) -> list[Instruction]:
        rng, roll = self._rng, self._rng.random()
        flag, other, third = rng.sample(self._flags, 3)
        if roll < 0.25:
            return self._assign(flag, Type.BOOL)
        if roll < 0.4:
            return self._fold_into(flag, Type.BOOL, rng.choice(self._words))
        if roll < 0.5:
            return [Compute(flag, Op.COPY, (other,))]
        if roll < 0.55:
            return [Compute(flag, Op.COPY, (Const(Type.BOOL, rng.randrange(2)),))]
        if roll < 0.62:
            return [Compute(flag, Op.SELECT, (other, third, flag))]
        op = rng.choice(_operations(Type.BOOL, self._features))
        return [Compute(flag, op, (rng.choice((flag, third)), other)[: len(op.takes)])]

    def _on_uniforms(self) -> list[Instruction]:
        """Updates `g0`, which stays uniform until paths that changed it differently join."""
        rng = self._rng
        if rng.random() < 0.3:
            return self._fold_into("g0", Type.U32, rng.choice(self._words))
        op, operands = self._draw_operation(
            Type.U32, rng.choice(("g0", *self.uniforms)), self.uniforms
        )
        if op.gives is Type.BOOL:
            return self._use_comparison(op, operands)
        return [Compute(TEMPORARY, op, operands), Compute("g0", Op.ADD, ("g0", TEMPORARY))]
