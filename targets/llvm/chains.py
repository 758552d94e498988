"""The targets in LLVM: its standard pipelines, its coroutine lowering, and three back ends."""

import re
from collections.abc import Sequence
from functools import cached_property, partial

from ...base.errors import MissingTool, UserError
from ...compiler.devices import native
from ...compiler.dressing.features import Meeting
from ...compiler.emit.llvm import (
    HOST,
    Amdgpu,
    AsmGoto,
    Function,
    LlvmVersion,
    Platform,
    Vulkan,
    Wasm32,
)
from ...compiler.emit.llvm.coroutines import Coroutines
from ...compiler.emit.llvm.meetings import FIRST_VERSION
from ...compiler.ir import Block, Module, Return
from ...compiler.recipe import PREFIX
from ..chain import REDUCIBLE_PROFILES, Chain
from ..forms import Form, LlvmIr
from ..routes import Route
from ..runners import cpu
from ..runners.runner import Runner
from ..runners.wasm import Wasm, WasmValidator
from ..spirv.tools import required_validator
from ..stages import Job, Stage, tool_failure
from ..target import Subject, TargetSpec
from ..verdict import Check, Verdict
from . import lite
from .stages import Llc, Opt
from .tools import LLVMLITE, Llvm, open_llvm

_WINDOWS = "x86_64-pc-windows-msvc"
_WINDOWS_LAYOUT = "e-m:w-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128"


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
        preamble = "" if stage.blames_always else cpu.host_preamble(LlvmVersion(llvm.major))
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
    """Each suspend is an `llvm.coro.suspend`, resumed until it is done or is to be destroyed.

    A case with Microsoft's exception handling is compiled for Windows, and is not run.
    """

    batch_size = 8
    profiles = ("coroutines",)
    platform = Coroutines()
    levels = (0, 2)

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        preamble = f'target datalayout = "{_WINDOWS_LAYOUT}"\ntarget triple = "{_WINDOWS}"\n\n'
        self._windows = LlvmIr(self.platform, self.llvm.major, preamble=preamble)

    @cached_property
    def _assemble(self) -> Llc:
        llvm = open_llvm("llc", self.spec.option("tool") or LLVMLITE)
        return Llc(llvm=llvm, output=".obj", triple=_WINDOWS, level=0)

    def form_for(self, subject: Subject) -> Form | None:
        return self._windows if _is_for_windows(subject) else self.form

    def routes(self, subject: Subject) -> list[Route]:
        last = (self._assemble,) if _is_for_windows(subject) else ()
        return [(*route, *last) for route in super().routes(subject)]

    def reason_to_omit(self, check: Check, subject: Subject) -> str | None:
        if check is Check.RAN and _is_for_windows(subject):
            return "Microsoft's exception handling runs only on Windows"
        return super().reason_to_omit(check, subject)


def _is_for_windows(subject: Subject) -> bool:
    return isinstance(subject, Module) and (f"{PREFIX}eh", "msvc") in subject.settings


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
        if self.platform.meetings and llvm.major >= FIRST_VERSION:
            self.meetings = tuple(Meeting)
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
        choice, validators = spec.option("validator"), []
        if choice == "none":
            self.turned_off = {Check.VALIDATED: "the option validator=none turns that off"}
        else:
            try:
                validators.append(required_validator(choice, "vulkan1.3"))
            except MissingTool as error:
                if choice:
                    raise
                remedy = "or go without by --option validator=none"
                self.unavailable = {Check.VALIDATED: f"{error}, {remedy}"}
        super().__init__(spec, ".spv", 0, validators)

    def check_batch(self, modules: Sequence[Module]) -> list[Verdict]:
        """In one process, the back end may give a block the id that it had given to a block of an
        earlier module. That says nothing of this module, which is compiled again alone."""
        return [
            self.check(module) if "is defined more than once" in verdict.detail else verdict
            for module, verdict in zip(modules, super().check_batch(modules), strict=True)
        ]


class LlvmAmdgpu(_Backend):
    """It structurizes divergent control flow. Nothing is run.

    Unless asked, instances meet with no convergence tokens, as in clang's output for HIP: the back
    end takes tokens, but LLVM 22 then fails its machine verifier on nearly every case.
    """

    batch_size = 4
    seconds_per_case = 30.0

    def __init__(self, spec: TargetSpec) -> None:
        cpu = spec.option("cpu") or "gfx1030"
        if not re.fullmatch(r"gfx[\w-]+", cpu):
            raise UserError(f"option cpu is a name such as gfx1030 or gfx90a, not {cpu!r}")
        if (tokens := spec.option("tokens") or "off") not in ("off", "on"):
            raise UserError(f"option tokens is off or on, not {tokens!r}")
        self.platform = platform = Amdgpu()
        platform.meets_by_tokens = tokens == "on"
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
