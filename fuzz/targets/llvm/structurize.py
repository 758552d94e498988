"""The passes with which LLVM's GPU back ends make control flow structured.

Each pass needs what the earlier ones promise, so they always run in this order. A batch goes
through all of them at once. Only the cases that fail go through ever shorter prefixes, and the
shortest that fails names the guilty pass, which need not be the one that crashed.

Irreducible cases first go as far as fix-irreducible alone, since the later passes can hide a
cycle that it left.
"""

from collections.abc import Mapping, Sequence

from ....compiler.errors import UserError
from ....compiler.ir import Module
from ..base import Capture, TargetSpec
from ..preconditions import irreducibility
from ..tools.run import Run
from ..tools.shell import Shell
from ..verdict import PASSED, Kind, Verdict, failure, invalid
from . import shape
from .batch import Batch
from .pipeline import PipelineTarget
from .toolchain import LLVMLITE, allowance, open_optimiser

PROMISES: dict[str, shape.Promise] = {
    "lower-switch": shape.no_switch,
    "mergereturn": shape.one_return,
    "fix-irreducible": shape.reducible,
    "unify-loop-exits": shape.one_exit_per_loop,
    "structurizecfg": shape.structured,
}

_TWO_ENTRIES = r"entries\([^)]* "


class LlvmStructurize(PipelineTarget):
    batch_size = 128

    def __init__(self, spec: TargetSpec) -> None:
        if spec.option("tool") == LLVMLITE:
            raise UserError("llvmlite has no structurizing passes; choose an opt with --tool")
        super().__init__(spec, open_optimiser(spec.option("tool")))
        names = list(PROMISES)
        if self.tool.dialect.version < 19 and not self.tool.optimise(b"", names[0], 10).ok:
            names[0] = "lowerswitch"  # as older versions spell it
        self._promises = dict(zip(names, PROMISES.values(), strict=True))
        self._prefixes = [",".join(names[: k + 1]) for k in range(len(names))]

    def pipelines(self) -> Sequence[str]:
        return self._prefixes

    def failures(self, batch: Batch, modules: Mapping[str, Module]) -> dict[str, Verdict]:
        tangled = batch.only({name for name, module in modules.items() if irreducibility(module)})
        found = self._blamed(tangled, self._prefixes[:3])
        return found | self._blamed(batch.without(found), self._prefixes)

    def _blamed(self, suspects: Batch, prefixes: Sequence[str]) -> dict[str, Verdict]:
        found: dict[str, Verdict] = {}
        for passes in reversed(prefixes):
            failing = self.judge(suspects, passes)
            suspects, found = suspects.only(failing), found | failing
        return found

    def check_for(self, module: Module, failure: Verdict) -> Verdict:
        """Most candidates pass, and the passes as far as the guilty one can tell that."""
        blamed = [k for k, name in enumerate(self._promises) if name in (failure.signature or "")]
        batch = self.batch_of(module)
        if batch is None or len(blamed) != 1:
            return self.check(module)
        verdict = next(iter(self.judge(batch, self._prefixes[blamed[0]]).values()), PASSED)
        return self.check(module) if verdict.same_failure(failure) else verdict

    def optimise(self, source: bytes, passes: str, seconds: float, *flags: str) -> Run:
        # As a function pass, the verifier says in its stack dump which of a batch is broken.
        return super().optimise(source, f"{passes},verify", seconds, "-disable-verify", *flags)

    def check_capture(self, capture: Capture) -> Verdict:
        if capture.suffix in self.captures:
            printed = self.tool.optimise(capture.data, "verify", allowance(len(capture.data)))
            if not printed.ok:
                return invalid(printed.log.strip())
            if terminator := shape.unusual_terminator(printed.text):
                return invalid(f"the structurizing passes do not take `{terminator}`")
        return super().check_capture(capture)

    def broken_promises(self, run: Run, passes: str) -> dict[str, Verdict]:
        found: dict[str, Verdict] = {}
        last = self.blame(passes)
        for name, function in shape.shapes(run.text):
            if left := self._promises[last](function):
                found[name] = _broken(last, left, name)
        return found

    def blame(self, passes: str) -> str:
        return passes.rpartition(",")[2]

    def explain(self, subject: Module | Capture, verdict: Verdict) -> str:
        passes = self.failing_pipeline(subject, verdict)
        before, _, guilty = passes.rpartition(",")
        return f"Guilty pass: {guilty}." + (f" The output of {before} is sound." if before else "")

    def shape_check(self, verdict: Verdict) -> Shell | None:
        if not (verdict.signature or "").endswith("an irreducible cycle"):
            return None
        printing = self.tool.shell("print<cycles>", "output.ll", "/dev/null").command
        return Shell(f"{printing} 2>cycles.txt && ! grep -E '{_TWO_ENTRIES}' cycles.txt")


def _broken(name: str, left: str, function: str) -> Verdict:
    return failure(
        Kind.UNSTRUCTURED, f"{name} leaves {left}", f"after {name}, @{function} has {left}"
    )
