"""Runs a module and its compiled form on many inputs, and says what that shows.

There are three answers: some inputs are witnesses, the two modules do the same, or cfgcut cannot
tell. The second needs evidence too, and comes with a list of what was not compared.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Generic

from ...base.graph import distances
from ...base.text import counted
from ..outline import Outline
from .given import GivenInput
from .interface import Compiled, Meaning, Omission
from .runs import Agreement, Block, Doubt, End, R, Strength, Witness, flaw_of, why_unjudged

FEWEST_SEEDS = 32
"""This many inputs are tried even if the first ones are witnesses, to learn how else the module
ends."""
_STREAMS = 8
"""Seeds that are equal modulo this are drawn in the same way, so each such stream has its own
budget. Inputs that run long, such as large lengths, then cannot use up the search."""
_MOST_SEEDS = 4096
"""A search ends once so many inputs in a row have reached nothing new, however cheap they are."""
_KEPT_WITNESSES = 6
"""With more witnesses, more candidates keep one of them, but each refusal costs more runs."""
_ENOUGH_JUDGED = 16
"""The fewest judged inputs for an agreement: two for each stream."""
_HIDDEN_FOR_EACH_JUDGED = 2
"""An agreement means little if more than two thirds of the blocks lie behind unjudged inputs."""
_SEARCH_STEPS = 12_000_000
"""The instructions that a whole search may execute, which bounds the wait for a verdict."""
_LEAST_STEPS, _MOST_STEPS = 30_000, 150_000
"""What a stream may spend though it reaches nothing new, and while it does. The first buys a small
function some two hundred inputs a stream, since a wrong value need not show as a new block."""
_LONGER_TRIES = (5, 40)
"""While the judged inputs are too few for a verdict, `_LEAST_STEPS` grows by these factors."""
STEPS_FOR_AN_INPUT = 120
"""What it costs to draw and compare an input, beside running it."""
_RUN_LIMITS = (10_000, 200_000, 5_000_000)
"""The instructions that one run may execute: few at first, so that endless inputs cost little. The
last takes some fifteen seconds, which is as long as a module that never ends should cost."""
_RETRIES = 3
"""So many runs that were stopped in new code may be tried with the next limit in vain."""
_SPARE_STEPS = 2_000
"""A candidate may run this much beyond twice the longest run, as an edit may add steps."""
_SECOND_LOOK = 8
"""A second look gets one part in so many of the inputs and of the steps."""
_SHOWN_REASONS = 3


class Effort(Enum):
    """How long a search goes on."""

    FULL = "until there are witnesses enough, or the inputs or the steps run out"
    FIRST_WITNESS = "the same, but one witness is enough"
    SECOND_LOOK = "at another form of a module in which a full search has found no witness"


@dataclass(slots=True)
class _Stream:
    """The seeds that are drawn in one way, and what they have cost and shown."""

    seed: int  # the next one
    spent: int = 0
    fruitful: int = 0  # how many inputs it had tried when one last reached a new block
    barren: int = 0  # how many it has tried since
    judged: set[Block] = field(default_factory=set)

    def is_worth_more(self, least: int, share: int) -> bool:
        if self.barren >= _MOST_SEEDS // _STREAMS // share:
            return False
        is_advancing = self.barren < self.fruitful and self.spent < _MOST_STEPS // share
        overhead = STEPS_FOR_AN_INPUT * (self.fruitful + self.barren)
        return is_advancing or self.spent + overhead < least // share


class Search(Generic[R]):
    """Makes the search, and holds what it found.

    With `given` inputs, only those are tried. Otherwise they are drawn from seeds.
    """

    def __init__(
        self,
        source: Meaning[R],
        compiled: Compiled[R],
        effort: Effort = Effort.FULL,
        given: Sequence[GivenInput] = (),
        on_progress: Callable[[str], None] = lambda message: None,
    ) -> None:
        self.source, self.compiled = source, compiled
        self.witnesses: list[Witness[R]] = []
        """The strongest that were found, with the shortest run first."""
        self.flaws = {End.UNSURE, End.UNSUPPORTED}
        """The ways in which the source went wrong, and in which a candidate therefore may."""
        self.known_functions: set[str] = set()
        """Those that kept an input from being judged, because the compiler knows them."""
        self._same, self._longest, self._doubts = 0, 0, 0
        self._takes_nothing = False
        self._suspicion: str | None = None
        self._skipped, self._left_open = Counter[str](), Counter[str]()
        self._omissions: set[Omission] = set()
        self.is_given, self._on_progress = bool(given), on_progress
        self._judged_blocks, self._unjudged_blocks = set[Block](), set[Block]()
        self._limit, self._spent, self._retries = _RUN_LIMITS[0], 0, 0
        self._agreed: set[Hashable] = set()
        """The fingerprint of each input on which the modules did the same."""
        self._repeats = 0
        self._finished_blocks: set[Block] = set()
        """The blocks of the runs that were defined and ended."""
        if given:
            for each in given:
                self._try(source.run(each, _RUN_LIMITS[-1]))
        else:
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
        is_partial = self._doubts or self._left_open or any(o.is_promised for o in self._omissions)
        return not (self.witnesses or is_partial or self.shortfall())

    def shortfall(self) -> str | None:
        """Says why the inputs that were judged do not show that the modules do the same."""
        name, tried = self.source.entry, counted(self._same + self._skipped.total(), "input")
        if self._suspicion:
            return f"cannot tell whether {name} does the same: {self._suspicion}"
        if not self._same:
            return f"cannot judge {name} on any of {tried}:{self._reasons()}"
        if self.is_given:
            return (
                f"cannot judge {name} on all of {tried}:{self._reasons()}"
                if self._skipped
                else None
            )
        if self._same + self._repeats < _ENOUGH_JUDGED and not self._takes_nothing:
            few = f"can judge {name} on only {self._same} of {tried}, and needs {_ENOUGH_JUDGED}"
            return f"{few}:{self._reasons()}" if self._skipped else f"{few}: each runs too long"
        judged, hidden = len(self._judged_blocks), len(self._hidden_blocks())
        if hidden > _HIDDEN_FOR_EACH_JUDGED * judged:
            return (
                f"can judge {name} only on inputs that enter {counted(judged, 'block')}, and "
                f"{hidden:,} more lie behind the others of {tried}:{self._reasons()}"
            )
        return None

    def agreement(self, condition: str = "after it") -> str:
        """Says on how many inputs the modules do the same, and what was not compared."""
        said = f"{self.source.entry} does the same {condition} on {counted(self._same, 'input')}"
        if self._skipped:
            said += f"; {self._skipped.total():,} more could not be judged:{self._reasons()}"
        omitted = [
            f"{what} on {counted(count, 'input')}, where {self.source.language} leaves a value or "
            "an address open"
            for what, count in self._left_open.most_common(_SHOWN_REASONS)
        ]
        if idle := self._idle_blocks():
            omitted.append(f"{counted(idle, 'block')} that no judged input enters")
        omitted += sorted(each.what for each in self._omissions)
        return said + "".join(f"\nnot compared: {each}" for each in omitted)

    def _try_seeds(self, effort: Effort) -> None:
        """Tries inputs until the search has its answer, or more of them reach nothing new."""
        share = _SECOND_LOOK if effort is Effort.SECOND_LOOK else 1
        streams = [_Stream(seed) for seed in range(_STREAMS)]
        factors = (1,) if effort is Effort.SECOND_LOOK else (1, *_LONGER_TRIES)
        for factor in factors:
            if factor == _LONGER_TRIES[-1]:  # which is too long to spend on a mere hope
                if self._same + self._repeats >= _ENOUGH_JUDGED:
                    return
                streams = [each for each in streams if each.judged]
            while live := [s for s in streams if s.is_worth_more(factor * _LEAST_STEPS, share)]:
                if factor > 1 and (self.witnesses or self._suspicion or not self.shortfall()):
                    return
                for stream in live:
                    self._try_next(stream)
                    if self._has_its_answer(effort, stream.seed - _STREAMS):
                        return
                    if self._spent > _SEARCH_STEPS // share:
                        return

    def _has_its_answer(self, effort: Effort, seed: int) -> bool:
        if self._takes_nothing or (self.witnesses and effort is Effort.FIRST_WITNESS):
            return True
        if not self.witnesses or seed < FEWEST_SEEDS:
            return False
        strengths = [each.difference.strength for each in self.witnesses]
        if strengths.count(Strength.VALUE) >= _KEPT_WITNESSES:
            return True
        # More witnesses only help a little, so they are not worth a long wait.
        cost = self._spent + STEPS_FOR_AN_INPUT * seed
        return max(strengths) >= Strength.ENDLESS and cost > _STREAMS * _LEAST_STEPS

    def _try_next(self, stream: _Stream) -> None:
        spent, same = self._spent, self._same + self._repeats
        before = self._finished_run(stream.seed)
        self._spent += before.steps + self._try(before)
        self._takes_nothing = self.source.takes_nothing(before)
        stream.seed += _STREAMS
        stream.spent += self._spent - spent
        stream.barren += 1
        if self._same + self._repeats > same and not before.entered <= stream.judged:
            stream.judged |= before.entered
            stream.fruitful, stream.barren = stream.fruitful + stream.barren, 0

    def _finished_run(self, seed: int) -> R:
        """Runs the source, and again for longer if it was stopped where no finished run has been.

        The longest limit is only for a module of which no input has ended sooner.
        """
        run, is_retried = self._run(seed, self._limit), False
        for limit in _RUN_LIMITS:
            if limit <= self._limit:
                continue
            if run.end is not End.RUNNING or run.entered <= self._finished_blocks:
                break
            if limit < _RUN_LIMITS[-1]:
                is_allowed = self._retries < _RETRIES
            else:
                has_ended = self._longest or self.flaws & {End.UNDEFINED} or self._doubts
                is_last = self._retries == _RETRIES - 1 or self.source.takes_nothing(run)
                is_allowed = is_last and not has_ended
            if not is_allowed:
                break
            self._spent += run.steps
            run, is_retried = self._run(seed, limit), True
            if run.end is not End.RUNNING:
                self._limit = limit
        if run.end is End.RUNNING and is_retried:
            self._retries += 1
        return run

    def _run(self, seed: int, limit: int) -> R:
        return self.source.run(GivenInput(seed), limit)

    def _try(self, before: R) -> int:
        """Records what one run of the source shows, and returns the steps that this took."""
        tried = self._same + self._skipped.total() + len(self.witnesses)
        self._on_progress(f"running {self.source.entry} on input {tried + 1:,}")
        if objection := self.source.objection(before):
            self.flaws.add(flaw_of(before))
            if before.end in (End.UNSURE, End.UNSUPPORTED):
                self._doubts += 1
            self._skip(before, why_unjudged(before, "the module", objection))
            return 0
        if self.source.fingerprint(before) in self._agreed:
            self._repeats += 1
            return 0
        self._finished_blocks |= before.entered
        self._longest = max(self._longest, before.steps)
        found = self.compiled.compare(before)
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
                self._agreed.add(self.source.fingerprint(before))
                self._left_open.update(left_open)
                self._judged_blocks |= before.entered
                self._omissions.update(self.source.omissions(before))
        return found.after.steps

    def _skip(self, before: R, reason: str) -> None:
        self._skipped[reason] += 1
        self._unjudged_blocks |= before.entered

    def _reasons(self) -> str:
        common = self._skipped.most_common(_SHOWN_REASONS)
        return "".join(f"\n  on {count:,}, {why}" for why, count in common)

    def _hidden_blocks(self) -> set[Block]:
        """Returns the blocks that only unjudged inputs enter, and the unjudged ones that these lead
        to."""
        hidden = set()
        for function in self._outline:
            graph = {block.label: block.successors for block in function.blocks}
            starts = self._unjudged_blocks - self._judged_blocks
            labels = [label for title, label in starts if title == function.name]
            hidden |= {(function.name, label) for label in distances(graph, labels)}
        return hidden - self._judged_blocks

    def _idle_blocks(self) -> int:
        """Returns how many blocks no judged input enters, in the functions that some input does."""
        titles = {title for title, _ in self._judged_blocks | self._unjudged_blocks}
        functions = (f for f in self._outline if f.name in titles)
        return sum(len(function.blocks) for function in functions) - len(self._judged_blocks)

    @cached_property
    def _outline(self) -> Outline:
        return self.source.labelled().outline()
