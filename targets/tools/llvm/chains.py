"""What the LLVM targets share: a chain through `opt`, and a chain through `llc`."""

from collections.abc import Sequence
from functools import partial

from ....base.errors import MissingTool, UserError
from ....compiler.devices import native
from ....compiler.emit.llvm import HOST, LlvmVersion, Platform
from ....compiler.emit.llvm.convergent import FIRST_VERSION
from ....compiler.ir import Block, Module, Return
from ....compiler.ir.features import Convergent
from ...chain.chain import Chain
from ...chain.runner import Runner
from ...chain.stages import Job, Stage, tool_failure
from ...forms import LlvmIr
from ...runners import cpu
from ...target import Subject, TargetSpec
from . import lite
from .installation import LLVMLITE, Llvm, open_llvm
from .stages import Llc, Opt


class LlvmChain(Chain):
    captures = (".ll", ".bc")
    llvm: Llvm

    def objection(self, subject: Subject, data: bytes) -> str | None:
        return self.llvm.objection(data)


class Optimiser(LlvmChain):
    """A chain from LLVM IR to LLVM IR, which is verified, compiled with no optimisation,
    and run."""

    def __init__(self, spec: TargetSpec, llvm: Llvm, stage: Opt, platform: Platform = HOST) -> None:
        beside = llvm.program.beside("opt", "lli") if llvm.program else None
        lli = partial(cpu.lli, beside.name if beside else "lli") if llvm.program else lite.lli
        # Only the standard pipelines lay structs out, and the structurizing ones are spared it.
        preamble = "" if stage.names_guilty_pass else cpu.host_preamble(LlvmVersion(llvm.major))
        form = LlvmIr(platform, llvm.major, preamble=preamble)
        super().__init__(spec, form, [stage], cpu.Cpu(llvm.major, verified=True, lli=lli))
        self.llvm = llvm


class Backend(LlvmChain):
    """A chain from LLVM IR to an object file, one function at a time."""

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
        if self.platform.convergent and llvm.major >= FIRST_VERSION:
            self.convergent = tuple(Convergent)
        empty = form.write(Module((Block("entry", (), Return()),)))
        trial = stage.run(Job(empty, ".ll", self.time_limit.limit(10)))
        if not trial.ok:
            stage.refuse_trouble(trial)
            raise MissingTool(
                f"{llvm.version()} cannot compile an empty function for {triple} "
                f"({tool_failure(trial).signature}); choose another LLVM with --tool"
            )
        if not llvm.program:  # or each child would set the back end's tables up again
            native.binding().Target.from_triple(triple).create_target_machine()
