"""SPIR-V's side of `Meaning`. A run is one dispatch of a compute shader."""

import json
import threading
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Self

from ..document import Document
from ..errors import ReducerError
from ..meaning.given import WORD_BYTES, Contents, GivenInput
from ..meaning.interface import Compiled, Compiler, Controlled, FirstRead, Meaning
from ..meaning.runs import (
    Account,
    Agreement,
    Block,
    Compared,
    Difference,
    Doubt,
    End,
    Strength,
    Witness,
    listed,
    why_unjudged,
)
from . import results, subgroups
from .declarations import MOST_BYTES, Binding
from .devices import Devices, confirm
from .execution import Execution, execute
from .inputs import SUBGROUP_SIZE, WORKGROUPS, Drawing, Inputs, with_words
from .loading import LoadedShader
from .memory import Region
from .values import Endless, Stop, Undecided, Undefined, Unsupported

_ENDS = {
    Undefined: End.UNDEFINED,
    Endless: End.RUNNING,
    Undecided: End.UNSURE,
    Unsupported: End.UNSUPPORTED,
}
_STEPS_FOR_EACH = 500
"""Each further invocation of a workgroup adds this to a run's limit, which is set as for one."""
_TRIAL_STEPS, _TRIAL_STEPS_FOR_EACH = 20_000, 2_000
"""A wild input that needs more than these (the second for each invocation) is drawn tamely."""
_SLOWDOWN, _SPARE_STEPS = 20, 200_000
"""A compiled module is endless after so many times the source's steps, and so many more."""
_HASTY_SLOWDOWN, _HASTY_SPARE_STEPS = 4, 2_000
_REMEMBERED_INPUTS = 256
"""A reduction comes back to a few dozen seeds, and one input may hold megabytes."""
_SHORT_BUFFER = 64
"""A saved input spells out a buffer of so many bytes, and of a longer one what is read."""
_MOST_WORKGROUPS = 4096
"""More would take the interpreter minutes."""
_ONE_AT_A_TIME = threading.Lock()
"""The threads of a reduction share the drivers, each of which holds one shader."""


@dataclass(frozen=True)
class ShaderRun:
    given: GivenInput
    module: LoadedShader
    execution: Execution

    @property
    def end(self) -> End:
        stop = self.execution.stop
        return _ENDS[type(stop)] if stop else End.RETURNED

    @property
    def cause(self) -> str:
        stop = self.execution.stop
        if stop is None or stop.origin is None:
            return stop.reason if stop else ""
        return f"{stop.reason} at {self.module.places.of(stop.origin)}"

    @property
    def place(self) -> str:
        stop = self.execution.stop
        return self.module.places.of(stop.at) if stop and stop.at is not None else ""

    @property
    def steps(self) -> int:
        return self.execution.steps

    @cached_property
    def entered(self) -> set[Block]:
        return self.module.blocks(self.execution.labels)


class ShaderMeaning(Meaning[ShaderRun]):
    """One compute entry point of a SPIR-V module, as a binary or as assembly."""

    language = "SPIR-V"
    devices: Devices | None = None
    """For a compiler's output, the drivers that the control runs use."""

    def __init__(self, document: Document, entry: str | None = None) -> None:
        self.document, self.module = document, LoadedShader(document, entry)
        shader = self.module.shader
        if isinstance(shader, Unsupported):
            run = ShaderRun(GivenInput(), self.module, Execution(Inputs({}, ()), stop=shader))
            raise ReducerError(why_unjudged(run, "", None))
        self._first = shader
        """The shader whose layouts and needs decide the inputs, for every meaning made by `of`."""
        self.entry = self._first.entry_name
        self._drawing = Drawing(self._first)
        self._fitted: dict[str, Inputs] = {}

    def of(self, document: Document) -> Self | None:
        other = copy(self)
        try:
            other.module = LoadedShader(document, self.entry, takes_any_entry=True)
        except ReducerError:
            return None
        other.document = document
        return other

    # Running

    def run(self, given: GivenInput, limit: int) -> ShaderRun:
        limit += _STEPS_FOR_EACH * (prod(self._first.workgroup_size) - 1)
        key, is_first = json.dumps(given.as_json()), self.module.shader is self._first
        inputs = self._fitted.get(key)
        if inputs is None:
            execution = self._fit(given, limit)
            if len(self._fitted) < _REMEMBERED_INPUTS and not isinstance(execution.stop, Endless):
                self._fitted[key] = execution.inputs
            if is_first:
                return ShaderRun(given, self.module, execution)
            inputs = execution.inputs
        return self._run_on(given, inputs, limit)

    def _fit(self, given: GivenInput, limit: int) -> Execution:
        """Runs the first shader, which settles how an input is drawn and its arrays' lengths."""
        if not self._drawing.is_tame(given):
            inputs = self._drawing.inputs(given, is_tame=False)
            invocations = prod((*self._first.workgroup_size, *inputs.workgroups))
            trial = execute(self._first, inputs, _TRIAL_STEPS + _TRIAL_STEPS_FOR_EACH * invocations)
            if not isinstance(trial.stop, Undefined | Endless):
                return trial if trial.steps <= limit else execute(self._first, inputs, limit)
        return execute(self._first, self._drawing.inputs(given, is_tame=True), limit)

    def _run_on(self, given: GivenInput, inputs: Inputs, limit: int) -> ShaderRun:
        shader = self.module.shader
        if isinstance(shader, Stop):
            return ShaderRun(given, self.module, Execution(inputs, stop=shader))
        return ShaderRun(given, self.module, execute(shader, inputs, limit))

    def compare(self, before: ShaderRun, is_hasty: bool = False) -> Compared[ShaderRun]:
        return self._compare(before, before.execution.inputs, is_hasty)

    def _compare(
        self, before: ShaderRun, inputs: Inputs, is_hasty: bool, apart: Binding | None = None
    ) -> Compared[ShaderRun]:
        limit = _SLOWDOWN * before.steps + _SPARE_STEPS
        if is_hasty:
            limit = _HASTY_SLOWDOWN * before.steps + _HASTY_SPARE_STEPS
        after = self._run_on(before.given, inputs, limit)
        if after.end in (End.UNSURE, End.UNSUPPORTED):
            subject = "the second run" if apart else "the compiled module"
            return Doubt(after, why_unjudged(after, subject, after.cause))
        if after.end is not End.RETURNED:
            strength = Strength.ENDLESS if after.end is End.RUNNING else Strength.UNDEFINED
            ending = Difference(strength, "how it ends", "returns", self._ending(after))
            return Witness(self.entry, before, after, ending)
        pairs = [
            (region, after.execution.regions.get(binding) or _untouched(region, inputs, binding))
            for binding, region in before.execution.regions.items()
            if binding != apart
        ]
        for own, other in pairs:
            if found := results.mismatch(own, other):
                return Witness(self.entry, before, after, Difference(Strength.VALUE, *found))
        left_open, reason = results.left_open(pairs)
        return Doubt(after, reason) if reason else Agreement(after, left_open)

    def objection(self, run: ShaderRun) -> str | None:
        return run.cause or None

    def takes_nothing(self, run: ShaderRun) -> bool:
        if self._drawing.tells_groups_apart or self._drawing.measures_arrays:
            return False
        return not any(region.first_reads for region in run.execution.regions.values())

    # Reports and saved inputs

    def account(self, run: ShaderRun) -> Account:
        inputs, reads, writes = run.execution.inputs, dict[str, str](), dict[str, str]()
        for binding, region in run.execution.regions.items():
            reads |= results.scalars(_untouched(region, inputs, binding), region.first_reads)
            writes |= results.scalars(region, region.written)
        arguments = []
        if prod(inputs.workgroups) > 1:
            arguments.append(f"{' x '.join(map(str, inputs.workgroups))} workgroups")
        return Account(arguments, reads, self._ending(run), (), writes)

    def _ending(self, run: ShaderRun) -> str:
        if run.end is End.UNSUPPORTED:
            return f"meets {run.cause} in {run.place}"
        has_place = run.place and run.end is not End.RUNNING
        return f"{run.cause} in {run.place}" if has_place else run.cause or "returns"

    def input_of(self, run: ShaderRun) -> GivenInput:
        inputs, buffers = run.execution.inputs, {}
        for binding, region in run.execution.regions.items():
            data = inputs.buffers[binding]
            wanted = range(len(data)) if len(data) <= _SHORT_BUFFER else region.first_reads
            buffers[str(binding)] = Contents(_words(data, wanted), len(data))
        values = dict(run.given.values)
        if self._drawing.tells_groups_apart:
            values[WORKGROUPS] = list(inputs.workgroups)
        return GivenInput(run.given.seed, (), buffers, values)

    def checked(self, given: GivenInput) -> GivenInput:
        if given.arguments:
            raise ReducerError("a shader takes no `arguments`; give its `buffers`")
        for key in given.values.keys() - {WORKGROUPS, SUBGROUP_SIZE}:
            raise ReducerError(f"{key!r} in `values` is neither {WORKGROUPS} nor {SUBGROUP_SIZE}")
        groups = given.values.get(WORKGROUPS, [1, 1, 1])
        is_triple = isinstance(groups, list) and [type(each) for each in groups] == [int] * 3
        if not is_triple or min(groups) < 1 or prod(groups) > _MOST_WORKGROUPS:
            raise ReducerError(
                f"`{WORKGROUPS}` is three counts, such as [2, 1, 1], of at most "
                f"{_MOST_WORKGROUPS:,} workgroups in all"
            )
        size = given.values.get(SUBGROUP_SIZE, subgroups.SIZES[0])
        if type(size) is not int or size not in subgroups.SIZES:
            raise ReducerError(f"`{SUBGROUP_SIZE}` is one of {sorted(subgroups.SIZES)}")
        for name, contents in given.buffers.items():
            if max(contents.size or 0, *contents.words, 0) > MOST_BYTES:
                raise ReducerError(f"the buffer {name} is longer than {MOST_BYTES:,} bytes")
        return super().checked(given)

    # Buffers

    def buffer(self, name: str) -> str:
        return str(self._binding(name))

    def _binding(self, name: str) -> Binding:
        blocks = self._first.blocks
        found = {
            block.binding
            for block in blocks
            if name.removeprefix("%") in (str(block.binding), str(block.id), *block.names)
        }
        # The members of a block that has no variable's name are what its source text calls it by.
        found = found or {b.binding for b in blocks if name in (m.name for m in b.layout.members)}
        if len(found) == 1:
            return found.pop()
        names = [f"{b.name} ({b.binding})" if b.names else b.name for b in blocks]
        how_many = "several buffers" if found else "no buffer"
        raise ReducerError(f"{self.entry} has {how_many} {name}; it has {listed(names) or 'none'}")

    def words_read(self, run: ShaderRun, buffer: str) -> Mapping[int, int]:
        binding = self._binding(buffer)
        region = run.execution.regions.get(binding)
        return _words(run.execution.inputs.buffers[binding], region.first_reads) if region else {}

    def rerun(
        self, before: ShaderRun, buffer: str, words: Mapping[int, int]
    ) -> Compared[ShaderRun]:
        binding, inputs = self._binding(buffer), before.execution.inputs
        buffers = {**inputs.buffers, binding: bytes(with_words(inputs.buffers[binding], words))}
        return self._compare(before, replace(inputs, buffers=buffers), False, apart=binding)

    def first_read(self, run: ShaderRun, buffer: str, offset: int) -> FirstRead:
        region = run.execution.regions[self._binding(buffer)]
        start = min(k for k in region.first_reads if offset <= k < offset + WORD_BYTES)
        return FirstRead(region.field_name(start), run.module.places.of(region.first_reads[start]))

    # Blaming a compiler

    def control(
        self,
        witness: Witness[ShaderRun],
        compiled: Compiled[ShaderRun],
        compiler: Compiler,
        is_quick: bool,
    ) -> Controlled:
        assert isinstance(compiled, ShaderMeaning)
        if is_quick and witness.difference.strength is not Strength.UNDEFINED:
            return Controlled()
        with _ONE_AT_A_TIME:
            return self.confirmed(witness, compiled, compiled.devices)

    def confirmed(
        self, witness: Witness[ShaderRun], compiled: "ShaderMeaning", devices: Devices | None
    ) -> Controlled:
        """Both modules must be valid, and a real driver must show the difference if it can."""
        for name, each in (("module", self), ("compiled module", compiled)):
            if devices and (invalid := devices.objection(each.module.code)):
                return Controlled(f"the {name} is not valid: {invalid}")
        expected, strength = witness.before.execution, witness.difference.strength
        return confirm(devices or (), self.module, compiled.module, expected, strength)


def _untouched(like: Region, inputs: Inputs, binding: Binding) -> Region:
    return Region(like.name, like.layout, bytearray(inputs.buffers[binding]), like.granule)


def _words(data: bytes, offsets: Iterable[int]) -> dict[int, int]:
    starts = sorted({offset - offset % WORD_BYTES for offset in offsets})
    return {start: int.from_bytes(data[start : start + WORD_BYTES], "little") for start in starts}
