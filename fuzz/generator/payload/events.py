"""Adds events to a finished coroutine: guards, throws, catches, awaits, and when it is destroyed.

They go at the start of a block or around a call, and are closed there. So a throw that is caught
never skips the code that steers the block's branch, and the graph stays as it is.
"""

from dataclasses import replace
from random import Random

from ....compiler.ir import (
    Block,
    Buffer,
    Call,
    Compute,
    Event,
    EventKind,
    Instruction,
    Module,
    Op,
    Role,
    Type,
    Variable,
    u32,
)
from ....compiler.ir.features import Feature
from ....compiler.ir.unwinding import DESTROY_AFTER, LEDGER
from ....compiler.recipe import PREFIX
from .values import HASH

_END = Event(EventKind.END)
_WORD, _FLAG = "e0", "e1"
_DEEPEST = 3
"""How deep guards and catches nest in one block. Three gives a scope with others inside and around
it."""


def with_events(module: Module, rng: Random, features: frozenset[Feature]) -> Module:
    """Returns the module with the events and settings that its features call for."""
    if features & {Feature.DESTROY, Feature.RESULTS, Feature.THROW, Feature.AWAIT}:
        functions = tuple(
            replace(each, body=_EventWriter(each.body, rng, features, is_kernel=False).run())
            for each in module.functions
        )
        module = _EventWriter(module, rng, features, is_kernel=True).run()
        buffers = (*module.buffers, Buffer(LEDGER, Role.OUTPUT, 1))
        module = replace(module, buffers=buffers, functions=functions)
    return replace(module, settings=(*module.settings, *_settings(module, rng, features).items()))


def _settings(module: Module, rng: Random, features: frozenset[Feature]) -> dict[str, str]:
    """Draws when instances are destroyed, and how the coroutine is to be written in LLVM IR."""
    settings = {}
    if Feature.DESTROY in features:
        counts = [str(rng.randrange(rng.choice((2, 4, 9)))) for _ in range(rng.randint(1, 5))]
        settings[DESTROY_AFTER] = ",".join([*counts, "never"])
    if Feature.ESCAPE in features:
        names = [each.name for each in module.variables if each.length is None]
        kinds = ("local", "lifetime", "scoped", "renewed")
        for name in rng.sample(names, min(len(names), rng.randint(1, 5))):
            settings[f"{PREFIX}escape.{name}"] = rng.choices(kinds, (3, 3, 3, 1))[0]
    if Feature.RETCON in features:
        settings[f"{PREFIX}abi"] = "retcon"
    elif Feature.AWAIT in features and rng.random() < 0.5:
        settings[f"{PREFIX}await"] = "transfer"
    if {Feature.MSVC, Feature.THROW} <= features:
        settings[f"{PREFIX}eh"] = "msvc"
    return settings


class _EventWriter:
    """Adds events to one body."""

    def __init__(
        self, body: Module, rng: Random, features: frozenset[Feature], is_kernel: bool
    ) -> None:
        self._body, self._rng, self._is_kernel = body, rng, is_kernel
        self._words = [
            HASH,
            *(
                v.name
                for v in body.variables
                if v.name in ("v0", "v1", "k0") and v.type is Type.U32
            ),
        ]
        self._throws = Feature.THROW in features
        self._suspends = is_kernel or Feature.AWAIT in features
        count = rng.randint(1, 3) if Feature.RESULTS in features else 0
        self._results = [f"e{k}" for k in range(3, 3 + count)]
        self._guards = bool(features & {Feature.DESTROY, Feature.THROW, Feature.AWAIT})

    def run(self) -> Module:
        """Returns the body with events in a few of its blocks, around its calls, and in
        its entry."""
        rng, body = self._rng, self._body
        entry, *others = body.blocks
        most = rng.choice((1, 3, 6)) if self._is_kernel else rng.choice((1, 2))
        full = [block.label for block in others if block.instructions]
        chosen = set(rng.sample(full, min(most, len(full))))
        blocks = []
        for block in body.blocks:
            code = self._sequence(0, is_caught=False) if block.label in chosen else []
            if block is entry:
                code += [Compute(name, Op.CAST, (u32(2),)) for name in self._results]
            for step in block.instructions:
                code += self._around([step]) if type(step) is Call else (step,)
            if block is entry:
                lasting_guards = rng.randrange(3)
                if self._guards:
                    code += [self._guard() for _ in range(lasting_guards)]
                code += [Event(EventKind.GUARD, (), (name,)) for name in self._results[:1]]
                if not self._is_kernel and rng.random() < 0.5:
                    code += self._suspend()
            blocks.append(Block(block.label, tuple(code), block.terminator, block.unroll))
        added = [Variable(_WORD, Type.U32), Variable(_FLAG, Type.BOOL)]
        added += [Variable(name, Type.U8) for name in ("e2", *self._results)]
        return replace(body, blocks=tuple(blocks), variables=(*body.variables, *added))

    def _sequence(self, depth: int, is_caught: bool) -> list[Instruction]:
        """Draws one to three events or changes, some of which open a scope around further ones."""
        rng, code = self._rng, list[Instruction]()
        for _ in range(rng.randint(1, 3)):
            roll = rng.random()
            if roll < 0.25 and self._guards and depth < _DEEPEST:
                code += [self._guard(), *self._sequence(depth + 1, is_caught), _END]
            elif roll < 0.4 and self._throws and depth < _DEEPEST:
                code += [self._catch(), *self._sequence(depth + 1, is_caught=True), _END]
            elif roll < 0.6 and self._throws:
                code += self._throw(self._throw_odds(is_caught))
            elif roll < 0.85 and self._suspends:
                code += self._suspend()
            else:
                code += self._change()
        return code

    def _throw_odds(self, is_caught: bool) -> float:
        """Returns how often a throw fires: the less, the more of the program it may skip."""
        if is_caught:
            return 0.5
        return 0.1 if self._is_kernel else 0.25

    def _around(self, code: list[Instruction]) -> list[Instruction]:
        """Perhaps wraps a call in a guard, a catch or both."""
        if self._guards and self._rng.random() < 0.4:
            code = [self._guard(), *code, _END]
        if self._throws and self._rng.random() < 0.7:
            code = [self._catch(), *self._change(), *code, _END]
        return code

    def _guard(self) -> Event:
        return Event(EventKind.GUARD, (), (self._rng.choice(self._words + self._results),))

    def _catch(self) -> Event:
        return Event(EventKind.CATCH, (self._rng.choice(self._words),))

    def _throw(self, odds: float) -> list[Instruction]:
        return [
            Compute(_WORD, Op.MUL, (HASH, u32(self._rng.getrandbits(32) | 1))),
            Compute(_FLAG, Op.LT, (_WORD, u32(int(odds * (1 << 32))))),
            Event(EventKind.THROW, (), (_FLAG, self._rng.choice((_WORD, *self._words)))),
        ]

    def _suspend(self) -> list[Instruction]:
        result = self._rng.choice(self._results or ["e2"])
        return [Event(EventKind.SUSPEND, (result,))] if self._suspends else []

    def _change(self) -> list[Instruction]:
        """Returns code that changes a word which guards and catches may see."""
        rng, word = self._rng, self._rng.choice(self._words)
        if self._results and rng.random() < 0.6:
            cast = Compute(_WORD, Op.CAST, (rng.choice(self._results),))
            return [cast, Compute(word, Op.ADD, (word, _WORD))]
        return [Compute(word, Op.ADD, (word, u32(1 + rng.getrandbits(7))))]
