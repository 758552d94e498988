"""Convergent operations (barriers and subgroup operations) and shared arrays on GPU targets.

The result of such an operation depends on which threads run it together, so the IR must say which:

- For Vulkan and AMDGPU, the call names the convergence token of the innermost loop around it. It is
  then run together by the threads that are in the same iteration of every loop.
- For NVPTX, the call takes an explicit mask of lanes, as in CUDA. `masks` works that out.
"""

from collections.abc import Mapping
from copy import copy
from typing import ClassVar, NamedTuple, TypeAlias

from ...errors import UserError
from ...ir import Compute, Instruction, Module, Op, Operand, Variable
from ...ir.groups import WORKGROUP, is_convergent, is_cooperative, size_of
from ...recipe import Recipe
from ...unwinding.flatten import flattened
from ..masks import with_masks
from .emitter import FunctionWriter
from .function import Function, Unit
from .payload import Payload
from .platform import Platform
from .syntax import identifier

FIRST_VERSION = 22
"""The first version of LLVM that has all the intrinsics which are used here."""

_SHARED_SPACE = 3
"""The address space of workgroup memory, which is the same on all three targets."""


class _Call(NamedTuple):
    """A call of a convergent function."""

    result: str
    callee: str
    arguments: tuple[tuple[str, str], ...]
    """The type of each, and a template for its value."""
    definition: str | None
    """The function's text, if it is no intrinsic."""

    @property
    def declaration(self) -> str:
        types = ", ".join(type_ for type_, _ in self.arguments)
        return self.definition or f"declare {self.result} @{self.callee}({types})"

    @property
    def template(self) -> str:
        arguments = ", ".join(f"{type_} {value}" for type_, value in self.arguments)
        return f"call {self.result} @{self.callee}({arguments})"


def _call(result: str, callee: str, *arguments: tuple[str, str], body: str | None = None) -> _Call:
    return _Call(result, callee, arguments, body)


Lowerings: TypeAlias = Mapping[Op, tuple[str | _Call, ...]]
"""The instructions for each convergent operation.

In their templates, `{0}` is the operation's first operand, and `{it}` is the result of the
instruction before. The last instruction gives the operation's result.
"""

_REDUCTIONS = {
    Op.REDUCE_ADD: "add",
    Op.REDUCE_MIN: "umin",
    Op.REDUCE_MAX: "umax",
    Op.REDUCE_AND: "and",
    Op.REDUCE_OR: "or",
    Op.REDUCE_XOR: "xor",
}

_MASK = ("i32", "{0}")  # `with_masks` has put it ahead of the other operands
NVPTX: Lowerings = {
    Op.BARRIER: (_call("void", "llvm.nvvm.barrier.cta.sync.aligned.all", ("i32", "0")),),
    Op.BALLOT: (_call("i32", "llvm.nvvm.vote.ballot.sync", _MASK, ("i1", "{1}")),),
    Op.ANY: (_call("i1", "llvm.nvvm.vote.any.sync", _MASK, ("i1", "{1}")),),
    Op.ALL: (_call("i1", "llvm.nvvm.vote.all.sync", _MASK, ("i1", "{1}")),),
    Op.SHUFFLE: (
        "and i32 {2}, 31",
        _call(
            "i32",
            "llvm.nvvm.shfl.sync.idx.i32",
            _MASK,
            ("i32", "{1}"),
            ("i32", "{it}"),
            ("i32", "31"),
        ),
    ),
    **{
        op: (_call("i32", f"llvm.nvvm.redux.sync.{name}", ("i32", "{1}"), _MASK),)
        for op, name in _REDUCTIONS.items()
    },
}


def _amdgpu_ballot(condition: str) -> _Call:
    """Returns the 64-bit ballot, which waves of 32 and of 64 lanes both have."""
    return _call("i64", "llvm.amdgcn.ballot.i64", ("i1", condition))


AMDGPU: Lowerings = {
    Op.BARRIER: (
        'fence syncscope("workgroup") release',
        _call("void", "llvm.amdgcn.s.barrier"),
        'fence syncscope("workgroup") acquire',
    ),
    Op.BALLOT: (_amdgpu_ballot("{0}"), "trunc i64 {it} to i32"),
    Op.ANY: (_amdgpu_ballot("{0}"), "icmp ne i64 {it}, 0"),
    Op.ALL: ("xor i1 {0}, true", _amdgpu_ballot("{it}"), "icmp eq i64 {it}, 0"),
    Op.SHUFFLE: (
        "shl i32 {1}, 2",  # the instruction addresses lanes in bytes
        _call("i32", "llvm.amdgcn.ds.bpermute", ("i32", "{it}"), ("i32", "{0}")),
    ),
    **{
        op: (_call("i32", f"llvm.amdgcn.wave.reduce.{name}.i32", ("i32", "{0}"), ("i32", "0")),)
        for op, name in _REDUCTIONS.items()
    },
}

_TALLY = """\
define internal i32 @tally(i32 %word, i32 %mask) convergent {
entry:
  %outer = call token @llvm.experimental.convergence.entry()
  br label %each
each:
  %bit = phi i32 [ 1, %entry ], [ %next, %each ]
  %before = phi i32 [ 0, %entry ], [ %after, %each ]
  %inner = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token %outer) ]
  %own = and i32 %word, %bit
  %has = icmp ne i32 %own, 0
  %one = zext i1 %has to i32
  %count = call i32 @llvm.spv.wave.reduce.sum.i32(i32 %one) [ "convergencectrl"(token %inner) ]
  %masked = and i32 %count, %mask
  %set = icmp ne i32 %masked, 0
  %part = select i1 %set, i32 %bit, i32 0
  %after = or i32 %before, %part
  %next = shl i32 %bit, 1
  %done = icmp eq i32 %next, 0
  br i1 %done, label %end, label %each
end:
  ret i32 %after
}"""


def _tally(word: str, mask: str) -> _Call:
    """Returns a bitwise reduction for the SPIR-V back end, which has no intrinsic for one.

    For each bit, `@tally` counts the lanes whose word has it, and sets that bit of the result if
    `count & mask` is not zero. So a mask of -1 gives the `or` of the words, and 1 gives the `xor`.
    """
    return _call("i32", "tally", ("i32", word), ("i32", mask), body=_TALLY)


VULKAN: Lowerings = {
    Op.BARRIER: (_call("void", "llvm.spv.group.memory.barrier.with.group.sync"),),
    Op.BALLOT: (
        _call("<4 x i32>", "llvm.spv.wave.ballot", ("i1", "{0}")),
        "extractelement <4 x i32> {it}, i32 0",
    ),
    Op.ANY: (_call("i1", "llvm.spv.wave.any", ("i1", "{0}")),),
    Op.ALL: (_call("i1", "llvm.spv.wave.all", ("i1", "{0}")),),
    Op.SHUFFLE: (
        _call("i32", "llvm.spv.subgroup.size"),
        "urem i32 {1}, {it}",
        _call("i32", "llvm.spv.wave.readlane.i32", ("i32", "{0}"), ("i32", "{it}")),
    ),
    Op.REDUCE_ADD: (_call("i32", "llvm.spv.wave.reduce.sum.i32", ("i32", "{0}")),),
    Op.REDUCE_MIN: (_call("i32", "llvm.spv.wave.reduce.umin.i32", ("i32", "{0}")),),
    Op.REDUCE_MAX: (_call("i32", "llvm.spv.wave.reduce.umax.i32", ("i32", "{0}")),),
    Op.REDUCE_AND: ("xor i32 {0}, -1", _tally("{it}", "-1"), "xor i32 {it}, -1"),
    Op.REDUCE_OR: (_tally("{0}", "-1"),),
    Op.REDUCE_XOR: (_tally("{0}", "1"),),
}


class GpuPlatform(Platform):
    """A platform that has convergent operations and shared memory."""

    convergent = True
    lowerings: ClassVar[Lowerings]
    has_masks = False
    """Whether each subgroup operation takes the mask of its lanes."""
    uses_tokens = True
    """Whether a cooperative module gets convergence tokens."""
    group_size: int | None = None
    """The size of a workgroup. It is set only on the copy that writes a cooperative module."""

    def bodies(self, name: str, module: Module, unit: Unit, recipe: Recipe) -> list[str] | None:
        if not is_cooperative(module):
            return None
        if unit.dialect.version < FIRST_VERSION:
            raise UserError(f"barriers and subgroup operations need LLVM {FIRST_VERSION}")
        module = flattened(module)
        platform = copy(self)
        platform.group_size = size_of(module, WORKGROUP)
        platform.tokens = self.uses_tokens
        kernel = Function(name, with_masks(module) if self.has_masks else module, unit, recipe)
        payload = _ConvergentPayload(kernel, platform)
        texts = [FunctionWriter(kernel, platform, None, payload).text()]
        for callee in module.functions:
            function = Function(name, callee.body, unit, recipe)
            texts.append(FunctionWriter(function, platform, callee).text())
        return texts

    def group_attributes(self, size_attribute: str) -> str:
        """Returns the attributes of a cooperative kernel, and nothing for any other.

        In `size_attribute`, `{0}` stands for the size of a workgroup.
        """
        if self.group_size is None:
            return ""
        return f" convergent {size_attribute.format(self.group_size)}"


class _ConvergentPayload(Payload):
    """Writes a kernel's instructions, with its convergent operations and shared arrays."""

    _platform: GpuPlatform

    def _write(self, instruction: Instruction) -> None:
        if isinstance(instruction, Compute) and is_convergent(instruction):
            self._write_convergent(instruction)
        else:
            super()._write(instruction)

    def _write_convergent(self, compute: Compute) -> None:
        function, value = self._function, ""
        operands = [self.read(operand) for operand in compute.operands]
        for step in self._platform.lowerings[compute.op]:
            if isinstance(step, _Call):
                function.unit.declare(step.declaration)
                text = step.template.format(*operands, it=value) + function.convergence_bundle()
            else:
                text = step.format(*operands, it=value)
            if compute.result:
                value = self._define(compute.result, text)
            else:
                function.emit(text)
        if compute.result:
            self.assign(compute.result, value)

    def _allocate(self, variable: Variable) -> None:
        if not variable.is_shared:  # a shared array is a global, which its first use declares
            super()._allocate(variable)

    def _address(self, name: str, index: Operand) -> str:
        item = self._storage[name]
        if not (isinstance(item, Variable) and item.is_shared):
            return super()._address(name, index)
        function, space = self._function, f"addrspace({_SHARED_SPACE})"
        length = (item.length or 1) * size_of(function.module, WORKGROUP)
        array, symbol = f"[{length} x i32]", "@" + identifier(f"{function.name}.{name}.shared")
        function.unit.declare(f"{symbol} = internal {space} global {array} poison")
        word = self._wrapped(self.read(index), length, "i32")
        element = f"getelementptr {array}, ptr {space} {symbol}, i32 0, i32 {word}"
        return f"ptr {space} {self._define('at', element)}"
