"""Makes terminators plainer, and keeps their edges."""

from collections.abc import Iterator

from ...edits import Unwrap
from ...outline import Ending
from .dialect import Dialect
from .model import Block, Function
from .reshaping import with_plain_exit


def unwrap(dialect: Dialect, function: Function, edit: Unwrap) -> Iterator[Function]:
    """Yields the function with plainer terminators: first without their roles, then with them."""
    old = {label: block for label, block in function.blocks.items() if label in edit.labels}
    for undeclare in (True, False):
        blocks = {label: _plainer(dialect, block, undeclare) for label, block in old.items()}
        if blocks != old:
            yield function.with_blocks(blocks)
    yield from dialect.unwrappings(function, edit.labels)


def _plainer(dialect: Dialect, block: Block, undeclare: bool) -> Block:
    exit_ = block.exit
    if exit_.roles and undeclare:
        return block.with_exit(exit_.undeclared())
    if exit_.action:
        return with_plain_exit(dialect, block, Ending.plain(len(exit_.targets)), *exit_.targets)
    match exit_.ending, exit_.targets:
        case (Ending.SUSPEND | Ending.SWITCH, (target,)):
            exit_ = exit_.becomes(Ending.JUMP, target)
        case (Ending.SWITCH, (default, case)):
            branch = exit_.becomes(Ending.BRANCH, case, default)
            exit_ = branch._replace(merge=exit_.merge, controls=exit_.controls)
        case (Ending.UNREACHABLE, _):
            exit_ = exit_.becomes(Ending.RETURN)
    return block.with_exit(exit_)
