"""Turns a triangle or a diamond that only computes values into selects."""

from collections.abc import Sequence

from ...edits import Aspect, Join
from ...outline import Ending
from .dialect import Dialect, Simplifier
from .joining import join
from .model import Block, Function
from .repair import repair_function
from .statements import Site, per_function


def _arms(dialect: Dialect, function: Function, label: str) -> tuple[str, list[str]] | None:
    """Returns where a branch's two sides join, and the block from which each gets there.

    Returns None unless the branch heads a triangle or a diamond with no side effects, and with a
    phi at its end.
    """
    blocks, sources = function.blocks, function.sources()
    if blocks[label].exit.ending is not Ending.BRANCH or blocks[label].exit.continue_target:
        return None
    ends, arms = set[str](), []
    for target in blocks[label].exit.targets:
        block = blocks[target]
        is_arm = sources[target] == [label] and block.exit.ending is Ending.JUMP
        if is_arm and not all(s.sources is None and dialect.is_pure(s) for s in block.statements):
            return None
        ends.add(block.exit.targets[0] if is_arm else target)
        arms.append(target if is_arm else label)
    end = ends.pop()
    is_closed = not ends and end != label and len(sources[end]) == len(set(arms)) == 2
    return (end, arms) if is_closed and any(s.sources for s in blocks[end].statements) else None


def _parts(dialect: Dialect) -> list[Site]:
    bodies = dialect.program.bodies().values()
    return [Site(f.title, label) for f in bodies for label in f.blocks if _arms(dialect, f, label)]


def _select(dialect: Dialect, old: Function, sites: Sequence[Site]) -> Function | None:
    blocks, replacements, ends = dict(old.blocks), dict[str, str](), set[str]()
    for label in (str(site.key) for site in sites):
        end, arms = _arms(dialect, old, label) or ("", [])
        head = blocks[label]
        body = [s for arm in arms if arm != label for s in blocks.pop(arm).statements]
        for phi in (s for s in old.blocks[end].statements if s.sources):
            values = [phi.incoming()[arm] for arm in arms]
            select = dialect.select(phi.type or "", head.exit.value or "", *values)
            if not select:
                return None
            replacements[phi.result or ""] = select.result or ""
            body.append(select)
        blocks[label] = Block((*head.statements, *body), head.exit.becomes(Ending.JUMP, end))
        blocks[end] = blocks[end].with_statements(
            s for s in blocks[end].statements if not s.sources
        )
        ends.add(end)
    function = old._replace(blocks=blocks)
    joined = next(join(dialect, function, Join(old.title, frozenset(ends))), function)
    return repair_function(dialect, old, joined, replacements)


SELECTS = Simplifier(Aspect.SELECTS, _parts, per_function(_select))
