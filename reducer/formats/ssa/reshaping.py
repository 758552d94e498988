"""Changes a function's edges and deletes blocks.

A declared role can be kept, moved or given up, and which is valid depends on the format. So the
alternatives are tried in turn, the most faithful first. Each costs time linear in the function.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice
from typing import NamedTuple

from ....base.graph import representative
from ...edits import Reshape
from ...outline import Ending
from .dialect import Dialect
from .model import Block, Exit, Function, Literal, Statement
from .outlining import slot_order


class _RoleChoice(NamedTuple):
    """What becomes of a declared merge or continue target whose block is deleted."""

    forwards: bool  # It passes to the block that takes the deleted one's edges.
    keeps_stub: bool  # Failing that, an empty block stays for it. Otherwise it is given up.
    keeps_switch: bool  # A switch that is left with one arm stays a switch, and so keeps its merge.


_ALTERNATIVES = (
    _RoleChoice(forwards=True, keeps_stub=True, keeps_switch=False),
    _RoleChoice(forwards=True, keeps_stub=False, keeps_switch=False),
    _RoleChoice(forwards=False, keeps_stub=False, keeps_switch=False),
    _RoleChoice(forwards=True, keeps_stub=True, keeps_switch=True),
)


def reshape(dialect: Dialect, function: Function, edit: Reshape) -> Iterator[Function]:
    """Yields the edited function for each distinct choice about its roles.

    Yields nothing if a terminator cannot take its new successors, or the new entry has a
    predecessor.
    """
    kept = {label: block for label, block in function.blocks.items() if label not in edit.dropped}
    for label, slots in edit.successors.items():
        block = _with_slots(dialect, function, kept[label], slots)
        if block is None:
            return
        kept[label] = block
    entry = edit.entry or function.entry
    if entry != function.entry:
        if any(entry in block.exit.targets for block in kept.values()):
            return
        start = _movable(dialect, function.blocks[function.entry])
        kept = {entry: kept[entry], **kept}
        kept[entry] = kept[entry].with_statements((*start, *kept[entry].statements))
    if edit.keep_payload:
        _hoist_payload(dialect, function, kept, edit.forward)

    previous = None
    order = list(function.blocks)
    if entry != function.entry:
        order.insert(0, entry)
    for choice in _ALTERNATIVES:
        blocks = _with_roles(function, kept, edit.forward, choice)
        if blocks != previous:
            ordered = {label: blocks[label] for label in order if label in blocks}
            yield function._replace(blocks=ordered, entry=entry)
        previous = blocks


def with_plain_exit(dialect: Dialect, block: Block, ending: Ending, *targets: str) -> Block:
    """Gives a block a plain terminator, whose condition the repair must supply.

    An invoke's call stays, as a statement.
    """
    exit_ = block.exit.becomes(ending, *targets)
    if ending is Ending.SWITCH:
        exit_ = exit_._replace(cases=numbered_cases(len(targets) - 1))
    return block.with_statements(
        (*block.statements, *dialect.statements_of_action(block.exit))
    ).with_exit(exit_)


def numbered_cases(number: int, taken: Sequence[Literal] = ()) -> tuple[Literal, ...]:
    """Returns so many case values, the smallest that are not `taken`."""
    numbers = {case.number() for case in taken}
    return tuple(islice((Literal(str(n)) for n in count() if n not in numbers), number))


def selector_type(dialect: Dialect, function: Function, exit_: Exit) -> str | None:
    value = exit_.value or ""
    definition = function.definitions().get(value) or dialect.program.definitions().get(value)
    return exit_.type or (definition and definition.type)


def _with_slots(
    dialect: Dialect, function: Function, block: Block, outlined: Sequence[str | None]
) -> Block | None:
    """Gives a block the successors that `Reshape` lists for it, if its terminator allows that."""
    exit_, slots = block.exit, list(outlined)
    for slot, target in zip(slot_order(dialect, block), outlined, strict=False):
        slots[slot] = target
    targets = tuple(target for target in slots if target is not None)
    if len(targets) == len(slots) == len(exit_.targets):
        return block.with_exit(exit_._replace(targets=targets))
    if exit_.action:
        if len(slots) == len(exit_.targets) and (smaller := dialect.without_slots(exit_, slots)):
            return block.with_exit(smaller)
        return with_plain_exit(dialect, block, Ending.plain(len(targets)), *targets)
    if not targets:
        return block.with_exit(exit_.becomes(Ending.RETURN))
    if len(slots) > len(exit_.targets):
        if not exit_.decides or exit_.continue_target:
            return None
        exit_ = _as_wider_switch(dialect, function, exit_, len(slots) - 1)
    if exit_.ending is Ending.SWITCH:
        cases = [case for case, slot in zip(exit_.cases, slots[1:], strict=True) if slot]
        cases = cases if slots[0] else cases[1:]
        return block.with_exit(exit_._replace(targets=targets, cases=tuple(cases)))
    return block.with_exit(jump_within(exit_, targets[0])) if len(targets) == 1 else None


def _as_wider_switch(dialect: Dialect, function: Function, exit_: Exit, cases: int) -> Exit:
    """Turns a branch or a switch into a switch with this many cases.

    Only a word is sure to have room for the new case values, so any other selector is given up.
    """
    if dialect.width(selector_type(dialect, function, exit_)) != 32:
        exit_ = exit_._replace(
            ending=Ending.SWITCH, op="", value=None, type=None, cases=(), rest=()
        )
    return exit_._replace(cases=exit_.cases + numbered_cases(cases - len(exit_.cases), exit_.cases))


def jump_within(exit_: Exit, target: str) -> Exit:
    """Returns a jump in place of a branch. A loop's header keeps its roles."""
    if exit_.continue_target is None:
        return exit_.becomes(Ending.JUMP, target)
    return exit_._replace(ending=Ending.JUMP, op="", targets=(target,), value=None, rest=())


def _with_roles(
    function: Function,
    kept: Mapping[str, Block],
    forward: Mapping[str, str],
    choice: _RoleChoice,
) -> dict[str, Block]:
    """Repairs the declared merges and continue targets whose blocks are gone."""
    blocks = dict(kept)
    special = {
        label: b for label, b in kept.items() if b.exit.merge or b.exit.ending is Ending.SWITCH
    }
    claimed = {role for block in special.values() for role in block.exit.roles}
    for label, block in special.items():
        exit_ = block.exit
        lone_arm = exit_.ending is Ending.SWITCH and not exit_.cases
        if lone_arm and not choice.keeps_switch and function.blocks[label].exit.cases:
            exit_ = exit_.undeclared()
        for role in exit_.roles:
            if role in kept:
                continue
            replacement = forward.get(role, "") if choice.forwards else ""
            if replacement in kept and replacement not in claimed and replacement != label:
                claimed.add(replacement)
                exit_ = renamed_roles(exit_, {role: replacement})
            elif choice.keeps_stub:
                blocks[role] = _stub(function.blocks[role], role, label, exit_)
            else:
                exit_ = exit_.undeclared()
                break
        blocks[label] = block.with_exit(exit_)
    return blocks


def _stub(old: Block, role: str, header: str, declaration: Exit) -> Block:
    """Returns an empty block for a role: a continue target loops back, and a merge is dead."""
    if role != declaration.continue_target:
        return Block((), old.exit.becomes(Ending.UNREACHABLE))
    start = declaration.targets[0] if declaration.body else header
    return Block((), old.exit.becomes(Ending.JUMP, start))


def renamed_roles(exit_: Exit, replacements: Mapping[str, str]) -> Exit:
    merge, continue_target, body = (
        role and replacements.get(role, role)
        for role in (exit_.merge, exit_.continue_target, exit_.body)
    )
    return exit_._replace(merge=merge, continue_target=continue_target, body=body)


def _movable(dialect: Dialect, block: Block) -> list[Statement]:
    """Returns the statements that may move to another block."""
    return [s for s in block.statements if s.sources is None and s.op not in dialect.markers]


def _hoist_payload(
    dialect: Dialect, old: Function, kept: dict[str, Block], moved: Mapping[str, str]
) -> None:
    """Moves the statements of blocks that go to the end of the nearest dominator that stays."""
    tree = old.dominators()
    up = {label: above for label, above in tree.parent.items() if label not in kept}
    gained: dict[str, list[Statement]] = {}
    for label in tree.reverse_postorder:
        if (
            label in moved
            and (dominator := representative(up, label)) in kept
            and dominator != label
        ):
            gained.setdefault(dominator, []).extend(_movable(dialect, old.blocks[label]))
    for dominator, statements in gained.items():
        kept[dominator] = kept[dominator].with_statements(
            (*kept[dominator].statements, *statements)
        )
