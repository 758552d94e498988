"""Drops unused parameters and results, from a function and from its calls."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...edits import Aspect
from .dialect import Dialect, Simplifier
from .model import Function, Program, Statement, cached
from .repair import repair_function
from .statements import Site
from .symbols import with_repaired


class ReturnValue(NamedTuple):
    """Names the value that a function returns, as a part."""

    function: str


@cached
def calls(function: Function, dialect: Dialect) -> dict[str, list[Statement]]:
    """Returns a function's calls, by callee."""
    found: dict[str, list[Statement]] = {}
    for statement in function.steps():
        if call := dialect.call(statement):
            found.setdefault(call[0], []).append(statement)
    return found


@cached
def used(function: Function, dialect: Dialect) -> set[object]:
    """Returns the values that an exit uses, or any statement but a note."""
    values: set[object] = {
        o for s in function.steps() if s.op not in dialect.notes for o in s.operands
    }
    return values.union(*[block.exit.ids() for block in function.blocks.values()])


@cached
def call_sites(program: Program, dialect: Dialect) -> dict[str, list[tuple[Function, Statement]]]:
    """Returns, by title, the calls to each function whose signature may change.

    That is a function which is only ever called, and always as it is declared.
    """
    bodies = {function.name: function for function in program.bodies().values()}
    sites: dict[str, list[tuple[Function, Statement]]] = {name: [] for name in bodies}
    mentions: Counter[str] = Counter()
    for caller in bodies.values():
        symbols = dialect.symbols(caller)
        for name in [name for name in symbols if name in bodies]:
            mentions[name] += symbols[name]
            sites[name] += ((caller, call) for call in calls(caller, dialect).get(name, ()))
    named = dialect.named_by_globals()
    return {
        function.title: sites[name]
        for name, function in bodies.items()
        if name not in named
        and mentions[name] == len(sites[name])
        and not dialect.has_fixed_parameters(function)
        and all(matches(dialect, call, function) for _, call in sites[name])
    }


def is_uncalled(dialect: Dialect, function: Function) -> bool:
    """Whether nothing calls or names a function, so that its signature may change in any way."""
    return call_sites(dialect.program, dialect).get(function.title) == []


def matches(dialect: Dialect, call: Statement, callee: Function) -> bool:
    """Whether a call has the callee's number of arguments and its return type."""
    parameters = arguments_of(dialect, callee)
    values = (dialect.call(call) or ())[1:]
    return len(values) == len(parameters) and (call.type or "") == (callee.definition.type or "")


def arguments_of(dialect: Dialect, function: Function) -> list[Statement]:
    """Returns a function's parameters, without the other instructions that stand among them."""
    return [s for s in function.parameters if s.op == dialect.argument]


def has_unused_result(dialect: Dialect, function: Function) -> bool:
    """Whether a function returns a value that no caller uses, and may stop doing so."""
    sites = call_sites(dialect.program, dialect).get(function.title)
    if sites is None or dialect.is_void(function.definition.type):
        return False
    return not any(call.result and call.result in used(caller, dialect) for caller, call in sites)


def _parts(dialect: Dialect) -> list[Site | ReturnValue]:
    """Lists the unused parameters, and the unused results that are constants or parameters.

    A result that is computed is left to the pass `results`, as it is often what the failure needs.
    """
    parts: list[Site | ReturnValue] = []
    for title in call_sites(dialect.program, dialect):
        function = dialect.program.bodies()[title]
        parameters = arguments_of(dialect, function)
        parts += [
            Site(title, s.result or "")
            for s in parameters
            if s.result not in used(function, dialect)
        ]
        computed = function.definitions().keys() - {s.result for s in parameters}
        if has_unused_result(dialect, function) and not any(
            block.exit.returns and block.exit.value in computed
            for block in function.blocks.values()
        ):
            parts.append(ReturnValue(title))
    return parts


def returning(dialect: Dialect, function: Function, value: str | None, type_: str) -> Function:
    """Makes every return of a function give this value, and changes its signature to match."""
    exits = {
        label: exit_._replace(value=value, type=type_)
        for label, exit_ in function.exits().items()
        if exit_.returns
    }
    function = function.with_exits(exits)
    return dialect.with_signature(
        function._replace(definition=function.definition._replace(type=type_))
    )


def narrow(dialect: Dialect, parts: Sequence[Site | ReturnValue]) -> Program | None:
    """Drops these parameters and results, from their functions and from every call."""
    program, chosen = dialect.program, set(parts)
    old = program.bodies()
    edited: dict[str, Function] = {}
    changes: dict[str, tuple[list[bool], bool]] = {}  # by callee: what stays, and if it is void
    for title in dict.fromkeys(part.function for part in parts):
        function = old[title]
        stays = [(title, s.result) not in chosen for s in arguments_of(dialect, function)]
        changes[function.name] = stays, ReturnValue(title) in chosen
        parameters = tuple(s for s in function.parameters if (title, s.result) not in chosen)
        function = function._replace(parameters=parameters)
        if ReturnValue(title) in chosen:
            edited[title] = returning(dialect, function, None, dialect.void())
        else:
            edited[title] = dialect.with_signature(function)
    for title in list(edited):
        for caller, _ in call_sites(program, dialect)[title]:
            edited.setdefault(caller.title, caller)
    functions = [
        repair_function(dialect, old[t], _with_changed_calls(dialect, f, changes))
        for t, f in edited.items()
    ]
    return with_repaired(dialect, functions)


def _with_changed_calls(
    dialect: Dialect, caller: Function, changes: Mapping[str, tuple[list[bool], bool]]
) -> Function:
    def change(s: Statement) -> Statement:
        call = dialect.call(s)
        return dialect.with_arguments(s, *changes[call[0]]) if call and call[0] in changes else s

    return caller.rewritten(change)


ARGUMENTS = Simplifier(Aspect.ARGUMENTS, _parts, narrow)
