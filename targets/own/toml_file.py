"""The chain that a user's TOML file describes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...base.errors import Trouble, UserError
from ...base.text import printable
from ...compiler.compiling import PLATFORMS
from ...compiler.ir.text import parse
from ..chain import checking
from ..chain.chain import Chain
from ..chain.gated import gated
from ..chain.routes import TRIVIAL, makers_of
from ..chain.runner import LOST_INTERFACE, Runner
from ..chain.stages import Job, Stage
from ..forms import FORMS, CxxText, Form, LlvmIr, MlirText
from ..runners.wasm import ExportingWasm32
from ..target import Subject, TargetSpec
from ..verdict import PASSED, Check, Kind, Outcome, Verdict
from .command import RunCommand, Script
from .description import Description, Step, load_description
from .outputs import OUTPUTS, Choices

_VERSION_SECONDS, _LONGEST_VERSION = 60, 200
_ELF_TYPE, _ELF_KINDS = 16, {1: "o", 3: "so"}
"""The offset of `e_type` in an ELF file, and the output that each of its values stands for."""


class CommandTarget(Chain):
    noun = "module"

    def __init__(self, spec: TargetSpec) -> None:
        self._file = Path(spec.name)
        self._about = about = load_description(self._file)
        for key, _ in spec.options:
            if key != "adapter" or about.run or about.output not in ("spv", "ptx"):
                raise UserError(f"{self._file} has no option {key!r}; edit its command instead")
        self.profiles, self.seconds_per_case = about.profiles, about.timeout
        self.batch_size, self.reducible = about.batch, bool(about.reducible)
        if about.without is not None:
            self.without = about.without
        if about.lowers:
            self.title = ""  # the oracles say more than "changes what the module computes"
        stages = self._stages()
        super().__init__(spec, _form(about), stages, self._runner(spec, stages))

    def reason_to_omit(self, check: Check, subject: Subject) -> str | None:
        if check is Check.RAN and not self.runner:
            return f"{self._file.name} has no `output` key, so a wrong result would not show"
        if check is Check.VALIDATED:
            return f"{self._file.name} has no `validator` key"
        return super().reason_to_omit(check, subject)

    def version(self) -> str:
        if (command := self._about.version_command) is None:
            return f"{self._file.stem}, of unknown version"
        stage = self._script(name="", key="version_command", output=None, text=command)
        if not (run := stage.run(Job(b"", "", self.time_limit.limit(_VERSION_SECONDS)))).ok:
            stage.refuse_trouble(run)
        lines = [line.strip() for line in printable(run.text + run.log).splitlines()]
        numbered = (line for line in lines if re.search(r"\d", line))
        return next(numbered, self._file.stem)[:_LONGEST_VERSION]

    def declined(self, verdict: Verdict) -> bool:
        return verdict.outcome is Outcome.INVALID and self._about.invalid_status is not None

    def probe(self) -> None:
        """Also refuses a compiler whose output cannot be called, since every case would fail."""
        (verdict,) = checking.verdicts(self, [parse(TRIVIAL[0])])
        cannot_call = verdict.failure and verdict.failure.symptom == LOST_INTERFACE
        # Nothing else tests the `run` command, which is far likelier to be wrong than the compiler.
        if cannot_call or (self._about.run and verdict.kind is Kind.WRONG_RESULT):
            cause = verdict.detail.partition("\n\n")[0]
            raise Trouble(
                f"{self._file}: {self._interface()}. But for a module that only stores its "
                f"instance's number, {cause}{self._likely_mistake()}"
            )
        if verdict.outcome is not Outcome.PASS:
            super().probe()

    def explain(self, subject: Subject, verdict: Verdict) -> str:
        explanation = super().explain(subject, verdict)
        if verdict.kind is Kind.WRONG_RESULT and verdict.same_failure(
            self.check(parse(TRIVIAL[0]))
        ):
            explanation += (
                "\nEven a kernel that only stores its instance's number is wrong, so check the "
                f"target file first: {self._interface()}."
            )
        return explanation.strip()

    def _likely_mistake(self) -> str:
        """Looks at the output for a trivial module, and returns a sentence on what is amiss."""
        files = dict(self.artifacts(parse(TRIVIAL[0]), PASSED))
        output = files.get(f"output{makers_of(self.stages)[-1].output}")
        if not output:
            return ". The output is empty; does the last command write {output}?"
        if b"_Z6kernel" in output:
            return ". Its name is mangled, so it was compiled as C++; try -x c"
        if output.startswith(b"\x7fELF"):
            kind = _ELF_KINDS.get(output[_ELF_TYPE])
            if kind and kind != self._about.output and not self._about.run:
                return f'. The file suits output = "{kind}"'
        return ""

    def _interface(self) -> str:
        if self._about.lowers:
            return "'lowers' is set, so the output must be a kernel that runs one stage on a frame"
        if self._about.run or not self._about.output:
            return "'run' must read the buffers as JSON, and print them as they are afterwards"
        interface = OUTPUTS[self._about.output].interface
        return f"'output' is {self._about.output}, so the file must have {interface}"

    @property
    def _script(self) -> partial[Script]:
        return partial(Script, file=self._file, about=self._about)

    def _stages(self) -> list[Stage]:
        about = self._about
        steps = about.stage or (Step("", about.command or ""),)
        scripts, suffix = list[Script](), about.input
        for number, step in enumerate(steps):
            is_last = number == len(steps) - 1
            suffix = step.output or suffix
            if is_last:
                suffix = about.output or step.output or "out"
            script = self._script(
                name=step.name or "command",
                key=f"stage[{number}].command" if about.stage else "command",
                output=f".{suffix.lstrip('.')}",
                text=step.command,
                guilty=step.name,
                must_write=bool(not is_last or about.validator or about.output or about.run),
            )
            scripts.append(script)
        checks = list[Stage]()
        if about.validator:
            check = self._script(
                name="validator", key="validator", output=None, text=about.validator
            )
            if about.stage:
                checks.append(check)
            else:
                scripts = [replace(scripts[0], validator=check)]
        if about.output in OUTPUTS and not about.run:
            checks += OUTPUTS[about.output].validators()
        return [*_with_gates(scripts, about), *checks]

    def _runner(self, spec: TargetSpec, stages: list[Stage]) -> Runner | None:
        about = self._about
        if about.lowers:
            from ..lowering.runner import Scheduled

            return Scheduled()
        if about.run:
            suffix = next(stage.output for stage in reversed(stages) if stage.output)
            return RunCommand(self._file, about, about.run, suffix)
        if about.output:
            adapter = spec.option("adapter") or ""
            choices = Choices(about.llvm, about.platform or "host", adapter, about.input)
            runner = OUTPUTS[about.output].runner(choices)
            runner.entry = "kernel"
            return runner
        return None


def _with_gates(scripts: Sequence[Stage], about: Description) -> list[Stage]:
    """Gives each stage its own gates, and the last one those of the whole compiler as well."""
    stages, source = list(scripts), f".{about.input}"
    for number, step in enumerate(about.stage):
        stages[number] = gated(scripts[number], step.gates, source)
        source = scripts[number].output or source
    return [*stages[:-1], gated(stages[-1], about.gates, f".{about.input}", stages[:-1])]


def _form(about: Description) -> Form:
    if about.lowers:
        from ..lowering.inputs import coroutine_form

        return coroutine_form(f".{about.input}", f".{about.output}", about.llvm)
    form, bundles = FORMS[f".{about.input}"], about.batch > 1
    if isinstance(form, LlvmIr):
        platform = PLATFORMS[about.platform or "host"]
        if about.platform == "wasm32" and about.output == "wasm":
            platform = ExportingWasm32()
        entry = "main" if about.platform == "vulkan" else "kernel"
        return LlvmIr(platform, about.llvm, None if bundles else entry, form.suffix)
    if isinstance(form, MlirText | CxxText):
        return type(form)(bundles)
    return form
