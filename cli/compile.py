"""`cfgcut compile`, and what it shares with `run`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from . import flags
from .files import load_module, warn_of_extension


def compile_module(
    file: Annotated[Path, typer.Argument(help="A .cfg module.")],
    emit: Annotated[
        str | None,
        typer.Option(
            metavar="FORM",
            help="structured, ast, frame, ll, ptx, spv, wgsl, glsl, hlsl, cl, cu or c.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="With .bc or .spvasm, the form's other encoding."),
    ] = None,
    fault: flags.Fault = None,
    kernel: Annotated[
        str | None,
        typer.Option(metavar="K", help="A stage's number, state-machine, tail or unsplit."),
    ] = None,
    fuel: Annotated[
        int | None,
        typer.Option(min=0, max=(1 << 32) - 1, help="Stop after this many loop iterations."),
    ] = None,
    platform: Annotated[
        str, typer.Option(metavar="P", help="For ll: host, wasm32, nvptx, amdgpu or vulkan.")
    ] = "host",
    llvm_version: Annotated[int, typer.Option(min=14, help="For ll: the dialect.")] = 22,
    main: Annotated[
        int,
        typer.Option(
            min=0, max=4096, metavar="N", help="For ll: add a main that runs N instances."
        ),
    ] = 0,
    setting: flags.Settings = None,
) -> None:
    """Write a module as the reference compiler lowers it."""
    from ..base.errors import UserError
    from ..base.files import STANDARD_OUTPUT
    from ..base.guard import guarded
    from ..compiler.compiling import Compilation
    from ..compiler.running import with_settings
    from ..targets.compiling import OUTPUTS, LlvmOptions, compile_to
    from ..targets.faults import passes_with
    from ..targets.forms import FORMS

    output = output or STANDARD_OUTPUT
    file_form = FORMS.get(output.suffix.lower())
    if not emit and file_form:
        emit = file_form.lowering
    if not emit:
        raise UserError(f"say what to write, with --emit {'|'.join(OUTPUTS)}")
    if emit == "spv" and output == STANDARD_OUTPUT and sys.stdout.isatty():
        raise UserError("SPIR-V is binary; write it with -o FILE.spv, or as text with FILE.spvasm")
    with guarded(output, file) as guard:
        module = with_settings(load_module(file), flags.key_values(setting, "--set"))
        compilation = Compilation(module, passes_with(flags.faults(fault)), kernel, fuel)
        with compiler_failures(file):
            data = compile_to(compilation, emit, LlvmOptions(platform, llvm_version, main))
            if file_form and file_form.lowering == emit:
                data = file_form.encode(data)
        guard.write(output, data)
    warn_of_extension(module, f".{emit}", output)
    for report in compilation.failures:
        print(f"cfgcut: {file}: restructure: {report}", file=sys.stderr)
    raise typer.Exit(1 if compilation.failures else 0)


@contextmanager
def compiler_failures(file: Path) -> Iterator[None]:
    """Reports a failure of the reference compiler or a device, and exits with status 1.

    The module is valid by then, so such a failure is a finding and no mistake of the user's.
    """
    from ..compiler.devices import DeviceLost, Rejected
    from ..compiler.passes import PassError
    from ..compiler.schedule import BadToken

    try:
        yield
    except (PassError, Rejected, DeviceLost, BadToken) as error:
        print(f"cfgcut: {file}: {error}", file=sys.stderr)
        raise typer.Exit(1) from None
