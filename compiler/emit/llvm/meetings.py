"""Barriers, shared arrays and subgroup operations, as each GPU platform of LLVM 22 defines them.

For Vulkan and AMDGPU, an operation names the convergence token of the innermost loop around it, so
it is run by the lanes that are in one iteration of every loop. NVPTX has CUDA's explicit masks.
"""

import re
from collections.abc import Mapping
from copy import copy
from typing import TypeAlias

from ...errors import UserError
from ...ir import Compute, Instruction, Module, Op, Operand, Variable
from ...ir.groups import WORKGROUP, is_convergent, is_cooperative, size_of
from ...recipe import Recipe
from ...unwinding.flatten import flattened
from ..masks import with_masks
from .emitter import Writer
from .function import Function, Unit
from .payload import Payload
from .platform import Platform
from .syntax import identifier

FIRST_VERSION = 22
"""Earlier ones lack some of the intrinsics."""

Spellings: TypeAlias = Mapping[Op, tuple[str, ...]]
"""Instructions. `{0}` is the first operand, and `{it}` the result of the instruction before."""

_REDUCTIONS = {
    Op.REDUCE_ADD: "add",
    Op.REDUCE_MIN: "umin",
    Op.REDUCE_MAX: "umax",
    Op.REDUCE_AND: "and",
    Op.REDUCE_OR: "or",
    Op.REDUCE_XOR: "xor",
}
NVPTX: Spellings = {
    Op.BARRIER: ("call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)",),
    Op.BALLOT: ("call i32 @llvm.nvvm.vote.ballot.sync(i32 {0}, i1 {1})",),
    Op.ANY: ("call i1 @llvm.nvvm.vote.any.sync(i32 {0}, i1 {1})",),
    Op.ALL: ("call i1 @llvm.nvvm.vote.all.sync(i32 {0}, i1 {1})",),
    Op.SHUFFLE: (
        "and i32 {2}, 31",
        "call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 {0}, i32 {1}, i32 {it}, i32 31)",
    ),
    **{
        op: (f"call i32 @llvm.nvvm.redux.sync.{name}(i32 {{1}}, i32 {{0}})",)
        for op, name in _REDUCTIONS.items()
    },
}
_BALLOT = "call i64 @llvm.amdgcn.ballot.i64(i1 {0})"  # waves of 32 and of 64 both have this one
AMDGPU: Spellings = {
    Op.BARRIER: (
        'fence syncscope("workgroup") release',
        "call void @llvm.amdgcn.s.barrier()",
        'fence syncscope("workgroup") acquire',
    ),
    Op.BALLOT: (_BALLOT, "trunc i64 {it} to i32"),
    Op.ANY: (_BALLOT, "icmp ne i64 {it}, 0"),
    Op.ALL: ("xor i1 {0}, true", _BALLOT.format("{it}"), "icmp eq i64 {it}, 0"),
    Op.SHUFFLE: ("shl i32 {1}, 2", "call i32 @llvm.amdgcn.ds.bpermute(i32 {it}, i32 {0})"),
    **{
        op: (f"call i32 @llvm.amdgcn.wave.reduce.{name}.i32(i32 {{0}}, i32 0)",)
        for op, name in _REDUCTIONS.items()
    },
}
VULKAN: Spellings = {
    Op.BARRIER: ("call void @llvm.spv.group.memory.barrier.with.group.sync()",),
    Op.BALLOT: (
        "call <4 x i32> @llvm.spv.wave.ballot(i1 {0})",
        "extractelement <4 x i32> {it}, i32 0",
    ),
    Op.ANY: ("call i1 @llvm.spv.wave.any(i1 {0})",),
    Op.ALL: ("call i1 @llvm.spv.wave.all(i1 {0})",),
    Op.SHUFFLE: (
        "call i32 @llvm.spv.subgroup.size()",
        "urem i32 {1}, {it}",
        "call i32 @llvm.spv.wave.readlane.i32(i32 {0}, i32 {it})",
    ),
    Op.REDUCE_ADD: ("call i32 @llvm.spv.wave.reduce.sum.i32(i32 {0})",),
    Op.REDUCE_MIN: ("call i32 @llvm.spv.wave.reduce.umin.i32(i32 {0})",),
    Op.REDUCE_MAX: ("call i32 @llvm.spv.wave.reduce.umax.i32(i32 {0})",),
    Op.REDUCE_AND: ("xor i32 {0}, -1", "call i32 @tally(i32 {it}, i32 -1)", "xor i32 {it}, -1"),
    Op.REDUCE_OR: ("call i32 @tally(i32 {0}, i32 -1)",),
    Op.REDUCE_XOR: ("call i32 @tally(i32 {0}, i32 1)",),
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
"""The SPIR-V back end has no bitwise reductions, so this counts the lanes that have each bit."""

_ARGUMENT = re.compile(r" [^ (]+(?=[,)])")
_SHARED_SPACE = 3


class Gpu(Platform):
    """A platform whose instances can meet."""

    has_masks = False
    uses_tokens = True
    group_size: int | None = None
    """Set while it writes a module whose instances meet."""

    def bodies(self, name: str, module: Module, unit: Unit, recipe: Recipe) -> list[str] | None:
        if not is_cooperative(module):
            return None
        if unit.dialect.version < FIRST_VERSION:
            raise UserError(f"barriers and subgroup operations need LLVM {FIRST_VERSION}")
        platform, module = copy(self), flattened(module)
        platform.group_size, platform.tokens = size_of(module, WORKGROUP), self.uses_tokens
        kernel = Function(name, with_masks(module) if self.has_masks else module, unit, recipe)
        return [
            Writer(kernel, platform, None, _Payload(kernel, platform)).text(),
            *(
                Writer(Function(name, callee.body, unit, recipe), platform, callee).text()
                for callee in module.functions
            ),
        ]

    def grouped(self, attribute: str) -> str:
        """A kernel's attributes, if its instances meet. `{0}` is the size of its workgroups."""
        return f" convergent {attribute.format(self.group_size)}" * bool(self.group_size)


class _Payload(Payload):
    _platform: Gpu

    def _write(self, instruction: Instruction) -> None:
        if not (isinstance(instruction, Compute) and is_convergent(instruction)):
            super()._write(instruction)
            return
        function, value = self._function, ""
        operands = [self.read(each) for each in instruction.operands]
        for template in self._platform.convergent[instruction.op]:
            text = template.format(*operands, it=value)
            if template.startswith("call"):
                declared = _ARGUMENT.sub("", template).replace("call", "declare", 1)
                function.unit.declare(_TALLY if "@tally" in template else declared)
                text += f' [ "convergencectrl"(token {function.token}) ]' * bool(function.token)
            if instruction.result:
                value = self._define(instruction.result, text)
            else:
                function.emit(text)
        if instruction.result:
            self.assign(instruction.result, value)

    def _house(self, variable: Variable) -> None:
        if not variable.is_shared:
            super()._house(variable)

    def _address(self, name: str, index: Operand) -> str:
        item = self._storage[name]
        if not (isinstance(item, Variable) and item.is_shared):
            return super()._address(name, index)
        function, space = self._function, f"addrspace({_SHARED_SPACE})"
        length = (item.length or 1) * size_of(function.module, WORKGROUP)
        array, symbol = f"[{length} x i32]", "@" + identifier(f"{function.name}.{name}.shared")
        function.unit.declare(f"{symbol} = internal {space} global {array} poison")
        word = self._wrapped(self.read(index), length, "i32")
        step = f"getelementptr {array}, ptr {space} {symbol}, i32 0, i32 {word}"
        return f"ptr {space} {self._define('at', step)}"
