"""Lets an undefined seed in someone else's lowering be reduced with no compiler and no device.

LLVM's SROA first turns the locals that it can into values, field by field, so that a read of one
that was never written becomes `undef`. Nothing is run.
"""

from .....compiler.emit.llvm import emit_llvm
from .....compiler.ir import Module
from .....reducer.errors import ReducerError
from .....reducer.formats.llvm.control import title
from .....reducer.formats.llvm.model import Function
from .....reducer.formats.llvm.reader import read_module
from ...base import Capture, Target, TargetSpec
from ...verdict import PASSED, Kind, Verdict, failure, invalid
from ..lite import LitePromoter
from .seeds import uses


class LlvmUndefined(Target):
    captures = (".ll", ".bc")

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        self._tool = LitePromoter()

    def version(self) -> str:
        return self._tool.version()

    def check(self, module: Module) -> Verdict:
        return self._check(emit_llvm({"kernel": module}).encode())

    def check_capture(self, capture: Capture) -> Verdict:
        if capture.suffix not in self.captures:
            return super().check_capture(capture)
        return self._check(capture.data)

    def _check(self, source: bytes) -> Verdict:
        with self.compiling():
            run = self._tool.promote(source)
        if run.status > 0:
            return invalid(run.log.strip())
        # llvmlite aborts on the coroutine intrinsics of older versions. Those stay unpromoted.
        text = run.text if run.ok else source.decode(errors="replace")
        try:
            entities = read_module(text, "the module").entities
        except ReducerError as error:
            return invalid(str(error))
        found = ((use, f.name) for f in entities if isinstance(f, Function) for use in uses(f))
        worst = min(found, key=lambda each: each[0].copied, default=None)
        if worst is None:
            return PASSED
        use, label = worst[0], title(worst[0].block)
        detail = f"in {worst[1]}, block {label}, once locals are values:\n  {use.code}"
        place = None if label.isdecimal() else label  # SROA renumbers
        return failure(Kind.UNDEFINED_VALUE, use.description, detail, place)
