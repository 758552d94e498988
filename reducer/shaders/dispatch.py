"""Runs the invocations of a dispatch, for one subgroup size.

Workgroups run one after another. Within one, each invocation runs until it ends or gets to a
barrier or a subgroup operation. No result depends on that order: `memory.py` finds every access for
which it would matter.
"""

import struct
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from math import prod
from operator import add, mul
from typing import Any, TypeAlias

from . import subgroups
from .blocks import BUFFER_MEMORY, SHARED_MEMORY, Piece, Shader, Step
from .declarations import Binding
from .invocation import SELF, Frame, Invocation
from .memory import Mark, Region
from .values import (
    Endless,
    Undecided,
    Undefined,
    UndefinedValue,
    Uninitialised,
    Unsupported,
)

_GAPS = (
    *(ArithmeticError, AttributeError, LookupError, RecursionError, StopIteration, TypeError),
    *(ValueError, struct.error),
)
"""What a module that is not valid makes Python raise, as with an id that nothing defines."""
_STARTING_STEPS = 20
"""To set an invocation up takes about as long as this many instructions."""
_DEEPEST_CALLS = 1000
"""Only a module with recursion, which is not valid, gets this deep."""

_Started: TypeAlias = tuple[
    dict[int, list[Step]], list[Step], int, int, int, dict[int, int], int, Piece
]
"""What running a piece takes, as a plain tuple, which Python unpacks faster than a named one."""


@contextmanager
def refusing_invalid() -> Iterator[None]:
    try:
        yield
    except _GAPS as error:
        cause = f"{type(error).__name__}: {error}"
        raise Unsupported(f"a module that spirv-val should refuse ({cause})") from error


class Dispatch:
    """`limit` is the most instructions that all the invocations together may execute."""

    def __init__(
        self,
        shader: Shader,
        buffers: Mapping[Binding, bytes],
        groups: Sequence[int],
        limit: int,
        subgroup_size: int = subgroups.SIZES[0],
        contended: set[tuple[Hashable, int]] | None = None,
        finds_races: bool = True,
    ) -> None:
        self._shader, self._groups, self._subgroup_size = shader, tuple(groups), subgroup_size
        self._contended = set() if contended is None else contended
        self.limit, self.steps = limit, 0
        self.entered: set[int] = set()
        self._started: dict[int, _Started] = {}
        self.reverses_lanes = False
        """Whether invocations are put into subgroups from the last, as Vulkan would allow."""
        self._size = prod(shader.workgroup_size)
        self._may_race = finds_races and self._size * prod(groups) > 1
        self._globals = dict(shader.constants)
        self._first_label = shader.enter(shader.entry)[1]
        self._doubt = self._other_synchronisation()
        self.regions: dict[Binding, Region] = {}
        for block in shader.blocks:
            if block.binding in buffers:
                region = self.regions.get(block.binding) or self._region(block.binding, buffers)
                self._globals[block.id] = (region, 0, block.layout)
            elif block.id in shader.used:
                raise Unsupported(f"{block.name}, for which the input has no buffer")

    def run(self) -> None:
        try:
            for number, (z, y, x) in enumerate(product(*map(range, reversed(self._groups)))):
                self._run_group(number, (x, y, z))
            self.refuse_undefined_contents()
        except Endless as error:
            if self._may_race and (self._shader.reads_atomics or self._doubt):
                raise Undecided("may have an invocation that waits for another", error.at) from None
            raise
        except Undefined as error:
            if not (self._may_race and self._doubt):
                raise
            # The invocations ran in an order that the shader may have ruled out.
            reason = f"relies on {self._doubt}, without which it {error.reason}"
            raise Undecided(reason, error.at, error.origin) from None

    def run_alone(self, index: int) -> None:
        """Runs one invocation of the first workgroup, as if there were no others.

        It takes over the table of the one before, which is quicker than to fill a new one.
        """
        invocation = self._invocation(0, (0, 0, 0), index, self._globals)
        if self._advance(invocation):
            raise Unsupported("an operation of several invocations", invocation.at - 1)

    def refuse_undefined_contents(self) -> None:
        for region in self.regions.values():
            for mark in region.marks.values():
                if isinstance(mark.value, UndefinedValue):
                    raise mark.value.used(f"leaves in {region.field_name(mark.offset)}", mark.at)

    def _other_synchronisation(self) -> str:
        """Names what the shader has, besides workgroup barriers, that could order accesses."""
        shader = self._shader
        if not shader.reads_atomics and "ControlBarrier" not in shader.opcodes:
            return ""
        for op, words in shader.code:
            if op == "ControlBarrier" and not shader.is_workgroup_barrier(words):
                return "a subgroup barrier"
            if op.startswith("Atomic") and shader.reads_atomics:
                semantics = words[2] if op == "AtomicStore" else words[4]
                if "MemoryBarrier" in shader.opcodes or shader.constants.get(semantics) != 0:
                    return "an atomic operation"
        return ""

    def _region(self, binding: Binding, buffers: Mapping[Binding, bytes]) -> Region:
        blocks = [block for block in self._shader.blocks if block.binding == binding]
        granule = min(block.layout.granule() for block in blocks)
        region = Region(blocks[0].name, blocks[0].layout, bytearray(buffers[binding]), granule)
        region.key, region.contended = binding, self._contended
        region.is_watched = blocks[0].is_storage and self._may_race
        if len(blocks) > 1 and not all(block.is_aliased for block in blocks):
            names = [block.name for block in blocks if block.id in self._shader.used]
            if len(names) > 1:
                region.refuses_writes = (
                    f"writes to the buffer of {' and '.join(names)}, which are not Aliased"
                )
        self.regions[binding] = region
        return region

    def _shared_memory(self) -> dict[int, Region]:
        regions = {}
        for id_, type_, initialiser, at in self._shader.shared:
            name, layout = self._shader.name(id_), self._shader.layout(type_)
            region = Region(name, layout, bytearray(layout.size), layout.granule(), id_)
            region.contended = self._contended
            region.is_shared, region.is_watched = True, self._size > 1
            if not initialiser:  # the only one that Vulkan allows is zero
                mark = Mark(0, type_, Uninitialised(f"an uninitialised read of {name}"), at)
                region.marks = dict.fromkeys(range(0, layout.size, region.granule), mark)
            regions[id_] = region
        return regions

    def _invocation(
        self, group: int, group_id: tuple[int, ...], index: int, values: dict[int, Any]
    ) -> Invocation:
        shader, number, label = self._shader, group * self._size + index, self._first_label
        invocation = values[SELF] = Invocation(
            number, group, values, shader.labels[label] + 1, label
        )
        self.steps += _STARTING_STEPS
        for id_, name in shader.built_ins.items():
            values[id_] = ([self._built_in(name, group_id, index)], 0)
        if shader.make_globals:
            shader.make_globals(invocation, None)
        return invocation

    def _position(self, index: int) -> int:
        """Returns where an invocation stands when the workgroup is cut into subgroups."""
        return self._size - 1 - index if self.reverses_lanes else index

    def _built_in(self, name: str, group_id: tuple[int, ...], index: int) -> Any:
        size, lanes = self._shader.workgroup_size, self._subgroup_size
        local = (index % size[0], index // size[0] % size[1], index // (size[0] * size[1]))
        if name == "GlobalInvocationId":
            return tuple(map(add, map(mul, group_id, size), local))
        subgroup, lane = divmod(self._position(index), lanes)
        below, everyone = (1 << lane) - 1, (1 << lanes) - 1
        known = {
            "LocalInvocationId": local,
            "LocalInvocationIndex": index,
            "WorkgroupId": group_id,
            "NumWorkgroups": self._groups,
            "SubgroupSize": lanes,
            "NumSubgroups": -(-self._size // lanes),
            "SubgroupId": subgroup,
            "SubgroupLocalInvocationId": lane,
        }
        masks = {
            "SubgroupEqMask": 1 << lane,
            "SubgroupLtMask": below,
            "SubgroupLeMask": below | 1 << lane,
            "SubgroupGeMask": everyone & ~below,
            "SubgroupGtMask": everyone & ~below & ~(1 << lane),
        }
        if name in masks:
            return subgroups.as_ballot(masks[name])
        if name not in known:
            raise Unsupported(f"the built-in {name}")
        return known[name]

    def _run_group(self, group: int, group_id: tuple[int, ...]) -> None:
        shared = self._shared_memory()
        values = self._globals | {id_: (each, 0, each.layout) for id_, each in shared.items()}
        everyone = [self._invocation(group, group_id, k, values.copy()) for k in range(self._size)]
        in_order = [everyone[self._position(k)] for k in range(self._size)]
        lanes = self._subgroup_size
        while True:
            barriers = [
                self._run_subgroup(in_order[start : start + lanes])
                for start in range(0, self._size, lanes)
            ]
            barrier = next(filter(None, barriers), None)
            if barrier is None:
                return
            self._pass_barrier(barrier, everyone, list(shared.values()))

    def _run_subgroup(self, members: Sequence[Invocation]) -> Piece | None:
        """Runs a subgroup until each member has ended or is at a barrier, and returns a barrier."""
        barrier, running = None, dict(enumerate(members))
        while running:
            waiting, operation = {}, None
            for lane, invocation in running.items():
                piece = None if invocation.has_ended else self._advance(invocation)
                if piece and piece.end == "ControlBarrier":
                    barrier = piece
                elif piece:
                    waiting[lane], operation = invocation, piece
            if operation:
                self._refuse_divergence(operation, list(waiting.values()), len(members))
                subgroups.run(self._shader, operation, waiting, self._subgroup_size)
            running = waiting
        return barrier

    def _refuse_divergence(self, operation: Piece, waiting: list[Invocation], lanes: int) -> None:
        """Raises unless these invocations are certain to run the operation together."""
        first = waiting[0].dynamic_instance()
        if any(each.dynamic_instance() != first for each in waiting):
            reason = "lanes that wait at different subgroup operations"
            raise Unsupported(reason, operation.at)
        if len(waiting) == lanes:
            for each in waiting:
                each.trace = 0
            return
        have_diverged = len({each.trace for each in waiting}) > 1
        if have_diverged and "MaximallyReconvergesKHR" not in self._shader.modes:
            reason = "has a subgroup operation for lanes that need not have reconverged"
            raise Undecided(reason, operation.at)

    def _pass_barrier(
        self, barrier: Piece, everyone: Sequence[Invocation], shared: Sequence[Region]
    ) -> None:
        there = next(e for e in everyone if e.at == barrier.at + 1 and not e.has_ended)
        instance = there.dynamic_instance()
        for each in everyone:
            if each.has_ended or each.dynamic_instance() != instance:
                reason = f"brings invocation {there.number} to a barrier without {each.number}"
                raise Undefined(reason, barrier.at)
            each.trace = 0
        semantics = self._shader.constants[barrier.words[2]]
        is_fenced = semantics & BUFFER_MEMORY or not any(e.has_unfenced_writes for e in everyone)
        coherent = {block.binding for block in self._shader.blocks if block.is_coherent}
        for region in (*shared, *self.regions.values()):
            region.barriers += 1
            if region.is_shared:
                # Before it had semantics of its own, GLSL's barrier followed a memory barrier.
                is_ordered = semantics & SHARED_MEMORY or "MemoryBarrier" in self._shader.opcodes
            else:
                is_ordered = is_fenced and region.key in coherent
            if is_ordered:
                region.ordered = region.barriers

    def _advance(self, invocation: Invocation) -> Piece | None:
        """Runs an invocation until it ends, or must wait at the end of the piece returned."""
        shader = self._shader
        while True:
            piece = self._follow_branches(invocation)
            end, words = piece.end, piece.words
            invocation.at = piece.at + 1
            if end == "FunctionCall":
                self._call(invocation, piece)
            elif end == "Return" or end == "ReturnValue":
                if not invocation.frames:
                    invocation.has_ended = True
                    return None
                frame = invocation.frames.pop()
                invocation.at, invocation.label, result, invocation.iterations = frame
                invocation.values[result] = invocation.values[words[0]] if words else None
            elif end == "Unreachable":
                raise Undefined("gets to a place that it declares unreachable", piece.at)
            elif end != "ControlBarrier" or shader.is_workgroup_barrier(words):
                return piece

    def _follow_branches(self, invocation: Invocation) -> Piece:
        """Runs an invocation through the first piece that ends in no branch, and returns that.

        Nearly all the time is spent here.
        """
        values, started, labels = invocation.values, self._started, self._shader.labels
        at, previous, label = invocation.at, 0, invocation.label
        is_cooperative, spare = self._shader.is_cooperative, self.limit - self.steps
        try:
            while spare > 0:
                hot = started.get(at) or self._start(at, label)
                phis, steps, instructions, last_label, selector, targets, default, piece = hot
                if phis:
                    steps = phis[previous]
                for function, result, left, right in steps:
                    if function:
                        values[result] = function(values[left], values[right])
                    else:
                        values[result] = values[left]
                spare -= instructions
                if not default:
                    invocation.label = last_label
                    return piece
                previous, label, tested = last_label, default, 0
                if selector:
                    tested = values[selector]
                    if type(tested) is not bool and type(tested) is not int:
                        raise tested.used("branches on", piece.at)
                    label = targets.get(tested, default)
                at = labels[label] + 1
                if is_cooperative:
                    _note_branch(invocation, piece.merge, label, tested)
        finally:
            self.steps = self.limit - spare
        raise Endless("does not end", at)

    def _start(self, at: int, label: int) -> _Started:
        """Notes that the dispatch has got to a piece, which starts in the block `label`."""
        piece = self._shader.piece(at, label)
        labels = (label, *piece.labels)
        self.entered.update(labels)
        selector = piece.words[0] if piece.end in ("BranchConditional", "Switch") else 0
        after_phis = {source: copies + piece.steps for source, copies in piece.phis.items()}
        head = (after_phis, piece.steps, piece.instructions, labels[-1])
        self._started[at] = (*head, selector, piece.targets, piece.default, piece)
        return self._started[at]

    def _call(self, invocation: Invocation, piece: Piece) -> None:
        _, result, callee, *arguments = piece.words
        if len(invocation.frames) > _DEEPEST_CALLS:
            raise Unsupported("recursion", piece.at)
        parameters, first = self._shader.enter(callee)
        for parameter, argument in zip(parameters, arguments, strict=True):
            invocation.values[parameter] = invocation.values[argument]
        frame = Frame(invocation.at, invocation.label, result, invocation.iterations)
        invocation.frames.append(frame)
        invocation.at, invocation.label = self._shader.labels[first] + 1, first
        invocation.iterations = {}


def _note_branch(invocation: Invocation, merge: int, label: int, tested: Any) -> None:
    """Notes a branch to `label`, from the header of a loop if there is a `merge` block."""
    if merge:
        invocation.iterations[merge] = invocation.iterations.get(merge, 0) + 1
    invocation.iterations.pop(label, None)
    invocation.trace = hash((invocation.trace, label, tested))
