"""The verifier for XIR's rules, which also judges the graphs that a Python restructurer returns.

XIR allows more than `.cfg` does, and a restructurer may use all of it:

- a plain edge may leave for the innermost construct's merge, the nearest switch's merge, or the
  nearest loop's merge, start or update block;
- a conditional needs no merge if one of its edges is such an exit;
- blocks may join inside a construct, before its merge;
- an `if` may declare no merge, if its arms never join;
- a block that nothing reaches may have edges, but no raw branch.

The rest is the same. No block is the merge of two constructs, a construct is entered only through
its header, every cycle is a declared loop, `break` names the merge of the nearest loop or switch,
and `continue` the nearest loop's update block, or if it has none, its start. Cost: linear.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from ....compiler.oracle.verifier import Rule, Verification, Violation, cycles_with_two_entries
from ....reducer.outline import Block, Ending, Function

_LOOPS = ("loop", "simple_loop")


def verify_nesting(function: Function, opcodes: Mapping[str, str]) -> Verification:
    """Checks one function. `opcodes` has XIR's word for each block's terminator."""
    reader = _Reader(function, opcodes)
    found = list(reader.violations())
    if found:
        found += cycles_with_two_entries(function.graph())
    return Verification(tuple(found), boundary_conditionals=reader.boundary_conditionals)


@dataclass(frozen=True, slots=True)
class _Context:
    """The construct in which a block lies, and the ways out of it."""

    header: str | None = None
    fall: str | None = None
    """The merge of the innermost construct, if that is no loop."""
    break_: str | None = None
    continue_: str | None = None
    loop_exits: tuple[str | None, ...] = ()
    """The merge, the start and the update block of the nearest loop."""

    def is_exit(self, label: str) -> bool:
        return label in (self.fall, self.break_, *self.loop_exits)


class _Reader:
    """Reads a function from its entry, and gives each block the context of its construct."""

    def __init__(self, function: Function, opcodes: Mapping[str, str]) -> None:
        self._entry, self._opcodes = function.entry, opcodes
        self._blocks = {block.label: block for block in function.blocks}
        self._roles: dict[str, str] = {}
        self._claimed: dict[str, _Context] = {}
        self._work: list[str] = []
        self._order: TopologicalSorter[str] = TopologicalSorter()
        """What may have no cycle: the edges but for exits, and one from a header to its merge."""
        self.boundary_conditionals = 0

    def violations(self) -> Iterator[Violation]:
        for block in self._blocks.values():
            yield from self._declare_roles(block)
        if self._entry in self._roles:
            yield Violation(Rule.NESTING, self._entry, f"the entry is {self._roles[self._entry]}")
        self._claim(self._entry, _Context())
        while self._work:
            label = self._work.pop()
            yield from self._read(self._blocks[label], self._claimed[label])
        try:
            self._order.prepare()
        except CycleError as error:
            label = min(error.args[1])
            yield Violation(Rule.SINGLE_ENTRY, label, "it is in a cycle that is no declared loop")
        for block in self._blocks.values():
            if block.label not in self._claimed and self._is_raw_and_dead(block):
                yield Violation(Rule.RAW_BRANCH, block.label, "a dead branch has no merge")

    def _declare_roles(self, block: Block) -> Iterator[Violation]:
        start = block.successors[0] if self._opcodes[block.label] in _LOOPS else None
        for label, role in ((block.merge, "the merge"), (start, "the loop start")):
            if label in self._roles:
                cause = f"{role} {label} is already {self._roles[label]}"
                yield Violation(Rule.UNIQUE_MERGE, block.label, cause)
            elif label is not None:
                self._roles[label] = f"{role} of {block.label}"

    def _is_raw(self, block: Block) -> bool:
        decides = block.ending in (Ending.BRANCH, Ending.SWITCH)
        return decides and self._opcodes[block.label] not in ("if", "switch")

    def _is_raw_and_dead(self, block: Block) -> bool:
        """A dead block has no context, so any declared role counts as a boundary for it."""
        if not self._is_raw(block):
            return False
        return block.ending is Ending.SWITCH or not any(
            target in self._roles or target in self._updates for target in block.successors
        )

    @cached_property
    def _updates(self) -> set[str | None]:
        return {block.continue_target for block in self._blocks.values()}

    def _read(self, block: Block, here: _Context) -> Iterator[Violation]:
        label, opcode = block.label, self._opcodes[block.label]
        if block.merge is not None:
            self._claim(block.merge, here, after=label)
        if opcode in _LOOPS or opcode == "ray_query_loop":
            self._enter_loop(block, here)
            return
        if opcode == "break" and block.successors[0] != here.break_:
            cause = f"{block.successors[0]} is not the merge of the nearest loop or switch"
            yield Violation(Rule.BREAK, label, cause)
        elif opcode == "continue" and block.successors[0] != here.continue_:
            cause = f"{block.successors[0]} is not where the nearest loop continues"
            yield Violation(Rule.CONTINUE, label, cause)
        elif self._is_raw(block):
            yield from self._read_raw_branch(block, here)
            yield from self._follow_edges(block, here)
        elif opcode == "switch":
            inside = replace(here, header=label, fall=block.merge, break_=block.merge)
            yield from self._follow_edges(block, inside)
        elif opcode == "if" or block.merge is not None:
            inside = replace(here, header=label, fall=block.merge or here.fall)
            yield from self._follow_edges(block, inside)
        else:
            yield from self._follow_edges(block, here)

    def _enter_loop(self, block: Block, here: _Context) -> None:
        start, update = block.successors[0], block.continue_target
        exits = (block.merge, start, update)
        inside = _Context(block.label, None, block.merge, update or start, exits)
        if self._opcodes[block.label] not in _LOOPS:  # `break` and `continue` pass a ray query by
            inside = replace(inside, break_=here.break_, continue_=here.continue_)
        self._claim(start, inside, after=block.label)
        if update is not None:  # its own blocks may only go round, or leave
            self._claim(update, replace(inside, loop_exits=(block.merge, start)), after=start)

    def _read_raw_branch(self, block: Block, here: _Context) -> Iterator[Violation]:
        if block.ending is Ending.SWITCH:
            yield Violation(Rule.RAW_BRANCH, block.label, "an indexed branch has no merge")
        elif any(map(here.is_exit, block.successors)):
            self.boundary_conditionals += 1
        else:
            yield Violation(Rule.RAW_BRANCH, block.label, "a conditional has no merge")

    def _follow_edges(self, block: Block, here: _Context) -> Iterator[Violation]:
        label = block.label
        for target in dict.fromkeys(block.successors):
            if here.is_exit(target):
                continue
            if target in self._roles:
                yield Violation(Rule.NESTING, label, f"it goes to {target}, {self._roles[target]}")
            elif not self._claim(target, here, after=label):
                cause = f"{target} is entered from another construct too"
                yield Violation(Rule.SINGLE_ENTRY, label, cause)

    def _claim(self, label: str, context: _Context, after: str | None = None) -> bool:
        """Queues a block to be read in a context. Returns False if it has another already."""
        if label not in self._claimed:
            self._claimed[label] = context
            self._work.append(label)
        if self._claimed[label].header != context.header:
            return False
        if after is not None:
            self._order.add(label, after)
        return True
