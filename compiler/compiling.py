"""The forms in which a module can be written out, each a step of the way to a device."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from .ast import render_ast
from .coroutine import describe_frame, lower
from .devices.guard import guard
from .devices.ptx import REDUCING, nvptx_ir, to_ptx
from .emit.llvm import HOST, Amdgpu, LlvmVersion, Nvptx, Vulkan, Wasm32, emit_llvm, emit_main
from .emit.shader import structured
from .emit.source import LANGUAGES, emit_source
from .emit.spirv import emit_spirv
from .emit.wgsl import emit_wgsl
from .errors import UserError
from .ir import Module
from .ir.groups import refuse_cooperation, uses_subgroups
from .ir.text import render
from .passes import STANDARD, Passes
from .structure import Mode, Report, restructure
from .unwinding.flatten import flattened

PLATFORMS = {
    "host": HOST,
    "wasm32": Wasm32(),
    "nvptx": Nvptx(),
    "amdgpu": Amdgpu(),
    "vulkan": Vulkan(),
}


@dataclass(slots=True)
class Compilation:
    module: Module
    passes: Passes = STANDARD
    kernel: str | None = None
    """Of a coroutine: `unsplit`, `state-machine`, `tail` or a stage's number."""
    fuel: int | None = None
    """Guards each kernel as a device would."""
    platform: str = "host"
    llvm_version: int = 22
    main: int = 0
    """How many instances a `main` function is to run and print."""
    failures: list[Report] = field(default_factory=list)
    """Restructurings that failed. Their output is still written, for another tool to judge."""

    def emit(self, form: str) -> bytes:
        if form not in FORMS:
            raise UserError(f"cannot emit {form!r}; choose from {', '.join(FORMS)}")
        output = FORMS[form](self)
        return output.encode() if isinstance(output, str) else output

    def _one(self, default: str) -> Module:
        choice = self.kernel or (default if self.module.is_coroutine else "unsplit")
        if choice == "unsplit":
            return flattened(self.module, self.passes)
        coroutine = lower(self.module, self.passes)
        if choice in ("state-machine", "tail"):
            return coroutine.tail if choice == "tail" else coroutine.state_machine
        stages = {str(number): stage.module for number, stage in enumerate(coroutine.stages)}
        if choice not in stages:
            known = f"unsplit, state-machine, tail, or a stage from 0 to {len(stages) - 1}"
            raise UserError(f"the module has no kernel {choice!r}; choose {known}")
        return stages[choice]

    def _restructured(self, module: Module) -> Module:
        result = restructure(module, self.passes, Mode.IN_PLACE)
        if not result.report.succeeded:
            self.failures.append(result.report)
        return result.module

    def _guarded(self, module: Module) -> Module:
        if self.fuel is not None:  # an instance that ran out would leave its group waiting
            refuse_cooperation(module, "a kernel with --fuel")
        return module if self.fuel is None else guard(module, self.fuel)

    def _functions(self, several: bool) -> dict[str, Module]:
        """LLVM needs no structure, so it gets the module's own graph unless a pass is replaced."""
        if several and self.module.is_coroutine and self.kernel is None:
            stages = lower(self.module, self.passes).stages
            return {f"stage{k}": self._guarded(stage.module) for k, stage in enumerate(stages)}
        module = self._one("state-machine")
        is_unsplit = self.kernel == "unsplit" or not (self.kernel or self.module.is_coroutine)
        if is_unsplit and self.passes != STANDARD:
            module = self._restructured(module)
        return {"main" if self.platform == "vulkan" else "kernel": self._guarded(module)}

    def structured(self) -> str:
        return render(self._guarded(self._restructured(self._one("unsplit"))))

    def ast(self) -> str:
        module = self._guarded(structured(self._one("unsplit"), self.passes))
        return render_ast(module)

    def frame(self) -> str:
        return describe_frame(lower(self.module, self.passes))

    def ll(self) -> str:
        if self.platform not in PLATFORMS:
            raise UserError(
                f"no platform is called {self.platform!r}; choose from {', '.join(PLATFORMS)}"
            )
        if self.main and self.platform != "host":
            raise UserError("only the host platform can have a main function")
        if self.platform == "vulkan" and self.llvm_version < 22:
            raise UserError("the vulkan platform needs LLVM 22")
        functions = self._functions(several=not self.main and self.platform != "vulkan")
        dialect = LlvmVersion(self.llvm_version)
        text = emit_llvm(functions, PLATFORMS[self.platform], dialect)
        if self.main:
            buffers = functions["kernel"].buffers
            text += "\n" + emit_main("kernel", buffers, range(self.main), dialect=dialect)
        return text

    def ptx(self) -> str:
        source = nvptx_ir(self._functions(several=True))
        return to_ptx(source, REDUCING) if uses_subgroups(*self.module.blocks) else to_ptx(source)

    def wgsl(self) -> str:
        return emit_wgsl(self._guarded(structured(self._one("state-machine"), self.passes)))

    def source(self, suffix: str) -> str:
        return emit_source(self._guarded(self._one("state-machine")), LANGUAGES[suffix])

    def spv(self) -> bytes:
        return emit_spirv(self._guarded(self._restructured(self._one("state-machine"))))


FORMS: dict[str, Callable[[Compilation], str | bytes]] = {
    "structured": Compilation.structured,
    "ast": Compilation.ast,
    "frame": Compilation.frame,
    "ll": Compilation.ll,
    "ptx": Compilation.ptx,
    "wgsl": Compilation.wgsl,
    "spv": Compilation.spv,
    **{each[1:]: partial(Compilation.source, suffix=each) for each in LANGUAGES if each != ".wgsl"},
}
