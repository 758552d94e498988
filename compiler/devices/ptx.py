"""PTX from LLVM's NVPTX back end. It needs no GPU, driver or CUDA toolkit."""

from collections.abc import Mapping

from ..emit.llvm import Nvptx, emit_llvm
from ..ir import Module
from . import native

_ARCHITECTURES = (50, 60, 70, 75, 80, 86, 89, 90)
"""The architectures that PTX is made for. Each one's PTX also runs on every later card."""


def architecture(capability: int) -> str:
    """Returns the best match for a card whose compute capability is `capability / 10`."""
    return f"sm_{max((a for a in _ARCHITECTURES if a <= capability), default=_ARCHITECTURES[0])}"


REDUCING = "sm_80"
"""The first architecture with subgroup reductions."""


def nvptx_ir(kernels: Mapping[str, Module]) -> str:
    return emit_llvm(kernels, Nvptx())


def to_ptx(source: str, architecture: str = "sm_75", optimise: bool = True) -> str:
    target = native.binding().Target.from_triple(Nvptx.triple)
    machine = target.create_target_machine(cpu=architecture, opt=2 if optimise else 0)
    module = native.parse(source, machine)
    if optimise:
        native.optimise(module, machine)
    return str(machine.emit_assembly(module))
