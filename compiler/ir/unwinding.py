"""What a module can tell of its events without running: who suspends, who throws, and when an
instance is destroyed."""

from collections.abc import Iterator

from .module import Module
from .terminators import Suspend, successors
from .values import Buffer, Call, Event, EventKind, Instruction, Role

DESTROY_AFTER = "destroy-after"
"""The setting that lists, for one instance after another, how often it is resumed."""
NEVER_DESTROYED = 0xFFFFFFFF
LEDGER = "cleanups"
"""The output whose first word each clean-up changes, to `word * LEDGER_FACTOR + value`."""
LEDGER_FACTOR = 31


def resumes_in(word: str) -> list[int] | None:
    """The resume counts that a value of `DESTROY_AFTER` lists, or None if it is malformed."""
    items = word.split(",")
    if all(
        each == "never" or (each.isascii() and each.isdigit() and len(each) < 10) for each in items
    ):
        return [NEVER_DESTROYED if each == "never" else int(each) for each in items]
    return None


def resumes_of(module: Module) -> list[int]:
    """Instance `k` has item `k` modulo the length."""
    return resumes_in(dict(module.settings).get(DESTROY_AFTER, "")) or [NEVER_DESTROYED]


def ledger_of(module: Module) -> Buffer | None:
    return next((b for b in module.buffers if b.name == LEDGER and b.role is Role.OUTPUT), None)


def unwinds(module: Module) -> bool:
    """Whether it has more than a kernel's plain suspends."""
    for name, body in module.bodies().items():
        for block in body.blocks:
            if Event in map(type, block.instructions):
                return True
            if name and isinstance(block.terminator, Suspend):
                return True
    return any(key == DESTROY_AFTER for key, _ in module.settings)


def having(module: Module, *kinds: EventKind) -> set[str]:
    """The names of the bodies that have one of these, or call a function that does."""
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
    """Whether no edge leads to the entry. If so, the guards that it leaves open outside any `catch`
    last as long as the body."""
    return all(body.entry not in successors(block.terminator) for block in body.blocks)


def _steps(body: Module) -> Iterator[Instruction]:
    return (step for block in body.blocks for step in block.instructions)
