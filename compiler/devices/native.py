"""LLVM itself, through llvmlite: parsing, optimising and making code."""

from functools import cache
from typing import Any

from .base import Rejected


@cache
def binding() -> Any:
    """Returns `llvmlite.binding`, with every back end initialised."""
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # It would print a warning for each unroll hint that LLVM does not follow.
    llvm.set_option("cfgcut", "-opt-disable=transform-warning")
    return llvm


def llvm_version() -> str:
    return "LLVM " + ".".join(map(str, binding().llvm_version_info))


def parse(source: str | bytes, machine: Any) -> Any:
    """Parses and verifies text or bitcode for `machine`, in a context that is freed with it. Raises
    `Rejected` if it is not valid."""
    llvm = binding()
    read = llvm.parse_assembly if isinstance(source, str) else llvm.parse_bitcode
    try:
        module = read(source, llvm.create_context())
        module.verify()
    except RuntimeError as error:
        raise Rejected(str(error)) from None
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    return module


def optimise(module: Any, machine: Any) -> None:
    """Runs the standard O2 pipeline."""
    llvm = binding()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    builder.getModulePassManager().run(module, builder)


def bitcode(source: str) -> bytes:
    return bytes(binding().parse_assembly(source, binding().create_context()).as_bitcode())
