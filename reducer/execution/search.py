"""Runs a module and its compiled form on many inputs, and says what that shows.

There are three answers: some inputs are witnesses, the two modules do the same, or cfgcut cannot
tell. The second needs evidence too, and comes with a list of what was not compared.
"""

from collections import Counter
from collections.abc import Sequence
from enum import Enum

from ...base.graph import distances
from ...base.text import counted
from ..formats.llvm.syntax import unmask
from . import library
from .comparing import Strength, objection
from .inputs import Inputs
from .machine import End, Executable, Machine
from .stand_ins import may_write_untraced
from .witness import Agreement, Doubt, Witness, compare, listed, why_unjudged

FEWEST_SEEDS = 32
"""This many inputs are tried even if the first ones are witnesses, to learn how else the module
ends."""
_MOST_SEEDS = 4096
"""The most inputs of a search. A small module would take far longer to use up its steps."""
_KEPT_WITNESSES = 6
"""With more witnesses, more candidates keep one of them, but each refusal costs more runs."""
_ENOUGH_JUDGED = 16
"""The fewest judged inputs for an agreement: four for each of the four mixes in which they are
drawn."""
_HIDDEN_FOR_EACH_JUDGED = 2
"""An agreement means little if more than two thirds of the blocks lie behind unjudged inputs."""
_SEARCH_STEPS = 12_000_000
"""The instructions that a whole search may execute, which bounds the wait for an agreement."""
_RUN_STEPS, _LONG_RUN_STEPS = 200_000, 10_000_000
"""The instructions that one run may execute: few, so that endless inputs cost little, unless the
first inputs all need more."""
_SPARE_STEPS = 2_000
"""A candidate may run this much beyond twice the longest run, as an edit may add steps."""
_SECOND_LOOK = 8
"""A second look gets one part in so many of the inputs and of the steps."""
_SHOWN_REASONS = 3

Block = tuple[str, str]
"""The title of a function, and a label."""


class Effort(Enum):
    """How long a search goes on."""

    FULL = "until there are witnesses enough, or the inputs or the steps run out"
    FIRST_WITNESS = "the same, but one witness is enough"
    SECOND_LOOK = "at another form of a module in which a full search has found no witness"


def flaw_of(run: Machine) -> End:
    """Returns the way in which a run that is no ground for a verdict went wrong."""
    return End.UNDEFINED if run.end in (End.RETURNED, End.EXITED) else run.end


class Search:
    """Makes the search, and holds what it found."""

    def __init__(
        self,
        source: Executable,
        compiled: Executable,
        entry: str,
        constants: Sequence[int],
        effort: Effort = Effort.FULL,
    ) -> None:
        self.source, self._compiled = source, compiled
        self._entry, self._constants = entry, constants
        self.witnesses: list[Witness] = []
        """The strongest that were found, with the shortest run first."""
        self.flaws = {End.UNSURE, End.UNSUPPORTED}
        """The ways in which the source went wrong, and in which a candidate therefore may."""
        self.known_functions: set[str] = set()
        """Those that kept an input from being judged, because the compiler knows them."""
        self._same, self._longest, self._doubts = 0, 0, 0
        self._takes_nothing = False
        self._suspicion: str | None = None
        self._skipped, self._left_open = Counter[str](), Counter[str]()
        self._unwatched: set[str] = set()
        self._called: set[str] = set()
        self._judged_blocks, self._unjudged_blocks = set[Block](), set[Block]()
        self._try_seeds(effort)
        strongest = max((each.difference.strength for each in self.witnesses), default=None)
        found = [each for each in self.witnesses if each.difference.strength is strongest]
        self.witnesses = sorted(found, key=lambda each: each.before.steps)[:_KEPT_WITNESSES]

    @property
    def step_limit(self) -> int:
        """The steps within which a candidate must end."""
        return 2 * self._longest + _SPARE_STEPS

    @property
    def is_thorough(self) -> bool:
        """Whether the modules do the same, and no value or call was left out of the comparison."""
        is_partial = self._doubts or self._left_open or self._untraced()
        return not (self.witnesses or is_partial or self.shortfall())

    def shortfall(self) -> str | None:
        """Says why the inputs that were judged do not show that the modules do the same."""
        name, tried = unmask(self._entry), counted(self._same + self._skipped.total(), "input")
        if self._suspicion:
            return f"cannot tell whether {name} does the same: {self._suspicion}"
        if not self._same:
            return f"cannot judge {name} on any of {tried}:{self._reasons()}"
        if self._same < _ENOUGH_JUDGED and not self._takes_nothing:
            few = f"can judge {name} on only {self._same} of {tried}, and needs {_ENOUGH_JUDGED}"
            return f"{few}:{self._reasons()}" if self._skipped else f"{few}: each runs too long"
        judged, hidden = len(self._judged_blocks), len(self._hidden_blocks())
        if hidden > _HIDDEN_FOR_EACH_JUDGED * judged:
            return (
                f"can judge {name} only on inputs that enter {counted(judged, 'block')}, and "
                f"{hidden:,} more lie behind the others of {tried}:{self._reasons()}"
            )
        return None

    def agreement(self) -> str:
        """Says on how many inputs the modules do the same, and what was not compared."""
        said = f"{unmask(self._entry)} does the same after it on {counted(self._same, 'input')}"
        if self._skipped:
            said += f"; {self._skipped.total():,} more could not be judged:{self._reasons()}"
        omitted = [
            f"{what} on {counted(count, 'input')}, where LLVM leaves a value or an address open"
            for what, count in self._left_open.most_common(_SHOWN_REASONS)
        ]
        if idle := self._idle_blocks():
            omitted.append(f"{counted(idle, 'block')} that no judged input enters")
        if untraced := self._untraced():
            omitted.append(f"the calls to {listed(untraced)}, which a compiler may merge or drop")
        omitted += sorted(self._unwatched)
        return said + "".join(f"\nnot compared: {each}" for each in omitted)

    def _try_seeds(self, effort: Effort) -> None:
        """Tries one input after another, until the search has its answer or its budget is spent."""
        share = _SECOND_LOOK if effort is Effort.SECOND_LOOK else 1
        budget = _SEARCH_STEPS // share
        limit, spent = _RUN_STEPS, 0
        if all(self._run(seed, limit).end is End.RUNNING for seed in range(4)):
            limit = _LONG_RUN_STEPS
        for seed in range(_MOST_SEEDS // share):
            before = self._run(seed, limit)
            spent += before.steps + self._try(before)
            strengths = [each.difference.strength for each in self.witnesses]
            if strengths and effort is Effort.FIRST_WITNESS:
                return
            if strengths.count(Strength.VALUE) >= _KEPT_WITNESSES and seed >= FEWEST_SEEDS:
                return
            self._takes_nothing = before.inputs.are_none
            has_strong_witness = any(strength >= Strength.ENDLESS for strength in strengths)
            if self._takes_nothing or spent > budget // (4 if has_strong_witness else 1):
                return
            if self._same and self._same < _ENOUGH_JUDGED and spent > budget // 2:
                limit = min(limit, self.step_limit)  # endless inputs must not use up the search

    def _run(self, seed: int, limit: int) -> Machine:
        return self.source.run(self._entry, Inputs(seed, self._constants), limit)

    def _try(self, before: Machine) -> int:
        """Records what one run of the source shows, and returns the steps that this took."""
        if objection(before):
            self.flaws.add(flaw_of(before))
            if before.end in (End.UNSURE, End.UNSUPPORTED):
                self._doubts += 1
            self._skip(before, why_unjudged(before, "the module"))
            return before.steps  # the budget is for runs of two modules
        self._longest = max(self._longest, before.steps)
        found = compare(before, self._compiled, self._entry)
        match found:
            case Witness():
                self.witnesses.append(found)
            case Doubt(reason=reason, known_function=name):
                self._doubts += 1
                if found.is_suspect:
                    self._suspicion = reason
                self._skip(before, reason)
                if name:
                    self.known_functions.add(name)
            case Agreement(left_open=left_open):
                self._same += 1
                self._left_open.update(left_open)
                self._judged_blocks |= before.entered
                self._called |= before.called
                self._unwatched.update(_unwatched(before))
        return found.after.steps

    def _skip(self, before: Machine, reason: str) -> None:
        self._skipped[reason] += 1
        self._unjudged_blocks |= before.entered

    def _reasons(self) -> str:
        common = self._skipped.most_common(_SHOWN_REASONS)
        return "".join(f"\n  on {count:,}, {why}" for why, count in common)

    def _untraced(self) -> list[str]:
        module = self.source.module
        declared = (name for name in sorted(self._called) if name in module.declarations)
        opaque = (n for n in declared if not (n.startswith("@llvm.") or library.has(n)))
        return [unmask(n) for n in opaque if may_write_untraced(module.signature(n).after)]

    def _hidden_blocks(self) -> set[Block]:
        """Returns the blocks that only unjudged inputs enter, and the unjudged ones that these lead
        to."""
        hidden = set()
        for function in self.source.module.functions.values():
            graph = function.graph()
            starts = self._unjudged_blocks - self._judged_blocks
            labels = [label for title, label in starts if title == function.title]
            hidden |= {(function.title, label) for label in distances(graph, labels)}
        return hidden - self._judged_blocks

    def _idle_blocks(self) -> int:
        """Returns how many blocks no judged input enters, in the functions that some input does."""
        titles = {title for title, _ in self._judged_blocks | self._unjudged_blocks}
        functions = (f for f in self.source.module.functions.values() if f.title in titles)
        return sum(len(function.blocks) for function in functions) - len(self._judged_blocks)


def _unwatched(run: Machine) -> list[str]:
    """Names the effects of a run that could show a miscompilation, and that are not compared."""
    found = []
    if run.heap:
        found.append("what is left in memory from `malloc` and `new`")
    if any(r.name.startswith("@") and not r.is_visible for r in run.memory.written):
        found.append("what is left in internal variables and workgroup memory")
    if run.barriers:
        found.append("what other threads see at a barrier, since one thread runs")
    if run.volatile_accesses:
        found.append("the order of volatile accesses")
    if run.inputs.buffers > 1:
        found.append("inputs in which two pointers lead to the same buffer")
    return found
