"""Cuts a function short at its end: it returns an earlier value, or none."""

from collections.abc import Sequence

from ...edits import Aspect
from .dialect import Dialect, Simplifier
from .model import Function
from .signatures import Result, has_idle_result, is_free, narrow, returning
from .statements import Site, settle_payload, sweeping

_REACH = 8  # how many of the last statements are tried


def _last_block(function: Function) -> str | None:
    labels = [label for label, block in function.blocks.items() if block.exit.returns]
    return labels[0] if len(labels) == 1 else None


def _earlier(dialect: Dialect) -> list[Site]:
    """The latest first, as each success spares the tests of all that came after it."""
    return [
        Site(function.title, s.result)
        for function in dialect.program.bodies().values()
        if is_free(dialect, function) and not dialect.is_entry_point(function)
        if (label := _last_block(function))
        for s in function.blocks[label].statements[-2 : -2 - _REACH : -1]
        if s.result and s.type and dialect.is_plain(s) and s.op != dialect.local
    ]


def _return(dialect: Dialect, old: Function, sites: Sequence[Site]) -> Function | None:
    """Returns the value as soon as it is computed."""
    label, last = _last_block(old) or "", old.definitions()[str(sites[0].key)]
    statements = old.blocks[label].statements
    end = statements.index(last)
    kept = [s for place, s in enumerate(statements) if place <= end or s.sources]
    function = old.with_blocks({label: old.blocks[label].with_statements(kept)})
    return settle_payload(dialect, old, returning(dialect, function, last.result, last.type or ""))


def _idle(dialect: Dialect) -> list[Result]:
    bodies = dialect.program.bodies()
    return [Result(title) for title, body in bodies.items() if has_idle_result(dialect, body)]


EARLIER = Simplifier(Aspect.RESULTS, _earlier, sweeping(_return))
NONE = Simplifier(Aspect.RESULTS, _idle, narrow)
