"""LLVM's SPIR-V back end."""

from collections.abc import Sequence

from ...base.errors import MissingTool
from ...compiler.emit.llvm import Vulkan
from ...compiler.ir import Module
from ..chain.definition import REDUCIBLE_PROFILES
from ..target import TargetSpec
from ..tools.llvm.chains import Backend
from ..tools.spirv.stages import required_validator
from ..verdict import Check, Verdict


class LlvmSpirv(Backend):
    """The back end for Vulkan, whose structurizer must add every merge."""

    batch_size = 64
    profiles = REDUCIBLE_PROFILES
    reducible = True  # shader languages have no goto
    platform = Vulkan()
    entry = "main"

    def __init__(self, spec: TargetSpec) -> None:
        choice, validators = spec.option("validator"), []
        if choice == "none":
            self.turned_off = {Check.VALIDATED: "the option validator=none turns that off"}
        else:
            try:
                validators.append(required_validator(choice, "vulkan1.3"))
            except MissingTool as error:
                if choice:
                    raise
                remedy = "or go without by --option validator=none"
                self.unavailable = {Check.VALIDATED: f"{error}, {remedy}"}
        super().__init__(spec, ".spv", 0, validators)

    def check_batch(self, modules: Sequence[Module]) -> list[Verdict]:
        """Checks a batch, and compiles a module again alone if an id of it is defined twice.

        In one process, the back end may give a block the id that it had given to a block of an
        earlier module. That says nothing of this module.
        """
        return [
            self.check(module) if "is defined more than once" in verdict.detail else verdict
            for module, verdict in zip(modules, super().check_batch(modules), strict=True)
        ]
