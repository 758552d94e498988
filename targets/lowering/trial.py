"""Puts a user's lowering to the three oracles, and finds the bits that a failure depends on.

Each schedule runs twice. On a dirty pool, a stale word gives a wrong result or a replay mismatch.
On undefined frames, a word that is read before it is written shows even where masks hide its value.
"""

from collections.abc import Collection, Sequence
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
        super().__init__(unsplit, [(DIRTY, schedule), (UNDEFINED, schedule)])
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
        kept = {word: 0 for word in self.fields() if word not in stale}
        for word in stale:
            kept[word] = self._stale_bits(found, kept, word)
        return [f"{_place(word)}, bits {kept[word]:#010x}" for word in stale]

    def describe_without_stale(self, found: FailedRun) -> list[str]:
        """Names the words that carry an undefined value of the stage's own to a later stage.

        The stage may have built such a word on a fresh copy of the frame in its own variables.
        """
        if found.verdict.kind is not Kind.UNDEFINED_VALUE:
            return []
        words = self.fields()

        def is_observed(undefined: list[int]) -> bool:
            tampering = Tampering(dict.fromkeys(words, 0), {*words} - {*undefined})
            verdict = self.judge(self._stages(found.device, tampering), found.schedule)
            return verdict.kind is Kind.UNDEFINED_VALUE

        if not is_observed(list(words)):
            return []
        carriers = fewest_that_fail(list(words), is_observed)
        if not carriers:
            return []
        head = "But a stage stores an undefined value here, and a device may skip that store:"
        return [head, *(f"  {self._describe_undefined(found, word)}" for word in carriers)]

    def _stale_bits(self, found: FailedRun, kept: dict[int, int], word: int) -> int:
        """Returns the fewest bits of a word that the failure needs left stale, as a mask."""

        def fails(bits: list[int]) -> bool:
            stages = self._stages(found.device, Tampering({**kept, word: sum(bits)}))
            return self.judge(stages, found.schedule).failed

        return sum(fewest_that_fail(_BITS, fails))

    def _describe_undefined(self, found: FailedRun, word: int) -> str:
        """Describes a word that is undefined as a whole, with the bits of it that are read later.

        A bit is read if the results differ between holding it at 0 and holding it at 1.
        """
        read = 0
        for bit in _BITS:
            low, high = (self._results(found, Forced(word, bit, bits)) for bits in (0, bit))
            if low is not None and high is not None and low != high:
                read |= bit
        if not read:
            return f"{_place(word)}, all of its bits"
        return f"{_place(word)}, of which later stages read bits {read:#010x}"

    def _results(self, found: FailedRun, forced: Forced) -> list[dict[str, Words]] | str | None:
        """Runs the failure's inputs on frames that are all defined, with some bits forced.

        Returns the outputs, or how a stage failed, or None if that cannot be decided.
        """
        words, buffers = self.fields(), self.unsplit.module.buffers
        stages = self._stages(DIRTY, Tampering(dict.fromkeys(words, 0), words, forced))
        scheduler = open_scheduler(stages, Schedule(Scheduler.STATE_MACHINE))
        instances, results = found.schedule.instances, []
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
