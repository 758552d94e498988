"""Runs a module and its compiled form on one input, which is a witness if they differ."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..errors import ReducerError
from ..formats.llvm.syntax import NAME, mask, unmask
from ..formats.llvm.writer import code_of
from ..formats.ssa.model import Program
from . import library
from .comparing import Comparison, Difference, Match, ending, objection, shown, shown_call
from .machine import End, Executable, Machine
from .module import LOCAL_LINKAGE, LoadedModule
from .stand_ins import is_traced
from .state import TracedCall
from .values import Unsupported

_SLOWDOWN, _SPARE_TRIPS, _SPARE_STEPS = 20, 5_000, 5_000_000
"""A compiled module is taken not to end once it has entered one block so many times for each step
of its source. Its own steps are no guide: structurizing can multiply those by the module's size."""
_HASTY_SPARE_TRIPS = 100
"""In a hasty comparison, how many more times than its source has steps a module may enter one
block."""
_SHOWN = 12
"""The most items that a report lists, so that a witness fits a screen."""


@dataclass(frozen=True, slots=True)
class Witness:
    """An input on which a module and its compiled form differ, with both runs."""

    entry: str
    before: Machine
    after: Machine
    difference: Difference

    def as_json(self) -> dict[str, Any]:
        function = self.before.module.functions[self.entry]
        types = self.before.module.types
        arguments = zip(function.parameters, self.before.arguments, strict=True)
        read = self.before.inputs.read

        def outcome(run: Machine) -> dict[str, Any]:
            calls = [_with_result(call) for call in run.calls[: len(self.before.calls) + _SHOWN]]
            return {"end": ending(run, types[function.definition.type]), "calls": calls}

        return {
            "entry": unmask(self.entry),
            "arguments": [
                f"{unmask(s.type or '')} {shown(v, types[s.type])}" for s, v in arguments
            ],
            "reads": {name: f"{t.text} {shown(value, t)}" for name, (t, value) in read.items()},
            "difference": self.difference.what,
            "before": {"value": self.difference.before, **outcome(self.before)},
            "after": {"value": self.difference.after, **outcome(self.after)},
        }

    def __str__(self) -> str:
        facts = self.as_json()
        lines = [f"inputs: {facts['entry']}({', '.join(facts['arguments'])})"]
        if reads := [f"{name} = {value}" for name, value in facts["reads"].items()]:
            lines.append(f"  with {listed(reads)}")
        lines.append(f"differs in {facts['difference']}:")
        for side in ("before", "after"):
            value, end, calls = facts[side].values()
            how = "" if end.endswith(value) else f" ({end})"
            lines.append(f"  {side + ':':<8}{value}{how}")
            if calls:
                lines.append(f"          calls {listed(calls)}")
        return "\n".join(lines)


@dataclass(frozen=True, slots=True)
class Agreement:
    """The compiled module did the same on one input."""

    after: Machine
    left_open: tuple[str, ...]  # the outputs that hold a value which could not be compared


@dataclass(frozen=True, slots=True)
class Doubt:
    """One input shows no difference, and does not show that there is none."""

    after: Machine
    reason: str
    known_function: str | None = None  # one that the compiler knows better than its stand-in
    is_suspect: bool = False  # something did change, which cfgcut cannot show to be wrong


def compare(
    before: Machine, compiled: Executable, entry: str, is_hasty: bool = False
) -> Witness | Agreement | Doubt:
    """Runs the compiled module on the inputs of a defined run of the source.

    A hasty comparison gives up on a loop some twenty times sooner, so it must be confirmed.
    """
    allowed = _SLOWDOWN * before.steps
    steps, trips = allowed + _SPARE_STEPS, allowed + _SPARE_TRIPS
    if is_hasty:
        trips = before.steps + _HASTY_SPARE_TRIPS
    after = compiled.run(entry, before.inputs, steps, trips)
    if name := _known_to_the_compiler(before, after):
        return Doubt(after, f"the compiler knows {name}, which cfgcut does not execute", name)
    if _head(before.module, entry) != _head(after.module, entry):
        return Doubt(after, f"the compiler has changed the type of {unmask(entry)}")
    result = before.module.types[before.module.functions[entry].definition.type]
    try:
        comparison = Comparison(before, after, result)
    except Unsupported as error:  # in a variable that only one of the runs has touched
        return Doubt(after, f"cfgcut cannot execute {error}")
    if comparison.difference:
        return Witness(entry, before, after, comparison.difference)
    if after.end in (End.UNSURE, End.UNSUPPORTED):
        return Doubt(after, why_unjudged(after, "the compiled module"))
    matches = comparison.matches
    if suspect := _suspect_change(before, after, matches[Match.SUSPECT]):
        return Doubt(after, suspect, is_suspect=True)
    if unknown := next(iter(matches[Match.UNKNOWN]), None):
        return Doubt(after, f"{unknown} is unknown to cfgcut")
    if matches[Match.OPEN] and not matches[Match.SAME]:
        return Doubt(after, f"LLVM leaves open {next(iter(matches[Match.OPEN]))}")
    return Agreement(after, tuple(matches[Match.OPEN]))


def _with_result(call: TracedCall) -> str:
    if not call.result_type.size:
        return shown_call(call)
    return f"{shown_call(call)} = {shown(call.result, call.result_type)}"


def why_unjudged(run: Machine, subject: str) -> str:
    """Says in a sentence why a run is no ground for a verdict."""
    place = f" (in {run.place})" if run.place and run.end is not End.RUNNING else ""
    if run.end is End.UNSUPPORTED:
        return f"cfgcut cannot execute {run.cause}{place}"
    return f"{subject} {objection(run)}{place}"


def _suspect_change(before: Machine, after: Machine, undefined: Iterable[str]) -> str | None:
    """Names a change that a correct compiler seldom makes, and whose effect is not modelled."""
    if before.barriers != after.barriers:
        return "the two modules pass different numbers of barriers, and only one thread runs"
    if before.volatile_accesses != after.volatile_accesses:
        return "the two modules make different numbers of volatile accesses"
    return next((f"{what} was open, and has become poison or undef" for what in undefined), None)


def _head(module: LoadedModule, entry: str) -> list[tuple[str, int]]:
    function = module.functions[entry]
    types = (module.types[s.type] for s in (function.definition, *function.parameters))
    return [(each.kind, each.size) for each in types]


def _known_to_the_compiler(before: Machine, after: Machine) -> str | None:
    """Returns a called function of which the compiler knows more than its stand-in does, as shows
    when it adds a call to it or finds it to be pure."""
    old, new = before.module, after.module
    for name in sorted(before.called | after.called):
        if name.startswith("@llvm.") or library.has(name) or name not in new.declarations:
            continue
        if name not in old.declarations:
            return unmask(name)
        if is_traced(old.signature(name).after) != is_traced(new.signature(name).after):
            return unmask(name)
    return None


def choose_entry(program: Program, wanted: str | None) -> str:
    """Returns the function to run: the one that is wanted, or else the one external function that
    no other function names."""
    functions = {function.name: function for function in program.functions}
    if wanted is not None:
        bare = wanted.removeprefix("@")
        for name in (mask(f"@{bare}"), mask(f'@"{bare}"').strip()):
            if name in functions:
                return name
        names = listed([*map(unmask, functions)], 40) or "none"
        raise ReducerError(f"--entry: the module defines no @{bare}; it defines {names}")
    if not functions:
        raise ReducerError("the module defines no function, so there is nothing to run")
    external = [
        n for n, f in functions.items() if not LOCAL_LINKAGE.search(f.definition.form.before)
    ]
    named = {
        name
        for function in program.functions
        for name in re.findall(f"@{NAME}", code_of(function))
        if name != function.name
    }
    entries = external or list(functions)
    entries = [name for name in entries if name not in named] or entries
    if len(entries) > 1:
        names = listed([*map(unmask, entries)], 40)
        raise ReducerError(f"the module has {len(entries)} entries; choose with --entry: {names}")
    return entries[0]


def executable(program: Program, layout: str) -> Executable:
    try:
        return Executable(program, layout)
    except Unsupported as error:
        raise ReducerError(f"--miscompile cannot execute {error}") from None


def listed(items: list[str], most: int = _SHOWN) -> str:
    """Lists the first items, and says how many more there are."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
