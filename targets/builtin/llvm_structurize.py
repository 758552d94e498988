"""The passes with which LLVM's GPU back ends make control flow structured.

Each pass needs what the earlier ones promise, so they always run in this order. The shortest
beginning that fails names the guilty pass, which need not be the one that crashed.
"""

import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from ...base.errors import MissingTool, UserError
from ...base.reproducer_steps import ReducibleStep
from ...compiler.emit.llvm import HOST, Function, Platform
from ...compiler.ir import Module
from ...reducer.pipelines.opt import OptPipeline
from ...reducer.pipelines.pipeline import Pipeline
from ..chain.routes import Route
from ..chain.stages import Shell
from ..oracles import llvm_shape as shape
from ..oracles.expectation import irreducibility
from ..target import Capture, Subject, TargetSpec
from ..tools.llvm.chains import Optimiser
from ..tools.llvm.installation import LLVMLITE, Llvm, open_llvm
from ..tools.llvm.stages import Opt
from ..verdict import Check, Failure, Kind, Verdict, Wording

PROMISES: dict[str, shape.Promise] = {
    "lower-switch": shape.no_switch,
    "mergereturn": shape.one_return,
    "fix-irreducible": shape.reducible,
    "unify-loop-exits": shape.one_exit_per_loop,
    "structurizecfg": shape.structured,
}
"""The passes in order, each with the check of what it promises to leave."""
_OLD_NAME = "lowerswitch"
"""What older versions of LLVM call `lower-switch`."""
_TWO_ENTRIES = r"entries\([^)]* "
"""Matches a cycle with two entries in the output of `print<cycles>`."""


@dataclass(frozen=True, kw_only=True)
class _StructurizingPasses(Opt):
    """`opt` with the first so many of the passes. Its output must keep the promise of the last."""

    name: str = "opt"
    # As a function pass, the verifier says in its stack dump which of a batch is broken.
    flags: tuple[str, ...] = ("-disable-verify",)

    verifies_input: ClassVar[bool] = False
    names_guilty_pass: ClassVar[bool] = True

    @property
    def checks(self) -> tuple[Check, ...]:
        return (Check.COMPILED, Check.VALIDATED, Check.STRUCTURE)

    def arguments(self) -> tuple[str, ...]:
        return ("-S", f"-passes={self.passes},verify")

    @property
    def pipeline(self) -> OptPipeline:
        return replace(OptPipeline.parse(self.passes), is_fixed=True)

    def running(self, pipeline: Pipeline[Any]) -> "_StructurizingPasses":
        *before, last = pipeline.names()
        evidence = f"The output of {','.join(before)} is sound." if before else ""
        return replace(self, passes=",".join([*before, last]), guilty=last, evidence=evidence)

    def broken_promises(self, output: bytes) -> dict[str, Verdict]:
        promise = PROMISES.get(self.guilty, shape.no_switch)
        if promise is shape.structured and "mergereturn" not in self.passes:
            promise = shape.nested
        found = {}
        for name, function in shape.shapes(output.decode(errors="replace")):
            if left := promise(function):
                broken = Failure(
                    Kind.UNSTRUCTURED,
                    f"leaves {left}",
                    guilty=self.guilty,
                    wording=Wording.SENTENCE,
                )
                detail = f"after {self.guilty}, @{name} has {left}"
                found[name] = broken.verdict(detail)
        return found

    def promise(self, source: str, output: str, verdict: Verdict) -> Shell | None:
        if not verdict.failure or verdict.failure.symptom != f"leaves {shape.IRREDUCIBLE}":
            return None
        printer = Opt(name="opt", llvm=self.llvm, passes="print<cycles>")
        printing = printer.command(output, "/dev/null").command
        command = f"{printing} 2>cycles.txt && ! grep -E '{_TWO_ENTRIES}' cycles.txt"
        return Shell(command, step=ReducibleStep())


class _OneReturn(Platform):
    """Does the work of `mergereturn`, which LLVM 23 lacks: `structurizecfg` needs one exit."""

    def leave(self, function: Function) -> None:
        type_, _, value = function.returned.rpartition(" ")
        if type_:
            entry = f"[ {value}, {function.label} ]"
            phi = function.values.get("phi")
            function.values["phi"] = f"{phi}, {entry}" if phi else f"phi {type_} {entry}"
        function.emit(f"br label {function.values.setdefault('exit', function.fresh('exit'))}")

    def end(self, function: Function) -> None:
        if "exit" in function.values:
            function.start(function.values["exit"])
            type_, phi = function.returned.rpartition(" ")[0], function.values.get("phi")
            function.emit(f"ret {type_} {function.define('result', phi)}" if phi else "ret void")

    def for_callees(self) -> Platform:
        return self


class LlvmStructurize(Optimiser):
    batch_size = 128

    def __init__(self, spec: TargetSpec) -> None:
        if spec.option("tool") == LLVMLITE:
            raise UserError("llvmlite has no structurizing passes; choose an opt with --tool")
        llvm = open_llvm("opt", spec.option("tool"))
        names = _passes_of(llvm)
        whole = _StructurizingPasses(llvm=llvm, passes=",".join(names))
        stage = whole.running(whole.pipeline)
        super().__init__(spec, llvm, stage, HOST if "mergereturn" in names else _OneReturn())

    def routes(self, subject: Subject) -> list[Route]:
        """Returns all the passes, and first those up to `fix-irreducible` if the graph may be
        irreducible, since later passes can hide a cycle that it left."""
        (whole,) = super().routes(subject)
        may_be_irreducible = not isinstance(subject, Module) or irreducibility(subject)
        return [(whole[0].through("fix-irreducible"),), whole] if may_be_irreducible else [whole]

    def precondition(self, subject: Subject) -> str | None:
        if not isinstance(subject, Capture):
            return None
        assert self.llvm.program
        flags = ["-S", "-passes=verify", *self.llvm.dialect_flags(subject.data)]
        printed = self.llvm.program.run(flags, subject.data)
        if not printed.ok:
            return printed.messages.strip()
        terminator = shape.unusual_terminator(printed.text)
        return f"the structurizing passes do not take `{terminator}`" if terminator else None


def _passes_of(llvm: Llvm) -> list[str]:
    """Returns the names of the passes, as this LLVM spells them."""
    assert llvm.program
    names = list(PROMISES)
    while True:
        run = llvm.program.run(["-S", f"-passes={','.join(names)}"])
        unknown = re.search(r"unknown .*pass.* '([\w-]+)'", run.log)
        if run.ok or not unknown:
            return names
        if unknown[1] == names[0] == "lower-switch":
            names[0] = _OLD_NAME
        elif unknown[1] == "mergereturn" and unknown[1] in names:
            names.remove(unknown[1])
        else:
            raise MissingTool(f"{llvm.version()} has no pass {unknown[1]}; choose another --tool")
