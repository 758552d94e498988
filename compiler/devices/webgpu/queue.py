"""Launches shaders through wgpu, and reads their buffers back.

A scheduler makes thousands of small launches and reads a little after each, and every call into
wgpu is dear. So a launch brings back what is about to be read in its own submission.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..base import BeyondLimits, DeviceLost, Memory, Words, Work
from ..drivers.webgpu import ComputePipeline, Driver

_LARGEST_MIRROR = 1 << 18
"""The most words of a buffer that a launch brings back. A larger one is read in parts, as they are
asked for."""


@contextmanager
def errors_as(kind: Callable[[str], Exception]) -> Iterator[None]:
    """Raises wgpu's errors as `kind`, or as `DeviceLost` if they say that the device is lost."""
    import wgpu

    try:
        yield
    except (wgpu.GPUError, wgpu.GPUPipelineError, RuntimeError) as error:
        message = str(error.__cause__ or error).strip()
        if "device is lost" in message.lower():
            raise DeviceLost(message) from None
        raise kind(message) from None


class WgpuMemory(Memory):
    """A storage buffer, with a copy on the host where a launch has brought one back."""

    def __init__(self, driver: Driver, size: int) -> None:
        if 4 * size > driver.gpu.limits["max-storage-buffer-binding-size"]:
            raise BeyondLimits(f"this adapter cannot bind {size:,} words; use fewer instances")
        super().__init__(size)
        self._queue = driver.gpu.queue
        self.buffer = driver.allocate(size)
        self.mirror: Words | None = None
        """The host's copy, until anything may have changed the words."""

    def _read(self, start: int, count: int) -> Words:
        if self.mirror is not None:
            return self.mirror[start : start + count]
        words = array("I")
        with errors_as(DeviceLost):
            words.frombytes(self._queue.read_buffer(self.buffer, 4 * start, 4 * count))
        return words

    def _write(self, words: Words, start: int) -> None:
        self.mirror = None
        self._queue.write_buffer(self.buffer, 4 * start, words)


class BoundPipeline:
    """A compiled shader, and the bindings of its last launch, which the next tends to share."""

    def __init__(self, pipeline: ComputePipeline) -> None:
        self.pipeline = pipeline
        self._bound: list[WgpuMemory] = []
        self._group = None

    def bind(self, driver: Driver, memory: list[WgpuMemory]) -> Any:
        if memory != self._bound:
            self._group = driver.bind(self.pipeline, [each.buffer for each in memory])
            self._bound = memory
        return self._group


class Queue:
    """Submits each launch together with the copies that bring its results back."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self._gpu = driver, driver.gpu
        self._listing = WgpuMemory(driver, 0)
        self._staging: Any = None

    def launch(
        self, shader: BoundPipeline, work: Work, memory: Sequence[Memory], wanted: Sequence[Memory]
    ) -> None:
        """Runs the shader to its end. `wanted` is the part of `memory` that the host reads next."""
        driver, listing, threads = self._driver, work.encoded(), len(work.instances)
        most_groups = self._gpu.limits["max-compute-workgroups-per-dimension"]
        if threads > most_groups * shader.pipeline.workgroup_size:
            raise BeyondLimits(f"this adapter cannot launch {threads:,} threads")
        if self._listing.size < len(listing):
            self._listing = WgpuMemory(driver, 2 * len(listing))
        bound = [each for each in (self._listing, *memory) if isinstance(each, WgpuMemory)]
        for each in bound:
            each.mirror = None
        with errors_as(DeviceLost):
            self._listing.write(listing)
            encoder = driver.record(shader.pipeline, shader.bind(driver, bound), threads)
            self._submit(encoder, [m for m in bound if m in wanted and m.size <= _LARGEST_MIRROR])

    def _submit(self, encoder: Any, mirrored: list[WgpuMemory]) -> None:
        """Submits the commands, and fills the host's copy of each memory in `mirrored`."""
        size = sum(4 * each.size for each in mirrored)
        if size and (self._staging is None or self._staging.size < size):
            self._staging = self._gpu.create_buffer(size=2 * size, usage="MAP_READ|COPY_DST")
        offset = 0
        for each in mirrored:
            encoder.copy_buffer_to_buffer(each.buffer, 0, self._staging, offset, 4 * each.size)
            offset += 4 * each.size
        self._gpu.queue.submit([encoder.finish()])
        if not size:
            return
        self._staging.map_sync("READ", 0, size)
        words = array("I")
        words.frombytes(self._staging.read_mapped(0, size, copy=False))
        self._staging.unmap()
        for each in mirrored:
            each.mirror, words = words[: each.size], words[each.size :]
