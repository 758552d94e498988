"""Checks a module's `set` lines, and reads those that say how its coroutine is scheduled."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from typing import Any, Literal

from .errors import InvalidModule
from .ir.groups import USUAL, size_problem
from .ir.unwinding import DESTROY_AFTER, resumes_in
from .recipe import PREFIX, STYLE, choice_problem

MAX_INSTANCES = 1 << 20
"""With this and `_MOST_REPLAYS`, a setting cannot ask for a check that never seems to end."""
_MOST_REPLAYS = 64


class Scheduler(StrEnum):
    STATE_MACHINE = "state-machine"
    WAVEFRONT = "wavefront"
    GRAPH = "graph"


class PoolLayout(StrEnum):
    """Whether the pool keeps each frame's words together, or each word of all the frames."""

    AOS = "aos"
    SOA = "soa"


@dataclass(frozen=True, slots=True)
class Schedule:
    """How a coroutine is run. Each field is a setting, which docs/coroutines.md describes."""

    scheduler: Scheduler = Scheduler.GRAPH
    layout: PoolLayout = PoolLayout.AOS
    pool: int | Literal["auto"] = "auto"
    """How many frames the pool holds; `auto` is one for every four instances."""
    sort: bool = False
    compact: bool = False
    selective: bool = False
    tail: int | Literal["auto"] = 0
    """The number of live frames at which the graph scheduler's tail takes over; 0 is never."""
    instances: int = 12
    replays: int = 3
    matrix: bool = False
    require_tail: bool = False

    @classmethod
    def read(cls, settings: Iterable[tuple[str, str]]) -> "Schedule":
        """Reads a module's settings. Keys that are not about scheduling are left to their own
        readers."""
        values = {}
        for key, word in settings:
            if problem := setting_problem(key, word):
                raise InvalidModule(problem)
            if key in _CHOICES:
                values[key.replace("-", "_")] = _CHOICES[key].value(word)
        return cls(**values)

    def settings(self) -> tuple[tuple[str, str], ...]:
        """Returns the settings that name the scheduler, and whatever else is not at its default."""
        written = []
        for field in fields(self):
            key, value = field.name.replace("_", "-"), getattr(self, field.name)
            if key == "scheduler" or value != field.default:
                written.append((key, _CHOICES[key].word(value)))
        return tuple(written)

    def setting(self, key: str) -> str:
        """Returns one key and its value, as they follow `set`."""
        return f"{key} {_CHOICES[key].word(getattr(self, key.replace('-', '_')))}"

    def __str__(self) -> str:
        return ", ".join(f"{key} {word}" for key, word in self.settings())

    def capacity(self, instances: int) -> int:
        """Returns how many frames the pool holds for this many instances."""
        return max(1, instances // 4 if self.pool == "auto" else min(self.pool, instances))

    def resized(self, instances: int) -> "Schedule":
        """Returns the schedule for another number of instances, with its pool and tail in
        proportion."""

        def scaled(size: int | Literal["auto"]) -> int | Literal["auto"]:
            if size == "auto":
                return size
            return (size * instances + self.instances - 1) // self.instances  # rounded up

        return replace(self, instances=instances, pool=scaled(self.pool), tail=scaled(self.tail))

    def variants(self) -> list["Schedule"]:
        """Returns the schedules to check: this one, or the ten of the matrix."""
        if not self.matrix:
            return [self]
        base = replace(self, matrix=False)
        graph = replace(base, scheduler=Scheduler.GRAPH, selective=True)
        tails: tuple[int | Literal["auto"], ...] = (0, self.tail or "auto")
        return [
            replace(base, scheduler=Scheduler.STATE_MACHINE, tail=0),
            replace(base, scheduler=Scheduler.WAVEFRONT, tail=0),
            *(
                replace(graph, layout=layout, sort=sort, tail=tail)
                for layout in PoolLayout
                for sort in (False, True)
                for tail in tails
            ),
        ]

    @property
    def has_tail(self) -> bool:
        return self.scheduler is Scheduler.GRAPH and self.tail != 0


@dataclass(frozen=True, slots=True)
class _Choices:
    """The values that one setting may have, by the words that stand for them."""

    words: Mapping[str, Any]
    largest: int = 0
    """Numbers from 1 to this are allowed too."""

    def value(self, word: str) -> Any:
        """Returns the value that a word stands for, or None if it is not allowed."""
        if word.isascii() and word.isdigit() and len(word) < 10 and 1 <= int(word) <= self.largest:
            return int(word)
        return self.words.get(word)

    def word(self, value: object) -> str:
        return next((word for word, known in self.words.items() if known == value), str(value))

    def __str__(self) -> str:
        numbers = [f"a number from 1 to {self.largest}"] if self.largest else []
        return " or ".join([*self.words, *numbers])


_SWITCH = _Choices({"on": True, "off": False})
_CHOICES = {
    "scheduler": _Choices({choice.value: choice for choice in Scheduler}),
    "layout": _Choices({choice.value: choice for choice in PoolLayout}),
    "pool": _Choices({"auto": "auto"}, MAX_INSTANCES),
    "sort": _SWITCH,
    "compact": _SWITCH,
    "selective": _SWITCH,
    "tail": _Choices({"off": 0, "auto": "auto"}, MAX_INSTANCES),
    "instances": _Choices({}, MAX_INSTANCES),
    "replays": _Choices({}, _MOST_REPLAYS),
    "matrix": _SWITCH,
    "require-tail": _SWITCH,
}


def unknown_setting(key: str) -> str | None:
    """Returns a complaint if cfgcut does not know the key, and else None.

    A module may hold any key, for a user's own target to read, but an unknown one is likelier a
    slip.
    """
    known = [STYLE, *_CHOICES, DESTROY_AFTER, *USUAL]
    if key in known or key.startswith(PREFIX):
        return None
    return f"there is no setting {key!r}; choose from {', '.join(known)}"


def setting_problem(key: str, word: str) -> str | None:
    """Says what is wrong with the value of a known key, or returns None."""
    if key.startswith(PREFIX):
        return choice_problem(key, word)
    if key == DESTROY_AFTER and resumes_in(word) is None:
        return f"{key} must list numbers of resumes, as in 0,3,never, not {word}"
    if key in USUAL:
        return size_problem(key, word)
    if key in _CHOICES and _CHOICES[key].value(word) is None:
        return f"{key} must be {_CHOICES[key]}, not {word}"
    return None
