"""Searches another compiler's output for a store or a branch that is built on an undefined value.
So such a bug can be reduced with no compiler and no device.

LLVM's SROA first turns the locals that it can into values, field by field, so that a read of one
that was never written becomes `undef`. Nothing is run.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ...base.process import Run
from ...reducer.errors import ReducerError
from ...reducer.formats.llvm.reader import read_module
from ..chain.stages import Job, Stage
from ..forms import FORMS
from ..oracles.undefined.seeds import uses
from ..target import TargetSpec
from ..tools.llvm import lite
from ..tools.llvm.chains import LlvmChain
from ..tools.llvm.installation import LLVMLITE, open_llvm
from ..verdict import Check, Kind, Verdict, failure, invalid

_SROA = r"""
import re

text = re.sub(r"(?m)^(attributes #.*) optnone\b", r"\1", str(module))
module = llvm.parse_assembly(text, llvm.create_context())
machine = llvm.Target.from_default_triple().create_target_machine()
passes = llvm.create_new_module_pass_manager()
passes.add_sroa_pass()
passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions()))
output = str(module).encode()
"""


@dataclass(frozen=True, kw_only=True)
class _UndefinedSearch(Stage):
    """Runs SROA, and then searches its output."""

    name: str = "sroa"
    output: str = ".ll"

    verifies_input = True

    @property
    def checks(self) -> tuple[Check, ...]:
        """The search counts as a validator, since the module is another compiler's output."""
        return (Check.VALIDATED,)

    def run(self, job: Job) -> Run:
        return self.run_all([job])[0]

    def run_all(self, jobs: Sequence[Job]) -> list[Run]:
        runs = zip(jobs, lite.run_all(_SROA, (), jobs), strict=True)
        # llvmlite aborts on the coroutine intrinsics of older versions. Those stay unpromoted.
        return [run if run.status >= 0 else Run(0, job.data) for job, run in runs]

    def verdict(self, run: Run) -> Verdict:
        return invalid(run.log.strip())

    def broken_promises(self, output: bytes) -> dict[str, Verdict]:
        try:
            program = read_module(output.decode(errors="replace"), "the module")
        except ReducerError as error:
            return {"": invalid(str(error))}
        found = ((use, f.name) for f in program.functions for use in uses(program, f))
        worst = min(found, key=lambda each: each[0].copied, default=None)
        if worst is None:
            return {}
        use, function = worst
        detail = f"in {function}, block {use.block}, once locals are values:\n  {use.code}"
        place = None if use.block.isdecimal() else use.block  # SROA renumbers
        return {function: failure(Kind.UNDEFINED_VALUE, use.description, detail, place)}


class LlvmUndefined(LlvmChain):
    batch_size = 32
    profiles = ("mixed",)

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec, FORMS[".ll"], [_UndefinedSearch()])
        self.llvm = open_llvm("opt", LLVMLITE)

    def version(self) -> str:
        return self.llvm.version()
