"""Writes what generated blocks compute.

The variable `h` is a hash of the path and the values, and steers the branches. The other variables
are *words* (u32), *flags* (Booleans), *wides* (u64) and arrays. They feed each other and `h`, and
every return folds them all into the output. Many blocks only move one value, since some miscompiles
keep the path right and change what reaches a phi.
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
from ....compiler.recipe import DEPARTURES, IDIOMS, PREFIX, STYLE, USUAL_IDIOMS, Idiom, Spelling
from ..mix import Mix
from .values import CONDITION, HASH, TEMPORARY, UNIFORM, FeatureValues

_ARRAY_LENGTH = 3
"""Short, since the prologue writes every element."""
_EXTRA_OUTPUTS = 3
"""How many words of the output, after the result, blocks store to on their way."""
# These lose no information about their left operand, so values stay varied along any path.
_MIXING = (Op.ADD, Op.ADD, Op.XOR, Op.XOR, Op.SUB)
_LOSSY = (Op.MUL, Op.AND, Op.OR, Op.SHL, Op.SHR, Op.DIV, Op.REM)
"""These can wipe a value out, so their result is only ever added to a word."""
_SCALED = Compute(HASH, Op.MUL, (HASH, u32(31)))


class KernelPayload:
    """Draws the variables, settings and instructions of one body. A subclass may add its own."""

    def __init__(self, rng: Random, mix: Mix) -> None:
        self.rng, self.mix = rng, mix
        self.words = [f"v{k}" for k in range(max(mix.words, 1))]
        self.flags = [f"p{k}" for k in range(mix.flags)]
        self.wides = [f"w{k}" for k in range(mix.wides if mix.allows_u64 else 0)]
        self.arrays = [f"a{k}" for k in range(mix.arrays)]
        # A block's payload is one or two of these. One that is listed twice is twice as likely.
        self._updates = (
            [self._arithmetic] * 3 + [self._mix_into_hash] * 2 + [self._store_word, self._lossy]
        )
        if self.flags:
            self._updates += [self._set_flag, self._select]
        if self.wides:
            self._updates.append(self._update_wide)
        if self.arrays:
            self._updates.append(self._access_array)
        self.values = FeatureValues(rng, mix.features, self.words, self.flags)
        self._updates += self.values.updates

    def variables(self) -> list[Variable]:
        return [
            *(Variable(name, Type.U32) for name in (HASH, TEMPORARY, *self.words)),
            *(Variable(name, Type.BOOL) for name in (CONDITION, *self.flags)),
            *(Variable(name, Type.U64) for name in self.wides),
            *(Variable(name, Type.U32, _ARRAY_LENGTH) for name in self.arrays),
            *self.values.variables,
        ]

    def buffers(self) -> list[Buffer]:
        buffers = [Buffer("in", Role.INPUT, 2), Buffer("out", Role.OUTPUT, 1 + _EXTRA_OUTPUTS)]
        if self.values.uniforms:
            buffers.append(Buffer(UNIFORM, Role.UNIFORM, len(self.values.uniforms)))
        return buffers

    def settings(self) -> list[tuple[str, str]]:
        """Draws the recipe, by which the emitters vary how they write the module."""
        rng, settings = self.rng, []
        if rng.random() < 0.75:
            settings.append((STYLE, str(rng.getrandbits(16))))
        if Feature.CALLBR in self.mix.features:
            decider = rng.choice((CONDITION, CONDITION, TEMPORARY))
            settings.append((f"{PREFIX}branch.{decider}", Spelling.CALLBR.value))
        if Feature.IDIOMS in self.mix.features and (words := self._idioms()):
            settings.append((IDIOMS, ",".join(words)))
        return settings

    def _idioms(self) -> list[str]:
        """Draws the ways in which source text departs from the usual idioms."""
        unusual = self.rng.choice((0.15, 0.4, 0.8))  # some authors have many habits at once
        odds = {word: 0.1 if each in USUAL_IDIOMS else unusual for word, each in DEPARTURES.items()}
        words = [word for word, share in odds.items() if self.rng.random() < share]
        if Idiom.ONCE_CONTINUE in words:  # it would seldom have a loop to leave otherwise
            words = [word for word in odds if word in (*words, Idiom.ONCE_ALWAYS)]
        return words

    def trip_budget(self, loops: int) -> int:
        """Returns after how many loop iterations in all an instance makes for a return. A few for
        each loop take its back edges, and keep a case quick to run."""
        return 8 + 4 * loops

    def prologue(self) -> list[Instruction]:
        """Defines every variable but the two temporaries."""
        first, code = self.words[0], self._load_inputs()
        for name in self.flags:
            code += self._random_flag(name)
        code += [Compute(name, Op.CAST, (first,)) for name in self.wides]
        for name in self.arrays:
            code += [Store(name, u32(k), self._value()) for k in range(_ARRAY_LENGTH)]
        return code + self.values.prologue()

    def _load_inputs(self) -> list[Instruction]:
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
        """Returns the code of a block that has payload, which is never empty."""
        if self.rng.random() < self.mix.lone:
            return [self._single_instruction()]
        code = self.rng.choice(self._updates)()
        return code + self.rng.choice(self._updates)() if self.rng.random() < 0.4 else code

    def epilogue(self) -> list[Instruction]:
        """Returns the code of a returning block, which folds every variable into the result."""
        code: list[Instruction] = [Compute(HASH, Op.ADD, (HASH, self._small()))]
        for name in self.words:
            code += self.fold(name)
        for name in (*self.flags, *self.wides):
            code += self._fold_cast(name)
        for name in self.arrays:
            code += [Load(TEMPORARY, name, HASH), *self.fold(TEMPORARY)]
        return [*code, *self.values.epilogue(), *self._store_result()]

    def _store_result(self) -> list[Instruction]:
        return [Store("out", u32(0), HASH)]

    def returned(self) -> tuple[Operand, ...]:
        """Returns the operands of a `return`."""
        return ()

    def call(self, function: Function) -> list[Instruction]:
        """Returns a call to a function that was filled with `CalleePayload`."""
        rng = self.rng
        flag = rng.choice([*self.flags, *self.values.booleans, CONDITION])
        operands = (HASH, rng.choice((self._word(), self._value(), *self.values.uniforms)), flag)
        results = (self._word(), flag)
        code = self._random_flag(flag) if flag == CONDITION and function.arity > 2 else []
        return [
            *code,
            Call(results[: len(function.results)], function.name, operands[: function.arity]),
        ]

    def hint(self) -> Operand | None:
        """Draws the hint of a suspend."""
        return None

    def finish(self, module: Module) -> Module:
        """Lets a subclass make changes that span several blocks, once all are written."""
        return module

    def free_condition(self) -> tuple[list[Instruction], Operand]:
        """Draws the code and the condition of a branch that may go either way without harm."""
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

    def _random_flag(self, flag: str) -> list[Instruction]:
        """Returns code that sets a flag from the hash, true for half the instances."""
        return [
            Compute(TEMPORARY, Op.MUL, (HASH, self._odd())),
            Compute(flag, Op.LT, (TEMPORARY, u32(1 << 31))),
        ]

    def _single_instruction(self) -> Instruction:
        """Draws one copy or cast, which is little more than an operand of a phi in SSA form."""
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

    def _mix_into_hash(self) -> list[Instruction]:
        return [Compute(HASH, self.rng.choice(_MIXING), (HASH, self._word()))]

    def _store_word(self) -> list[Instruction]:
        return [Store("out", u32(self.rng.randint(1, _EXTRA_OUTPUTS)), self._word())]

    def _set_flag(self) -> list[Instruction]:
        rng = self.rng
        flag, other = rng.choice(self.flags), rng.choice(self.flags)
        if flag != other and rng.random() < 0.5:
            return [Compute(flag, rng.choice((Op.XOR, Op.AND, Op.OR, Op.EQ)), (flag, other))]
        if rng.random() < 0.3:
            return [Compute(flag, Op.NOT, (other,))]
        return [Compute(flag, rng.choice((Op.LT, Op.LE)), (HASH, self._word()))]

    def _select(self) -> list[Instruction]:
        flag = self.rng.choice(self.flags)
        return [Compute(self._word(), Op.SELECT, (flag, self._word(), self._value()))]

    def _update_wide(self) -> list[Instruction]:
        wide = self.rng.choice(self.wides)
        if self.rng.random() < 0.4:
            return [Compute(wide, Op.SHR, (wide, Const(Type.U64, self.rng.randint(1, 40))))]
        return [Compute(wide, Op.MUL, (wide, Const(Type.U64, self.rng.getrandbits(64) | 1)))]

    def _access_array(self) -> list[Instruction]:
        array = self.rng.choice(self.arrays)
        index = self._word() if self.rng.random() < 0.5 else u32(self.rng.randrange(_ARRAY_LENGTH))
        if self.rng.random() < 0.5:
            return [Store(array, index, self._value())]
        return [Load(self._word(), array, index)]

    def _word(self) -> str:
        return self.rng.choice(self.words)

    def _value(self) -> Operand:
        """Draws a u32 operand: a word, the hash or a small literal."""
        roll = self.rng.random()
        if roll < 0.45:
            return self._word()
        return HASH if roll < 0.65 else self._small()

    def _small(self) -> Const:
        return u32(1 + self.rng.getrandbits(7))

    def _odd(self) -> Const:
        """Draws an odd multiplier, which loses no bits of what it multiplies."""
        return u32(self.rng.getrandbits(32) | 1)
