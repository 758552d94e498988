"""A function as the passes see it."""

from collections.abc import Iterator

from ... import outline
from ...outline import Ending
from .dialect import Dialect
from .model import Block, Exit, Function, Statement, cached

# A plainer terminator must count as smaller, even where it needs a new constant and its type.
_ELABORATE, _ROLE = 1000, 250
_PLAIN = (Ending.JUMP, Ending.BRANCH, Ending.RETURN)


@cached
def outline_of(function: Function, dialect: Dialect) -> outline.Function:
    blocks = [_block(function.blocks[label], label, dialect) for label in function.graph()]
    signature = len(function.parameters) + (not dialect.is_void(function.definition.type))
    outlined = outline.Function(function.title, tuple(blocks), signature)
    vars(outlined)["dominators"] = function.dominators()  # which each repair needs anyway
    return outlined


@cached
def elaborateness(function: Function) -> int:
    exits = [block.exit for block in function.blocks.values()]
    roles = sum(len(exit_.roles) for exit_ in exits) if function.has_roles() else 0
    return _ELABORATE * sum([exit_.ending not in _PLAIN for exit_ in exits]) + _ROLE * roles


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
        statements=sum([statement.op not in uncounted for statement in block.statements]),
        merge=exit_.merge,
        continue_target=exit_.continue_target,
        pinned=dialect.is_pinned(block),
    )


def slot_order(dialect: Dialect, block: Block) -> list[int]:
    """The outline's slots as places among the exit's targets. A suspend resumes through slot 0."""
    order = list(range(len(block.exit.targets)))
    if block.exit.ending is Ending.SWITCH and (resume := dialect.resume_slot(block)):
        order.insert(0, order.pop(resume))
    return order


def constant_slot(dialect: Dialect, exit_: Exit) -> int | None:
    if not (exit_.value and exit_.decides) or (number := dialect.constant(exit_.value)) is None:
        return None
    if exit_.ending is Ending.BRANCH:
        return 0 if number else 1
    numbers = [case.number() for case in exit_.cases]
    return numbers.index(number) + 1 if number in numbers else 0


def _backwards(block: Block) -> Iterator[tuple[Statement, bool]]:
    """Each statement from the last, and whether the exit's condition is computed from it."""
    wanted: set[object] = {block.exit.value} if block.exit.decides else set()
    for statement in reversed(block.statements):
        if decides := bool(statement.result) and statement.result in wanted:
            wanted.update(statement.operands)
        yield statement, decides


def deciding(block: Block) -> list[Statement]:
    """The statements, phis apart, with which a block itself computes its exit's condition."""
    return [s for s, decides in _backwards(block) if decides and s.sources is None][::-1]


def has_payload(dialect: Dialect, block: Block) -> bool:
    markers, notes, local = dialect.markers, dialect.notes, dialect.local
    return not all(
        decides or s.sources or s.op in markers or s.op in notes or s.op == local
        for s, decides in _backwards(block)
    )
