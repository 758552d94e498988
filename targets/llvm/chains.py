"""The targets in LLVM: its standard pipelines, its coroutine lowering, and three back ends."""

import re
from collections.abc import Sequence
from functools import partial

from ...base.errors import MissingTool, UserError
from ...compiler.devices import native
from ...compiler.emit.llvm import HOST, Amdgpu, AsmGoto, Dialect, Function, Platform, Vulkan, Wasm32
from ...compiler.emit.llvm.coroutine import SwitchedResume
from ...compiler.ir import Block, Module, Return
from ..chain import REDUCIBLE_PROFILES, Chain
from ..forms import LlvmIr
from ..routes import Route
from ..runners import cpu
from ..runners.runner import Runner
from ..runners.wasm import Wasm, WasmValidator
from ..spirv.tools import optional_validator
from ..stages import Job, Stage, tool_failure
from ..target import Subject, TargetSpec
from ..verdict import Kind
from . import lite
from .stages import Llc, Opt
from .tools import LLVMLITE, Llvm, open_llvm


class LlvmChain(Chain):
    captures = (".ll", ".bc")
    llvm: Llvm

    def objection(self, subject: Subject, data: bytes) -> str | None:
        return self.llvm.objection(data)


class Optimiser(LlvmChain):
    """From LLVM IR to LLVM IR, which is verified, compiled with no optimisation, and run."""

    def __init__(self, spec: TargetSpec, llvm: Llvm, stage: Opt, platform: Platform = HOST) -> None:
        beside = llvm.program and llvm.program.beside("opt", "lli")
        lli = partial(cpu.lli, beside.name if beside else "lli") if llvm.program else lite.lli
        # Only the standard pipelines lay structs out, and the structurizing ones are spared it.
        preamble = "" if stage.blames_always else cpu.host_preamble(Dialect(llvm.major))
        form = LlvmIr(platform, llvm.major, preamble=preamble)
        super().__init__(spec, form, [stage], cpu.Cpu(llvm.major, verified=True, lli=lli))
        self.llvm = llvm


class LlvmO2(Optimiser):
    platform: Platform = AsmGoto()
    levels: tuple[int, ...] = (2,)

    def __init__(self, spec: TargetSpec) -> None:
        llvm = open_llvm("opt", spec.option("tool") or LLVMLITE)
        pipelines = [f"default<O{level}>" for level in self.levels]
        self._levels = [Opt(name=name, guilty=name, llvm=llvm, passes=name) for name in pipelines]
        super().__init__(spec, llvm, self._levels[-1], self.platform)

    def routes(self, subject: Subject) -> list[Route]:
        return [(stage.for_case(subject),) for stage in self._levels]


class LlvmCoro(LlvmO2):
    """Each suspend is an `llvm.coro.suspend`, resumed until it is done."""

    batch_size = 8
    profiles = ("coroutines",)
    platform = SwitchedResume()
    levels = (0, 2)


class _Backend(LlvmChain):
    """From LLVM IR to an object file, one function at a time."""

    platform: Platform
    entry = "kernel"

    def __init__(
        self,
        spec: TargetSpec,
        output: str,
        usual_level: int,
        checks: Sequence[Stage] = (),
        runner: Runner | None = None,
        cpu: str = "",
        flags: tuple[str, ...] = (),
    ) -> None:
        level, triple = spec.option("level") or str(usual_level), self.platform.triple
        if level not in ("0", "1", "2", "3"):
            raise UserError(f"option level is 0, 1, 2 or 3, not {level!r}")
        self.llvm = llvm = open_llvm("llc", spec.option("tool") or LLVMLITE)
        stage = Llc(llvm=llvm, output=output, triple=triple, level=int(level), cpu=cpu, flags=flags)
        form = LlvmIr(self.platform, llvm.major, self.entry)
        super().__init__(spec, form, [stage, *checks], runner)
        empty = form.write(Module((Block("entry", (), Return()),)))
        if not (trial := stage.run(Job(empty, ".ll", self.patience.limit(10)))).ok:
            stage.refuse_trouble(trial)
            raise MissingTool(
                f"{llvm.version()} cannot compile an empty function for {triple} "
                f"({tool_failure(trial).signature}); choose another LLVM with --tool"
            )
        if not llvm.program:  # or each child would set the back end's tables up again
            native.binding().Target.from_triple(triple).create_target_machine()


class LlvmSpirv(_Backend):
    """The back end for Vulkan, whose structurizer must add every merge."""

    batch_size = 64
    profiles = REDUCIBLE_PROFILES
    reducible = True  # shader languages have no goto
    platform = Vulkan()
    entry = "main"

    def __init__(self, spec: TargetSpec) -> None:
        validator = optional_validator(spec.option("validator"), "vulkan1.3")
        super().__init__(spec, ".spv", 0, [validator] if validator else [])
        self.blind_to = None if validator else Kind.INVALID_OUTPUT


class LlvmAmdgpu(_Backend):
    """It structurizes divergent control flow. Nothing is run."""

    batch_size = 4
    seconds_per_case = 30.0
    platform = Amdgpu()

    def __init__(self, spec: TargetSpec) -> None:
        cpu = spec.option("cpu") or "gfx1030"
        if not re.fullmatch(r"gfx[\w-]+", cpu):
            raise UserError(f"option cpu is a name such as gfx1030 or gfx90a, not {cpu!r}")
        super().__init__(spec, ".o", 2, cpu=cpu, flags=("-verify-machineinstrs",))


class _Exported(Wasm32):
    def begin(self, function: Function) -> str:
        return f'{super().begin(function)} "wasm-export-name"="kernel"'


class LlvmWasm(_Backend):
    """It must turn any graph into nested blocks and loops."""

    platform = _Exported()
    title = "the WebAssembly back end"
    compiles_undefined = True

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec, ".wasm", 2, [WasmValidator()], Wasm())
