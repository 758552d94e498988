"""A recipe is the choices that a case makes outside its program: how the emitters write it, and
which options the tools get.

A generated case has one seed for all of them, its `style` setting. A fixture has each choice by
name, as a setting such as `recipe.home.x struct`, which the reducer can take away like any other. A
name wins over the seed, and a choice that has neither is `plain`.

What a seed draws is frozen, here and in the SPIR-V targets, since users have stored seeds. A new
choice needs a new name, and may not be drawn from `style`.
"""

import zlib
from collections.abc import Callable, Iterable
from enum import StrEnum

STYLE = "style"
PREFIX = "recipe."


class Spelling(StrEnum):
    """A way to write a variable or an instruction in LLVM IR. Some miscompiles need one kind of
    instruction in one place."""

    PLAIN = "plain"
    MEMORY = "memory"  # a variable lives in an alloca
    STRUCT = "struct"  # a variable, and so its phis, is a field of a struct
    VECTOR = "vector"  # a variable, or an operation, is one lane of a vector
    CALL = "call"  # an operation is a call to a small function
    SELECT = "select"
    CAST = "cast"  # a bitcast to the same type, or a detour through a wider one
    FREEZE = "freeze"
    CALLBR = "callbr"  # a branch is reached through an empty `asm goto` that names its targets


ALL_SPELLINGS = frozenset(Spelling)
_SPELLINGS = {each.value: each for each in Spelling}
USUAL_SPELLINGS = ALL_SPELLINGS - {Spelling.CALLBR}
"""All but `callbr`, about which many passes and back ends make no promise."""


class Idiom(StrEnum):
    """A way to write source text, used wherever the graph fits it and the language has it."""

    FOR = "for"
    WHILE = "while"
    DO_WHILE = "do-while"
    ONCE = "once"  # `do { ... break; ... } while (false)`, where it saves a flag
    FALL_THROUGH = "fall-through"
    SWITCH_CONTINUE = "switch-continue"  # `continue` inside a switch
    LOGIC = "logic"  # `&&` and `||`
    TERNARY = "ternary"  # `?:` for an `if` that picks a value
    EARLY_RETURN = "early-return"
    GOTO = "goto"
    NESTED = "nested"  # expressions of several operations
    COMPOUND = "compound"  # `+=` and `++`
    SCOPED = "scoped"  # a variable is declared where it is first assigned
    # These make a program no shorter, so they are used only when they are named.
    ONCE_ALWAYS = "once-always"  # also around a plain `if`
    ONCE_CONTINUE = "once-continue"  # it is left by `continue`
    FALL_ALWAYS = "fall-always"  # a case falls into another even where `break` would do
    DEFAULT_MIDDLE = "default-middle"
    EARLY_EXIT = "early-exit"  # `if (c) continue;` ahead of the rest, in place of an `if` around it
    ELSE = "else"  # even after an arm that leaves
    HELPER = "helper"  # the kernel is a function that the entry point calls


IDIOMS = PREFIX + "idioms"
USUAL_IDIOMS = frozenset(list(Idiom)[: list(Idiom).index(Idiom.ONCE_ALWAYS)])
"""The idioms that are used unless a setting turns them off."""
DEPARTURES = {f"no-{each}" if each in USUAL_IDIOMS else each.value: each for each in Idiom}
"""The words that `IDIOMS` may list, each of which turns a usual idiom off or another one on. So
each word that the reducer takes away makes the text plainer."""


def idioms_of(settings: Iterable[tuple[str, str]]) -> frozenset[Idiom]:
    """Returns the idioms that a module with these settings is written with."""
    words = dict(settings).get(IDIOMS, "").split(",")
    return USUAL_IDIOMS ^ {DEPARTURES[word] for word in words if word in DEPARTURES}


# A seed draws a position in one of these lists, so they may not change.
_DRAWN = {
    "home": ["memory", *["struct", "vector"] * 2, *["plain"] * 5],
    "copy": ["cast", "freeze", "select", "call", *["plain"] * 3],
    "escape": [*["plain"] * 6, "local", "lifetime"],
    "branch": ["plain"],
}
_OPERATIONS = ["call", "vector", "cast", "select", *["plain"] * 12]
_ONLY_NAMED = {"branch": ["callbr"], "escape": ["scoped", "renewed"]}
_OF_COROUTINES = {"abi": ("retcon",), "eh": ("msvc",), "await": ("transfer",)}
_PASS_LISTS = ("passes", "prepare")
_OF_SOURCE_TARGETS = {"input": ("glsl", "wgsl", "spv"), "level": ("0", "1", "2", "3")}
"""The choices of the targets that read source text, with their values."""


class Recipe:
    """Makes one module's choices as they are asked for, and remembers them."""

    def __init__(
        self, settings: Iterable[tuple[str, str]], allowed: frozenset[Spelling] = ALL_SPELLINGS
    ) -> None:
        self._settings, self._allowed = dict(settings), allowed
        seed = self._settings.get(STYLE)
        self.seed = None if seed == "plain" else seed
        self._made: dict[str, str] = {}
        self._spellings: dict[tuple[str, str], Spelling] = {}
        self._is_on: dict[str, bool] = {}

    def named(self) -> dict[str, str]:
        """Returns the settings that make, with no seed, the choices that have been made so far."""
        return {key: value for key, value in self._made.items() if value != "plain"}

    def choose(self, name: str, draw: Callable[[str], str]) -> str:
        """Makes a choice: by its setting, or else by `draw` from the seed, or else as `plain`."""
        key = PREFIX + name
        self._made[key] = self._settings.get(key) or (draw(self.seed) if self.seed else "plain")
        return self._made[key]

    def names(self, what: str) -> bool:
        """Returns whether a setting makes this choice for some variable."""
        return any(key.startswith(f"{PREFIX}{what}.") for key in self._settings)

    def given(self, name: str) -> str:
        """Returns a choice that only a setting can make."""
        return self.choose(name, lambda _: "plain")

    def escape(self) -> str:
        """Chooses whether a coroutine has a `local` whose address escapes, one with a `lifetime`
        marker too, or neither."""
        kinds = _DRAWN["escape"]
        return self.choose("escape", lambda seed: kinds[_crc(f"escape {seed}") % len(kinds)])

    def spelling(self, what: str, variable: str) -> Spelling:
        """Chooses how to write a variable's `home`, a `copy` into it, a `branch` on it, or an
        operation that sets it.

        The choice depends on names and never on position, so deleting one part does not change the
        rest.
        """
        spelling = self._spellings.get((what, variable))
        if spelling is None:
            key = f"{PREFIX}{what}.{variable}"
            chosen = self._made[key] = self._settings.get(key) or self._drawn(what, variable)
            spelling = _SPELLINGS[chosen] if chosen in self._allowed else Spelling.PLAIN
            self._spellings[what, variable] = spelling
        return spelling

    def _drawn(self, what: str, variable: str) -> str:
        """Draws a spelling from the seed.

        Each seed leaves some spellings out altogether, so that the others occur together more
        often. Structs and vectors are on for a quarter of the seeds, and the others for three
        quarters, since one such phi puts LLVM off its fast selector.
        """
        if not self.seed:
            return "plain"
        kinds = _DRAWN.get(what, _OPERATIONS)
        kind = kinds[self._below(len(kinds), f"{what} {variable}")]
        if kind == "plain":
            return kind
        is_on = self._is_on.get(kind)
        if is_on is None:
            odds = 1 if kind in ("struct", "vector") else 3
            is_on = self._is_on[kind] = self._below(4, kind) < odds and kind in self._allowed
        return kind if is_on else "plain"

    def _below(self, bound: int, key: str) -> int:
        """Returns a number below `bound` that depends only on the seed and the key."""
        # A CRC is linear, so on its own it would tie the choices for similar names together.
        return (zlib.crc32(f"{self.seed} {key}".encode()) * 0x9E3779B97F4A7C15 >> 32) % bound


def _crc(text: str) -> int:
    return zlib.crc32(text.encode())


def choice_problem(key: str, word: str) -> str | None:
    """Says what is wrong with a setting whose key starts with `PREFIX`, or returns None."""
    if key == IDIOMS:
        wrong = [each for each in word.split(",") if each not in DEPARTURES]
        return f"{key} may list {', '.join(DEPARTURES)}, not {wrong[0]!r}" if wrong else None
    what, dot, _ = key.removeprefix(PREFIX).partition(".")
    if what in _PASS_LISTS and not dot:
        return None
    known = _OF_SOURCE_TARGETS.get(what) or _OF_COROUTINES.get(what)
    if known and not dot:
        return None if word in known else f"{key} must be {' or '.join(known)}, not {word}"
    if what != "escape" and not dot:
        return f"a recipe has no choice {what!r}"
    kinds = dict.fromkeys([*_DRAWN.get(what, _OPERATIONS), *_ONLY_NAMED.get(what, ())])
    return None if word in kinds else f"{key} must be {' or '.join(kinds)}, not {word}"
