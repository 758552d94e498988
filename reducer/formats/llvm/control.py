"""A function's outline, and the edits to its graph. Each result still needs `repair`."""

import re
from collections.abc import Mapping, Sequence
from itertools import count

from ... import outline
from ...edits import Reshape
from ...graph import Dominators, predecessors, representative
from ...outline import Ending
from .bodies import CASE
from .instructions import Instruction
from .model import Block, Function, Phi
from .repair import MISSING
from .syntax import first_type, unmask, zero

_ENDINGS = {"ret": Ending.RETURN, "unreachable": Ending.UNREACHABLE, "switch": Ending.SWITCH}
_LITERALS = {"true": "1", "false": "0"}
_WEIGHTS = re.compile(r",\s*!prof\s+!\d+")
_DESTINATIONS = re.compile(r"\s+to\s+label\s.*", re.DOTALL)


def title(name: str) -> str:
    """How an outline shows a label or a function."""
    return unmask(name[1:])


def outline_function(function: Function) -> outline.Function:
    blocks = []
    for block in function.blocks:
        terminator, order = block.terminator, _slot_order(function, block)
        blocks.append(
            outline.Block(
                title(block.label),
                ending(function, block),
                tuple(title(terminator.targets[slot]) for slot in order),
                len(block.phis) + sum(not step.is_record for step in block.body),
                has_payload(block),
                constant_slot(terminator),
                pinned=block.is_pad,
            )
        )
    return outline.Function(title(function.name), tuple(blocks), len(function.parameters))


def ending(function: Function, block: Block) -> Ending:
    terminator = block.terminator
    if terminator.opcode == "br":
        return Ending.BRANCH if terminator.condition else Ending.JUMP
    if terminator.opcode == "switch":
        decider = function.definitions.get(terminator.condition or "")
        if isinstance(decider, Instruction) and decider.callee == "@llvm.coro.suspend":
            return Ending.SUSPEND
    return _ENDINGS.get(terminator.opcode, Ending.OTHER)


def case_values(switch: Instruction) -> list[str]:
    return [_LITERALS.get(value, value) for value in CASE.findall(switch.code.partition("[")[2])]


def _slot_order(function: Function, block: Block) -> list[int]:
    """The outline's slots as positions in the text. A suspend resumes through its case 0."""
    order = list(range(len(block.terminator.targets)))
    if ending(function, block) is Ending.SUSPEND and "0" in (
        cases := case_values(block.terminator)
    ):
        order.insert(0, order.pop(cases.index("0") + 1))
    return order


def constant_slot(terminator: Instruction) -> int | None:
    value = _LITERALS.get(terminator.condition or "", terminator.condition or "")
    if not value.removeprefix("-").isdecimal():
        return None
    if terminator.opcode == "br":
        return int(value == "0")
    cases = case_values(terminator)
    return cases.index(value) + 1 if value in cases else 0


def deciding(block: Block) -> set[str]:
    """The names from which the block itself computes its terminator's condition."""
    names = {block.terminator.condition or ""}
    for step in reversed(block.body):
        if step.key in names:
            names.update(step.uses)
    return names


def has_payload(block: Block) -> bool:
    names = deciding(block)
    return any(step.key not in names and not step.is_debug for step in block.body)


def return_from(function: Function) -> str | None:
    type_ = function.return_type
    return "ret void" if type_ == "void" else zero(type_) and f"ret {type_} {zero(type_)}"


def write_switch(type_: str, selector: str, default: str, cases: Sequence[tuple[str, str]]) -> str:
    arms = "".join(f"    {type_} {value}, label {label}\n" for value, label in cases)
    return f"switch {type_} {selector}, label {default} [\n{arms}  ]"


def reshape(function: Function, edit: Reshape) -> Function | None:
    labels = {title(label): label for label in function.graph}
    dropped = {labels[name] for name in edit.dropped}
    changes = {labels[name]: slots for name, slots in edit.successors.items()}
    blocks = {}
    for block in function.blocks:
        if block.label in changes:
            slots = [name and labels[name] for name in changes[block.label]]
            for slot, target in zip(_slot_order(function, block), slots[:], strict=False):
                slots[slot] = target
            if (changed := _with_slots(function, block, slots)) is None:
                return None
            blocks[block.label] = changed
        elif block.label not in dropped:
            blocks[block.label] = block
    if edit.keep_payload:
        _hoist(function, blocks, dropped, {labels[name] for name in edit.forward})
    if edit.entry is not None:
        entry = blocks.pop(labels[edit.entry])
        entry = entry._replace(body=function.blocks[0].body + entry.body)
        blocks = {entry.label: entry, **blocks}

    sources = predecessors({label: block.terminator.targets for label, block in blocks.items()})
    if sources[next(iter(blocks))]:
        return None
    for label, block in blocks.items():
        if block.is_pad and not _settle_pad(blocks, label, sources[label]):
            return None
    old = {block.label: block for block in function.blocks}
    return function.with_blocks(
        _with_sources(block, sources[label], old, dropped, fold=not edit.keep_payload)
        for label, block in blocks.items()
    )


def _settle_pad(blocks: dict[str, Block], label: str, sources: list[str]) -> bool:
    """A landing pad to which only branches lead becomes a plain block. False if they mix."""
    branches = [blocks[source].terminator.opcode == "br" for source in sources]
    if not any(branches):
        return True
    body = tuple(step for step in blocks[label].body if step.opcode != "landingpad")
    blocks[label] = blocks[label]._replace(body=body)
    return all(branches) and not blocks[label].is_pad


def _hoist(
    function: Function, blocks: dict[str, Block], dropped: set[str], moved: set[str]
) -> None:
    tree = Dominators(function.graph)
    up = {label: above for label, above in tree.parent.items() if label in dropped}
    for block in function.blocks:
        home = representative(up, block.label)
        if block.label in moved and home in blocks and not block.is_pad:
            blocks[home] = blocks[home]._replace(body=blocks[home].body + block.body)


def _with_slots(function: Function, block: Block, slots: list[str | None]) -> Block | None:
    old = block.terminator
    targets = [target for target in slots if target is not None]
    if len(targets) == len(slots) == len(old.targets):
        return block._replace(terminator=old.retargeted(targets))
    proper, attachments = old.parted()
    attachments = _WEIGHTS.sub("", attachments)
    key, body = old.key, block.body
    if old.opcode == "catchswitch":
        return _with_handlers(block, slots)
    if old.opcode == "invoke":
        call = "call" + _DESTINATIONS.sub("", proper).removeprefix("invoke") + attachments
        key, body, attachments = f"after {key}", (*body, Instruction(key, "call", call)), ""
    elif old.result:
        key = f"after {key}"
    if len(targets) < 2:
        code = f"br label {targets[0]}" if targets else return_from(function)
    elif old.opcode == "indirectbr":
        code = f"{proper.partition('[')[0]}[{', '.join(f'label {label}' for label in targets)}]"
    else:
        code = _switch_with(old, slots) if old.condition else None
    if code is None:
        return None
    terminator = Instruction(key, code.split()[0], code + attachments * bool(targets))
    return block._replace(body=body, terminator=terminator)


def _with_handlers(block: Block, slots: list[str | None]) -> Block | None:
    old, unwind = block.terminator, "to caller"
    if "to caller" not in old.code:
        *slots, last = slots
        unwind = f"label {last}" if last else unwind
    handlers = ", ".join(f"label {label}" for label in slots if label)
    code = f"{old.code.partition('[')[0]}[{handlers}] unwind {unwind}"
    return block._replace(terminator=old.rewritten(code)) if handlers else None


def _switch_with(old: Instruction, slots: list[str | None]) -> str | None:
    type_, selector, values = "i32", MISSING, []
    if old.opcode == "switch":
        type_, selector, values = first_type(old.code) or "", old.condition or "", case_values(old)
    taken = set(values)
    unused = (str(value) for value in count() if str(value) not in taken)
    added = [next(unused) for _ in slots[len(values) + 1 :]]
    if added and int(added[-1]).bit_length() >= int(type_[1:]):
        return None
    arms = [(value, to) for value, to in zip(["", *values, *added], slots, strict=True) if to]
    return write_switch(type_, selector, arms[0][1], arms[1:])


def _with_sources(
    block: Block, sources: list[str], old: Mapping[str, Block], dropped: set[str], fold: bool
) -> Block:
    """Gives each phi a value for each predecessor. With `fold`, one that is left no choice goes."""
    phis = []
    for phi in block.phis:
        present = set(sources)
        incoming = {source: value for source, value in phi.incoming.items() if source in present}
        if len(incoming) == len(phi.incoming) == len(present):
            phis.append(phi)
            continue
        through = next((value for s, value in phi.incoming.items() if s in dropped), MISSING)
        for source in sources:
            if source not in incoming:
                incoming[source] = _incoming_value(phi, old[source], old, through)
        if len(incoming) > fold:
            phis.append(phi.with_incoming(incoming))
    return block._replace(phis=tuple(phis))


def _incoming_value(phi: Phi, source: Block, old: Mapping[str, Block], otherwise: str) -> str:
    """What reached the phi when `source` went there by way of another block."""
    for middle in source.terminator.targets:
        if (value := phi.incoming.get(middle)) is not None:
            inner = next((other for other in old[middle].phis if other.key == value), None)
            return inner.incoming.get(source.label, value) if inner else value
    return otherwise


def join(function: Function, titles: frozenset[str]) -> Function | None:
    old = {block.label: block for block in function.blocks}
    joined = {
        block.terminator.targets[0]
        for block in function.blocks
        if block.terminator.opcode in ("br", "switch")
        and len(block.terminator.targets) == 1
        and title(block.terminator.targets[0]) in titles
    }
    blocks, heads = [], {}
    for block in function.blocks:
        if block.label in joined:
            continue
        body, last = list(block.body), block
        while len(targets := last.terminator.targets) == 1 and targets[0] in joined:
            last = old[targets[0]]
            body += last.body  # its phis are lost, and the repair finds their only values
        heads[last.label] = block.label
        blocks.append(Block(block.label, block.phis, tuple(body), last.terminator))

    def renamed(phi: Phi) -> Phi:
        return phi.with_incoming({heads.get(s, s): value for s, value in phi.incoming.items()})

    return function.with_blocks(b._replace(phis=tuple(map(renamed, b.phis))) for b in blocks)


def unwrap(function: Function, titles: frozenset[str]) -> Function:
    return function.with_blocks(
        _plainer(function, block) if title(block.label) in titles else block
        for block in function.blocks
    )


def _plainer(function: Function, block: Block) -> Block:
    old = block.terminator
    if old.result or (block.is_pad and not block.body) or old.opcode in ("br", "ret", "invoke"):
        return block
    match old.targets:
        case ():
            code = return_from(function)
        case (only,):
            code = f"br label {only}"
        case (default, case):
            code = f"br i1 {MISSING}, label {case}, label {default}"
        case _:
            code = None
    return block._replace(terminator=old.rewritten(code, code.split()[0])) if code else block
