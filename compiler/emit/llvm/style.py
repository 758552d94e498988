"""Which of several equal spellings each variable and instruction gets.

Some miscompiles need one kind of instruction in one place. A module's `style` setting seeds the
choices; if it is absent or `plain`, everything is spelt plainly. A choice depends on that seed and
on names, never on position, so deleting one part of a module does not respell the rest.

Stored fixtures fail only as they are spelt, so a released seed must keep its choices.
"""

import zlib
from enum import StrEnum

from ...ir import Module

SETTING = "style"


class Spelling(StrEnum):
    PLAIN = "plain"
    MEMORY = "memory"  # a variable lives in an alloca
    STRUCT = "struct"  # a variable, and so its phis, is a field of a struct
    VECTOR = "vector"  # a variable, or an operation, is one lane of a vector
    CALL = "call"  # an operation is a call to a small function
    SELECT = "select"
    CAST = "cast"  # a bitcast to the same type, or a detour through a wider one
    FREEZE = "freeze"


ALL_SPELLINGS = frozenset(Spelling)

_HOMES = (Spelling.MEMORY, *[Spelling.STRUCT, Spelling.VECTOR] * 2, *[Spelling.PLAIN] * 5)
_COPIES = (Spelling.CAST, Spelling.FREEZE, Spelling.SELECT, Spelling.CALL, *[Spelling.PLAIN] * 3)
_OPERATIONS = (
    Spelling.CALL,
    Spelling.VECTOR,
    Spelling.CAST,
    Spelling.SELECT,
    *[Spelling.PLAIN] * 12,
)


class Style:
    def __init__(self, module: Module, allowed: frozenset[Spelling]) -> None:
        self._seed = dict(module.settings).get(SETTING)
        if self._seed == "plain":
            self._seed = None
        self._choices: dict[tuple[str, str], Spelling] = {}
        # Each seed leaves some spellings out altogether, so the others meet more often.
        self._enabled = {kind for kind in allowed if self._seed and self._is_on(kind)}

    def home(self, variable: str) -> Spelling:
        return self._choose("home", variable, _HOMES)

    def copy(self, result: str) -> Spelling:
        return self._choose("copy", result, _COPIES)

    def operation(self, op: str, result: str) -> Spelling:
        return self._choose(op, result, _OPERATIONS)

    def _is_on(self, kind: Spelling) -> bool:
        """Structs and vectors are rarer, since one such phi puts LLVM off its fast selector."""
        return self._draw(kind, 4) < (1 if kind in (Spelling.STRUCT, Spelling.VECTOR) else 3)

    def _choose(self, what: str, name: str, choices: tuple[Spelling, ...]) -> Spelling:
        if not self._enabled:
            return Spelling.PLAIN
        choice = self._choices.get((what, name))
        if choice is None:
            choice = choices[self._draw(f"{what} {name}", len(choices))]
            choice = self._choices[what, name] = (
                choice if choice in self._enabled else Spelling.PLAIN
            )
        return choice

    def _draw(self, key: str, below: int) -> int:
        # A CRC is linear, so on its own it would tie the choices for similar names together.
        mixed = zlib.crc32(f"{self._seed} {key}".encode()) * 0x9E3779B97F4A7C15
        return (mixed >> 32) % below
