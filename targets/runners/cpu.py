"""Runs LLVM IR on the CPU, and writes the same check as a `main` in IR.

The functions of a batch are compiled together, unoptimised, and run in a child: one that never
ends costs some hundredths of a second.
"""

import re
import shlex
from collections.abc import Callable, Sequence
from ctypes.util import find_library
from dataclasses import replace
from functools import cache

from ...base.errors import MissingTool, Trouble
from ...base.programs import limited, locate
from ...base.reproducer_steps import BufferWords, RunStep
from ...compiler.devices import native
from ...compiler.devices.base import Rejected
from ...compiler.devices.cpu import CpuDevice, WrongInterface
from ...compiler.devices.dispatch import dispatch
from ...compiler.emit.llvm import LlvmVersion
from ...compiler.ir import Buffer, Role
from ...reducer.formats.llvm import library
from ...reducer.symptoms import normalise
from ..chain.batch import Batch, Case
from ..chain.runner import Recompile, Runner, lost_interface, wrong_result
from ..chain.stages import Shell
from ..oracles.expectation import Expectation
from ..target import Capture
from ..verdict import PASSED, Check, Kind, Outcome, Verdict, failure
from .native import RUN_SECONDS, run_natively

# Unoptimised code takes some 20 ns for a block, so these are generous, yet a hang costs little.
_START_SECONDS, _SECONDS_PER_BLOCK = 0.04, 2e-6

# A later LLVM names kinds of memory that llvmlite's cannot parse. Nothing here optimises by them.
_MEMORY_EFFECTS = re.compile(r"^(attributes #.*?) memory\([^)]*\)", re.M)


class Cpu(Runner):
    """`version` is the LLVM that wrote the IR. If it also `verified` it, a refusal is our fault."""

    name = "cpu"
    suffixes = (".ll", ".bc")
    checks = (Check.VALIDATED, Check.RAN)
    runs_captures = suffixes

    def __init__(
        self,
        version: int = 22,
        verified: bool = False,
        lli: Callable[[str, str], Shell] | None = None,
    ) -> None:
        self._dialect, self._verified, self._lli = LlvmVersion(version), verified, lli
        self._device = CpuDevice(optimise=False)
        self._warmed: set[tuple[Role, ...]] = set()

    def can_run(self, source: Batch) -> bool:
        return super().can_run(source) and b"@llvm.coro." not in source.data

    def judge(self, batches: Sequence[Batch]) -> dict[Case, Verdict]:
        return {case: verdict for batch in batches for case, verdict in self._judge(batch).items()}

    def judge_capture(self, capture: Capture, output: bytes, recompile: Recompile) -> Verdict:
        from .llvm_captures import after_compiler

        verdict = after_compiler(capture, output, recompile)
        if self._verified or verdict.outcome is not Outcome.PASS:
            return verdict
        # Another LLVM may have written the capture, so a refusal of llvmlite's is no finding.
        if isinstance(refusal := library.ask("verify", output), str):
            omitted = (Check.VALIDATED, f"llvmlite does not accept the output: {refusal}")
            return replace(verdict, unchecked=(omitted, *verdict.unchecked))
        return verdict

    def command(self, file: str, case: Case) -> Shell | None:
        if isinstance(case.subject, Capture):  # only the interpreter knows what that must do
            return None
        name = f"lli-{self._dialect.version}"
        run = self._lli("main.ll", file) if self._lli else lli(name, "main.ll", file)
        main = ("main.ll", checking_main(case.entry, case.expectation, self._dialect))
        step = _run_step(case.entry, case.expectation, self._dialect)
        return Shell(limited(run.command, RUN_SECONDS), (main, *run.scripts), step)

    def _warm(self, buffers: Sequence[Buffer]) -> None:
        """The device compiles a launcher at first use, which every child would otherwise repeat."""
        if (roles := tuple(buffer.role for buffer in buffers)) not in self._warmed:
            text = f"define void @idle(i32{', ptr' * len(buffers)}) {{ ret void }}"
            (idle,) = self._device.load(text, {"idle": buffers})
            dispatch(self._device, idle, 1)
            self._warmed.add(roles)

    def _judge(self, batch: Batch) -> dict[Case, Verdict]:
        source: str | bytes = batch.data
        if b"@__CxxFrameHandler" in batch.data:  # only Windows can run it
            return {}
        if b"__cxa_" in batch.data:
            _load_cxx_runtime()
        if batch.suffix == ".ll":
            source = for_llvmlite(batch.data.decode(errors="replace"))
        try:
            kernels = self._device.load(source, {c.entry: c.module.buffers for c in batch.cases})
        except WrongInterface as error:
            return dict.fromkeys(batch.cases, lost_interface(str(error)))
        except Rejected as error:
            if self._verified:
                raise Trouble(f"llvmlite cannot run what the tool wrote: {error}") from None
            refusal = failure(Kind.INVALID_OUTPUT, *broken_ir(str(error)))
            return dict.fromkeys(batch.cases, refusal)

        for case in batch.cases:
            self._warm(case.module.buffers)

        kernel_of = dict(zip(batch.cases, kernels, strict=True))

        def verdict_on(case: Case) -> Verdict:
            outputs, _ = dispatch(self._device, kernel_of[case], case.expectation.instances)
            difference = case.expectation.difference(outputs)
            return wrong_result(difference) if difference else PASSED

        found = run_natively(batch.cases, verdict_on, _START_SECONDS, _SECONDS_PER_BLOCK)
        if found and not self._verified and (missing := _unresolved_function(source)):
            cause = f"it calls @{missing}, which has no definition; link that into the output"
            return dict.fromkeys(found, lost_interface(cause))
        return found


def _unresolved_function(source: str | bytes) -> str | None:
    """Names a function that a valid module uses, and that neither it nor this process defines."""
    llvm = native.binding()
    module = native.parse(source, llvm.Target.from_default_triple().create_target_machine())
    text = str(module)
    for function in module.functions:
        name = str(function.name)
        is_outside = function.is_declaration and not name.startswith("llvm.")
        if is_outside and text.count(f"@{name}(") > 1 and not llvm.address_of_symbol(name):
            return name
    return None


def for_llvmlite(text: str) -> str:
    """Returns IR without what a later LLVM writes, and running it does not need."""
    return _MEMORY_EFFECTS.sub(r"\1 nocallback", text) if "_mem" in text else text


def broken_ir(error: str) -> tuple[str, str]:
    """Returns the symptom and the detail for an error of LLVM's parser or verifier."""
    said = error.removeprefix("LLVM IR parsing error\n")
    rule = normalise(said.partition("\n")[0].rpartition("error: ")[2])
    return f"broken IR: {rule}", said


@cache
def _load_cxx_runtime() -> None:
    if (name := find_library("stdc++") or find_library("c++")) is None:
        raise MissingTool("running exceptions needs libstdc++; or pass --without throw")
    native.binding().load_library_permanently(name)


def lli(program: str, main: str, library: str) -> Shell:
    name = program if locate(program) else "lli"
    return Shell(shlex.join([name, "-O0", f"-extra-module={library}", main]))


def host_preamble(dialect: LlvmVersion) -> str:
    """Without this `opt` would lay structs out for no machine, and the JIT for this one."""
    machine = native.binding().Target.from_default_triple().create_target_machine()
    layout = str(machine.target_data)
    if dialect.version < 18 and machine.triple.startswith("x86"):
        layout = layout.replace("-i128:128", "")  # an older lli would refuse it
    return f'target datalayout = "{layout}"\ntarget triple = "{machine.triple}"\n\n'


def _run_step(function: str, expectation: Expectation, dialect: LlvmVersion) -> RunStep:
    """Describes what `checking_main` checks."""
    buffers = []
    for buffer in expectation.buffers:
        after = expectation.after(buffer) if buffer.role is Role.OUTPUT else ()
        buffers.append(BufferWords(tuple(expectation.before(buffer)), tuple(after)))
    return RunStep(function, expectation.instances, tuple(buffers), dialect.version < 15)


def checking_main(function: str, expectation: Expectation, dialect: LlvmVersion) -> bytes:
    """Returns a module whose `main` calls the function for each instance, and checks it."""
    word, byte = dialect.pointer("i32"), dialect.pointer("i8")
    data, calls, checks, arguments = [], [], ["  %wrong = add i32 0, 0"], ["i32 %id"]
    wrong = "%wrong"
    for k, buffer in enumerate(expectation.buffers):
        size = expectation.instances * buffer.length
        array = f"[{size} x i32]"
        whole = dialect.pointer(array)
        contents = {f"buffer{k}": expectation.before(buffer)}
        calls += [
            f"  %first{k} = mul i32 %id, {buffer.length}",
            f"  %own{k} = getelementptr {array}, {whole} @buffer{k}, i32 0, i32 %first{k}",
        ]
        arguments.append(f"{word} %own{k}")
        if buffer.role is Role.OUTPUT:
            contents[f"expected{k}"] = expectation.after(buffer)
            pair = ", ".join(f"{byte} %{name}" for name in contents)
            checks += [f"  %{name} = bitcast {whole} @{name} to {byte}" for name in contents]
            checks.append(f"  %differs{k} = call i32 @memcmp({pair}, i64 {4 * size})")
            checks.append(f"  %wrong{k} = or i32 {wrong}, %differs{k}")
            wrong = f"%wrong{k}"
        for name, words in contents.items():
            data.append(f"@{name} = global {array} [{', '.join(f'i32 {w}' for w in words)}]")
    lines = [
        f"; Calls @{function} for each instance. Exits with 0 if the outputs are as expected.",
        *data,
        "",
        f"declare void @{function}({', '.join(['i32', *[word] * len(expectation.buffers)])})",
        f"declare i32 @memcmp({byte}, {byte}, i64)",
        "",
        "define i32 @main() {",
        "entry:",
        "  br label %run",
        "run:",
        "  %id = phi i32 [ 0, %entry ], [ %next, %run ]",
        *calls,
        f"  call void @{function}({', '.join(arguments)})",
        "  %next = add i32 %id, 1",
        f"  %more = icmp ult i32 %next, {expectation.instances}",
        "  br i1 %more, label %run, label %check",
        "check:",
        *checks,
        f"  %failed = icmp ne i32 {wrong}, 0",
        "  %status = zext i1 %failed to i32",
        "  ret i32 %status",
        "}",
    ]
    return "\n".join(lines).encode() + b"\n"
