"""wgpu's buffers and commands.

A scheduler makes thousands of small launches and reads a little after each, and every call into
wgpu is dear. So a launch brings back what is about to be read in its own submission.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ...emit.shader import WORKGROUP_SIZE
from ..base import BeyondLimits, DeviceLost, Memory, Words, Work

_LARGEST_MIRROR = 1 << 18


@contextmanager
def errors_as(kind: Callable[[str], Exception]) -> Iterator[None]:
    import wgpu

    try:
        yield
    except (wgpu.GPUError, wgpu.GPUPipelineError) as error:
        lost = "device is lost" in str(error).lower()
        raise (DeviceLost if lost else kind)(str(error).strip()) from None


class WgpuMemory(Memory):
    def __init__(self, gpu: Any, size: int) -> None:
        if 4 * size > gpu.limits["max-storage-buffer-binding-size"]:
            raise BeyondLimits(f"this adapter cannot bind {size:,} words; use fewer instances")
        super().__init__(size)
        self._queue = gpu.queue
        self.buffer = gpu.create_buffer(size=4 * max(size, 1), usage="STORAGE|COPY_SRC|COPY_DST")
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


class Pipeline:
    """A compiled shader, and the bindings of its last launch, which the next tends to share."""

    def __init__(self, handle: Any, layout: Any) -> None:
        self.handle, self._layout = handle, layout
        self._bound: list[WgpuMemory] = []
        self._group = None

    def bind(self, gpu: Any, memory: list[WgpuMemory]) -> Any:
        if memory != self._bound:
            entries = [
                {"binding": k, "resource": {"buffer": m.buffer}} for k, m in enumerate(memory)
            ]
            self._group = gpu.create_bind_group(layout=self._layout, entries=entries)
            self._bound = memory
        return self._group


class Queue:
    def __init__(self, gpu: Any) -> None:
        self._gpu = gpu
        self._listing = WgpuMemory(gpu, 0)
        self._staging: Any = None

    def launch(
        self, pipeline: Pipeline, work: Work, memory: Sequence[Memory], wanted: Sequence[Memory]
    ) -> None:
        """`wanted` is the part of `memory` that the host will read next."""
        gpu, listing = self._gpu, work.encoded()
        groups = max(1, -(-len(work.instances) // WORKGROUP_SIZE))
        if groups > gpu.limits["max-compute-workgroups-per-dimension"]:
            raise BeyondLimits(f"this adapter cannot launch {len(work.instances):,} threads")
        if self._listing.size < len(listing):
            self._listing = WgpuMemory(gpu, 2 * len(listing))
        bound = [each for each in (self._listing, *memory) if isinstance(each, WgpuMemory)]
        for each in bound:
            each.mirror = None
        with errors_as(DeviceLost):
            self._listing.write(listing)
            encoder = gpu.create_command_encoder()
            compute = encoder.begin_compute_pass()
            compute.set_pipeline(pipeline.handle)
            compute.set_bind_group(0, pipeline.bind(gpu, bound))
            compute.dispatch_workgroups(groups)
            compute.end()
            self._submit(encoder, [m for m in bound if m in wanted and m.size <= _LARGEST_MIRROR])

    def _submit(self, encoder: Any, mirrored: list[WgpuMemory]) -> None:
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
