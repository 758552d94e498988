"""Searches another compiler's output for a store or a branch that is built on an undefined value.
So such a bug can be reduced with no compiler and no device.

LLVM's SROA first turns the locals that it can into values, field by field, so that a read of one
that was never written becomes `undef`. If that shows nothing, the same is done once calls are
inlined. Nothing is run.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ...base.process import Run
from ...reducer.errors import ReducerError
from ...reducer.formats.llvm.reader import read_module
from ..chain.stages import Job, Stage
from ..forms import FORMS
from ..oracles.undefined import inlining
from ..oracles.undefined.seeds import Use, uses
from ..target import TargetSpec
from ..tools.llvm import lite
from ..tools.llvm.chains import LlvmChain
from ..tools.llvm.installation import LLVMLITE, open_llvm
from ..verdict import Check, Kind, Verdict, failure, invalid

_INLINED = "\n; The same, with its calls inlined:\n"
_SROA = rf"""
import re

from {inlining.__name__} import functions_to_inline, with_arguments_in_locals


def promoted(text, inlined=()):
    module = llvm.parse_assembly(text, llvm.create_context())
    machine = llvm.Target.from_default_triple().create_target_machine()
    passes = llvm.create_new_module_pass_manager()
    for function in module.functions if inlined else ():
        if function.name in inlined:
            function.add_function_attribute("alwaysinline")
    if inlined:
        passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions()))
    return str(module)


text = re.sub(r"(?m)^(attributes #.*) optnone\b", r"\1", str(module))
output = promoted(text)
if inlined := set(functions_to_inline(text)):
    text = re.sub(r"(?m)^(attributes #.*) noinline\b", r'\1 "cfgcut"', text)
    output += {_INLINED!r} + promoted(with_arguments_in_locals(text), inlined)
output = output.encode()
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
        plain, _, inlined = output.decode(errors="replace").partition(_INLINED)
        try:
            found, state = _uses_in(plain), "locals are values"
            if inlined and not found:
                # Many a constructor copies a member that is not set, so only a computation counts.
                found = [each for each in _uses_in(inlined) if not each[0].copied]
                state = "calls are inlined and locals are values"
        except ReducerError as error:
            return {"": invalid(str(error))}
        worst = min(found, key=lambda each: each[0].copied, default=None)
        if worst is None:
            return {}
        use, function = worst
        detail = f"in {function}, block {use.block}, once {state}:\n  {use.code}"
        # SROA renumbers blocks, and the inliner makes new ones.
        is_own = not use.block.isdecimal() and f"\n{use.block}:" in plain
        place = use.block if is_own else None
        return {function: failure(Kind.UNDEFINED_VALUE, use.description, detail, place)}


def _uses_in(text: str) -> list[tuple[Use, str]]:
    """Returns each use of an undefined value in a module, with the name of its function."""
    program = read_module(text, "the module")
    return [(use, f.name) for f in program.functions for use in uses(program, f)]


class LlvmUndefined(LlvmChain):
    batch_size = 32
    profiles = ("mixed",)

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec, FORMS[".ll"], [_UndefinedSearch()])
        self.llvm = open_llvm("opt", LLVMLITE)

    def version(self) -> str:
        return self.llvm.version()
