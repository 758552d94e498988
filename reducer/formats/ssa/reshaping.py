"""Changes a function's edges and deletes blocks.

A declared role can be kept, moved or given up, and which is valid depends on the format. So the
alternatives are tried in turn, the most faithful first. Each costs time linear in the function.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice

from ....base.graph import representative
from ...edits import Reshape
from ...outline import Ending
from .dialect import Dialect
from .model import Block, Exit, Function, Literal, Statement
from .outlining import slot_order

_ALTERNATIVES = (
    # Does a dropped role pass to its stand-in? Is a stub kept? Does a switch with one arm stay?
    (True, True, False),
    (True, False, False),
    (False, False, False),
    (True, True, True),
)


def reshape(dialect: Dialect, function: Function, edit: Reshape) -> Iterator[Function]:
    kept = {label: block for label, block in function.blocks.items() if label not in edit.dropped}
    for label, slots in edit.successors.items():
        if (block := _with_slots(dialect, function, kept[label], slots)) is None:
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
    for follow, stubs, shells in _ALTERNATIVES:
        blocks = _with_roles(function, kept, edit.forward if follow else {}, stubs, shells)
        if blocks != previous:
            order = (entry,) * (entry != function.entry) + tuple(function.blocks)
            ordered = {label: blocks[label] for label in order if label in blocks}
            yield function._replace(blocks=ordered, entry=entry)
        previous = blocks


def with_plain_exit(dialect: Dialect, block: Block, ending: Ending, *targets: str) -> Block:
    """An invoke's call stays, as a statement. A choice is left without its value."""
    exit_ = block.exit.becomes(ending, *targets)
    if ending is Ending.SWITCH:
        exit_ = exit_._replace(cases=numbered_cases(len(targets) - 1))
    return block.with_statements((*block.statements, *dialect.released(block.exit))).with_exit(
        exit_
    )


def numbered_cases(number: int, taken: Sequence[Literal] = ()) -> tuple[Literal, ...]:
    numbers = {case.number() for case in taken}
    return tuple(islice((Literal(str(n)) for n in count() if n not in numbers), number))


def selector_type(dialect: Dialect, function: Function, exit_: Exit) -> str | None:
    value = exit_.value or ""
    definition = function.definitions().get(value) or dialect.program.definitions().get(value)
    return exit_.type or (definition and definition.type)


def _with_slots(
    dialect: Dialect, function: Function, block: Block, outlined: Sequence[str | None]
) -> Block | None:
    exit_, slots = block.exit, list(outlined)
    for slot, target in zip(slot_order(dialect, block), outlined, strict=False):
        slots[slot] = target
    targets = tuple(target for target in slots if target is not None)
    if len(targets) == len(slots) == len(exit_.targets):
        return block.with_exit(exit_._replace(targets=targets))
    if exit_.action:
        if len(slots) == len(exit_.targets) and (narrowed := dialect.narrowed(exit_, slots)):
            return block.with_exit(narrowed)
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
    """Only a word is sure to have room for the new cases, so any other selector is given up."""
    if dialect.width(selector_type(dialect, function, exit_)) != 32:
        exit_ = exit_._replace(
            ending=Ending.SWITCH, op="", value=None, type=None, cases=(), rest=()
        )
    return exit_._replace(cases=exit_.cases + numbered_cases(cases - len(exit_.cases), exit_.cases))


def jump_within(exit_: Exit, target: str) -> Exit:
    """A jump in the place of a choice. A loop header stays one."""
    if exit_.continue_target is None:
        return exit_.becomes(Ending.JUMP, target)
    return exit_._replace(ending=Ending.JUMP, op="", targets=(target,), value=None, rest=())


def _with_roles(
    function: Function,
    kept: Mapping[str, Block],
    forward: Mapping[str, str],
    stubs: bool,
    shells: bool,
) -> dict[str, Block]:
    """Mends the declared merges and continue targets whose blocks are gone.

    A role passes to the block that `forward` names. Failing that it gets an empty block if `stubs`
    is set, and is otherwise given up. With `shells`, a switch that is left with one arm stays a
    switch.
    """
    blocks = dict(kept)
    special = {
        label: b for label, b in kept.items() if b.exit.merge or b.exit.ending is Ending.SWITCH
    }
    claimed = {role for block in special.values() for role in block.exit.roles}
    for label, block in special.items():
        exit_ = block.exit
        lone_arm = exit_.ending is Ending.SWITCH and not exit_.cases
        if lone_arm and not shells and function.blocks[label].exit.cases:
            exit_ = exit_.undeclared()
        for role in exit_.roles:
            if role in kept:
                continue
            heir = forward.get(role, "")
            if heir in kept and heir not in claimed and heir != label:
                claimed.add(heir)
                exit_ = renamed_roles(exit_, {role: heir})
            elif stubs:
                blocks[role] = _stub(function.blocks[role], role, label, exit_)
            else:
                exit_ = exit_.undeclared()
                break
        blocks[label] = block.with_exit(exit_)
    return blocks


def _stub(old: Block, role: str, header: str, declaration: Exit) -> Block:
    if role != declaration.continue_target:
        return Block((), old.exit.becomes(Ending.UNREACHABLE))
    start = declaration.targets[0] if declaration.body else header
    return Block((), old.exit.becomes(Ending.JUMP, start))


def renamed_roles(exit_: Exit, heirs: Mapping[str, str]) -> Exit:
    merge, continue_target, body = (
        role and heirs.get(role, role) for role in (exit_.merge, exit_.continue_target, exit_.body)
    )
    return exit_._replace(merge=merge, continue_target=continue_target, body=body)


def _movable(dialect: Dialect, block: Block) -> list[Statement]:
    return [s for s in block.statements if s.sources is None and s.op not in dialect.markers]


def _hoist_payload(
    dialect: Dialect, old: Function, kept: dict[str, Block], moved: Mapping[str, str]
) -> None:
    """Moves the statements of blocks that go to the end of the nearest dominator that stays."""
    tree = old.dominators()
    up = {label: above for label, above in tree.parent.items() if label not in kept}
    gained: dict[str, list[Statement]] = {}
    for label in tree.reverse_postorder:
        if label in moved and (home := representative(up, label)) in kept and home != label:
            gained.setdefault(home, []).extend(_movable(dialect, old.blocks[label]))
    for home, statements in gained.items():
        kept[home] = kept[home].with_statements((*kept[home].statements, *statements))
