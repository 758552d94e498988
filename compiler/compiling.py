"""Lowers a module to the kernels that `cfgcut compile` writes.

This file only chooses and prepares kernels. `targets/forms.py` has the writer for each form, and
`targets/compiling.py` joins the two.
"""

from dataclasses import dataclass, field

from .coroutine import lower
from .devices.guard import guard
from .emit.llvm import HOST, Amdgpu, Nvptx, Vulkan, Wasm32
from .errors import UserError
from .ir import Module
from .ir.groups import refuse_cooperation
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
"""The platforms for LLVM IR, by the names that `--platform` and target files use."""

UNSPLIT, STATE_MACHINE, TAIL = "unsplit", "state-machine", "tail"


@dataclass(slots=True)
class Compilation:
    """A module, and the user's choices about how to lower it."""

    module: Module
    passes: Passes = STANDARD
    kernel: str | None = None
    """The kernel that the user chose: `unsplit`, `state-machine`, `tail` or a stage's number."""
    fuel: int | None = None
    """The number of loop iterations after which a kernel stops, as it would on a device."""
    failures: list[Report] = field(default_factory=list)
    """The restructurings that failed. Their output is still written, for another tool to judge."""

    @property
    def is_whole_coroutine(self) -> bool:
        """Whether the module is a coroutine of which the user has chosen no single kernel."""
        return self.module.is_coroutine and self.kernel is None

    def stages(self) -> dict[str, Module]:
        """Splits the coroutine, and returns its stages under the names `stage0`, `stage1`, ..."""
        stages = lower(self.module, self.passes).stages
        return {f"stage{k}": self.guarded(stage.module) for k, stage in enumerate(stages)}

    def one_kernel(self, default: str, needs_structure: bool) -> Module:
        """Returns the chosen kernel, or the `default` one of a coroutine, ready to be written.

        A form that needs no structure gets the module's own graph. The exception is when a pass
        has been replaced by a fault, which can only show if the passes run.
        """
        name = self._kernel_name(default)
        module = self.chosen_kernel(default)
        if needs_structure or (name == UNSPLIT and self.passes != STANDARD):
            result = restructure(module, self.passes, Mode.IN_PLACE)
            if not result.report.succeeded:
                self.failures.append(result.report)
            module = result.module
        return self.guarded(module)

    def chosen_kernel(self, default: str) -> Module:
        """Returns the chosen kernel, or the `default` one of a coroutine, with no further pass."""
        name = self._kernel_name(default)
        if name == UNSPLIT:
            return flattened(self.module, self.passes)
        coroutine = lower(self.module, self.passes)
        if name == STATE_MACHINE:
            return coroutine.state_machine
        if name == TAIL:
            return coroutine.tail
        stages = {str(number): stage.module for number, stage in enumerate(coroutine.stages)}
        if name not in stages:
            known = f"unsplit, state-machine, tail, or a stage from 0 to {len(stages) - 1}"
            raise UserError(f"the module has no kernel {name!r}; choose {known}")
        return stages[name]

    def guarded(self, module: Module) -> Module:
        """Adds the devices' loop guard to a kernel, if the user has set `fuel`."""
        if self.fuel is None:
            return module
        # An instance that ran out of fuel would leave the rest of its workgroup waiting.
        refuse_cooperation(module, "a kernel with --fuel")
        return guard(module, self.fuel)

    def _kernel_name(self, default: str) -> str:
        if self.kernel:
            return self.kernel
        return default if self.module.is_coroutine else UNSPLIT
