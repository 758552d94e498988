"""MLIR's structurizer: `cf` is lifted to `scf`, lowered again, and run on the CPU."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...base.errors import MissingTool
from ...base.programs import newest_name, require
from ...compiler.ir import Module
from ..chain.chain import Chain
from ..chain.opinions import Opinion, Suspect
from ..chain.routes import Route
from ..chain.stages import Command, Shell
from ..forms import MlirText
from ..runners.cpu import Cpu
from ..target import Subject, TargetSpec
from ..verdict import Check, Kind, Verdict, failure

_INSTALL = "install MLIR's tools (on Debian: apt install mlir-22-tools)"
_LIFT = "lift-cf-to-scf"
_LOWER = (
    "--convert-scf-to-cf",
    "--convert-func-to-llvm=use-bare-ptr-memref-call-conv",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
)
_FUNCTION = re.compile(r"^ *func\.func (?:private )?@(\w+)", re.M)
_BRANCH = r"^ *cf\.(br|cond_br|switch) "


@dataclass(frozen=True, kw_only=True)
class _MlirTool(Command):
    def version(self) -> str:
        release = self.program.release(r"LLVM version (\d+[\w.]*)")
        return f"{Path(self.program.name).name} (LLVM {release})"


@dataclass(frozen=True, kw_only=True)
class _Lift(_MlirTool):
    """Lifts `cf` to `scf`, and promises to leave no branch in a function whose every end is a
    `return`."""

    @property
    def checks(self) -> tuple[Check, ...]:
        return (Check.COMPILED, Check.STRUCTURE)

    def broken_promises(self, output: bytes) -> dict[str, Verdict]:
        _, *pieces = _FUNCTION.split(output.decode(errors="replace"))
        return {
            name: failure(Kind.UNSTRUCTURED, f"a branch is left [{_LIFT}]", text)
            for name, text in zip(pieces[::2], pieces[1::2], strict=True)
            if re.search(_BRANCH, text, re.M)
        }

    def promise(self, source: str, output: str, verdict: Verdict) -> Shell:
        return Shell(f"! grep -E '{_BRANCH}' {output}")


class Mlir(Chain):
    title = "MLIR or LLVM"
    takes_captures = False

    def __init__(self, spec: TargetSpec) -> None:
        self._opt = opt = require(spec.option("tool") or newest_name("mlir-opt"), _INSTALL)
        translate = opt.beside("mlir-opt", "mlir-translate")
        if translate is None:
            raise MissingTool(f"there is no mlir-translate beside {opt.name}; {_INSTALL}")
        lift = _Lift(
            name=_LIFT, guilty=_LIFT, output=".mlir", program=opt, arguments=(f"--{_LIFT}",)
        )
        lower = _MlirTool(name="lowering", output=".mlir", program=opt, arguments=_LOWER)
        flags = ("--mlir-to-llvmir",)
        export = _MlirTool(name="mlir-translate", output=".ll", program=translate, arguments=flags)
        self._cpu = Cpu()
        super().__init__(spec, MlirText(bundles=True), [lift, lower, export], self._cpu)

    def suspects(self, module: Module, route: Route) -> Sequence[Suspect]:
        direct = Opinion("Lowered with no lifting", route[1:], self._cpu)
        return [Suspect(f"{_LIFT} and back", [direct])]

    def objection(self, subject: Subject, data: bytes) -> str | None:
        run = self._opt.run(["-o", os.devnull], data)
        return run.messages if run.status > 0 else None
