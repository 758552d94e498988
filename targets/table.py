"""Every target, one row each. A row's module is imported only when its target is opened.

Beyond the rows, a name that ends in `.toml` or `.py` is the path of a user's own target. Any
other name is looked up among the installed `cfgcut.targets` entry points.
"""

import importlib
import re
from dataclasses import dataclass
from pathlib import Path

from ..base.errors import UserError
from .target import Target, TargetSpec

ENTRY_POINTS = "cfgcut.targets"


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    factory: str
    """Its class, in the file of `builtin/` that has the target's name."""
    summary: str
    options: tuple[str, ...] = ("tool",)
    takes_faults: bool = False
    """Whether the reference compiler is under test, so that a fault can be put into it."""
    most_blocks: int | None = None
    """In a campaign's cases by default, where nearly any larger one meets a common bug."""


TARGETS = (
    Row(
        "reference",
        "Reference",
        "cfgcut's own compiler, verified and run on the CPU",
        options=(),
        takes_faults=True,
    ),
    Row(
        "cuda",
        "Cuda",
        "LLVM's NVPTX back end and NVIDIA's driver, run on the GPU",
        options=("adapter",),
        takes_faults=True,
    ),
    Row(
        "wgpu",
        "Wgpu",
        "naga and the adapter's shader compiler, run through wgpu",
        options=("adapter",),
        takes_faults=True,
    ),
    Row(
        "llvm-spirv",
        "LlvmSpirv",
        "LLVM's SPIR-V back end for Vulkan, validated",
        options=("tool", "level", "validator"),
    ),
    Row(
        "llvm-structurize",
        "LlvmStructurize",
        "opt's structurizing pipeline, verified and run",
    ),
    Row("llvm-o2", "LlvmO2", "LLVM's O2 pipeline, verified and run"),
    Row("llvm-coro", "LlvmCoro", "LLVM's coroutine lowering, verified and run"),
    Row(
        "llvm-amdgpu",
        "LlvmAmdgpu",
        "LLVM's AMDGPU back end, with the machine verifier",
        options=("tool", "level", "cpu", "tokens"),
    ),
    Row(
        "llvm-wasm",
        "LlvmWasm",
        "LLVM's WebAssembly back end, run in wasmtime",
        options=("tool", "level"),
    ),
    Row(
        "llvm-undefined",
        "LlvmUndefined",
        "finds a store or branch built on poison in captured LLVM IR",
        options=(),
    ),
    Row(
        "spirv-opt",
        "SpirvOpt",
        "SPIRV-Tools' optimiser, validated and run",
        options=("tool", "passes", "validator", "adapter"),
    ),
    Row(
        "spirv-cross",
        "SpirvCross",
        "SPIRV-Cross to GLSL, compiled back and run",
        options=("tool", "validator", "adapter"),
    ),
    Row(
        "slang",
        "Slang",
        "Slang, from HLSL to SPIR-V, validated and run",
        options=("tool", "level", "validator", "adapter"),
        most_blocks=32,
    ),
    Row(
        "vulkan",
        "VulkanDriver",
        "a Vulkan driver, given GLSL through glslang or cfgcut's own SPIR-V",
        options=("adapter", "input", "tool", "validator"),
    ),
    Row(
        "naga",
        "Naga",
        "naga's SPIR-V and WGSL readers, run through wgpu",
        options=("adapter", "input", "validator"),
    ),
    Row(
        "nvrtc",
        "Nvrtc",
        "NVRTC and ptxas, from CUDA C++, run on the GPU",
        options=("adapter", "level"),
    ),
    Row(
        "opencl",
        "OpenCl",
        "an OpenCL platform, given OpenCL C",
        options=("adapter", "irreducible"),
    ),
    Row(
        "cxx-coro",
        "CxxCoro",
        "clang's or GCC's C++20 coroutines, built at several levels and run",
        options=("tool", "level"),
    ),
    Row("mlir", "Mlir", "MLIR's lifting of cf to scf, lowered again and run"),
)

_ROWS = {row.name: row for row in TARGETS}
_PROGRAM_OPTIONS = ("tool", "validator")
_STOCK_PROGRAM = re.compile(
    r"llvmlite|none|((mlir-)?opt|llc|(clang|g)\+\+|slangc|glslang(Validator)?|spirv-(opt|val|cross))(-[0-9]+)?"
)


def open_target(spec: TargetSpec) -> Target:
    """Raises `MissingTool` if it cannot run here, and `UserError` if the spec is wrong."""
    row = _ROWS.get(spec.name)
    if spec.fault is not None and not (row and row.takes_faults):
        faulty = ", ".join(row.name for row in TARGETS if row.takes_faults)
        raise UserError(f"target {spec.name} takes no fault; these do: {faulty}")
    if row is None:
        return _own_target(spec)
    for key, _ in spec.options:
        if key not in row.options:
            known = f"it has {', '.join(row.options)}" if row.options else "it has none"
            raise UserError(f"target {spec.name} has no option {key!r}; {known}")
    module = importlib.import_module(f".builtin.{row.name.replace('-', '_')}", __package__)
    target: Target = getattr(module, row.factory)(spec)
    return target


def most_blocks(name: str) -> int | None:
    return _ROWS[name].most_blocks if name in _ROWS else None


def target_names() -> list[str]:
    """The rows, then the installed entry points."""
    from importlib.metadata import entry_points

    installed = {point.name for point in entry_points(group=ENTRY_POINTS)}
    return [*_ROWS, *sorted(installed - set(_ROWS))]


def runs_only_stock_programs(spec: TargetSpec) -> bool:
    """Whether a spec from a stranger's fixture may be opened unasked.

    It may name an installed target and a stock tool on the PATH, such as `opt-19`. It may not
    name a target file, which holds commands or code, nor any other program.
    """
    if spec.is_file:
        return False
    if spec.name not in _ROWS:
        return not spec.options  # what an outside target does with its options is unknown
    programs = [value for key, value in spec.options if key in _PROGRAM_OPTIONS]
    return all(_STOCK_PROGRAM.fullmatch(program) for program in programs)


def files_of(spec: TargetSpec) -> list[Path]:
    """The user's own files that the target runs."""
    if not spec.is_file:
        return [Path(value) for key, value in spec.options if key in _PROGRAM_OPTIONS]
    if spec.is_python_file:
        return [Path(spec.name)]
    from .own import command

    return command.files_of(Path(spec.name))


def _own_target(spec: TargetSpec) -> Target:
    from importlib.metadata import entry_points

    if spec.is_file:
        return _file_target(spec)
    for point in entry_points(group=ENTRY_POINTS, name=spec.name):
        try:
            factory = point.load()
        except (ImportError, AttributeError) as error:
            raise UserError(f"target {spec.name}: cannot load {point.value}: {error}") from error
        target = factory(spec)
        if not isinstance(target, Target):
            raise UserError(f"target {spec.name}: {point.value} does not make a Target")
        return target
    raise UserError(
        f"no target is called {spec.name!r}; choose one of {', '.join(target_names())}, "
        "or give the path of a .toml or .py file"
    )


def _file_target(spec: TargetSpec) -> Target:
    if spec.is_python_file:
        from .own.python_file import open_python_target

        return open_python_target(spec)
    from .own.toml_file import CommandTarget

    return CommandTarget(spec)
