"""A function as the passes see it."""

from ... import outline
from ...outline import Ending
from .dialect import Dialect
from .model import Block, Exit, Function, Statement, kept

# A plainer terminator must count as smaller, even where it needs a new constant and its type.
_ELABORATE, _ROLE = 1000, 250
_PLAIN = (Ending.JUMP, Ending.BRANCH, Ending.RETURN)


@kept
def outline_of(function: Function, dialect: Dialect) -> outline.Function:
    blocks = [_block(function.blocks[label], label, dialect) for label in function.graph()]
    signature = len(function.parameters) + (not dialect.is_void(function.definition.type))
    outlined = outline.Function(function.title, tuple(blocks), signature)
    vars(outlined)["dominators"] = function.dominators()  # which each repair needs anyway
    return outlined


@kept
def elaborateness(function: Function) -> int:
    exits = [block.exit for block in function.blocks.values()]
    roles = sum(len(exit_.roles) for exit_ in exits) if function.has_roles() else 0
    return _ELABORATE * sum([exit_.ending not in _PLAIN for exit_ in exits]) + _ROLE * roles


@kept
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
        sum([statement.op not in uncounted for statement in block.statements]),
        has_payload(dialect, block),
        constant_slot(dialect, exit_),
        exit_.merge,
        exit_.continue_target,
        dialect.is_pinned(block),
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


def deciding(block: Block) -> list[Statement]:
    """The statements with which a block itself computes its exit's condition."""
    wanted: set[object] = {block.exit.value} if block.exit.decides else set()
    found = []
    for statement in reversed(block.statements):
        if statement.result in wanted and statement.result and statement.sources is None:
            wanted.update(statement.operands)
            found.append(statement)
    return found[::-1]


def has_payload(dialect: Dialect, block: Block) -> bool:
    wanted: set[object] = {block.exit.value} if block.exit.decides else set()
    local = dialect.local
    for s in reversed(block.statements):
        if s.result and s.result in wanted:
            wanted.update(s.operands)
        elif not (s.sources or s.op in dialect.markers or s.op in dialect.notes or s.op == local):
            return True
    return False
