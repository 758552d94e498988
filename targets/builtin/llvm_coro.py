"""LLVM's lowering of coroutines, at O0 and O2."""

from functools import cached_property

from ...compiler.emit.llvm.coroutines import Coroutines
from ...compiler.ir import Module
from ...compiler.recipe import PREFIX
from ..chain.routes import Route
from ..forms import Form, LlvmIr
from ..target import Subject, TargetSpec
from ..tools.llvm.installation import LLVMLITE, open_llvm
from ..tools.llvm.stages import Llc
from ..verdict import Check
from .llvm_o2 import LlvmO2

_WINDOWS = "x86_64-pc-windows-msvc"
_WINDOWS_LAYOUT = "e-m:w-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128"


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

    def form_for(self, subject: Subject) -> Form:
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
