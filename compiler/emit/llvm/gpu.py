"""Platforms on which a function is a GPU kernel."""

from ...ir import Buffer, Role
from ...recipe import ALL_SPELLINGS, Spelling
from .function import Function
from .meetings import AMDGPU, NVPTX, VULKAN, Gpu
from .syntax import identifier


class Nvptx(Gpu):
    """`@name(ptr work, ptr buffer, ...)` runs a device's work list, a thread for each entry."""

    triple = "nvptx64-nvidia-cuda"
    buffer_space = 1
    convergent, has_masks, uses_tokens = NVPTX, True, False

    def begin(self, function: Function) -> str:
        head = f"define internal void {_inner(function)}({self.parameters(function)})"
        return head + " convergent" * bool(self.group_size)

    def end(self, function: Function) -> None:
        for register in ("tid", "ntid", "ctaid"):
            function.unit.declare(f"declare i32 @llvm.nvvm.read.ptx.sreg.{register}.x()")
        pointer = function.dialect.pointer("i32", self.buffer_space)
        buffers = function.module.buffers
        parameters = "".join(f", {pointer} %buffer{k}" for k in range(len(buffers)))
        head = f"define ptx_kernel void @{identifier(function.name)}({pointer} %work{parameters})"
        lines = [
            head + self.grouped('"nvvm.maxntid"="{0}"') + " {",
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
            *call_for_thread(_inner(function), [(b.role, str(b.length)) for b in buffers], pointer),
            "  br label %done",
            "done:",
            "  ret void",
            "}",
        ]
        function.unit.declare("\n".join(lines))


def _inner(function: Function) -> str:
    return f"@{identifier(function.name + '_thread')}"


def call_for_thread(callee: str, buffers: list[tuple[Role, str]], pointer: str) -> list[str]:
    """Lines that call a host-style function for entry `%thread` of the `%count` in `%work`.

    `buffers` has the role and the length of `%buffer0` and so on.
    """

    def work(name: str, index: str) -> list[str]:
        return [
            f"  %{name}.at = getelementptr i32, {pointer} %work, i32 {index}",
            f"  %{name} = load i32, {pointer} %{name}.at",
        ]

    lines = ["  %listing = add i32 %thread, 3", *work("id", "%listing")]
    framed = any(role is Role.FRAME for role, _ in buffers)
    if framed:
        lines += ["  %slotting = add i32 %listing, %count", *work("slot", "%slotting")]
        lines += [*work("slot.stride", "1"), *work("field.stride", "2")]
    arguments = ["i32 %id"]
    for k, (role, length) in enumerate(buffers):
        factors = "%slot, %slot.stride" if role is Role.FRAME else f"%id, {length}"
        if role is Role.UNIFORM:
            arguments.append(f"{pointer} %buffer{k}")
            continue
        lines.append(f"  %offset{k} = mul i32 {factors}")
        lines.append(f"  %own{k} = getelementptr i32, {pointer} %buffer{k}, i32 %offset{k}")
        arguments.append(f"{pointer} %own{k}")
    if framed:
        arguments.append("i32 %field.stride")
    return [*lines, f"  call void {callee}({', '.join(arguments)})"]


class Amdgpu(Gpu):
    """`@name(ptr buffer, ...)`, with the work item's number as the instance."""

    triple = "amdgcn-amd-amdhsa"
    buffer_space = 1
    stack_space = 5
    spellings = ALL_SPELLINGS
    convergent = AMDGPU

    def begin(self, function: Function) -> str:
        parameters = ", ".join(self.buffer_parameters(function))
        function.unit.declare("declare i32 @llvm.amdgcn.workitem.id.x()")
        function.instance = function.define("id", "call i32 @llvm.amdgcn.workitem.id.x()")
        attributes = self.grouped('"amdgpu-flat-work-group-size"="{0},{0}"')
        return f"define amdgpu_kernel void @{identifier(function.name)}({parameters}){attributes}"

    def address(self, function: Function, buffer: Buffer, index: str) -> str:
        return super().address(function, buffer, _word(function, buffer, index))


class Vulkan(Gpu):
    """A compute shader for LLVM's SPIR-V back end. Each buffer is a binding, counted from 0."""

    triple = "spirv-unknown-vulkan1.3-compute"
    buffer_space = 11
    spellings = frozenset({Spelling.MEMORY, Spelling.SELECT})
    tokens = True
    convergent = VULKAN

    _HANDLE = 'target("spirv.VulkanBuffer", [0 x i32], 12, 1)'

    def begin(self, function: Function) -> str:
        declare, handle = function.unit.declare, self._HANDLE
        declare("declare i32 @llvm.spv.thread.id.i32(i32)")
        function.instance = function.define("id", "call i32 @llvm.spv.thread.id.i32(i32 0)")
        for k, buffer in enumerate(function.module.buffers):
            bind = f"{handle} @llvm.spv.resource.handlefrombinding"
            declare(f"declare {bind}(i32, i32, i32, i32, ptr)")
            declare(f'@buffer{k} = private constant [{len(str(k)) + 2} x i8] c"b{k}\\00"')
            function.buffers[buffer.name] = function.define(
                buffer.name, f"call {bind}(i32 0, i32 {k}, i32 1, i32 0, ptr @buffer{k})"
            )
        size = self.group_size or 64
        attributes = f'convergent "hlsl.numthreads"="{size},1,1" "hlsl.shader"="compute"'
        return f"define void @{identifier(function.name)}() {attributes}"

    def address(self, function: Function, buffer: Buffer, index: str) -> str:
        pointer = function.dialect.pointer("i32", self.buffer_space)
        callee = f"{pointer} @llvm.spv.resource.getpointer"
        function.unit.declare(f"declare {callee}({self._HANDLE}, i32)")
        word = _word(function, buffer, index)
        call = f"call {callee}({self._HANDLE} {function.buffers[buffer.name]}, i32 {word})"
        return f"{pointer} {function.define('at', call)}"


def _word(function: Function, buffer: Buffer, index: str) -> str:
    """Where an instance's word is in the whole buffer."""
    if buffer.role is Role.UNIFORM:
        return index
    word = function.instance
    if buffer.length > 1:
        word = function.define("first", f"mul i32 {word}, {buffer.length}")
    return word if index == "0" else function.define("word", f"add i32 {word}, {index}")
