"""Cuts a function short at its end: it returns an earlier value, or none."""

from collections.abc import Sequence

from ...edits import Aspect
from .dialect import Dialect, Simplifier
from .model import Function
from .signatures import ReturnValue, has_unused_result, is_uncalled, narrow, returning
from .statements import Site, per_function, repair_payload

# How many of a function's last statements are tried as its result. Each costs a test, and each
# success brings earlier ones within reach.
_REACH = 8


def _last_block(function: Function) -> str | None:
    """Returns the label of the block that returns, if there is exactly one."""
    labels = [label for label, block in function.blocks.items() if block.exit.returns]
    return labels[0] if len(labels) == 1 else None


def _earlier(dialect: Dialect) -> list[Site]:
    """Lists the values that a function with no callers could return instead, the latest first."""
    sites = []
    for function in dialect.program.bodies().values():
        if not is_uncalled(dialect, function) or dialect.is_entry_point(function):
            continue
        label = _last_block(function)
        if not label:
            continue
        before_last = function.blocks[label].statements[:-1]
        for s in reversed(before_last[-_REACH:]):
            if s.result and s.type and dialect.is_replaceable(s) and s.op != dialect.local:
                sites.append(Site(function.title, s.result))
    return sites


def _return(dialect: Dialect, old: Function, sites: Sequence[Site]) -> Function | None:
    """Makes the function return the first site's value as soon as that is computed."""
    label, last = _last_block(old) or "", old.definitions()[str(sites[0].key)]
    statements = old.blocks[label].statements
    end = statements.index(last)
    kept = [s for place, s in enumerate(statements) if place <= end or s.sources]
    function = old.with_blocks({label: old.blocks[label].with_statements(kept)})
    return repair_payload(dialect, old, returning(dialect, function, last.result, last.type or ""))


def _unused_results(dialect: Dialect) -> list[ReturnValue]:
    bodies = dialect.program.bodies()
    return [
        ReturnValue(title) for title, body in bodies.items() if has_unused_result(dialect, body)
    ]


EARLIER = Simplifier(Aspect.RESULTS, _earlier, per_function(_return))
NONE = Simplifier(Aspect.RESULTS, _unused_results, narrow)
