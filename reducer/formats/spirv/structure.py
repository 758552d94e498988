"""SPIR-V's rules for structured control flow (section 2.11 of the specification).

In the graph that counts merges and continue targets as edges, a header is the immediate dominator
of both. One walk down that dominator tree therefore gives each block its innermost construct, and
each edge is then judged on its own. The cost is that of the dominators.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from ...outline import Ending
from ..ssa.model import Exit, Function


class ConstructKind(Enum):
    SELECTION = auto()
    SWITCH = auto()
    CASE = auto()
    LOOP = auto()
    CONTINUE = auto()


@dataclass(frozen=True, slots=True, eq=False)
class Construct:
    """A construct, with what it takes to judge the edges that leave it."""

    kind: ConstructKind
    header: str
    start: str  # the first block: of a case or a continue construct, it is not the header
    merge: str
    parent: "Construct | None"  # the construct that holds the header
    loop: str | None  # the header of the nearest loop
    continuing: bool  # whether this lies in that loop's continue construct
    switch_merge: str | None  # of the nearest switch inside that loop


class Nesting:
    """Finds how a function's constructs nest.

    `holder` has the innermost construct around each block, and `headed` the one that each header
    starts.
    """

    def __init__(self, function: Function) -> None:
        self.exits = function.exits()
        self.dominators = function.structural_dominators()
        self.holder: dict[str, Construct | None] = {function.entry: None}
        self.headed: dict[str, Construct] = {}
        for label in self.dominators.preorder:
            if self.exits[label].merge:
                self.headed[label] = self._headed_by(label)
            targets = set(self.exits[label].targets)
            for child in self.dominators.children[label]:
                self.holder[child] = self._holder(child, label, child in targets)

    def around_exit(self, label: str) -> Construct | None:
        """Returns the innermost construct in which a block's edges start."""
        return self.headed.get(label) or self.holder[label]

    def _headed_by(self, header: str) -> Construct:
        exit_, parent = self.exits[header], self.holder[header]
        merge = exit_.merge or ""
        if exit_.continue_target:
            return Construct(ConstructKind.LOOP, header, header, merge, parent, header, False, None)
        loop, continuing = (parent.loop, parent.continuing) if parent else (None, False)
        if exit_.ending is Ending.SWITCH:
            return Construct(
                ConstructKind.SWITCH, header, header, merge, parent, loop, continuing, merge
            )
        breaks = parent.switch_merge if parent else None
        return Construct(
            ConstructKind.SELECTION, header, header, merge, parent, loop, continuing, breaks
        )

    def _holder(self, label: str, above: str, is_target: bool) -> Construct | None:
        """Returns the innermost construct around a block whose immediate dominator is `above`."""
        c = self.headed.get(above)
        if c is None or label == c.merge:
            return self.holder[above]
        if label == self.exits[above].continue_target:
            return Construct(
                ConstructKind.CONTINUE, above, label, c.merge, c.parent, above, True, None
            )
        if c.kind is ConstructKind.SWITCH and is_target:
            return replace(c, kind=ConstructKind.CASE, start=label)
        return c


def is_structured(function: Function) -> bool:
    """Whether a function obeys the rules. This saves tests on candidates that are invalid."""
    return next(offending_blocks(function), None) is None


def offending_blocks(function: Function) -> Iterator[str]:
    """Yields the blocks that break a rule. Those of a later kind of rule may only follow from an
    earlier one's, so they are left out."""
    return _Check(Nesting(function)).offenders()


class _Check:
    """Checks each block's edges, and then each header with what those have shown."""

    def __init__(self, nesting: Nesting) -> None:
        self._nesting = nesting
        self._exits = nesting.exits
        self._roles = Counter(
            role for label, exit_ in self._exits.items() for role in exit_.roles if role != label
        )
        self._latches: dict[str, set[str]] = {}  # the sources of each loop's back edges
        self._falls_to: dict[str, str] = {}  # the case into which each case falls through

    def offenders(self) -> Iterator[str]:
        nesting = self._nesting
        shared = {role for role, count in self._roles.items() if count > 1}
        for labels in (
            (label for label, exit_ in self._exits.items() if not shared.isdisjoint(exit_.roles)),
            (label for label in nesting.dominators.preorder if not self._block_passes(label)),
            (each.header for each in nesting.headed.values() if not self._header_passes(each)),
        ):
            if (first := next(labels, None)) is not None:
                yield first
                yield from labels
                return

    def _block_passes(self, label: str) -> bool:
        exit_, holder = self._exits[label], self._nesting.holder[label]
        if holder and holder.kind is ConstructKind.SWITCH:  # it belongs to no one case
            return False
        if not exit_.targets:  # a continue construct must reach its back edge
            return not (holder and holder.continuing)
        onward = set()
        for target in exit_.targets:
            if self._leaves(label, target):
                continue
            if not self._stays(label, target):
                return False
            onward.add(target)
        selects = exit_.merge and not exit_.continue_target
        if exit_.ending is Ending.SWITCH:
            return bool(selects) and onward >= set(exit_.targets) - {exit_.merge}
        return exit_.ending is Ending.BRANCH if selects else len(onward) < 2

    def _stays(self, label: str, target: str) -> bool:
        """Whether an edge leads forwards within its construct, or from a switch to its case."""
        nesting = self._nesting
        if target in self._roles or nesting.dominators.dominates(target, label):
            return False
        source, holder = nesting.around_exit(label), nesting.holder[target]
        if holder and holder.kind is ConstructKind.CASE and holder.start == target:
            return label == holder.header
        return holder is source

    def _leaves(self, label: str, target: str) -> bool:
        """Whether an edge is a valid merge, break, continue, back edge or fall-through."""
        source = self._nesting.around_exit(label)
        if source is None:
            return False
        if source.kind is not ConstructKind.CONTINUE and target in (
            source.merge,
            source.switch_merge,
        ):
            return True
        holder = self._nesting.holder[target]
        if (
            holder
            and source.kind is holder.kind is ConstructKind.CASE
            and source.header == holder.header
            and source.start != holder.start == target
        ):
            return self._falls_to.setdefault(source.start, target) == target
        if source.loop is None:
            return False
        loop = self._exits[source.loop]
        is_latch = (
            source.kind is ConstructKind.CONTINUE or label == source.loop == loop.continue_target
        )
        if is_latch and target == source.loop:
            self._latches.setdefault(target, set()).add(label)
            return True
        if source.continuing:
            return is_latch and target == loop.merge and source.loop in self._exits[label].targets
        return target != source.loop and target in (loop.merge, loop.continue_target)

    def _header_passes(self, construct: Construct) -> bool:
        header, exit_ = construct.header, self._exits[construct.header]
        parent = self._nesting.dominators.parent
        if parent.get(construct.merge) != header:
            return False
        if construct.kind is ConstructKind.LOOP:
            start = exit_.continue_target or ""
            return header in (start, parent.get(start)) and len(self._latches.get(header, ())) == 1
        return construct.kind is not ConstructKind.SWITCH or self._falls_in_order(exit_)

    def _falls_in_order(self, switch: Exit) -> bool:
        """Whether each case falls only into the next in the list, directly or by the default."""
        default, *cases = switch.targets
        landings = [self._falls_to[t] for t in set(switch.targets) if t in self._falls_to]
        if len(landings) != len(set(landings)):
            return False
        default_is_listed = default in cases
        for case, following in zip(cases, [*cases[1:], None], strict=False):
            landing = self._falls_to.get(case)
            if landing == default and not default_is_listed:
                landing = self._falls_to.get(default)
            if landing and following not in (case, landing):
                return False
        return self._is_acyclic(switch)

    def _is_acyclic(self, switch: Exit) -> bool:
        """Whether no case falls through, by however many steps, into itself."""
        falling = {target for target in switch.targets if target in self._falls_to}
        for case in falling - {self._falls_to[target] for target in falling}:
            while case in falling:
                falling.remove(case)
                case = self._falls_to[case]
        return not falling
