"""What can be told of a module's events without running it: which bodies suspend or throw, and when
an instance is destroyed."""

from collections.abc import Iterator

from .module import Module
from .terminators import Suspend, successors
from .values import Buffer, Call, Event, EventKind, Instruction, Role

DESTROY_AFTER = "destroy-after"
"""The setting that lists, for one instance after another, how often it is resumed."""
NEVER_DESTROYED = 0xFFFFFFFF
"""Stands for `never` among the counts of resumes. No instance is resumed this often."""
LEDGER = "cleanups"
"""The output whose first word each clean-up changes, to `word * LEDGER_FACTOR + value`."""
LEDGER_FACTOR = 31
"""Any odd factor above 1 would do: it makes the word depend on the order of the clean-ups."""
_MOST_DIGITS = 9
"""Keeps a count below `NEVER_DESTROYED`."""


def resumes_in(word: str) -> list[int] | None:
    """Returns the counts that a value of `DESTROY_AFTER` lists, or None if it is malformed."""
    counts = []
    for item in word.split(","):
        if item == "never":
            counts.append(NEVER_DESTROYED)
        elif item.isascii() and item.isdigit() and len(item) <= _MOST_DIGITS:
            counts.append(int(item))
        else:
            return None
    return counts


def resumes_of(module: Module) -> list[int]:
    """Returns how often instances are resumed before they are destroyed. Instance `k` takes item
    `k` modulo the length."""
    return resumes_in(dict(module.settings).get(DESTROY_AFTER, "")) or [NEVER_DESTROYED]


def ledger_of(module: Module) -> Buffer | None:
    """Returns the output that records clean-ups, if the module declares it."""
    return next((b for b in module.buffers if b.name == LEDGER and b.role is Role.OUTPUT), None)


def unwinds(module: Module) -> bool:
    """Returns whether the module needs flattening: whether it has events, a function that suspends,
    or instances that are destroyed."""
    for name, body in module.bodies().items():
        for block in body.blocks:
            if Event in map(type, block.instructions):
                return True
            if name and isinstance(block.terminator, Suspend):
                return True
    return any(key == DESTROY_AFTER for key, _ in module.settings)


def having(module: Module, *kinds: EventKind) -> set[str]:
    """Returns the names of the bodies that have an event of these kinds, or call one that does."""
    found: set[str] = set()
    for name, body in module.bodies().items():
        ends = (isinstance(block.terminator, Suspend) for block in body.blocks)
        if (EventKind.SUSPEND in kinds and any(ends)) or any(
            step.callee in found if isinstance(step, Call) else step.kind in kinds
            for step in _steps(body)
            if isinstance(step, Call | Event)
        ):
            found.add(name)
    return found


def entry_runs_once(body: Module) -> bool:
    """Returns whether no edge leads to the entry.

    If so, the guards that the entry leaves open outside any `catch` last as long as the body.
    """
    return all(body.entry not in successors(block.terminator) for block in body.blocks)


def _steps(body: Module) -> Iterator[Instruction]:
    return (step for block in body.blocks for step in block.instructions)
