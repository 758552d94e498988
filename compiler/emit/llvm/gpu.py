"""Platforms on which a function is a GPU kernel."""

from ...ir import Buffer, Role
from ...recipe import ALL_SPELLINGS, Spelling
from ..shader import WORK_FIELD_STRIDE, WORK_INSTANCES, WORK_SLOT_STRIDE, WORKGROUP_SIZE
from .convergent import AMDGPU, NVPTX, VULKAN, GpuPlatform
from .function import Function
from .syntax import identifier


class Nvptx(GpuPlatform):
    """NVIDIA GPUs. `@name(ptr work, ptr buffer, ...)` runs a thread for each entry of a work list.

    The module's blocks are in an inner function with the host's signature, which the kernel calls.
    """

    triple = "nvptx64-nvidia-cuda"
    buffer_space = 1
    lowerings = NVPTX
    has_masks = True
    uses_tokens = False

    def begin(self, function: Function) -> str:
        parameters = ", ".join(self.parameters(function))
        head = f"define internal void {_thread_function(function)}({parameters})"
        return f"{head} convergent" if self.group_size else head

    def end(self, function: Function) -> None:
        """Adds the kernel that calls the inner function."""
        for register in ("tid", "ntid", "ctaid"):
            function.unit.declare(f"declare i32 @llvm.nvvm.read.ptx.sreg.{register}.x()")
        pointer = function.dialect.pointer("i32", self.buffer_space)
        buffers = function.module.buffers
        parameters = "".join(f", {pointer} %buffer{k}" for k in range(len(buffers)))
        head = f"define ptx_kernel void @{identifier(function.name)}({pointer} %work{parameters})"
        lines = [
            head + self.group_attributes('"nvvm.maxntid"="{0}"') + " {",
            "entry:",
            "  %lane = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()",
            "  %width = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()",
            "  %group = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()",
            "  %first = mul i32 %group, %width",
            "  %thread = add i32 %first, %lane",
            f"  %count = load i32, {pointer} %work",
            "  %listed = icmp ult i32 %thread, %count",
            "  br i1 %listed, label %run, label %done",
            "run:",
            *call_for_thread(
                _thread_function(function), [(b.role, str(b.length)) for b in buffers], pointer
            ),
            "  br label %done",
            "done:",
            "  ret void",
            "}",
        ]
        function.unit.declare("\n".join(lines))


def _thread_function(function: Function) -> str:
    return f"@{identifier(function.name + '_thread')}"


def call_for_thread(callee: str, buffers: list[tuple[Role, str]], pointer: str) -> list[str]:
    """Returns lines that call a function with the host's signature for one entry of a work list.

    The list is `%work`, it has `%count` entries, and the entry is `%thread`. `buffers` has the role
    and the length of `%buffer0` and so on.
    """

    def work(name: str, index: str) -> list[str]:
        return [
            f"  %{name}.at = getelementptr i32, {pointer} %work, i32 {index}",
            f"  %{name} = load i32, {pointer} %{name}.at",
        ]

    lines = [f"  %listing = add i32 %thread, {WORK_INSTANCES}", *work("id", "%listing")]
    has_frame = any(role is Role.FRAME for role, _ in buffers)
    if has_frame:
        lines += ["  %slotting = add i32 %listing, %count", *work("slot", "%slotting")]
        lines += work("slot.stride", str(WORK_SLOT_STRIDE))
        lines += work("field.stride", str(WORK_FIELD_STRIDE))
    arguments = ["i32 %id"]
    for k, (role, length) in enumerate(buffers):
        if role is Role.UNIFORM:
            arguments.append(f"{pointer} %buffer{k}")
            continue
        factors = "%slot, %slot.stride" if role is Role.FRAME else f"%id, {length}"
        lines.append(f"  %offset{k} = mul i32 {factors}")
        lines.append(f"  %own{k} = getelementptr i32, {pointer} %buffer{k}, i32 %offset{k}")
        arguments.append(f"{pointer} %own{k}")
    if has_frame:
        arguments.append("i32 %field.stride")
    return [*lines, f"  call void {callee}({', '.join(arguments)})"]


class Amdgpu(GpuPlatform):
    """AMD GPUs. A kernel is `@name(ptr buffer, ...)`, and its instance is the work item's id."""

    triple = "amdgcn-amd-amdhsa"
    buffer_space = 1
    stack_space = 5
    spellings = ALL_SPELLINGS
    lowerings = AMDGPU

    def begin(self, function: Function) -> str:
        parameters = ", ".join(self.buffer_parameters(function))
        function.unit.declare("declare i32 @llvm.amdgcn.workitem.id.x()")
        function.instance = function.define("id", "call i32 @llvm.amdgcn.workitem.id.x()")
        attributes = self.group_attributes('"amdgpu-flat-work-group-size"="{0},{0}"')
        return f"define amdgpu_kernel void @{identifier(function.name)}({parameters}){attributes}"

    def address(self, function: Function, buffer: Buffer, index: str) -> str:
        return super().address(function, buffer, _whole_buffer_index(function, buffer, index))


class Vulkan(GpuPlatform):
    """A compute shader for LLVM's SPIR-V back end. Each buffer is a binding, counted from 0."""

    triple = "spirv-unknown-vulkan1.3-compute"
    buffer_space = 11
    spellings = frozenset({Spelling.MEMORY, Spelling.SELECT})
    tokens = True
    lowerings = VULKAN

    _HANDLE = 'target("spirv.VulkanBuffer", [0 x i32], 12, 1)'
    """A writable array of words in the storage class StorageBuffer, which is number 12."""

    def begin(self, function: Function) -> str:
        declare, handle = function.unit.declare, self._HANDLE
        declare("declare i32 @llvm.spv.thread.id.i32(i32)")
        function.instance = function.define("id", "call i32 @llvm.spv.thread.id.i32(i32 0)")
        for k, buffer in enumerate(function.module.buffers):
            bind = f"{handle} @llvm.spv.resource.handlefrombinding"
            declare(f"declare {bind}(i32, i32, i32, i32, ptr)")
            name = f"b{k}"
            declare(f'@buffer{k} = private constant [{len(name) + 1} x i8] c"{name}\\00"')
            function.buffers[buffer.name] = function.define(
                buffer.name, f"call {bind}(i32 0, i32 {k}, i32 1, i32 0, ptr @buffer{k})"
            )
        size = self.group_size or WORKGROUP_SIZE
        attributes = f'convergent "hlsl.numthreads"="{size},1,1" "hlsl.shader"="compute"'
        return f"define void @{identifier(function.name)}() {attributes}"

    def address(self, function: Function, buffer: Buffer, index: str) -> str:
        pointer = function.dialect.pointer("i32", self.buffer_space)
        callee = f"{pointer} @llvm.spv.resource.getpointer"
        function.unit.declare(f"declare {callee}({self._HANDLE}, i32)")
        word = _whole_buffer_index(function, buffer, index)
        call = f"call {callee}({self._HANDLE} {function.buffers[buffer.name]}, i32 {word})"
        return f"{pointer} {function.define('at', call)}"


def _whole_buffer_index(function: Function, buffer: Buffer, index: str) -> str:
    """Turns an index among an instance's own words into an index in the whole buffer."""
    if buffer.role is Role.UNIFORM:
        return index
    word = function.instance
    if buffer.length > 1:
        word = function.define("first", f"mul i32 {word}, {buffer.length}")
    return word if index == "0" else function.define("word", f"add i32 {word}, {index}")
