"""The host's processor, through llvmlite's JIT.

Kernels are plain functions of one instance. One small loop, compiled once for each list of buffer
roles, calls them over a work list, so a batch pays for its own functions alone.
"""

import ctypes
import platform
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from ..emit.llvm import emit_llvm
from ..emit.llvm.gpu import call_for_thread
from ..ir import Buffer, Module, Role
from ..oracle.interpreter import Status
from ..passes import STANDARD, Passes
from . import native
from .base import JUNK, Device, Kernel, Memory, Rejected, Words, Work
from .guard import GuardedKernel, guard


class HostMemory(Memory):
    def __init__(self, words: Words) -> None:
        super().__init__(len(words))
        self.words = words

    def _read(self, start: int, count: int) -> Words:
        return self.words[start : start + count]

    def _write(self, words: Words, start: int) -> None:
        self.words[start : start + len(words)] = words


class WrongInterface(Rejected):
    """A module is valid, but lacks a kernel that can be called as the host calls one."""


class _JitKernel(Kernel):
    """A compiled function with no guard of its own: nothing stops a loop that does not end."""

    def __init__(self, engine: Any, name: str, buffers: Sequence[Buffer]) -> None:
        super().__init__(buffers)
        self._engine = engine  # owns the code
        self._address = engine.get_function_address(name)
        if not self._address:
            raise WrongInterface(f"the module has no external function {name}")

    def _launch(self, work: Work, memory: list[Memory], instances: int) -> dict[int, Status]:
        self.run(work, memory)
        return {}

    def run(self, work: Work, memory: list[Memory]) -> None:
        listing = work.encoded()
        arguments = [self._address, listing.buffer_info()[0]]
        for buffer, each in zip(self.buffers, memory, strict=True):
            assert isinstance(each, HostMemory)
            arguments += (each.words.buffer_info()[0], buffer.length)
        launch, _engine = _launcher(tuple(buffer.role for buffer in self.buffers))
        launch(*arguments)


class CpuDevice(Device):
    name = "cpu"

    def __init__(self, optimise: bool = True) -> None:
        self._optimise = optimise

    def version(self) -> str:
        level = "O2" if self._optimise else "O0"
        return f"{platform.machine()}, {native.llvm_version()} at {level}"

    def compile(self, modules: Sequence[Module], passes: Passes = STANDARD) -> list[Kernel]:
        plain = (module.with_bodies(_without_hints) for module in modules)
        guarded = {f"kernel{k}": guard(each, self.limits.fuel) for k, each in enumerate(plain)}
        engine = self._build(emit_llvm(guarded))
        functions = [_JitKernel(engine, name, each.buffers) for name, each in guarded.items()]
        return [GuardedKernel(self, each.buffers[:-1], each.run) for each in functions]

    def load(self, source: str | bytes, buffers: Mapping[str, Sequence[Buffer]]) -> list[Kernel]:
        """Returns the named functions of LLVM text or bitcode that was emitted for the host
        platform.

        They carry no fuel, and `unreachable` is undefined behaviour, so run them in a process that
        can die. Raises `Rejected` if the source does not parse or verify.
        """
        engine = self._build(source, buffers)
        return [_JitKernel(engine, name, each) for name, each in buffers.items()]

    def _build(self, source: str | bytes, kernels: Mapping[str, Sequence[Buffer]] = {}) -> Any:
        with self.compiling():
            return _jit(source, self._optimise, kernels)

    def allocate(self, size: int) -> Memory:
        return HostMemory(array("I", [JUNK]) * size)

    def upload(self, words: Words) -> Memory:
        return HostMemory(words[:])


def _without_hints(body: Module) -> Module:
    """Drops loop hints, since LLVM is the oracle here and not the compiler under test.

    It can move a hint to a guarded loop, take that loop's fuel for a trip count, and spend minutes
    unrolling it.
    """
    blocks = (b if b.unroll is None else replace(b, unroll=None) for b in body.blocks)
    return replace(body, blocks=tuple(blocks))


def _jit(source: str | bytes, optimise: bool, kernels: Mapping[str, Sequence[Buffer]] = {}) -> Any:
    """Compiles LLVM text or bitcode for this process, and returns the engine that owns the code."""
    llvm = native.binding()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(opt=2 if optimise else 0, jit=True)
    module = native.parse(source, machine)
    for name, buffers in kernels.items():
        _check_parameters(module, name, buffers)
    if optimise:
        native.optimise(module, machine)
    # It gets an object file. Given IR, llvmlite's debug build would verify that twice more.
    code = llvm.ObjectFileRef.from_data(machine.emit_object(module))
    engine = llvm.create_mcjit_compiler(native.parse("", machine), machine)
    engine.add_object_file(code)
    engine.finalize_object()
    return engine


def _check_parameters(module: Any, name: str, buffers: Sequence[Buffer]) -> None:
    """A kernel takes its instance, its buffers and, if one is a frame, that frame's stride."""
    try:
        count = len(list(module.get_function(name).arguments))
    except NameError:
        raise WrongInterface(f"the module has no function {name}") from None
    wanted = 1 + len(buffers)
    if any(buffer.role is Role.FRAME for buffer in buffers):
        wanted += 1
    if count != wanted:
        raise WrongInterface(f"{name} has {count} parameters, and should have {wanted}")


@cache
def _launcher(roles: tuple[Role, ...]) -> tuple[Any, Any]:
    """Returns a callable `(kernel, work, buffer, length, ...)`, and the engine that owns
    its code."""
    parameters = "".join(f", ptr %buffer{k}, i32 %length{k}" for k in range(len(roles)))
    lines = [
        f"define void @launch(ptr %kernel, ptr %work{parameters}) {{",
        "entry:",
        "  %count = load i32, ptr %work",
        "  br label %run",
        "run:",
        "  %thread = phi i32 [ 0, %entry ], [ %next, %run ]",
        *call_for_thread("%kernel", [(r, f"%length{k}") for k, r in enumerate(roles)], "ptr"),
        "  %next = add i32 %thread, 1",
        "  %more = icmp ult i32 %next, %count",
        "  br i1 %more, label %run, label %done",
        "done:",
        "  ret void",
        "}",
    ]
    engine = _jit("\n".join(lines), optimise=False)
    types: list[Any] = [ctypes.c_void_p] * 2 + [ctypes.c_void_p, ctypes.c_uint32] * len(roles)
    return ctypes.CFUNCTYPE(None, *types)(engine.get_function_address("launch")), engine
