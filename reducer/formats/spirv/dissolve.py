"""Removes loops, selections and switches, and keeps the constructs that are nested in them.

The header of a removed construct jumps to the one arm that holds something to keep, or else to its
merge. A break or continue that named it goes to the merge of the innermost construct that stays.
Any set of headers can so be removed in one linear step, which lets the search halve a shader as it
would a list.
"""

from collections.abc import Container, Sequence
from itertools import product

from ...edits import Aspect, Part
from ...outline import Ending
from ..ssa.dialect import Dialect, Simplifier
from ..ssa.model import Exit, Function, Program
from ..ssa.repair import repair_function
from ..ssa.symbols import with_repaired
from .structure import Construct, ConstructKind, Nesting


def dissolve(function: Function, headers: Container[Part], *, keep_body: bool = False) -> Function:
    """Removes the constructs of these headers.

    With `keep_body`, a construct that holds no other leaves its first arm behind.
    """
    nesting = Nesting(function)
    order = nesting.dominators.preorder
    # The headers that stay, and the blocks that dominate them.
    needed = {header for header in nesting.headed if header not in headers}
    for label in reversed(order[1:]):
        if label in needed:
            needed.add(nesting.dominators.parent[label])

    exits = function.exits()
    owner: dict[str, str] = {}  # the header of each merge and continue target that is given up
    for header, construct in nesting.headed.items():
        if header in headers:
            exits[header] = _thinned(nesting, construct, needed, keep_body)
            if not exits[header].merge:
                owner |= dict.fromkeys(nesting.exits[header].roles, header)

    # For each construct, the innermost one that stays: itself, or one around it.
    surviving: dict[Construct | None, Construct | None] = {None: None}
    for label in order:
        for c in filter(None, (nesting.holder[label], nesting.headed.get(label))):
            surviving[c] = c if exits[c.header].merge else surviving[c.parent]
        around = nesting.around_exit(label)
        exit_ = exits[label]
        is_latch = (
            around and around.kind is ConstructKind.CONTINUE and around.header in exit_.targets
        )
        if around and is_latch and not exits[around.header].merge:  # the loop now runs once
            exit_ = exit_.becomes(Ending.JUMP, around.merge)
        exits[label] = _rerouted(exit_, owner, surviving[around], nesting)
    return function.with_exits(exits)


def _thinned(nesting: Nesting, construct: Construct, needed: set[str], keep_body: bool) -> Exit:
    """Returns the exit of a removed header, with only the arms that lead to a `needed` block."""
    header = construct.header
    exit_ = nesting.exits[header]
    inside = [
        label
        for label in dict.fromkeys((*exit_.targets, *exit_.roles))
        if label != construct.merge and nesting.dominators.parent.get(label) == header
    ]
    wanted = [label for label in inside if label in needed]
    if construct.kind is ConstructKind.LOOP or not wanted:
        first = inside[0] if inside and (wanted or keep_body) else construct.merge
        return exit_.becomes(Ending.JUMP, first)
    if len(wanted) == 1:
        return exit_.becomes(Ending.JUMP, wanted[0])
    if construct.kind is ConstructKind.SELECTION:
        return exit_
    default = exit_.targets[0] if exit_.targets[0] in needed else construct.merge
    cases = [(c, t) for c, t in zip(exit_.cases, exit_.targets[1:], strict=True) if t in needed]
    return exit_._replace(
        targets=(default, *(target for _, target in cases)), cases=tuple(c for c, _ in cases)
    )


def _rerouted(
    exit_: Exit, owner: dict[str, str], around: Construct | None, nesting: Nesting
) -> Exit:
    """Repairs an exit that leads to the merge or continue target of a removed construct."""
    given_up = [target for target in exit_.targets if target in owner]
    if not given_up:
        return exit_

    def escapes(target: str) -> bool:
        """Whether an edge to this block would leave a construct that stays, by the wrong way."""
        if around is None or target not in owner:
            return False
        return nesting.dominators.dominates(owner[target], around.header)

    if around and any(map(escapes, given_up)):
        targets = (around.merge if escapes(t) else t for t in exit_.targets)
        return exit_._replace(targets=tuple(targets))
    if exit_.merge or exit_.ending is not Ending.BRANCH:
        return exit_
    onward = [target for target in exit_.targets if target not in owner]
    return exit_.becomes(Ending.JUMP, (onward or given_up)[0])


def _headers(dialect: Dialect) -> list[str]:
    return [header for f in dialect.program.bodies().values() for header in Nesting(f).headed]


def _arms(dialect: Dialect) -> list[tuple[str, int]]:
    """Lists each arm of each selection, as its header and its slot."""
    exits = ((label, block.exit) for label, block in dialect.program.blocks())
    selections = (label for label, e in exits if e.ending is Ending.BRANCH and len(e.roles) == 1)
    return list(product(selections, (0, 1)))


def _dissolve_all(dialect: Dialect, headers: Sequence[str]) -> Program | None:
    chosen = set(headers)
    bodies = [f for f in dialect.program.bodies().values() if not chosen.isdisjoint(f.blocks)]
    return _repaired(dialect, [(function, dissolve(function, chosen)) for function in bodies])


def _keep_arms(dialect: Dialect, arms: Sequence[tuple[str, int]]) -> Program | None:
    """Turns selections into switches with only a default. Unlike a jump, that keeps the merge."""
    slots, zero = dict(reversed(arms)), dialect.integer(dialect.word(), 0)
    edits = []
    for function in dialect.program.bodies().values():
        switches = {
            label: e._replace(
                ending=Ending.SWITCH, targets=(e.targets[slots[label]],), value=zero, rest=()
            )
            for label, e in function.exits().items()
            if label in slots
        }
        if switches:
            edits.append((function, function.with_exits(switches)))
    return _repaired(dialect, edits)


def _repaired(dialect: Dialect, edits: list[tuple[Function, Function]]) -> Program | None:
    return with_repaired(
        dialect, [repair_function(dialect, old, new, sweep=True) for old, new in edits]
    )


CONSTRUCTS = Simplifier(Aspect.CONSTRUCTS, _headers, _dissolve_all)
LONE_ARMS = Simplifier(Aspect.OPERANDS, _arms, _keep_arms)
