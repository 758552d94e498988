"""What the SPIR-V interpreter tells a target: of a generated kernel, and of a user's capture."""

from array import array
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from ...base.text import counted
from ...reducer.errors import ReducerError
from ...reducer.formats.spirv.words import instructions
from ...reducer.formats.table import parse_document
from ...reducer.meaning.given import GivenInput
from ...reducer.meaning.runs import End, why_unjudged
from ...reducer.shaders.blocks import Shader
from ...reducer.shaders.declarations import Binding
from ...reducer.shaders.dispatch import Dispatch, refusing_invalid
from ...reducer.shaders.meaning import ShaderMeaning, ShaderRun
from ...reducer.shaders.results import left_open
from ...reducer.shaders.values import Undecided, Unsupported
from ..verdict import Latitude

_WORK_LIST = Binding(0, 0)
_SEEDS = 32
"""Eight inputs of each mix. Every candidate of a reduction pays for them."""
_ENOUGH_RUNS = 8
"""With fewer inputs that can be judged, no difference says too little to be called a pass."""
_RUN_STEPS, _LONG_RUN_STEPS = 200_000, 2_000_000
"""The instructions for one input: few, so that an endless one costs little, unless none ends."""
_ALL_STEPS = 2_000_000
"""For all inputs together. That takes a second or two, which a target's time limit allows."""


def dispatched(
    code: bytes, launches: Sequence[Sequence[int]], buffers: Sequence[Sequence[int]], fuel: int
) -> list[list[int]]:
    """Returns a kernel's buffers after each work list of one instance has run.

    `fuel` is about how many blocks they may enter in all. The other invocations of a workgroup
    should do nothing, and the second stands for them. Raises `Stop` if there is no certain result.
    """
    contents = {Binding(0, k): array("I", words).tobytes() for k, words in enumerate(buffers, 1)}
    try:
        with refusing_invalid():
            shader = Shader(instructions(code), finds_reads=False)
            limit = fuel * len(shader.code) // len(shader.labels)
            dispatch = Dispatch(
                shader, contents | {_WORK_LIST: b""}, (1, 1, 1), limit, finds_races=False
            )
            regions = dispatch.regions
            work_list = regions[_WORK_LIST].data if _WORK_LIST in regions else bytearray()
            if shader.workgroup_size != (1, 1, 1):
                work_list[:] = array("I", launches[0]).tobytes()
                _refuse_busy_invocation(dispatch, launches)
            for launch in launches:
                work_list[:] = array("I", launch).tobytes()
                dispatch.run_alone(0)
    except ReducerError as error:
        raise Unsupported(str(error)) from None
    dispatch.refuse_undefined_contents()
    if any(region.marks for region in regions.values()):
        raise Undecided("leaves a value that is up to the driver")
    after = (regions[k].data if k in regions else data for k, data in contents.items())
    return [list(array("I", data)) for data in after]


def _refuse_busy_invocation(dispatch: Dispatch, launches: Sequence[Sequence[int]]) -> None:
    """Raises unless the second invocation writes nothing, and reads what no launch changes."""
    dispatch.run_alone(1)
    for binding, region in dispatch.regions.items():
        may_change = bool(region.first_reads)
        if binding == _WORK_LIST:
            read = {tuple(launch[k // 4] for k in region.first_reads) for launch in launches}
            may_change = len(read) > 1
        if region.written or may_change:
            raise Undecided("gives work to an invocation that should have none")


class CaptureRuns:
    """The interpreted runs of a captured shader, to which its compiled forms are held."""

    def __init__(self, code: bytes) -> None:
        self.meaning: ShaderMeaning | None = None
        self.runs: list[ShaderRun] = []
        """Those that are defined, have ended, and leave something that can be compared."""
        self.failing: ShaderRun | None = None
        """The latest on which a compiled form went wrong, which is the one for a reproducer."""
        self._skipped, self._flaws, self._is_complete = Counter[str](), set[str](), False
        self._first_is_flawed = False
        """The first input is the one that `cfgcut run` takes, so it counts on its own."""
        try:
            self.meaning = ShaderMeaning(parse_document(code))
        except ReducerError as error:
            self._refusal = str(error)
            return
        self._try_seeds(self.meaning, _RUN_STEPS)
        if not self.runs and self._flaws == {End.RUNNING.name}:
            self._skipped.clear()
            self._flaws.clear()
            self._first_is_flawed = False
            self._try_seeds(self.meaning, _LONG_RUN_STEPS)

    @property
    def latitude(self) -> Latitude:
        lengths = Counter[str]()
        for run in self.runs:
            lengths |= {str(k): len(data) for k, data in run.execution.inputs.buffers.items()}
        flaws = self._flaws | {"on the first input"} if self._first_is_flawed else self._flaws
        return Latitude(frozenset(flaws), tuple(lengths.items()))

    def shortfall(self, unjudged: Sequence[str] = ()) -> str | None:
        """Says why the runs are too few for a pass, without one for each of these reasons."""
        if self.meaning is None:
            return self._refusal
        judged = len(self.runs) - len(unjudged)
        if judged >= (1 if self._is_complete else _ENOUGH_RUNS):
            return None
        skipped = self._skipped + Counter(unjudged)
        tried = counted(judged + skipped.total(), "input")
        why = next(iter(skipped.most_common(1)), ("each runs too long",))[0]
        return f"{judged or 'none'} of {tried} could be judged: {why}"

    def extent(self, unjudged: Sequence[str] = ()) -> str:
        """Says what a pass rests on, and what it leaves out."""
        assert self.meaning
        lines = [f"ran {counted(len(self.runs) - len(unjudged), 'input')}"]
        if skipped := self._skipped + Counter(unjudged):
            lines.append(f"not judged: {skipped.total()} more, as {skipped.most_common(1)[0][0]}")
        entered = set().union(*(run.entered for run in self.runs))
        if idle := self.meaning.document.size().blocks - len(entered):
            lines.append(f"not compared: {counted(idle, 'block')} that no input enters")
        regions = [(each, each) for run in self.runs for each in run.execution.regions.values()]
        for name in dict.fromkeys(left_open(regions)[0]):
            lines.append(f"not compared: {name}, which Vulkan leaves open")
        return "\n".join(lines)

    def _try_seeds(self, meaning: ShaderMeaning, limit: int) -> None:
        spent = 0
        for seed in range(_SEEDS):
            run = meaning.run(GivenInput(seed), limit)
            if run.end in (End.UNDEFINED, End.RUNNING):
                self._flaws.add(run.end.name)
                self._first_is_flawed |= seed == 0
            if run.end is not End.RETURNED:
                self._skipped[why_unjudged(run, "the module", run.cause)] += 1
            elif reason := left_open((each, each) for each in run.execution.regions.values())[1]:
                self._skipped[reason] += 1
            else:
                self.runs.append(run)
            spent += run.steps
            self._is_complete = run.end is End.RETURNED and meaning.takes_nothing(run)
            if self._is_complete or spent > _ALL_STEPS:
                return


@lru_cache(maxsize=2)  # a capture comes back for each pass that may be guilty
def runs_of(code: bytes) -> CaptureRuns:
    return CaptureRuns(code)
