"""Runs a module and its compiled form on one input, which is a witness if they differ."""

import re
from collections.abc import Collection

from ..errors import ReducerError
from ..formats.llvm.syntax import NAME, mask, unmask
from ..formats.llvm.writer import code_of
from ..formats.ssa.model import Program
from ..meaning.runs import (
    Account,
    Agreement,
    Compared,
    Difference,
    Doubt,
    Strength,
    Witness,
    listed,
    why_unjudged,
)
from . import library
from .comparing import Comparison, Match, ending, freed_inputs, objection, shown, shown_call
from .encoding import Fragment, decode
from .inputs import Inputs
from .machine import End, Executable, Machine
from .module import LOCAL_LINKAGE, LoadedModule
from .stand_ins import is_traced
from .state import TracedCall
from .types import BYTE, SizedType
from .values import Unsupported, Value

_SLOWDOWN, _SPARE_TRIPS, _SPARE_STEPS = 20, 5_000, 5_000_000
"""A compiled module is taken not to end once it has entered one block so many times for each step
of its source. Its own steps are no guide: structurizing can multiply those by the module's size."""
_HASTY_SPARE_TRIPS = 100
"""In a hasty comparison, how many more times than its source has steps a module may enter one
block."""
_WORD = SizedType("int", "i32", 32, 4)


def account(run: Machine, entry: str) -> Account:
    """Says what a run took and did."""
    module = run.module
    arguments = [f"{unmask(t.text)} {shown(v, t)}" for t, v in typed_arguments(run, entry)]
    reads = {name: f"{t.text} {shown(value, t)}" for name, (t, value) in run.inputs.read.items()}
    end = ending(run, module.types[module.functions[entry].definition.type])
    printed = run.printed.decode(errors="replace")
    return Account(arguments, reads, end, [*map(_with_result, run.calls)], _writes(run), printed)


def _writes(run: Machine) -> dict[str, str]:
    """Returns each word that a run has written in memory that its caller can see."""
    words = {}
    for region, cells in run.memory.written.items():
        for start in sorted({at - at % _WORD.size for at in cells}) if region.is_visible else ():
            places = range(start, start + _WORD.size)
            first = cells.get(start)
            if type(first) is Fragment:
                if not first.place:
                    words[f"{region.name}+{start}"] = f"ptr {shown(first.pointer, _WORD)}"
            elif all(at in cells for at in places):
                value = decode([cells[at] for at in places], _WORD)
                words[f"{region.name}+{start}"] = f"i32 {shown(value, _WORD)}"
            else:
                written = (at for at in places if at in cells)
                words |= {f"{region.name}+{at}": f"i8 {shown(cells[at], BYTE)}" for at in written}
    return words


def typed_arguments(run: Machine, entry: str) -> list[tuple[SizedType, Value]]:
    """Returns the entry's arguments, as far as the run got in drawing them."""
    parameters = run.module.functions[entry].parameters
    pairs = zip(parameters, run.arguments, strict=False)
    return [(run.module.types[parameter.type], value) for parameter, value in pairs]


def compare(
    before: Machine,
    compiled: Executable,
    entry: str,
    is_hasty: bool = False,
    inputs: Inputs | None = None,
    apart: Collection[str] = (),
) -> Compared[Machine]:
    """Runs the compiled module on the inputs of a defined run of the source.

    A hasty comparison gives up on a loop some twenty times sooner, so it must be confirmed. The
    second run may have other `inputs`, and what is left in the objects named `apart` is no result.
    """
    allowed = _SLOWDOWN * before.steps
    steps, trips = allowed + _SPARE_STEPS, allowed + _SPARE_TRIPS
    if is_hasty:
        trips = before.steps + _HASTY_SPARE_TRIPS
    after = compiled.run(entry, inputs or before.inputs, steps, trips)
    return judged(before, after, entry, apart)


def judged(
    before: Machine, after: Machine, entry: str, apart: Collection[str] = ()
) -> Compared[Machine]:
    """Says what a defined run of the source and a run of its compiled form show."""
    if name := _known_to_the_compiler(before, after):
        return Doubt(after, f"the compiler knows {name}, which cfgcut does not execute", name)
    if _head(before.module, entry) != _head(after.module, entry):
        return Doubt(after, f"the compiler has changed the type of {unmask(entry)}")
    result = before.module.types[before.module.functions[entry].definition.type]
    if before.open_branch:
        return _compare_ends(before, after, entry, result)
    try:
        comparison = Comparison(before, after, result, apart)
    except Unsupported as error:  # in a variable that only one of the runs has touched
        return Doubt(after, f"cfgcut cannot execute {error}")
    if difference := comparison.difference:
        if after.race:
            difference = difference._replace(after=f"{difference.after} (it {after.race})")
        return Witness(entry, before, after, difference)
    if after.end in (End.UNSURE, End.UNSUPPORTED):
        reason = why_unjudged(after, "the compiled module", objection(after))
        return Doubt(after, reason, is_suspect=bool(after.race))
    matches = comparison.matches
    if suspect := _suspect_change(before, after):
        return Doubt(after, suspect, is_suspect=True)
    if after.race and matches[Match.UNKNOWN]:
        return Doubt(after, f"the compiled module {after.race}", is_suspect=True)
    if unknown := next(iter(matches[Match.UNKNOWN]), None):
        return Doubt(after, f"{unknown} is unknown to cfgcut", agrees_where_known=True)
    if matches[Match.OPEN] and not matches[Match.SAME]:
        return Doubt(after, f"LLVM leaves open {next(iter(matches[Match.OPEN]))}")
    return Agreement(after, tuple(matches[Match.OPEN]))


def _with_result(call: TracedCall) -> str:
    if not call.result_type.size:
        return shown_call(call)
    return f"{shown_call(call)} = {shown(call.result, call.result_type)}"


def _compare_ends(
    before: Machine, after: Machine, entry: str, result: SizedType
) -> Compared[Machine]:
    """Judges a run that has branched on an open value, and is defined whichever way it goes. Its
    results are not known, but the compiled module must be defined too."""
    if after.end is End.UNDEFINED:
        ends = "is defined, whatever its open values are", ending(after, result)
        return Witness(entry, before, after, Difference(Strength.UNDEFINED, "how it ends", *ends))
    return Doubt(
        after, f"the module branches on a value that LLVM leaves open (in {before.open_branch})"
    )


def _suspect_change(before: Machine, after: Machine) -> str | None:
    """Names a change that a correct compiler seldom makes, and that cannot be shown to be wrong."""
    if before.barriers != after.barriers:
        return "the two modules pass different numbers of barriers"
    old, new = before.volatile_accesses, after.volatile_accesses
    if before.has_volatile_copies:
        old = new = []
    if len(old) != len(new):
        return "the two modules make different numbers of volatile accesses"
    if any(None not in pair and pair[0] != pair[1] for pair in zip(old, new, strict=True)):
        return "the two modules store different values in a volatile access"
    if before.end is End.RETURNED and (kept := freed_inputs(before) - freed_inputs(after)):
        return f"the compiled module does not free {min(kept)}"
    return None


def _head(module: LoadedModule, entry: str) -> list[tuple[str, int]]:
    function = module.functions[entry]
    types = (module.types[s.type] for s in (function.definition, *function.parameters))
    return [(each.kind, each.size) for each in types]


def _known_to_the_compiler(before: Machine, after: Machine) -> str | None:
    """Returns a called function of which the compiler knows more than its stand-in does, as shows
    when it adds a call to it or finds it to be pure."""
    if after.known_function:
        return after.known_function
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
    entries = entries_of(program)
    if len(entries) > 1:
        names = listed([*map(unmask, entries)], 40)
        raise ReducerError(f"the module has {len(entries)} entries; choose with --entry: {names}")
    return entries[0]


def entries_of(program: Program) -> list[str]:
    """Returns the external functions that no other function names. There is always one or more."""
    functions = {function.name: function for function in program.functions}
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
    return [name for name in entries if name not in named] or entries


def executable(program: Program, layout: str) -> Executable:
    try:
        return Executable(program, layout)
    except Unsupported as error:
        raise ReducerError(f"cfgcut cannot execute {error}") from None
