"""Edits of a function's graph. Values are left for `repair`.

A declared role can be kept, moved or given up, and which is valid depends on the format. So each
edit yields its alternatives, the most faithful first, and the caller takes the first valid one.
Each alternative costs time linear in the function.
"""

from collections.abc import Container, Iterator, Mapping, Sequence

from ...edits import Reshape
from ...graph import Dominators, predecessors, reachable, representative
from ...outline import Ending
from .dialect import Dialect
from .model import Block, Exit, Function, Statement


def reshape(function: Function, edit: Reshape, dialect: Dialect) -> Iterator[Function]:
    kept: dict[str, Block] = {}
    for label, block in function.blocks.items():
        if label in edit.dropped:
            continue
        if label in edit.successors:
            exit_ = _with_slots(block.exit, edit.successors[label])
            if exit_ is None:
                return
            block = block._replace(exit=exit_)
        kept[label] = block
    entry = edit.entry or function.entry
    if entry != function.entry and any(entry in block.exit.targets for block in kept.values()):
        start = function.blocks[function.entry]  # an entry may have no predecessor
        kept[function.entry] = Block((), start.exit.becomes(Ending.JUMP, entry), start.note)
        entry = function.entry
    if edit.keep_payload:
        _hoist_payload(function, kept, entry, dialect)

    previous = None
    for follow, stubs, shells in _ALTERNATIVES:
        blocks = _with_roles(function, kept, edit.forward if follow else {}, stubs, shells)
        if blocks != previous:
            yield without_orphans(function, function._replace(blocks=blocks, entry=entry))
        previous = blocks


_ALTERNATIVES = (
    # Does a dropped role pass to its stand-in? Is a stub kept? Does a switch with one arm stay?
    (True, True, False),
    (True, False, False),
    (False, False, False),
    (True, True, True),
)


def _with_slots(exit_: Exit, slots: Sequence[str | None]) -> Exit | None:
    targets = tuple(target for target in slots if target is not None)
    if len(slots) != len(exit_.targets):
        return None
    if len(targets) == len(slots):
        return exit_._replace(targets=targets)
    if not targets:
        return exit_.becomes(Ending.RETURN)
    if exit_.ending is Ending.SWITCH:
        cases = [case for case, slot in zip(exit_.cases, slots[1:], strict=True) if slot]
        return exit_._replace(targets=targets, cases=tuple(cases if slots[0] else cases[1:]))
    return jump_within(exit_, targets[0]) if len(targets) == 1 else None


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
    blocks = dict(kept)
    claimed = {role for block in kept.values() for role in block.exit.roles}
    for label, block in kept.items():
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
                exit_ = _renamed_roles(exit_, {role: heir})
            elif stubs:
                blocks[role] = _stub(function.blocks[role], role, label, exit_)
            else:
                exit_ = exit_.undeclared()
                break
        if exit_ is not block.exit:
            blocks[label] = block._replace(exit=exit_)
    return {label: blocks[label] for label in function.blocks if label in blocks}


def _stub(old: Block, role: str, header: str, declaration: Exit) -> Block:
    if role != declaration.continue_target:
        return Block((), old.exit.becomes(Ending.UNREACHABLE))
    start = declaration.targets[0] if declaration.body else header
    return Block((), old.exit.becomes(Ending.JUMP, start))


def _renamed_roles(exit_: Exit, heirs: Mapping[str, str]) -> Exit:
    merge, continue_target, body = (
        role and heirs.get(role, role) for role in (exit_.merge, exit_.continue_target, exit_.body)
    )
    return exit_._replace(merge=merge, continue_target=continue_target, body=body)


def _hoist_payload(old: Function, kept: dict[str, Block], entry: str, dialect: Dialect) -> None:
    dominators = Dominators(old.graph())
    home: dict[str, str | None] = {}
    gained: dict[str | None, list[Statement]] = {}
    for label in dominators.preorder:
        home[label] = label if label in kept else home.get(dominators.parent.get(label, ""))
        if label not in kept:
            gained.setdefault(home[label], []).extend(
                statement
                for statement in old.blocks[label].statements
                if statement.op != dialect.phi and statement.op not in dialect.markers
            )
    above = gained.pop(None, [])
    kept[entry] = kept[entry]._replace(statements=(*above, *kept[entry].statements))
    for label, block in kept.items():
        if label in gained:
            kept[label] = block._replace(statements=(*block.statements, *gained[label]))


def without_orphans(old: Function, new: Function) -> Function:
    """Drops the blocks that an edit has cut off. Those that were dead before it are data."""
    was_live = reachable(old.structural_graph())
    graph = new.structural_graph()
    graph[new.entry] += tuple(label for label in new.blocks if label not in was_live)
    live = reachable(graph)
    return new._replace(blocks={label: b for label, b in new.blocks.items() if label in live})


def join(function: Function, labels: Container[str], dialect: Dialect) -> Iterator[Function]:
    sources = predecessors(function.graph())
    roles = {role for block in function.blocks.values() for role in block.exit.roles}
    into = {
        label: above[0]
        for label, above in sources.items()
        if label in labels
        and label != function.entry
        and len(above) == 1
        and function.blocks[above[0]].exit.ending is Ending.JUMP
    }
    plain = {
        label: above
        for label, above in into.items()
        if label not in roles and not function.blocks[above].exit.roles
    }
    if into:
        yield _joined(function, plain or into, dialect)


def _joined(function: Function, into: Mapping[str, str], dialect: Dialect) -> Function:
    following = {above: label for label, above in into.items()}
    blocks: dict[str, Block] = {}
    heirs: dict[str, str] = {}
    for head, block in function.blocks.items():
        if head in into:
            continue
        statements, exit_, label = list(block.statements), block.exit, head
        trailer = block.trailer
        while label in following:
            label = following[label]
            heirs[label] = head
            tail = function.blocks[label]
            statements += (s for s in tail.statements if s.op != dialect.phi)
            trailer += tail.trailer
            loops_on = exit_.continue_target and not exit_.body and not tail.exit.roles
            if loops_on and tail.exit.ending in (Ending.JUMP, Ending.BRANCH):
                exit_ = tail.exit._replace(
                    merge=exit_.merge,
                    continue_target=exit_.continue_target,
                    controls=exit_.controls,
                )
            else:
                exit_ = tail.exit
        blocks[head] = Block(tuple(statements), exit_, block.note, trailer)
    # A dead cycle of jumps has no head, and stays as it is.
    blocks |= {label: function.blocks[label] for label in into if label not in heirs}

    def renamed(statement: Statement) -> Statement:
        operands = (
            representative(heirs, o) if isinstance(o, str) else o for o in statement.operands
        )
        return statement._replace(operands=tuple(operands))

    for label, block in blocks.items():
        mended = tuple(renamed(s) if s.op == dialect.phi else s for s in block.statements)
        exit_ = _renamed_roles(block.exit, heirs) if block.exit.roles else block.exit
        blocks[label] = block._replace(statements=mended, exit=exit_)
    return function._replace(blocks=blocks)


def unwrap(function: Function, labels: Container[str], dialect: Dialect) -> Iterator[Function]:
    old = {label: exit_ for label, exit_ in function.exits().items() if label in labels}
    for undeclare in (True, False):
        exits = {label: _plainer(exit_, undeclare) for label, exit_ in old.items()}
        if exits != old:
            yield without_orphans(function, function.with_exits(exits))
    yield from dialect.unwrappings(function, labels)


def _plainer(exit_: Exit, undeclare: bool) -> Exit:
    if exit_.roles and undeclare:
        return exit_.undeclared()
    match exit_.ending, exit_.targets:
        case (Ending.SUSPEND | Ending.SWITCH, (target,)):
            return exit_.becomes(Ending.JUMP, target)
        case (Ending.SWITCH, (default, case)):
            branch = exit_.becomes(Ending.BRANCH, case, default)
            return branch._replace(merge=exit_.merge, controls=exit_.controls)
        case (Ending.UNREACHABLE, _):
            return exit_.becomes(Ending.RETURN)
        case _:
            return exit_
