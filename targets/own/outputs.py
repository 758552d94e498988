"""The formats that cfgcut can run when a user's compiler writes them.

How a file is called depends on its own format alone. So any input goes with any output, as long as
the compiler keeps the module's buffers, and their order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ..chain.runner import Runner
from ..chain.stages import Stage


class Choices(NamedTuple):
    """What the rest of a target file says about running its output."""

    llvm: int
    platform: str
    adapter: str
    input: str


@dataclass(frozen=True, slots=True)
class Output:
    interface: str
    """What such a file must have, in words that complete "it must have ..."."""
    runner: Callable[[Choices], Runner]
    platforms: tuple[str, ...] = ("host",)
    """The platforms whose LLVM IR has that interface. The first is the default."""
    validators: Callable[[], list[Stage]] = list


def _cpu(choices: Choices) -> Runner:
    from ..runners.cpu import Cpu

    return Cpu(choices.llvm)


def _shared_library(choices: Choices) -> Runner:
    from ..runners.native import SharedLibrary

    return SharedLibrary()


def _object_file(choices: Choices) -> Runner:
    from ..runners.program import ObjectFile

    return ObjectFile()


def _wasm(choices: Choices) -> Runner:
    from ..runners.wasm import Wasm

    return Wasm()


def _wasm_validators() -> list[Stage]:
    from ..runners.wasm import WasmValidator

    return [WasmValidator()]


def _vulkan(choices: Choices) -> Runner:
    from ..runners.vulkan import InterpretedFirst, Vulkan, WithoutWorkList

    if choices.platform == "vulkan":
        return WithoutWorkList(choices.adapter) if choices.adapter else WithoutWorkList()
    return Vulkan(choices.adapter) if choices.adapter else InterpretedFirst()


def _spirv_validators() -> list[Stage]:
    from ..tools.spirv.stages import required_validator

    return [required_validator(None, "vulkan1.3")]


def _ptx(choices: Choices) -> Runner:
    from ..runners.nvidia import NeutralPtx

    return NeutralPtx(choices.adapter)


def _interpreter(choices: Choices) -> Runner:
    from ..runners.interp import Interp

    return Interp(f".{choices.input}")


_FUNCTION = "a function `void kernel(uint32_t instance, uint32_t *buffer, ...)`"

OUTPUTS = {
    "ll": Output(_FUNCTION, _cpu),
    "bc": Output(_FUNCTION, _cpu),
    "so": Output(_FUNCTION, _shared_library),
    "o": Output(_FUNCTION, _object_file),
    "wasm": Output(
        f"{_FUNCTION} that is exported, and a memory that is exported or imported",
        _wasm,
        ("wasm32", "host"),
        _wasm_validators,
    ),
    "spv": Output(
        "one compute entry point, with the input's buffers at their bindings of set 0",
        _vulkan,
        ("vulkan", "host"),
        _spirv_validators,
    ),
    "ptx": Output("an entry `kernel(work, buffer, ...)`", _ptx, ("nvptx", "host")),
    "cfg": Output("the input's buffers", _interpreter),
    "xir": Output("one kernel, whose arguments are the input's buffers in order", _interpreter),
}
"""Every format that has a runner, by its extension."""
