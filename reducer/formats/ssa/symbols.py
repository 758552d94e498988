"""Drops functions, and the globals that nothing needs."""

from collections.abc import Container, Sequence

from ...edits import Aspect
from .dialect import Dialect, Simplifier
from .model import Function, Program, Statement, cached
from .repair import repair_function

# Finding unused globals visits all of them, for every candidate. In a module with more than this
# many, that is left to the pass `globals`.
_SMALL_MODULE = 2000


def needed(dialect: Dialect, program: Program, doubtful: Container[object]) -> set[str]:
    """Returns the ids that the functions use, or the globals that are not `doubtful`.

    A doubtful global that is needed makes what it uses needed too.
    """
    found = set[str]().union(*map(dialect.symbols, program.functions))
    for s in (*program.globals, *program.trailer, *dialect.added):
        if s.result not in doubtful or dialect.is_essential(s):
            found.update(dialect.needs(s), filter(None, [s.result]))
    definitions = {s.result: s for s in program.globals}
    pending = [name for name in found if name in doubtful]
    while pending:
        definition = definitions.get(pending.pop())
        for name in dialect.needs(definition) if definition else ():
            if name not in found:
                found.add(name)
                if name in doubtful:
                    pending.append(name)
    return found


def without_unused(dialect: Dialect, program: Program, doubtful: set[str]) -> Program:
    """Drops those of the `doubtful` globals that nothing needs."""
    unused = doubtful - needed(dialect, program, doubtful)
    return program._replace(globals=tuple(s for s in program.globals if s.result not in unused))


@cached
def _unused(program: Program, dialect: Dialect) -> dict[str, None]:
    """Returns the globals that nothing needs, in file order."""
    names = dict.fromkeys(s.result for s in program.globals if s.result)
    found = needed(dialect, program, names)
    return {name: None for name in names if name not in found}


def without_newly_unused(dialect: Dialect, program: Program) -> Program:
    """Drops the globals that an edit left unused, which saves a round of tests at the end."""
    if len(program.globals) > _SMALL_MODULE:
        return program
    before = _unused(dialect.program, dialect)
    incidental = (s.result for s in program.globals if dialect.is_incidental(s))
    return without_unused(dialect, program, set(filter(None, incidental)).difference(before))


def with_repaired(dialect: Dialect, functions: Sequence[Function | None]) -> Program | None:
    """Puts repaired functions in the program. Returns None if any repair has failed."""
    if None in functions:
        return None
    return without_newly_unused(dialect, dialect.program.with_functions(filter(None, functions)))


def used_additions(dialect: Dialect, program: Program) -> list[Statement]:
    """Returns the globals that an edit made and that the edited program still uses."""
    if not dialect.added:
        return []
    found = set[str]().union(*map(dialect.symbols, program.functions))
    for statement in reversed(dialect.added):
        if statement.result in found:
            found.update(dialect.needs(statement))
    return [statement for statement in dialect.added if statement.result in found]


def _functions(dialect: Dialect) -> list[str]:
    """Lists the functions, with the smallest first and entry points last."""
    functions = sorted(
        dialect.program.functions,
        key=lambda f: (dialect.is_entry_point(f), len(f.blocks), len(f.definitions())),
    )
    return [function.title for function in functions]


def drop_functions(dialect: Dialect, titles: Sequence[str], program: Program) -> Program | None:
    """Deletes functions. Their calls go too, unless the dialect leaves a declaration."""
    chosen = set(titles)
    gone = [function for function in program.functions if function.title in chosen]
    left = tuple(function for function in program.functions if function.title not in chosen)
    if (smaller := dialect.without_functions(program._replace(functions=left), gone)) is None:
        return None
    deleted = {function.name for function in gone} - smaller.definitions().keys()
    functions = []
    for old in smaller.bodies().values():
        if not deleted.isdisjoint(dialect.symbols(old)):
            if (function := repair_function(dialect, old, old, deleted=deleted)) is None:
                return None
            functions.append(function)
    return smaller.with_functions(functions)


FUNCTIONS = Simplifier(
    Aspect.FUNCTIONS,
    _functions,
    lambda dialect, parts: drop_functions(dialect, parts, dialect.program),
)
GLOBALS = Simplifier(
    Aspect.GLOBALS,
    lambda dialect: list(_unused(dialect.program, dialect))[::-1],
    lambda dialect, parts: without_unused(dialect, dialect.program, set(parts)),
)
