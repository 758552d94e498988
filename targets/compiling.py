"""What `cfgcut compile` writes: a module's lowered kernels in one of the forms, or a view of them.

A form has one writer, which `compile`, `convert` and `gen` all use. So they write the same bytes
for a module that has nothing to lower. `compile` splits a coroutine, where the other two keep it
whole; with `--kernel unsplit`, `compile` keeps it whole too.
"""

from collections.abc import Callable
from dataclasses import dataclass

from ..base.errors import UserError
from ..compiler.ast import render_ast
from ..compiler.compiling import PLATFORMS, STATE_MACHINE, UNSPLIT, Compilation
from ..compiler.coroutine import describe_frame, lower
from ..compiler.emit.llvm import LATEST, LlvmVersion, emit_main
from ..compiler.emit.shader import structured
from .forms import FORMS, Form, LlvmIr


@dataclass(frozen=True, slots=True)
class LlvmOptions:
    """The flags that apply only to LLVM IR."""

    platform: str = "host"
    version: int = LATEST.version
    main: int = 0
    """How many instances a `main` function is to run and print. With 0 there is no `main`."""


def _structured(compilation: Compilation) -> bytes:
    return FORMS[".cfg"].write(compilation.one_kernel(UNSPLIT, needs_structure=True))


def _ast(compilation: Compilation) -> bytes:
    module = structured(compilation.chosen_kernel(UNSPLIT), compilation.passes)
    return render_ast(compilation.guarded(module)).encode()


def _frame(compilation: Compilation) -> bytes:
    return describe_frame(lower(compilation.module, compilation.passes)).encode()


_VIEWS: dict[str, Callable[[Compilation], bytes]] = {
    "structured": _structured,
    "ast": _ast,
    "frame": _frame,
}
"""The outputs that show what the reference compiler did, and that no other command writes."""

OUTPUTS = tuple(dict.fromkeys([*_VIEWS, *(f.lowering for f in FORMS.values() if f.lowering)]))
"""The words that `--emit` takes."""


def compile_to(compilation: Compilation, output: str, llvm: LlvmOptions | None = None) -> bytes:
    """Lowers the module, and writes it as one of the `OUTPUTS`."""
    if output not in OUTPUTS:
        raise UserError(f"cannot emit {output!r}; choose from {', '.join(OUTPUTS)}")
    if output in _VIEWS:
        return _VIEWS[output](compilation)
    if output == "ll":
        return _llvm_ir(compilation, llvm or LlvmOptions())
    form = FORMS[f".{output}"]
    return _lowered(compilation, form, form.holds_stages)


def _lowered(compilation: Compilation, form: Form, all_stages: bool) -> bytes:
    """Writes one kernel, or with `all_stages`, a function for each stage of a coroutine."""
    if all_stages and compilation.is_whole_coroutine:
        return form.emit_kernels(compilation.stages())
    kernel = compilation.one_kernel(STATE_MACHINE, form.needs_structure)
    return form.emit_kernels({form.entry: kernel})


def _llvm_ir(compilation: Compilation, options: LlvmOptions) -> bytes:
    form = _llvm_form(options)
    if not options.main:
        # A Vulkan shader has one entry point.
        return _lowered(compilation, form, all_stages=options.platform != "vulkan")
    kernel = compilation.one_kernel(STATE_MACHINE, form.needs_structure)
    dialect = LlvmVersion(options.version)
    main = emit_main(form.entry, kernel.buffers, range(options.main), dialect=dialect)
    return form.emit_kernels({form.entry: kernel}) + b"\n" + main.encode()


def _llvm_form(options: LlvmOptions) -> LlvmIr:
    """Checks the options, and returns the form that they describe."""
    name = options.platform
    if name not in PLATFORMS:
        raise UserError(f"no platform is called {name!r}; choose from {', '.join(PLATFORMS)}")
    if name == "host":
        return LlvmIr(version=options.version, entry="kernel")
    if options.main:
        raise UserError("only the host platform can have a main function")
    if name == "vulkan" and options.version < 22:
        raise UserError("the vulkan platform needs LLVM 22")
    return LlvmIr(PLATFORMS[name], options.version, "main" if name == "vulkan" else "kernel")
