"""What generated blocks compute.

`h` hashes the path and the values, and steers the branches. The other variables feed each other
and `h`, and every return folds them all into the output. Many blocks only move one value, since
some miscompiles keep the path right and change what reaches a phi.
"""

from random import Random

from ....compiler.ir import (
    Buffer,
    Call,
    Compute,
    Const,
    Function,
    Instruction,
    Load,
    Module,
    Op,
    Operand,
    Role,
    Store,
    Type,
    Variable,
    u32,
)
from ....compiler.ir.features import Feature
from ....compiler.recipe import DEPARTURES, IDIOMS, PREFIX, USUAL_IDIOMS, Idiom, Spelling
from ..mix import Mix
from .values import CONDITION, HASH, TEMPORARY, UNIFORM, Values

_ARRAY_LENGTH = 3
_LOG_LENGTH = 3
# These lose no information about their left operand, so values stay varied along any path.
_MIXING = (Op.ADD, Op.ADD, Op.XOR, Op.XOR, Op.SUB)
_LOSSY = (Op.MUL, Op.AND, Op.OR, Op.SHL, Op.SHR, Op.DIV, Op.REM)
_SCALED = Compute(HASH, Op.MUL, (HASH, u32(31)))


class Payload:
    """A subclass can add variables, settings and instructions of its own."""

    def __init__(self, rng: Random, mix: Mix) -> None:
        self.rng, self.mix = rng, mix
        self.words = [f"v{k}" for k in range(max(mix.words, 1))]
        self.flags = [f"p{k}" for k in range(mix.flags)]
        self.wides = [f"w{k}" for k in range(mix.wides if mix.allows_u64 else 0)]
        self.arrays = [f"a{k}" for k in range(mix.arrays)]
        self._moves = [self._arithmetic] * 3 + [self._absorb] * 2 + [self._log, self._lossy]
        self._moves += [self._set_flag, self._choose] * bool(self.flags)
        self._moves += [self._widen] * bool(self.wides) + [self._index] * bool(self.arrays)
        self.values = Values(rng, mix.features, self.words, self.flags)
        self._moves += self.values.moves

    def variables(self) -> list[Variable]:
        return [
            *(Variable(name, Type.U32) for name in (HASH, TEMPORARY, *self.words)),
            *(Variable(name, Type.BOOL) for name in (CONDITION, *self.flags)),
            *(Variable(name, Type.U64) for name in self.wides),
            *(Variable(name, Type.U32, _ARRAY_LENGTH) for name in self.arrays),
            *self.values.variables,
        ]

    def buffers(self) -> list[Buffer]:
        buffers = [Buffer("in", Role.INPUT, 2), Buffer("out", Role.OUTPUT, 1 + _LOG_LENGTH)]
        uniforms = len(self.values.uniforms)
        return buffers + [Buffer(UNIFORM, Role.UNIFORM, uniforms)] * bool(uniforms)

    def settings(self) -> list[tuple[str, str]]:
        """A style has the LLVM emitter vary how it spells variables and instructions."""
        settings = [("style", str(self.rng.getrandbits(16)))] if self.rng.random() < 0.75 else []
        if Feature.CALLBR in self.mix.features:
            decider = self.rng.choice((CONDITION, CONDITION, TEMPORARY))
            settings.append((f"{PREFIX}branch.{decider}", Spelling.CALLBR.value))
        if Feature.IDIOMS in self.mix.features:
            odd = self.rng.choice((0.15, 0.4, 0.8))  # some authors have many habits at once
            odds = {word: 0.1 if each in USUAL_IDIOMS else odd for word, each in DEPARTURES.items()}
            words = [word for word, share in odds.items() if self.rng.random() < share]
            if Idiom.ONCE_CONTINUE in words:  # it would seldom have a loop to leave otherwise
                words = [word for word in odds if word in (*words, Idiom.ONCE_ALWAYS)]
            settings += [(IDIOMS, ",".join(words))] * bool(words)
        return settings

    def trip_budget(self, loops: int) -> int:
        """After this many iterations in all, an instance makes for a return."""
        return 8 + 4 * loops

    def prologue(self) -> list[Instruction]:
        """Defines every variable but the two temporaries."""
        first, code = self.words[0], self._sources()
        for name in self.flags:
            code += self._coin(name)
        code += [Compute(name, Op.CAST, (first,)) for name in self.wides]
        for name in self.arrays:
            code += [Store(name, u32(k), self._value()) for k in range(_ARRAY_LENGTH)]
        return code + self.values.prologue()

    def _sources(self) -> list[Instruction]:
        """Defines the hash and the words."""
        first = self.words[0]
        code: list[Instruction] = [Load(HASH, "in", u32(0)), Load(first, "in", u32(1))]
        for name in self.words[1:]:
            is_id = self.rng.random() < 0.3
            code.append(
                Compute(name, Op.ID) if is_id else Compute(name, Op.MUL, (first, self._odd()))
            )
        return code

    def body(self) -> list[Instruction]:
        """For a block that has payload: never empty."""
        if self.rng.random() < self.mix.lone:
            return [self._lone()]
        code = self.rng.choice(self._moves)()
        return code + self.rng.choice(self._moves)() if self.rng.random() < 0.4 else code

    def epilogue(self) -> list[Instruction]:
        """For a returning block that has payload."""
        code: list[Instruction] = [Compute(HASH, Op.ADD, (HASH, self._small()))]
        for name in self.words:
            code += self.fold(name)
        for name in (*self.flags, *self.wides):
            code += self._fold_cast(name)
        for name in self.arrays:
            code += [Load(TEMPORARY, name, HASH), *self.fold(TEMPORARY)]
        return [*code, *self.values.epilogue(), *self._deliver()]

    def _deliver(self) -> list[Instruction]:
        return [Store("out", u32(0), HASH)]

    def returned(self) -> tuple[Operand, ...]:
        return ()

    def call(self, function: Function) -> list[Instruction]:
        """To one that `CalleePayload` dressed."""
        rng = self.rng
        flag = rng.choice([*self.flags, *self.values.booleans, CONDITION])
        operands = (HASH, rng.choice((self._word(), self._value(), *self.values.uniforms)), flag)
        results = (self._word(), flag)
        code = self._coin(flag) if flag == CONDITION and function.arity > 2 else []
        return [
            *code,
            Call(results[: len(function.results)], function.name, operands[: function.arity]),
        ]

    def hint(self) -> Operand | None:
        """For a suspend."""
        return None

    def finish(self, module: Module) -> Module:
        """For what needs to see more than one block."""
        return module

    def free_condition(self) -> tuple[list[Instruction], Operand]:
        """For a branch that may go either way without harm."""
        if self.values.booleans and self.rng.random() < 0.9:
            return [], self.rng.choice(self.values.booleans)
        if self.flags and self.rng.random() < 0.5:
            return [], self.rng.choice(self.flags)
        return [Compute(CONDITION, Op.LT, (self._word(), HASH))], CONDITION

    def fold(self, word: str) -> list[Instruction]:
        """Makes the result depend on a u32 variable."""
        return [_SCALED, Compute(HASH, Op.ADD, (HASH, word))]

    def _fold_cast(self, name: str) -> list[Instruction]:
        return [Compute(TEMPORARY, Op.CAST, (name,)), *self.fold(TEMPORARY)]

    def _coin(self, flag: str) -> list[Instruction]:
        return [
            Compute(TEMPORARY, Op.MUL, (HASH, self._odd())),
            Compute(flag, Op.LT, (TEMPORARY, u32(1 << 31))),
        ]

    def _lone(self) -> Instruction:
        rng, roll = self.rng, self.rng.random()
        if roll < 0.2 and self.flags:
            value = Const(Type.BOOL, rng.randrange(2))
            return Compute(rng.choice(self.flags), Op.COPY, (value,))
        result = self._word()
        if roll < 0.3 and (self.flags or self.wides):
            return Compute(result, Op.CAST, (rng.choice(self.flags + self.wides),))
        if roll < 0.45:
            return Compute(result, Op.COPY, (self._small(),))
        others = [name for name in (HASH, *self.words) if name != result]
        return Compute(result, Op.COPY, (rng.choice(others),))

    def _arithmetic(self) -> list[Instruction]:
        result = self._word()
        other = self._value()
        op = Op.ADD if other == result else self.rng.choice(_MIXING)
        return [Compute(result, op, (result, other))]

    def _lossy(self) -> list[Instruction]:
        result = self._word()
        return [
            Compute(TEMPORARY, self.rng.choice(_LOSSY), (self._word(), self._value())),
            Compute(result, Op.ADD, (result, TEMPORARY)),
        ]

    def _absorb(self) -> list[Instruction]:
        return [Compute(HASH, self.rng.choice(_MIXING), (HASH, self._word()))]

    def _log(self) -> list[Instruction]:
        return [Store("out", u32(self.rng.randint(1, _LOG_LENGTH)), self._word())]

    def _set_flag(self) -> list[Instruction]:
        rng = self.rng
        flag, other = rng.choice(self.flags), rng.choice(self.flags)
        if flag != other and rng.random() < 0.5:
            return [Compute(flag, rng.choice((Op.XOR, Op.AND, Op.OR, Op.EQ)), (flag, other))]
        if rng.random() < 0.3:
            return [Compute(flag, Op.NOT, (other,))]
        return [Compute(flag, rng.choice((Op.LT, Op.LE)), (HASH, self._word()))]

    def _choose(self) -> list[Instruction]:
        flag = self.rng.choice(self.flags)
        return [Compute(self._word(), Op.SELECT, (flag, self._word(), self._value()))]

    def _widen(self) -> list[Instruction]:
        wide = self.rng.choice(self.wides)
        if self.rng.random() < 0.4:
            return [Compute(wide, Op.SHR, (wide, Const(Type.U64, self.rng.randint(1, 40))))]
        return [Compute(wide, Op.MUL, (wide, Const(Type.U64, self.rng.getrandbits(64) | 1)))]

    def _index(self) -> list[Instruction]:
        array = self.rng.choice(self.arrays)
        index = self._word() if self.rng.random() < 0.5 else u32(self.rng.randrange(_ARRAY_LENGTH))
        if self.rng.random() < 0.5:
            return [Store(array, index, self._value())]
        return [Load(self._word(), array, index)]

    def _word(self) -> str:
        return self.rng.choice(self.words)

    def _value(self) -> Operand:
        roll = self.rng.random()
        return self._word() if roll < 0.45 else HASH if roll < 0.65 else self._small()

    def _small(self) -> Const:
        return u32(1 + self.rng.getrandbits(7))

    def _odd(self) -> Const:
        return u32(self.rng.getrandbits(32) | 1)
