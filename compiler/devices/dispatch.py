"""The input and output buffers of one dispatch, as the interpreter would start with them."""

from array import array
from collections.abc import Mapping, Sequence
from functools import lru_cache

from ..ir import Buffer, Role
from ..oracle.interpreter import Status
from ..oracle.memory import initial_word
from .base import Device, Kernel, Memory, Words, Work


@lru_cache(maxsize=64)
def initial_words(role: Role, seed: int, instances: int, length: int) -> Words:
    """Returns a buffer's words at the start, for all instances. Callers share them, and must not
    change them."""
    indices = range(length)
    if role is not Role.INPUT:
        return array("I", [initial_word(role, seed, 0, k) for k in indices]) * instances
    return array("I", [initial_word(role, seed, i, k) for i in range(instances) for k in indices])


def bind(
    device: Device, buffers: Sequence[Buffer], instances: int, seed: int = 0
) -> dict[str, Memory]:
    """Returns fresh memory for each input and output. Frames are left to the caller."""
    return {
        buffer.name: device.upload(initial_words(buffer.role, seed, instances, buffer.length))
        for buffer in buffers
        if buffer.role is not Role.FRAME
    }


def outputs(buffers: Sequence[Buffer], memory: Mapping[str, Memory]) -> dict[str, Words]:
    """Reads each output buffer back from the device."""
    return {b.name: memory[b.name].read() for b in buffers if b.role is Role.OUTPUT}


def dispatch(
    device: Device,
    kernel: Kernel,
    instances: int,
    seed: int = 0,
    only: Sequence[int] | None = None,
) -> tuple[dict[str, Words], dict[int, Status]]:
    """Launches every instance, or `only` some. Returns the outputs, and the status of each instance
    that did not return."""
    memory = bind(device, kernel.buffers, instances, seed)
    for buffer in kernel.buffers:
        if buffer.role is Role.FRAME:
            memory[buffer.name] = device.allocate(instances * buffer.length)
    work = Work(range(instances) if only is None else only, None, 1, instances)
    statuses = kernel.launch(work, memory)
    return outputs(kernel.buffers, memory), statuses
