"""Runs a SPIR-V compute shader on a Vulkan driver, with the standard library alone.

wgpu would translate the module through naga first, and naga's bugs would pass for the tool's.
This file is also copied into reproducers, which must run with nothing installed.
"""

import ctypes
import ctypes.util
import struct
from array import array
from collections.abc import Sequence
from contextlib import ExitStack

_STORAGE_BUFFER, _COMPUTE_STAGE, _COMPUTE_QUEUE, _VISIBLE_AND_COHERENT = 7, 0x20, 2, 6
_SHADER_INT64 = 40  # its position in VkPhysicalDeviceFeatures
_NAME, _STAGE_BUFFERS = 20, 372  # their offsets in VkPhysicalDeviceProperties
_DRIVER_INFO = 276  # its offset in VkPhysicalDeviceDriverProperties
_VULKAN_1_3 = 1 << 22 | 3 << 12
_RECONVERGENCE = b"KHR_shader_maximal_reconvergence"
_SUBGROUP_OPERATIONS = 0b11111  # basic, vote, arithmetic, ballot and shuffle
_FULL_SUBGROUPS = 2
_OP_EXTENSION, _OP_EXECUTION_MODE, _OP_CAPABILITY = 10, 16, 17
_LOCAL_SIZE, _GROUP_NON_UNIFORM, _MAXIMALLY_RECONVERGES = 17, 61, 6023


class VulkanError(RuntimeError):
    pass


class Vulkan:
    """`adapter` is a device's position, or part of its `version`. `struct` lays out structures."""

    def __init__(self, adapter: str) -> None:
        try:
            self._library = ctypes.CDLL("libvulkan.so.1")
        except OSError:
            found = ctypes.util.find_library("vulkan")
            if found is None:
                raise VulkanError("no Vulkan loader") from None
            self._library = ctypes.CDLL(found)
        self._kept: list[ctypes.Array[ctypes.c_char]] = []
        self._loaded = ExitStack()
        application = self._pack("IPPIPII", 0, 0, 0, 0, 0, 0, _VULKAN_1_3)
        about = self._pack("IPIPIPIP", 1, 0, 0, application, 0, 0, 0, 0)
        physical = self._choose(self._make("vkCreateInstance", about, 0), adapter)
        families = self._list("vkGetPhysicalDeviceQueueFamilyProperties", physical, "6I")
        self._family = next(k for k, row in enumerate(families) if row[0] & _COMPUTE_QUEUE)
        features, memory = self._pack("256x"), self._pack("1024x")
        self._do("vkGetPhysicalDeviceFeatures", physical, features)
        self._do("vkGetPhysicalDeviceMemoryProperties", physical, memory)
        self.has_u64 = bool(_read("55I", features)[_SHADER_INT64])
        count, *types = _read("65I", memory)
        self._memory_flags = types[: 2 * count : 2]
        queue = self._pack("IPIIIP", 2, 0, 0, self._family, 1, self._pack("f", 1.0))
        self.subgroup_size, wanted = self._subgroups(physical)
        """0 unless it promises which invocations run a subgroup operation together."""
        names = self._pack("P", self._pack("64s", b"VK_" + _RECONVERGENCE))
        about = self._pack(
            "IPIIPIPIPP", 3, wanted, 0, 1, queue, 0, 0, bool(wanted), names, features
        )
        self._device = self._make("vkCreateDevice", physical, about, 0)
        handle = self._pack("P", 0)
        self._do("vkGetDeviceQueue", self._device, self._family, 0, handle)
        (self._queue,) = _read("P", handle)

    def load(self, code: bytes, count: int) -> tuple[int, ...]:
        """A pipeline that lasts until the next is loaded."""
        self._loaded.close()
        return self.pipeline(self._loaded, code, count)

    def pipeline(self, cleanup: ExitStack, code: bytes, count: int) -> tuple[int, ...]:
        """With so many buffers: the pipeline, its layout, its set's, and the workgroup's size."""
        code, size, flags = _prepared(code)
        rows = [field for k in range(count) for field in (k, _STORAGE_BUFFER, 1, _COMPUTE_STAGE, 0)]
        bindings = self._pack("IIIIP" * count, *rows)
        set_layout = self._own(cleanup, "DescriptorSetLayout", "IPIIP", 32, 0, 0, count, bindings)
        layouts = self._pack("Q", set_layout)
        layout = self._own(cleanup, "PipelineLayout", "IPIIPIP", 30, 0, 0, 1, layouts, 0, 0)
        words = self._pack(f"{len(code)}s", code)
        shader = self._own(cleanup, "ShaderModule", "IPIQP", 16, 0, 0, len(code), words)
        stage = (18, 0, flags, _COMPUTE_STAGE, shader, self._pack("5s", b"main"), 0)
        about = self._pack("IPI0P IPIIQPP QQi", 29, 0, 0, *stage, layout, 0, -1)
        pipeline = self._make("vkCreateComputePipelines", self._device, 0, 1, about, 0)
        cleanup.callback(self._do, "vkDestroyPipeline", self._device, pipeline, 0)
        return pipeline, layout, set_layout, size

    def dispatch(
        self, pipeline: tuple[int, ...], buffers: Sequence[Sequence[int]]
    ) -> list["array[int]"]:
        """Gives every buffer's words afterwards. The very first word is the number of threads."""
        groups = max(1, -(-buffers[0][0] // pipeline[3]))
        with ExitStack() as cleanup:
            cleanup.callback(self._kept.clear)
            made = [self._buffer(cleanup, words) for words in buffers]
            bound = self._descriptors(cleanup, pipeline[2], [handle for handle, _ in made])
            submission = self._record(cleanup, pipeline[0], pipeline[1], bound, groups)
            self._try("vkQueueSubmit", self._queue, 1, submission, 0)
            self._try("vkQueueWaitIdle", self._queue)
            return [
                array("I", ctypes.string_at(address, 4 * len(words)))
                for words, (_, address) in zip(buffers, made, strict=True)
            ]

    def _choose(self, instance: int, adapter: str) -> int:
        for k, (physical,) in enumerate(self._list("vkEnumeratePhysicalDevices", instance, "P")):
            properties = self._pack("1024x")
            self._do("vkGetPhysicalDeviceProperties", physical, properties)
            self.name = ctypes.string_at(properties + _NAME).decode(errors="replace")
            (self.most_buffers,) = _read("I", properties + _STAGE_BUFFERS)
            driver = self._pack("IP520x", 1000196000, 0)  # VkPhysicalDeviceDriverProperties
            outer = self._pack("IP1024x", 1000059001, driver)
            self._do("vkGetPhysicalDeviceProperties2", physical, outer)
            release = ctypes.string_at(driver + _DRIVER_INFO).decode(errors="replace")
            self.version = ", ".join(filter(None, (self.name, release.partition(" (")[0])))
            if adapter == str(k) or (len(adapter) != 1 and adapter.lower() in self.version.lower()):
                return physical
        raise VulkanError(f"no Vulkan adapter matches {adapter!r}")

    def _subgroups(self, physical: int) -> tuple[int, int]:
        """Their size, and the features to enable. Both are 0 if anything is missing."""
        count, group = self._pack("I", 0), self._pack("IP16x", 1000094000, 0)
        self._do("vkEnumerateDeviceExtensionProperties", physical, 0, count, 0)
        names = self._pack(f"{260 * _read('I', count)[0]}x")
        self._do("vkEnumerateDeviceExtensionProperties", physical, 0, count, names)
        if _RECONVERGENCE not in ctypes.string_at(names, 260 * _read("I", count)[0]):
            return 0, 0
        outer = self._pack("IP1024x", 1000059001, group)
        self._do("vkGetPhysicalDeviceProperties2", physical, outer)
        version, (size, stages, operations) = _read("IPI", outer)[2], _read("IPIII", group)[2:]
        if version < _VULKAN_1_3 or ~operations & _SUBGROUP_OPERATIONS or ~stages & _COMPUTE_STAGE:
            return 0, 0
        # The extension requires its feature, and Vulkan 1.3 `computeFullSubgroups`.
        return size, self._pack("IPI", 1000434000, self._pack("IPII", 1000225002, 0, 0, 1), 1)

    def _buffer(self, cleanup: ExitStack, words: Sequence[int]) -> tuple[int, int]:
        """Its handle, and the address at which it is mapped."""
        buffer = self._own(cleanup, "Buffer", "IPIQIIIP", 12, 0, 0, 4 * len(words), 0x20, 0, 0, 0)
        needs = self._pack("24x")
        self._do("vkGetBufferMemoryRequirements", self._device, buffer, needs)
        size, _, allowed = _read("QQI", needs)
        kind = next(
            k
            for k, flags in enumerate(self._memory_flags)
            if allowed >> k & 1 and flags & _VISIBLE_AND_COHERENT == _VISIBLE_AND_COHERENT
        )
        about = self._pack("IPQI", 5, 0, size, kind)
        memory = self._make("vkAllocateMemory", self._device, about, 0)
        cleanup.callback(self._do, "vkFreeMemory", self._device, memory, 0)
        self._try("vkBindBufferMemory", self._device, buffer, memory, 0)
        address = self._make("vkMapMemory", self._device, memory, 0, size, 0)
        ctypes.memmove(address, array("I", words).tobytes(), 4 * len(words))
        return buffer, address

    def _descriptors(self, cleanup: ExitStack, layout: int, buffers: Sequence[int]) -> int:
        """A set with binding k on buffer k."""
        sizes = self._pack("II", _STORAGE_BUFFER, len(buffers))
        pool = self._own(cleanup, "DescriptorPool", "IPIIIP", 33, 0, 0, 1, 1, sizes)
        about = self._pack("IPQIP", 34, 0, pool, 1, self._pack("Q", layout))
        bound = self._make("vkAllocateDescriptorSets", self._device, about)
        for k, buffer in enumerate(buffers):
            whole = self._pack("QQQ", buffer, 0, (1 << 64) - 1)
            write = self._pack("IPQIIIIPPP", 35, 0, bound, k, 0, 1, _STORAGE_BUFFER, 0, whole, 0)
            self._do("vkUpdateDescriptorSets", self._device, 1, write, 0, 0)
        return bound

    def _record(
        self, cleanup: ExitStack, pipeline: int, layout: int, bound: int, groups: int
    ) -> int:
        """A submission that dispatches so many workgroups."""
        pool = self._own(cleanup, "CommandPool", "IPII", 39, 0, 0, self._family)
        about = self._pack("IPQII", 40, 0, pool, 0, 1)
        commands = self._make("vkAllocateCommandBuffers", self._device, about)
        self._try("vkBeginCommandBuffer", commands, self._pack("IPIP", 42, 0, 0, 0))
        self._do("vkCmdBindPipeline", commands, 1, pipeline)
        self._do("vkCmdBindDescriptorSets", commands, 1, layout, 0, 1, self._pack("Q", bound), 0, 0)
        self._do("vkCmdDispatch", commands, groups, 1, 1)
        to_host = self._pack("IPII", 46, 0, 0x40, 0x2000)
        self._do("vkCmdPipelineBarrier", commands, 0x800, 0x4000, 0, 1, to_host, 0, 0, 0, 0)
        self._try("vkEndCommandBuffer", commands)
        return self._pack("IPIPPIPIP", 4, 0, 0, 0, 0, 1, self._pack("P", commands), 0, 0)

    def _pack(self, layout: str, *fields: object) -> int:
        """The address of a new structure, which lasts until the end of the next dispatch."""
        self._kept.append(ctypes.create_string_buffer(struct.pack(layout + "0P", *fields)))
        return ctypes.addressof(self._kept[-1])

    def _do(self, function: str, *arguments: int) -> int:
        result: int = getattr(self._library, function)(*map(ctypes.c_uint64, arguments))
        return result

    def _try(self, function: str, *arguments: int) -> None:
        if (result := self._do(function, *arguments)) < 0:
            raise VulkanError(f"{function} failed with VkResult {result}")

    def _make(self, function: str, *arguments: int) -> int:
        handle = self._pack("Q", 0)
        self._try(function, *arguments, handle)
        return _read("Q", handle)[0]

    def _own(self, cleanup: ExitStack, thing: str, layout: str, *fields: int) -> int:
        handle = self._make(f"vkCreate{thing}", self._device, self._pack(layout, *fields), 0)
        cleanup.callback(self._do, f"vkDestroy{thing}", self._device, handle, 0)
        return handle

    def _list(self, function: str, owner: int, layout: str) -> list[tuple[int, ...]]:
        count = self._pack("I", 0)
        self._do(function, owner, count, 0)
        size, (length,) = struct.calcsize(layout), _read("I", count)
        rows = self._pack(f"{size * length}x")
        self._do(function, owner, count, rows)
        return [_read(layout, rows + size * k) for k in range(length)]


def _prepared(code: bytes) -> tuple[bytes, int, int]:
    """The shader, its workgroup size and its stage's flags.

    One that uses subgroups gets full ones and maximal reconvergence, which an older glslang has no
    way to ask for.
    """
    words, at, size, uses_subgroups = array("I", code), 5, 1, False
    last: dict[int, int] = {}
    modes: dict[int, int] = {}
    while at < len(words) and (length := words[at] >> 16):
        last[opcode := words[at] & 0xFFFF] = at + length
        if opcode == _OP_CAPABILITY:
            uses_subgroups |= words[at + 1] == _GROUP_NON_UNIFORM
        elif opcode == _OP_EXECUTION_MODE:
            modes[words[at + 2]] = words[at + 1]
            size = words[at + 3] if words[at + 2] == _LOCAL_SIZE else size
        at += length
    if _LOCAL_SIZE not in modes:
        return code, 64, 0
    if uses_subgroups and _MAXIMALLY_RECONVERGES not in modes:
        name, at = array("I", b"SPV_KHR_maximal_reconvergence\0\0\0"), last[_OP_EXECUTION_MODE]
        mode = 3 << 16 | _OP_EXECUTION_MODE, modes[_LOCAL_SIZE], _MAXIMALLY_RECONVERGES
        words[at:at], at = array("I", mode), last[_OP_CAPABILITY]
        words[at:at] = array("I", [len(name) + 1 << 16 | _OP_EXTENSION]) + name
    return words.tobytes(), size, _FULL_SUBGROUPS * uses_subgroups


def _read(layout: str, address: int) -> tuple[int, ...]:
    return struct.unpack(layout, ctypes.string_at(address, struct.calcsize(layout)))


Driver = Vulkan
"""What a reproducer's `run.py` opens."""
