"""The interpreter as a device. Its memory keeps poison from one launch to the next."""

from array import array
from collections.abc import Sequence

from ..ir import Module, Role
from ..ir.groups import is_cooperative
from ..oracle.interpreter import Interpreter, Status
from ..oracle.lockstep import Lockstep
from ..passes import STANDARD, Passes
from .base import JUNK, Device, Kernel, Memory, Words, Work
from .guard import loop_heads


class InterpMemory(Memory):
    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.words: list[int | None] = [None] * size
        """The words. None is poison, which `read` gives as `JUNK`."""

    def _read(self, start: int, count: int) -> Words:
        return array("I", [JUNK if w is None else w for w in self.words[start : start + count]])

    def _write(self, words: Words, start: int) -> None:
        self.words[start : start + len(words)] = words


class _InterpretedKernel(Kernel):
    def __init__(self, module: Module, fuel: int) -> None:
        super().__init__(module.buffers)
        self._interpreter = Interpreter(module, counted=loop_heads(module))
        self._lockstep = (
            Lockstep(module, counted=loop_heads(module)) if is_cooperative(module) else None
        )
        self._fuel = fuel

    def _launch(self, work: Work, memory: list[Memory], instances: int) -> dict[int, Status]:
        stores = [each.words for each in memory if isinstance(each, InterpMemory)]
        per_instance, written = list[dict[str, list[int | None]]](), []
        for instance, slot in zip(work.instances, work.frames, strict=True):
            own: dict[str, list[int | None]] = {}
            per_instance.append(own)
            for buffer, words in zip(self.buffers, stores, strict=True):
                first, step = instance * buffer.length, 1
                if buffer.role is Role.FRAME:
                    first, step = slot * work.slot_stride, work.field_stride
                part = slice(first, first + buffer.length * step, step)
                own[buffer.name] = words[part]
                if not buffer.role.is_read_only:
                    written.append((words, part, own[buffer.name]))
        if self._lockstep:
            members = self._lockstep.run(work.instances, fuel=self._fuel, memories=per_instance)
            statuses = [member.trace.status for member in members]
        else:
            run, pairs = self._interpreter.run, zip(work.instances, per_instance, strict=True)
            statuses = [run(k, fuel=self._fuel, memory=own).status for k, own in pairs]
        for words, part, result in written:
            words[part] = result
        ended = zip(work.instances, statuses, strict=True)
        return {instance: status for instance, status in ended if status is not Status.RETURNED}


class InterpDevice(Device):
    name = "interp"

    def version(self) -> str:
        return "the reference interpreter"

    def compile(self, modules: Sequence[Module], passes: Passes = STANDARD) -> list[Kernel]:
        return [_InterpretedKernel(module, self.limits.fuel) for module in modules]

    def allocate(self, size: int) -> Memory:
        return InterpMemory(size)
