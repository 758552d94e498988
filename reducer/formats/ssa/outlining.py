"""Describes a function as the passes see it: its outline, and the weight of its terminators."""

from collections.abc import Iterator

from ... import outline
from ...outline import Ending
from .dialect import Dialect
from .model import Block, Exit, Function, Statement, cached

# The weights, in `Size.detail`, of a terminator that is not plain and of a declared role. Losing
# either must count as smaller, even where that needs a new constant and its type. Any weight above
# the cost of those would do.
_TERMINATOR_WEIGHT = 1000
_ROLE_WEIGHT = 250
_PLAIN = (Ending.JUMP, Ending.BRANCH, Ending.RETURN)


@cached
def outline_of(function: Function, dialect: Dialect) -> outline.Function:
    blocks = [_block(function.blocks[label], label, dialect) for label in function.graph()]
    signature = len(function.parameters)
    if not dialect.is_void(function.definition.type):
        signature += 1
    outlined = outline.Function(function.title, tuple(blocks), signature)
    vars(outlined)["dominators"] = function.dominators()  # which each repair needs anyway
    return outlined


@cached
def terminator_weight(function: Function) -> int:
    """Returns what a function's switches, suspends, merges and the like add to `Size.detail`."""
    exits = [block.exit for block in function.blocks.values()]
    roles = sum(len(exit_.roles) for exit_ in exits) if function.has_roles() else 0
    elaborate = [exit_ for exit_ in exits if exit_.ending not in _PLAIN]
    return _TERMINATOR_WEIGHT * len(elaborate) + _ROLE_WEIGHT * roles


@cached
def _block(block: Block, label: str, dialect: Dialect) -> outline.Block:
    exit_ = block.exit
    ending, targets = exit_.ending, exit_.targets
    if ending is Ending.SWITCH and dialect.resume_slot(block) is not None:
        ending = Ending.SUSPEND
        targets = tuple(targets[slot] for slot in slot_order(dialect, block))
    uncounted = dialect.uncounted
    return outline.Block(
        label,
        ending,
        targets,
        has_payload(dialect, block),
        constant_slot(dialect, exit_),
        statements=len([each for each in block.statements if each.op not in uncounted]),
        merge=exit_.merge,
        continue_target=exit_.continue_target,
        pinned=dialect.is_pinned(block),
    )


def slot_order(dialect: Dialect, block: Block) -> list[int]:
    """Returns, for each slot of the outline, its index among the exit's targets.

    They differ only for a suspend, which in the outline resumes through slot 0.
    """
    order = list(range(len(block.exit.targets)))
    if block.exit.ending is Ending.SWITCH and (resume := dialect.resume_slot(block)):
        order.insert(0, order.pop(resume))
    return order


def constant_slot(dialect: Dialect, exit_: Exit) -> int | None:
    """Returns the index of the target that an exit always takes, if its condition is constant."""
    if not (exit_.value and exit_.decides) or (number := dialect.constant(exit_.value)) is None:
        return None
    if exit_.ending is Ending.BRANCH:
        return 0 if number else 1
    numbers = [case.number() for case in exit_.cases]
    return numbers.index(number) + 1 if number in numbers else 0


def _backwards(block: Block) -> Iterator[tuple[Statement, bool]]:
    """Yields each statement from the last, and whether the exit's condition depends on it."""
    wanted: set[object] = {block.exit.value} if block.exit.decides else set()
    for statement in reversed(block.statements):
        decides = bool(statement.result) and statement.result in wanted
        if decides:
            wanted.update(statement.operands)
        yield statement, decides


def condition_slice(block: Block) -> list[Statement]:
    """Returns the statements, phis apart, with which a block computes its exit's condition."""
    return [s for s, decides in _backwards(block) if decides and s.sources is None][::-1]


def has_payload(dialect: Dialect, block: Block) -> bool:
    """Whether a block does more than to choose its successor."""
    markers, notes, local = dialect.markers, dialect.notes, dialect.local
    return not all(
        decides or s.sources or s.op in markers or s.op in notes or s.op == local
        for s, decides in _backwards(block)
    )
