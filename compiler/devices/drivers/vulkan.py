"""Runs a SPIR-V compute shader on a Vulkan driver, with the standard library alone.

wgpu would translate the module through naga first, and naga's bugs would pass for the tool's.
This file is also copied into reproducers, which must run with nothing installed.
"""

import ctypes
import ctypes.util
import struct
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

# Values of VkStructureType.
_APPLICATION, _INSTANCE, _QUEUE, _DEVICE, _SUBMIT, _MEMORY = range(6)
_BUFFER, _SHADER_MODULE, _SHADER_STAGE, _COMPUTE_PIPELINE, _PIPELINE_LAYOUT = 12, 16, 18, 29, 30
_SET_LAYOUT, _DESCRIPTOR_POOL, _DESCRIPTOR_SET, _WRITE_SET = 32, 33, 34, 35
_COMMAND_POOL, _COMMAND_BUFFER, _BEGIN, _MEMORY_BARRIER = 39, 40, 42, 46
_PROPERTIES_2, _SUBGROUP_PROPERTIES, _DRIVER_PROPERTIES = 1000059001, 1000094000, 1000196000
_SIZE_CONTROL_FEATURES, _RECONVERGENCE_FEATURES = 1000225002, 1000434000

_FEATURES_2, _FEATURES_BY_VERSION = 1000059000, {1: 49, 2: 51, 3: 53}

_STORAGE_AND_UNIFORM_USAGE = 0x30
_SHADER_WRITE, _HOST_READ, _AFTER_COMPUTE, _BEFORE_HOST = 0x40, 0x2000, 0x800, 0x4000
_COMPUTE_STAGE, _COMPUTE_QUEUE, _VISIBLE_AND_COHERENT = 0x20, 2, 6
UNIFORM_BUFFER, STORAGE_BUFFER = 6, 7
_SHADER_INT64 = 40  # its position in VkPhysicalDeviceFeatures
_NAME, _STAGE_BUFFERS = 20, 372  # their offsets in VkPhysicalDeviceProperties
_LIMITS = {  # and those of the limits that a captured shader may exceed
    "api_version": 0,
    "uniform_bytes": 320,
    "push_constant_bytes": 328,
    "sets": 360,
    "uniform_buffers": 368,
    "storage_buffers": _STAGE_BUFFERS,
    "shared_bytes": 512,
    "invocations": 528,
    "x": 532,
    "y": 536,
    "z": 540,
}
_DRIVER_INFO = 276  # its offset in VkPhysicalDeviceDriverProperties
_EXTENSION_BYTES = 260  # the size of a VkExtensionProperties
_WHOLE_SIZE = (1 << 64) - 1
_VULKAN_1_3 = 1 << 22 | 3 << 12
_RECONVERGENCE = b"KHR_shader_maximal_reconvergence"
_SUBGROUP_OPERATIONS = 0b11111  # basic, vote, arithmetic, ballot and shuffle
_FULL_SUBGROUPS = 2

# Numbers of SPIR-V.
_HEADER_WORDS = 5
_OP_EXTENSION, _OP_ENTRY_POINT, _OP_EXECUTION_MODE, _OP_CAPABILITY = 10, 15, 16, 17
_GL_COMPUTE = 5
_LOCAL_SIZE, _GROUP_NON_UNIFORM, _MAXIMALLY_RECONVERGES = 17, 61, 6023

Slot = tuple[int, int, int]
"""A buffer's descriptor set, its binding, and `UNIFORM_BUFFER` or `STORAGE_BUFFER`."""


class Driver:
    """Runs shaders on one Vulkan device.

    It lays out Vulkan's structures with `struct`. The first field of most is their `sType`.

    With the `interface` "direct", a shader takes no work list. Its buffers are bound from 0, and
    its instance is its thread's id. Each thread is then given a workgroup of its own.

    With "capture", it runs any compute shader by `load_shader` and `run_shader`. Every feature that
    the device has is then enabled, and `features` lists them: Vulkan 1.0's, then 1.1's and so on.
    """

    def __init__(self, choose: Callable[[Sequence[str]], int], interface: str = "") -> None:
        self._is_direct = interface == "direct"
        try:
            self._library = ctypes.CDLL("libvulkan.so.1")
        except OSError:
            found = ctypes.util.find_library("vulkan")
            if found is None:
                raise RuntimeError("no Vulkan loader") from None
            self._library = ctypes.CDLL(found)
        self._kept: list[ctypes.Array[ctypes.c_char]] = []
        self._loaded = ExitStack()
        application = self._pack("IPPIPII", _APPLICATION, 0, 0, 0, 0, 0, _VULKAN_1_3)
        about = self._pack("IPIPIPIP", _INSTANCE, 0, 0, application, 0, 0, 0, 0)
        instance = self._call_for_handle("vkCreateInstance", about, 0)
        adapters = [row[0] for row in self._list("vkEnumeratePhysicalDevices", instance, "P")]
        physical = adapters[choose([self._properties(each)[1] for each in adapters])]
        self.name, self.version, self.most_buffers = self._properties(physical)
        families = self._list("vkGetPhysicalDeviceQueueFamilyProperties", physical, "6I")
        self._family = next(k for k, row in enumerate(families) if row[0] & _COMPUTE_QUEUE)
        features, memory = self._pack("256x"), self._pack("1024x")
        self._call("vkGetPhysicalDeviceFeatures", physical, features)
        self._call("vkGetPhysicalDeviceMemoryProperties", physical, memory)
        self.has_u64 = bool(_read("55I", features)[_SHADER_INT64])
        count, *types = _read("65I", memory)
        self._memory_flags = types[: 2 * count : 2]
        queue = self._pack("IPIIIP", _QUEUE, 0, 0, self._family, 1, self._pack("f", 1.0))
        self.subgroup_size, wanted = self._subgroups(physical)
        """The subgroup size is 0 unless the driver promises which invocations run together."""
        extensions = 1 if wanted else 0
        if interface == "capture":
            wanted = self._every_feature(physical, _read("55I", features))
        names = self._pack("P", self._pack("64s", b"VK_" + _RECONVERGENCE))
        about = self._pack(
            "IPIIPIPIPP", _DEVICE, wanted, 0, 1, queue, 0, 0, extensions, names, features
        )
        self._device = self._call_for_handle("vkCreateDevice", physical, about, 0)
        handle = self._pack("P", 0)
        self._call("vkGetDeviceQueue", self._device, self._family, 0, handle)
        (self._queue,) = _read("P", handle)

    def load(self, code: bytes, count: int) -> tuple[int, ...]:
        """Returns a pipeline that lasts until the next is loaded."""
        self._loaded.close()
        return self.pipeline(self._loaded, code, count)

    def pipeline(self, cleanup: ExitStack, code: bytes, count: int) -> tuple[int, ...]:
        """Returns a pipeline, its layout, its descriptor set's layout, and its workgroup size."""
        entry = _entry_name(code)
        code, size, flags = _prepared(_one_thread_per_group(code) if self._is_direct else code)
        return *self._pipeline(cleanup, code, entry, _in_one_set(count), 0, flags), size

    def dispatch(
        self, pipeline: tuple[int, ...], buffers: Sequence[Sequence[int]]
    ) -> list["array[int]"]:
        """Runs a pipeline, and returns every buffer's words afterwards. The very first word is the
        number of threads."""
        *handles, group_size = pipeline
        groups = max(1, (buffers[0][0] + group_size - 1) // group_size)
        slots = _in_one_set(len(buffers))
        if self._is_direct:
            slots.insert(0, slots.pop())  # the work list goes where nothing reads it
        contents = [array("I", words).tobytes() for words in buffers]
        return [array("I", data) for data in self.run_shader(handles, slots, contents, b"", groups)]

    def load_shader(
        self, code: bytes, entry: str, slots: Sequence[Slot], push_bytes: int
    ) -> tuple[int, ...]:
        """Returns a pipeline of a shader as it is, which lasts until the next is loaded."""
        self._loaded.close()
        name = _entry_name(code, entry.encode())
        return self._pipeline(self._loaded, code, name, slots, push_bytes, 0)

    def run_shader(
        self,
        pipeline: Sequence[int],
        slots: Sequence[Slot],
        contents: Sequence[bytes],
        push_constants: bytes,
        *groups: int,
    ) -> list[bytes]:
        """Dispatches so many workgroups, and returns what the buffer in each slot then holds."""
        handle, layout, *set_layouts = pipeline
        with ExitStack() as cleanup:
            cleanup.callback(self._kept.clear)
            made = [self._buffer(cleanup, data) for data in contents]
            sets = self._descriptors(cleanup, set_layouts, slots, [buffer for buffer, _ in made])
            commands = self._begin(cleanup)
            self._call("vkCmdBindPipeline", commands, 1, handle)
            bound = self._pack("Q" * len(sets), *sets)
            self._call("vkCmdBindDescriptorSets", commands, 1, layout, 0, len(sets), bound, 0, 0)
            if size := len(push_constants):
                pushed = self._pack(f"{size}s", push_constants)
                self._call("vkCmdPushConstants", commands, layout, _COMPUTE_STAGE, 0, size, pushed)
            self._call("vkCmdDispatch", commands, *(*groups, 1, 1)[:3])
            self._submit(commands)
            return [
                ctypes.string_at(address, len(data))
                for data, (_, address) in zip(contents, made, strict=True)
            ]

    def _pipeline(
        self,
        cleanup: ExitStack,
        code: bytes,
        entry: bytes,
        slots: Sequence[Slot],
        push_bytes: int,
        flags: int,
    ) -> tuple[int, ...]:
        """Returns a pipeline, its layout, and the layout of each descriptor set."""
        set_layouts = []
        for number in range(max((set_ for set_, _, _ in slots), default=0) + 1):
            rows = [(at, kind, 1, _COMPUTE_STAGE, 0) for set_, at, kind in slots if set_ == number]
            bindings = self._pack("IIIIP" * len(rows), *(field for row in rows for field in row))
            fields = (_SET_LAYOUT, 0, 0, len(rows), bindings)
            set_layouts.append(self._create(cleanup, "DescriptorSetLayout", "IPIIP", *fields))
        sets = len(set_layouts), self._pack("Q" * len(set_layouts), *set_layouts)
        ranges = 1 if push_bytes else 0, self._pack("III", _COMPUTE_STAGE, 0, push_bytes)
        layout = self._create(
            cleanup, "PipelineLayout", "IPIIPIP", _PIPELINE_LAYOUT, 0, 0, *sets, *ranges
        )
        words = self._pack(f"{len(code)}s", code)
        shader = self._create(
            cleanup, "ShaderModule", "IPIQP", _SHADER_MODULE, 0, 0, len(code), words
        )
        name = self._pack(f"{len(entry) + 1}s", entry)
        stage = (_SHADER_STAGE, 0, flags, _COMPUTE_STAGE, shader, name, 0)
        about = self._pack("IPI0P IPIIQPP QQi", _COMPUTE_PIPELINE, 0, 0, *stage, layout, 0, -1)
        pipeline = self._call_for_handle("vkCreateComputePipelines", self._device, 0, 1, about, 0)
        cleanup.callback(self._call, "vkDestroyPipeline", self._device, pipeline, 0)
        return pipeline, layout, *set_layouts

    def _every_feature(self, physical: int, core: tuple[int, ...]) -> int:
        """Notes the device's limits and features, and returns the chain that enables these."""
        group = self._pack("IP16x", _SUBGROUP_PROPERTIES, 0)
        outer = self._pack("IP1024x", _PROPERTIES_2, group)
        self._call("vkGetPhysicalDeviceProperties2", physical, outer)
        properties = outer + struct.calcsize("IP")
        self.limits = {name: _read("I", properties + at)[0] for name, at in _LIMITS.items()}
        self.any_subgroup_size, stages, operations = _read("IPIII", group)[2:]
        self.subgroup_operations = operations if _has_all(stages, _COMPUTE_STAGE) else 0
        chain = self._pack("IPI", _RECONVERGENCE_FEATURES, 0, 1) if self.subgroup_size else 0
        minor, parts = min(self.limits["api_version"], _VULKAN_1_3) >> 12 & 0x3FF, []
        for version, type_ in _FEATURES_BY_VERSION.items():
            if minor >= max(version, 2):  # the structure for 1.1 came with 1.2
                chain = self._pack("IP256x", type_, chain)
                parts.append(chain)
        self._call(
            "vkGetPhysicalDeviceFeatures2", physical, self._pack("IP256x", _FEATURES_2, chain)
        )
        self.features = (core, *(_read("IP64I", part)[2:] for part in parts))
        return chain

    def _properties(self, physical: int) -> tuple[str, str, int]:
        """Returns an adapter's name, that with its driver's version, and its limit on buffers."""
        properties = self._pack("1024x")
        self._call("vkGetPhysicalDeviceProperties", physical, properties)
        name = ctypes.string_at(properties + _NAME).decode(errors="replace")
        driver = self._pack("IP520x", _DRIVER_PROPERTIES, 0)
        outer = self._pack("IP1024x", _PROPERTIES_2, driver)
        self._call("vkGetPhysicalDeviceProperties2", physical, outer)
        release = ctypes.string_at(driver + _DRIVER_INFO).decode(errors="replace")
        version = ", ".join(filter(None, (name, release.partition(" (")[0])))
        return name, version, _read("I", properties + _STAGE_BUFFERS)[0]

    def _subgroups(self, physical: int) -> tuple[int, int]:
        """Returns the subgroup size, and the features to enable. Both are 0 if any is missing."""
        count, group = self._pack("I", 0), self._pack("IP16x", _SUBGROUP_PROPERTIES, 0)
        self._call("vkEnumerateDeviceExtensionProperties", physical, 0, count, 0)
        names = self._pack(f"{_EXTENSION_BYTES * _read('I', count)[0]}x")
        self._call("vkEnumerateDeviceExtensionProperties", physical, 0, count, names)
        if _RECONVERGENCE not in ctypes.string_at(names, _EXTENSION_BYTES * _read("I", count)[0]):
            return 0, 0
        outer = self._pack("IP1024x", _PROPERTIES_2, group)
        self._call("vkGetPhysicalDeviceProperties2", physical, outer)
        version, (size, stages, operations) = _read("IPI", outer)[2], _read("IPIII", group)[2:]
        is_usable = _has_all(operations, _SUBGROUP_OPERATIONS) and _has_all(stages, _COMPUTE_STAGE)
        if version < _VULKAN_1_3 or not is_usable:
            return 0, 0
        # The extension requires its feature, and Vulkan 1.3 `computeFullSubgroups`.
        return size, self._pack(
            "IPI", _RECONVERGENCE_FEATURES, self._pack("IPII", _SIZE_CONTROL_FEATURES, 0, 0, 1), 1
        )

    def _buffer(self, cleanup: ExitStack, data: bytes) -> tuple[int, int]:
        """Makes a buffer. Returns its handle, and the address at which it is mapped."""
        fields = (_BUFFER, 0, 0, len(data), _STORAGE_AND_UNIFORM_USAGE, 0, 0, 0)
        buffer = self._create(cleanup, "Buffer", "IPIQIIIP", *fields)
        needs = self._pack("24x")
        self._call("vkGetBufferMemoryRequirements", self._device, buffer, needs)
        size, _, allowed = _read("QQI", needs)
        kind = next(
            k
            for k, flags in enumerate(self._memory_flags)
            if _has_all(allowed, 1 << k) and _has_all(flags, _VISIBLE_AND_COHERENT)
        )
        about = self._pack("IPQI", _MEMORY, 0, size, kind)
        memory = self._call_for_handle("vkAllocateMemory", self._device, about, 0)
        cleanup.callback(self._call, "vkFreeMemory", self._device, memory, 0)
        self._call_checked("vkBindBufferMemory", self._device, buffer, memory, 0)
        address = self._call_for_handle("vkMapMemory", self._device, memory, 0, size, 0)
        ctypes.memmove(address, data, len(data))
        return buffer, address

    def _descriptors(
        self,
        cleanup: ExitStack,
        layouts: Sequence[int],
        slots: Sequence[Slot],
        buffers: Sequence[int],
    ) -> list[int]:
        """Returns a descriptor set for each layout, with each buffer in its slot."""
        most = len(slots) + 1
        sizes = self._pack("4I", STORAGE_BUFFER, most, UNIFORM_BUFFER, most)
        fields = (_DESCRIPTOR_POOL, 0, 0, len(layouts), 2, sizes)
        pool, sets = self._create(cleanup, "DescriptorPool", "IPIIIP", *fields), []
        for layout in layouts:
            about = self._pack("IPQIP", _DESCRIPTOR_SET, 0, pool, 1, self._pack("Q", layout))
            sets.append(self._call_for_handle("vkAllocateDescriptorSets", self._device, about))
        for (set_, at, kind), buffer in zip(slots, buffers, strict=True):
            whole = self._pack("QQQ", buffer, 0, _WHOLE_SIZE)
            write = self._pack("IPQIIIIPPP", _WRITE_SET, 0, sets[set_], at, 0, 1, kind, 0, whole, 0)
            self._call("vkUpdateDescriptorSets", self._device, 1, write, 0, 0)
        return sets

    def _begin(self, cleanup: ExitStack) -> int:
        """Returns a command buffer that is ready for commands."""
        pool = self._create(cleanup, "CommandPool", "IPII", _COMMAND_POOL, 0, 0, self._family)
        about = self._pack("IPQII", _COMMAND_BUFFER, 0, pool, 0, 1)
        commands = self._call_for_handle("vkAllocateCommandBuffers", self._device, about)
        self._call_checked("vkBeginCommandBuffer", commands, self._pack("IPIP", _BEGIN, 0, 0, 0))
        return commands

    def _submit(self, commands: int) -> None:
        """Runs a command buffer, and waits until the host can read what it wrote."""
        to_host = self._pack("IPII", _MEMORY_BARRIER, 0, _SHADER_WRITE, _HOST_READ)
        barrier = (_AFTER_COMPUTE, _BEFORE_HOST, 0, 1, to_host, 0, 0, 0, 0)
        self._call("vkCmdPipelineBarrier", commands, *barrier)
        self._call_checked("vkEndCommandBuffer", commands)
        about = self._pack("IPIPPIPIP", _SUBMIT, 0, 0, 0, 0, 1, self._pack("P", commands), 0, 0)
        self._call_checked("vkQueueSubmit", self._queue, 1, about, 0)
        self._call_checked("vkQueueWaitIdle", self._queue)

    def _pack(self, layout: str, *fields: object) -> int:
        """Returns the address of a new structure, which lasts until the next dispatch ends."""
        self._kept.append(ctypes.create_string_buffer(struct.pack(layout + "0P", *fields)))
        return ctypes.addressof(self._kept[-1])

    def _call(self, function: str, *arguments: int) -> int:
        """Calls a Vulkan function. Every argument is a number, a handle or an address."""
        result: int = getattr(self._library, function)(*map(ctypes.c_uint64, arguments))
        return result

    def _call_checked(self, function: str, *arguments: int) -> None:
        if (result := self._call(function, *arguments)) < 0:
            raise RuntimeError(f"{function} failed with VkResult {result}")

    def _call_for_handle(self, function: str, *arguments: int) -> int:
        """Calls a function whose last parameter receives a handle, and returns that."""
        handle = self._pack("Q", 0)
        self._call_checked(function, *arguments, handle)
        return _read("Q", handle)[0]

    def _create(self, cleanup: ExitStack, thing: str, layout: str, *fields: int) -> int:
        """Calls `vkCreate<thing>` on a structure, and has `cleanup` destroy what it made."""
        handle = self._call_for_handle(
            f"vkCreate{thing}", self._device, self._pack(layout, *fields), 0
        )
        cleanup.callback(self._call, f"vkDestroy{thing}", self._device, handle, 0)
        return handle

    def _list(self, function: str, owner: int, layout: str) -> list[tuple[int, ...]]:
        """Calls a function that enumerates, once for the count and once for the rows."""
        count = self._pack("I", 0)
        self._call(function, owner, count, 0)
        size, (length,) = struct.calcsize(layout), _read("I", count)
        rows = self._pack(f"{size * length}x")
        self._call(function, owner, count, rows)
        return [_read(layout, rows + size * k) for k in range(length)]


def _in_one_set(count: int) -> list[Slot]:
    return [(0, binding, STORAGE_BUFFER) for binding in range(count)]


def _instructions(words: "array[int]") -> Iterator[tuple[int, int, int]]:
    """Gives each instruction's opcode, and the positions at which it starts and ends."""
    at = _HEADER_WORDS
    while at < len(words):
        length, opcode = divmod(words[at], 1 << 16)
        if not length:
            return
        yield opcode, at, at + length
        at += length


def _entry_name(code: bytes, wanted: bytes = b"main") -> bytes:
    """Returns the name of the compute entry point. Of several, that is the wanted one."""
    words, names = array("I", code), []
    for opcode, start, end in _instructions(words):
        if opcode == _OP_ENTRY_POINT and words[start + 1] == _GL_COMPUTE:
            names.append(words[start + 3 : end].tobytes().partition(b"\0")[0])
    if len(names) != 1 and wanted not in names:
        raise RuntimeError(
            f"the shader has {len(names)} compute entry points, and none is {wanted.decode()}"
        )
    return names[0] if len(names) == 1 else wanted


def _one_thread_per_group(code: bytes) -> bytes:
    words = array("I", code)
    for opcode, start, _ in _instructions(words):
        if opcode == _OP_EXECUTION_MODE and words[start + 2] == _LOCAL_SIZE:
            words[start + 3] = 1
    return words.tobytes()


def _prepared(code: bytes) -> tuple[bytes, int, int]:
    """Returns the shader, its workgroup size and its stage's flags.

    One that uses subgroups gets full ones and maximal reconvergence, which an older glslang has no
    way to ask for.
    """
    words, size, uses_subgroups = array("I", code), 1, False
    end_of_last: dict[int, int] = {}  # for each opcode
    entry_of_mode: dict[int, int] = {}
    for opcode, at, end in _instructions(words):
        end_of_last[opcode] = end
        if opcode == _OP_CAPABILITY:
            uses_subgroups |= words[at + 1] == _GROUP_NON_UNIFORM
        elif opcode == _OP_EXECUTION_MODE:
            entry, mode = words[at + 1], words[at + 2]
            entry_of_mode[mode] = entry
            if mode == _LOCAL_SIZE:
                size = words[at + 3]
    if _LOCAL_SIZE not in entry_of_mode:
        return code, 64, 0
    if uses_subgroups and _MAXIMALLY_RECONVERGES not in entry_of_mode:
        # The later place comes first, so that the earlier one does not move it.
        mode_operands = (entry_of_mode[_LOCAL_SIZE], _MAXIMALLY_RECONVERGES)
        _insert(words, end_of_last[_OP_EXECUTION_MODE], _OP_EXECUTION_MODE, mode_operands)
        name = array("I", b"SPV_KHR_maximal_reconvergence\0\0\0")
        _insert(words, end_of_last[_OP_CAPABILITY], _OP_EXTENSION, name)
    return words.tobytes(), size, _FULL_SUBGROUPS if uses_subgroups else 0


def _insert(words: "array[int]", at: int, opcode: int, operands: Sequence[int]) -> None:
    """Inserts a SPIR-V instruction, whose first word holds its length and its opcode."""
    words[at:at] = array("I", [(1 + len(operands)) << 16 | opcode, *operands])


def _has_all(flags: int, wanted: int) -> bool:
    return flags & wanted == wanted


def _read(layout: str, address: int) -> tuple[int, ...]:
    return struct.unpack(layout, ctypes.string_at(address, struct.calcsize(layout)))
