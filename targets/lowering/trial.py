"""Puts a user's lowering to the three oracles, and finds the bits that a failure depends on.

Each schedule runs twice. On a dirty pool, a stale word gives a wrong result or a replay mismatch.
On undefined frames, a word that is read before it is written shows even where masks hide its value.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from ...base.text import counted
from ...compiler.coroutine.layout import TOKEN
from ...compiler.devices import Device, Words
from ...compiler.devices.dispatch import bind, outputs
from ...compiler.schedule import Lowered, open_scheduler
from ...compiler.settings import Schedule, Scheduler
from ..oracles.coroutines.diagnosis import fewest_that_fail
from ..oracles.coroutines.oracles import FailedRun, StageFailed, Trial
from ..oracles.coroutines.unsplit import Unsplit, replay_seeds
from ..verdict import PASSED, Kind, Verdict
from .kernel import StageKernel, Undecided
from .stages import DIRTY, UNDEFINED, Forced, FreshFrames, Stages, Tampering

_BITS = [1 << k for k in range(32)]
# A lowering may end a stage where the input does not suspend, as the reference compiler does at
# the start of another stage. These allow for several such ends in each block.
_BASE_RESUMPTIONS, _RESUMPTIONS_PER_BLOCK = 64, 4


class LoweringTrial(Trial):
    """A field is one word here, since the frame's layout is the compiler's secret."""

    counts_suspensions = True

    def __init__(self, kernel: StageKernel[Any], unsplit: Unsplit, schedule: Schedule) -> None:
        # An undefined frame inherits nothing, so there a replay could not differ.
        super().__init__(unsplit, [(DIRTY, schedule), (UNDEFINED, replace(schedule, replays=1))])
        self._kernel = kernel
        self.undecided: str | None = None
        """Why a run on the dirty pool has no verdict, if one has none."""

    def lowered(
        self, device: Device, schedules: Sequence[Schedule], cleared: Collection[int] = ()
    ) -> Stages:
        return self._stages(device, Tampering(dict.fromkeys(cleared, 0)))

    def judge(self, lowered: Lowered[Any], schedule: Schedule) -> Verdict:
        """Judges one schedule. What cannot be decided is no failure.

        On undefined frames that only means that the interpreter has lost track of some undefined
        bits. The dirty pool has numbers in their place, and so decides.
        """
        try:
            return super().judge(lowered, schedule)
        except Undecided as error:
            if lowered.device is DIRTY:
                self.undecided = str(error)
            return PASSED

    def shown_on(self, device: Device, verdict: Verdict) -> Verdict:
        """Leaves the pool out of the signature, since one bug may show on either."""
        assert verdict.failure
        return verdict.failure.verdict(f"on {device.name}, {verdict.detail}")

    def resumptions(self) -> int:
        return _BASE_RESUMPTIONS + _RESUMPTIONS_PER_BLOCK * self.unsplit.longest_path

    # The diagnosis

    def fields(self) -> Sequence[int]:
        return range(TOKEN + 1, self._kernel.words)

    def describe_frame(self) -> str:
        return f"The frame has {counted(self._kernel.words, 'word')}."

    def describe_stale(self, found: FailedRun, stale: Sequence[int]) -> list[str]:
        if found.device is UNDEFINED:
            return [self._describe_undefined(found, word) for word in stale]

        def fails(kept: dict[int, int]) -> bool:
            return self.judge(self._stages(DIRTY, Tampering(kept)), found.schedule).failed

        return self._describe_bits(stale, fails)

    def describe_without_stale(self, found: FailedRun) -> list[str]:
        return self._read_unwritten(found) or self._stored_undefined(found)

    def _read_unwritten(self, found: FailedRun) -> list[str]:
        """Names words whose first contents change the results, though zero is wrong there too.

        That is how a value shows that the lowering restores and has not saved.
        """
        cleared = self._results(found, Tampering(self._leaving_stale([])))

        def differs(kept: dict[int, int]) -> bool:
            return self._results(found, Tampering(kept)) not in (cleared, None)

        if cleared is None or not differs({}):
            return []
        words = fewest_that_fail(
            list(self.fields()), lambda some: differs(self._leaving_stale(some))
        )
        head = "But this is read before it is written, and what was there changes the results:"
        return [head, *(f"  {line}" for line in self._describe_bits(words, differs))]

    def _stored_undefined(self, found: FailedRun) -> list[str]:
        """Names words that carry an undefined value of one stage's making to a later stage.

        The stage may have built such a word on a fresh copy of the frame in its own variables.
        """

        def is_observed(undefined: Sequence[int]) -> bool:
            tampering = Tampering(self._leaving_stale([]), {*self.fields()} - {*undefined})
            verdict = self.judge(self._stages(found.device, tampering), found.schedule)
            return verdict.kind is Kind.UNDEFINED_VALUE

        if not is_observed(self.fields()):
            return []
        words = fewest_that_fail(list(self.fields()), is_observed)
        head = "But a stage stores an undefined value here, and a device may skip that store:"
        lines = [f"  {self._describe_undefined(found, word)}" for word in words]
        return [head, *lines] if lines else []

    def _leaving_stale(self, words: Collection[int]) -> dict[int, int]:
        """Returns the masks that zero every word of a fresh frame but these."""
        return {word: 0 for word in self.fields() if word not in words}

    def _describe_bits(
        self, words: Sequence[int], shows: Callable[[dict[int, int]], bool]
    ) -> list[str]:
        """Describes each stale word, with those of its bits for which a run `shows` the failure.

        These are all the bits of which one is enough, or else the fewest that are enough together.
        """
        lines = []
        for word in words:

            def is_enough(bits: Sequence[int], word: int = word) -> bool:
                return shows({**self._leaving_stale(words), word: sum(bits)})

            bits = [bit for bit in _BITS if is_enough([bit])] or fewest_that_fail(_BITS, is_enough)
            lines.append(f"{_place(word)}, bits {sum(bits):#010x}")
        return lines

    def _describe_undefined(self, found: FailedRun, word: int) -> str:
        """Describes a word that is undefined as a whole, with the bits of it that are read later.

        A bit is read if, on frames that are all defined, the results differ between holding it at 0
        and holding it at 1.
        """
        read = 0
        for bit in _BITS:
            low, high = (
                self._results(found, Tampering(self._leaving_stale([]), self.fields(), forced))
                for forced in (Forced(word, bit, 0), Forced(word, bit, bit))
            )
            if low is not None and high is not None and low != high:
                read |= bit
        if not read:
            return f"{_place(word)}, which is undefined in all 32 bits"
        return f"{_place(word)}, of which later stages read bits {read:#010x}"

    def _results(
        self, found: FailedRun, tampering: Tampering
    ) -> list[dict[str, Words]] | str | None:
        """Runs the failure's inputs in the state machine, on frames that start as junk.

        Returns the outputs, or how a stage failed, or None if that cannot be decided.
        """
        buffers, instances = self.unsplit.module.buffers, found.schedule.instances
        stages = self._stages(DIRTY, tampering)
        scheduler, results = open_scheduler(stages, Schedule(Scheduler.STATE_MACHINE)), []
        try:
            for seed in dict.fromkeys(replay_seeds(found.schedule.replays)):
                memory = bind(DIRTY, buffers, instances, seed)
                scheduler.dispatch(range(instances), memory)
                results.append(outputs(buffers, memory))
        except StageFailed as error:
            return error.detail
        except Undecided:
            return None
        return results

    def _stages(self, device: Device, tampering: Tampering) -> Stages:
        assert isinstance(device, FreshFrames)
        buffers = self.unsplit.module.buffers
        return Stages(self._kernel, buffers, device, self.resumptions(), tampering)


def _place(word: int) -> str:
    return f"word {word} (byte {4 * word})"
